"""Comparing two models, or a model and a recording."""

import os
from collections.abc import Iterator, Mapping
from typing import Any, Unpack

from graphkit import _core, errors
from graphkit._diff import Diff
from graphkit._model import Model, load, only_input
from graphkit._options import CompareOptions, Rules, checked
from graphkit._record import Recording, is_recording


def compare(a: object, b: object, *, run: bool = False, **options: Unpack[CompareOptions]) -> Diff:
    """Finds what changed between two models, and with run=True whether their outputs agree and where they part.

    Args:
        a: The old model or the original, as anything that `load` takes.
        b: The new model; or for a run, what another runtime computed: a `Recording`, a dict of arrays or a .npz file.
        run: Whether to run both, by default on made-up inputs.
        **options: `Rules` say what counts as a difference, such as ignore=["weights"]. `CompareOptions` adds those for
            a run, such as data=images and min_top1=0.98.

    Raises:
        errors.NoVerdictError: If neither a difference nor agreement could be shown.
    """
    settings = checked(options, CompareOptions)
    if is_recording(a):
        raise TypeError("the model comes first, and the recording second")
    if not run:
        return _compare_graphs(a, b, settings)
    model = load(a)
    if is_recording(b):
        recording = _recording_of(b)
        for name in settings.keys() & {"b_with", "data", "seed", "trials"}:
            raise TypeError(f"a recording is not run, so {name} does not apply")
        diff = Diff(_core.compare_with_recording(model._core, recording.name, recording, settings), model, model)
    else:
        other = load(b)
        data = settings.pop("data", None)
        samples = _samples_of(data, model, settings.get("signature", ""))
        next_sample = None if data is None else lambda: next(samples, None)
        diff = Diff(_core.compare_runs(model._core, other._core, settings, next_sample), model, other)
    if diff._run["verdict"] == "none":
        reasons = "\n".join(failure["error"] for failure in diff._run["failures"])
        error = errors.NoVerdictError(reasons or str(diff))
        error.diff = diff
        raise error
    return diff


def _compare_graphs(a: object, b: object, settings: dict[str, Any]) -> Diff:
    for name in settings.keys() - Rules.__annotations__.keys():
        raise TypeError(f"{name} needs run=True")
    if "signature" in settings and settings.get("only") != "served":
        raise TypeError('signature needs run=True or only="served"')
    if is_recording(b):
        raise TypeError("a recording needs run=True")
    first, second = load(a), load(b)
    try:
        return Diff(_core.compare(first._core, second._core, settings), first, second)
    except errors.Error as error:
        if error.__dict__.get("_status") in ("FAILED_PRECONDITION", "RESOURCE_EXHAUSTED"):
            raise errors.NoVerdictError(str(error)) from None
        raise


def _recording_of(b: Any) -> Recording:
    return b if isinstance(b, Recording) else Recording(b) if isinstance(b, dict) else Recording.load(b)


def _samples_of(data: Any, model: Model, signature: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """One at a time, so that they need not all fit in memory."""
    if isinstance(data, str | bytes | os.PathLike):
        raise TypeError("data must be arrays or an iterable of samples; for a file, give np.load(path)")
    if isinstance(data, Mapping):
        columns = dict(data)
        if len(counts := {len(rows) for rows in columns.values()}) > 1:
            raise ValueError(f"the arrays of data have different numbers of samples: {sorted(counts)}")
        data = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    name = None
    for i, sample in enumerate(data):
        if not isinstance(sample, Mapping):
            name = name or only_input(model, signature)
            sample = {name: sample}
        yield f"data[{i}]", dict(sample)
