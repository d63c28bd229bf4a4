"""Which methods run, in what order, and for how long. The methods themselves know nothing of each other.

Costs are counted in multiplications, at the speed of a matrix product with a whole batch.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from bgsc.fast._gap import BestIterate
from bgsc.fast._methods._box_interior_point import box_interior_point
from bgsc.fast._methods._descent import block_descent
from bgsc.fast._methods._interior_point import interior_point
from bgsc.fast._methods._newton import newton
from bgsc.fast._methods._only_point import has_one_feasible_point, only_point
from bgsc.fast._methods._splitting import splitting

# A method improves the unfinished groups, from a start if there is one, and leaves those that resist it.
Method = Callable[[BestIterate, np.ndarray | None], None]

MAX_GRAM_ATOMS = 4000  # the Gram matrix takes 4m² bytes
MAX_GRAM_ATOMS_PER_ROW = 5  # With more, a working set can be so wide that the Gram matrix lengthens its sweeps.
GRAM_ENTRY_COST = 100  # of writing one of its entries to new memory
GRAM_SAVING = 6  # of the kernel's multiplications for each signal, times the rows, times the rank

EXTRA_SIGNALS = 0.5  # a product with s signals takes as long as one with this many more would at full speed
KERNEL_SLOWDOWN = 1.5  # the cost of one multiplication in the kernel of descent
KERNEL_EXTRA_SIGNALS = 2  # as EXTRA_SIGNALS, for that kernel
LARGE_GROUP = 32  # signals. They share the products of descent and splitting, as a batch would.
PYTHON_COST = 2e6  # of one iteration of splitting
SPLITTING_ITERATIONS = 90  # that a solve typically takes
INTERIOR_POINT_ITERATIONS = 100, 10  # an interior point costs this many of splitting's, and this many more per row
NEWTON_STEPS = 5, 25  # that a group typically takes, if penalised and if not
NEWTON_SWEEPS = 1500  # of descent take as long as those steps, nearly whatever the number of active atoms is
NEWTON_PYTHON_COST = 2e7  # of one step
NEWTON_PASS_COST = 15  # of one step, for each entry of the dictionary and each signal
NEWTON_FACTOR_COST = 4  # of one step, times the cube of the number of active atoms, or its square times the rows
NEWTON_GRAM_COST = 2  # of one step, times the active atoms and the square of the rows, if those are fewer
ACTIVE_SHARE = 0.6  # the active atoms are taken to be this part of a group's entries or of the atoms, whichever is less


def choose_methods(best: BestIterate) -> Iterator[Method]:
    """From the cheapest to the surest. Each gives way once it has cost as much as the next one would."""
    n, m = best.standard.A.shape
    count, s, _ = best.batch.X.shape
    if has_one_feasible_point(best):
        yield only_point
    if best.standard.penalty.L is None:  # Otherwise the penalty has no proximal operator in closed form.
        if best.residual_is_dual:  # Descent has no other dual point.
            use_gram = _gram_pays(n, m, s, max(count, best.standard.n_signals // s))
            yield partial(_descend_briefly, use_gram=use_gram, budget=partial(descent_budget, n, m, s))
        if max_iter := _splitting_iterations(best):
            if max_active := _few_active_atoms(best):
                yield partial(newton, max_active=max_active)
            yield partial(splitting, max_iter=max_iter)
        if _suits_newton(best):
            yield newton
    else:
        yield box_interior_point
    yield interior_point


def descent_budget(n: int, m: int, s: int, count: int) -> float:
    """The kernel's work, for each of `count` groups, that takes as long as the next method would for them all."""
    before_splitting = budget_before_splitting(n, m, s, count)
    return min(before_splitting, budget_before_newton(n, m, s)) if s < LARGE_GROUP else before_splitting


def budget_before_newton(n: int, m: int, s: int, n_active: int = 0) -> float:
    """As `descent_budget`, where the next method can only be Newton's. Large blocks make many more atoms active."""
    step_cost = max(_newton_step_cost(n, m, s), NEWTON_GRAM_COST * min(n, n_active) ** 2 * n_active)
    return NEWTON_STEPS[0] * step_cost / _kernel_cost(s)


