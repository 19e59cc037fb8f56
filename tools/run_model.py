"""Runs a model through the graphdiff command, for the scripts that check it against other runtimes."""

import pathlib
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]


class RefusedError(Exception):
    """graphdiff gave an error, and so no answer."""


def run(
    graphdiff: pathlib.Path, model: bytes, feeds: Mapping[str, Array], outputs: Sequence[str], flags: Sequence[str] = ()
) -> list[Array]:
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        (folder / "model").write_bytes(model)
        command = [str(graphdiff.resolve()), "run", "model", "--threads", "1", *flags]
        for i, (tensor, value) in enumerate(feeds.items()):
            np.save(folder / f"in{i}.npy", value.astype(str) if value.dtype == object else value)
            command += ["--input", f"{tensor}=in{i}.npy"]
        for i, tensor in enumerate(outputs):
            command += ["--output", f"{tensor}=out{i}.npy"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode == 2:
            raise RefusedError(" ".join(done.stderr.split()))
        if done.returncode != 0:
            raise RuntimeError(f"exit status {done.returncode}: {done.stderr}")
        return [np.load(folder / f"out{i}.npy") for i in range(len(outputs))]
