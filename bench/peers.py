#!/usr/bin/env python3
"""One peer with one model, in a process of its own so that no other's threads or memory count.

Usage: peers.py PEER FOLDER, with a folder from cases.py. It saves its result there, prints the seconds from after its
import to that result, and then for each line that it reads prints the milliseconds of a run.
"""

import functools
import importlib
import os
import pathlib
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

THREADS = 2
ROUND_SECONDS = 0.3

Inputs = dict[str, Any]
Run = Callable[[], Any]


def open_session(graph_def: Any, inter_op_threads: int = 1) -> Any:
    import tensorflow as tf

    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="")
    config = tf.compat.v1.ConfigProto(
        intra_op_parallelism_threads=THREADS,
        inter_op_parallelism_threads=inter_op_threads,
        use_per_session_threads=True,
    )
    return tf.compat.v1.Session(graph=graph, config=config)


def tensorflow(tf: Any, folder: pathlib.Path, inputs: Inputs) -> Run:
    session = open_session(tf.compat.v1.GraphDef.FromString((folder / "frozen.pb").read_bytes()))
    return lambda: session.run("Identity:0", {"x:0": inputs["x"]})


def openvino(ov: Any, folder: pathlib.Path, inputs: Inputs) -> Run:
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": THREADS, "ENABLE_HYPER_THREADING": True}
    request = ov.Core().compile_model(folder / "model.xml", "CPU", settings).create_infer_request()
    return lambda: request.infer([inputs["x"]], share_inputs=True, share_outputs=True)[0]


def onnxruntime(ort: Any, folder: pathlib.Path, inputs: Inputs) -> Run:
    options = ort.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = ort.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])
    return lambda: session.run(None, inputs)[0]


def litert(kernels: str, module: Any, folder: pathlib.Path, inputs: Inputs) -> Run:
    resolver = module.OpResolverType[kernels]
    model = module.Interpreter(
        str(folder / "model.tflite"), num_threads=THREADS, experimental_op_resolver_type=resolver
    )
    model.allocate_tensors()
    source, result = model.get_input_details()[0]["index"], model.get_output_details()[0]["index"]

    def run() -> Any:
        model.set_tensor(source, inputs["x"])
        model.invoke()
        return model.get_tensor(result)

    return run


# Each with its module.
PEERS: dict[str, tuple[str, Callable[[Any, pathlib.Path, Inputs], Run]]] = {
    "TensorFlow": ("tensorflow", tensorflow),
    "TensorFlow with oneDNN": ("tensorflow", tensorflow),
    "OpenVINO": ("openvino", openvino),
    "ONNX Runtime": ("onnxruntime", onnxruntime),
    "LiteRT": ("ai_edge_litert.interpreter", functools.partial(litert, "AUTO")),  # Which is XNNPACK.
    "LiteRT's reference": ("ai_edge_litert.interpreter", functools.partial(litert, "BUILTIN_REF")),
}


def main() -> None:
    peer, folder = sys.argv[1], pathlib.Path(sys.argv[2])
    os.environ["TF_ENABLE_ONEDNN_OPTS"] = str(int("oneDNN" in peer))
    module_name, load = PEERS[peer]
    module = importlib.import_module(module_name)
    inputs = {file.stem: np.load(file) for file in (folder / "inputs").iterdir()}
    start = time.perf_counter()
    run = load(module, folder, inputs)
    result = run()
    seconds = time.perf_counter() - start
    np.save(folder / f"{peer}.npy", result)
    print(seconds, flush=True)
    for _ in sys.stdin:
        stamps = [time.perf_counter()]
        while len(stamps) < 3 or stamps[-1] - stamps[0] < ROUND_SECONDS:
            run()
            stamps.append(time.perf_counter())
        print(1000 * statistics.median(np.diff(stamps)), flush=True)


if __name__ == "__main__":
    main()
