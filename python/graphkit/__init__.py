"""Compares and runs TensorFlow, ONNX and TensorFlow Lite models, without their frameworks.

>>> diff = graphkit.compare("saved/", "model.tflite", run=True)
>>> outputs = graphkit.Session("model.onnx").run({"image": array})
"""

from graphkit import _core, errors, testing
from graphkit._compare import compare
from graphkit._diff import Cause, Diff, Layer, Output
from graphkit._layout import convert_layout, nchw_to_nhwc, nchw_vect_c_to_nhwc, nhwc_to_nchw, nhwc_to_nchw_vect_c
from graphkit._model import Model, TensorSpec, load
from graphkit._options import CompareOptions, Rules, SessionOptions
from graphkit._record import Recording, record
from graphkit._session import Session
from graphkit.errors import Error

__version__: str = _core.version

__all__ = [
    "Cause",
    "CompareOptions",
    "Diff",
    "Error",
    "Layer",
    "Model",
    "Output",
    "Recording",
    "Rules",
    "Session",
    "SessionOptions",
    "TensorSpec",
    "compare",
    "convert_layout",
    "errors",
    "load",
    "nchw_to_nhwc",
    "nchw_vect_c_to_nhwc",
    "nhwc_to_nchw",
    "nhwc_to_nchw_vect_c",
    "record",
    "testing",
]
