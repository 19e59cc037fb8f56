"""The models of one op that tflite_op_tests.py runs."""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from tflite_writer import Case, Tensor

Cases = Iterator[Case]
F32, I8, U8, I16, I32, I64 = "float32", "int8", "uint8", "int16", "int32", "int64"
EIGHT, QUANTIZED = (I8, U8), (I8, U8, I16)
SAME, VALID = 0, 1
RELU, RELU_N1_TO_1, RELU6, TANH = 1, 2, 3, 4
random = np.random.default_rng(0)


def tensor(dtype: str, *shape: int, reach: float = 4) -> Tensor:
    """Real numbers of up to about `reach`."""
    if dtype == F32:
        return Tensor(random.uniform(-reach, reach, shape).astype(dtype))
    if dtype == "bool":
        return Tensor(np.asarray(random.random(shape) < 0.5))
    if dtype in (I32, I64):
        return Tensor(random.integers(-50, 50, shape).astype(dtype))
    info = np.iinfo(dtype)
    scale = 2 * reach * random.uniform(0.7, 1.3) / (info.max - info.min)
    zero_point = 0 if dtype == I16 else info.min + int(random.integers(100, 156))
    return Tensor(random.integers(info.min, info.max + 1, shape).astype(dtype), [scale], zero_point)


def plain(dtype: str) -> Tensor:
    return Tensor(np.zeros((), dtype))


def fixed(dtype: str, scale: float, zero_point: int = 0) -> Tensor:
    return Tensor(np.zeros((), dtype), [scale], zero_point) if dtype != F32 else plain(F32)


def like(x: Tensor, *shape: int) -> Tensor:
    return dataclasses.replace(x, value=tensor(x.value.dtype.name, *shape).value)


def stored(value: Any, dtype: str = I32) -> Tensor:
    return (
        dataclasses.replace(value, is_stored=True)
        if isinstance(value, Tensor)
        else stored(Tensor(np.array(value, dtype)))
    )


def every_value(dtype: str, reach: float = 6) -> Tensor:
    x = tensor(dtype, 300, reach=reach)
    if dtype != F32:
        x.value = np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1).astype(dtype)
    return x


def positive(dtype: str) -> Tensor:
    x = every_value(dtype)
    return dataclasses.replace(x, value=x.value[x.value > x.zero_point])


