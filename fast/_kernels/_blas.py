"""What the kernels would ask of BLAS.

On such thin shapes these loops match or beat it: see benchmarks/regression/kernels.py.

Matrices are stored by rows. A and `out` have s rows, and B has k rows of length n. The products keep a tile of sums in
registers. A tile that runs over the edge of a matrix repeats a row.
"""

import numpy as np

from bgsc.fast._kernels._compile import Pointer, at, helper
from bgsc.fast._kernels._vectors import HAS_AVX512, LANES, WIDE, join, load, load_wide, store, sum_of, sums

CACHE_LINE = 16  # single-precision numbers
TILE_ROWS = 3 if HAS_AVX512 else 2  # of four registers each. AVX2 has no room for a third.
CACHED_ROWS = 32  # of B, which stay in cache while every row of A meets them


def aligned_rows(*shapes: tuple[int, int]) -> list[np.ndarray]:
    """Uninitialised matrices in single precision, with each row padded so that it starts a cache line."""
    padded = [(rows, -(-length // CACHE_LINE) * CACHE_LINE) for rows, length in shapes]
    buffer = np.empty(sum(rows * length for rows, length in padded) + CACHE_LINE, np.float32)
    start = -buffer.ctypes.data // buffer.itemsize % CACHE_LINE
    matrices = []
    for rows, length in padded:
        matrices.append(buffer[start : start + rows * length].reshape(rows, length))
        start += rows * length
    return matrices


@helper
def clear(target: Pointer, size: int) -> None:
    for i in range(0, size, LANES):
        store(target, i, size, load(target, 0, 0))


@helper
def copy(target: Pointer, source: Pointer, size: int) -> None:
    for i in range(0, size, LANES):
        store(target, i, size, load(source, i, size))


@helper
def axpy(target: Pointer, weight: float, source: Pointer, size: int) -> None:
    """target += weight·source, where the source and the product are in single precision."""
    for i in range(0, size, LANES):
        store(target, i, size, load(target, i, size) + np.float32(weight) * load(source, i, size))


@helper
def dot(a: Pointer, b: Pointer, size: int) -> float:
    """In the vectors' own precision."""
    products = load(a, 0, 0)
    for i in range(0, size, LANES):
        products = products + load(a, i, size) * load(b, i, size)
    return float(sum_of(products))


@helper
def total(values: Pointer, size: int) -> float:
    if size == 1:
        return values[0]
    result = load(values, 0, 0)
    for i in range(0, size, LANES):
        result = result + load(values, i, size)
    return sum_of(result)


@helper
def gemm_nt(s: int, k: int, n: int, A: Pointer, B: Pointer, out: Pointer, out_stride: int) -> None:
    """out = ABᵀ, where A is s × n. A tile is some rows of A, or its last one alone, by four rows of B."""
    whole = n - n % LANES  # The rest comes first, so that the loops need no masks.
    for first in range(0, k, CACHED_ROWS):
        for t0 in range(0, s, TILE_ROWS):
            t1, t2 = t0 + (t0 + 1 < s), t0 + 2 * (t0 + 2 < s)
            A0, A1, A2 = at(A, t0 * n), at(A, t1 * n), at(A, t2 * n)
            for i in range(first, k if k < first + CACHED_ROWS else first + CACHED_ROWS, 4):
                B0 = at(B, i * n)
                B1, B2, B3 = at(B0, n * (i + 1 < k)), at(B0, 2 * n * (i + 2 < k)), at(B0, 3 * n * (i + 3 < k))
                sums0 = sums1 = sums2 = load_wide(B, 0, 0)
                if whole < n:
                    b = join(load(B0, whole, n), load(B1, whole, n), load(B2, whole, n), load(B3, whole, n))
                    sums0, sums1, sums2 = b * load(A0, whole, n), b * load(A1, whole, n), b * load(A2, whole, n)
                if t1 > t0:
                    for j in range(0, whole, LANES):
                        end = j + LANES
                        b = join(load(B0, j, end), load(B1, j, end), load(B2, j, end), load(B3, j, end))
                        sums0 = sums0 + b * load(A0, j, end)
                        sums1 = sums1 + b * load(A1, j, end)
                        sums2 = sums2 + b * load(A2, j, end)
                    if TILE_ROWS == 3:
                        store(at(out, t2 * out_stride), i, k, sums(sums2))
                    store(at(out, t1 * out_stride), i, k, sums(sums1))
                else:
                    for j in range(0, whole, LANES):
                        end = j + LANES
                        b = join(load(B0, j, end), load(B1, j, end), load(B2, j, end), load(B3, j, end))
                        sums0 = sums0 + b * load(A0, j, end)
                store(at(out, t0 * out_stride), i, k, sums(sums0))


@helper
def gemm_add(s: int, k: int, n: int, A: Pointer, A_stride: int, B: Pointer, out: Pointer) -> None:
    """out += AB, where `out` is s × n. A tile is some rows of `out`, or its last one alone, by WIDE columns."""
    for j in range(0, n, WIDE):
        for t0 in range(0, s, TILE_ROWS):
            t1, t2 = t0 + (t0 + 1 < s), t0 + 2 * (t0 + 2 < s)
            out0, out1, out2 = at(out, t0 * n), at(out, t1 * n), at(out, t2 * n)
            sums0 = load_wide(out0, j, n)
            if t1 > t0:
                sums1, sums2 = load_wide(out1, j, n), load_wide(out2, j, n)
                for i in range(k):
                    b = load_wide(at(B, i * n), j, n)
                    sums0 = sums0 + A[t0 * A_stride + i] * b
                    sums1 = sums1 + A[t1 * A_stride + i] * b
                    sums2 = sums2 + A[t2 * A_stride + i] * b
                if TILE_ROWS == 3:
                    store(out2, j, n, sums2)
                store(out1, j, n, sums1)
            else:
                for i in range(k):
                    sums0 = sums0 + A[t0 * A_stride + i] * load_wide(at(B, i * n), j, n)
            store(out0, j, n, sums0)
