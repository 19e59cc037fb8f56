#!/usr/bin/env python3
"""Checks that TensorFlow loads what the builder writes, and computes the same from it as graphkit."""

import pathlib
import subprocess
import sys
import tempfile

import numpy as np
import tensorflow as tf

import common

RTOL, ATOL = 1e-4, 1e-5


def run_in_tensorflow(model: pathlib.Path, x: common.Floats) -> dict[str, common.Floats]:
    """By each loader that takes this kind of model."""
    results = {}
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        if model.suffix == ".pb":
            loader = "import_graph_def"
            tf.import_graph_def(tf.compat.v1.GraphDef.FromString(model.read_bytes()), name="")
        elif model.suffix == ".meta":
            loader = "import_meta_graph"
            tf.compat.v1.train.import_meta_graph(str(model)).restore(session, str(model.with_suffix("")))
        else:
            loader = "compat.v1.saved_model.load"
            tf.compat.v1.saved_model.load(session, ["serve"], str(model))
        results[loader] = session.run("y:0", {"x:0": x})
    if model.is_dir():
        loaded = tf.saved_model.load(str(model))
        results["saved_model.load"] = loaded.signatures["serving_default"](x=tf.constant(x))["y"].numpy()
    return results


def main() -> int:
    binary = common.parse_arguments(__doc__).graphdiff
    rows, passed = [], True
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        subprocess.run([binary.with_name("bench_built_models"), folder], check=True)
        for model in [folder / f"{flow}{kind}" for flow in ("v1", "v2") for kind in (".pb", ".meta", "_saved")]:
            errors: dict[str, float] = {}
            for batch in (1, 3):  # One for each branch.
                x = np.random.default_rng(batch).standard_normal((batch, 8, 8, 3), np.float32)
                ours = common.run_graphkit(binary, model, {"x": x}, "y")
                for loader, theirs in run_in_tensorflow(model, x).items():
                    errors[loader] = max(errors.get(loader, 0), common.error_over_tolerance(ours, theirs, RTOL, ATOL))
            rows += [[model.name, loader, f"{error:.2f}"] for loader, error in errors.items()]
            passed = passed and max(errors.values()) <= 1
    common.print_table(["Model", "TensorFlow's loader", "Error / tolerance"], rows)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
