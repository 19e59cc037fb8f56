"""graphkit as one of several packages in a process, which may fork, be interrupted, or exit at any time."""

import subprocess
from pathlib import Path

import pytest
from graphs import endless_loop

import graphkit

# Each does work on its own threads, and checks the result.
USES = {
    "graphkit": """
import graphkit, numpy as np
for kernels in "auto", "onednn":
    session = graphkit.Session("testdata/frozen/mobilenet/frozen.pb", threads=2, kernels=kernels)
    x, y = (np.load(f"testdata/frozen/mobilenet/run0_{end}0.npy") for end in ("in", "out"))
    np.testing.assert_allclose(session.run(np.tile(x, (32, 1, 1, 1)))["Identity"], np.tile(y, (32, 1)), atol=1e-4)
assert not graphkit.compare("examples/models/v1.pbtxt", "examples/models/v2.pbtxt").equal
""",
    "others": """
import torch, tensorflow as tf, onnxruntime, onnx, numpy as np
from google.protobuf import text_format
assert torch.conv2d(torch.ones(8, 8, 64, 64), torch.ones(8, 8, 3, 3)).mean() == 72
assert tf.reduce_mean(tf.nn.conv2d(tf.ones([8, 64, 64, 8]), tf.ones([3, 3, 8, 8]), 1, "VALID")) == 72
text_format.Parse(open("examples/models/v1.pbtxt").read(), tf.compat.v1.GraphDef())
peer = onnxruntime.InferenceSession(onnx.load("testdata/formats/net.onnx").SerializeToString())
assert abs(peer.run(None, {"image": np.ones((1, 1, 8, 8), np.float32)})[0].sum() - 1) < 1e-5
""",
}


@pytest.mark.parametrize("order", [["graphkit", "others"], ["others", "graphkit"]])
def test_other_frameworks_come_before_or_after(python, order):
    python("".join(USES[name] for name in order * 2))


def test_it_works_beside_global_copies_of_its_libraries(python):
    loading = """
import ctypes, importlib.util, pathlib, torch
tensorflow = pathlib.Path(importlib.util.find_spec("tensorflow").origin).parent
ctypes.CDLL(next(tensorflow.glob("libtensorflow_framework.so*")), ctypes.RTLD_GLOBAL)
"""
    python(loading + USES["graphkit"])


def test_no_library_exports_a_name_that_another_package_might():
    package = Path(graphkit.__file__).parent
    files = [*package.glob("*.so"), *package.with_name("graphkit_ml.libs").iterdir()]
    listed = subprocess.run(["nm", "--dynamic", *files], capture_output=True, text=True, check=True).stdout
    names = {line.split()[-1] for line in listed.splitlines() if " " in line and " A " not in line}
    risky = {
        name for name in names if any(word in name for word in ("6google8protobuf", "4absl", "dnnl", "GOMP_", "omp_"))
    }
    assert len(risky) > 1000
    assert {name for name in risky if not name.startswith("graphkit_")} == set()


def test_it_imports_no_framework_by_itself(python):
    script = USES["graphkit"] + "import sys; print(*{name.partition('.')[0] for name in sys.modules})"
    assert not {"google", "keras", "onnx", "onnxruntime", "tensorflow", "torch"} & set(python(script).split())


def test_a_forked_child_goes_on(python):
    again = 'np.testing.assert_allclose(session.run(np.tile(x, (32, 1, 1, 1)))["Identity"][:2], y, atol=1e-4)'
    python(
        f"{USES['graphkit']}\nimport os\nchild = os.fork()\n{again}\nassert child == 0 or os.waitpid(child, 0)[1] == 0"
    )


@pytest.mark.parametrize(
    "call",
    [
        "graphkit.Session('loop.pbtxt').run(1.0)",
        "graphkit.compare('loop.pbtxt', 'loop.pbtxt', run=True, shapes={'x': []})",
    ],
)
def test_ctrl_c_ends_a_run(python, call):
    Path("loop.pbtxt").write_bytes(endless_loop())
    script = f"""
        import graphkit, os, signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            {call}
        except KeyboardInterrupt:
            print(graphkit.Session('loop.pbtxt').run(float('nan'))['y'])
    """
    assert python(script) == "nan\n"


def test_a_programs_own_handler_leaves_the_run_alone(python):
    Path("loop.pbtxt").write_bytes(endless_loop())
    script = """
        import graphkit, os, signal, threading
        signal.signal(signal.SIGINT, lambda *_: print("handled"))
        threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            graphkit.Session('loop.pbtxt').run(1.0, timeout=1)
        except TimeoutError:
            print("ran on")
    """
    assert python(script) == "handled\nran on\n"


def test_python_exits_while_daemon_threads_run(python):
    Path("loop.pbtxt").write_bytes(endless_loop())
    script = """
        import graphkit, numpy, threading, time
        session = graphkit.Session('loop.pbtxt')
        def repeat(x):
            while True:
                session.run(x)
        class Slow:
            def __array__(self, *_, **__):
                time.sleep(0.01)
                return numpy.array(numpy.nan)
        def samples(pause):
            while True:
                time.sleep(pause)
                yield float('nan')
        for x in 1.0, float('nan'), Slow():
            threading.Thread(target=repeat, args=[x], daemon=True).start()
        for pause in 0.001, 1000:
            options = {"run": True, "data": samples(pause)}
            threading.Thread(target=graphkit.compare, args=['loop.pbtxt'] * 2, kwargs=options, daemon=True).start()
        time.sleep(0.3)
    """
    python(script)


def test_an_exit_handler_can_wait_for_a_thread_that_runs(python):
    Path("loop.pbtxt").write_bytes(endless_loop())
    script = """
        import atexit, threading, time
        atexit.register(lambda: print(thread.join()))
        import graphkit
        thread = threading.Thread(target=graphkit.Session('loop.pbtxt').run, args=[1.0], daemon=True)
        thread.start()
        time.sleep(0.1)
    """
    assert python(script) == "None\n"