def unary() -> Cases:
    for op, dtypes in {
        "ABS": (I8, I16),
        "ELU": (I8,),
        "EXP": (I8, I16),
        "GELU": QUANTIZED,
        "HARD_SWISH": EIGHT,
        "RELU": QUANTIZED,
        "RELU6": QUANTIZED,
        "RELU_0_TO_1": EIGHT,
        "RELU_N1_TO_1": EIGHT,
        **dict.fromkeys(["CEIL", "COS", "FLOOR", "NEG", "ROUND", "SIGN", "SIN", "SQUARE", "ZEROS_LIKE"], ()),
    }.items():
        yield from (Case(op, [every_value(dtype)], [tensor(dtype)]) for dtype in (F32, *dtypes))
    for dtype in (F32, *QUANTIZED):
        lowest = 0 if dtype in (F32, I16) else np.iinfo(dtype).min
        yield Case("LOGISTIC", [every_value(dtype, 12)], [fixed(dtype, 2**-15 if dtype == I16 else 2**-8, lowest)])
        yield Case("TANH", [every_value(dtype)], [fixed(dtype, 2**-15 if dtype == I16 else 2**-7, 128 * (dtype == U8))])
        yield Case("LEAKY_RELU", [every_value(dtype)], [tensor(dtype)], {"alpha": 0.2})
        yield Case("GELU", [every_value(dtype)], [tensor(dtype)], {"approximate": True})
        for beta in (1.0, 0.4):
            output = fixed(dtype, 2**-15 if dtype == I16 else 2**-8, lowest)
            yield Case("SOFTMAX", [tensor(dtype, 200, 7, reach=8)], [output], {"beta": beta})
        if dtype != U8:
            yield from (Case(op, [positive(dtype)], [tensor(dtype)]) for op in ("LOG", "RSQRT"))
            yield Case("SQRT", [positive(dtype)], [tensor(dtype)], steps=1)
        if dtype != I16:
            yield Case("PRELU", [tensor(dtype, 2, 9, 9, 5), stored(tensor(dtype, 1, 1, 5, reach=1))], [tensor(dtype)])
            yield Case("L2_NORMALIZATION", [tensor(dtype, 40, 9)], [fixed(dtype, 2**-7, 128 * (dtype == U8))])
            yield Case("LOG_SOFTMAX", [tensor(dtype, 40, 9)], [fixed(dtype, 1 / 16, lowest + 255)], steps=1)
    yield Case("SOFTMAX", [tensor(I8, 50, 7)], [fixed(I16, 2**-16, -32768)], {"beta": 1.0})
    for op, scale in itertools.product(("LOGISTIC", "TANH"), (2**-12, 2**-11)):
        yield Case(op, [dataclasses.replace(every_value(I16), scale=[scale])], [fixed(I16, 2**-15)])
    for dtype in QUANTIZED:
        yield Case("QUANTIZE", [tensor(F32, 500, reach=5)], [tensor(dtype)])
        yield Case("DEQUANTIZE", [every_value(dtype)], [plain(F32)])
    for source, target in [(I8, I8), (I8, U8), (U8, I8), (I16, I8), (I8, I16), (I16, I16)]:
        yield Case("QUANTIZE", [every_value(source)], [tensor(target)])
    for source, target in itertools.permutations((F32, I32, I64, "bool"), 2):
        yield Case("CAST", [tensor(source, 20)], [plain(target)])
    yield Case("LOGICAL_NOT", [tensor("bool", 9)], [plain("bool")])
    yield Case("FAKE_QUANT", [tensor(F32, 99)], [plain(F32)], {"min": -1.3, "max": 2.0, "numBits": 8})
    lrn = {"radius": 2, "bias": 1.5, "alpha": 0.1, "beta": 0.7}
    yield Case("LOCAL_RESPONSE_NORMALIZATION", [tensor(F32, 1, 2, 3, 9)], [plain(F32)], lrn, has_faulty_reference=True)
    complex_numbers = Tensor((tensor(F32, 9).value + 1j * tensor(F32, 9).value).astype(np.complex64))
    yield from (Case(op, [complex_numbers], [plain(F32)]) for op in ("COMPLEX_ABS", "IMAG", "REAL"))
    yield Case("RFFT2D", [tensor(F32, 2, 3, 6, reach=1), stored([4, 8])], [plain("complex64")])


def binary() -> Cases:
    def pair(dtype: str) -> list[Tensor]:
        return [tensor(dtype, 3, 20, 8), tensor(dtype, 20, 1, reach=3)]

    for op, dtype, activation in itertools.product(("ADD", "SUB", "MUL"), (F32, I32, *QUANTIZED), (0, RELU6)):
        options = {"fusedActivationFunction": activation} | ({} if op == "MUL" else {"potScaleInt16": False})
        yield Case(op, pair(dtype), [tensor(dtype, reach=7)], options)
    yield from (Case("SQUARED_DIFFERENCE", pair(dtype), [tensor(dtype, reach=30)]) for dtype in (F32, I32, I8))
    for op, dtype in itertools.product(("DIV", "FLOOR_DIV", "FLOOR_MOD"), (F32, I32)):
        yield Case(op, [tensor(dtype, 9, 3), stored([-7, 2, 3], dtype)], [plain(dtype)])
    for op, dtype in itertools.product(("MAXIMUM", "MINIMUM"), (F32, I64, I8)):
        x = tensor(dtype, 5, 4)
        yield Case(op, [x, like(x, 4)], [x])
    for op in ("EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL", "NOT_EQUAL"):
        yield from (Case(op, pair(dtype), [plain("bool")]) for dtype in (F32, I32, I8))
    yield from (Case(op, pair("bool"), [plain("bool")]) for op in ("LOGICAL_AND", "LOGICAL_OR"))
    yield from (Case(op, [tensor(F32, 9), tensor(F32, 9)], [plain(F32)]) for op in ("ADD_N", "ATAN2", "POW"))
    yield from (Case(op, [tensor(I32, 9, 3), stored([0, 2, 5])], [plain(I32)]) for op in ("BITWISE_XOR", "RIGHT_SHIFT"))


