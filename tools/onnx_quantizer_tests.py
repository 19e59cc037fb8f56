#!/usr/bin/env python3
"""Quantises a small model in each of ONNX Runtime's ways, and checks every tensor of it against that runtime.

Each node is fed the runtime's own inputs. Integers may be a step apart, since its kernels round in several ways.
"""

import argparse
import itertools
import logging
import pathlib
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization

from run_model import Array, run

MODEL = """
<ir_version: 8, opset_import: ["": 17]>
net (float[2, 3, 8, 8] x) => (float[2, 5] y) {
  a = Conv<pads = [1, 1, 1, 1]>(x, filter, filter_bias)
  b = LeakyRelu<alpha = 0.2>(a)
  c = Sigmoid(a)
  d = Mul(b, c)
  e = Add(d, a)
  f = Concat<axis = 1>(e, b)
  g = AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1], strides = [2, 2]>(f)
  h = GlobalAveragePool(g)
  i = Flatten(h)
  j = MatMul(i, square)
  k = Gemm<transB = 1>(j, matrix, matrix_bias)
  y = Softmax(k)
}
"""
WEIGHTS = {"filter": (4, 3, 3, 3), "filter_bias": (4,), "square": (8, 8), "matrix": (5, 8), "matrix_bias": (5,)}
random = np.random.default_rng(0)


def numbers(*shape: int) -> Array:
    return random.uniform(-1, 1, shape).astype(np.float32)


class Samples:
    def __init__(self) -> None:
        self.left = iter([{"x": numbers(2, 3, 8, 8)} for _ in range(8)])

    def get_next(self) -> dict[str, Array] | None:
        return next(self.left, None)


def quantized_models(folder: pathlib.Path) -> Iterator[Any]:
    model = onnx.parser.parse_model(MODEL)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(numbers(*dims), name) for name, dims in WEIGHTS.items())
    plain, path = folder / "plain.onnx", folder / "quantized.onnx"
    onnx.save(model, plain)
    # With all 8 bits of the weights, the runtime's sums saturate on processors without VNNI.
    for form, dtype, by_channel in itertools.product(quantization.QuantFormat, ("QInt8", "QUInt8"), (False, True)):
        options = {"activation_type": quantization.QuantType[dtype], "per_channel": by_channel, "reduce_range": True}
        quantization.quantize_static(plain, path, Samples(), form, **options)
        yield onnx.load(path)
    quantization.quantize_dynamic(plain, path, ["MatMul"], reduce_range=True)
    yield onnx.load(path)


def faults(model: Any, graphdiff: pathlib.Path) -> Iterator[str]:
    content = model.SerializeToString()
    names = [name for node in model.graph.node for name in node.output]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names if name != "y")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    values = {"x": numbers(2, 3, 8, 8)}
    values |= zip(
        names, onnxruntime.InferenceSession(model.SerializeToString(), options).run(names, values), strict=True
    )
    for node in model.graph.node:
        feeds = {name: values[name] for name in node.input if name in values}
        (actual,), expected = run(graphdiff, content, feeds, node.output[:1]), values[node.output[0]]
        room = 1 if expected.dtype.itemsize == 1 else 1e-5
        if actual.dtype != expected.dtype or not np.allclose(actual.astype(float), expected, 1e-5, room):
            yield f"{node.op_type} {node.output[0]}: {actual.ravel()[:4]} for {expected.ravel()[:4]}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphdiff", type=pathlib.Path)
    graphdiff = parser.parse_args().graphdiff
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        models = list(quantized_models(pathlib.Path(folder)))
    found = [fault for model in models for fault in faults(model, graphdiff)]
    ops = {node.op_type for model in models for node in model.graph.node}
    print(*found, f"{len(models)} quantised models of {len(ops)} ops: {len(found)} faults", sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
