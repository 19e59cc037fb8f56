#!/usr/bin/env python3
"""Times tracing one changed weight in ResNet-50, and measures the memory that tracing BERT-base takes."""

import json
import pathlib
import subprocess
import sys

import numpy as np
import tensorflow as tf

import common
import keras_models


def change_one_weight(model: pathlib.Path, changed: pathlib.Path) -> str:
    """In the middle convolution, whose name it returns."""
    graph = tf.compat.v1.GraphDef.FromString(model.read_bytes())
    nodes = {node.name: node for node in graph.node}
    convolutions = [node for node in graph.node if node.op == "Conv2D"]
    convolution = kernel = convolutions[len(convolutions) // 2]
    while kernel.op != "Const":
        kernel = nodes[kernel.input[1 if kernel is convolution else 0]]
    values = tf.make_ndarray(kernel.attr["value"].tensor)
    values.flat[values.size // 2] += 0.5
    kernel.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(values, np.float32))
    changed.write_bytes(graph.SerializeToString())
    return str(convolution.name)


def main() -> int:
    arguments = common.parse_arguments(__doc__)
    binary, folder = arguments.graphdiff, arguments.folder
    resnet, changed = keras_models.make("resnet50", folder), folder / "resnet50.changed.pb"
    convolution = change_one_weight(resnet, changed)
    command = [binary, resnet, changed, "--run", "--format", "json"]
    report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
    causes = [cause["a"] for cause in report["run"]["causes"]]
    verdict = "its convolution" if causes == [convolution] else f"{causes}, wrongly"
    print(f"One weight in ResNet-50 is traced to {verdict} in {common.seconds(command, 5, status=1):.2f} s.")

    bert = keras_models.export("bert_base", folder)
    one, traced = common.peak_memory([binary, "run", bert]), common.peak_memory([binary, bert, bert, "--run"])
    for kind, ours, plain in zip(one._fields, traced, one, strict=True):
        print(f"Tracing BERT-base takes {ours:.0f} MB {kind}, {ours / plain:.2f}x what one run does.")
    return 0 if causes == [convolution] else 1


if __name__ == "__main__":
    sys.exit(main())
