#!/usr/bin/env python3
"""Times ResNet-50, BERT-base and a change of layout on a GPU, beside eager PyTorch if that is installed.

Its arguments are the command that starts bench_gpu. It runs from the GPU bundle, so it imports nothing from here.
"""

import functools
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
LAYOUT_DTYPES = "float32", "float16", "int8"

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


@functools.cache
def torch_network(name: str) -> tuple[Network, Any]:
    return {"resnet50": resnet50, "bert": bert}[name](importlib.import_module("torch"), "cuda")


def torch_milliseconds(name: str, precision: str) -> float | None:
    if importlib.util.find_spec("torch") is None:
        return None
    torch = importlib.import_module("torch")
    if not torch.cuda.is_available():
        return None
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"
    network, x = torch_network(name)
    with torch.inference_mode():
        times = timeit.repeat(lambda: network(x.cuda()).cpu(), number=REPEATS, repeat=9)
    return statistics.median(times) / REPEATS * 1e3


def measure(name: str, precision: str) -> list[float]:
    command = [*sys.argv[1:], name, precision]
    return [float(word) for word in subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.split()]


def print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_header(*cells: str) -> None:
    print_row(*cells)
    print_row(*["---"] * len(cells))


def time_model(name: str, precision: str) -> bool:
    """Prints a row of the table, and says whether the results were right."""
    rounds = [(measure(name, precision), torch_milliseconds(name, precision)) for _ in range(ROUNDS)]
    times, errors, launches, firsts = zip(*(ours for ours, _ in rounds), strict=True)
    pairs = [(ours[0], theirs) for ours, theirs in rounds if theirs is not None]
    ratios = sorted(theirs / ours for ours, theirs in pairs)
    print_row(
        name,
        precision,
        f"{statistics.median(times):.2f} ms",
        f"{statistics.median(theirs for _, theirs in pairs):.2f} ms" if pairs else "not installed",
        f"{statistics.median(ratios):.2f}x ({ratios[0]:.2f}-{ratios[-1]:.2f})" if pairs else "",
        f"{max(launches):.0f}",
        f"{statistics.median(firsts) / 1e3:.1f} s",
        f"{max(errors):.1e}",
    )
    return all(error <= TOLERANCES[precision] for error in errors)


def main() -> int:
    print_header("Model", "Precision", "graphkit", "PyTorch", "Speed-up", "Launches", "First result", "Error")
    agreements = [time_model(name, precision) for name in ("resnet50", "bert") for precision in TOLERANCES]
    print()
    print_header("Dtype", "Copy", "NHWC to NCHW", "NCHW to NHWC")
    rates = iter(measure("layouts", "float32"))
    for dtype, there, back, copy in zip(LAYOUT_DTYPES, rates, rates, rates, strict=True):
        print_row(dtype, f"{copy:.0f} GB/s", f"{there / copy:.0%}", f"{back / copy:.0%}")
    return 0 if all(agreements) else 1


if __name__ == "__main__":
    sys.exit(main())
