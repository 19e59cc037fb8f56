#!/usr/bin/env python3
"""Times coalescing a 100,000 x 100,000 matrix of 5 million entries, and multiplying it, beside PyTorch and SciPy."""

import statistics
import subprocess
import sys
import timeit
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
import torch

import common

ROUNDS = 5
SIDE, ENTRIES, WIDTH = 100_000, 5_000_000, 64


def milliseconds(work: Callable[[], Any]) -> float:
    return statistics.median(timeit.repeat(work, number=1, repeat=3)) * 1e3


def main() -> int:
    arguments = common.parse_arguments(__doc__)
    warnings.simplefilter("ignore")  # PyTorch calls its CSR a beta.
    folder = arguments.folder / "sparse"
    folder.mkdir(exist_ok=True)
    rng = np.random.default_rng(0)
    indices = rng.integers(0, SIDE, (2, ENTRIES))
    values, dense = rng.standard_normal(ENTRIES, np.float32), rng.standard_normal((SIDE, WIDTH), np.float32)
    for name, array in ("indices", indices), ("values", values), ("dense", dense):
        np.save(folder / f"{name}.npy", array)

    in_scipy = scipy.sparse.coo_matrix((values, (indices[0], indices[1])), (SIDE, SIDE))
    in_torch = torch.sparse_coo_tensor(torch.from_numpy(indices), torch.from_numpy(values), (SIDE, SIDE))
    scipy_csr, torch_coo, torch_dense = in_scipy.tocsr(), in_torch.coalesce(), torch.from_numpy(dense).clone()
    torch_csr = torch_coo.to_sparse_csr()
    peers: dict[tuple[str, str], Callable[[], Any]] = {
        ("Coalesce", "SciPy, to CSR"): in_scipy.tocsr,
        ("Coalesce", "PyTorch"): in_torch.coalesce,
        ("Multiply", "SciPy CSR"): lambda: scipy_csr @ dense,
        ("Multiply", "PyTorch CSR"): lambda: torch_csr @ torch_dense,
        ("Multiply", "PyTorch COO"): lambda: torch.sparse.mm(torch_coo, torch_dense),
    }
    ours: dict[str, list[float]] = {"Coalesce": [], "Multiply": []}
    theirs: dict[tuple[str, str], list[float]] = {key: [] for key in peers}
    for _ in range(ROUNDS):
        command = [arguments.graphdiff.with_name("bench_sparse"), folder]
        coalesce, multiply, nnz = map(float, subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.split())
        ours["Coalesce"].append(coalesce)
        ours["Multiply"].append(multiply)
        for key, work in peers.items():
            theirs[key].append(milliseconds(work))
    rows = [
        [
            work,
            f"{statistics.median(ours[work]):.1f} ms",
            peer,
            f"{statistics.median(times):.1f} ms",
            common.speed_up(ours[work], times),
        ]
        for (work, peer), times in theirs.items()
    ]
    common.print_table(["Work", "graphkit", "Peer", "Its time", "Speed-up"], rows)
    error = common.error_over_tolerance(np.load(folder / "product.npy"), scipy_csr @ dense)
    return 0 if error <= 1 and nnz == scipy_csr.nnz else 1


if __name__ == "__main__":
    sys.exit(main())
