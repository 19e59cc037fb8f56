"""What the benchmarks share."""

import argparse
import contextlib
import itertools
import math
import os
import pathlib
import platform
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

Command = Sequence[str | pathlib.Path]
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


def seconds(command: Command, repeats: int, status: int = 0) -> float:
    """The median for the whole process, after one run to fill the page cache."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        done = subprocess.run(command, capture_output=True, check=False)
        times.append(time.perf_counter() - start)
        if done.returncode != status:
            raise RuntimeError(f"{command} exited with {done.returncode}: {done.stderr!r}")
    return statistics.median(times[1:])


class Memory(NamedTuple):
    """In MB."""

    heap: float
    resident: float  # With the mapped files.


def peak_memory(command: Command) -> Memory:
    """Sampled without pause."""
    peaks = {"RssAnon": 0, "VmHWM": 0}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with contextlib.suppress(OSError):
                status = pathlib.Path(f"/proc/{process.pid}/status").read_text()
                for name, size in re.findall(r"(RssAnon|VmHWM):\s*(\d+)", status):
                    peaks[name] = max(peaks[name], int(size))
    if process.returncode > 1:
        raise RuntimeError(f"{command} exited with {process.returncode}")
    return Memory(*(size * 1024 / 1e6 for size in peaks.values()))


def run_graphkit(binary: pathlib.Path, model: pathlib.Path, inputs: dict[str, npt.NDArray[Any]], output: str) -> Floats:
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        command = [str(binary), "run", str(model), "--output", f"{output}={folder / 'out.npy'}"]
        for number, (key, value) in enumerate(inputs.items()):
            np.save(folder / f"{number}.npy", value)
            command += ["--input", f"{key}={folder / f'{number}.npy'}"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        result: Floats = np.load(folder / "out.npy")
        return result


def error_over_tolerance(actual: Floats, expected: Floats, rtol: float = 1e-3, atol: float = 1e-4) -> float:
    """Infinite for another shape, or for a NaN."""
    if actual.shape != expected.shape:
        return float("inf")
    errors = np.abs(actual - expected) / (atol + rtol * np.abs(expected))
    return float(np.max(np.nan_to_num(errors, nan=np.inf)))


def speed_up(ours: list[float], theirs: list[float]) -> str:
    """The median ratio of times that were taken in turns, with the sign test's 95% interval for it.

    With fewer than nine rounds that is their whole range.
    """
    ratios = sorted(peer / own for own, peer in zip(ours, theirs, strict=True))
    tails = itertools.accumulate(math.comb(len(ratios), below) / 2 ** len(ratios) for below in range(len(ratios)))
    skipped = max(sum(tail <= 0.025 for tail in tails) - 1, 0)
    low, high = ratios[skipped], ratios[-1 - skipped]
    middle = "level" if low <= 1 <= high else f"{statistics.median(ratios):.2f}x"
    return f"{middle} ({low:.2f}-{high:.2f})"


def print_table(header: list[str], rows: list[list[str]]) -> None:
    """As Markdown, ready for docs/performance.md."""
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(row) + " |")
