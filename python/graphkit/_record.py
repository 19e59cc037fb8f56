"""Recording one run in another runtime, to compare a model with."""

import contextlib
import dataclasses
import importlib
import inspect
import itertools
import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from graphkit._arrays import converted
from graphkit._model import Model, load, only_input
from graphkit._objects import is_instance
from graphkit._options import StrPath


class Recording(dict[str, Any]):
    """The arrays of one run, by name: its inputs, its outputs and any inner tensors.

    In one that `record` makes, the entries "(inputs)" and "(outputs)" list the names of those, in order.
    """

    name = "recording"
    """What reports call it."""

    @classmethod
    def load(cls, path: StrPath) -> "Recording":
        """Reads a .npz file."""
        with np.load(path) as arrays:
            return _named(os.fspath(path), arrays)

    def save(self, path: StrPath) -> None:
        """Writes a .npz file, which `graphdiff MODEL FILE.npz --run` takes too."""
        import zipfile

        # np.savez() takes the names as keywords, among which are some of its own.
        with zipfile.ZipFile(path, "w") as archive:
            for name, value in self.items():
                array = np.asarray(value)
                if array.dtype == object:
                    array = np.array(
                        [each.encode() if isinstance(each, str) else each for each in array.flat], "S"
                    ).reshape(array.shape)
                with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                    np.save(file, array, allow_pickle=False)

    def __repr__(self) -> str:
        return f"<graphkit.Recording {self.name!r}: {len(self.keys() - {'(inputs)', '(outputs)'})} arrays>"


def is_recording(value: object) -> bool:
    if isinstance(value, str | os.PathLike):
        return os.fsdecode(value).lower().endswith(".npz")
    return isinstance(value, dict)


def record(source: Any, inputs: Mapping[str, Any] | Any, *, inner: bool = True, **options: Any) -> Recording:
    """Runs a model once in its own runtime, and keeps the arrays for `compare(model, recording, run=True)`.

    Args:
        source: A PyTorch module; an ONNX model, for ONNX Runtime; or a TensorFlow Lite model, for LiteRT. A model is a
            path, bytes or an onnx.ModelProto.
        inputs: Arrays by name, or one array for a model with one input. A module gets them as keywords if `forward`
            has those names, and else in order; for a module they may be a tuple too.
        inner: Whether to keep the inner tensors, which show where a fault is. A runtime then fuses less.
        **options: For onnxruntime.InferenceSession, such as providers; for LiteRT's Interpreter, such as
            experimental_delegates; or for the module's `forward`.
    """
    if is_instance(source, "torch", "nn.Module"):
        if isinstance(inputs, tuple):
            inputs = dict(zip(_names_of_arguments(source, len(inputs)), inputs, strict=True))
        arrays = dict(inputs) if isinstance(inputs, Mapping) else {"input": inputs}
        return _named("PyTorch", _record_torch(source, arrays, inner, options))
    model = load(source, copy=False)
    if model.kind not in ("onnx", "tflite") or isinstance(source, Model):
        raise TypeError("record() takes a PyTorch module, or the path or the bytes of an ONNX or TFLite model")
    arrays = dict(inputs) if isinstance(inputs, Mapping) else {only_input(model, ""): inputs}
    if model.kind == "onnx":
        return _named("ONNX Runtime", _record_onnx(source, model, arrays, inner, options))
    return _named("LiteRT", _record_litert(source, model, arrays, inner, options))


def _named(name: str, arrays: Mapping[str, Any]) -> Recording:
    recording = Recording(arrays)
    recording.name = name
    return recording


def _ends(inputs: Iterable[str], outputs: Iterable[str]) -> dict[str, Any]:
    return {"(inputs)": np.array(list(inputs), object), "(outputs)": np.array(list(outputs), object)}


def _needed(module: str, distribution: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"to record this model, pip install {distribution}", name=error.name) from error