def reductions() -> Cases:
    for dtype, axes, keeps in itertools.product((F32, I8, I16), ([1, 2], [-1, 3], [0]), (False, True)):
        x, options = tensor(dtype, 3, 7, 5, 6), {"keepDims": keeps}
        yield Case("MEAN", [x, stored(axes)], [tensor(dtype, reach=2)], options)
        yield Case("SUM", [x, stored(axes)], [tensor(dtype, reach=30)], options)
        yield from (Case(op, [x, stored(axes)], [x], options) for op in ("REDUCE_MAX", "REDUCE_MIN"))
    x = tensor(U8, 2, 7, 7, 30)
    yield from (Case("MEAN", [x, stored([1, 2])], [y], {"keepDims": True}) for y in (x, tensor(U8)))
    yield from (
        Case("REDUCE_PROD", [tensor(d, 9, 3, reach=1), stored([1])], [tensor(d, reach=1)], steps=1) for d in (F32, I8)
    )
    yield from (Case(op, [tensor("bool", 9, 2), stored([1])], [plain("bool")]) for op in ("REDUCE_ALL", "REDUCE_ANY"))
    for op, dtype in itertools.product(("ARG_MAX", "ARG_MIN"), (F32, I8)):
        yield Case(op, [tensor(dtype, 4, 90, 3), stored([1])], [plain(I64)], {"outputType": 4})
    yield from (Case("TOPK_V2", [x, stored(4)], [x, plain(I32)]) for x in (tensor(F32, 3, 9), tensor(U8, 3, 200)))
    yield Case("CUMSUM", [tensor(F32, 3, 5), stored(1)], [plain(F32)], {"exclusive": True, "reverse": True})
    yield Case("UNIQUE", [tensor(I32, 60)], [plain(I32), plain(I32)])
    yield Case("BUCKETIZE", [tensor(F32, 30)], [plain(I32)], {"boundaries": [-1.0, 0.5, 2.0]})
    yield Case("SEGMENT_SUM", [tensor(F32, 4, 3), stored([0, 0, 1, 1])], [plain(F32)])
    for kind in ("MAX", "MIN", "PROD", "SUM"):
        yield Case(f"UNSORTED_SEGMENT_{kind}", [tensor(F32, 4, 3), stored([2, 0, -1, 2]), stored([3])], [plain(F32)])
    boxes = [Tensor(np.sort(tensor(F32, 20, 2, 2).value, 1).reshape(20, 4)), tensor(F32, 20), stored(30)]
    limits = [stored(0.3, F32), stored(0.1, F32)]
    yield Case("NON_MAX_SUPPRESSION_V4", boxes + limits, [plain(I32), plain(I32)])
    yield Case("NON_MAX_SUPPRESSION_V5", [*boxes, *limits, stored(0, F32)], [plain(I32), plain(F32), plain(I32)])


