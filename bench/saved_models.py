#!/usr/bin/env python3
"""Checks Keras 3 exports against TensorFlow at changing batch sizes, and times a process up to its first result."""

import pathlib
import statistics
import subprocess
import sys
import time

import numpy as np
import tensorflow as tf

import common
import keras_models

ROUNDS = 3
BATCHES = (1, 3, 2, 1)
# All that a user of TensorFlow has to run.
FIRST_RESULT = """
import sys, numpy, tensorflow as tf
model = tf.saved_model.load(sys.argv[1])
model.signatures["serving_default"](x=numpy.load(sys.argv[2]))["output_0"].numpy()
"""


def seconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def check(binary: pathlib.Path, model: pathlib.Path, examples: pathlib.Path) -> tuple[float, float, float]:
    """The worst error of one Session; that of the frozen graph in TensorFlow; and how far two examples are apart."""
    x = np.load(examples)
    loaded = tf.saved_model.load(str(model))
    expected = loaded.signatures["serving_default"](x=x)["output_0"].numpy()

    results = examples.with_name("results.npy")
    subprocess.run([binary.with_name("bench_batches"), model, examples, results, *map(str, BATCHES)], check=True)
    error = common.error_over_tolerance(np.load(results), np.concatenate([expected[:size] for size in BATCHES]))

    frozen = examples.with_name("frozen.pb")
    subprocess.run([binary, "convert", model, frozen, "--freeze"], check=True, capture_output=True)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(frozen.read_bytes()), name="")
        output = session.graph.get_operations()[-1].outputs[0]
        frozen_error = common.error_over_tolerance(session.run(output, {"serving_default_x:0": x}), expected)
    frozen.unlink()
    return error, frozen_error, common.error_over_tolerance(expected[0], expected[1])


def measure(binary: pathlib.Path, name: str, folder: pathlib.Path) -> tuple[list[str], bool]:
    model = keras_models.export(name, folder)
    examples = folder / f"{name}.examples.npy"
    error, frozen_error, spread = check(binary, model, examples)

    first = folder / "first.npy"
    np.save(first, np.load(examples)[:1])
    ours, theirs = [], []
    for _ in range(ROUNDS):
        ours.append(seconds([str(binary), "run", str(model), "--input", f"x={first}"]))
        theirs.append(seconds([sys.executable, "-c", FIRST_RESULT, str(model), str(first)]))
    times = [f"{statistics.median(each):.2f} s" for each in (ours, theirs)]
    row = [name, *times, common.speed_up(ours, theirs), f"{error:.2f}", f"{frozen_error:.2f}", f"{spread:.0f}"]
    return row, max(error, frozen_error) <= 1 < spread


def main() -> int:
    arguments = common.parse_arguments(__doc__)
    results = [measure(arguments.graphdiff, name, arguments.folder) for name in keras_models.EXPORTED]
    header = [
        "To the first result",
        "graphkit",
        "TensorFlow",
        "Speed-up",
        "Error / tolerance",
        "Frozen",
        "Another input",
    ]
    common.print_table(header, [row for row, _ in results])
    return 0 if all(correct for _, correct in results) else 1


if __name__ == "__main__":
    sys.exit(main())
