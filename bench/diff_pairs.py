"""Large pairs of models for the diff benchmark. Each is written once, and then reused."""

import pathlib
import random
from typing import Any

import numpy as np
import tensorflow as tf

import keras_models

Pair = tuple[pathlib.Path, pathlib.Path]

UNARY_OPS = ["Relu", "Tanh", "Identity", "Sigmoid"]
BINARY_OPS = ["AddV2", "Mul", "Sub", "Maximum"]


def write_shuffled(graph: Any, path: pathlib.Path, seed: int) -> None:
    nodes = list(graph.node)
    random.Random(seed).shuffle(nodes)
    path.write_bytes(tf.compat.v1.GraphDef(node=nodes, versions=graph.versions).SerializeToString())


def random_graph(names: list[str]) -> Any:
    """A deep graph of few kinds of node, each fed by recent ones. Only the names vary."""
    rng = random.Random(0)
    graph = tf.compat.v1.GraphDef(versions={"producer": 2129})
    graph.node.add(name=names[0], op="Placeholder").attr["dtype"].type = tf.float32.as_datatype_enum
    for i in range(1, len(names)):
        node = graph.node.add(name=names[i], op=rng.choice(UNARY_OPS + BINARY_OPS))
        node.input.append(names[i - 1])
        if node.op in BINARY_OPS:
            node.input.append(names[rng.randrange(max(0, i - 50), i)])
        node.attr["T"].type = tf.float32.as_datatype_enum
    return graph


def synthetic(folder: pathlib.Path, size: int, scrambled: bool = False) -> Pair:
    def make(tag: str, seed: int) -> pathlib.Path:
        path = folder / f"nodes_{size}.{tag}.pb"
        if not path.exists():
            numbers = list(range(size))
            if tag == "scrambled":
                random.Random(seed).shuffle(numbers)
            scope = "other" if tag == "scrambled" else "model"
            write_shuffled(random_graph([f"{scope}/block_{n // 100:04}/node_{n:06}" for n in numbers]), path, seed)
        return path

    return make("a", 1), make("scrambled" if scrambled else "b", 2)


def resnet(folder: pathlib.Path) -> Pair:
    original, shuffled = keras_models.make("resnet50", folder), folder / "resnet50.shuffled.pb"
    if not shuffled.exists():
        write_shuffled(tf.compat.v1.GraphDef.FromString(original.read_bytes()), shuffled, 1)
    return original, shuffled


def retrained(folder: pathlib.Path) -> Pair:
    """Two checkpoints of 512 MB, in which every value has moved."""
    a, b = folder / "retrained.a", folder / "retrained.b"
    if not (folder / "retrained.b.index").exists():
        rng = np.random.default_rng(0)
        tensors = [rng.standard_normal((2000, 2000), dtype=np.float32) for _ in range(32)]
        for prefix in (a, b):
            names = [f"layer_{i}/kernel" for i in range(len(tensors))]
            tf.raw_ops.SaveV2(prefix=str(prefix), tensor_names=names, shape_and_slices=[""] * 32, tensors=tensors)
            tensors = [tensor + rng.standard_normal(tensor.shape, dtype=np.float32) / 100 for tensor in tensors]
    return a, b


def checkpoints(folder: pathlib.Path) -> Pair:
    """Two of 3 GB that differ in their very last element."""
    a, b = folder / "large.a", folder / "large.b"
    if not (folder / "large.b.index").exists():
        rng = np.random.default_rng(0)
        tensors = [rng.random(250_000_000, dtype=np.float32) for _ in range(3)]
        for prefix in (a, b):
            names = [f"embedding_{i}" for i in range(len(tensors))]
            tf.raw_ops.SaveV2(prefix=str(prefix), tensor_names=names, shape_and_slices=[""] * 3, tensors=tensors)
            tensors[-1][-1] += 1
    return a, b
