#!/usr/bin/env python3
"""One peer with one model, in a process of its own so that no other's threads or memory count.

Usage: peers.py PEER FOLDER, where convert() has filled the folder. It saves its result there, prints the seconds from
after its import to that result, and then for each line that it reads prints the milliseconds of a run.
"""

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
ROUND_SECONDS = 0.6

Run = Callable[[], Any]


def convert(saved_model: pathlib.Path, x: Any, folder: pathlib.Path) -> None:
    """Gives each peer its fastest form of the model: frozen, in its own format, and with the shape of `x`."""
    import openvino
    import tensorflow as tf
    import tf2onnx
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    folder.mkdir(exist_ok=True)
    loaded = tf.saved_model.load(saved_model)
    traced = tf.function(lambda x: loaded.serve(x)).get_concrete_function(tf.TensorSpec(x.shape, x.dtype, "x"))
    graph = convert_variables_to_constants_v2(traced, lower_control_flow=False).graph.as_graph_def()
    (folder / "frozen.pb").write_bytes(graph.SerializeToString())
    openvino.save_model(openvino.convert_model(folder / "frozen.pb"), folder / "model.xml", compress_to_fp16=False)
    for node in graph.node:
        if node.op == "Erfc":  # ONNX has only Erf.
            graph.node.add(name=f"{node.name}/erf", op="Erf", input=node.input, attr=node.attr)
            one = graph.node.add(name=f"{node.name}/one", op="Const", attr={"dtype": node.attr["T"]})
            one.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(1.0))
            node.op, node.input[:] = "Sub", [one.name, f"{node.name}/erf"]
    onnx = folder / "model.onnx"
    tf2onnx.convert.from_graph_def(graph, input_names=["x:0"], output_names=["Identity:0"], opset=17, output_path=onnx)
    np.save(folder / "x.npy", x)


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


def tensorflow(tf: Any, folder: pathlib.Path, x: Any) -> Run:
    session = open_session(tf.compat.v1.GraphDef.FromString((folder / "frozen.pb").read_bytes()))
    return lambda: session.run("Identity:0", {"x:0": x})


def openvino(ov: Any, folder: pathlib.Path, x: Any) -> Run:
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": THREADS, "ENABLE_HYPER_THREADING": True}
    request = ov.Core().compile_model(folder / "model.xml", "CPU", settings).create_infer_request()
    return lambda: request.infer([x], share_inputs=True, share_outputs=True)[0]


def onnxruntime(ort: Any, folder: pathlib.Path, x: Any) -> Run:
    options = ort.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = ort.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])
    return lambda: session.run(None, {"x:0": x})[0]


# Each function is named after its module.
PEERS: dict[str, Callable[[Any, pathlib.Path, Any], Run]] = {
    "TensorFlow": tensorflow,
    "TensorFlow with oneDNN": tensorflow,
    "OpenVINO": openvino,
    "ONNX Runtime": onnxruntime,
}


def main() -> None:
    peer, folder = sys.argv[1], pathlib.Path(sys.argv[2])
    os.environ["TF_ENABLE_ONEDNN_OPTS"] = str(int("oneDNN" in peer))
    module, x = importlib.import_module(PEERS[peer].__name__), np.load(folder / "x.npy")
    start = time.perf_counter()
    run = PEERS[peer](module, folder, x)
    result = run()
    seconds = time.perf_counter() - start
    np.save(folder / f"{peer}.npy", result)
    print(seconds, flush=True)
    for _ in sys.stdin:
        stamps = [time.perf_counter()]
        while len(stamps) < 4 or stamps[-1] - stamps[0] < ROUND_SECONDS:
            run()
            stamps.append(time.perf_counter())
        print(1000 * statistics.median(np.diff(stamps)), flush=True)


if __name__ == "__main__":
    main()
