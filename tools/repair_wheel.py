#!/usr/bin/env python3
"""Makes a wheel that needs none of the build's libraries, and cannot clash with another package's copies of them.

Usage: tools/repair_wheel.py WHEEL FOLDER

auditwheel copies the libraries in and renames their files, but not their symbols. If another package has loaded its own
protobuf, Abseil, oneDNN or OpenMP with RTLD_GLOBAL, as PyTorch does with OpenMP, our calls would go there. So each
symbol that those libraries define gets a prefix.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PREFIX = "graphkit_"
LARGEST_WHEEL = 50_000_000
# The GPU module finds these in NVIDIA's own packages.
LEFT_OUT = "libcublasLt.so.*", "libcudnn.so.*"
# A library may hold its own copy of one of their templates, which keeps its name.
SYSTEM_LIBRARIES = "libc.so.6", "libgcc_s.so.1", "libstdc++.so.6"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def symbols_of(library: Path) -> set[str]:
    """Those that it defines, less the names of versions."""
    rows = (line.split() for line in output_of("nm", "--dynamic", "--defined-only", library).splitlines())
    return {name.partition("@")[0] for _, kind, name in rows if kind != "A"}


def hide_symbols(root: Path, renames: Path) -> None:
    libraries = sorted(root.glob("*.libs/*"))
    names = set().union(*map(symbols_of, libraries))
    for system in SYSTEM_LIBRARIES:
        names -= symbols_of(Path(output_of("c++", f"-print-file-name={system}").strip()))
    # Users of a thread-local variable refer to its initialiser, even if there is none.
    names |= {f"_ZTH{name.removeprefix('_Z')}" for name in names if name.startswith("_ZN")}
    renames.write_text("".join(f"{name} {PREFIX}{name}\n" for name in sorted(names)))
    for file in [*libraries, *root.glob("graphkit/_core*.so"), root / "graphkit/graphdiff"]:
        output_of("patchelf", "--rename-dynamic-symbols", renames, file)


def add_licenses(root: Path) -> None:
    """Those of the Debian packages that auditwheel says the libraries came from."""
    [info] = root.glob("*.dist-info")
    for bill in info.glob("sboms/*.json"):
        for component in json.loads(bill.read_text())["components"]:
            if component["purl"].startswith("pkg:deb/"):
                name = component["name"]
                shutil.copyfile(f"/usr/share/doc/{name}/copyright", info / "licenses" / f"{name}.txt")


def main(wheel: str, folder: str) -> int:
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        exclusions = [f"--exclude={pattern}" for pattern in LEFT_OUT]
        log = subprocess.run(
            ["auditwheel", "repair", "--zip-compression-level=0", *exclusions, "--wheel-dir", work, wheel],
            capture_output=True,
            text=True,
        )
        if log.returncode != 0:
            sys.exit(log.stderr)
        [repaired] = work.glob("*.whl")
        output_of("wheel", "unpack", "--dest", work / "unpacked", repaired)
        [root] = (work / "unpacked").iterdir()
        hide_symbols(root, work / "renames.txt")
        add_licenses(root)
        Path(folder).mkdir(parents=True, exist_ok=True)
        output_of("wheel", "pack", "--dest-dir", folder, root)
    result = Path(folder) / repaired.name
    print(f"{result}: {result.stat().st_size / 1e6:.0f} MB")
    return 0 if result.stat().st_size < LARGEST_WHEEL else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
