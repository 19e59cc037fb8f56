"""Pretrained models, loaded by name and exported to take one input, `x`."""

import pathlib
from collections.abc import Callable
from typing import Any, NamedTuple

import huggingface_hub
import numpy as np
import tensorflow as tf
import transformers

import keras_models

VOCABULARY = 30522
WHISPER_PROMPT = [[50258, 50259, 50359, 50363]]  # Transcribe English, without timestamps.


class Source(NamedTuple):
    repository: str
    architecture: str
    spec: Any
    arguments: Callable[[Any], dict[str, Any]]


SOURCES = {
    "hub_resnet50": Source(
        "microsoft/resnet-50",
        "TFResNetForImageClassification",
        tf.TensorSpec((None, 3, 224, 224), tf.float32, "x"),
        lambda x: {"pixel_values": x},
    ),
    "distilbert": Source(
        "distilbert/distilbert-base-uncased",
        "TFDistilBertModel",
        tf.TensorSpec((None, None), tf.int32, "x"),
        lambda x: {"input_ids": x, "attention_mask": tf.cast(x != 0, tf.int32)},
    ),
    "whisper_tiny": Source(
        "openai/whisper-tiny",
        "TFWhisperForConditionalGeneration",
        tf.TensorSpec((1, 80, 3000), tf.float32, "x"),
        lambda x: {"input_features": x, "decoder_input_ids": tf.constant(WHISPER_PROMPT), "use_cache": False},
    ),
}


def export(name: str, folder: pathlib.Path) -> pathlib.Path:
    """Writes the SavedModel NAME unless it exists."""
    path = folder / name
    if not path.exists():
        source = SOURCES[name]
        model = getattr(transformers, source.architecture).from_pretrained(source.repository)
        module = tf.Module()
        module.weights = list(model.variables)
        module.serve = tf.function(lambda x: model(**source.arguments(x))[0], input_signature=[source.spec])
        tf.saved_model.save(module, path, signatures=module.serve)
    return path


def minilm() -> pathlib.Path:
    return pathlib.Path(huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))


def tokens(count: int, dtype: type = np.int32) -> Any:
    return np.random.default_rng(0).integers(1000, VOCABULARY, (1, count)).astype(dtype)


def image() -> Any:
    return np.ascontiguousarray(keras_models.images(np.random.default_rng(0), 1).transpose(0, 3, 1, 2))


def speech() -> Any:
    """The features of 30 s of a warbling tone in noise."""
    time = np.arange(30 * 16000) / 16000
    sound = np.sin(2 * np.pi * (300 * time + 40 * np.sin(time))) + np.random.default_rng(0).normal(0, 0.1, time.shape)
    return transformers.WhisperFeatureExtractor()(sound / 4, sampling_rate=16000, return_tensors="np").input_features
