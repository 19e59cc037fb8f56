"""Writes TensorFlow Lite models of one op."""

import dataclasses
import functools
import pathlib
from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from run_model import Array


@dataclasses.dataclass
class Tensor:
    """It is fed, unless it is stored or is a variable. Of an output only the dtype and the quantisation matter."""

    value: Array
    scale: Sequence[float] | Array = ()
    zero_point: int = 0
    axis: int = 0
    is_stored: bool = False
    is_variable: bool = False

    def __str__(self) -> str:
        return f"{self.value.dtype}{list(self.value.shape)}"


@functools.cache
def option_tables() -> dict[str, str]:
    lines = (pathlib.Path(__file__).parents[1] / "graph/formats/tflite/schema.txt").read_text().splitlines()
    return {words[1]: words[2] for words in map(str.split, lines) if words[0] == "op" and len(words) > 2}


@dataclasses.dataclass
class Case:
    op: str
    inputs: Sequence[Tensor | None]
    outputs: Sequence[Tensor]
    options: dict[str, Any] = dataclasses.field(default_factory=dict)
    intermediates: Sequence[Tensor] = ()
    steps: int = 0
    has_faulty_reference: bool = False

    def __str__(self) -> str:
        return f"{self.op}({', '.join(map(str, self.inputs[:3]))}) {self.options}"

    def feeds(self) -> dict[str, Array]:
        return {f"t{i}": x.value for i, x in enumerate(self.inputs) if x and not x.is_stored and not x.is_variable}

    def output_names(self) -> list[str]:
        return [f"t{len(self.inputs) + i}" for i in range(len(self.outputs))]

    def encode(self) -> bytes:
        model, graph, node, code = schema.ModelT(), schema.SubGraphT(), schema.OperatorT(), schema.OperatorCodeT()
        model.version, model.buffers, model.subgraphs, model.operatorCodes = 3, [schema.BufferT()], [graph], [code]
        code.builtinCode = getattr(schema.BuiltinOperator, self.op)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        code.version = 2 if self.op == "BROADCAST_TO" else 1
        tensors = [*self.inputs, *self.outputs, *self.intermediates]
        graph.tensors = [
            add_tensor(model, f"t{i}", x or Tensor(np.zeros(0, np.float32))) for i, x in enumerate(tensors)
        ]
        node.inputs = [i if x else -1 for i, x in enumerate(self.inputs)]
        node.outputs = graph.outputs = [int(name[1:]) for name in self.output_names()]
        node.intermediates = list(range(len(self.inputs) + len(self.outputs), len(tensors)))
        graph.inputs, graph.operators = [int(name[1:]) for name in self.feeds()], [node]
        if table := option_tables().get(self.op):
            node.builtinOptionsType = getattr(schema.BuiltinOptions, table)
            node.builtinOptions = getattr(schema, f"{table}T")()
            for name, value in self.options.items():
                assert hasattr(node.builtinOptions, name), name
                setattr(node.builtinOptions, name, value)
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def add_tensor(model: Any, name: str, tensor: Tensor) -> Any:
    table = schema.TensorT()
    table.name, table.shape, table.isVariable = name, list(tensor.value.shape), tensor.is_variable
    table.type = getattr(schema.TensorType, tensor.value.dtype.name.upper())
    if len(tensor.scale):
        table.quantization = schema.QuantizationParametersT()
        table.quantization.scale = list(tensor.scale)
        table.quantization.zeroPoint = [tensor.zero_point] * len(tensor.scale)
        table.quantization.quantizedDimension = tensor.axis
    if tensor.is_stored:
        table.buffer = len(model.buffers)
        model.buffers.append(schema.BufferT())
        model.buffers[-1].data = np.frombuffer(tensor.value.tobytes(), np.uint8)
    return table
