"""Running a model."""

from collections.abc import Iterable, Mapping
from typing import Any, Unpack

from graphkit import _core
from graphkit._model import TensorSpec, interface_of, load, only_input
from graphkit._options import SessionOptions, checked


class Session:
    """Runs a model on NumPy's arrays, or on any that have DLPack.

    Variables and tables keep their state from run to run. Several threads may run one session at once, and a child
    process may go on using it if no other thread was in a run when it was forked.

    Args:
        model: Anything that `load` takes.
        signature: By default "serving_default", or else the placeholders and the evident outputs.
        **options: `SessionOptions`, such as device="gpu" and threads=4.
    """

    def __init__(self, model: object, *, signature: str | None = None, **options: Unpack[SessionOptions]) -> None:
        self._model = load(model)
        self._signature = signature or ""
        self._core = _core.Session(self._model._core, self._signature, checked(options, SessionOptions))

    @property
    def inputs(self) -> dict[str, TensorSpec]:
        return interface_of(self._model, self._signature)[0]

    @property
    def outputs(self) -> dict[str, TensorSpec]:
        return interface_of(self._model, self._signature)[1]

    @property
    def cpu_fallbacks(self) -> list[str]:
        """The nodes that the CPU has run so far because the GPU lacks their ops."""
        return self._core.cpu_fallbacks()

    def run(
        self,
        inputs: Mapping[str, Any] | Any = None,
        outputs: str | Iterable[str] | None = None,
        *,
        timeout: float | None = None,
        keep_on_device: bool = False,
    ) -> dict[str, Any]:
        """Gives new arrays, by name. It releases the GIL, and stops at Ctrl-C.

        Args:
            inputs: Arrays by name, or one array for a model with one input. They are only read.
            outputs: By default those of the signature. Any inner tensor can be named, here and among the inputs.
            timeout: In seconds.
            keep_on_device: Leaves results on the GPU, as objects for `torch.from_dlpack` and its like.
        """
        if type(inputs) is not dict:
            inputs = self._by_name(inputs)
        return self._core.run(inputs, [outputs] if isinstance(outputs, str) else outputs, timeout, keep_on_device)

    def _by_name(self, inputs: Any) -> dict[str, Any]:
        if inputs is None or isinstance(inputs, Mapping):
            return dict(inputs or {})
        return {only_input(self._model, self._signature): inputs}

    def __repr__(self) -> str:
        return f"<graphkit.Session of {self._model.name!r}>"