def _copy_as(value: Any, dtype: Any, name: str) -> Any:
    """NumPy makes float64 and int64 unless told otherwise. Any other dtype is left for the runtime to refuse."""
    array = np.array(value)
    is_default = (array.dtype.name, str(dtype)) in (("float64", "float32"), ("float64", "float16"), ("int64", "int32"))
    return converted(array, dtype, name) if is_default else array


def _record_onnx(source: Any, model: Model, inputs: dict[str, Any], inner: bool, options: Any) -> dict[str, Any]:
    onnx, runtime = _needed("onnx", "onnx"), _needed("onnxruntime", "onnxruntime")
    if isinstance(source, str | os.PathLike):
        proto = onnx.load(os.fspath(source))
    else:
        proto = onnx.load_from_string(source.SerializeToString() if hasattr(source, "graph") else bytes(source))
    specs = model.inputs
    inputs = {
        name: _copy_as(value, specs[name].dtype if name in specs else None, name) for name, value in inputs.items()
    }
    names = [output.name for output in proto.graph.output]
    varying = set(inputs)
    for node in proto.graph.node if inner else ():
        if varying.intersection(node.input):
            varying.update(name for name in node.output if name)
            proto.graph.output.extend(
                onnx.ValueInfoProto(name=name) for name in node.output if name not in ("", *names)
            )
    session = runtime.InferenceSession(proto.SerializeToString(), **options)
    results = zip(proto.graph.output, session.run(None, inputs), strict=True)
    arrays = {output.name: value for output, value in results if isinstance(value, np.ndarray)}
    fed = [each.name for each in proto.graph.input if each.name in inputs]
    return inputs | arrays | _ends(fed, (name for name in names if name in arrays))


def _by_numbers(key: str) -> str:
    """Sorts output_10 after output_9."""
    return re.sub(r"\d+", lambda number: number[0].zfill(10), key)


def _record_litert(source: Any, model: Model, inputs: dict[str, Any], inner: bool, options: Any) -> dict[str, Any]:
    litert = _needed("ai_edge_litert.interpreter", "ai-edge-litert")
    # A delegate does not write the tensors within its part of the graph.
    inner = inner and not options.get("experimental_delegates")
    is_path = isinstance(source, str | os.PathLike)
    content = {"model_path": os.fspath(source)} if is_path else {"model_content": bytes(source)}
    interpreter = litert.Interpreter(**content, experimental_preserve_all_tensors=inner, **options)
    slots = {each["name"]: each for each in interpreter.get_input_details()}
    ends = [slots, {each["name"]: each for each in interpreter.get_output_details()}]
    if len(interpreter.get_signature_list()) == 1:
        runner = interpreter.get_signature_runner()
        details = runner.get_input_details(), runner.get_output_details()
        ends = [{key: end[key] for key in sorted(end, key=_by_numbers)} for end in details]
        del runner  # The interpreter will not run while another holds it.
    keyed = slots | ends[0]
    if not inputs.keys() <= keyed.keys() or {keyed[name]["name"] for name in inputs} != slots.keys():
        raise ValueError(f"{model.name} has the inputs {list(model.inputs)}, not {list(inputs)}")
    inputs = {
        keyed[name]["name"]: _copy_as(value, np.dtype(keyed[name]["dtype"]), name) for name, value in inputs.items()
    }
    for name, value in inputs.items():
        interpreter.resize_tensor_input(slots[name]["index"], value.shape)
    interpreter.allocate_tensors()
    for name, value in inputs.items():
        interpreter.set_tensor(slots[name]["index"], value)
    interpreter.invoke()
    computed = {name for name, op in model.nodes.items() if op.isupper()} if inner else set()
    tensors = interpreter.get_tensor_details()
    copies = Counter(each["name"] for each in tensors)
    kept = [each for each in tensors if each["name"] in computed and copies[each["name"]] == 1]
    kept = [each for each in kept if each["shape"].all() and np.dtype(each["dtype"]).kind in "biufc"]
    arrays: dict[str, Any] = {}
    listed = _ends(
        [_add(arrays, key, inputs[each["name"]]) for key, each in ends[0].items()],
        [_add(arrays, key, interpreter.get_tensor(each["index"])) for key, each in ends[1].items()],
    )
    for each in kept:
        if all(each["index"] != output["index"] for output in ends[1].values()):
            _add(arrays, each["name"], interpreter.get_tensor(each["index"]))
    return arrays | listed


