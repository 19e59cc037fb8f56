#!/usr/bin/env python3
"""Checks each of TensorFlow Lite's ops against LiteRT's reference kernels, on seeded random models of one op.

Integers must be equal, unless a case says that graphkit goes through floats and so may be a step away.
Where a reference kernel is known to be wrong, the answer is that of the kernel that runs by default.
"""

import argparse
import collections
import concurrent.futures
import os
import pathlib
import sys

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from run_model import Array, RefusedError, run
from tflite_cases import cases
from tflite_writer import Case


def reference(case: Case, model: bytes) -> list[Array]:
    kernels = (
        OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES if case.has_faulty_reference else OpResolverType.BUILTIN_REF
    )
    interpreter = Interpreter(model_content=model, experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    for details in interpreter.get_input_details():
        interpreter.set_tensor(details["index"], case.feeds()[details["name"]])
    interpreter.invoke()
    return [interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()]


def mismatch(actual: Array, expected: Array, steps: int) -> str | None:
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"{actual.dtype}{list(actual.shape)} for {expected.dtype}{list(expected.shape)}"
    if expected.dtype.kind in "fc":
        near = np.isclose(actual, expected, 1e-4, 2e-5, equal_nan=True)
    else:
        near = np.abs(actual.astype(np.int64) - expected) <= steps
    return (
        None
        if near.all()
        else f"{actual[~near][:4]} for {expected[~near][:4]}, of {(~near).sum()} in {near.size} apart"
    )


def check(case: Case, graphdiff: pathlib.Path) -> str | None:
    model = case.encode()
    try:
        expected = reference(case, model)
    except (RuntimeError, ValueError) as error:
        return f"LiteRT refuses it: {error}"
    for flags in ([], ["--mode", "eager"]):
        try:
            results = run(graphdiff, model, case.feeds(), case.output_names(), flags)
        except (RefusedError, RuntimeError) as error:
            return str(error)
        for actual, wanted in zip(results, expected, strict=True):
            if problem := mismatch(actual, wanted, case.steps):
                return problem
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphdiff", type=pathlib.Path)
    parser.add_argument("-k", default="", help="only the ops whose name contains this")
    arguments = parser.parse_args()
    chosen = [case for case in cases() if arguments.k in case.op]
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        problems = list(pool.map(lambda case: check(case, arguments.graphdiff), chosen))
    for case, problem in zip(chosen, problems, strict=True):
        if problem:
            print(f"{case}: {problem}")
    counts = collections.Counter("failed" if problem else "passed" for problem in problems)
    print(f"{len(chosen)} cases of {len({case.op for case in chosen})} ops: {dict(counts)}")
    return 0 if chosen and not counts["failed"] else 1


if __name__ == "__main__":
    sys.exit(main())
