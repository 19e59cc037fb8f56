"""Models in other packages' objects, and recordings of their runs."""

from collections import OrderedDict

import keras
import numpy as np
import onnx
import pytest
import tensorflow as tf
import torch
from graphs import FLIPPED, ONNX, TFLITE, V1
from tensorflow.core.protobuf import saved_model_pb2

import graphkit

IMAGE = np.random.default_rng(0).uniform(-1, 1, (2, 8, 8, 1)).astype(np.float32)
PLANES = IMAGE.transpose(0, 3, 1, 2)


def test_messages_and_graphs():
    assert graphkit.compare(onnx.load(ONNX), ONNX).equal
    graphkit.load(V1).save("v1.pb")
    with open("v1.pb", "rb") as file:  # noqa: PTH123
        graph_def = tf.compat.v1.GraphDef.FromString(file.read())
    assert graphkit.compare(graph_def, V1).equal
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="")
    assert graphkit.compare(graph, V1).equal
    assert graphkit.load(tf.compat.v1.GraphDef()).nodes == {}


def test_a_function_brings_the_weights_that_it_captures():
    weight = tf.Variable([1.0, 2.0])
    function = tf.function(lambda x: {"y": x * weight}, input_signature=[tf.TensorSpec([2], name="x")])
    before = graphkit.load(function.get_concrete_function())
    assert graphkit.Session(before).run(tf.constant([3.0, 4.0]))["y"].tolist() == [3, 8]
    assert graphkit.compare(before, function).equal
    weight.assign([1.0, 5.0])
    assert not graphkit.compare(before, function).equal
    with pytest.raises(TypeError, match="captures"):
        graphkit.load(function.get_concrete_function().graph)


def test_objects_that_lack_their_weights_or_their_code_are_refused():
    module = tf.Module()
    module.weight = tf.Variable(1.0)
    for source in module, saved_model_pb2.SavedModel():
        with pytest.raises(TypeError):
            graphkit.load(source)


def test_a_keras_model_is_compared_with_its_conversion(capsys):
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [keras.Input((8, 8, 1)), keras.layers.Conv2D(4, 3, activation="relu"), keras.layers.Dense(3)]
    )
    [result] = graphkit.Session(model).run(IMAGE).values()
    assert capsys.readouterr().out == ""
    np.testing.assert_allclose(result, model(IMAGE), atol=1e-5)
    converted = tf.lite.TFLiteConverter.from_keras_model(model).convert()
    assert graphkit.compare(model, converted, run=True).agree
    model.layers[0].bias.assign([0, 0, 1, 0])
    assert not graphkit.compare(model, converted, run=True).agree


@pytest.mark.parametrize(("model", "x"), [(ONNX, PLANES), (TFLITE, IMAGE)])
def test_a_recording_shows_where_a_model_parts_from_a_runtime(model, x):
    recording = graphkit.record(model, {"image": x})
    assert len(recording) > len(graphkit.record(model, x, inner=False)) == 4
    assert graphkit.compare(model, recording, run=True).agree
    recording.save("dump.npz")
    diff = graphkit.compare(FLIPPED, "dump.npz", run=True)
    assert not diff.agree
    assert "depthwise" in diff.causes[0].name


def test_a_module_is_recorded_as_in_inference_and_left_as_it_was():
    nn = torch.nn
    torch.manual_seed(0)
    module = nn.Sequential(nn.Linear(4, 6), nn.ReLU(inplace=True), nn.Dropout(), nn.Linear(6, 3))
    x = np.random.default_rng(0).uniform(-1, 1, (5, 4))
    recording = graphkit.record(module, x)
    assert module.training
    assert (recording["0"] < 0).any()

    def conversion(activation):
        arrays = [onnx.numpy_helper.from_array(value.numpy(), name) for name, value in module.state_dict().items()]
        nodes = [
            onnx.helper.make_node("Gemm", ["x", "0.weight", "0.bias"], ["sums"], transB=1),
            onnx.helper.make_node(activation, ["sums"], ["hidden"]),
            onnx.helper.make_node("Gemm", ["hidden", "3.weight", "3.bias"], ["y"], transB=1),
        ]
        ends = [[onnx.helper.make_tensor_value_info(name, 1, [None, size])] for name, size in [("x", 4), ("y", 3)]]
        return onnx.helper.make_model(onnx.helper.make_graph(nodes, "net", *ends, arrays))

    diff = graphkit.compare(conversion("Relu"), recording, run=True)
    assert (diff.agree, diff.warnings) == (True, [])
    assert graphkit.compare(conversion("Tanh"), recording, run=True).causes[0].op == "Tanh"
    ending = graphkit.record(nn.Sequential(OrderedDict(body=module, output=nn.Identity(), last=nn.Softmax(1))), x)
    assert not graphkit.compare(conversion("Relu"), ending, run=True).agree


class SumAndDifference(torch.nn.Module):
    def forward(self, a, b):
        return a + b, a - b


@pytest.mark.parametrize(
    ("inputs", "outputs", "agree"),
    [("xy", "sd", True), ("yx", "sd", False), ("xy", "ds", False), ("xy", "s", False)],
)
def test_swapped_or_lost_ends_of_a_module_do_not_agree(inputs, outputs, agree):
    nodes = [onnx.helper.make_node(op, ["x", "y"], [name]) for op, name in [("Add", "s"), ("Sub", "d")]]
    ends = [[onnx.helper.make_tensor_value_info(name, 1, [8]) for name in end] for end in (inputs, outputs)]
    model = onnx.helper.make_model(onnx.helper.make_graph(nodes, "net", *ends))
    a, b = np.random.default_rng(0).uniform(-1, 1, (2, 8))
    for given in (a, b), {"b": b, "a": a}:
        graphkit.record(SumAndDifference(), given).save("dump.npz")
        assert graphkit.compare(model, "dump.npz", run=True).agree == agree


def test_a_signature_is_paired_with_a_module_by_names_or_numbers_and_never_by_a_guess():
    class Multiples(torch.nn.Module):
        def forward(self, x, b):
            return [x * (i + 1) - b for i in range(11)]

    def agrees(function):
        concrete = tf.function(function).get_concrete_function(*[tf.TensorSpec([8])] * 2)
        return graphkit.compare(concrete, recording, run=True).agree

    recording = graphkit.record(Multiples(), tuple(np.random.default_rng(0).uniform(-1, 1, (2, 8))))
    assert agrees(lambda x, b: [x * (i + 1) - b for i in range(11)])
    assert not agrees(lambda x, b: [b * (i + 1) - x for i in range(11)])
    with pytest.raises(graphkit.Error, match="pairs="):
        agrees(lambda q, p: [p * (i + 1) - q for i in range(11)])


def test_a_recording_from_litert_goes_by_the_keys_of_the_signature():
    def converted(function):
        concrete = tf.function(function).get_concrete_function(tf.TensorSpec([8]))
        tf.saved_model.save(tf.Module(), "saved", concrete)
        return tf.lite.TFLiteConverter.from_saved_model("saved").convert()

    original = converted(lambda x: {"boxes": tf.sin(x), "scores": tf.cos(x)})
    recording = graphkit.record(original, np.linspace(0, 1, 8))
    assert graphkit.compare(original, recording, run=True).agree
    swapped = converted(lambda x: {"scores": tf.sin(x), "zones": tf.cos(x)})
    assert not graphkit.compare(swapped, recording, run=True).agree
