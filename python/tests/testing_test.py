import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import tensorflow as tf
from graphs import FLIPPED, ONNX, TFLITE, V1, V2

from graphkit import errors, testing


def test_a_failure_prints_the_report():
    testing.assert_equal_graph(V1, V1)
    with pytest.raises(AssertionError, match="Relu -> Tanh"):
        testing.assert_equal_graph(V2, V1)
    testing.assert_computes_same(ONNX, TFLITE)
    with pytest.raises(AssertionError, match="flipped along axes"):
        testing.assert_computes_same(FLIPPED, TFLITE)


def test_ops_are_asserted_by_presence_count_or_node():
    for ops in "Tanh", ["Relu", "Tanh"], {"MatMul": 3, "Elu": 0, "dense_1/activation": "Tanh"}:
        testing.assert_has_ops(V2, ops)
    for ops, message in [
        (["Elu"], "no node is 'Elu'"),
        ({"MatMul": 2}, "is 3, not 2"),
        ({"dense_1/activation": "Relu"}, "is 'Tanh', not 'Relu'"),
        ({"matmul": 0}, "is spelt 'MatMul'"),
        ({"nowhere": "Relu"}, "no node 'nowhere'"),
    ]:
        with pytest.raises(AssertionError, match=message):
            testing.assert_has_ops(V2, ops)


def graph_def(value=1.0, name="c", device="", table="t"):
    with tf.Graph().as_default() as graph, tf.device(device):
        tf.constant(value, name=name)
        tf.raw_ops.HashTableV2(key_dtype=tf.int64, value_dtype=tf.int64, shared_name=table)
    return graph.as_graph_def()


def passes(assertion, *arguments, **keywords):
    try:
        assertion(*arguments, **keywords)
    except AssertionError:
        return False
    return True


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ({}, {}),
        ({}, {"value": 2.0}),
        ({}, {"name": "d"}),
        ({}, {"device": "/cpu:0"}),
        ({"table": "hash_table_1a"}, {"table": "hash_table_2b"}),
        ({"value": f"_temp_{'a' * 32}/part"}, {"value": f"_temp_{'b' * 32}/part"}),
    ],
)
def test_the_verdict_on_graph_defs_is_tensorflows(a, b):
    def verdict(assertion, **flags):
        return passes(assertion, expected=graph_def(**a), actual=graph_def(**b), **flags)

    assert verdict(testing.assert_equal_graph_def) == verdict(tf.test.assert_equal_graph_def)
    flags = {"checkpoint_v2": False, "hash_table_shared_name": False}
    assert verdict(testing.assert_equal_graph_def, **flags) == verdict(
        tf.compat.v1.test.assert_equal_graph_def, **flags
    )


def pytest_on(test, *flags):
    Path("model_test.py").write_text(textwrap.dedent(test))
    return subprocess.run(
        [sys.executable, "-B", "-m", "pytest", "model_test.py", *flags], capture_output=True, text=True
    )


@pytest.mark.parametrize(
    ("old", "new", "golden"),
    [
        (V1, V2, "model_test.test_it.pbtxt"),
        (ONNX, FLIPPED, "model_test.test_it.onnx"),
        ("testdata/keras/exported", "testdata/keras/retrained", "model_test.test_it/variables/variables.index"),
    ],
)
def test_golden_models_change_only_on_request(old, new, golden):
    before, after = (f"def test_it(golden_model): golden_model.assert_equal_graph({model!r})" for model in (old, new))
    assert "There is no golden model" in pytest_on(before).stdout
    assert pytest_on(before, "--update-golden-models").returncode == 0
    assert Path("goldens", golden).is_file()
    assert pytest_on(before).returncode == 0
    failed = pytest_on(after, "--graphkit-pages=pages")
    assert failed.returncode == 1
    [page] = Path("pages").resolve().iterdir()
    assert f"The page is {page}" in failed.stdout
    assert page.read_text().lower().startswith("<!doctype html>")
    assert pytest_on(after, "--update-golden-models").returncode == 0
    assert pytest_on(after).returncode == 0


def test_a_check_that_cannot_be_made_leaves_the_golden_model_alone():
    testing.Golden("it", update=True).assert_equal_graph(V1)
    with pytest.raises(errors.NoVerdictError, match="nowhere"):
        testing.Golden("it", update=True).assert_computes_same(V2, outputs="nowhere")
    testing.assert_equal_graph("it.pbtxt", V1)


def test_two_models_cannot_share_a_golden_one():
    test = (
        f"def test_it(golden_model): golden_model.assert_equal_graph({V1!r}); golden_model.assert_equal_graph({V2!r})"
    )
    assert "give this one a name" in pytest_on(test, "--update-golden-models").stdout


def test_the_plugin_imports_nothing_heavy():
    assert pytest_on("import sys\ndef test_it(): assert 'numpy' not in sys.modules").returncode == 0
