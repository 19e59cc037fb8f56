#!/usr/bin/env python3
"""Checks and times models in graphkit and in its peers, in turns.

MODELS in the environment picks some of them, as in MODELS=resnet50,lstm. ONEDNN_MAX_CPU_ISA=AVX2 holds graphkit,
OpenVINO and TensorFlow's oneDNN to AVX2. The others have no such switch, and are then left out.
"""

import contextlib
import importlib.metadata
import json
import os
import pathlib
import signal
import statistics
import subprocess
import sys
from dataclasses import dataclass

import numpy as np

import cases
import common
import peers

ROUNDS = 12
OURS = "graphkit", "graphkit with oneDNN"
COLUMNS = *OURS, "TensorFlow", "TensorFlow with oneDNN", "OpenVINO", "ONNX Runtime", "LiteRT"
HELD_BY_ONEDNN = "TensorFlow with oneDNN", "OpenVINO"
STARTED_COLD = "resnet50", "bert_base"
PACKAGES = "tensorflow-cpu", "openvino", "onnxruntime", "ai-edge-litert"


class Engine(contextlib.AbstractContextManager["Engine"]):
    """A process that is stopped between its rounds, so that its threads do not spin in another's."""

    def __init__(self, command: common.Command) -> None:
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, bufsize=0)
        self.first_seconds = self.read()

    def __exit__(self, *error: object) -> None:
        self.process.kill()
        self.process.wait()

    def read(self) -> float:
        assert self.process.stdout
        figure = float(self.process.stdout.readline())
        self.process.send_signal(signal.SIGSTOP)
        return figure

    def milliseconds(self) -> float:
        assert self.process.stdin
        self.process.send_signal(signal.SIGCONT)
        self.process.stdin.write(b"\n")
        return self.read()


@dataclass
class Race:
    binary: pathlib.Path
    case: cases.Case
    folder: pathlib.Path

    def start(self, engine: str) -> Engine:
        if engine not in OURS:
            return Engine([sys.executable, peers.__file__, engine, self.folder])
        settings = str(peers.THREADS), str(peers.ROUND_SECONDS)
        return Engine([self.binary.with_name("bench_model"), self.folder, engine, *settings])

    def run(self) -> tuple[dict[str, list[float]], dict[str, float]]:
        """Each engine's milliseconds in each round, and its seconds to its first result."""
        with contextlib.ExitStack() as stack:
            engines = {name: stack.enter_context(self.start(name)) for name in (*OURS, *self.case.peers)}
            if self.case.oracle not in engines:
                stack.enter_context(self.start(self.case.oracle))
            rounds = [[engine.milliseconds() for engine in engines.values()] for _ in range(ROUNDS)]
        times = dict(zip(engines, map(list, zip(*rounds, strict=True)), strict=True))
        return times, {name: engine.first_seconds for name, engine in engines.items()}

    def inputs(self) -> dict[str, pathlib.Path]:
        return {file.stem: file for file in (self.folder / "inputs").iterdir()}

    def command(self, *flags: str) -> common.Command:
        inputs = [f"--input={name}={file}" for name, file in self.inputs().items()]
        return [self.binary, "run", self.folder / "model", *inputs, "--threads", str(peers.THREADS), *flags]

    def result(self, engine: str) -> common.Floats:
        result: common.Floats = np.load(self.folder / f"{engine}.npy")
        return result

    def error(self, engine: str) -> float:
        return common.error_over_tolerance(self.result(engine), self.result(self.case.oracle))

    def error_on_another_input(self) -> float:
        """Shows that the check can fail."""
        flipped = {name: np.flip(np.load(file)) for name, file in self.inputs().items()}
        actual = common.run_graphkit(self.binary, self.folder / "model", flipped, self.case.output)
        return common.error_over_tolerance(actual, self.result(self.case.oracle))

    def flops(self) -> float:
        report = subprocess.run(self.command("--profile", "--format", "json"), check=True, stdout=subprocess.PIPE)
        return float(sum(step["flops"] for step in json.loads(report.stdout)["profile"]))

    def start_row(self, first_seconds: dict[str, float]) -> list[str]:
        ours = common.seconds(self.command(), 5)
        weights = (self.folder / "frozen.pb").stat().st_size / 1e6
        speed_ups = [f"{first_seconds[peer] / ours:.1f}x" for peer in self.case.peers]
        return [f"{ours:.2f} s", *speed_ups, f"{common.peak_memory(self.command()).heap:.0f} MB", f"{weights:.0f} MB"]


def time_new_lengths(binary: pathlib.Path, folder: pathlib.Path) -> str:
    command: common.Command = [binary.with_name("bench_lengths"), folder / "model", folder / "inputs/x.npy"]
    rounds = [subprocess.check_output([*command, str(peers.THREADS)]).split() for _ in range(9)]
    fresh, repeated = (list(map(float, each)) for each in zip(*rounds, strict=True))
    return f"DistilBERT at a new length takes {common.speed_up(repeated, fresh)} the time of a repeated one."


def main() -> int:
    arguments = common.parse_arguments(__doc__)
    binary = arguments.graphdiff
    probe = [binary.with_name("bench_peak"), str(peers.THREADS)]
    peak, onednn = subprocess.run(probe, check=True, capture_output=True, text=True).stdout.split()
    versions = [f"{name} {importlib.metadata.version(name)}" for name in PACKAGES]
    print(f"{common.machine()}; peak {peak} GFLOP/s on {peers.THREADS} threads; oneDNN {onednn}", *versions, sep="; ")

    speeds, checks, starts, notes, agree = [], [], [], [], True
    for name in os.environ.get("MODELS", ",".join(cases.CASES)).split(","):
        case = cases.CASES[name]
        if "ONEDNN_MAX_CPU_ISA" in os.environ:
            case = case._replace(peers=tuple(peer for peer in case.peers if peer in HELD_BY_ONEDNN))
        if not case.peers:
            continue
        race = Race(binary, case, cases.prepare(name, arguments.folder))
        times, first_seconds = race.run()
        medians = {engine: statistics.median(each) for engine, each in times.items()}
        best = min(race.case.peers, key=medians.__getitem__)
        cells = [f"{medians[engine]:.3g}" if engine in medians else "" for engine in COLUMNS]
        speeds.append([name, *cells, common.speed_up(times["graphkit"], times[best])])
        print(*speeds[-1], sep=" | ", file=sys.stderr)

        error, control = max(map(race.error, OURS)), race.error_on_another_input()
        agree = agree and error <= 1 < control
        flops = race.flops()
        share = f"{flops / medians['graphkit'] / 1e6 / float(peak):.0%}" if flops > 1e5 else ""
        checks.append([name, share, f"{error:.2f}", f"{max(map(race.error, race.case.peers)):.2f}", f"{control:.0f}"])
        if name in STARTED_COLD and case == cases.CASES[name]:
            starts.append([name, *race.start_row(first_seconds)])
        if name == "distilbert_512":
            notes.append(time_new_lengths(binary, race.folder))

    errors = ["Error / tolerance", "The worst peer's", "On a wrong input"]
    cold = [f"On {peer}" for peer in cases.CASES[STARTED_COLD[0]].peers]
    for header, rows in (
        (["Milliseconds", *COLUMNS, "On the best peer"], speeds),
        (["Model", "Of peak", *errors], checks),
        (["To the first result", "graphkit", *cold, "Heap", "Weights"], starts),
    ):
        print()
        common.print_table(header, rows)
    print("", *notes, sep="\n")
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
