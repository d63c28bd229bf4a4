"""The kernels' own loops against BLAS and LAPACK, both called from Numba, on one thread.

python benchmarks/regression/kernels.py
"""

import time

import numpy as np
from numba import njit
from threadpoolctl import threadpool_limits

from bgsc.fast._kernels._anderson import DEPTH, solve_normal_equations
from bgsc.fast._kernels._blas import aligned_rows, gemm_add, gemm_nt
from bgsc.fast._kernels._compile import at

# Signals, atoms in a block, and the length of a row, as the sweeps meet them.
SHAPES = [(1, 1, 64), (1, 25, 160), (1, 32, 320), (10, 10, 304), (10, 10, 1008), (50, 25, 160), (50, 25, 512)]
MULTIPLICATIONS = 1e8  # in one timing


@njit
def our_nt(long, rows, short, repeats):
    for _ in range(repeats):
        gemm_nt(len(long), len(rows), rows.shape[1], at(long, 0), at(rows, 0), at(short, 0), len(rows))


@njit
def blas_nt(long, rows, short, repeats):
    for _ in range(repeats):
        np.dot(long, rows.T, short)


@njit
def our_add(long, rows, short, repeats):
    for _ in range(repeats):
        gemm_add(len(long), len(rows), rows.shape[1], at(short, 0), len(rows), at(rows, 0), at(long, 0))


@njit
def blas_add(long, rows, short, repeats):
    """This favours BLAS: it only overwrites, as Numba's `dot` cannot add to its output."""
    for _ in range(repeats):
        np.dot(short, rows, long)


@njit
def our_solve(gram, b, workspace, repeats):
    for _ in range(repeats):
        b[:] = 1
        solve_normal_equations(at(gram, 0), at(b, 0), len(b), at(workspace, 0))


@njit
def lapack_solve(gram, b, workspace, repeats):
    for _ in range(repeats):
        b[:] = 1
        workspace[0, 0] = np.linalg.solve(gram, b)[0]


def nanoseconds(function, arrays, repeats):
    """For one repeat, at best. The first run compiles."""
    times = []
    for _ in range(4):
        start = time.process_time()
        function(*arrays, repeats)
        times.append(time.process_time() - start)
    return min(times) / repeats * 1e9


def main():
    print("| operation | s, k, n | ours, ns | library, ns |\n|---|---|---|---|")
    for name, pair in {"gemm_nt": (our_nt, blas_nt), "gemm_add": (our_add, blas_add)}.items():
        for s, k, n in SHAPES:
            arrays = *aligned_rows((s, n), (k, n)), np.empty((s, k), np.float32)
            for array in arrays:
                array[:] = 0
            repeats = int(MULTIPLICATIONS / (s * k * n + 1000))
            ours, theirs = (nanoseconds(function, arrays, repeats) for function in pair)
            print(f"| {name} | {s}, {k}, {n} | {ours:.0f} | {theirs:.0f} |")
    changes = np.random.default_rng(0).normal(size=(DEPTH, 50))
    arrays = changes @ changes.T, np.empty(DEPTH), np.empty((DEPTH, DEPTH + 1))
    ours, theirs = (nanoseconds(function, arrays, 20_000) for function in (our_solve, lapack_solve))
    print(f"| solve | {DEPTH} × {DEPTH} | {ours:.0f} | {theirs:.0f} |")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
