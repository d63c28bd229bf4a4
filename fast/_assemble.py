"""Put the batches' answers together as a `Solution`."""

import numpy as np

from bgsc._problem import Problem
from bgsc._solution import Solution
from bgsc._system._memory import require_memory
from bgsc.fast._gap._gap import TINY
from bgsc.fast._model._model import Model
from bgsc.fast._restore import Restored


def require_solution_fits(problem: Problem) -> None:
    n, m = problem._D.shape
    n_signals = len(problem.groups)
    entry_bytes = 16 if problem._is_complex else 8
    require_memory(entry_bytes * (m + n) * n_signals, f"The solution for {m:,} atoms and {n_signals:,} signals")


class Assembly:
    """The answers for one λ so far, with signals and groups as rows."""

    def __init__(self, model: Model) -> None:
        self.model = model
        n, m = model.data.D.shape
        n_signals, n_groups = len(model.parts), len(model.problem.group_labels)
        self.coef, self.dual = np.empty((n_signals, m)), np.empty((n_signals, n))
        self.intercept = np.empty((n_signals, model.data.parts * model.problem.intercept))
        self.objective, self.absolute_gap = np.zeros((2, n_groups))
        self.active = np.zeros((n_groups, len(model.problem.weights)), dtype=bool)
        self.is_lost_to_rounding = np.zeros(n_groups, bool)
        self.iterations = 0
        self.unclear = model.unclear

    def add(self, signals: np.ndarray, restored: Restored) -> None:
        """A group that was solved a signal at a time comes in parts, which add up."""
        data, (answer, intercept, is_lost_to_rounding) = self.model.data, restored
        self.coef[signals], self.dual[signals], self.intercept[signals] = answer.C, answer.Theta, intercept
        groups, count = data.groups[signals[:, 0]], len(self.objective)
        self.objective += np.bincount(groups, answer.objective, count)
        self.absolute_gap += np.bincount(groups, answer.gap * (answer.objective + TINY), count)
        which_group, which_atom = np.divmod(answer.C.any(axis=1).ravel().nonzero()[0], answer.C.shape[2])
        self.active[groups[which_group], data.blocks[which_atom]] = True
        self.is_lost_to_rounding[groups[is_lost_to_rounding]] = True
        self.iterations = max(self.iterations, *answer.iterations.tolist())
        self.unclear |= bool(np.count_nonzero(answer.unclear))

    def gaps(self) -> np.ndarray:
        """The relative gap of each group."""
        return self.absolute_gap / (self.objective + TINY)

    def solution(self) -> Solution:
        problem, to_user = self.model.problem, self.model.data.to_user
        signal_axes = problem.X.shape[1:]
        return Solution(
            coef=to_user(self.coef.T).reshape(-1, *signal_axes),
            objective=float(self.objective.sum()),
            gap=float(self.gaps().max()),
            dual=to_user(self.dual.T).reshape(-1, *signal_axes),
            active_blocks=self.active.T,
            intercept=to_user(self.intercept.T).reshape(signal_axes)[()] if problem.intercept else 0.0,
            iterations=self.iterations,
            block_labels=problem.block_labels,
        )
