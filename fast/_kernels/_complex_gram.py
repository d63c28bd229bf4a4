"""The steps of descent that read the Gram matrix G, for a complex one. `_descent.py` has them for a real one.

In real terms each complex atom has two rows, of which the second is i times the first. Only the first is stored, here
and in the subproblem, which halves what is read from memory.
"""

import numpy as np

from bgsc.fast._kernels._blas import clear, copy, gemm_add, gemm_nt
from bgsc.fast._kernels._compile import Pointer, at, helper
from bgsc.fast._kernels._descent import Group
from bgsc.fast._kernels._sweep import Subproblem


@helper
def copy_working_set(group: Group, blocks: Pointer, sub: Subproblem) -> None:
    """Fill in the subproblem's e, C₀, Q₀ and rows."""
    width = sub.starts[sub.n_blocks]
    for j in range(sub.n_blocks):
        first, own_first = group.starts[blocks[j]], sub.starts[j]
        k = sub.starts[j + 1] - own_first
        copy(at(sub.e, own_first), at(group.e, first), k)
        for t in range(group.s):
            copy(at(sub.C0, t * sub.stride + own_first), at(group.C, t * group.m + first), k)
            copy(at(sub.Q0, t * sub.stride + own_first), at(group.Q, t * group.m + first), k)
        for i in range(0, k, 2):
            row = at(sub.rows, (own_first + i) // 2 * sub.stride)
            source = at(group.gram_or_atoms, (first + i) // 2 * group.m)
            for other in range(sub.n_blocks):
                size = sub.starts[other + 1] - sub.starts[other]
                copy(at(row, sub.starts[other]), at(source, group.starts[blocks[other]]), size)
            clear(at(row, width), sub.stride - width)


@helper
def gradient_change(sub: Subproblem, first: int, k: int, out: Pointer) -> None:
    """The block's columns of ΔG: its stored rows times Δ, and times −iΔ. The rows that are not stored are workspace."""
    n, half = sub.stride, k // 2
    factors = at(sub.rows, sub.starts[sub.n_blocks] // 2 * n)
    products = at(factors, 2 * n)
    for t in range(sub.s):
        delta = at(sub.delta, t * n)
        copy(factors, delta, n)
        for i in range(n // 2):
            factors[n + 2 * i], factors[n + 2 * i + 1] = delta[2 * i + 1], -delta[2 * i]
        gemm_nt(np.intp(2), half, n, factors, at(sub.rows, first // 2 * n), products, half)
        for i in range(half):
            out[t * k + 2 * i], out[t * k + 2 * i + 1] = products[i], products[half + i]


@helper
def update_group(group: Group, blocks: Pointer, sub: Subproblem, parts: Pointer) -> None:
    """Copy the new C back, and take ΔG = (Re Δ)G + i(Im Δ)G off Q. `parts` is workspace for one block of Δ."""
    m = group.m
    products = sub.per_entry  # (Re Δ)G, and then (Im Δ)G
    for t in range(group.s):
        clear(products, 2 * m)
        for j in range(sub.n_blocks):
            first, own_first = group.starts[blocks[j]], t * sub.stride + sub.starts[j]
            k = (sub.starts[j + 1] - sub.starts[j]) // 2
            copy(at(group.C, t * m + first), at(sub.new_C, own_first), 2 * k)
            has_moved = False
            for i in range(k):
                parts[i], parts[k + i] = sub.delta[own_first + 2 * i], sub.delta[own_first + 2 * i + 1]
                has_moved |= parts[i] != 0 or parts[k + i] != 0
            if has_moved:
                gemm_add(np.intp(2), k, m, parts, k, at(group.gram_or_atoms, first // 2 * m), products)
        Q = at(group.Q, t * m)
        for entry in range(m // 2):
            Q[2 * entry] -= products[2 * entry] - products[m + 2 * entry + 1]
            Q[2 * entry + 1] -= products[2 * entry + 1] + products[m + 2 * entry]
