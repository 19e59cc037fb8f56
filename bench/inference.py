#!/usr/bin/env python3
"""Checks and times frozen Keras models in graphkit and in TensorFlow's Session, in turns."""

import json
import pathlib
import statistics
import subprocess
import sys
import time
from typing import Any

import numpy as np
import tensorflow as tf

import common
import keras_models

THREADS = 2
ROUNDS = 5
RUNS_PER_ROUND = 20
INPUT, OUTPUT = "image:0", "Identity:0"


def time_graphkit(binary: pathlib.Path, model: pathlib.Path, image: pathlib.Path) -> tuple[common.Floats, float]:
    """Returns the logits and the median milliseconds."""
    logits = image.with_name("logits.npy")
    command = [str(binary), "run", str(model), "--input", f"{INPUT}={image}", "--output", f"{OUTPUT}={logits}"]
    command += ["--threads", str(THREADS), "--repeat", str(RUNS_PER_ROUND), "--format", "json"]
    report = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return np.load(logits), report["timing"]["median_ms"]


def open_session(graph_def: Any, inter_op_threads: int) -> Any:
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="")
    config = tf.compat.v1.ConfigProto(
        intra_op_parallelism_threads=THREADS,
        inter_op_parallelism_threads=inter_op_threads,
        use_per_session_threads=True,
    )
    return tf.compat.v1.Session(graph=graph, config=config)


def time_session(session: Any, image: common.Floats) -> float:
    times = []
    for _ in range(RUNS_PER_ROUND + 1):
        start = time.perf_counter()
        session.run(OUTPUT, {INPUT: image})
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times[1:])


def negate_middle_kernel(graph_def: Any) -> bytes:
    """The same graph with one convolution's weights negated, which the check must notice."""
    broken = tf.compat.v1.GraphDef.FromString(graph_def.SerializeToString())
    tensors = (node.attr["value"].tensor for node in broken.node if node.op == "Const")
    kernels = [tensor for tensor in tensors if len(tensor.tensor_shape.dim) == 4]
    kernel = kernels[len(kernels) // 2]
    kernel.CopyFrom(tf.make_tensor_proto(-tf.make_ndarray(kernel)))
    return bytes(broken.SerializeToString())


def measure(binary: pathlib.Path, name: str, folder: pathlib.Path) -> tuple[list[str], bool]:
    model = keras_models.make(name, folder)
    image_path = folder / f"{name}.input.npy"
    image = np.load(image_path)
    graph_def = tf.compat.v1.GraphDef.FromString(model.read_bytes())
    # TensorFlow gets the better of its two ways to use the threads.
    sessions = [open_session(graph_def, inter_op_threads) for inter_op_threads in (1, THREADS)]
    expected = sessions[0].run(OUTPUT, {INPUT: image})

    broken = folder / "negated.pb"
    broken.write_bytes(negate_middle_kernel(graph_def))
    broken_error = common.error_over_tolerance(time_graphkit(binary, broken, image_path)[0], expected)

    ours, theirs = [], []
    for _ in range(ROUNDS):
        logits, milliseconds = time_graphkit(binary, model, image_path)
        ours.append(milliseconds)
        theirs.append(min(time_session(session, image) for session in sessions))
    error = common.error_over_tolerance(logits, expected)
    row = [
        name,
        f"{statistics.median(ours):.1f} ms",
        f"{statistics.median(theirs):.1f} ms",
        common.speed_up(ours, theirs),
        f"{error:.2f}",
        f"{broken_error:.0f}",
    ]
    return row, error <= 1 < broken_error


def main() -> int:
    arguments = common.parse_arguments(__doc__)
    results = [measure(arguments.graphdiff, name, arguments.folder) for name in keras_models.ARCHITECTURES]
    print(f"{common.machine()}; {THREADS} threads; TensorFlow {tf.__version__}\n")
    header = ["Model", "graphkit", "TensorFlow", "Speed-up", "Error / tolerance", "With a kernel negated"]
    common.print_table(header, [row for row, _ in results])
    return 0 if all(correct for _, correct in results) else 1


if __name__ == "__main__":
    sys.exit(main())
