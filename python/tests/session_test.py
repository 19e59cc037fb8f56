import concurrent.futures
import itertools

import ml_dtypes
import numpy as np
import pytest
import torch
from graphs import TFLITE, V2, endless_loop, node, unary

import graphkit
from graphkit import errors

DTYPES = {
    "bool": "BOOL",
    "int8": "INT8",
    "uint16": "UINT16",
    "int64": "INT64",
    "float16": "HALF",
    "float64": "DOUBLE",
    "complex64": "COMPLEX64",
}


def through(value, dtype="DT_FLOAT"):
    return graphkit.Session(unary("Identity", dtype)).run(value)["y"]


def test_a_model_gives_what_its_own_runtime_gave():
    session = graphkit.Session(TFLITE)
    image, scores = np.load("testdata/formats/image.npy"), np.load("testdata/formats/scores.npy")
    for inputs in {"image": image}, image, image.astype(np.float64), image.tolist(), {"serving_default_image:0": image}:
        np.testing.assert_allclose(session.run(inputs)["scores"], scores, rtol=1e-5)


def test_inner_tensors_can_be_fed_and_fetched():
    session = graphkit.Session(V2)
    inner = session.run([[5.1, 3.5, 1.4, 0.2]], ["dense_1", "probabilities"])
    assert np.array_equal(session.run({"dense_1": inner["dense_1"]})["probabilities"], inner["probabilities"])


@pytest.mark.parametrize("dtype", DTYPES)
def test_dtypes_come_back_as_they_went(dtype):
    x = np.arange(6).reshape(2, 3).astype(dtype)
    y = through(x, f"DT_{DTYPES[dtype]}")
    assert y.dtype == x.dtype
    assert np.array_equal(y, x)


def odd_arrays():
    x = np.arange(24, dtype=np.float32).reshape(2, 3, 2, 2)
    unaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(x.shape)
    packed = np.zeros(x.shape, [("flag", "u1"), ("value", "f4")])
    packed["value"] = x
    return [
        x.T,
        x[::-1, :, ::-1],
        x[:0],
        np.broadcast_to(x[:1], x.shape),
        x.astype(">f4"),
        unaligned,
        packed["value"],
        x.astype(np.float64)[:, ::-2],
    ]


@pytest.mark.parametrize("x", [*odd_arrays(), np.float32(3), np.array(3, np.float32)])
def test_any_arrangement_is_read(x):
    y = through(x)
    assert y.shape == x.shape
    assert np.array_equal(y, x)
    assert y.flags.writeable
    assert not np.shares_memory(y, x)


def test_other_arrays_come_by_dlpack():
    x = torch.arange(6.0).reshape(2, 3).T
    assert np.array_equal(through(x), x)
    assert np.array_equal(through(x.clone().requires_grad_()), x)
    for brain in x.bfloat16(), x.numpy().astype(ml_dtypes.bfloat16):
        y = through(brain, "DT_BFLOAT16")
        assert y.dtype == np.float32
        assert np.array_equal(y, x)


def test_pytorchs_lazy_and_unusual_tensors_are_not_misread():
    z = torch.tensor([1 + 2j])
    assert through(z.conj(), "DT_COMPLEX64").tolist() == [1 - 2j]
    assert through(z.conj().imag).tolist() == [-2]
    for x in torch.eye(2).to_sparse(), torch.zeros(2, device="meta"):
        with pytest.raises(TypeError, match="dense array"):
            through(x)


def test_integers_must_fit():
    assert through([np.int64(127)], "DT_INT8").tolist() == [127]
    for x in [128], [np.int64(128)], [np.array([-129])]:
        with pytest.raises(ValueError, match="do not fit in int8"):
            through(x, "DT_INT8")


def test_strings_come_back_as_bytes():
    for words in ["é", b"\xff\0"], np.array(["é", b"\xff\0"], object):
        assert through(words, "DT_STRING").tolist() == ["é".encode(), b"\xff\0"]
    assert through(np.array([["a"], ["bc"]]), "DT_STRING").tolist() == [[b"a"], [b"bc"]]
    assert through(b"one", "DT_STRING").item() == b"one"
    assert through([], "DT_STRING").shape == (0,)


