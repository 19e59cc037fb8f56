"""Small graphs in TensorFlow's text format, and the paths of the project's models."""

V1, V2 = "examples/models/v1.pbtxt", "examples/models/v2.pbtxt"
ONNX, TFLITE = "testdata/formats/net.onnx", "testdata/formats/net.tflite"
FLIPPED = "testdata/formats/net_flipped.onnx"


def node(name, op, *inputs, **attrs):
    fields = [f'input: "{each}"' for each in inputs] + [
        f'attr {{ key: "{k}" value {{ {v} }} }}' for k, v in attrs.items()
    ]
    return f'node {{ name: "{name}" op: "{op}" {" ".join(fields)} }}\n'


def unary(op, dtype="DT_FLOAT"):
    """y = op(x), of any shape."""
    return (node("x", "Placeholder", dtype=f"type: {dtype}") + node("y", op, "x", T=f"type: {dtype}")).encode()


def endless_loop():
    """It goes round for as long as x equals itself."""
    t = {"T": "type: DT_FLOAT"}
    return "".join(
        [
            node("x", "Placeholder", dtype="type: DT_FLOAT", shape="shape {}"),
            node("enter", "Enter", "x", frame_name='s: "loop"', **t),
            node("merge", "Merge", "enter", "next", N="i: 2", **t),
            node("equal", "Equal", "merge", "merge", **t),
            node("cond", "LoopCond", "equal"),
            node("switch", "Switch", "merge", "cond", **t),
            node("body", "Neg", "switch:1", **t),
            node("next", "NextIteration", "body", **t),
            node("exit", "Exit", "switch", **t),
            node("y", "Identity", "exit", **t),
        ]
    ).encode()
