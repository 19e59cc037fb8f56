#!/usr/bin/env python3
"""Times layout conversions beside a copy and the peers, and shows TensorFlow running a model that was NCHW."""

import pathlib
import statistics
import subprocess
import sys
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
import torch

import common
import keras_models

ROUNDS = 5
THREADS = 2
DATA = {
    "wide": ("float32", (32, 56, 56, 64)),
    "rgb": ("float32", (32, 224, 224, 3)),
    "int8": ("int8", (32, 56, 56, 64)),
}
# With g for the groups of channels and l for their lanes.
AXES = {"NHWC": "nhwgl", "NCHW": "nglhw", "NCHW_VECT_C": "nghwl"}


def peers(name: str) -> dict[str, Callable[[], Any]]:
    """Each does the conversion. TensorFlow cannot write into a buffer that it is given."""
    data, source, target = name.split(":")
    dtype, (n, h, w, c) = DATA[data]
    lanes = 4 if "VECT" in name else 1
    sizes = {"n": n, "h": h, "w": w, "g": c // lanes, "l": lanes}
    before, after = (AXES[layout].replace("l", "l" * (lanes > 1)) for layout in (source, target))
    x = np.random.default_rng(0).integers(0, 100, [sizes[axis] for axis in before]).astype(dtype)
    order = [before.index(axis) for axis in after]
    out = np.ascontiguousarray(x.transpose(order))
    torch_x, torch_out, tf_x = torch.from_numpy(x), torch.from_numpy(out), tf.constant(x)
    return {
        "PyTorch": lambda: torch_out.copy_(torch_x.permute(order)),
        "NumPy": lambda: np.copyto(out, x.transpose(order)),
        "TensorFlow": lambda: tf.transpose(tf_x, order),
    }


def time_conversions(binary: pathlib.Path) -> None:
    times: dict[str, dict[str, list[float]]] = {}
    for _ in range(ROUNDS):
        command = [binary.with_name("bench_layouts")]
        for line in subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines():
            name, ours, plain = line.split()
            measured = {"ours": float(ours), "plain": float(plain)}
            for peer, convert in ({} if name.startswith("expression") else peers(name)).items():
                measured[peer] = 1e6 * statistics.median(timeit.repeat(convert, number=1, repeat=7))
            for key, value in measured.items():
                times.setdefault(name, {}).setdefault(key, []).append(value)

    conversions, expressions = [], []
    for name, each in times.items():
        cells = [f"{statistics.median(each['ours']) / 1000:.3g} ms", common.speed_up(each["plain"], each["ours"])]
        kind, *rest = name.split(":")
        if kind == "expression":
            expressions.append([f"{rest[0]}x{rest[0]} float32", *cells])
        else:
            dtype, shape = DATA[kind]
            cells += [common.speed_up(each["ours"], each[peer]).split()[0] for peer in list(each)[2:]]
            conversions.append([f"{'x'.join(map(str, shape))} {dtype}", " to ".join(rest), *cells])
    header = ["Data, as NHWC", "Conversion", "graphkit", "Time / copy's", "Speed-up on PyTorch", "NumPy", "TensorFlow"]
    common.print_table(header, conversions)
    print()
    common.print_table(["`a = b * c + d`", "graphkit", "Time / hand-written loop's"], expressions)


def run_in_tensorflow(model: pathlib.Path, image: common.Floats) -> Any:
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(model.read_bytes()), name="")
        return session.run("Identity:0", {"image:0": image})


def check_model(binary: pathlib.Path, folder: pathlib.Path) -> bool:
    original = keras_models.make("resnet50", folder)
    image = np.load(folder / "resnet50.input.npy")
    expected = run_in_tensorflow(original, image)
    rows, source, error = [], original, 0.0
    for layout in ("NCHW", "NHWC"):
        model = folder / f"resnet50.{layout}.pb"
        subprocess.run([binary, "convert", source, model, "--layout", layout], check=True)
        nodes = tf.compat.v1.GraphDef.FromString(model.read_bytes()).node
        ours = common.error_over_tolerance(common.run_graphkit(binary, model, {"image": image}, "Identity"), expected)
        try:
            error = max(ours, common.error_over_tolerance(run_in_tensorflow(model, image), expected))
            verdict = f"{error:.2f}"
        except tf.errors.OpError:
            error, verdict = float("inf"), "refuses it"
        rows.append([layout, str(sum(node.op == "Transpose" for node in nodes)), f"{ours:.2f}", verdict])
        source = model
    common.print_table(["ResNet-50 converted to", "Transposes", "Error / tolerance in graphkit", "In TensorFlow"], rows)
    return error <= 1


def main() -> int:
    arguments = common.parse_arguments(__doc__)
    torch.set_num_threads(THREADS)
    tf.config.threading.set_intra_op_parallelism_threads(THREADS)
    time_conversions(arguments.graphdiff)
    print()
    return 0 if check_model(arguments.graphdiff, arguments.folder) else 1


if __name__ == "__main__":
    sys.exit(main())
