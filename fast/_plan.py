"""Every choice of route and method. None of them changes the answer: they only say what is tried, and for how long.

Costs are counted in multiplications, at the speed of a matrix product with a whole batch.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from bgsc._arguments._partition import members_by_size
from bgsc._arguments._terms import MAX_DENSE_ENTRIES
from bgsc._errors import InputError
from bgsc._problem import Problem
from bgsc.fast._gap._best import BestIterate
from bgsc.fast._methods._box_interior_point import box_interior_point
from bgsc.fast._methods._descent import Storage, block_descent
from bgsc.fast._methods._interior_point import interior_point
from bgsc.fast._methods._newton import newton, suits_newton
from bgsc.fast._methods._only_point import has_one_feasible_point, only_point
from bgsc.fast._methods._proximal_gradient import proximal_gradient
from bgsc.fast._methods._sparse_descent import sparse_descent
from bgsc.fast._methods._splitting import splitting
from bgsc.fast._model._implicit import OperatorDictionary
from bgsc.fast._model._model import Model
from bgsc.fast._model._penalty import Penalty

Method = Callable[[BestIterate], None]  # It improves the unfinished groups, and leaves those that resist it.
Route = Literal["small", "working sets", "fewer rows", "root in λ", "multipliers", "presolve", "proximal Newton"]

# There are more methods for an array, so a sparse D is made into one if that is small, or not much larger than D is.
SMALL_ENTRIES = 2**22
ENTRIES_PER_NONZERO = 4
MAX_OPERATOR_ENTRIES = 2**22  # of an operator whose matrix is built where products have not reached tol
FEW_PRODUCTS = 200  # If no more build the matrix of an operator, that costs less than a solve by products.
PENALISED_ENTRIES = 2**18, 2**14  # In the penalised form an array was faster up to so many, and so many more per group.
MIN_SWEEPS, MAX_SWEEPS = 2000, 20_000  # over a sparse D, for each group, unless max_iter is given
SWEEP_SLOWDOWN = 10  # a sparse sweep's time for each entry, over a factorisation's for each of its n·m·min(n, m)

BATCH_SIGNALS = 160  # Enough for BLAS to run at speed, and few enough to stay in cache. It never depends on n_jobs.
BATCH_ENTRIES = 2**20
WHOLE_ENTRIES = 20_000  # a D of so few entries is its own working set, as a second round would cost more
WHOLE_SHARE = 4  # and so is any D, if the groups' own sets could together hold it so many times over
SMALL_SAVING = 3e5  # nanoseconds of Python, which the shortcut for a small D saves. It costs:
ENTRY_COST, JACOBI_COST = 4, 2  # for each entry of D and of the rotations, and again for each other atom in its block
MIN_ROOT_ENTRIES = 2_000  # of D, below which the bounded form is as quick by presolve
TALL = 4  # rows for each atom, from which a path of at least MIN_TALL_PATH values of λ is followed on the Gram matrix
MIN_TALL_PATH = 5

CHEAP_MODEL_ENTRIES = 100_000
MAX_COUPLED = 4000  # atoms × classes, of the multinomial Hessian
MIN_JOINING = 10  # blocks that may join that Hessian at once, or as many as it has

MAX_GRAM_ATOMS = 4000  # the Gram matrix takes 4m² bytes
MAX_GRAM_ATOMS_PER_ROW = 5  # With more, a working set can be so wide that the Gram matrix lengthens its sweeps.
GRAM_ATOMS_PER_ROW = 1.5  # With more active atoms, a sweep over them costs less than one over their Gram matrix.
SMALL_GRAM_ENTRIES = 20_000  # Over a D with no more, no Gram matrix would repay the cost of its call.
GRAM_ENTRY_COST = 100  # of writing one of its entries to new memory
GRAM_SAVING = 6  # of the kernel's multiplications for each signal, times the rows, times the rank
GRAM_SPEED = 5  # BLAS forms a Gram matrix at so many times the rate at which the kernel sweeps the atoms of one signal

EXTRA_SIGNALS = 0.5  # a product with s signals takes as long as one with this many more would at full speed
KERNEL_SLOWDOWN = 1.5  # the cost of one multiplication in the kernel of descent
KERNEL_EXTRA_SIGNALS = 2  # as EXTRA_SIGNALS, for that kernel
LARGE_GROUP = 32  # signals. They share the products of descent and splitting, as a batch would.
PYTHON_COST = 2e6  # of one iteration of splitting
SPLITTING_ITERATIONS = 90  # that a solve typically takes
INTERIOR_POINT_ITERATIONS = 100, 10  # an interior point costs this many of splitting's, and this many more per row
SPREADS = 1.0, 1e2, 1e5, 1e8  # of the interior point's starts. One nearer the edges than the optimum is can stall.
NEWTON_STEPS = 5, 25  # that a group typically takes, if penalised and if not
NEWTON_SWEEPS = 1500  # of descent take as long as those steps, nearly whatever the number of active atoms is
NEWTON_PYTHON_COST = 2e7  # of one step
NEWTON_PASS_COST = 15  # of one step, for each entry of the dictionary and each signal
NEWTON_FACTOR_COST = 4  # of one step, times the cube of the number of active atoms, or its square times the rows
NEWTON_GRAM_COST = 2  # of one step, times the active atoms and the square of the rows, if those are fewer
ACTIVE_SHARE = 0.6  # the active atoms are taken to be this part of a group's entries or of the atoms, whichever is less


class Way(NamedTuple):
    """Sends a problem where its size would not, so that small problems can check every part of the solver.

    Attributes:
        keeps_implicit: Whether a sparse D or an operator stays so, however small it is.
        route: The one to take, if it applies to the problem.
        skipped: The names of methods that are left out.
    """

    keeps_implicit: bool = False
    route: Route | None = None
    skipped: tuple[str, ...] = ()


@dataclass(frozen=True)
class Plan:
    """What is chosen before any work is done. Print it to see which way a problem goes.

    Attributes:
        is_whole: Whether all the blocks are prepared at once, for all batches, in place of growing working sets.
        batches: The signals of each, with one row for each set of them that is solved together.
    """

    storage: Literal["dense", "sparse", "operator"]
    route: Route
    is_whole: bool
    n_batches: int
    batches: list[np.ndarray] = field(repr=False)


def plan_for(model: Model, n_lams: int = 1, route: Route | None = None) -> Plan:
    """With the first route that both applies and pays, unless one is named."""
    batches = batches_of(model)
    n, m = len(model.data.X), len(model.atoms)
    n_groups = sum(map(len, batches))
    routes = _routes(model, n_groups, n_lams)
    is_whole = not model.is_implicit and (n * m <= WHOLE_ENTRIES or n_groups * min(n, m) > WHOLE_SHARE * m)
    if route in routes:
        is_whole = False
    else:
        route = next(each for each, pays in routes.items() if pays)
    storage: Any = "operator" if model.is_operator else "sparse" if model.is_implicit else "dense"
    return Plan(storage, route, is_whole, len(batches), batches)


def _routes(model: Model, n_groups: int, n_lams: int) -> dict[Route, bool]:
    """Those that apply, and whether each is expected to be quicker than the ones after it."""
    problem, penalty = model.problem, model.penalty
    n, m = len(model.data.X), len(model.atoms)
    if problem.loss != "squares":
        return {"proximal Newton": True}
    if model.is_implicit:
        return {"working sets" if problem.lam else "root in λ" if problem.max_residual else "multipliers": True}
    routes: dict[Route, bool] = {}
    has_descent = m > 0 and penalty.L is None
    has_one_gram = n_groups == 1 and model.data.W.ndim == 1 and not penalty.costless.size
    if has_descent and problem.lam:
        if has_one_gram and n_lams == 1 and not penalty.is_entrywise:
            routes["small"] = _is_small(model)
        if has_one_gram and m <= MAX_GRAM_ATOMS:
            routes["fewer rows"] = (
                n >= TALL * (m + len(model.parts)) and n * m > WHOLE_ENTRIES and n_lams >= MIN_TALL_PATH
            )
        routes["working sets"] = True
    if has_descent and problem.max_residual and not penalty.costless.size:
        shares_presolve = n_groups >= LARGE_GROUP and model.data.W.ndim == 1
        routes["root in λ"] = n * m >= MIN_ROOT_ENTRIES and not shares_presolve
    return routes | {"presolve": True}


def _is_small(model: Model) -> bool:
    """Whether the shortcut would save more time in Python than it takes to rotate the blocks by Jacobi's method."""
    penalty, (n, s), m = model.penalty, model.data.X.shape, len(model.atoms)
    cost = (n + m) * (ENTRY_COST * m + JACOBI_COST * int(penalty.sizes @ (penalty.sizes - 1)) // 2)
    return cost < SMALL_SAVING and s <= n


def batches_of(model: Model) -> list[np.ndarray]:
    """Over a sparse D, or with another loss than squares, each group is a batch."""
    if not np.count_nonzero(model.parts):
        return [np.arange(len(model.parts))[None]]
    is_alone = model.is_implicit or model.problem.loss != "squares"
    max_signals = 1 if is_alone else max(min(BATCH_SIGNALS, BATCH_ENTRIES // max(model.data.D.shape)), 1)
    batches = []
    for _, signals in members_by_size(model.parts):
        batches += np.array_split(signals, min(len(signals), -(-signals.size // max_signals)))
    return batches


def stays_implicit(problem: Problem, however_small: bool = False) -> bool:
    if problem._is_operator:
        is_small = min(problem._D.shape) <= FEW_PRODUCTS and problem._D.size <= SMALL_ENTRIES and not however_small
        return not (is_small or problem.reconstructed)
    if not problem._is_sparse or however_small:
        return problem._is_sparse and not problem.reconstructed
    D: Any = problem._D
    entries = math.prod(D.shape)
    if entries <= min(max(_small_entries(problem), ENTRIES_PER_NONZERO * D.nnz), MAX_DENSE_ENTRIES):
        return False
    if problem.reconstructed and entries > MAX_DENSE_ENTRIES:
        raise InputError(
            f"The reconstructed penalty needs D as an array, which would have {entries:,} entries, where the "
            f"limit is {MAX_DENSE_ENTRIES:,}. Use the coefficient penalty, on orthonormal blocks for the same effect."
        )
    return not problem.reconstructed


def fits_in_an_array(model: Model, columns: int) -> bool:
    """Whether so many of the columns do."""
    return model.D.shape[0] * columns <= (MAX_OPERATOR_ENTRIES if model.is_operator else MAX_DENSE_ENTRIES)


def is_cheap_to_model(model: Model, s: int) -> bool:
    """Whether a new quadratic model of a loss costs less than the Python of one more step with the old one."""
    return model.D.size * s <= CHEAP_MODEL_ENTRIES


def coupled_blocks(
    penalty: Penalty, is_kept: np.ndarray, gauges: np.ndarray, least: float, s: int
) -> np.ndarray | None:
    """Those of a multinomial Hessian: the kept, and the nearest to their limits. None if they are too many."""
    candidates = np.flatnonzero((gauges > least) & ~is_kept)
    joining = candidates[np.argsort(-gauges[candidates])[: max(MIN_JOINING, is_kept.sum())]]
    blocks = np.union1d(np.flatnonzero(is_kept), joining)
    return blocks if s * penalty.sizes[blocks].sum() <= MAX_COUPLED else None


def max_sparse_sweeps(model: Model) -> int:
    """Where an array can take over, descent stops once it has cost about as much as the array's factorisations."""
    n, m = model.D.shape
    if not fits_in_an_array(model, m):
        return MAX_SWEEPS
    if model.is_operator:
        return MIN_SWEEPS
    return min(max(n * m * min(n, m) // (SWEEP_SLOWDOWN * model.D.nnz + 1), MIN_SWEEPS), MAX_SWEEPS)


def _small_entries(problem: Problem) -> int:
    """In the penalised form an array pays only for many groups, or to find the rank of unpenalised blocks."""
    if not (problem.lam and problem.weights.all()):
        return SMALL_ENTRIES
    n_parts = len(problem.groups) if problem.p == 1 else problem.groups.max() + 1
    fixed, per_group = PENALISED_ENTRIES
    return min(fixed + per_group * n_parts, SMALL_ENTRIES)


def methods_for_implicit(best: BestIterate, max_sweeps: int) -> Iterator[Method]:
    is_operator = isinstance(best.standard.dictionary, OperatorDictionary)
    yield partial(_within, max_sweeps, proximal_gradient if is_operator else sparse_descent)


def methods_for_array(best: BestIterate, storage: Storage | None) -> Iterator[Method]:
    """For the penalised form in the user's rows. Descent gives way once it has cost as much as the next method would.

    Without a `storage`, descent is known to be too slow.
    """
    if storage is not None and "descent" not in best.limits.skipped:
        # The budget assumes that many atoms are active. If they are few, the number of sweeps is the limit.
        yield partial(_within, NEWTON_SWEEPS, partial(block_descent, storage=storage, budget=partial(_budget, best)))
    if best.unfinished().any() and _may_use_newton(best):
        yield partial(newton, max_active=_few_active_atoms(best) if _splitting_iterations(best) else math.inf)


def methods_after_presolve(best: BestIterate, may_be_infeasible: bool = False) -> Iterator[Method]:
    """For all three forms in orthogonal rows, from the cheapest to the surest, which need a feasible problem."""
    penalty, dictionary, _ = best.standard
    if has_one_feasible_point(best) and "only point" not in best.limits.skipped:
        yield only_point
    if penalty.L is not None and dictionary.is_shared and "box interior point" not in best.limits.skipped:
        yield box_interior_point
    if max_iter := _splitting_iterations(best):
        yield partial(splitting, max_iter=max_iter)
        if may_be_infeasible and _fills_the_rows(best):  # Newton's method would be slow to settle which are positive.
            yield interior_point
    if _may_use_newton(best):
        yield newton
    for spread in () if may_be_infeasible else SPREADS:
        yield partial(interior_point, spread=spread)


def gram_pays_for_all(n: int, m: int, s: int, n_groups: int) -> bool:
    """For blocks that several batches share. It shortens the sweeps, but hardly the passes over all the atoms."""
    saving = n_groups * _kernel_cost(s) * GRAM_SAVING * n * min(n, m)
    cost = m * m * (n / 2 + GRAM_ENTRY_COST)
    return m <= MAX_GRAM_ATOMS and cost < PYTHON_COST + saving * (m <= MAX_GRAM_ATOMS_PER_ROW * n)


def work_before_gram(n: int, m: int, known: int, n_signals: int, n_active: int, foreseen: float) -> float:
    """How long to sweep the atoms themselves: the cost of their Gram matrix, or zero if that is sure to be repaid.

    It is `known` for so many atoms already. The work on the atoms that has been done, or is expected, is `foreseen`.
    """
    if m > MAX_GRAM_ATOMS or n_active > GRAM_ATOMS_PER_ROW * n or n * m <= SMALL_GRAM_ENTRIES:
        return math.inf
    cost = (m * m - known * known) * n / 2 / (GRAM_SPEED * n_signals)
    return cost if cost > foreseen else 0.0


def _fills_the_rows(best: BestIterate) -> bool:
    """Whether each unfinished signal uses more atoms than there are rows."""
    n_active = np.count_nonzero(best.point.C[best.unfinished()], axis=2)
    return bool((n_active > best.standard.dictionary.A.shape[-2]).all())


def _may_use_newton(best: BestIterate) -> bool:
    return suits_newton(best.standard.penalty) and "newton" not in best.limits.skipped


def _within(iterations: int, method: Method, best: BestIterate) -> None:
    with best.at_most(iterations):
        method(best)


def _budget(best: BestIterate, count: int, n_active: int) -> float:
    """The kernel's work, for each of `count` groups, that takes as long as the next method would for them all."""
    _, dictionary, fit = best.standard
    (n, m), s = dictionary.A.shape, fit.X.shape[1]
    before_splitting = _budget_before_splitting(n, m, s, count) if dictionary.is_shared else math.inf
    step_cost = max(_newton_step_cost(best), NEWTON_GRAM_COST * min(n, n_active) ** 2 * n_active)
    before_newton = NEWTON_STEPS[0] * step_cost / _kernel_cost(s)
    if not _may_use_newton(best):
        return before_splitting * 3 if dictionary.is_shared else before_newton * NEWTON_STEPS[1]
    if s >= LARGE_GROUP and dictionary.is_shared:
        return before_splitting
    return before_newton if count == 1 else min(before_splitting, before_newton)


def _budget_before_splitting(n: int, m: int, s: int, count: int) -> float:
    cost = SPLITTING_ITERATIONS * _splitting_iteration_cost(n, m, count * s) + _spectrum_cost(n, m)
    return cost / (count * _kernel_cost(s))


def _splitting_iterations(best: BestIterate) -> int:
    """For the groups that are unfinished by now. It is zero if Newton's method would finish them sooner."""
    penalty, dictionary, fit = best.standard
    count = int(best.unfinished().sum())
    if not (count and dictionary.is_shared) or penalty.L is not None or "splitting" in best.limits.skipped:
        return 0
    (n, m), s = dictionary.A.shape, fit.X.shape[1]
    fixed, per_row = INTERIOR_POINT_ITERATIONS
    before_interior_point = fixed + per_row * min(n, m)
    if not _may_use_newton(best):
        return before_interior_point
    if fit.penalised and count <= 1 and s < LARGE_GROUP:  # One small group gains nothing from sharing products.
        return 0
    steps = NEWTON_STEPS[0] if fit.penalised else NEWTON_STEPS[1]
    set_up = 0 if dictionary.has_orthogonal_rows else _spectrum_cost(n, m)
    before_newton = (count * steps * _newton_step_cost(best) - set_up) / _splitting_iteration_cost(n, m, count * s)
    return min(int(before_newton), before_interior_point) if before_newton > SPLITTING_ITERATIONS else 0


def _few_active_atoms(best: BestIterate) -> int:
    """With no more, Newton's method costs less than splitting typically does with its factorisation."""
    (n, m), s = best.standard.dictionary.A.shape, best.standard.fit.X.shape[1]
    per_step = _budget_before_splitting(n, m, s, int(best.unfinished().sum())) * _kernel_cost(s) / NEWTON_STEPS[0]
    for_factorisation = max(per_step - _newton_step_cost(best, active_share=0), 0)
    return int(np.cbrt(for_factorisation / NEWTON_FACTOR_COST))


def _kernel_cost(s: int) -> float:
    return KERNEL_SLOWDOWN * (s + KERNEL_EXTRA_SIGNALS)


def _spectrum_cost(n: int, m: int) -> float:
    return 8 * n * m * min(n, m)


def _splitting_iteration_cost(n: int, m: int, n_signals: int) -> float:
    return 2 * n * m * (n_signals + EXTRA_SIGNALS) + PYTHON_COST


def _newton_step_cost(best: BestIterate, active_share: float = ACTIVE_SHARE) -> float:
    """Where the signals cannot share a regression, each has its own."""
    penalty, dictionary, fit = best.standard
    (n, m), s = dictionary.A.shape[-2:], fit.X.shape[1]
    regressions = s if penalty.is_entrywise or not dictionary.is_shared else 1
    n_active = active_share * min(n * s, m)
    factorisation = NEWTON_FACTOR_COST * min(n, n_active) * n_active**2
    return regressions * (NEWTON_PYTHON_COST + factorisation) + NEWTON_PASS_COST * n * m * s
