"""Frozen Keras models, each with an input to run it on."""

import pathlib
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

import common

ARCHITECTURES: dict[str, Callable[..., Any]] = {
    "resnet50": keras.applications.ResNet50,
    "mobilenet_v2": keras.applications.MobileNetV2,
}
IMAGE_SHAPE = (224, 224, 3)


def images(rng: np.random.Generator, count: int) -> common.Floats:
    """Noise over smooth patterns, so that images differ at every scale."""
    coarse = rng.normal(size=(count, 7, 7, 3))
    smooth = np.asarray(tf.image.resize(coarse, IMAGE_SHAPE[:2]))
    return np.asarray(smooth + 0.5 * rng.normal(size=smooth.shape), dtype=np.float32)


def calibrate(model: Any, rng: np.random.Generator) -> None:
    """Gives an untrained model the batch-norm statistics of its own activations.

    Without them the signal fades or explodes, and the output hardly depends on
    the input or the weights. Scales, offsets and biases are varied too, so that
    a mistake in folding any of them shows.
    """
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
            layer.gamma.assign(rng.uniform(0.25, 0.75, layer.gamma.shape))
            layer.beta.assign(rng.normal(0.3, 0.2, layer.beta.shape))
        elif getattr(layer, "bias", None) is not None:
            layer.bias.assign(rng.normal(0, 0.1, layer.bias.shape))
    model(images(rng, 16), training=True)


def make(name: str, folder: pathlib.Path) -> pathlib.Path:
    """Writes NAME.pb and NAME.input.npy unless they exist, and returns the first."""
    path = folder / f"{name}.pb"
    if path.exists():
        return path
    keras.utils.set_random_seed(0)
    rng = np.random.default_rng(0)
    model = ARCHITECTURES[name](weights=None, classifier_activation=None)
    calibrate(model, rng)

    def logits(image: Any) -> Any:
        return model(image, training=False)

    traced = tf.function(logits).get_concrete_function(tf.TensorSpec((None, *IMAGE_SHAPE)))
    graph = convert_variables_to_constants_v2(traced).graph.as_graph_def()
    np.save(folder / f"{name}.input.npy", images(rng, 1))
    path.write_bytes(graph.SerializeToString())
    return path
