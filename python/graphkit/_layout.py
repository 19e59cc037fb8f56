"""Conversions between the layouts of images and of filters. Each gives a new, contiguous array."""

from typing import Any

import numpy as np

from graphkit import _core

_CHANNELS_LAST = {3: "NWC", 5: "NDHWC"}
_CHANNELS_FIRST = {3: "NCW", 5: "NCDHW"}


def convert_layout(array: Any, source: str, target: str, *, lanes: int = 4, pad_channels: bool = False) -> Any:
    """Converts between layouts such as "NHWC", "NCHW" and "NCHW_VECT_C", or "HWIO", "OIHW" and "OHWI".

    Args:
        lanes: How many channels lie side by side in a VECT layout: 4 or 32.
        pad_channels: Adds channels of zeros to fill the last group, which is otherwise an error.
    """
    return _core.convert_layout(array, source, target, lanes, pad_channels)


def nhwc_to_nchw(array: Any) -> Any:
    """Moves the channels from last to second, with one to three spatial axes."""
    rank = np.ndim(array)
    return convert_layout(array, _CHANNELS_LAST.get(rank, "NHWC"), _CHANNELS_FIRST.get(rank, "NCHW"))


def nchw_to_nhwc(array: Any) -> Any:
    """The reverse."""
    rank = np.ndim(array)
    return convert_layout(array, _CHANNELS_FIRST.get(rank, "NCHW"), _CHANNELS_LAST.get(rank, "NHWC"))


def nhwc_to_nchw_vect_c(array: Any, *, lanes: int = 4, pad_channels: bool = False) -> Any:
    """Moves groups of channels to second, with two or three spatial axes, and leaves each group's lanes last."""
    source, target = ("NDHWC", "NCDHW_VECT_C") if np.ndim(array) == 5 else ("NHWC", "NCHW_VECT_C")
    return convert_layout(array, source, target, lanes=lanes, pad_channels=pad_channels)


def nchw_vect_c_to_nhwc(array: Any) -> Any:
    """The reverse."""
    source, target = ("NCDHW_VECT_C", "NDHWC") if np.ndim(array) == 6 else ("NCHW_VECT_C", "NHWC")
    return convert_layout(array, source, target, lanes=32 if np.shape(array)[-1:] == (32,) else 4)
