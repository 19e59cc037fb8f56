"""What the benchmarks share."""

import argparse
import os
import pathlib
import platform
import re

import numpy as np
import numpy.typing as npt

Floats = npt.NDArray[np.float32]


def parse_arguments(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("graphdiff", type=pathlib.Path, help="the binary to measure")
    parser.add_argument("folder", type=pathlib.Path, help="where models are made and kept")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    return arguments


def machine() -> str:
    cpuinfo = pathlib.Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", cpuinfo)
    vectors = next((isa for isa in ("avx512f", "avx2") if isa in cpuinfo), platform.machine())
    return f"{name[1] if name else 'unknown'} ({vectors}), {os.cpu_count()} cores"


def print_table(header: list[str], rows: list[list[str]]) -> None:
    """As Markdown, ready for docs/performance.md."""
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(row) + " |")
