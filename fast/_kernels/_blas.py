"""What the kernels would ask of BLAS. On such thin shapes these loops match or beat it: see benchmarks/kernels.py.

Matrices are stored by rows. A and `out` have s rows, and B has k rows of length n.
"""

import numpy as np

from bgsc.fast._kernels._compile import Pointer, at, helper

CACHE_LINE = 16  # single-precision numbers


def aligned_zeros(rows: int, length: int) -> np.ndarray:
    """Zeros in single precision, with each row padded so that it starts a cache line."""
    length = -(-length // CACHE_LINE) * CACHE_LINE
    buffer = np.zeros(rows * length + CACHE_LINE, np.float32)
    start = -buffer.ctypes.data // buffer.itemsize % CACHE_LINE
    return buffer[start : start + rows * length].reshape(rows, length)


@helper
def clear(target: Pointer, size: int) -> None:
    for i in range(size):
        target[i] = 0


@helper
def copy(target: Pointer, source: Pointer, size: int) -> None:
    for i in range(size):
        target[i] = source[i]


@helper
def axpy(target: Pointer, weight: float, source: Pointer, size: int) -> None:
    """target += weight·source, in single precision."""
    for i in range(size):
        target[i] += np.float32(weight) * source[i]


@helper
def dot(a: Pointer, b: Pointer, size: int) -> float:
    total = np.float32(0)  # Double precision takes over if the vectors have it.
    for i in range(size):
        total += a[i] * b[i]
    return float(total)


@helper
def total(values: Pointer, size: int) -> float:
    result = 0.0
    for i in range(size):
        result += values[i]
    return result


@helper
def gemm_nt(s: int, k: int, n: int, A: Pointer, B: Pointer, out: Pointer, out_stride: int) -> None:
    """out = ABᵀ, where A is s × n. It takes four rows of B at a time, and repeats one to make up the last four."""
    for i0 in range(0, k, 4):
        i1, i2, i3 = i0 + (i0 + 1 < k), i0 + 2 * (i0 + 2 < k), i0 + 3 * (i0 + 3 < k)
        for t in range(s):
            sum0 = sum1 = sum2 = sum3 = np.float32(0)
            for j in range(n):
                a = A[t * n + j]
                sum0 += a * B[i0 * n + j]
                sum1 += a * B[i1 * n + j]
                sum2 += a * B[i2 * n + j]
                sum3 += a * B[i3 * n + j]
            row = at(out, t * out_stride)
            row[i0], row[i1], row[i2], row[i3] = sum0, sum1, sum2, sum3


@helper
def gemm_add(s: int, k: int, n: int, A: Pointer, A_stride: int, B: Pointer, out: Pointer) -> None:
    """out += AB, where `out` is s × n. It takes four rows of B at a time, and makes up the last four with zeros."""
    for i0 in range(0, k, 4):
        i1, i2, i3 = i0 + (i0 + 1 < k), i0 + 2 * (i0 + 2 < k), i0 + 3 * (i0 + 3 < k)
        for t in range(s):
            row = at(A, t * A_stride)
            a0 = row[i0]
            a1 = row[i1] * np.float32(i1 > i0)
            a2 = row[i2] * np.float32(i2 > i0)
            a3 = row[i3] * np.float32(i3 > i0)
            for j in range(n):
                out[t * n + j] += a0 * B[i0 * n + j] + a1 * B[i1 * n + j] + a2 * B[i2 * n + j] + a3 * B[i3 * n + j]
