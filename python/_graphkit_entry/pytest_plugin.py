"""Gives pytest the fixture `golden_model`, and saves the page of each comparison that fails a test."""

import hashlib
import os
import re
import sys
from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from graphkit.testing import Golden


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("graphkit")
    group.addoption(
        "--update-golden-models", action="store_true", help="record the golden models that differ or are missing"
    )
    group.addoption("--graphkit-pages", metavar="DIR", help="where the pages of failures go (default: pytest's cache)")


def _file_name(words: list[str]) -> str:
    """Tests whose names differ only in what a file's name cannot hold still get different files."""
    name = ".".join(words)
    plain = re.sub(r"[^\w.=,+\[\]-]", "_", name, flags=re.ASCII)[:150]
    return plain if plain == name else f"{plain}-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:8]}"


def _name_of(item: pytest.Item) -> str:
    return _file_name([item.path.stem, *item.nodeid.split("::")[1:]])


@pytest.fixture
def golden_model(request: pytest.FixtureRequest) -> "Golden":
    """Compares models with those in goldens/ beside the test's file. --update-golden-models records them."""
    from graphkit.testing import Golden

    is_asked = os.environ.get("GRAPHKIT_UPDATE_GOLDENS", "") not in ("", "0")
    update = is_asked or request.config.getoption("--update-golden-models")
    return Golden(request.path.parent / "goldens" / _name_of(request.node), update=update)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[Any]) -> Generator[None, Any, None]:
    report = (yield).get_result()
    graphkit = sys.modules.get("graphkit")
    diff = getattr(call.excinfo.value, "diff", None) if call.excinfo and report.failed else None
    if graphkit is None or not isinstance(diff, graphkit.Diff):
        return
    try:
        chosen, cache = item.config.getoption("--graphkit-pages"), getattr(item.config, "cache", None)
        if chosen:
            folder = item.config.invocation_params.dir / chosen
        elif cache is not None:
            folder = Path(cache.mkdir("graphkit"))
        else:
            return
        page = folder / f"{_file_name([*Path(item.nodeid.split('::')[0]).parent.parts, _name_of(item)])}.html"
        folder.mkdir(parents=True, exist_ok=True)
        page.write_text(diff.to_html(), encoding="utf-8")
        note = f"The page is {page}"
    except (OSError, graphkit.Error) as error:
        note = f"The page could not be saved: {error}"
    report.sections.append(("graphkit", note))
