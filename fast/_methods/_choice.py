"""Which methods run, in what order, and for how long. The methods themselves know nothing of each other.

Costs are counted in multiplications, at the speed of a matrix product with a whole batch.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from bgsc.fast._gap import BestIterate
from bgsc.fast._methods._descent import block_descent
from bgsc.fast._methods._interior_point import interior_point
from bgsc.fast._methods._splitting import splitting

# A method improves the unfinished groups, from a start if there is one, and leaves those that resist it.
Method = Callable[[BestIterate, np.ndarray | None], None]

MAX_GRAM_ATOMS = 4000  # the Gram matrix takes 4m² bytes
MAX_GRAM_ATOMS_PER_SIGNAL = 120  # with more, it costs more to form than it saves

EXTRA_SIGNALS = 0.5  # a product with s signals takes as long as one with this many more would at full speed
KERNEL_SLOWDOWN = 2.5  # the cost of one multiplication in the kernel of descent
PYTHON_COST = 2e6  # of one iteration of splitting
SPLITTING_ITERATIONS = 90  # that a solve typically takes
INTERIOR_POINT_ITERATIONS = 100, 10  # an interior point costs this many of splitting's, and this many more per row


def choose_methods(best: BestIterate) -> list[Method]:
    """From the cheapest to the surest. Each gives way once it has cost as much as the next one would."""
    n, m = best.standard.A.shape
    count, s, _ = best.batch.X.shape
    methods: list[Method] = []
    if best.standard.penalty.L is None:  # Otherwise the penalty has no proximal operator in closed form.
        if best.residual_is_dual:  # Descent has no other dual point.
            use_gram = m <= min(MAX_GRAM_ATOMS, MAX_GRAM_ATOMS_PER_SIGNAL * count * s)
            methods.append(partial(block_descent, use_gram=use_gram, budget=partial(descent_budget, n, m, s)))
        fixed, per_row = INTERIOR_POINT_ITERATIONS
        methods.append(partial(splitting, max_iter=fixed + per_row * min(n, m)))
    return [*methods, interior_point]


def descent_budget(n: int, m: int, s: int, count: int) -> float:
    """The kernel's work, for each of `count` groups, that takes as long as splitting would for them all."""
    iteration = 2 * n * m * (count * s + EXTRA_SIGNALS) + PYTHON_COST
    factorisation = 8 * n * m * min(n, m)
    return (SPLITTING_ITERATIONS * iteration + factorisation) / (count * KERNEL_SLOWDOWN * (s + EXTRA_SIGNALS))
