"""The paper's block descent, for the penalised form. It is the quickest method unless the blocks are coherent.

The step itself is in `_kernels/_sweep.py`, which works in single precision. This file calls the kernel in rounds. Each
starts from a gradient in double precision, so the rounds refine the answer to any accuracy.
"""

from collections.abc import Callable

import numpy as np

from bgsc.fast._gap import BestIterate, PrimalDual, duality_gap
from bgsc.fast._kernels._descent import Dictionary, Groups, descend, new_workspace
from bgsc.fast._kernels._team import team_at
from bgsc.fast._linalg._arrays import as_slice, per_group
from bgsc.fast._standard import StandardForm

MAX_ROUNDS = 8  # that end before the cap on work. Rounding could otherwise stall a group in cheap rounds for ever.
MAX_CALL_MULTIPLICATIONS = 2e10  # for one call of the kernel, which cannot be interrupted
CALL_EXTRA_SIGNALS = 9  # are counted with a group's own, since with few signals a multiplication can be far slower
KERNEL_TOL = 0.9  # as a part of tol, since the kernel's own gap has rounding errors


def block_descent(
    best: BestIterate, start: np.ndarray | None, *, use_gram: bool, budget: Callable[[int], float]
) -> None:
    """While `count` groups are unfinished, each may have used `budget(count)` multiplications per signal."""
    s = best.batch.X.shape[1]
    dictionary = _dictionary(best.standard, use_gram)
    workspace = new_workspace(dictionary, s, len(best.batch.X), best.limits.n_threads)
    max_work = max_call_work(s)

    groups = np.flatnonzero(best.unfinished())
    C, _, correlations, primal, _ = _starting_point(best, groups, start)
    spent = np.zeros(len(groups))
    while groups.size and (spent < budget(len(groups))).any():
        allowed = budget(len(groups))
        mu = best.batch.mu[groups]
        # Here primal = Ω + ‖R‖²/2μ and correlations = RA/μ. The kernel takes μ times these: fit = ½‖R‖² and Q = RA.
        fit = mu * (primal - best.standard.penalty.value(C)) if C.any() else mu * primal
        state = Groups(C, correlations * per_group(mu), mu, fit, allowed - spent, best.iterations_left[groups])
        with team_at(workspace.mailboxes):
            promising = descend(dictionary, state, KERNEL_TOL * best.limits.tol, max_work, workspace)

        work = allowed - spent - state.work_left
        ended_before_cap = work.sum() < max_work
        spent += work
        if ended_before_cap:
            spent += allowed / MAX_ROUNDS
        moved = np.flatnonzero(state.sweeps_left < best.iterations_left[groups])
        best.iterations_left[groups] = state.sweeps_left
        if moved.size:
            measured = best.update(groups[moved], C[as_slice(moved)])
            correlations[as_slice(moved)] = measured.correlations
            primal[moved] = measured.primal
        again = np.flatnonzero(best.unfinished(groups) & promising)
        groups, spent = groups[again], spent[again]
        C, correlations, primal = C[again], correlations[again], primal[again]


def max_call_work(s: int) -> float:
    """In multiplications per signal."""
    return MAX_CALL_MULTIPLICATIONS / (s + CALL_EXTRA_SIGNALS)


def _dictionary(standard: StandardForm, use_gram: bool) -> Dictionary:
    """At p = 1 the penalised form comes one signal to a group, so each atom is a block of the kernel."""
    gram_or_atoms = standard.single_gram() if use_gram else standard.single_atoms()
    return Dictionary(gram_or_atoms, use_gram, standard.squared_atom_norms(), standard.penalty.cell_starts(1))


def _starting_point(best: BestIterate, groups: np.ndarray, start: np.ndarray | None) -> PrimalDual:
    if start is None:
        return PrimalDual(*(array[groups] for array in best.point))
    return duality_gap(best.standard, best.batch.take(groups), start[groups])