def budget_before_splitting(n: int, m: int, s: int, count: int) -> float:
    """As `descent_budget`, where the next method can only be splitting."""
    cost = SPLITTING_ITERATIONS * _splitting_iteration_cost(n, m, count * s) + _spectrum_cost(n, m)
    return cost / (count * _kernel_cost(s))


def _descend_briefly(best: BestIterate, start: np.ndarray | None, **options: Any) -> None:
    """The budget takes many atoms to be active. If they are few, the number of sweeps is the limit that counts."""
    with best.at_most(NEWTON_SWEEPS):
        block_descent(best, start, **options)


def _suits_newton(best: BestIterate) -> bool:
    """It needs cells that span the group. At p = 1 they do not, where a bound ties several signals together."""
    return best.batch.X.shape[1] == 1 or not best.standard.penalty.entrywise


def _splitting_iterations(best: BestIterate) -> int:
    """For the groups that are unfinished by now. It is zero if Newton's method would finish them sooner."""
    n, m = best.standard.A.shape
    s = best.batch.X.shape[1]
    fixed, per_row = INTERIOR_POINT_ITERATIONS
    before_interior_point = fixed + per_row * min(n, m)
    if not _suits_newton(best):
        return before_interior_point
    count = int(best.unfinished().sum())
    if not count:
        return 0
    if best.batch.penalised and count <= 1 and s < LARGE_GROUP:  # One small group gains nothing from sharing products.
        return 0
    steps = NEWTON_STEPS[0] if best.batch.penalised else NEWTON_STEPS[1]
    set_up = _spectrum_cost(n, m) if best.residual_is_dual else 0  # Otherwise presolve has made the rows orthogonal.
    before_newton = (count * steps * _newton_step_cost(n, m, s) - set_up) / _splitting_iteration_cost(n, m, count * s)
    return min(int(before_newton), before_interior_point) if before_newton > SPLITTING_ITERATIONS else 0


def _few_active_atoms(best: BestIterate) -> int:
    """With no more, Newton's method costs less than splitting typically does with its factorisation. It may be zero."""
    if not best.residual_is_dual:
        return 0
    n, m = best.standard.A.shape
    s = best.batch.X.shape[1]
    count = int(best.unfinished().sum()) or 1
    per_step = budget_before_splitting(n, m, s, count) * _kernel_cost(s) / NEWTON_STEPS[0]
    for_factorisation = max(per_step - _newton_step_cost(n, m, s, active_share=0), 0)
    return int(np.cbrt(for_factorisation / NEWTON_FACTOR_COST))


def _gram_pays(n: int, m: int, s: int, n_groups: int) -> bool:
    """It shortens the sweeps. The passes over all the atoms gain little, as groups share them."""
    saving = n_groups * _kernel_cost(s) * GRAM_SAVING * n * min(n, m)
    cost = m * m * (n / 2 + GRAM_ENTRY_COST)
    return m <= MAX_GRAM_ATOMS and cost < PYTHON_COST + saving * (m <= MAX_GRAM_ATOMS_PER_ROW * n)


def _kernel_cost(s: int) -> float:
    return KERNEL_SLOWDOWN * (s + KERNEL_EXTRA_SIGNALS)


def _spectrum_cost(n: int, m: int) -> float:
    return 8 * n * m * min(n, m)


def _splitting_iteration_cost(n: int, m: int, n_signals: int) -> float:
    return 2 * n * m * (n_signals + EXTRA_SIGNALS) + PYTHON_COST


def _newton_step_cost(n: int, m: int, s: int, active_share: float = ACTIVE_SHARE) -> float:
    n_active = active_share * min(n * s, m)
    factorisation = NEWTON_FACTOR_COST * min(n, n_active) * n_active**2
    return NEWTON_PYTHON_COST + NEWTON_PASS_COST * n * m * s + factorisation
