"""Cut a problem's signals into batches, and put the batches' answers together as a `Solution`."""

import numpy as np

from bgsc._memory import require_memory
from bgsc._partition import members_by_size
from bgsc._problem import Problem
from bgsc._solution import Solution
from bgsc.fast._linalg._arrays import as_slice
from bgsc.fast._standard import Answer

# Enough signals for BLAS to run at speed, and few enough to stay in cache. The batches never depend on n_jobs.
BATCH_SIGNALS = 160
BATCH_ENTRIES = 2**20
TINY_OBJECTIVE = 1e-300  # stands in for zero, so that a group with no objective still keeps its relative gap


def batches_of(problem: Problem) -> list[np.ndarray]:
    """The signals of each batch, one row per group. At p = 1 only a bound on the residual ties signals together."""
    separable = problem.p == 1 and not problem.max_residual
    groups = np.arange(len(problem.groups)) if separable else problem.groups
    if not np.count_nonzero(groups):
        return [np.arange(len(groups))[None]]
    max_signals = max(min(BATCH_SIGNALS, BATCH_ENTRIES // max(problem._D.shape)), 1)
    batches = []
    for _, signals in members_by_size(groups):
        batches += np.array_split(signals, min(len(signals), -(-signals.size // max_signals)))
    return batches


def gather(columns: np.ndarray, signals: np.ndarray) -> np.ndarray:
    """A batch's columns of X or C, as groups × signals × entries."""
    rows = columns.reshape(len(columns), -1).T
    return np.ascontiguousarray(rows[signals])


def only_group(problem: Problem, answer: Answer) -> Solution:
    """One group's answer needs no assembly, which would be a fifth of the time of a small problem."""
    signal_axes = problem.X.shape[1:]
    return Solution(
        coef=answer.C[0].T.reshape(-1, *signal_axes),
        objective=answer.objective.item(),
        gap=answer.gap.item(),
        dual=answer.Theta[0].T.reshape(-1, *signal_axes),
        active_blocks=np.bincount(problem.blocks, answer.C[0].any(axis=0))[:, None] > 0,
        iterations=answer.iterations.item(),
        block_labels=problem.block_labels,
    )


def require_solution_fits(problem: Problem) -> None:
    n, m = problem._D.shape
    n_signals = len(problem.groups)
    entry_bytes = 16 if problem._is_complex else 8
    require_memory(entry_bytes * (m + n) * n_signals, f"The solution for {m:,} atoms and {n_signals:,} signals")


class Assembly:
    """The answers so far, with signals and groups as rows."""

    def __init__(self, problem: Problem) -> None:
        n, m = problem._D.shape
        n_groups = problem.groups.max() + 1
        require_solution_fits(problem)
        self.problem = problem
        self.blocks_by_size = members_by_size(problem.blocks)
        self.coef = np.empty((len(problem.groups), m))
        self.dual = np.empty((len(problem.groups), n))
        self.objective = np.zeros(n_groups)
        self.absolute_gap = np.zeros(n_groups)
        self.active = np.zeros((n_groups, len(problem.weights)), dtype=bool)
        self.iterations = 0

    def add(self, signals: np.ndarray, answer: Answer) -> None:
        """A group that was solved a signal at a time comes in parts, which add up."""
        rows = as_slice(signals.ravel())
        groups = self.problem.groups[signals[:, 0]]
        self.coef[rows] = answer.C.reshape(signals.size, -1)
        self.dual[rows] = answer.Theta.reshape(signals.size, -1)
        np.add.at(self.objective, groups, answer.objective)
        np.add.at(self.absolute_gap, groups, answer.gap * np.maximum(answer.objective, TINY_OBJECTIVE))
        self.iterations = max(self.iterations, int(answer.iterations.max()))
        used_atoms = np.asarray(answer.C.any(axis=1))
        for labels, atoms in self.blocks_by_size:
            used_blocks = used_atoms[:, as_slice(atoms.ravel())].reshape(-1, *atoms.shape).any(axis=2)
            which_group, which_block = np.nonzero(used_blocks)
            self.active[groups[which_group], labels[which_block]] = True

    def gaps(self) -> np.ndarray:
        """The relative gap of each group."""
        return self.absolute_gap / np.maximum(self.objective, TINY_OBJECTIVE)

    def solution(self) -> Solution:
        signal_axes = self.problem.X.shape[1:]
        return Solution(
            coef=self.coef.T.reshape(-1, *signal_axes),
            objective=float(self.objective.sum()),
            gap=float(self.gaps().max()),
            dual=self.dual.T.reshape(-1, *signal_axes),
            active_blocks=self.active.T,
            iterations=self.iterations,
            block_labels=self.problem.block_labels,
        )
