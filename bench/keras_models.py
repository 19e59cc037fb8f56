"""Untrained Keras models, frozen or exported, each with inputs to run it on."""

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
VOLUME_SHAPE = (48, 48, 48, 1)
SEQUENCE_LENGTH = 128


def images(rng: np.random.Generator, count: int) -> common.Floats:
    """Noise over smooth patterns, so that images differ at every scale."""
    coarse = rng.normal(size=(count, 7, 7, 3))
    smooth = np.asarray(tf.image.resize(coarse, IMAGE_SHAPE[:2]))
    return np.asarray(smooth + 0.5 * rng.normal(size=smooth.shape), dtype=np.float32)


def calibrate(model: Any, rng: np.random.Generator, examples: Any) -> None:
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
        elif hasattr(layer, "init_values"):  # ConvNeXt starts with its blocks all but switched off.
            layer.gamma.assign(rng.uniform(0.1, 0.3, layer.gamma.shape))
    model(examples, training=True)


def make(name: str, folder: pathlib.Path) -> pathlib.Path:
    """Writes NAME.pb and NAME.input.npy unless they exist, and returns the first."""
    path = folder / f"{name}.pb"
    if path.exists():
        return path
    keras.utils.set_random_seed(0)
    rng = np.random.default_rng(0)
    model = ARCHITECTURES[name](weights=None, classifier_activation=None)
    calibrate(model, rng, images(rng, 16))

    def logits(image: Any) -> Any:
        return model(image, training=False)

    traced = tf.function(logits).get_concrete_function(tf.TensorSpec((None, *IMAGE_SHAPE)))
    graph = convert_variables_to_constants_v2(traced).graph.as_graph_def()
    np.save(folder / f"{name}.input.npy", images(rng, 1))
    path.write_bytes(graph.SerializeToString())
    return path


def bert_base() -> Any:
    width, heads, vocabulary = 768, 12, 30522
    tokens = keras.Input((SEQUENCE_LENGTH,), dtype="int32")
    positions = keras.ops.cumsum(keras.ops.ones_like(tokens), axis=1)
    x = keras.layers.Embedding(vocabulary, width)(tokens) + keras.layers.Embedding(512, width)(positions)
    x = keras.layers.LayerNormalization(epsilon=1e-12)(x)
    for _ in range(12):
        attended = keras.layers.MultiHeadAttention(heads, width // heads)(x, x)
        x = keras.layers.LayerNormalization(epsilon=1e-12)(x + attended)
        transformed = keras.layers.Dense(width)(keras.layers.Dense(4 * width, activation="gelu")(x))
        x = keras.layers.LayerNormalization(epsilon=1e-12)(x + transformed)
    return keras.Model(tokens, keras.layers.Dense(16)(x[:, 0]))


def recurrent(layer: Callable[..., Any]) -> Callable[[], Any]:
    return lambda: keras.Sequential(
        [keras.Input((SEQUENCE_LENGTH, 64)), layer(256, return_sequences=True), layer(256), keras.layers.Dense(10)]
    )


def bidirectional(units: int, return_sequences: bool = False) -> Any:
    return keras.layers.Bidirectional(keras.layers.LSTM(units, return_sequences=return_sequences))


def unet_3d() -> Any:
    def block(x: Any, channels: int) -> Any:
        for _ in range(2):
            x = keras.layers.ReLU()(
                keras.layers.BatchNormalization()(keras.layers.Conv3D(channels, 3, padding="same")(x))
            )
        return x

    x = volume = keras.Input(VOLUME_SHAPE)
    skips = []
    for channels in 16, 32:
        skips.append(block(x, channels))
        x = keras.layers.MaxPool3D()(skips[-1])
    x = block(x, 64)
    for channels in 32, 16:
        x = keras.layers.Conv3DTranspose(channels, 2, strides=2)(x)
        x = block(keras.layers.Concatenate()([x, skips.pop()]), channels)
    return keras.Model(volume, keras.layers.Conv3D(2, 1)(x))


def mlp() -> Any:
    layers = [keras.layers.Dense(256, "relu"), keras.layers.Dense(128, "relu"), keras.layers.Dense(10)]
    return keras.Sequential([keras.Input((784,)), *layers])


def noise(*shape: int) -> Callable[[np.random.Generator, int], Any]:
    return lambda rng, count: rng.standard_normal((count, *shape), np.float32)


def classifier(architecture: Callable[..., Any]) -> Callable[[], Any]:
    return lambda: architecture(weights=None, classifier_activation=None, input_shape=IMAGE_SHAPE)


def pixels(rng: np.random.Generator, count: int) -> common.Floats:
    """For the models that scale their own input from 0 to 255."""
    return 128 + 50 * images(rng, count)


# Each with what makes examples for it.
EXPORTED: dict[str, tuple[Callable[[], Any], Callable[[np.random.Generator, int], Any]]] = {
    "resnet50": (classifier(keras.applications.ResNet50), images),
    "mobilenet_v2": (classifier(keras.applications.MobileNetV2), images),
    "mobilenet_v3": (classifier(keras.applications.MobileNetV3Large), pixels),
    "efficientnet_b0": (classifier(keras.applications.EfficientNetB0), pixels),
    "convnext_tiny": (classifier(keras.applications.ConvNeXtTiny), pixels),
    "bert_base": (bert_base, lambda rng, count: rng.integers(0, 30522, (count, SEQUENCE_LENGTH), np.int32)),
    "lstm": (recurrent(keras.layers.LSTM), noise(SEQUENCE_LENGTH, 64)),
    "gru": (recurrent(keras.layers.GRU), noise(SEQUENCE_LENGTH, 64)),
    "bidirectional": (recurrent(bidirectional), noise(SEQUENCE_LENGTH, 64)),
    "unet_3d": (unet_3d, noise(*VOLUME_SHAPE)),
    "mlp": (mlp, noise(784)),
}


def export(name: str, folder: pathlib.Path) -> pathlib.Path:
    """Writes the SavedModel NAME and NAME.examples.npy unless they exist, and returns the first."""
    path = folder / name
    if path.exists():
        return path
    keras.utils.set_random_seed(0)
    rng = np.random.default_rng(0)
    build, make_examples = EXPORTED[name]
    model = build()
    calibrate(model, rng, make_examples(rng, 8))
    examples = make_examples(rng, 3)
    np.save(folder / f"{name}.examples.npy", examples)
    spec = tf.TensorSpec((None, *examples.shape[1:]), examples.dtype, name="x")
    model.export(str(path), input_signature=[spec], verbose=False)
    return path