def _names_of_arguments(module: Any, count: int) -> list[str]:
    first = list(inspect.signature(module.forward).parameters.values())[:count]
    names = [each.name for each in first if each.kind == each.POSITIONAL_OR_KEYWORD]
    return names if len(names) == count else [f"input.{i}" for i in range(count)]


@contextlib.contextmanager
def _evaluating(module: Any) -> Iterator[None]:
    modes = {each: each.training for each in module.modules()}
    try:
        with contextlib.suppress(NotImplementedError):  # A module from torch.export has only one mode.
            module.eval()
        yield
    finally:
        with contextlib.suppress(NotImplementedError):
            module.train(modes[module])
        for each, mode in modes.items():
            each.training = mode


def _record_torch(module: Any, inputs: dict[str, Any], inner: bool, options: Any) -> dict[str, Any]:
    torch = sys.modules["torch"]

    def arrays_in(value: Any, name: str) -> list[tuple[str, Any]]:
        """Copies, since the next layer may work in place. NumPy has no bfloat16."""
        return [
            (path, each.detach().to("cpu", torch.float32 if each.dtype == torch.bfloat16 else None, copy=True).numpy())
            for path, each in _tensors_in(value, name, torch)
        ]

    weight = next(module.parameters(), torch.zeros(()))
    tensors = {name: torch.as_tensor(value, device=weight.device).clone() for name, value in inputs.items()}
    tensors = {name: each.to(weight.dtype) if each.dtype == torch.float64 else each for name, each in tensors.items()}
    parameters = inspect.signature(module.forward).parameters
    if by_keyword := tensors.keys() <= parameters.keys():
        tensors = {name: tensors[name] for name in parameters if name in tensors}
    fed = arrays_in(tensors, "")
    within: list[tuple[str, Any]] = []
    hooks = [
        each.register_forward_hook(lambda _, __, result, name=name: within.extend(arrays_in(result, name)))
        for name, each in module.named_modules()
        if inner and name and not list(each.children())
    ]
    try:
        with torch.no_grad(), _evaluating(module):
            result = module(**tensors, **options) if by_keyword else module(*tensors.values(), **options)
    finally:
        for hook in hooks:
            hook.remove()
    fetched = arrays_in(result, "" if isinstance(result, Mapping) else "output")

    arrays: dict[str, Any] = {}
    ends = _ends(*([_add(arrays, name, array) for name, array in end] for end in (fed, fetched)))
    # The last layer's result is the output, and a layer such as Dropout only passes on that of the one before.
    for before, (name, array) in itertools.pairwise([("", np.empty(0)), *within]):
        if not any(np.array_equal(array, other) for _, other in (before, *fed, *fetched)):
            _add(arrays, name, array)
    return arrays | ends


def _add(arrays: dict[str, Any], name: str, array: Any) -> str:
    """Gives the name that it got, which is numbered if a module ran before."""
    names = itertools.chain([name], (f"{name}#{number}" for number in itertools.count(2)))
    unique = next(each for each in names if each not in arrays)
    arrays[unique] = array
    return unique


def _tensors_in(value: Any, path: str, torch: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, torch.Tensor):
        yield path, value
    elif isinstance(value, Mapping | list | tuple):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _tensors_in(item, f"{path}.{key}" if path else str(key), torch)
    elif dataclasses.is_dataclass(value):
        yield from _tensors_in(
            {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}, path, torch
        )
