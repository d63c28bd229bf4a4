"""One sweep of block descent on  ½‖X − CAᵀ‖² + μ Σ_b ‖C_b‖.  Signals are rows, and C_b is the columns of block b.

Presolve has made the atoms of each block orthogonal, with squared norms e. Let Q = (X − CAᵀ)A, which is minus the
gradient of the fit. With the other blocks held, the exact minimiser over block b is then

    N = Q_b + C_b·diag(e)           the correlation of its atoms with the residual that the other blocks leave
    C_b = 0                         if ‖N‖ ≤ μ
    C_b = N·diag(κ/(κe + μ))        otherwise, where κ = ‖C_b‖ is the root of  Σ_i ‖column i of N‖²/(κe_i + μ)² = 1.

The sweeps start from C₀ and Q₀, which stay as they are. They move Δ, so that C = C₀ + Δ and Q = Q₀ − ΔAᵀA. Δ and its
products are in single precision, whose errors are then in proportion to the step and not to C.

Small blocks are taken a panel at a time. Its columns of ΔAᵀA are one matrix product, which its own Gram matrix keeps up
to date from one block to the next. The steps are the same as without panels.
"""

from typing import NamedTuple

import numpy as np

from bgsc.fast._kernels._blas import clear
from bgsc.fast._kernels._compile import Pointer, at, helper
from bgsc.fast._kernels._secular import secular_root
from bgsc.fast._kernels._team import ADDS, SETS, Team, product
from bgsc.fast._kernels._vectors import LANES, load, store, sum_of, to_single

PANEL = 16  # the most atoms in a panel of several blocks
# Relative to κ. The root's error is about the square of this last step, and the next sweep starts from it.
LAST_NEWTON_STEP = 1e-3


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
    first_rows: Pointer  # of each block

    panel_width: int  # PANEL, or 1 if each block is a panel
    panel_grams: Pointer  # a row of PANEL for each atom: its products with the atoms of its panel

    # Workspace.
    per_atom: Pointer
    per_entry: Pointer  # in single precision
    team: Team


@helper
def panel_end(starts: Pointer, n_blocks: int, panel_width: int, first_block: int) -> int:
    """The block that follows the panel."""
    end = first_block + 1
    while end < n_blocks and starts[end + 1] - starts[first_block] <= panel_width:
        end += 1
    return end


@helper
def sweep(sub: Subproblem, mu: float) -> float:
    """Minimise exactly over each block in turn.

    Returns an estimate of the duality gap, μΣ‖C_b‖ − α⟨C, Q⟩ with α = μ/max(μ, ‖Q_b‖), from each block's values just
    before its update. It leaves out the term (1 − α)²·½‖R‖², so from C = 0 it is zero and ends the first sweep.
    That is all it decides: the caller measures the true gap.
    """
    penalty = inner_CQ = 0.0
    largest_Q = mu
    clear(sub.per_entry, sub.s * PANEL)
    end = np.intp(0)
    while end < sub.n_blocks:
        begin, end = end, panel_end(sub.starts, sub.n_blocks, sub.panel_width, end)
        width = sub.starts[end] - sub.starts[begin]
        stride = width if width > PANEL else PANEL  # of the next two
        gradient_change = sub.per_entry  # the panel's columns of ΔAᵀA
        step = at(gradient_change, sub.s * stride)  # its change of Δ
        rows = at(sub.rows, sub.first_rows[begin] * sub.row_length)
        product(sub.team, SETS, sub.s, width, sub.row_length, sub.image, rows, gradient_change, stride)

        panel_has_moved = False
        for b in range(begin, end):
            first = sub.starts[b]
            k = sub.starts[b + 1] - first
            own_change, own_step = at(gradient_change, first - sub.starts[begin]), at(step, first - sub.starts[begin])
            if k == 1:
                kappa, norm_C, norm_Q, inner = _step_on_atom(sub, first, mu, own_change, own_step)
            else:
                norm_C, norm_Q, norm_N, inner = _form_N(sub, first, k, own_change, stride)
                kappa = 0.0
                if norm_N > mu:
                    kappa = secular_root(sub.per_atom, at(sub.e, first), k, mu, norm_C, LAST_NEWTON_STEP)
                _shrink_N(sub, first, k, kappa, mu, own_step, stride)
            has_moved = kappa + norm_C > 0
            if has_moved and b + 1 < end:
                _follow_step(sub, first, k, own_step, gradient_change)
            panel_has_moved |= has_moved
            penalty += norm_C
            inner_CQ += inner
            largest_Q = norm_Q if norm_Q > largest_Q else largest_Q

        if panel_has_moved and not sub.is_gram:
            product(sub.team, ADDS, sub.s, width, sub.row_length, sub.image, rows, step, stride)
    return mu * (penalty - inner_CQ / largest_Q)


