#!/usr/bin/env python3
"""Times ResNet-50, BERT-base and a change of layout on a GPU, beside eager PyTorch if that is installed.

Its arguments are the command that starts bench_gpu. It runs from the GPU bundle, so it imports nothing from here.
"""

import importlib.util
import statistics
import subprocess
import sys
import timeit
from collections.abc import Callable
from typing import Any

ROUNDS = 3
REPEATS = 20
# The largest difference from the CPU's result, over the largest value in that.
TOLERANCES = {"float32": 1e-4, "tf32": 2e-2}

Network = Callable[[Any], Any]


def resnet50(torch: Any, device: str) -> tuple[Network, Any]:
    nn = torch.nn

    def conv_norm(inputs: int, outputs: int, size: int, stride: int = 1) -> Any:
        layers = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs)
        return nn.Sequential(*layers).eval().to(device)

    stem, head = conv_norm(3, 64, 7, 2), nn.Linear(2048, 1000).to(device)
    blocks, channels = [], 64
    for width, count in (64, 3), (128, 4), (256, 6), (512, 3):
        for block in range(count):
            stride = 2 if block == 0 and width > 64 else 1
            first, second = conv_norm(channels, width, 1), conv_norm(width, width, 3, stride)
            path = nn.Sequential(first, nn.ReLU(True), second, nn.ReLU(True), conv_norm(width, 4 * width, 1))
            blocks.append((path, conv_norm(channels, 4 * width, 1, stride) if block == 0 else nn.Identity()))
            channels = 4 * width

    def network(x: Any) -> Any:
        x = torch.max_pool2d(stem(x).relu_(), 3, 2, 1)
        for path, skip in blocks:
            x = path(x).add_(skip(x)).relu_()
        return head(x.mean((2, 3)))

    return network, torch.rand(1, 3, 224, 224)


def bert(torch: Any, device: str) -> tuple[Network, Any]:
    nn = torch.nn
    layers = [nn.TransformerEncoderLayer(768, 12, 3072, activation="gelu", batch_first=True) for _ in range(12)]
    network = nn.Sequential(nn.Embedding(30522, 768), nn.LayerNorm(768), *layers)
    return network.eval().to(device), torch.randint(30522, (1, 128))


def torch_milliseconds(name: str, precision: str, device: str = "cuda") -> float | None:
    if importlib.util.find_spec("torch") is None:
        return None
    torch = importlib.import_module("torch")
    if device == "cuda" and not torch.cuda.is_available():
        return None
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"
    network, x = {"resnet50": resnet50, "bert": bert}[name](torch, device)
    with torch.inference_mode():
        times = timeit.repeat(lambda: network(x.to(device)).cpu(), number=REPEATS, repeat=9)
    return statistics.median(times) / REPEATS * 1e3


def measure(name: str, precision: str) -> list[float]:
    command = [*sys.argv[1:], name, precision, str(REPEATS)]
    return [float(word) for word in subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.split()]


def main() -> int:
    agrees = True
    print("| Model | Precision | graphkit | Error | Speed-up on PyTorch |\n| --- | --- | --- | --- | --- |")
    for name in "resnet50", "bert":
        for precision, tolerance in TOLERANCES.items():
            rounds = [(measure(name, precision), torch_milliseconds(name, precision)) for _ in range(ROUNDS)]
            agrees = agrees and all(error <= tolerance for (_, error), _ in rounds)
            ratios = sorted(theirs / ours for (ours, _), theirs in rounds if theirs is not None)
            speed_up = f"{statistics.median(ratios):.2f}x ({ratios[0]:.2f}-{ratios[-1]:.2f})" if ratios else "no peer"
            time, error = statistics.median_low(ours for ours, _ in rounds)
            print(f"| {name} | {precision} | {time:.2f} ms | {error:.1e} | {speed_up} |", flush=True)
    there, back, copy = measure("layouts", "float32")
    print(f"\nNHWC to NCHW runs at {copy / there:.0%} of a copy's speed, and NCHW to NHWC at {copy / back:.0%}.")
    return 0 if agrees else 1


if __name__ == "__main__":
    sys.exit(main())
