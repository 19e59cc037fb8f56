#!/usr/bin/env python3
"""Times what the Python package adds: its import after NumPy's, and a small model's run beside the same from C++."""

import json
import statistics
import subprocess
import sys
import timeit

import numpy as np

import common
import graphkit

ROUNDS = 9
REPEATS = 20_000
MODEL = "examples/models/v2.pbtxt"
IMPORT = "import numpy, time; start = time.perf_counter(); import graphkit; print(time.perf_counter() - start)"


def output_of(command: common.Command) -> bytes:
    return subprocess.run(command, check=True, capture_output=True).stdout


def main() -> int:
    arguments = common.parse_arguments(__doc__)
    session = graphkit.Session(MODEL)
    inputs = {"features": np.ones((1, 4), np.float32)}
    imports, native, wrapped = [], [], []
    for _ in range(ROUNDS):
        imports.append(float(output_of([sys.executable, "-c", IMPORT])) * 1e3)
        report = output_of([arguments.graphdiff, "run", MODEL, f"--repeat={REPEATS}", "--format=json"])
        native.append(json.loads(report)["timing"]["median_ms"] * 1e3)
        wrapped.append(timeit.timeit(lambda: session.run(inputs), number=REPEATS) / REPEATS * 1e6)

    def row(work: str, times: list[float], unit: str) -> list[str]:
        return [work, f"{statistics.median(times):.1f} {unit} ({min(times):.1f}-{max(times):.1f})"]

    rows = [
        row("import graphkit", imports, "ms"),
        row("Session::Run", native, "us"),
        row("Session.run", wrapped, "us"),
        row("The difference", [python - cpp for python, cpp in zip(wrapped, native, strict=True)], "us"),
    ]
    common.print_table(["Work", "Time"], rows)
    return 0


if __name__ == "__main__":
    sys.exit(main())
