#!/usr/bin/env python3
"""Checks and times SavedModels that do their own preprocessing, in graphkit and TensorFlow, in turns."""

import json
import pathlib
import statistics
import string
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

import common
import peers

ROUNDS = 5
BATCH = 256
WARM_UP_RUNS = 20

# Each with its number of values and the width of its embedding.
LOOKED_UP = {"item_id": (50_000, 32), "category": (500, 16), "country": (200, 8), "device": (10, 4)}
HASHED = {"user_id": (100_000, 32), "seller_id": (10_000, 16)}
NUMERIC = ("price", "rating", "user_age", "days_since_visit")
REGIONS = range(1000, 6000, 5)
CROSS_BINS = 20_000
WORDS = 20_000


class Served(NamedTuple):
    layers: list[Any]
    serve: Callable[[Any], Any]
    requests: list[bytes]


def zipf(rng: np.random.Generator, values: int, count: int) -> list[int]:
    """Ranks that run 5% past `values`, so that a few are out of the vocabulary."""
    weights = 1 / np.arange(1, int(1.05 * values) + 1)
    return [int(rank) for rank in rng.choice(len(weights), count, p=weights / weights.sum())]


def embedding(rows: int, width: int) -> Any:
    """Keras's own initial values are so small that the output would hardly depend on the ids."""
    layer = keras.layers.Embedding(rows, width, embeddings_initializer=keras.initializers.RandomNormal(stddev=0.5))
    layer.build()
    return layer


def dense(units: int, activation: str) -> Any:
    return keras.layers.Dense(units, activation, bias_initializer="random_normal")


def identifier(feature: str, rank: int) -> bytes:
    return f"{feature.removesuffix('_id')}_{rank}".encode()


def example(rng: np.random.Generator) -> bytes:
    message = tf.train.Example()
    features = message.features.feature
    for name, (values, _) in (LOOKED_UP | HASHED).items():
        features[name].bytes_list.value.append(identifier(name, *zipf(rng, values, 1)))
    history = zipf(rng, LOOKED_UP["item_id"][0], int(rng.integers(5, 36)))
    features["history"].bytes_list.value.extend(identifier("item_id", rank) for rank in history)
    features["region"].int64_list.value.append(int(rng.choice(REGIONS)))
    for name in NUMERIC:
        if rng.random() < 0.95:  # The rest take the default.
            features[name].float_list.value.append(rng.lognormal(3, 0.5))
    # In the order of the keys, where the last is a string and so ends in no NUL.
    return bytes(message.SerializeToString(deterministic=True))


def recommender(rng: np.random.Generator) -> Served:
    spec = {name: tf.io.FixedLenFeature([], tf.string, "") for name in LOOKED_UP | HASHED}
    spec |= {name: tf.io.FixedLenFeature([], tf.float32, 0.0) for name in NUMERIC}
    spec |= {"region": tf.io.FixedLenFeature([], tf.int64, 0), "history": tf.io.RaggedFeature(tf.string)}

    # What turns each feature into an index, and the table for that index.
    indices, tables = {}, {}
    for name, (values, width) in LOOKED_UP.items():
        vocabulary = [identifier(name, rank).decode() for rank in range(values)]
        indices[name], tables[name] = keras.layers.StringLookup(vocabulary=vocabulary), embedding(values + 1, width)
    for name, (values, width) in HASHED.items():
        indices[name], tables[name] = keras.layers.Hashing(values), embedding(values, width)
    indices["region"] = keras.layers.IntegerLookup(vocabulary=list(REGIONS))
    tables["region"] = embedding(len(REGIONS) + 1, 8)
    sample = rng.lognormal(3, 0.5, (1000, len(NUMERIC)))
    for name, column in zip(NUMERIC, sample.T, strict=True):
        deciles = np.quantile(column, np.arange(1, 10) / 10).tolist()
        indices[name], tables[name] = keras.layers.Discretization(deciles), embedding(10, 4)
    normalize = keras.layers.Normalization(mean=sample.mean(0), variance=sample.var(0))
    cross, cross_table = keras.layers.HashedCrossing(CROSS_BINS), embedding(CROSS_BINS, 16)
    mlp = keras.Sequential([dense(256, "relu"), dense(128, "relu"), dense(1, "sigmoid")])

    def serve(x: Any) -> Any:
        features = tf.io.parse_example(x, spec)
        parts = [tables[name](index(features[name])) for name, index in indices.items()]
        history = features["history"]
        items = history.with_flat_values(tables["item_id"](indices["item_id"](history.flat_values)))
        parts.append(tf.reduce_mean(items, axis=1))
        parts.append(normalize(tf.stack([features[name] for name in NUMERIC], axis=1)))
        parts.append(cross_table(cross((features["country"], features["category"]))))
        return mlp(tf.concat(parts, axis=1))

    layers = [*indices.values(), *tables.values(), normalize, cross, cross_table, mlp]
    return Served(layers, serve, [example(rng) for _ in range(BATCH)])