def arrays() -> Cases:
    for dtype in (F32, I8):
        x = tensor(dtype, 2, 4, 6, 4)
        margins = stored([[0, 0], [1, 2], [2, 0], [0, 1]])
        moves: list[tuple[str, list[Tensor], dict[str, Any]]] = [
            ("BATCH_TO_SPACE_ND", [stored([2, 1]), stored([[1, 0], [0, 2]])], {}),
            ("BROADCAST_TO", [stored([3, 2, 4, 6, 4])], {}),
            ("CONCATENATION", [like(x, 2, 4, 1, 4)], {"axis": -2}),
            ("DEPTH_TO_SPACE", [], {"blockSize": 2}),
            ("DYNAMIC_UPDATE_SLICE", [like(x, 1, 2, 3, 4), stored([1, 3, -1, 0])], {}),
            ("EXPAND_DIMS", [stored([-2])], {}),
            ("GATHER", [stored([[0, 3, 1], [2, 2, 0]])], {"axis": 2, "batchDims": 1}),
            ("GATHER_ND", [stored([[0, 3], [1, 2]])], {}),
            ("MATRIX_SET_DIAG", [like(x, 2, 4, 4)], {}),
            ("MIRROR_PAD", [margins], {"mode": 0}),
            ("MIRROR_PAD", [margins], {"mode": 1}),
            ("PACK", [x], {"valuesCount": 2, "axis": -1}),
            ("PAD", [margins], {}),
            ("PADV2", [margins, stored(like(x, 1))], {}),
            ("RESHAPE", [stored([-1, 8])], {}),
            ("RESHAPE", [], {"newShape": [3, -1]}),
            ("REVERSE_V2", [stored([2])], {}),
            ("SLICE", [stored([0, 1, 2, 0]), stored([-1, 2, -1, 3])], {}),
            ("SPACE_TO_BATCH_ND", [stored([2, 3]), stored([[1, 1], [3, 0]])], {}),
            ("SPACE_TO_DEPTH", [], {"blockSize": 2}),
            ("STRIDED_SLICE", [stored([1, -1, 1]), stored([2, 0, 9]), stored([1, -2, 2])], {"shrinkAxisMask": 1}),
            (
                "STRIDED_SLICE",
                [stored([0, 0, 1]), stored([0, 0, 3]), stored([1] * 3)],
                {"ellipsisMask": 1, "newAxisMask": 2},
            ),
            ("STRIDED_SLICE", [stored([0, 1, 2, 1]), stored([1, 2, 3, 2]), stored([1] * 4)], {"offset": True}),
            ("TILE", [stored([1, 2, 1, 3])], {}),
            ("TRANSPOSE", [stored([3, 0, 2, 1])], {}),
        ]
        yield from (Case(op, [x, *others], [like(x)], options) for op, others, options in moves)
        yield Case("SPLIT", [stored(2), x], [x] * 3, {"numSplits": 3})
        yield Case("SPLIT_V", [x, stored([1, -1]), stored(1)], [x] * 2, {"numSplits": 2})
        yield Case("UNPACK", [x], [x] * 4, {"num": 4, "axis": -1})
        yield Case("SQUEEZE", [like(x, 1, 3, 1)], [x], {"squeezeDims": [-1]})
        yield Case("SELECT", [tensor("bool", 2), x, like(x, 2, 4, 6, 4)], [x])
        yield Case("SELECT_V2", [tensor("bool", 6, 1), x, like(x, 4)], [x])
        yield Case("MATRIX_DIAG", [like(x, 2, 3)], [x])
        yield Case("FILL", [stored([2, 3]), like(x)], [x])
        yield Case("SHAPE", [x], [plain(I32)], {"outType": 2})
        yield Case("RANK", [x], [plain(I32)])
    yield Case("CONCATENATION", [tensor(U8, 30, 3), tensor(U8, 30, 4)], [tensor(U8)], {"axis": 1})
    yield Case("BITCAST", [tensor(F32, 3)], [plain(I32)])
    yield Case("BROADCAST_ARGS", [stored([3, 1]), stored([2, 1, 4])], [plain(I32)])
    yield Case("ONE_HOT", [stored([[0, 3], [-1, 9]]), stored(4), tensor(F32), tensor(F32)], [plain(F32)], {"axis": 1})
    yield Case("RANGE", [stored(9), stored(-2), stored(-3)], [plain(I32)])
    yield Case("REVERSE_SEQUENCE", [tensor(F32, 2, 5, 3), stored([2, 5])], [plain(F32)], {"seqDim": 1})
    yield Case("SCATTER_ND", [stored([[1], [3], [1]]), tensor(F32, 3, 2), stored([4, 2])], [plain(F32)])
    yield Case("SPARSE_TO_DENSE", [stored([[0, 1], [2, 0]]), stored([3, 2]), tensor(F32, 2), tensor(F32)], [plain(F32)])
    yield Case("WHERE", [tensor("bool", 3, 4)], [plain(I64)])
    for table in (stored(tensor(F32, 9, 4)), weights(I8, 9, 4), weights(I8, 9, 4, axis=0)):
        yield Case("EMBEDDING_LOOKUP", [Tensor(np.array([3, 0, 8], I32)), table], [plain(F32)])
    for op in ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"):
        yield Case(op, [stored([3, 5])], [plain(F32)], {"seed": 3, "seed2": 4})


