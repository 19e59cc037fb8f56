#!/usr/bin/env python3
"""Checks and times Keras models in graphkit, TensorFlow, OpenVINO and ONNX Runtime, in turns.

MODELS in the environment picks some of them, as in MODELS=resnet50,lstm.
"""

import contextlib
import importlib.metadata
import json
import os
import pathlib
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

import common
import keras_models
import peers

ROUNDS = 5
CASES = [("resnet50", 1), ("resnet50", 8), ("mobilenet_v2", 1), ("bert_base", 1), ("efficientnet_b0", 1)]
CASES += [("unet_3d", 1), ("lstm", 1), ("mlp", 1)]
STARTED_COLD = [("resnet50", 1), ("bert_base", 1)]


@dataclass
class Case:
    binary: pathlib.Path
    model: pathlib.Path
    folder: pathlib.Path

    def command(self, *flags: str, x: str = "x.npy") -> common.Command:
        files = ["--input", f"x={self.folder / x}", "--output", f"output_0={self.folder / 'graphkit.npy'}"]
        return [self.binary, "run", self.model, *files, "--threads", str(peers.THREADS), "--format", "json", *flags]

    def run(self, *flags: str) -> Any:
        return json.loads(subprocess.run(self.command(*flags), check=True, stdout=subprocess.PIPE).stdout)

    def error(self, engine: str) -> float:
        results = (np.load(self.folder / f"{name}.npy") for name in (engine, "TensorFlow"))
        return common.error_over_tolerance(*results)

    def error_on_another_input(self) -> float:
        """Shows that the check can fail."""
        np.save(self.folder / "flipped.npy", np.flip(np.load(self.folder / "x.npy")))
        subprocess.run(self.command(x="flipped.npy"), check=True, stdout=subprocess.DEVNULL)
        return self.error("graphkit")


class Peer(contextlib.AbstractContextManager["Peer"]):
    def __init__(self, name: str, case: Case) -> None:
        command = [sys.executable, peers.__file__, name, str(case.folder)]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, bufsize=0)
        self.first_seconds = self.read()

    def __exit__(self, *error: object) -> None:
        self.process.kill()
        self.process.wait()

    def read(self) -> float:
        assert self.process.stdout
        return float(self.process.stdout.readline())

    def milliseconds(self) -> float:
        assert self.process.stdin
        self.process.stdin.write(b"\n")
        result = self.read()
        time.sleep(0.25)  # Until its threads stop spinning.
        return result


def prepare(binary: pathlib.Path, name: str, batch: int, folder: pathlib.Path) -> Case:
    case = Case(binary, keras_models.export(name, folder), folder / f"{name}.batch{batch}")
    if not (case.folder / "x.npy").exists():
        examples = np.load(folder / f"{name}.examples.npy")
        peers.convert(case.model, examples[np.arange(batch) % len(examples)], case.folder)
    return case


def race(case: Case) -> tuple[dict[str, list[float]], dict[str, float]]:
    """Each engine's milliseconds in each round, and each peer's seconds to its first result."""
    with contextlib.ExitStack() as stack:
        others = {name: stack.enter_context(Peer(name, case)) for name in peers.PEERS}
        repeats = max(3, int(1000 * peers.ROUND_SECONDS / case.run("--repeat", "3")["timing"]["median_ms"]))
        times: dict[str, list[float]] = {name: [] for name in ("graphkit", *others)}
        for _ in range(ROUNDS):
            times["graphkit"].append(case.run("--repeat", str(repeats))["timing"]["median_ms"])
            for name, peer in others.items():
                times[name].append(peer.milliseconds())
        return times, {name: peer.first_seconds for name, peer in others.items()}


def start_row(case: Case, theirs: dict[str, float]) -> list[str]:
    ours = common.seconds(case.command(), 5)
    weights = (case.folder / "frozen.pb").stat().st_size / 1e6
    speed_ups = [f"{seconds / ours:.1f}x" for seconds in theirs.values()]
    return [f"{ours:.2f} s", *speed_ups, f"{common.peak_memory(case.command()).heap:.0f} MB", f"{weights:.0f} MB"]


def main() -> int:
    arguments = common.parse_arguments(__doc__)
    binary = arguments.graphdiff
    probe = [binary.with_name("bench_peak"), str(peers.THREADS)]
    peak, onednn = subprocess.run(probe, check=True, capture_output=True, text=True).stdout.split()
    versions = [f"{name} {importlib.metadata.version(name)}" for name in ("tensorflow-cpu", "openvino", "onnxruntime")]
    print(f"{common.machine()}; peak {peak} GFLOP/s on {peers.THREADS} threads; oneDNN {onednn}", *versions, sep="; ")

    rows, starts, agree = [], [], True
    for name, batch in CASES:
        if name not in os.environ.get("MODELS", name).split(","):
            continue
        case = prepare(binary, name, batch, arguments.folder)
        times, first_seconds = race(case)
        medians = {engine: statistics.median(each) for engine, each in times.items()}
        agree = agree and all(case.error(engine) <= 1 for engine in times)
        fastest = (min(among, key=medians.__getitem__) for among in (peers.PEERS, list(peers.PEERS)[:2]))
        flops = sum(step["flops"] for step in case.run("--profile")["profile"])
        row = [f"{name}, batch {batch}", *(f"{median:.3g}" for median in medians.values())]
        row += [common.speed_up(times["graphkit"], times[peer]) for peer in fastest]
        row += [f"{flops / medians['graphkit'] / 1e6 / float(peak):.0%}"]
        row += [f"{case.error('graphkit'):.2f}", f"{max(map(case.error, peers.PEERS)):.2f}"]
        control = case.error_on_another_input()
        agree = agree and control > 1
        rows.append([*row, f"{control:.0f}"])
        if (name, batch) in STARTED_COLD:
            starts.append([name, *start_row(case, first_seconds)])
    ratios = ["On the best peer", "On TensorFlow", "Of peak", "Error / tolerance"]
    ratios += ["Worst peer's error / tolerance", "Error / tolerance on a wrong input"]
    print()
    common.print_table(["Milliseconds", "graphkit", *peers.PEERS, *ratios], rows)
    print()
    common.print_table(
        ["To the first result", "graphkit", *(f"On {p}" for p in peers.PEERS), "Heap", "Weights"], starts
    )
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
