"""The keywords of comparisons and sessions. They are those of the command's flags."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias, TypedDict

StrPath: TypeAlias = str | os.PathLike[str]
Words: TypeAlias = str | Iterable[str]


class SessionOptions(TypedDict, total=False):
    """How a model is run."""

    device: str
    """"cpu", which is the default, "gpu" or "gpu:1"."""
    threads: int
    """By default OMP_NUM_THREADS, or else all the cores."""
    optimize: bool
    """Whether to fold constants and fuse ops, as it does by default."""
    eager: bool
    """Runs one op at a time, without a plan."""
    kernels: Literal["auto", "onednn"]
    """The second uses oneDNN's kernels in place of graphkit's own."""
    cpu_fallback: bool
    """If False, an op that the GPU lacks is an error."""
    allow_tf32: bool
    deterministic: bool
    max_memory: int
    """In bytes, for all the session's tensors."""
    checkpoint: StrPath
    """The prefix of a checkpoint to restore from, in place of the model's own."""
    initialize: bool
    """Runs the initialisers of a TensorFlow 1 graph."""


class Rules(TypedDict, total=False):
    """What counts as a difference between two models."""

    ignore: Words
    """Any of "names", "devices", "weights" and "control-edges"."""
    ignore_attrs: Words
    ignore_nodes: Words
    """Regular expressions, as are the next."""
    ignore_variables: Words
    keep: Words
    """Any of "internal-attrs", "default-attrs", "versions", "temp-names" and "table-names"."""
    only: Literal["graph", "served", "signatures"]
    signature: str
    """The one signature to compare, with only="served" or in a run."""
    weight_rtol: float
    weight_atol: float
    like_tensorflow: bool
    search_budget: int


class CompareOptions(Rules, total=False):
    """The rules, and how the two models are run. Names are those of either model."""

    inputs: Mapping[str, Any]
    """Any input that is not given is made up."""
    data: Any
    """Real samples: an array or a dict of arrays with one in each row, or an iterable of samples."""
    outputs: Words
    pairs: Mapping[str, str]
    """B's names for A's, where they are not evident."""
    shapes: Mapping[str, Iterable[int]]
    ranges: Mapping[str, tuple[float, float]]
    seed: int
    trials: int
    rtol: float
    atol: float
    min_cosine: float | Mapping[str, float]
    """This gate and the next two are for all outputs, or by output."""
    min_snr: float | Mapping[str, float]
    min_top1: float | Mapping[str, float]
    a_with: SessionOptions
    b_with: SessionOptions
    timeout: float
    """In seconds."""
    repro: StrPath
    """A new folder for the least part of each model that shows the first cause."""


def encode_path(path: StrPath) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise ValueError(f"{path!r} has a null byte")
    return encoded


def checked(options: Mapping[str, Any], kind: type) -> dict[str, Any]:
    """The options of that TypedDict as the compiled module reads them. None is the same as leaving one out."""
    for name in options.keys() - kind.__annotations__.keys():
        import difflib

        near = difflib.get_close_matches(str(name), kind.__annotations__, 1)
        raise TypeError(f"there is no option {name!r}" + (f"; did you mean {near[0]!r}?" if near else ""))
    return {name: _plain(name, value) for name, value in options.items() if value is not None}


def _plain(name: str, value: Any) -> Any:
    if name in ("ignore", "ignore_attrs", "ignore_nodes", "ignore_variables", "keep", "outputs"):
        return [value] if isinstance(value, str) else list(value)
    if name in ("checkpoint", "repro"):
        return encode_path(value)
    if name in ("a_with", "b_with"):
        return checked(value, SessionOptions)
    if name in ("min_cosine", "min_snr", "min_top1") and not isinstance(value, Mapping):
        return {"": value}
    if name in ("weight_rtol", "weight_atol", "search_budget") and not value >= 0:
        raise ValueError(f"{name} must be at least 0, not {value!r}")
    return dict(value) if isinstance(value, Mapping) and name != "data" else value