def images() -> Cases:
    for dtype, padding in itertools.product((F32, *QUANTIZED), (SAME, VALID)):
        x = tensor(dtype, 2, 9, 8, 5)
        window = {"padding": padding, "strideH": 2, "strideW": 1, "filterHeight": 3, "filterWidth": 4}
        yield Case("AVERAGE_POOL_2D", [x], [x], window)
        yield Case("MAX_POOL_2D", [x], [x], window | {"fusedActivationFunction": RELU_N1_TO_1})
        yield from ([Case("L2_POOL_2D", [x], [x], window)] if dtype == F32 else [])
        for op, mode in itertools.product(
            ("BILINEAR", "NEAREST_NEIGHBOR"), ({}, {"alignCorners": 1}, {"halfPixelCenters": 1})
        ):
            yield Case(f"RESIZE_{op}", [x, stored([20, 5] if padding else [4, 16])], [x], mode, steps=dtype == U8)


def weights(dtype: str, *shape: int, axis: int | None = None) -> Tensor:
    w = stored(tensor(dtype, *shape, reach=0.3))
    if dtype == I8:
        w.value, w.zero_point = np.maximum(w.value, -127), 0
    if axis is not None:
        w.scale, w.axis = w.scale[0] * random.uniform(0.5, 1, shape[axis]), axis
    return w


def bias(x: Tensor, w: Tensor, size: int) -> Tensor:
    if x.value.dtype == F32:
        return stored(tensor(F32, size, reach=1))
    value = random.integers(-2000, 2000, size).astype(I64 if x.value.dtype == I16 else I32)
    return stored(Tensor(value, np.float32(x.scale[0]) * np.array(w.scale, F32)))


