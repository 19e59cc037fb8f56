"""The slow way for values to and from the compiled module, which takes plain arrays by itself."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def to_plain(value: Any, name: str, wanted: str) -> tuple[str, Any]:
    """Gives "numbers" or "bfloat16" with a contiguous array, or "strings" with a shape and a list of bytes."""
    if hasattr(value, "resolve_neg"):  # PyTorch will not export a tensor that has a gradient.
        return "numbers", value.detach().resolve_conj().resolve_neg()
    if hasattr(value, "__array__"):
        array = np.asarray(value)
    else:
        array = _from_literal(bytes(value) if isinstance(value, bytearray) else value, name, wanted)
    if array.dtype.kind in "OSTU":
        items = array.ravel().tolist()
        if all(isinstance(item, str | bytes) for item in items):
            return "strings", (array.shape, [item.encode() if isinstance(item, str) else item for item in items])
        if any(isinstance(item, str | bytes) for item in items):
            raise TypeError(f"{name!r} mixes strings with other values")
    if array.dtype.name == "bfloat16":
        return "bfloat16", np.array(array, order="C").view(np.uint16)
    if array.dtype.kind not in "biufc" or array.dtype.char in "gG":
        raise TypeError(f"{name!r} must hold numbers or strings, not {array.dtype if array.ndim else repr(value)}")
    return "numbers", np.array(array, dtype=array.dtype.newbyteorder("="), order="C")


def _from_literal(value: Any, name: str, wanted: str) -> NDArray[Any]:
    """Python's own strings and integers have no dtype."""
    try:
        array = np.asarray(value, dtype=object if wanted == "string" else None)
    except ValueError as error:
        raise ValueError(f"{name!r} is not an array: {error}") from None
    if array.dtype.kind in "SU":  # NumPy's strings lose any zero bytes at their end.
        return np.asarray(value, dtype=object)
    takes_integers = wanted.startswith(("float", "int", "uint", "complex"))
    return converted(array, wanted, name) if takes_integers and (array.dtype.kind in "iu" or not array.size) else array


def converted(array: NDArray[Any], dtype: Any, name: str) -> NDArray[Any]:
    """Floats are rounded, but integers must fit."""
    result = array.astype(dtype)
    if result.dtype.kind in "iu" and not np.array_equal(result, array):
        raise ValueError(f"{name!r} has values that do not fit in {result.dtype}")
    return result


def from_strings(shape: list[int], items: list[bytes]) -> NDArray[np.object_]:
    return np.array(items, dtype=object).reshape(shape)
