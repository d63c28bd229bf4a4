"""The paper's block descent, for the penalised form. It is the quickest method unless the blocks are coherent.

The step itself is in `_kernels/_sweep.py`, which works in single precision. This file calls the kernel in rounds. Each
starts from a gradient in double precision, so the rounds refine the answer to any accuracy.
"""

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np

from bgsc._arguments._precision import SINGLE
from bgsc.fast._gap._best import BestIterate
from bgsc.fast._kernels._descent import Atoms, Groups, descend, new_workspace
from bgsc.fast._kernels._team import team_at
from bgsc.fast._linalg._arrays import as_slice, per_group
from bgsc.fast._model._standard import UNLIMITED, Standard

MAX_ROUNDS = 8  # that end before the cap on work. Rounding could otherwise stall a group in cheap rounds for ever.
MAX_CALL_MULTIPLICATIONS = 2e10  # for one call of the kernel, which cannot be interrupted
CALL_EXTRA_SIGNALS = 9  # are counted with a group's own, since with few signals a multiplication can be far slower
KERNEL_TOL = 0.9  # as a part of tol, since the kernel's own gap has rounding errors
TIGHTENING = 0.1  # of the kernel's tol in each round after the second, for where its gap is only an estimate


class Storage(Protocol):
    """Chooses between the atoms and their Gram matrix. Work is in multiplications for each signal."""

    def for_kernel(self, n_active: int, decades: float) -> tuple[Atoms, float]:
        """For lowering the gap by so many decades. Also returns the work after which a Gram matrix would be formed."""

    def record(self, work: float, sweeps_per_decade: float) -> None:
        """What a call of the kernel took."""


def block_descent(best: BestIterate, storage: Storage, budget: Callable[[int, int], float]) -> None:
    """While `count` groups with `n_active` atoms are unfinished, each may have done `budget(count, n_active)`."""
    standard, tol = best.standard, best.limits.tol
    s = standard.fit.X.shape[1]
    groups: np.ndarray = np.flatnonzero(best.unfinished())
    point = best.point
    C, correlations, primal, error = (array[groups] for array in (point.C, point.correlations, point.primal, point.gap))
    metrics = _metrics(standard)
    spent: np.ndarray = np.zeros(len(groups))
    rounds = 0
    while groups.size and rounds < MAX_ROUNDS:
        n_active = int(np.count_nonzero(C[:, 0])) // len(C)
        work_left = budget(len(groups), n_active) - spent
        if work_left.max() <= 0:
            return
        atoms, work_before_gram = storage.for_kernel(n_active, math.log10(error.max() / tol))
        is_budgeted = work_before_gram == math.inf  # Otherwise the Gram matrix comes before the next method.
        allowed = work_left if is_budgeted else np.full(len(groups), float(UNLIMITED))
        max_work = min(work_before_gram, MAX_CALL_MULTIPLICATIONS / (s + CALL_EXTRA_SIGNALS))

        # Here primal = Ω + ‖R‖²/2μ and correlations = RA/μ. The kernel takes μ times these: fit = ½‖R‖² and Q = RA.
        mu, ridge, sweeps_left = standard.fit.mu[groups], standard.fit.ridge[groups], best.iterations_left[groups]
        fit = mu * (primal - standard.penalty.value(C, ridge) if n_active else primal)
        C, Q, own_metrics = map(np.ascontiguousarray, (C, correlations * per_group(mu), metrics[groups]))
        state = Groups(mu, ridge, own_metrics, C, Q, fit, allowed.copy(), sweeps_left.copy())
        workspace = new_workspace(atoms, s, len(groups), best.limits.n_threads)
        with team_at(workspace.mailboxes):
            promising = descend(atoms, state, KERNEL_TOL * tol * TIGHTENING ** max(rounds - 1, 0), max_work, workspace)

        work, sweeps = allowed - state.work_left, sweeps_left - state.sweeps_left
        spent += work * is_budgeted
        rounds += work.sum() < max_work
        best.iterations_left[groups] = state.sweeps_left
        (moved,) = sweeps.nonzero()
        if not moved.size:
            return
        index = as_slice(moved)
        new = best.update(groups[index], C[moved])
        decades = -math.log10(min(max(new.gap.max(), tol) / error.max(), 0.5))
        storage.record(work.sum(), sweeps.max() / decades)
        # A gap can be small by chance while C still shows the rounding of a long step.
        correlations[index], primal[index], error[index] = new.correlations, new.primal, new.gap + SINGLE * error[index]
        is_again = (error > tol) & (state.sweeps_left > 0) & (promising and not best.limits.stop)
        if not is_again.all():
            if not is_again.any():
                return
            groups, C, correlations, primal, error, spent = (
                array[is_again] for array in (groups, C, correlations, primal, error, spent)
            )


def _metrics(standard: Standard) -> np.ndarray:
    """Each signal's M = W − UUᵀ, as the rows W and U = √W∘basis. Weights by row are in the atoms instead."""
    count, s, _ = standard.fit.X.shape
    span = standard.dictionary.span
    if span is None:
        return np.empty((count, s, 0, 0), np.float32)
    roots = span.roots[:, :, None]
    return np.concatenate([roots * roots, roots * span.basis], axis=2, dtype=np.float32)
