import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from graphs import FLIPPED, ONNX, TFLITE, V1, V2, node, unary

import graphkit
from graphkit import errors

EXPORTED, RETRAINED = "testdata/keras/exported", "testdata/keras/retrained"


def graphdiff(*arguments):
    return subprocess.run([Path(sys.executable).with_name("graphdiff"), *arguments], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("a", "b", "options", "flags"),
    [
        (V1, V2, {}, []),
        (V1, V2, {"ignore": "names", "weight_atol": 0.5}, ["--ignore=names", "--weight-atol=0.5"]),
        (EXPORTED, RETRAINED, {"ignore": ["weights"]}, ["--ignore=weights"]),
        (EXPORTED, RETRAINED, {"only": "served"}, ["--only=served"]),
        (TFLITE, FLIPPED, {"run": True, "seed": 7, "trials": 2}, ["--run", "--seed=7", "--trials=2"]),
        (
            TFLITE,
            ONNX,
            {"run": True, "min_snr": 60, "ranges": {"image": (0, 9)}},
            ["--run", "--min-snr=60", "--range=image=0,9"],
        ),
    ],
)
def test_reports_are_those_of_the_command(a, b, options, flags):
    diff = graphkit.compare(a, b, **options)
    printed = graphdiff(a, b, *flags)
    assert diff.to_text() == printed.stdout
    assert (diff.agree if options.get("run") else diff.equal) == (printed.returncode == 0)
    assert diff.to_dict() == json.loads(graphdiff(a, b, *flags, "--format=json").stdout)
    assert diff.to_markdown() == graphdiff(a, b, *flags, "--format=markdown").stdout
    assert diff.to_html() == graphdiff(a, b, *flags, "--format=html").stdout


def test_a_diff_has_layers_outputs_and_causes():
    assert [(layer.name, layer.change) for layer in graphkit.compare(V1, V2).layers][:2] == [
        ("dense", "added"),
        ("dense_1", "changed"),
    ]
    diff = graphkit.compare(TFLITE, FLIPPED, run=True)
    assert [(output.name, output.agrees) for output in diff.outputs] == [("scores", False)]
    assert "flipped along axes 2 and 3" in diff.causes[0].hints[0]
    assert graphkit.compare(V1, V1, run=True).outputs[0].snr == np.inf


def test_nothing_that_was_not_shown_reads_as_a_pass():
    diff = graphkit.compare(V1, V2)
    with pytest.raises(TypeError, match="neither true nor false"):
        bool(diff)
    with pytest.raises(ValueError, match="run=True"):
        _ = diff.agree
    with pytest.raises(TypeError, match="rtol needs run=True"):
        graphkit.compare(V1, V2, rtol=1)
    with pytest.raises(errors.NoVerdictError):
        graphkit.compare(V1, V2, ignore_nodes=".")
    with pytest.raises(errors.NoVerdictError, match="Mystery") as raised:
        graphkit.compare(unary("Mystery"), unary("Mystery"), run=True, shapes={"x": [2]})
    assert not raised.value.diff.equal


@pytest.mark.parametrize("old, new", [(EXPORTED, RETRAINED), (ONNX, FLIPPED)])
def test_a_loaded_model_outlives_a_change_to_its_files(old, new):
    copy = shutil.copytree if Path(old).is_dir() else shutil.copyfile
    copy(old, "model")
    loaded = graphkit.load("model")
    copy(new, "model", **({"dirs_exist_ok": True} if Path(old).is_dir() else {}))
    assert not graphkit.compare(loaded, "model").equal
    assert graphkit.compare(loaded, old).equal
    loaded.save("saved")
    assert graphkit.compare("saved", old).equal


def test_data_comes_as_rows_or_as_samples():
    images = np.random.default_rng(0).uniform(-1, 1, (5, 8, 8, 1))
    for data in images, {"image": images}, iter(images), [{"image": image} for image in images]:
        run = graphkit.compare(TFLITE, FLIPPED, run=True, data=data).to_dict()["run"]
        assert (run["samples"], run["differing_samples"]) == (5, 5)
    with pytest.raises(graphkit.Error):
        graphkit.compare(TFLITE, ONNX, run=True, data=[])


def test_an_exception_of_the_data_comes_through():
    def samples():
        yield np.zeros((8, 8, 1), np.float32)
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        graphkit.compare(TFLITE, ONNX, run=True, data=samples())


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"ignore": ["wieghts"]}, ValueError, "ignore takes names"),
        ({"ignor": "names"}, TypeError, "did you mean 'ignore'"),
        ({"only": "everything"}, ValueError, "only takes"),
        ({"ignore_nodes": "("}, ValueError, r"\("),
        ({"weight_rtol": float("nan")}, ValueError, "at least 0"),
        ({"trials": 0}, ValueError, "at least one trial"),
        ({"trials": "3"}, TypeError, "trials cannot be '3'"),
        ({"seed": -1}, TypeError, "seed cannot be -1"),
        ({"rtol": -1.0}, ValueError, "tolerance"),
        ({"shapes": {"features": [-5, 4]}}, ValueError, "features"),
        ({"timeout": 0}, ValueError, "positive"),
        ({"b_with": {"device": "tpu"}}, graphkit.Error, "not a device"),
    ],
)
def test_bad_options_are_named(options, error, message):
    with pytest.raises(error, match=message):
        graphkit.compare(V1, V2, run=True, **options)


def test_a_model_is_a_path_or_bytes():
    assert graphkit.compare(Path(ONNX), Path(ONNX).read_bytes()).equal
    assert graphkit.load(V1).hash() == graphdiff("hash", V1).stdout.split()[0]
    assert graphkit.load(TFLITE).inputs == {"image": ("float32", (None, 8, 8, 1))}
    with pytest.raises(FileNotFoundError, match="nowhere"):
        graphkit.load("nowhere")
    with pytest.raises(ValueError, match="null byte"):
        graphkit.load(V1 + "\0")
    with pytest.raises(errors.InvalidError):
        graphkit.load(Path(ONNX).read_bytes()[:-9])
    with pytest.raises(TypeError, match="cannot be of type int"):
        graphkit.load(3)


def test_names_stay_text_in_a_notebook():
    evil = node(r"\"><script>alert(1)</script>\377", "NoOp").encode()
    frame = graphkit.compare(evil, unary("Neg"))._repr_html_()
    assert frame.count("<") == 2
    assert 'sandbox="allow-scripts"' in frame
    assert list(graphkit.load(evil).nodes) == ['"><script>alert(1)</script>\udcff']