def test_a_variable_does_not_follow_the_array_that_it_was_set_from():
    kind = {"dtype": "type: DT_FLOAT"}
    graph = (
        node("x", "Placeholder", **kind)
        + node("v", "VarHandleOp", shape="shape { unknown_rank: true }", shared_name='s: "v"', **kind)
        + node("set", "AssignVariableOp", "v", "x", **kind)
        + node("after", "ReadVariableOp", "v", "^set", **kind)
        + node("now", "ReadVariableOp", "v", **kind)
    )
    session = graphkit.Session(graph.encode())
    x = np.ones(1000, np.float32)
    session.run({"x": x}, "after")["after"][:] = 2
    x[:] = 3
    assert (session.run(None, "now")["now"] == 1).all()
    with pytest.raises(errors.InvalidError, match="no elements"):
        session.run(None, "v")


@pytest.mark.parametrize(
    ("inputs", "error", "message"),
    [
        ({}, ValueError, "features"),
        ({"featuers": np.zeros((1, 4))}, ValueError, 'did you mean "features"'),
        ({"features": np.zeros((1, 5))}, ValueError, r"\[1,5\]"),
        ({"features": np.zeros((1, 4), np.int8)}, ValueError, "int8"),
        ({"features": [[1, 2], [3]]}, ValueError, "features"),
        ({"features": [[1, "2"]]}, TypeError, "mixes strings"),
        ({"features": None}, TypeError, "numbers or strings"),
        ({"features": np.zeros((1, 4), "datetime64[s]")}, TypeError, "datetime"),
        ({"features": np.zeros((1, 4), np.longdouble)}, TypeError, "float128"),
        ({"features": np.zeros((1, 4)), "features:0": np.zeros((1, 4))}, ValueError, "twice"),
        ({3: 4}, TypeError, "must be a str"),
        ({"features": np.broadcast_to(np.float32(1), (1 << 40, 4))}, MemoryError, "memory"),
    ],
)
def test_bad_inputs_are_named(inputs, error, message):
    with pytest.raises(error, match=message):
        graphkit.Session(V2).run(inputs)


def test_limits_end_a_run():
    with pytest.raises(TimeoutError):
        graphkit.Session(endless_loop()).run(1.0, timeout=0.05)
    with pytest.raises(errors.OutOfMemoryError):
        graphkit.Session(unary("Neg"), max_memory=1000).run(np.zeros(1000))
    with pytest.raises(NotImplementedError, match="Mystery"):
        graphkit.Session(unary("Mystery")).run(1.0)


def test_threads_share_a_session():
    session = graphkit.Session(unary("Neg"))
    arrays = [np.full(50_000 + i % 3, i, np.float32) for i in range(60)]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for x, outputs in zip(arrays, pool.map(session.run, arrays), strict=True):
            assert np.array_equal(outputs["y"], -x)


def test_a_run_releases_the_gil():
    session = graphkit.Session(endless_loop())
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        endless = pool.submit(session.run, 1.0, timeout=2)
        while not (endless.running() or endless.done()):
            pass
        for _ in range(100):
            assert np.isnan(session.run(np.nan)["y"])
        assert not endless.done()


@pytest.mark.parametrize("x", odd_arrays())
def test_layouts_are_numpys_transposes(x):
    assert np.array_equal(graphkit.nhwc_to_nchw(x), x.transpose(0, 3, 1, 2))
    assert np.array_equal(graphkit.nchw_to_nhwc(x), x.transpose(0, 2, 3, 1))
    assert np.array_equal(graphkit.convert_layout(x, "hwio", "oihw"), x.transpose(3, 2, 0, 1))


def test_channels_go_into_vectors_and_back():
    for spatial, lanes in itertools.product([(2, 3), (2, 3, 2)], [4, 32]):
        x = np.random.default_rng(0).integers(-99, 99, (2, *spatial, 64), np.int8)
        vectors = graphkit.nhwc_to_nchw_vect_c(x, lanes=lanes)
        assert np.array_equal(vectors, np.moveaxis(x.reshape(*x.shape[:-1], -1, lanes), -2, 1))
        assert np.array_equal(graphkit.nchw_vect_c_to_nhwc(vectors), x)
    for lanes in 0, -4, 5:
        with pytest.raises(ValueError, match="lanes"):
            graphkit.nhwc_to_nchw_vect_c(x, lanes=lanes)
