"""One group over a small D, which is its own working set."""

import numpy as np

from bgsc._problem import Problem
from bgsc.fast._batch import solve_batch
from bgsc.fast._gap import Limits
from bgsc.fast._presolve._pipeline import Presolve
from bgsc.fast._standard import Answer
from bgsc.fast._threads import one_blas_thread, threads_for_products
from bgsc.fast._working_set._blocks import at_p_2
from bgsc.fast._working_set._descent import Descent
from bgsc.fast._working_set._small import SmallDictionary


class WholeSet:
    unclear = False  # No rank is ever decided, as every block is penalised.

    def __init__(self, problem: Problem, batches: list[np.ndarray]) -> None:
        self.problem = problem
        self.rotated = SmallDictionary(at_p_2(problem))

    def solve(self, lam: float, signals: np.ndarray, X: np.ndarray, init: np.ndarray | None, limits: Limits) -> Answer:
        """As `WorkingSets.solve`."""
        with threads_for_products(signals.size * max(self.rotated.A.size, self.rotated.T.size)):
            descent = Descent(self.rotated, X[0])
            if init is not None:
                descent.start_from(init[0], lam)
            answer = descent.solve(lam, limits)
        if answer is not None:
            iterations_left = limits.max_iter - int(answer.iterations[0])
            if answer.gap[0] <= limits.tol or not iterations_left:
                return answer
            init, limits = answer.C, limits._replace(max_iter=iterations_left)
        with one_blas_thread():
            return solve_batch(Presolve(self.problem), lam, X, init, limits)
