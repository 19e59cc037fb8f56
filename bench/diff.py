#!/usr/bin/env python3
"""Times graphdiff on large pairs of models, beside cmp and TensorFlow's comparison."""

import pathlib
import shutil
import subprocess
import sys

import common
import conversions
import diff_pairs
from common import Command, seconds

# Prints the seconds that loading and comparing take, without the import.
TENSORFLOW_SCRIPT = """
import pathlib, sys, time
import tensorflow as tf
start = time.perf_counter()
a, b = (tf.compat.v1.GraphDef.FromString(pathlib.Path(p).read_bytes()) for p in sys.argv[1:])
tf.test.assert_equal_graph_def(a, b)
print(time.perf_counter() - start)
"""


def heap(command: Command) -> str:
    return f"{common.peak_memory(command).heap:.0f} MB"


def tensorflow_seconds(pair: diff_pairs.Pair) -> float:
    done = subprocess.run([sys.executable, "-c", TENSORFLOW_SCRIPT, *pair], capture_output=True, check=True)
    return float(done.stdout)


def resnet_row(binary: pathlib.Path, folder: pathlib.Path) -> list[str]:
    pair = diff_pairs.resnet(folder)
    copy = shutil.copy(pair[0], folder / "resnet50.copy.pb")
    ours, cmp, peer = seconds([binary, *pair], 15), seconds(["cmp", pair[0], copy], 15), tensorflow_seconds(pair)
    against = f"{ours / cmp:.2f}x the time of cmp; {peer / ours:.0f}x as fast as TensorFlow"
    return ["Frozen ResNet-50", f"{ours:.3f} s", heap([binary, *pair]), against]


def converted_rows(binary: pathlib.Path, folder: pathlib.Path) -> list[list[str]]:
    rows = []
    for name, suffix in (("ONNX", "onnx"), ("TensorFlow Lite", "tflite")):
        model = conversions.export("resnet50", folder).with_suffix(f".{suffix}")
        pair = model, shutil.copy(model, folder / f"resnet50.copy.{suffix}")
        ours, cmp = seconds([binary, *pair], 15), seconds(["cmp", *pair], 15)
        against = f"{ours / cmp:.2f}x the time of cmp"
        rows.append([f"ResNet-50 as {name}, and a copy", f"{ours:.3f} s", heap([binary, *pair]), against])
    return rows


def million_rows(binary: pathlib.Path, folder: pathlib.Path) -> list[list[str]]:
    pair = diff_pairs.synthetic(folder, 1_000_000)
    scrambled: Command = [binary, *diff_pairs.synthetic(folder, 1_000_000, scrambled=True), "--ignore", "names"]
    tenth = seconds([binary, *diff_pairs.synthetic(folder, 100_000)], 7)
    ours, renamed, peer = seconds([binary, *pair], 5), seconds(scrambled, 5), tensorflow_seconds(pair)
    against = f"{peer / ours:.1f}x as fast as TensorFlow; {ours / tenth:.1f}x the time of 100,000 nodes"
    return [
        [f"1,000,000 nodes, {pair[0].stat().st_size / 1e6:.0f} MB", f"{ours:.2f} s", heap([binary, *pair]), against],
        ["The same, names scrambled", f"{renamed:.2f} s", heap(scrambled), f"{renamed / ours:.1f}x the time by name"],
    ]


def checkpoint_row(binary: pathlib.Path, folder: pathlib.Path) -> list[str]:
    pair = diff_pairs.checkpoints(folder)
    report = subprocess.run([binary, *pair], capture_output=True, check=False, text=True).stdout
    if "at [249999999]" not in report:
        raise RuntimeError(f"the change was not found: {report}")
    ours = seconds([binary, *pair], 3, status=1)
    cmp = seconds(["cmp", *(f"{prefix}.data-00000-of-00001" for prefix in pair)], 3, status=1)
    against = f"found; {ours / cmp:.2f}x the time of cmp"
    return ["3 GB checkpoint, last element changed", f"{ours:.2f} s", heap([binary, *pair]), against]


def retrained_row(binary: pathlib.Path, folder: pathlib.Path) -> list[str]:
    pair = diff_pairs.retrained(folder)
    data = f"{pair[0]}.data-00000-of-00001"
    ours, cmp = seconds([binary, *pair], 7, status=1), seconds(["cmp", data, shutil.copy(data, folder / "copy")], 7)
    against = f"{ours / cmp:.2f}x the time of cmp on equal files"
    return ["512 MB checkpoint, all values moved", f"{ours:.2f} s", heap([binary, *pair]), against]


def small_row(binary: pathlib.Path, folder: pathlib.Path) -> list[str]:
    pair = diff_pairs.synthetic(folder, 20)
    ours, idle = seconds([binary, *pair], 101), seconds([binary, "--version"], 101)
    peer = seconds([sys.executable, "-c", TENSORFLOW_SCRIPT, *pair], 3)
    against = f"{peer / ours:.0f}x as fast as TensorFlow's process; {1000 * (ours - idle):.1f} ms more than --version"
    return ["20 nodes", f"{ours:.3f} s", heap([binary, *pair]), against]


def main() -> None:
    arguments = common.parse_arguments(__doc__)
    where = arguments.graphdiff, arguments.folder
    rows = [
        resnet_row(*where),
        *converted_rows(*where),
        *million_rows(*where),
        checkpoint_row(*where),
        retrained_row(*where),
        small_row(*where),
    ]
    print(f"{common.machine()}\n")
    common.print_table(["Pair, nodes shuffled", "graphdiff", "Heap", "Against"], rows)


if __name__ == "__main__":
    main()
