"""One sweep of block descent over compressed columns, for  ½‖P(X − CAᵀ)‖² + Σ_b g_b(C_b),  real or complex.

P projects off the orthonormal columns of Q. It is never applied, since that would touch every row: the sweep keeps
R = X − CAᵀ and its coordinates QᴴR, and an atom a has the correlation aᴴR − (Qᴴa)ᴴ(QᴴR).

A block takes a proximal step in the metric L·diag(‖Pa_j‖²). With L = 1 that is its exact minimiser if its atoms are
orthogonal, as sparse atoms nearly are. L grows, by backtracking, in the blocks where they are not.
"""

from typing import NamedTuple

import numpy as np

from bgsc.fast._kernels._compile import Pointer, at, helper, inlined
from bgsc.fast._kernels._secular import secular_root

MAX_CURVATURE = 1.4  # along a step, relative to the metric's. Below 2 the step lowers the objective.


class Columns(NamedTuple):
    """The atoms. The last three have one row for all signals, or one for each if their weights differ."""

    indptr: np.ndarray
    indices: np.ndarray
    values: np.ndarray
    coordinates: np.ndarray  # Qᴴa, for each atom
    squared_norms: np.ndarray  # ‖Pa‖², for each atom


class Blocks(NamedTuple):
    """The penalty, with λ in it."""

    starts: np.ndarray
    w: np.ndarray
    tau: np.ndarray  # by atom
    rho: np.ndarray  # by atom
    nonnegative: bool


class Iterate(NamedTuple):
    """One row for each signal."""

    C: np.ndarray
    R: np.ndarray
    coordinates: np.ndarray  # QᴴR


class Workspace(NamedTuple):
    """One entry for each coefficient of a block."""

    correlations: np.ndarray
    target: np.ndarray  # the block after the step
    e: np.ndarray  # the metric, plus the ridge
    squares: np.ndarray


@helper
def sweep(A: Columns, blocks: Blocks, L: np.ndarray, x: Iterate, work: Workspace) -> float:
    """Update each block in turn, and return the squared length of the whole step, in the metric."""
    total = 0.0
    for b in range(len(L)):
        first, k = blocks.starts[b], blocks.starts[b + 1] - blocks.starts[b]
        while True:
            _minimise_model(A, blocks, b, L[b], x, work)
            length, curvature = _exchange(A, first, k, x, work)
            if not (curvature > MAX_CURVATURE * L[b] * length and L[b] < k):  # k atoms never need more than L = k.
                break
            _exchange(A, first, k, x, work)
            L[b] = min(curvature / length, k)
        total += L[b] * length
    return total


@inlined
def _minimise_model(A: Columns, blocks: Blocks, b: int, L: float, x: Iterate, work: Workspace) -> None:
    """The proximal step, into `work.target`: soft-threshold N = diag(e)·C + AᴴPR, then shrink it as one block."""
    first, k = blocks.starts[b], blocks.starts[b + 1] - blocks.starts[b]
    C, correlations, target = at(x.C, first), at(work.correlations, 0), at(work.target, 0)
    e, squares = at(work.e, 0), at(work.squares, 0)
    s, m = x.C.shape
    squared_N = squared_C = 0.0
    for t in range(s):
        squared_norms = at(A.squared_norms, (t if len(A.values) > 1 else 0) * m + first)
        for j in range(k):
            i = t * k + j
            correlations[i] = _correlation(A, first + j, t, x)
            N = L * squared_norms[j] * C[t * m + j] + correlations[i]
            size = N.real if blocks.nonnegative else abs(N)
            excess = max(size - at(blocks.tau, first)[j], 0.0) if squared_norms[j] > 0 else 0.0
            target[i] = N * (excess / size) if excess > 0 else 0.0
            e[i] = L * squared_norms[j] + blocks.rho[first] if squared_norms[j] > 0 else 1.0
            squares[i] = excess * excess
            squared_N += squares[i]
            squared_C += _inner(C[t * m + j], C[t * m + j])
    _shrink(target, e, squares, s * k, blocks.w[b], squared_N, np.sqrt(squared_C))


@inlined
def _shrink(N: Pointer, e: Pointer, squares: Pointer, size: int, w: float, squared_N: float, guess: float) -> None:
    """N_i becomes κN_i/(κe_i + w), where κ is the norm of the result."""
    kappa = 1.0
    if squared_N <= w * w:
        kappa, w = 0.0, 1.0
    elif w > 0:
        kappa = secular_root(squares, e, size, w, guess)
    for i in range(size):
        N[i] *= kappa / (kappa * e[i] + w)


@inlined
def _correlation(A: Columns, j: int, t: int, x: Iterate) -> complex:
    """aᴴPR, for atom j and signal t."""
    row = t if len(A.values) > 1 else 0
    rank = x.coordinates.shape[1]
    indptr, indices, values = at(A.indptr, j), at(A.indices, 0), at(A.values, row * len(A.indices))
    R, of_R = at(x.R, t * x.R.shape[1]), at(x.coordinates, t * rank)
    of_atom = at(A.coordinates, (row * x.C.shape[1] + j) * rank)
    total = 0.0
    for entry in range(indptr[0], indptr[1]):
        total += values[entry].conjugate() * R[indices[entry]]
    for i in range(rank):
        total -= of_atom[i].conjugate() * of_R[i]
    return total


@inlined
def _exchange(A: Columns, first: int, k: int, x: Iterate, work: Workspace) -> tuple[float, float]:
    """Swap a block with `work.target`, so that a second call undoes it. For the step δ: Σ‖Pa_j‖²|δ_j|², and ‖PAδ‖².

    The cross terms of ‖PAδ‖² are what the atoms before it have done to each atom's correlation.
    """
    C, correlations, target = at(x.C, 0), at(work.correlations, 0), at(work.target, 0)
    s, m = x.C.shape
    length = cross = 0.0
    for t in range(s):
        squared_norms = at(A.squared_norms, (t if len(A.values) > 1 else 0) * m)
        for j in range(first, first + k):
            i = t * k + j - first
            step = target[i] - C[t * m + j]
            if step != 0:
                C[t * m + j], target[i] = target[i], C[t * m + j]
                length += squared_norms[j] * _inner(step, step)
                cross += _inner(step, correlations[i] - _subtract(A, j, t, step, x))
    return length, length + 2 * cross


@inlined
def _subtract(A: Columns, j: int, t: int, step: complex, x: Iterate) -> complex:
    """Take `step` times atom j from the residual of signal t. Returns their correlation before that."""
    row = t if len(A.values) > 1 else 0
    rank = x.coordinates.shape[1]
    indptr, indices, values = at(A.indptr, j), at(A.indices, 0), at(A.values, row * len(A.indices))
    R, of_R = at(x.R, t * x.R.shape[1]), at(x.coordinates, t * rank)
    of_atom = at(A.coordinates, (row * x.C.shape[1] + j) * rank)
    total = 0.0
    for entry in range(indptr[0], indptr[1]):
        total += values[entry].conjugate() * R[indices[entry]]
        R[indices[entry]] -= step * values[entry]
    for i in range(rank):
        total -= of_atom[i].conjugate() * of_R[i]
        of_R[i] -= step * of_atom[i]
    return total


@inlined
def _inner(a: complex, b: complex) -> float:
    return (a.conjugate() * b).real
