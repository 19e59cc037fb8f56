"""What bench/inference.py times. A case is a folder with the inputs, and the model in each engine's own format."""

import functools
import os
import pathlib
import shutil
import subprocess
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import openvino
import tensorflow as tf
import tf2onnx
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

import keras_models
import pretrained

Inputs = dict[str, Any]


class Case(NamedTuple):
    # Fills the case's folder, and gives graphkit's model and the inputs.
    make: Callable[[pathlib.Path], tuple[pathlib.Path, Inputs]]
    peers: tuple[str, ...] = ("TensorFlow", "TensorFlow with oneDNN", "OpenVINO", "ONNX Runtime")
    oracle: str = "TensorFlow"
    output: str = "output_0"


def freeze(saved_model: pathlib.Path, x: Any) -> Any:
    loaded = tf.saved_model.load(saved_model)
    traced = tf.function(lambda x: loaded.serve(x)).get_concrete_function(tf.TensorSpec(x.shape, x.dtype, "x"))
    return convert_variables_to_constants_v2(traced, lower_control_flow=False).graph.as_graph_def()


def write_onnx(graph: Any, path: pathlib.Path) -> None:
    for node in graph.node:
        if node.op == "Erfc":  # ONNX has only Erf.
            graph.node.add(name=f"{node.name}/erf", op="Erf", input=node.input, attr=node.attr)
            one = graph.node.add(name=f"{node.name}/one", op="Const", attr={"dtype": node.attr["T"]})
            one.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(1.0))
            node.op, node.input[:] = "Sub", [one.name, f"{node.name}/erf"]
    names = {"input_names": ["x:0"], "output_names": ["Identity:0"], "tensors_to_rename": {"x:0": "x"}}
    vars(np)["product"] = np.prod  # tf2onnx still uses the old name.
    tf2onnx.convert.from_graph_def(graph, **names, opset=17, output_path=path)


def convert(saved_model: pathlib.Path, x: Any, folder: pathlib.Path) -> tuple[pathlib.Path, Inputs]:
    """Gives each peer its fastest form of the model: frozen, in its own format, and with the shape of `x`."""
    graph = freeze(saved_model, x)
    (folder / "frozen.pb").write_bytes(graph.SerializeToString())
    openvino.save_model(openvino.convert_model(folder / "frozen.pb"), folder / "model.xml", compress_to_fp16=False)
    write_onnx(graph, folder / "model.onnx")
    return saved_model, {"x": x}


def keras_export(name: str, batch: int, folder: pathlib.Path) -> tuple[pathlib.Path, Any]:
    saved_model = keras_models.export(name, folder.parent)
    examples = np.load(folder.parent / f"{name}.examples.npy")
    return saved_model, examples[np.arange(batch) % len(examples)]


def from_keras(name: str, batch: int = 1) -> Case:
    return Case(lambda folder: convert(*keras_export(name, batch, folder), folder))


def from_hub(name: str, example: Callable[[], Any]) -> Case:
    return Case(lambda folder: convert(pretrained.export(name, folder.parent), example(), folder))


def onnx_resnet50(folder: pathlib.Path) -> tuple[pathlib.Path, Inputs]:
    x = pretrained.image()
    write_onnx(freeze(pretrained.export("hub_resnet50", folder.parent), x), folder / "model.onnx")
    return folder / "model.onnx", {"x": x}


def onnx_minilm(folder: pathlib.Path) -> tuple[pathlib.Path, Inputs]:
    ids = pretrained.tokens(128, np.int64)
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    return shutil.copyfile(pretrained.minilm(), folder / "model.onnx"), inputs


def quantize(name: str, folder: pathlib.Path) -> tuple[pathlib.Path, Inputs]:
    saved_model, examples = keras_export(name, 3, folder)
    converter = tf.lite.TFLiteConverter.from_saved_model(str(saved_model))
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([example[None]] for example in examples)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    (folder / "model.tflite").write_bytes(converter.convert())
    return folder / "model.tflite", {"x": examples[:1]}


def as_int8(name: str) -> Case:
    return Case(functools.partial(quantize, name), ("LiteRT",), "LiteRT's reference")


CASES = {
    "resnet50": from_keras("resnet50"),
    "resnet50_batch8": from_keras("resnet50", 8),
    **{name: from_keras(name) for name in ("mobilenet_v2", "efficientnet_b0", "unet_3d", "bert_base", "mlp")},
    **{name: from_keras(name) for name in ("lstm", "gru", "bidirectional")},
    "hub_resnet50": from_hub("hub_resnet50", pretrained.image),
    "distilbert_512": from_hub("distilbert", lambda: pretrained.tokens(512)),
    "distilbert_16": from_hub("distilbert", lambda: pretrained.tokens(16)),
    "whisper_tiny": from_hub("whisper_tiny", pretrained.speech),
    "onnx_resnet50": Case(onnx_resnet50, ("ONNX Runtime",), "ONNX Runtime", "Identity:0"),
    "onnx_minilm": Case(onnx_minilm, ("ONNX Runtime",), "ONNX Runtime", "last_hidden_state"),
    "int8_mobilenet_v2": as_int8("mobilenet_v2"),
    "int8_resnet50": as_int8("resnet50"),
}


def prepare(name: str, root: pathlib.Path) -> pathlib.Path:
    """Gives the case's folder, in which `model` links to graphkit's model, and `inputs` has a file for each input."""
    folder = root.resolve() / f"{name}.case"
    if not (folder / "model").exists():
        # In a process of its own, since the converters keep gigabytes. The compiled protobuf would keep a copy of the
        # weights for each of tf2onnx's passes, which for BERT is over 20 GB.
        environment = {**os.environ, "PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION": "python"}
        subprocess.run([sys.executable, __file__, name, folder], check=True, stdout=sys.stderr, env=environment)
    return folder


def fill(name: str, folder: pathlib.Path) -> None:
    (folder / "inputs").mkdir(parents=True, exist_ok=True)
    model, inputs = CASES[name].make(folder)
    for key, value in inputs.items():
        np.save(folder / "inputs" / f"{key}.npy", value)
    (folder / "model").symlink_to(model)


if __name__ == "__main__":
    fill(sys.argv[1], pathlib.Path(sys.argv[2]))