@helper
def _follow_step(sub: Subproblem, first: int, k: int, step: Pointer, gradient_change: Pointer) -> None:
    """Add a block's step to the panel's columns of ΔAᵀA."""
    for i in range(k):
        for j in range(0, PANEL, LANES):
            products = load(at(sub.panel_grams, (first + i) * PANEL), j, PANEL)
            for t in range(sub.s):
                row = at(gradient_change, t * PANEL)
                store(row, j, PANEL, load(row, j, PANEL) + step[t * PANEL + i] * products)


@helper
def _step_on_atom(sub: Subproblem, i: int, mu: float, gradient_change: Pointer, step: Pointer) -> tuple:
    """The whole step for a block of one atom, in closed form. Returns κ, and the old ‖C_b‖, ‖Q_b‖ and ⟨C_b, Q_b⟩."""
    e = sub.e[i]
    squared_C = squared_Q = squared_N = inner = 0.0
    for t in range(sub.s):
        entry = t * sub.stride + i
        c = sub.C0[entry] + sub.delta[entry]
        q = sub.Q0[entry] - gradient_change[t * PANEL]
        n = q + e * c
        sub.new_C[entry] = n
        squared_C += c * c
        squared_Q += q * q
        squared_N += n * n
        inner += c * q
    norm_N = np.sqrt(squared_N)
    factor = (norm_N - mu) / (e * norm_N) if norm_N > mu else 0.0
    for t in range(sub.s):
        entry = t * sub.stride + i
        sub.new_C[entry] *= factor
        delta = np.float32(sub.new_C[entry] - sub.C0[entry])
        step[t * PANEL] = delta - sub.delta[entry]
        sub.delta[entry] = delta
    return factor * norm_N, np.sqrt(squared_C), np.sqrt(squared_Q), inner


@helper
def _form_N(sub: Subproblem, first: int, k: int, gradient_change: Pointer, stride: int) -> tuple:
    """Put the block's N in its place in `new_C`, and the squared norms of its columns in `per_atom`.

    Returns ‖C_b‖, ‖Q_b‖, ‖N‖ and ⟨C_b, Q_b⟩.
    """
    squared_C = squared_Q = squared_N = inner = zeros = load(sub.e, 0, 0)
    for i in range(0, k, LANES):
        e = load(at(sub.e, first), i, k)
        squares = zeros
        for t in range(sub.s):
            start, stop = t * sub.stride + first + i, t * sub.stride + first + k
            c = load(sub.C0, start, stop) + load(sub.delta, start, stop)
            q = load(sub.Q0, start, stop) - load(at(gradient_change, t * stride), i, k)
            n = q + e * c
            store(sub.new_C, start, stop, n)
            squares = squares + n * n
            squared_C = squared_C + c * c
            squared_Q = squared_Q + q * q
            inner = inner + c * q
        store(sub.per_atom, i, k, squares)
        squared_N = squared_N + squares
    return np.sqrt(sum_of(squared_C)), np.sqrt(sum_of(squared_Q)), np.sqrt(sum_of(squared_N)), sum_of(inner)


@helper
def _shrink_N(sub: Subproblem, first: int, k: int, kappa: float, mu: float, step: Pointer, stride: int) -> None:
    """Turn the block's N into its new C_b, in `new_C`. Update Δ to match, and put the change of Δ in `step`."""
    for i in range(0, k, LANES):
        factors = kappa / (kappa * load(at(sub.e, first), i, k) + mu)
        for t in range(sub.s):
            start, stop = t * sub.stride + first + i, t * sub.stride + first + k
            c = load(sub.new_C, start, stop) * factors
            delta = to_single(c - load(sub.C0, start, stop))
            store(at(step, t * stride), i, k, delta - load(sub.delta, start, stop))
            store(sub.delta, start, stop, delta)
            store(sub.new_C, start, stop, c)
