"""Models, from wherever they are."""

import json
import os
from collections import Counter
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, Unpack, cast

from graphkit import _core, _objects, errors
from graphkit._options import Rules, StrPath, checked, encode_path
from graphkit._page import framed

Kind = Literal["graph_def", "meta_graph", "saved_model", "checkpoint", "onnx", "tflite"]


class TensorSpec(NamedTuple):
    """An input or an output. What is not known is None: a size, the whole shape, or the dtype."""

    dtype: str | None
    shape: tuple[int | None, ...] | None


class Model:
    """A model of any format, which `load` makes. It never changes, and any thread may use it."""

    def __init__(self, core: _core.Model) -> None:
        if not isinstance(core, _core.Model):
            raise TypeError("use graphkit.load() to make a Model")
        self._core = core

    @property
    def name(self) -> str:
        """What reports and errors call it."""
        return self._core.name()

    @property
    def kind(self) -> Kind:
        return cast(Kind, self._core.kind())

    @property
    def inputs(self) -> dict[str, TensorSpec]:
        """Those of the default signature, or else the placeholders."""
        return interface_of(self, "")[0]

    @property
    def outputs(self) -> dict[str, TensorSpec]:
        """Those of the default signature, or else the evident ones."""
        return interface_of(self, "")[1]

    @property
    def nodes(self) -> dict[str, str]:
        """The op of each node. One inside a function is named "function/node".

        The inputs and the weights of ONNX and TensorFlow Lite are nodes too: "input", "initializer" and "constant".
        """
        return self._core.ops()

    @property
    def ops(self) -> Counter[str]:
        """How many nodes have each op, in functions too."""
        return Counter(self.nodes.values())

    def hash(self, **rules: Unpack[Rules]) -> str:
        """The digest of `graphdiff hash`, which models that are equal by these rules share."""
        if rules.get("signature") and rules.get("only") != "served":
            raise TypeError('signature needs only="served"')
        return _core.model_hash(self._core, checked(rules, Rules))

    def save(self, path: StrPath, *, text: bool = False) -> None:
        """Writes it in its own format: a SavedModel to a new folder, and any other model to a file."""
        self._core.save(encode_path(path), text)

    def to_dict(self) -> dict[str, Any]:
        """The summary that `graphdiff show --format json` prints."""
        return cast(dict[str, Any], json.loads(self._core.json()))

    def to_html(self) -> str:
        """A page that draws the model, and needs no other file."""
        return self._core.html()

    def __str__(self) -> str:
        return self._core.text().rstrip("\n")

    def __repr__(self) -> str:
        return f"<graphkit.Model {self.name!r}: {self.kind}>"

    def _repr_html_(self) -> str:
        return framed(self.to_html())


def load(source: object, *, name: str | None = None, tags: Iterable[str] | None = None, copy: bool = True) -> Model:
    """Loads a model. Every function that takes a model also takes whatever this does.

    Args:
        source: The path of a file, of a SavedModel or of a checkpoint; the bytes of a file; a GraphDef, a MetaGraphDef
            or an onnx.ModelProto; or a tf.Graph, a concrete function, a tf.Module or a Keras model.
        name: What reports and errors call it.
        tags: Chooses among the meta graphs of a SavedModel.
        copy: Whether to read its files into memory. If not, they are mapped, which is quicker for a large model; but
            they must then stay as they are while it is in use, or results may be wrong and the process may crash.
    """
    options = {"name": name, "tags": [tags] if isinstance(tags, str) else list(tags or ()), "copy": copy}
    if isinstance(source, Model):
        if name or tags:
            raise TypeError("a Model is already loaded, so name and tags do not apply")
        return source
    if isinstance(source, str | os.PathLike):
        return _load_path(source, options)
    if isinstance(source, bytes | bytearray | memoryview):
        return Model(_core.parse(bytes(source), "", options | {"name": name or "model"}))
    options["name"] = name or _objects.name_of(source)
    if message := _objects.as_message(source):
        return Model(_core.parse(*message, options))
    with _objects.exported(source) as folder:
        model = _load_path(folder, options | {"copy": True})
    # All modules without one would seem to compute the same.
    if not model.to_dict()["signatures"].keys() - {"__saved_model_init_op"}:
        raise TypeError(f"{model.name} has no signature; give the concrete function that is to be compared or run")
    return model


def _load_path(path: StrPath, options: dict[str, Any]) -> Model:
    try:
        return Model(_core.load(encode_path(path), options))
    except errors.InvalidError as error:
        # A checkpoint's prefix is no file, but has an index.
        if os.path.exists(path) or os.path.exists(f"{os.fspath(path)}.index"):  # noqa: PTH110
            raise
        raise errors.MissingFileError(str(error)) from None


def interface_of(model: Model, signature: str) -> tuple[dict[str, TensorSpec], dict[str, TensorSpec]]:
    """The inputs and the outputs."""
    inputs, outputs = (
        {
            name: TensorSpec(dtype, None if shape is None else tuple(size if size >= 0 else None for size in shape))
            for name, (dtype, shape) in tensors.items()
        }
        for tensors in _core.interface(model._core, signature)
    )
    return inputs, outputs


def only_input(model: Model, signature: str) -> str:
    """The name for an array that was given without one."""
    names = list(interface_of(model, signature)[0])
    if len(names) != 1:
        raise TypeError(f"{model.name} has the inputs {names}, so give a dict of them")
    return names[0]
