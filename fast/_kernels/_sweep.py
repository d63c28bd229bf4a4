"""One sweep of block descent on  ½‖X − CAᵀ‖² + μ Σ_b ‖C_b‖.  Signals are rows, and C_b is the columns of block b.

Presolve has made the atoms of each block orthogonal, with squared norms e. Let Q = (X − CAᵀ)A, which is minus the
gradient of the fit. With the other blocks held, the exact minimiser over block b is then

    N = Q_b + C_b·diag(e)           the correlation of its atoms with the residual that the other blocks leave
    C_b = 0                         if ‖N‖ ≤ μ
    C_b = N·diag(κ/(κe + μ))        otherwise, where κ = ‖C_b‖ is the root of  Σ_i ‖column i of N‖²/(κe_i + μ)² = 1.

The sweeps start from C₀ and Q₀, which stay as they are. They move Δ, so that C = C₀ + Δ and Q = Q₀ − ΔAᵀA. Δ and its
products are in single precision, whose errors are then in proportion to the step and not to C.
"""

from typing import NamedTuple

import numpy as np

from bgsc.fast._kernels._blas import gemm_add, gemm_nt
from bgsc.fast._kernels._compile import Pointer, at, helper
from bgsc.fast._kernels._secular import secular_root


class Subproblem(NamedTuple):
    """One group's problem on its working set, whose atoms are numbered afresh.

    Entry (t, i) of a matrix of signals × atoms is at t·stride + i. `at(p, i)` is the pointer p moved on by i entries.
    """

    s: int  # signals
    stride: int
    n_blocks: int
    starts: Pointer  # block b is columns starts[b] to starts[b + 1]
    e: Pointer
    C0: Pointer
    Q0: Pointer
    delta: Pointer  # Δ
    new_C: Pointer  # the result of the last sweep, in double precision and with exact zeros

    # ΔAᵀA is formed as image·rowsᵀ, in one of two ways.
    is_gram: bool
    image: Pointer  # Δ itself with a Gram matrix, or else ΔAᵀ
    rows: Pointer  # the Gram matrix AᵀA, or else Aᵀ
    row_length: int  # of both

    # Workspace for one block of k atoms.
    per_atom: Pointer  # k numbers
    per_entry: Pointer  # s × k numbers, in single precision


@helper
def sweep(sub: Subproblem, mu: float) -> float:
    """Minimise exactly over each block in turn.

    Returns an estimate of the duality gap, μΣ‖C_b‖ − α⟨C, Q⟩ with α = μ/max(μ, ‖Q_b‖), from each block's values just
    before its update. It leaves out the term (1 − α)²·½‖R‖², so from C = 0 it is zero and ends the first sweep.
    That is all it decides: the caller measures the true gap.
    """
    penalty = inner_CQ = 0.0
    largest_Q = mu
    for b in range(sub.n_blocks):
        first = sub.starts[b]
        k = sub.starts[b + 1] - first
        rows = at(sub.rows, first * sub.row_length)

        gradient_change = sub.per_entry  # the block's columns of ΔAᵀA
        gemm_nt(sub.s, k, sub.row_length, sub.image, rows, gradient_change, k)
        squares = sub.per_atom
        norm_C, norm_Q, norm_N, inner = _form_N(sub, first, k, gradient_change, squares)
        kappa = secular_root(squares, at(sub.e, first), k, mu, norm_C) if norm_N > mu else 0.0  # from the old ‖C_b‖
        step = sub.per_entry  # the block's change
        _shrink_N(sub, first, k, kappa, mu, step)
        if not sub.is_gram and kappa + norm_C > 0:  # The block has moved, and ΔAᵀ has to follow.
            gemm_add(sub.s, k, sub.row_length, step, k, rows, sub.image)

        penalty += norm_C
        inner_CQ += inner
        largest_Q = norm_Q if norm_Q > largest_Q else largest_Q
    return mu * (penalty - inner_CQ / largest_Q)


@helper
def _form_N(sub: Subproblem, first: int, k: int, gradient_change: Pointer, squares: Pointer) -> tuple:
    """Put the block's N in its place in `new_C`, and the squared norms of its columns in `squares`.

    Returns ‖C_b‖, ‖Q_b‖, ‖N‖ and ⟨C_b, Q_b⟩.
    """
    squared_C = squared_Q = squared_N = inner = 0.0
    for t in range(sub.s):
        for i in range(k):
            entry = t * sub.stride + first + i
            c = sub.C0[entry] + sub.delta[entry]
            q = sub.Q0[entry] - gradient_change[t * k + i]
            n = q + sub.e[first + i] * c
            sub.new_C[entry] = n
            squares[i] = n * n + (squares[i] if t else 0.0)
            squared_C += c * c
            squared_Q += q * q
            squared_N += n * n
            inner += c * q
    return np.sqrt(squared_C), np.sqrt(squared_Q), np.sqrt(squared_N), inner


@helper
def _shrink_N(sub: Subproblem, first: int, k: int, kappa: float, mu: float, step: Pointer) -> None:
    """Turn the block's N into its new C_b, in `new_C`. Update Δ to match, and put the change of Δ in `step`."""
    factors = sub.per_atom
    for i in range(k):
        factors[i] = kappa / (kappa * sub.e[first + i] + mu)
    for t in range(sub.s):
        for i in range(k):
            entry = t * sub.stride + first + i
            c = sub.new_C[entry] * factors[i]
            delta = np.float32(c - sub.C0[entry])
            step[t * k + i] = delta - sub.delta[entry]
            sub.delta[entry] = delta
            sub.new_C[entry] = c
