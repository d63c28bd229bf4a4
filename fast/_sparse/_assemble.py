"""Put the groups' answers together as a `Solution`."""

from typing import NamedTuple

import numpy as np

from bgsc._problem import Problem
from bgsc._solution import Solution
from bgsc.fast._assemble import TINY_OBJECTIVE, require_solution_fits
from bgsc.fast._sparse._penalised import Point


class Answer(NamedTuple):
    """For signals that are solved together, as rows, in the user's variables. `point` is in those of descent."""

    C: np.ndarray
    mu: np.ndarray | float
    Theta: np.ndarray
    point: Point


class Assembly:
    """The answers so far, with signals as rows."""

    def __init__(self, problem: Problem) -> None:
        n, m = problem._D.shape
        N = len(problem.groups)
        dtype = complex if problem._is_complex else float
        require_solution_fits(problem)
        self.problem = problem
        self.coef = np.zeros((N, m), dtype)
        self.dual = np.zeros((N, n), dtype)
        self.intercept = np.zeros(N, dtype)
        self.objective, self.absolute_gap = np.zeros((2, problem.groups.max() + 1))
        self.active = np.zeros((len(problem.weights), len(self.objective)), bool)
        self.iterations = 0

    def add(self, signals: np.ndarray, answer: Answer) -> None:
        """A group that was solved a signal at a time comes in parts, which add up."""
        group = self.problem.groups[signals[0]]
        self.coef[signals] = answer.C
        self.dual[signals] = answer.Theta
        self.intercept[signals] = answer.mu
        self.objective[group] += answer.point.objective
        self.absolute_gap[group] += answer.point.gap * max(answer.point.objective, TINY_OBJECTIVE)
        self.active[self.problem.blocks[answer.C.any(axis=0)], group] = True
        self.iterations = max(self.iterations, int(answer.point.sweeps))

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
            active_blocks=self.active,
            iterations=self.iterations,
            block_labels=self.problem.block_labels,
            intercept=self.intercept.reshape(signal_axes)[()] if self.problem.intercept else 0.0,
        )
