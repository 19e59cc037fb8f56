"""What a comparison found."""

import dataclasses
import functools
import json
import math
from typing import Any, Literal, NoReturn, cast

from graphkit import _core
from graphkit._model import Model
from graphkit._page import framed
from graphkit._wording import with_keywords


@dataclasses.dataclass(frozen=True)
class Layer:
    """One line of the report. The wording of its name, facts and remarks may change between releases."""

    name: str
    kind: Literal["interface", "layer", "entries", "weights", "rename"]
    change: Literal["changed", "added", "removed"]
    facts: list[str]
    remarks: list[str]
    breaks_callers: bool


@dataclasses.dataclass(frozen=True)
class Output:
    """An output, in its worst trial. The distances are None if the two cannot be compared."""

    name: str
    agrees: bool
    max_abs_error: float | None
    cosine: float | None
    snr: float | None
    """In decibels."""


@dataclasses.dataclass(frozen=True)
class Cause:
    """A place where the two models part."""

    name: str
    op: str
    tensor_a: str
    tensor_b: str
    hints: list[str]


class Diff:
    """What `compare` found. Printing it gives the report, and a notebook shows the page."""

    def __init__(self, core: _core.Diff, a: Model, b: Model) -> None:
        if not isinstance(core, _core.Diff):
            raise TypeError("use graphkit.compare() to make a Diff")
        self._core = core
        self._models = a, b

    @property
    def equal(self) -> bool:
        """Whether the models are the same by the rules; and if they were run, whether their outputs agree too."""
        return self._core.equal() and ("run" not in self._report or self.agree)

    @property
    def agree(self) -> bool:
        """Whether the outputs agree. Like `outputs`, `causes` and `warnings`, it needs run=True."""
        return bool(self._run["outputs_agree"])

    @property
    def layers(self) -> list[Layer]:
        """What changed, by layer."""
        return [Layer(*(layer[field] for field in Layer.__annotations__)) for layer in self._report["layers"]]

    @property
    def outputs(self) -> list[Output]:
        return [_output_of(entry) for entry in self._run["outputs"]]

    @property
    def causes(self) -> list[Cause]:
        """Where the numbers part, in dataflow order."""
        return [Cause(*(cause[field] for field in Cause.__annotations__)) for cause in self._run["causes"]]

    @property
    def warnings(self) -> list[str]:
        """What the verdict on the outputs does not cover."""
        return list(self._run["warnings"])

    def to_text(self, *, every_node: bool = False, color: bool = False) -> str:
        """The report, by layer or else with every changed node."""
        notes = "".join(f"Note: {note}\n" for note in self._report["notes"])
        return with_keywords(self._core.text(every_node, color)) + notes

    def to_markdown(self) -> str:
        """The report as a comment on a pull request."""
        return with_keywords(self._core.markdown())

    def to_html(self) -> str:
        """A page that draws the differences, and needs no other file."""
        return with_keywords(self._core.html(*(model._core for model in self._models)))

    def to_json(self) -> str:
        """All that was found, as `graphdiff --format json` prints it."""
        return with_keywords(self._core.json())

    def to_dict(self) -> dict[str, Any]:
        """The same, parsed."""
        return cast(dict[str, Any], json.loads(self.to_json()))

    def __str__(self) -> str:
        return self.to_text().rstrip("\n")

    def __repr__(self) -> str:
        return f"<graphkit.Diff {str(self).splitlines()[0]}>"

    def __bool__(self) -> NoReturn:
        # Or else `assert graphkit.compare(a, b)` would always pass.
        raise TypeError("a Diff is neither true nor false; use its .equal or its .agree")

    def _repr_html_(self) -> str:
        return framed(self.to_html())

    @functools.cached_property
    def _report(self) -> dict[str, Any]:
        return self.to_dict()

    @property
    def _run(self) -> dict[str, Any]:
        if "run" not in self._report:
            raise ValueError("the models were not run; compare them with run=True")
        return cast(dict[str, Any], self._report["run"])


def _output_of(entry: dict[str, Any]) -> Output:
    """JSON has null for infinity."""
    name, agrees = entry["a"] or entry["b"], entry["agrees"]
    if "max_abs_error" not in entry:
        return Output(name, agrees, None, None, None)
    error = math.inf if entry["max_abs_error"] is None else entry["max_abs_error"]
    snr = entry["snr"] if entry["snr"] is not None else math.inf if error == 0 else -math.inf
    return Output(name, agrees, error, entry["cosine"], snr)
