#!/usr/bin/env python3
"""Runs one op, or a small graph, in the installed TensorFlow and prints the case for testdata/op_cases.jsonl.

    tools/record_op_case.py LeakyRelu/negative --op LeakyRelu --input 'float32:[-1, 2]' --attr alpha=0.5
    tools/record_op_case.py my/loop --graph loop.pbtxt --feed 'n=int32:3' --fetch out

A tensor is DTYPE:JSON, or a .npy file. If TensorFlow refuses the case, it is recorded as an error.
"""

import argparse
import base64
import inspect
import json
import pathlib
from typing import Any

import numpy as np
import numpy.typing as npt
import tensorflow as tf
from google.protobuf import text_format

Array = npt.NDArray[Any]
# As rtol and atol, by the least precise dtype that a case has.
TOLERANCES = {
    "bfloat16": 2e-2,
    "float16": 3e-3,
    "float32": 2e-5,
    "complex64": 2e-5,
    "float64": 1e-10,
    "complex128": 1e-10,
}


def parse_tensor(text: str) -> Array:
    if text.endswith(".npy"):
        return np.asarray(np.load(text))
    dtype, values = text.split(":", 1)
    return np.asarray(tf.constant(json.loads(values), tf.as_dtype(dtype)))


def encode_tensor(value: Any) -> dict[str, Any]:
    array = np.asarray(value, dtype=object if isinstance(value, bytes) else None)
    if array.dtype.kind in "OS":
        strings = [base64.b64encode(text).decode() for text in array.flat]
        return {"dtype": "string", "shape": array.shape, "strings": strings}
    return {"dtype": array.dtype.name, "shape": array.shape, "b64": base64.b64encode(array.tobytes()).decode()}


def graph_of_op(op: str, inputs: list[Array], attrs: dict[str, Any]) -> tuple[Any, dict[str, Array], list[str]]:
    """The graph, its feeds and its fetches. An argument that is a list takes all the inputs that are left over."""
    signature = tf.compat.v1.Graph().op_def_for_type(op)
    with tf.Graph().as_default() as graph:
        rest = [tf.compat.v1.placeholder(array.dtype, array.shape, f"x{i}") for i, array in enumerate(inputs)]
        feeds = {placeholder.name: array for placeholder, array in zip(rest, inputs, strict=True)}
        arguments = {}
        # Python renames some arguments, but keeps their order.
        for arg, name in zip(signature.input_arg, inspect.signature(getattr(tf.raw_ops, op)).parameters, strict=False):
            count = len(inputs) - len(signature.input_arg) + 1 if arg.number_attr or arg.type_list_attr else None
            arguments[name], rest = (rest[0], rest[1:]) if count is None else (rest[:count], rest[count:])
        getattr(tf.raw_ops, op)(**arguments, **attrs, name="out")
    return graph.as_graph_def(), feeds, [tensor.name for tensor in graph.get_operation_by_name("out").outputs]


def record(name: str, graph_def: Any, feeds: dict[str, Array], fetches: list[str]) -> dict[str, Any]:
    case: dict[str, Any] = {
        "name": name,
        "graph": text_format.MessageToString(graph_def, as_one_line=True),
        "feeds": {key: encode_tensor(value) for key, value in feeds.items()},
        "fetches": fetches,
    }
    # TensorFlow's own optimiser can change answers.
    config = tf.compat.v1.ConfigProto(graph_options={"rewrite_options": {"disable_meta_optimizer": True}})
    try:
        with tf.Graph().as_default(), tf.compat.v1.Session(config=config) as session:
            tf.import_graph_def(graph_def, name="")
            case["expected"] = [encode_tensor(value) for value in session.run(fetches, feeds)]
    except (tf.errors.OpError, ValueError) as error:
        return case | {"error": type(error).__name__.removesuffix("Error")}
    tolerance = max(TOLERANCES.get(tensor["dtype"], 0) for tensor in [*case["feeds"].values(), *case["expected"]])
    return case | {"rtol": tolerance, "atol": tolerance}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("name")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--op")
    source.add_argument("--graph", type=pathlib.Path, help="a GraphDef in text")
    parser.add_argument("--input", action="append", default=[], type=parse_tensor, help="of the op, in order")
    parser.add_argument("--attr", action="append", default=[], metavar="NAME=JSON")
    parser.add_argument("--feed", action="append", default=[], metavar="NAME=TENSOR")
    parser.add_argument("--fetch", action="append", default=[])
    given = parser.parse_args()
    if given.op:
        attrs = {name: json.loads(value) for name, value in (attr.split("=", 1) for attr in given.attr)}
        case = record(given.name, *graph_of_op(given.op, given.input, attrs))
    else:

        def tensor_name(name: str) -> str:
            return name if ":" in name else f"{name}:0"

        graph_def = text_format.Parse(given.graph.read_text(), tf.compat.v1.GraphDef())
        feeds = {tensor_name(name): parse_tensor(value) for name, value in (feed.split("=", 1) for feed in given.feed)}
        case = record(given.name, graph_def, feeds, [tensor_name(name) for name in given.fetch])
    print(json.dumps(case, separators=(",", ":")))


if __name__ == "__main__":
    main()
