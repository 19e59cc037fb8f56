#!/usr/bin/env python3
"""Converts pretrained ResNet-50 and DistilBERT to ONNX and TensorFlow Lite, plants faults, and times finding them."""

import json
import pathlib
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import tensorflow as tf
import tf2onnx
import transformers
from tensorflow.lite.tools import flatbuffer_utils

import common

TOKENS = {name: tf.TensorSpec((1, 64), tf.int32, name) for name in ("input_ids", "attention_mask")}
PRETRAINED = {
    "resnet50": (
        "microsoft/resnet-50",
        "TFResNetForImageClassification",
        {"pixel_values": tf.TensorSpec((1, 3, 224, 224), tf.float32, "pixel_values")},
    ),
    "distilbert": ("distilbert/distilbert-base-uncased", "TFDistilBertModel", TOKENS),
}


def without_erfc(model: Any) -> Any:
    """tf2onnx leaves it in, though ONNX has only Erf."""
    graph = model.graph
    graph.initializer.append(onnx.numpy_helper.from_array(np.ones((), np.float32), "one"))
    for place, node in reversed(list(enumerate(graph.node))):
        if node.op_type == "Erfc":
            erf = onnx.helper.make_node("Erf", node.input, [f"{node.name}/erf"])
            node.op_type, node.input[:] = "Sub", ["one", erf.output[0]]
            graph.node.insert(place, erf)
    return model


def export(name: str, folder: pathlib.Path) -> pathlib.Path:
    """Writes a SavedModel, with its conversions as .onnx and .tflite beside it, unless they exist."""
    path = folder / f"pretrained_{name}"
    if not path.with_suffix(".tflite").exists():
        repository, architecture, specs = PRETRAINED[name]
        model = getattr(transformers, architecture).from_pretrained(repository)
        serve = tf.function(lambda *inputs: {"output": model(dict(zip(specs, inputs, strict=True)))[0]})
        module = tf.Module()
        module.weights = list(model.variables)
        tf.saved_model.save(module, path, signatures=serve.get_concrete_function(*specs.values()))
        converted, _ = tf2onnx.convert.from_function(serve, list(specs.values()), opset=17)
        onnx.save(without_erfc(converted), path.with_suffix(".onnx"))
        path.with_suffix(".tflite").write_bytes(tf.lite.TFLiteConverter.from_saved_model(str(path)).convert())
    return path


def spoiled(weights: Any, axis: int) -> Any:
    """With a square matrix transposed, or a filter flipped along its two spatial axes, from `axis` on."""
    return np.ascontiguousarray(weights.T if weights.ndim == 2 else np.flip(weights, (axis, axis + 1)))


def can_spoil(shape: Any) -> bool:
    return list(shape) == [768, 768] or list(shape).count(3) == 2


def plant_in_onnx(source: pathlib.Path, target: pathlib.Path) -> set[str]:
    """Spoils the middle layer and scrambles the inner names. Gives the tensors of that layer and the next op."""
    model = onnx.load(source)
    graph = model.graph
    kept = {"", *(value.name for value in [*graph.input, *graph.output])}
    names: dict[str, str] = {}

    def scrambled(name: str) -> str:
        return name if name in kept else names.setdefault(name, f"t{len(names) * 7919 % 10007}")

    for node in graph.node:
        node.name, node.input[:], node.output[:] = "", [*map(scrambled, node.input)], [*map(scrambled, node.output)]
    for tensor in graph.initializer:
        tensor.name = scrambled(tensor.name)
    del graph.value_info[:]
    weights = {tensor.name: tensor for tensor in graph.initializer if can_spoil(tensor.dims)}
    layers = [node for node in graph.node if len(node.input) > 1 and node.input[1] in weights]
    layer = layers[len(layers) // 2]
    tensor = weights[layer.input[1]]
    tensor.CopyFrom(onnx.numpy_helper.from_array(spoiled(onnx.numpy_helper.to_array(tensor), 2), tensor.name))
    onnx.save(model, target)
    return {layer.output[0], *(node.output[0] for node in graph.node if layer.output[0] in node.input)}


def plant_in_tflite(source: pathlib.Path, target: pathlib.Path) -> set[str]:
    """The same."""
    model = flatbuffer_utils.read_model(str(source))
    graph = model.subgraphs[0]
    for number, tensor in enumerate(graph.tensors):
        tensor.name = f"t{number * 7919 % 10007}"
    layers = [op for op in graph.operators if len(op.inputs) > 1 and can_spoil(graph.tensors[op.inputs[1]].shape)]
    layer = layers[len(layers) // 2]
    tensor = graph.tensors[layer.inputs[1]]
    buffer = model.buffers[tensor.buffer]
    buffer.data = spoiled(np.frombuffer(buffer.data, np.float32).reshape(tensor.shape), 1).view(np.uint8).ravel()
    flatbuffer_utils.write_model(model, str(target))
    users = [op for op in graph.operators if layer.outputs[0] in op.inputs]
    return {graph.tensors[op.outputs[0]].name for op in [layer, *users]}


PLANTERS: dict[str, Callable[[pathlib.Path, pathlib.Path], set[str]]] = {
    ".onnx": plant_in_onnx,
    ".tflite": plant_in_tflite,
}


def row(binary: pathlib.Path, original: pathlib.Path, suffix: str) -> list[str]:
    faithful, faulty = original.with_suffix(suffix), original.with_suffix(f".faulty{suffix}")
    agrees = subprocess.run([binary, original, faithful, "--run", "-q"], check=False).returncode == 0
    culprits = PLANTERS[suffix](faithful, faulty)
    command: common.Command = [binary, original, faulty, "--run", "--format", "json"]
    causes = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)["run"]["causes"]
    is_found = len(causes) == 1 and causes[0]["tensor_b"] in culprits
    both = [common.peak_memory([binary, "run", model]) for model in (original, faulty)]
    heap, resident = np.divide(common.peak_memory(command), np.sum(both, 0))
    verdicts = ["agrees" if agrees else "DIFFERS", "named" if is_found else "MISSED"]
    return [
        faithful.name,
        *verdicts,
        f"{common.seconds(command, 3, status=1):.1f} s",
        f"{heap:.2f}x",
        f"{resident:.2f}x",
    ]


def main() -> int:
    arguments = common.parse_arguments(__doc__)
    originals = [export(name, arguments.folder) for name in PRETRAINED]
    rows = [row(arguments.graphdiff, original, suffix) for original in originals for suffix in PLANTERS]
    print(f"{common.machine()}\n")
    common.print_table(["Conversion", "Faithful", "Fault", "Time", "Heap", "Resident"], rows)
    return 0 if all(each[1:3] == ["agrees", "named"] for each in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
