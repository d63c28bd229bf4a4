"""Copy a working set out of a complex Gram matrix, and update Q from it, as `_descent.py` does for a real one.

In real terms each complex atom has two rows, of which the second is i times the first. Only the first is stored, which
halves what these two steps read from memory.
"""

import numpy as np

from bgsc.fast._kernels._blas import clear, copy, gemm_add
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
            row = at(sub.rows, (own_first + i) * sub.stride)
            source = at(group.gram_or_atoms, (first + i) // 2 * group.m)
            for other in range(sub.n_blocks):
                size = sub.starts[other + 1] - sub.starts[other]
                copy(at(row, sub.starts[other]), at(source, group.starts[blocks[other]]), size)
            clear(at(row, width), sub.stride - width)
            times_i = at(row, sub.stride)
            for entry in range(sub.stride // 2):
                times_i[2 * entry], times_i[2 * entry + 1] = -row[2 * entry + 1], row[2 * entry]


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
