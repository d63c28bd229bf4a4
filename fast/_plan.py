"""Every choice of route and method. A choice changes what is tried and for how long, but not the accuracy required.

A route (`_routes/`) is the overall strategy for a batch of signals. A method (`_methods/`) is an iterative algorithm
that a route calls. `plan_for` chooses the route, and the `methods_…` functions list the methods in order.

Below, D has n rows and m atoms, and a group has s signals. An implicit D is a sparse matrix or an operator. Costs are
counted in multiplications, at the speed of a matrix product with a whole batch.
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

Method = Callable[[BestIterate], None]  # It improves the unfinished groups, and may leave some unfinished.
Route = Literal["small", "working sets", "fewer rows", "root in λ", "multipliers", "presolve", "proximal Newton"]

# More methods apply to a dense array. So a sparse D is made dense if the array is small, or not much larger than D.
SMALL_ENTRIES = 2**22
ENTRIES_PER_NONZERO = 4
MAX_OPERATOR_ENTRIES = 2**22  # If products alone miss tol, an operator of up to this size is made dense.
FEW_PRODUCTS = 200  # An operator is made dense at once if that takes at most this many products.
# In the penalised form, a dense D is faster up to the first number of entries, plus the second for each group.
PENALISED_ENTRIES = 2**18, 2**14
MIN_SWEEPS, MAX_SWEEPS = 2000, 20_000  # over a sparse D, for each group, unless max_iter is given
SWEEP_SLOWDOWN = 10  # a sparse sweep's time per non-zero, relative to a factorisation's time per multiplication

# Enough for BLAS to run at full speed, and few enough to stay in cache. It must not depend on n_jobs.
BATCH_SIGNALS = 160
BATCH_ENTRIES = 2**20
WHOLE_ENTRIES = 20_000  # A D this small is one working set, since a second round would cost more than it saves.
WHOLE_SHARE = 4  # So is any D, if the groups' own working sets could together cover it this many times.
SMALL_SAVING = 3e5  # the nanoseconds of Python that the "small" route saves
# That route's nanoseconds for each entry of D and of the rotations, and again for each other atom in the entry's block.
ENTRY_COST, JACOBI_COST = 4, 2
MIN_ROOT_ENTRIES = 2_000  # For a D with fewer entries, "presolve" solves the bounded form as fast as "root in λ".
TALL = 4  # With this many rows per atom, a path of at least MIN_TALL_PATH values takes the "fewer rows" route.
MIN_TALL_PATH = 5

CHEAP_MODEL_ENTRIES = 100_000  # Up to this many entries of D × signals, each Newton step gets a new quadratic model.
MAX_COUPLED = 4000  # the largest order of the multinomial Hessian, which is atoms × classes
MIN_JOINING = 10  # This many blocks may join that Hessian at once, or as many as it has already if that is more.

MAX_GRAM_ATOMS = 4000  # the Gram matrix takes 4m² bytes
MAX_GRAM_ATOMS_PER_ROW = 5  # With more, a working set can be so wide that the Gram matrix lengthens its sweeps.
GRAM_ATOMS_PER_ROW = 1.5  # With more active atoms, a sweep over them costs less than one over their Gram matrix.
SMALL_GRAM_ENTRIES = 20_000  # For a D this small, forming a Gram matrix takes longer than it saves.
GRAM_ENTRY_COST = 100  # of writing one entry of the Gram matrix to new memory
GRAM_SAVING = 6  # A Gram matrix saves this many times n·min(n, m) of the kernel's multiplications for each signal.
GRAM_SPEED = 5  # BLAS forms a Gram matrix this many times as fast as the kernel sweeps the atoms for one signal.

EXTRA_SIGNALS = 0.5  # A product with s signals takes as long as one with s + EXTRA_SIGNALS would at full speed.
KERNEL_SLOWDOWN = 1.5  # the cost of one multiplication in the kernel of descent
KERNEL_EXTRA_SIGNALS = 2  # as EXTRA_SIGNALS, for that kernel
LARGE_GROUP = 32  # A group of this many signals shares the products of descent and splitting as well as a batch does.
PYTHON_COST = 2e6  # the overhead of one iteration of splitting
SPLITTING_ITERATIONS = 90  # that a solve typically takes
# An interior-point solve costs as much as the first number of splitting's iterations, plus the second for each row.
INTERIOR_POINT_ITERATIONS = 100, 10
# How far inside the cones the interior-point method starts, in turn. A start too near to their edges can stall.
SPREADS = 1.0, 1e2, 1e5, 1e8
NEWTON_STEPS = 5, 25  # that a group typically takes: in the penalised form, and in the other forms
NEWTON_SWEEPS = 1500  # This many sweeps of descent take as long as those steps, for almost any number of active atoms.
NEWTON_PYTHON_COST = 2e7  # the overhead of one step
NEWTON_PASS_COST = 15  # of one step, for each entry of the dictionary and each signal
NEWTON_FACTOR_COST = 4  # With k active atoms, one step's factorisation costs this times k²·min(n, k),
NEWTON_GRAM_COST = 2  # and its Gram matrix costs this times k·min(n, k)².
ACTIVE_SHARE = 0.6  # The number of active atoms is assumed to be this fraction of min(n·s, m).


class Way(NamedTuple):
    """Overrides the choices that depend on size, so that small problems can check every part of the solver.

    Attributes:
        keeps_implicit: Whether a sparse D or an operator is never made dense, however small it is.
        route: The route to take, if it applies to the problem.
        skipped: The names of methods that are left out.
    """

    keeps_implicit: bool = False
    route: Route | None = None
    skipped: tuple[str, ...] = ()


@dataclass(frozen=True)
class Plan:
    """The choices that are made before any work is done. Print it to see which route a problem takes.

    Attributes:
        is_whole: Whether all the blocks are prepared once, for all batches. Otherwise each batch grows a working set.
        batches: The signals of each batch, with one row for each set of signals that must be solved together.
    """

    storage: Literal["dense", "sparse", "operator"]
    route: Route
    is_whole: bool
    n_batches: int
    batches: list[np.ndarray] = field(repr=False)


def plan_for(model: Model, n_lams: int = 1, route: Route | None = None) -> Plan:
    """The plan with the first route that applies and is expected to be quickest, or with `route` if it applies."""
    batches = batches_of(model)
    n, m = len(model.data.X), len(model.atoms)
    n_groups = sum(map(len, batches))
    routes = _routes(model, n_groups, n_lams)
    is_whole = not model.is_implicit and (n * m <= WHOLE_ENTRIES or n_groups * min(n, m) > WHOLE_SHARE * m)
    if route in routes:
        is_whole = False
    else:
        route = next(each for each, is_quicker in routes.items() if is_quicker)
    storage: Any = "operator" if model.is_operator else "sparse" if model.is_implicit else "dense"
    return Plan(storage, route, is_whole, len(batches), batches)


def _routes(model: Model, n_groups: int, n_lams: int) -> dict[Route, bool]:
    """The routes that apply, each with whether it is expected to be quicker than the ones after it."""
    problem, penalty = model.problem, model.penalty
    n, m = len(model.data.X), len(model.atoms)
    if problem.loss != "squares":
        return {"proximal Newton": True}
    if model.is_implicit:
        return {"working sets" if problem.lam else "root in λ" if problem.max_residual else "multipliers": True}
    routes: dict[Route, bool] = {}
    has_descent = m > 0 and penalty.L is None
    has_one_gram = n_groups == 1 and model.data.W.ndim == 1 and not penalty.unpenalised.size
    if has_descent and problem.lam:
        if has_one_gram and n_lams == 1 and not penalty.is_entrywise:
            routes["small"] = _is_small(model)
        if has_one_gram and m <= MAX_GRAM_ATOMS:
            routes["fewer rows"] = (
                n >= TALL * (m + len(model.parts)) and n * m > WHOLE_ENTRIES and n_lams >= MIN_TALL_PATH
            )
        routes["working sets"] = True
    if has_descent and problem.max_residual and not penalty.unpenalised.size:
        shares_presolve = n_groups >= LARGE_GROUP and model.data.W.ndim == 1
        routes["root in λ"] = n * m >= MIN_ROOT_ENTRIES and not shares_presolve
    return routes | {"presolve": True}


def _is_small(model: Model) -> bool:
    """Whether the "small" route saves more time in Python than it spends on rotating blocks by Jacobi's method."""
    penalty, (n, s), m = model.penalty, model.data.X.shape, len(model.atoms)
    cost = (n + m) * (ENTRY_COST * m + JACOBI_COST * int(penalty.sizes @ (penalty.sizes - 1)) // 2)
    return cost < SMALL_SAVING and s <= n


def batches_of(model: Model) -> list[np.ndarray]:
    """Split the signals into batches. With an implicit D, or a loss other than squares, a batch is one group."""
    if not np.count_nonzero(model.parts):
        return [np.arange(len(model.parts))[None]]
    is_alone = model.is_implicit or model.problem.loss != "squares"
    max_signals = 1 if is_alone else max(min(BATCH_SIGNALS, BATCH_ENTRIES // max(model.data.D.shape)), 1)
    batches = []
    for _, signals in members_by_size(model.parts):
        batches += np.array_split(signals, min(len(signals), -(-signals.size // max_signals)))
    return batches


def stays_implicit(problem: Problem, however_small: bool = False) -> bool:
    """Whether D is used as a sparse matrix or an operator, and is not made dense."""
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
            f"limit is {MAX_DENSE_ENTRIES:,}. Set reconstructed=False. At p = 2, that is the same "
            "penalty if the atoms of each block are orthonormal."
        )
    return not problem.reconstructed


def fits_in_an_array(model: Model, columns: int) -> bool:
    """Whether this many columns of an implicit D are few enough to be made dense."""
    return model.D.shape[0] * columns <= (MAX_OPERATOR_ENTRIES if model.is_operator else MAX_DENSE_ENTRIES)


def is_cheap_to_model(model: Model, s: int) -> bool:
    """Whether a new quadratic model of the loss costs less than the overhead of one more step with the old model."""
    return model.D.size * s <= CHEAP_MODEL_ENTRIES


def coupled_blocks(
    penalty: Penalty, is_kept: np.ndarray, gauges: np.ndarray, least: float, s: int
) -> np.ndarray | None:
    """The blocks of a multinomial Hessian: those that are kept, and those with the largest gauges above `least`.

    Returns None if the Hessian would be too large.
    """
    candidates = np.flatnonzero((gauges > least) & ~is_kept)
    joining = candidates[np.argsort(-gauges[candidates])[: max(MIN_JOINING, is_kept.sum())]]
    blocks = np.union1d(np.flatnonzero(is_kept), joining)
    return blocks if s * penalty.sizes[blocks].sum() <= MAX_COUPLED else None


def max_sparse_sweeps(model: Model) -> int:
    """The limit on sweeps over an implicit D. If D can be made dense, stop at about the cost of factoring it."""
    n, m = model.D.shape
    if not fits_in_an_array(model, m):
        return MAX_SWEEPS
    if model.is_operator:
        return MIN_SWEEPS
    return min(max(n * m * min(n, m) // (SWEEP_SLOWDOWN * model.D.nnz + 1), MIN_SWEEPS), MAX_SWEEPS)


def _small_entries(problem: Problem) -> int:
    """The size up to which a sparse D is always made dense.

    In the penalised form it is lower, unless there are many groups, or unpenalised blocks whose rank must be found.
    """
    if not (problem.lam and problem.weights.all()):
        return SMALL_ENTRIES
    n_parts = len(problem.groups) if problem.p == 1 else problem.groups.max() + 1
    fixed, per_group = PENALISED_ENTRIES
    return min(fixed + per_group * n_parts, SMALL_ENTRIES)


def methods_for_implicit(best: BestIterate, max_sweeps: int) -> Iterator[Method]:
    is_operator = isinstance(best.standard.dictionary, OperatorDictionary)
    yield partial(_within, max_sweeps, proximal_gradient if is_operator else sparse_descent)


def methods_for_array(best: BestIterate, storage: Storage | None) -> Iterator[Method]:
    """The methods for the penalised form without presolve. Descent stops at the cost of the next method.

    `storage` is None if descent is already known to be too slow.
    """
    if storage is not None and "descent" not in best.limits.skipped:
        # The budget assumes that many atoms are active. If they are few, the number of sweeps is the limit.
        yield partial(_within, NEWTON_SWEEPS, partial(block_descent, storage=storage, budget=partial(_budget, best)))
    if best.unfinished().any() and _may_use_newton(best):
        yield partial(newton, max_active=_few_active_atoms(best) if _splitting_iterations(best) else math.inf)


def methods_after_presolve(best: BestIterate, may_be_infeasible: bool = False) -> Iterator[Method]:
    """The methods for all three forms after presolve, from the cheapest to the most reliable.

    The last ones need a feasible problem, so they are left out if it `may_be_infeasible`.
    """
    penalty, dictionary, _ = best.standard
    if has_one_feasible_point(best) and "only point" not in best.limits.skipped:
        yield only_point
    if penalty.L is not None and dictionary.is_shared and "box interior point" not in best.limits.skipped:
        yield box_interior_point
    if max_iter := _splitting_iterations(best):
        yield partial(splitting, max_iter=max_iter)
        if may_be_infeasible and _fills_the_rows(best):  # Newton's method would be slow to find the support.
            yield interior_point
    if _may_use_newton(best):
        yield newton
    for spread in () if may_be_infeasible else SPREADS:
        yield partial(interior_point, spread=spread)


def is_gram_worthwhile(n: int, m: int, s: int, n_groups: int) -> bool:
    """Whether to form the Gram matrix of blocks that several batches share.

    It shortens the sweeps, but hardly shortens the passes over all the atoms.
    """
    saving = n_groups * _kernel_cost(s) * GRAM_SAVING * n * min(n, m)
    cost = m * m * (n / 2 + GRAM_ENTRY_COST)
    return m <= MAX_GRAM_ATOMS and cost < PYTHON_COST + saving * (m <= MAX_GRAM_ATOMS_PER_ROW * n)


def work_before_gram(n: int, m: int, known: int, n_signals: int, n_active: int, foreseen: float) -> float:
    """How much work to do on the atoms themselves before forming their Gram matrix.

    The result is the Gram matrix's own cost, or 0 if the work that is `foreseen` (done or expected) exceeds that cost,
    or infinity if a Gram matrix would not help. It has been formed for `known` atoms already.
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
    """How much work descent may do on each of `count` groups: as much as the next method would take for them all."""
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
    """How many iterations of splitting to give the unfinished groups. It is 0 if Newton's method is quicker."""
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
    """The number of active atoms up to which Newton's method costs less than splitting with its factorisation."""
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
    """The cost of one Newton step. Signals that cannot share a ridge regression each need their own."""
    penalty, dictionary, fit = best.standard
    (n, m), s = dictionary.A.shape[-2:], fit.X.shape[1]
    regressions = s if penalty.is_entrywise or not dictionary.is_shared else 1
    n_active = active_share * min(n * s, m)
    factorisation = NEWTON_FACTOR_COST * min(n, n_active) * n_active**2
    return regressions * (NEWTON_PYTHON_COST + factorisation) + NEWTON_PASS_COST * n * m * s
