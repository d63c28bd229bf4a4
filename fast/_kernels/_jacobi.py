"""Make the atoms of small blocks orthogonal by Jacobi's rotations. Calling LAPACK would cost more than this work."""

import numpy as np

from bgsc.fast._kernels._compile import Pointer, at, helper, kernel

# Descent takes its gradient from the true atoms. So a cosine that is left only slows it, and this one hardly.
MAX_COSINE = 1e-4
MAX_SWEEPS = 8  # Dependent atoms leave rounding errors, which never become orthogonal.


@kernel
def rotate_blocks(A: np.ndarray, T: np.ndarray, starts: np.ndarray) -> None:
    """Block b is rows starts[b] to starts[b + 1] of A. The same rows of T turn with them."""
    m, n = A.shape
    for b in range(len(starts) - 1):
        for _ in range(MAX_SWEEPS):
            has_turned = False
            for i in range(starts[b], starts[b + 1]):
                for j in range(starts[b], i):
                    tangent = _tangent(at(A, i * n), at(A, j * n), n)
                    if tangent:
                        _turn(at(A, i * n), at(A, j * n), n, tangent)
                        _turn(at(T, i * m), at(T, j * m), m, tangent)
                        has_turned = True
            if not has_turned:
                break


@helper
def _tangent(u: Pointer, v: Pointer, size: int) -> float:
    """Of the least angle that makes u and v orthogonal, or zero if they nearly are."""
    uu = vv = uv = 0.0
    for i in range(size):
        uu += u[i] * u[i]
        vv += v[i] * v[i]
        uv += u[i] * v[i]
    if not abs(uv) > MAX_COSINE * np.sqrt(uu) * np.sqrt(vv):
        return 0.0
    cotangent = (vv - uu) / (2 * uv)  # of twice the angle
    root = np.sqrt(1 + cotangent * cotangent)
    return 1 / (cotangent + (root if cotangent > 0 else -root))


@helper
def _turn(u: Pointer, v: Pointer, size: int, tangent: float) -> None:
    cosine = 1 / np.sqrt(1 + tangent * tangent)
    sine = tangent * cosine
    for i in range(size):
        u[i], v[i] = cosine * u[i] - sine * v[i], sine * u[i] + cosine * v[i]
