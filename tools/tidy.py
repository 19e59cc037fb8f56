#!/usr/bin/env python3
"""Runs clang-tidy on each of our files in a build folder, unless the same content has passed before.

Usage: tools/tidy.py BUILD_FOLDER
"""

import concurrent.futures
import functools
import hashlib
import json
import os
import pathlib
import re
import subprocess
import sys

CLANG_TIDY = "clang-tidy-22"
ROOT = pathlib.Path(__file__).resolve().parent.parent
CACHE = pathlib.Path(os.environ.get("XDG_CACHE_HOME", pathlib.Path.home() / ".cache")) / "graphkit" / "tidy"


@functools.cache
def direct_includes(path: pathlib.Path) -> list[pathlib.Path]:
    """Our own files that `path` includes. A generated message stands for its schema."""
    names = re.findall(r'^(?:#include|import) "graphkit/(.*)"', path.read_text(), re.MULTILINE)
    return [ROOT / name.replace(".pb.h", ".proto") for name in names]


def with_includes(source: pathlib.Path) -> list[pathlib.Path]:
    found = [source]
    for path in found:
        found.extend(include for include in direct_includes(path) if include not in found)
    return found


def cache_entry(source: pathlib.Path, settings: str) -> pathlib.Path:
    """Named by all that the result depends on, but not by where the checkout is."""
    digest = hashlib.sha256(settings.replace(str(ROOT), "").encode())
    for path in with_includes(source):
        digest.update(path.read_bytes())
    return CACHE / digest.hexdigest()


def check(build: pathlib.Path, source: pathlib.Path, settings: str) -> bool:
    entry = cache_entry(source, settings)
    if entry.exists():
        return True
    done = subprocess.run([CLANG_TIDY, "-p", build, "--quiet", source], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(done.stdout or done.stderr, flush=True)
        return False
    entry.touch()
    return True


def main() -> int:
    build = pathlib.Path(sys.argv[1]).resolve()
    CACHE.mkdir(parents=True, exist_ok=True)
    version = subprocess.run([CLANG_TIDY, "--version"], capture_output=True, text=True, check=True).stdout
    settings = version + (ROOT / ".clang-tidy").read_text()
    commands = json.loads((build / "compile_commands.json").read_text())
    # Generated code and nanobind's lie under build/.
    sources = {pathlib.Path(c["file"]): c["command"] for c in commands}
    ours = {source: command for source, command in sources.items() if build.parent not in source.parents}
    # This Clang cannot read the toolkit's device headers, so nvcc's warnings have to do for .cu files.
    ours = {source: command for source, command in ours.items() if source.suffix != ".cu"}
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda source: check(build, source, settings + ours[source]), ours))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
