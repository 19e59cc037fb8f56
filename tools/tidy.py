#!/usr/bin/env python3
"""Runs clang-tidy on each of our files in a build folder, unless the same content has passed before.

Usage: tools/tidy.py BUILD_FOLDER
"""

import collections
import concurrent.futures
import functools
import hashlib
import json
import os
import pathlib
import re
import shlex
import subprocess
import sys
import tempfile

CLANG, CLANG_TIDY = "clang++-22", "clang-tidy-22"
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


@functools.cache
def foreign_includes(path: pathlib.Path) -> set[str]:
    """Other projects' headers, and the generated ones. Highway's are left out, since it reads them several times."""
    pattern = r'^#include (<.*>|"(?!graphkit/|hwy/).*"|".*\.pb\.h")$'
    return set(re.findall(pattern, path.read_text(), re.MULTILINE))


def precompile(flags: str, sources: list[pathlib.Path], header: pathlib.Path) -> list[str]:
    """Parsing is most of the work, so the headers that many of them have are parsed once. Gives the flags for that."""
    if len(sources) < 6:
        return []
    counts = collections.Counter(
        name for source in sources for name in set().union(*map(foreign_includes, with_includes(source)))
    )
    header.write_text("".join(f"#include {name}\n" for name in sorted(counts) if counts[name] > len(sources) / 3))
    options = "-w", "-fpch-instantiate-templates", "-xc++-header"
    subprocess.run([CLANG, *shlex.split(flags)[1:], *options, header, "-o", f"{header}.pch"], check=True)
    return ["--extra-arg=-include-pch", f"--extra-arg={header}.pch"]


def check(build: pathlib.Path, source: pathlib.Path, flags: list[str], entry: pathlib.Path) -> bool:
    command = [CLANG_TIDY, "-p", str(build), "--quiet", *flags, str(source)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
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
    entries = {source: cache_entry(source, settings + command) for source, command in ours.items()}
    by_flags = collections.defaultdict(list)
    for source, command in ours.items():
        if not entries[source].exists():
            by_flags[command.partition(" -o ")[0]].append(source)

    with tempfile.TemporaryDirectory() as folder, concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        headers = [pathlib.Path(folder, f"{i}.h") for i in range(len(by_flags))]
        extras = list(pool.map(precompile, by_flags, by_flags.values(), headers))
        results = [
            pool.submit(check, build, source, extra, entries[source])
            for group, extra in zip(by_flags.values(), extras, strict=True)
            for source in group
        ]
        failures = sum(not result.result() for result in results)
    print(f"clang-tidy: {len(ours) - failures} of {len(ours)} files are clean")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
