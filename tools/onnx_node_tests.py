#!/usr/bin/env python3
"""Runs ONNX's own node tests that use only tensors of graphkit's dtypes.

It fails if too few pass, or if any answer is wrong. A test that does not pass is listed, as one of these:

  random             it expects NumPy's random numbers, which the standard does not ask for
  rounded otherwise  the answer is within two units in the last place of the largest expected number
  as ONNX Runtime    that gives the same answer, and so fails the test too
  refused            graphdiff gives an error
  wrong              anything else
"""

import argparse
import collections
import concurrent.futures
import dataclasses
import os
import pathlib
import sys
import warnings
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx.backend.test.loader import load_model_tests

from run_model import Array, RefusedError, run

LEAST_SHARE = 0.95
RANDOM_OPS = ("Bernoulli", "RandomUniformLike")
VERDICTS = ["passed", "random", "rounded otherwise", "as ONNX Runtime", "refused", "wrong"]
OUR_DTYPES = range(onnx.TensorProto.FLOAT, onnx.TensorProto.BFLOAT16 + 1)


def has_our_dtypes(case: Any) -> bool:
    ends = [*case.model.graph.input, *case.model.graph.output]
    return all(value.type.tensor_type.elem_type in OUR_DTYPES for value in ends)


def as_array(value: Any) -> Array:
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def widened(value: Array) -> Array:
    """A .npy file cannot hold bfloat16, so the command takes and gives it as float32."""
    return value.astype(np.float32) if value.dtype.name == "bfloat16" else value


def mismatch(actual: Array, expected: Array, rtol: float, atol: float) -> str | None:
    if expected.dtype.name == "bfloat16":
        rtol = max(rtol, 2**-6)  # As in ONNX's own runner.
    expected = widened(expected)
    if expected.dtype.kind in "OU":
        actual, expected = np.char.decode(actual).astype(object), expected.astype(object)
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"{actual.dtype}{list(actual.shape)} for {expected.dtype}{list(expected.shape)}"
    near = (
        np.isclose(actual, expected, rtol, atol, equal_nan=True) if expected.dtype.kind in "fc" else actual == expected
    )
    return None if near.all() else f"{actual[~near].flat[0]} for {expected[~near].flat[0]}, of {(~near).sum()} apart"


def explain(case: Any, feeds: dict[str, Array], name: str, actual: Array, expected: Array) -> str:
    """What kind of failure an answer is that the test does not accept."""
    if actual.shape == expected.shape and any(node.op_type in RANDOM_OPS for node in case.model.graph.node):
        return "random"
    if expected.dtype.kind == "f":
        last_place = float(np.spacing(np.abs(expected).max(initial=0)))
        if not mismatch(actual, expected, 0, 2 * last_place):
            return "rounded otherwise"
    try:
        (theirs,) = onnxruntime.InferenceSession(case.model.SerializeToString()).run([name], feeds)
    except Exception:  # Its errors have no class in common.
        return "wrong"
    return "wrong" if mismatch(actual, theirs, case.rtol, case.atol) else "as ONNX Runtime"


def judge(case: Any, graphdiff: pathlib.Path, flags: list[str]) -> tuple[str, str]:
    graph = case.model.graph
    verdicts = [("passed", "")]
    for inputs, outputs in case.data_sets:
        feeds = {info.name: widened(as_array(value)) for info, value in zip(graph.input, inputs, strict=True)}
        try:
            results = run(graphdiff, case.model.SerializeToString(), feeds, [info.name for info in graph.output], flags)
        except RefusedError as error:
            return "refused", str(error)
        except RuntimeError as error:
            return "wrong", str(error)
        for info, actual, expected in zip(graph.output, results, map(as_array, outputs), strict=True):
            if problem := mismatch(actual, expected, case.rtol, case.atol):
                verdicts.append((explain(case, feeds, info.name, actual, expected), f"{info.name}: {problem}"))
    return worst(verdicts)


def worst(verdicts: list[tuple[str, str]]) -> tuple[str, str]:
    return max(verdicts, key=lambda verdict: VERDICTS.index(verdict[0]))


def with_inputs_stored(case: Any) -> Any:
    """All inputs but the first become initialisers, so that the op is expanded, folded and fused in a plan."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    inputs, outputs = case.data_sets[0]
    for info, value in zip(model.graph.input[1:], inputs[1:], strict=True):
        model.graph.initializer.append(onnx.numpy_helper.from_array(as_array(value), info.name))
    del model.graph.input[1:]
    return dataclasses.replace(case, model=model, data_sets=[(inputs[:1], outputs)])


def judge_both_ways(case: Any, graphdiff: pathlib.Path) -> tuple[str, str]:
    return worst([judge(case, graphdiff, ["--mode", "eager"]), judge(with_inputs_stored(case), graphdiff, [])])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphdiff", type=pathlib.Path)
    parser.add_argument("-k", default="", help="only the tests whose name contains this")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    every = load_model_tests(kind="node")
    cases = [c for c in every if arguments.k in c.name and has_our_dtypes(c)]
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        verdicts = list(pool.map(lambda case: judge_both_ways(case, arguments.graphdiff), cases))
    for case, (verdict, why) in zip(cases, verdicts, strict=True):
        if verdict != "passed":
            print(f"{verdict}: {case.name}: {why[:200]}")
    counts = collections.Counter(verdict for verdict, _ in verdicts)
    print(f"ONNX {onnx.__version__} has {len(every)} node tests, and {len(cases)} were run: {dict(counts)}")
    return 0 if counts["wrong"] == 0 and counts["passed"] >= LEAST_SHARE * len(cases) else 1


if __name__ == "__main__":
    sys.exit(main())