def sentence(rng: np.random.Generator, words: list[str]) -> bytes:
    chosen = [words[rank] for rank in zipf(rng, WORDS, int(rng.integers(20, 61)))]
    chosen = [word.capitalize() if rng.random() < 0.1 else word for word in chosen]
    text = " ".join(word + rng.choice(["", ",", ";", "'s"], p=[0.9, 0.07, 0.01, 0.02]) for word in chosen)
    return f"{text[0].upper()}{text[1:]}{rng.choice(list('.!?'))}".encode()


def text_classifier(rng: np.random.Generator) -> Served:
    letters = list(string.ascii_lowercase)
    words: dict[str, None] = {}
    while len(words) < 1.05 * WORDS:
        length = 2 + rng.poisson(0.55 * np.log1p(len(words)))  # Common words are short.
        words["".join(rng.choice(letters, length))] = None
    ranked = list(words)
    vectorize = keras.layers.TextVectorization(vocabulary=ranked[:WORDS], output_sequence_length=64)
    pooled = [embedding(vectorize.vocabulary_size(), 128), keras.layers.GlobalAveragePooling1D()]
    model = keras.Sequential([*pooled, dense(64, "relu"), dense(4, "softmax")])
    return Served([vectorize, model], lambda x: model(vectorize(x)), [sentence(rng, ranked) for _ in range(BATCH)])


MODELS = {"recommender": recommender, "text_classifier": text_classifier}


def export(name: str, folder: pathlib.Path) -> pathlib.Path:
    """Writes the SavedModel NAME and NAME.examples.npy unless they exist, and returns the first."""
    path = folder / name
    if path.exists():
        return path
    keras.utils.set_random_seed(0)
    layers, serve, requests = MODELS[name](np.random.default_rng(0))
    assert not any(request.endswith(b"\0") for request in requests), "dtype S drops trailing NUL bytes"
    np.save(folder / f"{name}.examples.npy", np.array(requests, dtype="S"))
    serve(tf.constant(requests))  # Builds the layers.
    archive = keras.export.ExportArchive()
    for layer in layers:
        archive.track(layer)
    archive.add_endpoint("serve", serve, [tf.TensorSpec((None,), tf.string, name="x")])
    archive.write_out(str(path), verbose=False)
    return path


def milliseconds(run: peers.Run) -> float:
    stamps = [time.perf_counter()]
    while len(stamps) < 4 or stamps[-1] - stamps[0] < peers.ROUND_SECONDS:
        run()
        stamps.append(time.perf_counter())
    time.sleep(0.25)  # Until its threads stop spinning.
    return 1000 * float(np.median(np.diff(stamps)))


def race(binary: pathlib.Path, model: pathlib.Path, examples: pathlib.Path, peer: peers.Run) -> list[list[float]]:
    """The milliseconds of graphkit in each round, and those of the peer."""

    def graphkit(repeats: int) -> float:
        flags = ["--threads", str(peers.THREADS), "--format", "json", "--repeat", str(repeats)]
        command: common.Command = [binary, "run", model, "--input", f"x={examples}", "--output", "output_0", *flags]
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
        return float(json.loads(output)["timing"]["median_ms"])

    for _ in range(WARM_UP_RUNS):
        peer()
    repeats = max(3, int(1000 * peers.ROUND_SECONDS / graphkit(WARM_UP_RUNS)))
    ours, theirs = [], []
    for _ in range(ROUNDS):
        ours.append(graphkit(repeats))
        theirs.append(milliseconds(peer))
    return [ours, theirs]


def measure(binary: pathlib.Path, name: str, folder: pathlib.Path) -> tuple[list[str], bool]:
    model = export(name, folder)
    examples = folder / f"{name}.examples.npy"
    x = np.load(examples)
    loaded = tf.saved_model.load(str(model))
    signature = loaded.signatures["serving_default"]
    tensor = tf.constant(x)  # Once, since graphkit's time leaves out reading its input too.

    def peer() -> Any:
        return signature(x=tensor)["output_0"].numpy()

    expected = peer()
    error, control = (
        common.error_over_tolerance(common.run_graphkit(binary, model, {"x": each}, "output_0"), expected)
        for each in (x, np.flip(x))
    )
    correct = error <= 1 < control
    timings = ["-"] * 3
    if correct:
        times = race(binary, model, examples, peer)
        timings = [*(f"{statistics.median(each):.3g}" for each in times), common.speed_up(*times)]
    return [f"{name}, batch {len(x)}", *timings, f"{error:.2f}", f"{control:.0f}"], correct


def main() -> int:
    arguments = common.parse_arguments(__doc__)
    tf.config.threading.set_intra_op_parallelism_threads(peers.THREADS)
    tf.config.threading.set_inter_op_parallelism_threads(peers.THREADS)
    results = [measure(arguments.graphdiff, name, arguments.folder) for name in MODELS]
    print(f"{common.machine()}; {peers.THREADS} threads; TensorFlow {tf.__version__}\n")
    header = ["Milliseconds", "graphkit", "TensorFlow", "Speed-up"]
    header += ["Error / tolerance", "Error / tolerance on a wrong input"]
    common.print_table(header, [row for row, _ in results])
    return 0 if all(correct for _, correct in results) else 1


if __name__ == "__main__":
    sys.exit(main())
