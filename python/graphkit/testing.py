"""Assertions for tests of code that makes, rewrites or converts models. A failure prints the report.

Each takes its models as anything that `graphkit.load` does. With pytest there is also the fixture `golden_model`.
"""

import os
import shutil
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Unpack

from graphkit import errors
from graphkit._compare import compare
from graphkit._diff import Diff
from graphkit._model import Model, load
from graphkit._options import CompareOptions, Rules, checked
from graphkit._record import is_recording

__all__ = [
    "Golden",
    "Mismatch",
    "assert_computes_same",
    "assert_equal_graph",
    "assert_equal_graph_def",
    "assert_has_ops",
]

__unittest = True  # unittest and pytest leave this file out of their tracebacks.
__tracebackhide__ = True


class Mismatch(AssertionError):
    """Two models are not as a test expects."""

    diff: Diff | None = None


def _fail(diff: Diff) -> None:
    mismatch = Mismatch(str(diff))
    mismatch.diff = diff
    raise mismatch


def _load(source: object, name: str) -> Model:
    """A path is a better name than any."""
    return load(source, name=None if isinstance(source, str | os.PathLike | Model) else name)


def assert_equal_graph(actual: object, expected: object, **rules: Unpack[Rules]) -> None:
    """The models are equal by graphdiff's rules. The report goes from `expected` to `actual`."""
    checked(rules, Rules)
    diff = compare(_load(expected, "expected"), _load(actual, "actual"), **rules)
    if not diff.equal:
        _fail(diff)


def assert_computes_same(actual: object, expected: object, **options: Unpack[CompareOptions]) -> None:
    """The outputs agree, by default on seeded random inputs. `expected` may be a recording.

    What the verdict on a recording does not cover is given as Python warnings.
    """
    if is_recording(expected):
        diff = compare(_load(actual, "actual"), expected, run=True, **options)
        for warning in diff.warnings if diff.agree else ():
            warnings.warn(warning, stacklevel=2)
    else:
        diff = compare(_load(expected, "expected"), _load(actual, "actual"), run=True, **options)
    if not diff.agree:
        _fail(diff)


def assert_equal_graph_def(
    expected: Any, actual: Any, checkpoint_v2: bool = True, hash_table_shared_name: bool = True
) -> None:
    """Gives the verdict of `tf.test.assert_equal_graph_def`, but reports every difference and changes neither graph.

    As in TensorFlow 1's, the last two say whether to ignore a saver's random names, and those of hash tables.
    """
    for name, graph in ("expected", expected), ("actual", actual):
        if getattr(getattr(graph, "DESCRIPTOR", None), "full_name", None) != "tensorflow.GraphDef":
            raise TypeError(f"{name} must be a GraphDef, not {type(graph).__name__}")
    kept = {"temp-names": not checkpoint_v2, "table-names": not hash_table_shared_name}
    assert_equal_graph(actual, expected, like_tensorflow=True, keep=[word for word in kept if kept[word]])


def assert_has_ops(model: object, ops: str | Iterable[str] | Mapping[str, str | int]) -> None:
    """The model has these, in its functions too.

    `ops` is a list of ops that must be there; or it maps an op to how many nodes have it, as in {"Conv2D": 3}, and a
    node's name to its op, as in {"dense/MatMul": "MatMul"}.
    """
    loaded = _load(model, "the model")
    nodes, counts = loaded.nodes, loaded.ops
    wanted = ops if isinstance(ops, Mapping) else dict.fromkeys([ops] if isinstance(ops, str) else ops)
    if not wanted:
        raise ValueError("ops is empty, so nothing would be checked")
    spellings = {_plain(op): op for op in counts}
    faults = []
    for key, value in wanted.items():
        if value == 0 and spellings.get(_plain(key), key) != key:
            faults.append(f"the op {key!r} is spelt {spellings[_plain(key)]!r} here")
        elif isinstance(value, str) and nodes.get(key) != value:
            faults.append(
                f"the node {key!r} is {nodes[key]!r}, not {value!r}" if key in nodes else f"there is no node {key!r}"
            )
        elif value is None and not counts[key]:
            faults.append(f"no node is {key!r}")
        elif not isinstance(value, str | None) and counts[key] != value:
            faults.append(f"the number of {key!r} nodes is {counts[key]}, not {value}")
    if faults:
        listed = ", ".join(f"{op!r}: {count}" for op, count in counts.most_common())
        raise Mismatch("\n  ".join([f"In {loaded.name}:", *faults]) + f"\nIts ops are {{{listed}}}.")


def _plain(op: str) -> str:
    return op.replace("_", "").lower()


class Golden:
    """Models that a test records for itself. The pytest fixture `golden_model` is one of these.

    Args:
        stem: The path of the test's golden model, without an extension.
        update: Whether a model that differs replaces the golden one, and passes.
    """

    def __init__(self, stem: str | os.PathLike[str], *, update: bool = False) -> None:
        self._stem = Path(stem)
        self._update = update
        self._checked: set[Path] = set()

    def assert_equal_graph(self, actual: object, name: str = "", **rules: Unpack[Rules]) -> None:
        """As the function of this name. A test with several golden models gives each a `name`."""
        self._check(actual, name, lambda model, path: assert_equal_graph(model, path, **rules))

    def assert_computes_same(self, actual: object, name: str = "", **options: Unpack[CompareOptions]) -> None:
        """The model gives the outputs of the golden one, as in the function of this name."""
        self._check(actual, name, lambda model, path: assert_computes_same(model, path, **options))

    def _check(self, actual: object, name: str, check: Any) -> None:
        model = _load(actual, "actual")
        extension = {"graph_def": ".pbtxt", "saved_model": "", "onnx": ".onnx", "tflite": ".tflite"}.get(model.kind)
        if extension is None:
            raise errors.InvalidError(f"{model.name}: a golden model cannot be a {model.kind}; give a SavedModel")
        path = Path(f"{self._stem}{'.' if name else ''}{name}{extension}")
        # Only the first check of a file rewrites it, so that a later one cannot undo that unseen.
        may_write = self._update and path not in self._checked
        self._checked.add(path)
        try:
            check(model, self._golden_at(path))
        except Mismatch as mismatch:
            if not may_write:
                advice = "If that is right, pytest --update-golden-models records it."
                if self._update:
                    advice = "An earlier check wants it as it is; give this one a name."
                mismatch.args = (f"{mismatch}\n{advice}",)
                raise
            _replace(path, model)
            check(model, path)

    @staticmethod
    def _golden_at(path: Path) -> Model:
        try:
            return load(path)
        except errors.MissingFileError:
            raise Mismatch(f"There is no golden model {path}.") from None
        except errors.InvalidError as error:
            raise Mismatch(f"The golden model cannot be read: {error}") from None


def _replace(path: Path, model: Model) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if model.kind != "saved_model":
        model.save(path, text=model.kind == "graph_def")
        return
    draft = path.with_name(f"{path.name}.new")
    shutil.rmtree(draft, ignore_errors=True)
    model.save(draft)
    if path.exists():
        shutil.rmtree(path)
    draft.rename(path)
