"""The slow way for values to and from the compiled module, which takes plain arrays by itself."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def to_plain(value: Any, name: str, wanted: str) -> tuple[str, Any]:
    """Gives "numbers" or "bfloat16" with a contiguous array, or "strings" with a shape and a list of bytes."""
    if hasattr(value, "detach"):  # PyTorch will not export a tensor that has a gradient.
        value = value.detach()
        if hasattr(value, "__dlpack__"):
            return "numbers", value.resolve_conj().resolve_neg()
    is_literal = not hasattr(value, "__array__")
    try:
        # NumPy's own strings lose any zero bytes at their end.
        array = np.asarray(
            bytes(value) if isinstance(value, bytearray) else value, dtype=object if is_literal else None
        )
    except ValueError as error:
        raise ValueError(f"{name!r} is not an array: {error}") from None
    if array.dtype.kind in "OSTU":
        items = array.ravel().tolist()
        if all(isinstance(item, str | bytes) for item in items) and (items or not is_literal or wanted == "string"):
            return "strings", (array.shape, [item.encode() if isinstance(item, str) else item for item in items])
        array = _from_literal(value, name, wanted) if is_literal else array
    if array.dtype.name == "bfloat16":
        return "bfloat16", np.array(array, order="C").view(np.uint16)
    if array.dtype.kind not in "biufc" or array.dtype.char in "gG":
        raise TypeError(f"{name!r} must hold numbers or strings, not {array.dtype if array.ndim else repr(value)}")
    return "numbers", np.array(array, dtype=array.dtype.newbyteorder("="), order="C")


def _from_literal(value: Any, name: str, wanted: str) -> NDArray[Any]:
    try:
        array = np.asarray(value)
        takes_integers = wanted.startswith(("float", "int", "uint", "complex"))
        return (
            np.asarray(value, dtype=wanted)
            if takes_integers and (array.dtype.kind in "iu" or not array.size)
            else array
        )
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{name!r} is not an array of {wanted}: {error}") from None


def from_strings(shape: list[int], items: list[bytes]) -> NDArray[np.object_]:
    return np.array(items, dtype=object).reshape(shape)
