#!/usr/bin/env python3
"""Fuzzes targets of fuzz/targets.cc, starting from the test data and from what earlier runs found.

Findings go to BUILD/findings. Once one is fixed, it belongs in testdata/fuzz/TARGET/.
"""

import argparse
import base64
import concurrent.futures
import gzip
import json
import os
import pathlib
import re
import subprocess
import sys
from collections.abc import Iterator

from onnx.backend.test.loader import load_model_tests

from onnx_node_tests import has_our_dtypes, with_inputs_stored
from tflite_cases import cases

FORMAT_TARGETS = ["onnx", "onnx_run", "tflite", "tflite_run"]
TARGETS = ["run", "index", "checkpoint", "tensor", "npy", "example", "image", "text", *FORMAT_TARGETS]
DATA = pathlib.Path("testdata")
LONGEST = 30_000
# These targets start from the strings that the recorded cases of some ops are fed.
PARSERS = {
    "example": r"Parse\w*Example",
    "image": r"Decode(Bmp|Gif|Image|Jpeg|Png)",
    "text": r"Decode(Base64|CSV|Raw)|ParseTensor|String|Unicode",
}


def first_block(index: bytes) -> bytes:
    """With its compression byte. The footer begins with the offset of what follows its checksum."""
    offset = 0
    for i, byte in enumerate(index[-48:]):
        offset |= (byte & 127) << 7 * i
        if byte < 128:
            break
    return index[: offset - 4]


def seeds(target: str, graphdiff: pathlib.Path) -> Iterator[bytes]:
    if target == "npy":
        yield from (file.read_bytes() for file in DATA.rglob("*.npy"))
    elif target == "checkpoint":
        yield from (first_block(file.read_bytes()) for file in DATA.rglob("*.index"))
    elif target in PARSERS:
        for line in (DATA / "op_cases.jsonl").read_text().splitlines():
            case = json.loads(line)
            if re.match(PARSERS[target], case["name"]):
                feeds = case["feeds"].values()
                yield from (base64.b64decode(text) for tensor in feeds for text in tensor.get("strings", []))
    elif target.startswith("onnx"):
        yield from (file.read_bytes() for file in DATA.rglob("*.onnx"))
        for case in load_model_tests(kind="node"):
            yield (with_inputs_stored(case) if has_our_dtypes(case) else case).model.SerializeToString()
    elif target.startswith("tflite"):
        yield from (file.read_bytes() for file in DATA.rglob("*.tflite"))
        yield from (case.encode() for case in cases())
    elif target in ("run", "index"):
        yield from (file.read_bytes() for suffix in ("pb", "meta") for file in DATA.rglob(f"*.{suffix}"))
        text = pathlib.Path("examples/models/v2.pbtxt").read_text()
        yield from (text.encode(), text.encode("utf-16"), gzip.compress(text.encode()))
        for line in (DATA / "op_cases.jsonl").read_text().splitlines():
            graph = json.loads(line)["graph"].encode()
            yield graph  # In text, a number can change its length.
            command = [str(graphdiff), "convert", "-", "-", "--to", "binary"]
            yield subprocess.run(command, input=graph, capture_output=True).stdout


def fuzz(target: str, build: pathlib.Path, seconds: int) -> bool:
    corpus = build / "corpus" / target
    if not corpus.exists():
        corpus.mkdir(parents=True)
        for number, seed in enumerate(seeds(target, build / "graphdiff")):
            if len(seed) <= LONGEST:
                (corpus / f"seed-{number}").write_bytes(seed)
    limits = [f"-max_total_time={seconds}", f"-max_len={LONGEST}", "-timeout=30", "-entropic_scale_per_exec_time=1"]
    command = [str(build / "fuzzer"), *limits, f"-artifact_prefix={build}/findings/{target}-", str(corpus)]
    environment = {**os.environ, "FUZZ_TARGET": target, "OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, env=environment, stderr=subprocess.PIPE, text=True, errors="replace")
    report = re.split(r"^#\d+\t.*\n", done.stderr, flags=re.MULTILINE)[-1]
    print(f"{target}:", report if done.returncode else report.splitlines()[-1], flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=pathlib.Path)
    parser.add_argument("targets", nargs="*", default=TARGETS)
    parser.add_argument("--seconds", type=int, default=600, help="for each target")
    arguments = parser.parse_args()
    (arguments.build / "findings").mkdir(exist_ok=True)
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = list(pool.map(lambda target: fuzz(target, arguments.build, arguments.seconds), arguments.targets))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
