"""Other packages' models in memory. A package is looked for only among those that are already imported."""

import contextlib
import inspect
import sys
from collections.abc import Iterator
from typing import Any

_KINDS_OF_MESSAGES = {
    "onnx.ModelProto": "onnx",
    "tensorflow.GraphDef": "graph_def",
    "tensorflow.MetaGraphDef": "meta_graph",
}


def is_instance(value: object, package: str, path: str) -> bool:
    """Whether `value` has a class such as "nn.Module" of a package such as "torch"."""
    found: Any = sys.modules.get(package)
    for name in path.split("."):
        found = getattr(found, name, None)
    return isinstance(found, type) and isinstance(value, found)


def name_of(source: object) -> str:
    name = getattr(source, "name", None)
    return name if isinstance(name, str) and name else type(source).__name__


def as_message(source: Any) -> tuple[bytes, str] | None:
    """The bytes and the kind of a model that is one protobuf message."""
    if is_instance(source, "tensorflow", "Graph"):
        # In TensorFlow 2 such a graph reads its weights from outside, so two unlike ones would seem equal.
        if getattr(source, "external_captures", None):
            raise TypeError("this tf.Graph lacks the values that its function captures; give the function itself")
        source = source.as_graph_def()
    kind = _KINDS_OF_MESSAGES.get(getattr(getattr(source, "DESCRIPTOR", None), "full_name", ""))
    return (source.SerializeToString(), kind) if kind else None


@contextlib.contextmanager
def exported(source: Any) -> Iterator[str]:
    """A temporary SavedModel of a Keras model, a tf.Module or a function, with its weights."""
    import tempfile

    with tempfile.TemporaryDirectory(prefix="graphkit-") as folder:
        if is_instance(source, "keras", "Model") or is_instance(source, "tf_keras", "Model"):
            _export_keras(source, folder)
        elif is_instance(source, "tensorflow", "types.experimental.ConcreteFunction"):
            _export_function(source, folder)
        elif is_instance(source, "tensorflow", "types.experimental.PolymorphicFunction"):
            if source.input_signature is None:
                raise TypeError("this tf.function has no input_signature; give its get_concrete_function(...)")
            _export_function(source.get_concrete_function(), folder)
        elif is_instance(source, "tensorflow", "Module"):
            sys.modules["tensorflow"].saved_model.save(source, folder)
        elif is_instance(source, "torch", "nn.Module"):
            raise TypeError("a PyTorch module is no graph; export it to ONNX, or use graphkit.record(module, inputs)")
        else:
            raise TypeError(f"a model cannot be of type {type(source).__name__}; see help(graphkit.load)")
        yield folder


def _export_keras(model: Any, folder: str) -> None:
    can_be_quiet = "verbose" in inspect.signature(model.export).parameters
    model.export(folder, **({"verbose": False} if can_be_quiet else {}))


def _export_function(function: Any, folder: str) -> None:
    tf = sys.modules["tensorflow"]
    holder = tf.Module()
    holder.weights = list(function.variables)
    tf.saved_model.save(holder, folder, signatures=function)