def layers() -> Cases:
    kinds = [(F32, F32, 0), (F32, I8, 0), (F32, I8, 1), (I8, I8, 0), (I8, I8, 1), (U8, U8, 0), (I16, I8, 1)]
    for (dtype, kind, by_channel), padding in itertools.product(kinds, (SAME, VALID)):
        x, y = tensor(dtype, 2, 9, 8, 6), [tensor(dtype, reach=8)]
        axis = 0 if by_channel else None
        strided = {"padding": padding, "strideH": 2, "strideW": 1, "fusedActivationFunction": RELU6 * padding}
        window = strided | {"dilationWFactor": 2}
        for depth in (6,) if kind == U8 or (dtype, kind) == (F32, I8) else (6, 3):
            w = weights(kind, 10, 3, 2, depth, axis=axis)
            yield Case("CONV_2D", [x, w, bias(x, w, 10)], y, window)
        if by_channel or dtype != F32 or kind == F32:
            for outputs in (6, 12):
                w = weights(kind, 1, 3, 2, outputs, axis=3 if by_channel else None)
                yield Case(
                    "DEPTHWISE_CONV_2D", [x, w, bias(x, w, outputs)], y, window | {"depthMultiplier": outputs // 6}
                )
            w = weights(kind, 5, 3, 4, 6, axis=axis)
            size = stored([2, 19, 11, 5] if padding else [2, 18, 8, 5])
            yield Case("TRANSPOSE_CONV", [size, w, x, bias(x, w, 5)], y, strided)
        w = weights(kind, 30, 6, axis=axis)
        options = {"keepNumDims": padding, "asymmetricQuantizeInputs": padding, "fusedActivationFunction": padding}
        yield Case("FULLY_CONNECTED", [x, w, bias(x, w, 30) if padding else None], y, options)
    for (dtype, kind), a, b in itertools.product([(F32, F32), (F32, I8), (I8, I8), (I16, I16)], (0, 1), (0, 1)):
        right = weights(kind, 3, 8, 8) if dtype == F32 else tensor(kind, 3, 8, 8)
        options = {"adjX": a, "adjY": b, "asymmetricQuantizeInputs": b}
        yield Case("BATCH_MATMUL", [tensor(dtype, 2, 1, 8, 8), right], [tensor(dtype, reach=40)], options)
    for padding in (SAME, VALID):
        x, w = tensor(F32, 1, 4, 5, 6, 3), weights(F32, 2, 3, 2, 3, 3)
        window = {"padding": padding, "strideD": 1, "strideH": 2, "strideW": 2}
        yield Case("CONV_3D", [x, w, bias(x, w, 3)], [x], window | {"dilationDFactor": 2})
        size = stored([1, 5, 11, 12, 3] if padding else [1, 4, 10, 12, 3])
        yield Case("CONV_3D_TRANSPOSE", [size, w, x, bias(x, w, 3)], [x], window)


def state(like: Tensor, *shape: int) -> Tensor:
    return dataclasses.replace(like, value=np.zeros(shape, like.value.dtype), is_variable=True)


def lstm_weights(x: Tensor, kind: str, is_full: bool, projected: int = 4) -> list[Tensor | None]:
    """A full one has a projection and peepholes, and no input gate."""
    inputs = [weights(kind, 6, 5) for _ in range(4)]
    peephole = I16 if x.value.dtype == I8 else kind
    all_of_them: list[Tensor | None] = [
        *inputs,
        *(weights(kind, 6, projected if is_full else 6) for _ in range(4)),
        *(weights(peephole, 6) if is_full else None for _ in range(3)),
        *(bias(x, w, 6) for w in inputs),
        *([weights(kind, projected, 6), bias(x, inputs[0], projected)] if is_full else [None, None]),
    ]
    return [None if is_full and i in (0, 4, 8, 11) else w for i, w in enumerate(all_of_them)]


def recurrent() -> Cases:
    real, tanh = plain(F32), {"fusedActivationFunction": TANH}
    for kind, flag in itertools.product((F32, I8), (False, True)):
        x, step, width = tensor(F32, 3, 3, 5), tensor(F32, 3, 5), 4 if flag else 6
        cell: dict[str, Any] = tanh | {"asymmetricQuantizeInputs": flag}
        clipped = cell | {"cellClip": 1.0, "projClip": 0.5}
        memory = [state(real, 3, width), state(real, 3, 6)]
        norms = [None if flag else stored(tensor(F32, 6)), *(stored(tensor(F32, 6, reach=1)) for _ in range(3))]
        order = {"timeMajor": flag}
        yield Case("UNIDIRECTIONAL_SEQUENCE_LSTM", [x, *lstm_weights(x, kind, flag), *memory], [real], clipped | order)
        yield Case("LSTM", [step, *lstm_weights(x, kind, flag), *memory, *norms], [real], clipped)
        both = [x, *lstm_weights(x, kind, flag), *lstm_weights(x, kind, flag), *memory, *memory, *[None] * 9]
        merged = order | {"mergeOutputs": flag}
        yield Case("BIDIRECTIONAL_SEQUENCE_LSTM", both, [real] * (2 - flag), clipped | merged)
        rnn = [weights(kind, 6, 5), weights(kind, 6, 6), bias(x, x, 6), state(real, 3, 6)]
        yield Case("RNN", [step, *rnn], [real], cell)
        yield Case("UNIDIRECTIONAL_SEQUENCE_RNN", [x, *rnn], [real], cell | order)
        if kind == F32:  # With quantised weights, LiteRT's kernel crashes or disagrees with its own one-way op.
            both = [x, *rnn, *rnn, None, None, None]
            yield Case("BIDIRECTIONAL_SEQUENCE_RNN", both, [real] * (2 - flag), cell | merged)
        filters = [weights(kind, 8, 5), weights(kind, 8, 4), bias(x, x, 4), state(real, 3, 32)]
        yield Case("SVDF", [step, *filters], [real], cell | {"rank": 2})
    for flag in (False, True):
        x, y = tensor(I8, 3, 20, 5), tensor(I8, reach=1)
        memory = [state(y, 20 if flag else 3, 6), state(fixed(I16, 2**-11), 20 if flag else 3, 6)]
        inner = [*[plain(F32)] * 4, tensor(I8, reach=1) if flag else y]
        options = tanh | {"cellClip": 8.0, "timeMajor": flag}
        # LiteRT's peepholes on integers are right only if the projection keeps the width.
        yield Case("UNIDIRECTIONAL_SEQUENCE_LSTM", [x, *lstm_weights(x, I8, flag, 6), *memory], [y], options, inner)
    step, history, times = tensor(I8, 3, 5), state(tensor(I16), 3, 32), weights(I16, 8, 4)
    filters = [weights(I8, 8, 5), times, bias(step, times, 4), history]
    yield Case("SVDF", [step, *filters], [tensor(I8, reach=1)], {"rank": 2, "fusedActivationFunction": RELU})


def cases() -> list[Case]:
    return [case for family in (unary, binary, reductions, arrays, images, layers, recurrent) for case in family()]
