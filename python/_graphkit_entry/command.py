"""The `graphdiff` on the PATH, which becomes the real program."""

import importlib.util
import os
import sys
from typing import NoReturn


def main() -> NoReturn:
    package = importlib.util.find_spec("graphkit")
    assert package is not None and package.origin is not None
    os.execv(os.path.join(os.path.dirname(package.origin), "graphdiff"), ["graphdiff", *sys.argv[1:]])  # noqa: PTH118, PTH120
