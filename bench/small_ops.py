#!/usr/bin/env python3
"""Times an eager Add of 4 floats, and a chain of 10,000 such ops, beside PyTorch and TensorFlow."""

import statistics
import subprocess
import sys
import timeit
from typing import Any

import numpy as np
import tensorflow as tf
import torch

import common
import peers

ROUNDS = 5
FOUR = np.array([0.1, 0.2, 0.3, 0.4], np.float32)


def median_microseconds(statement: str, repeats: int, **names: Any) -> float:
    return statistics.median(timeit.repeat(statement, number=repeats, repeat=9, globals=names)) / repeats * 1e6


def main() -> int:
    arguments = common.parse_arguments(__doc__)
    chain = arguments.folder / "chain.pb"
    times: dict[str, list[float]] = {name: [] for name in ("add", "torch", "tf", "chain", "session")}
    sessions: list[Any] = []
    for _ in range(ROUNDS):
        command = [arguments.graphdiff.with_name("bench_small_ops"), chain]
        add, ours, last = map(float, subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.split())
        graph_def = tf.compat.v1.GraphDef.FromString(chain.read_bytes())
        sessions = sessions or [peers.open_session(graph_def, threads) for threads in (1, peers.THREADS)]
        np.testing.assert_allclose(last, sessions[0].run("y:0", {"x:0": FOUR})[3], rtol=1e-4)
        times["add"].append(add)
        times["chain"].append(ours)
        times["torch"].append(median_microseconds("x + x", 50_000, x=torch.from_numpy(FOUR)))
        times["tf"].append(median_microseconds("x + x", 2_000, x=tf.constant(FOUR)))
        run = "session.run('y:0', {'x:0': x})"
        times["session"].append(min(median_microseconds(run, 5, session=session, x=FOUR) for session in sessions))

    def row(work: str, ours: str, peer: str, theirs: str) -> list[str]:
        medians = [f"{statistics.median(times[name]):,.2f} us" for name in (ours, theirs)]
        return [work, medians[0], peer, medians[1], common.speed_up(times[ours], times[theirs])]

    rows = [
        row("Eager Add", "add", f"PyTorch {torch.__version__.split('+')[0]}", "torch"),
        row("Eager Add", "add", f"TensorFlow {tf.__version__}", "tf"),
        row("10,000 ops in a Session", "chain", f"TensorFlow {tf.__version__}", "session"),
    ]
    common.print_table(["On 4 floats", "graphkit", "Peer", "Its time", "Speed-up"], rows)
    return 0


if __name__ == "__main__":
    sys.exit(main())
