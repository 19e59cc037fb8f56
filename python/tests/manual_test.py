"""The Python in the manual."""

import doctest
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_sessions_print_what_they_show(page):
    test = doctest.DocTestParser().get_doctest("\n".join(blocks(page, "pycon")), {}, page, page, 0)
    results = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test)
    assert results.attempted > 0
    assert results.failed == 0


def test_its_tests_pass():
    Path("manual_test.py").write_text("\n".join(blocks("docs/python.md", "python")))
    for flags in ["--update-golden-models"], []:
        subprocess.run([sys.executable, "-m", "pytest", "manual_test.py", *flags], check=True)
