#!/usr/bin/env python3
"""Records the first output of an ONNX model of one input, as ONNX's own reference implementation computes it."""

import argparse

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

# The reference has no older form of some ops, such as DequantizeLinear.
OLDEST_OPSET = 19


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "input", "output"):
        parser.add_argument(name)
    arguments = parser.parse_args()
    model = onnx.load(arguments.model)
    if next(opset.version for opset in model.opset_import if not opset.domain) < OLDEST_OPSET:
        model = onnx.version_converter.convert_version(model, OLDEST_OPSET)
    results = ReferenceEvaluator(model).run(None, {model.graph.input[0].name: np.load(arguments.input)})
    np.save(arguments.output, results[0])


if __name__ == "__main__":
    main()
