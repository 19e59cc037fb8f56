"""The exceptions. Each is an `Error`, and most are the built-in exception for their case too."""

from typing import TYPE_CHECKING

from graphkit._wording import with_keywords

if TYPE_CHECKING:
    from graphkit._diff import Diff

__all__ = [
    "Error",
    "InvalidError",
    "MissingFileError",
    "NoVerdictError",
    "OutOfMemoryError",
    "OutOfTimeError",
    "UnsupportedError",
]


class Error(Exception):
    """Anything that graphkit cannot do. The message names the model, the node and the cause."""


class InvalidError(Error, ValueError):
    """A model, an input or an option is wrong."""


class MissingFileError(Error, FileNotFoundError):
    """There is no model at a path."""


class UnsupportedError(Error, NotImplementedError):
    """A model needs an op or a dtype that graphkit cannot run."""


class OutOfTimeError(Error, TimeoutError):
    """A run took longer than its `timeout`."""


class OutOfMemoryError(Error, MemoryError):
    """A run needed more than `max_memory`, or than the machine or the GPU has."""


class NoVerdictError(Error):
    """A comparison could show neither that the models agree nor that they differ, as when one failed to run."""

    diff: "Diff | None" = None
    """What it did find, if the models were run."""


_BY_STATUS: dict[str, type[Error]] = {
    "DATA_LOSS": InvalidError,
    "DEADLINE_EXCEEDED": OutOfTimeError,
    "INVALID_ARGUMENT": InvalidError,
    "NOT_FOUND": InvalidError,
    "OUT_OF_RANGE": InvalidError,
    "RESOURCE_EXHAUSTED": OutOfMemoryError,
    "UNIMPLEMENTED": UnsupportedError,
}


def _from_status(code: str, message: str) -> Error:
    error = _BY_STATUS.get(code, Error)(with_keywords(message))
    error.__dict__["_status"] = code
    return error
