"""Accelerated proximal gradient steps (FISTA) for one group. They need only products with the dictionary.

The step follows the curvature that the iterates meet, which on few blocks is well below ‖A‖². The momentum restarts
when a step turns against it. μ comes down no faster than the correlations do, which keeps the iterates sparse.
"""

from typing import cast

import numpy as np

from bgsc._arguments._precision import DOUBLE
from bgsc.fast._gap._best import BestIterate
from bgsc.fast._methods._sparse_descent import GAP_HEADROOM, LEAST_REDUCTION, MAX_IDLE_ROUNDS, MOST_REDUCTION
from bgsc.fast._model._implicit import OperatorDictionary
from bgsc.fast._model._standard import Standard

STEP_GROWTH = 1.1  # after each step
STEP_MARGIN = 0.8  # of the step that the curvature allows, after one that was too long
LEAST_MU = 0.7  # of the largest gauge of the correlations
MAX_MU_GROWTH = 2  # in one step
FIT_ROUNDING = 100 * DOUBLE  # A smaller change in the fit says nothing of the curvature.
MAX_STEPS_UNMEASURED = 200


def proximal_gradient(best: BestIterate) -> None:
    """For the penalised form."""
    last, idle_rounds = best.point, 0
    fista = Fista(best.standard, last.C, last.R)
    while best.unfinished(0) and idle_rounds < MAX_IDLE_ROUNDS:
        best.iterations_left[0] -= fista.advance(best.limits.tol / last.gap[0], best.iterations_left[0])
        least_gap, least_primal = best.point.gap[0], best.point.primal[0]
        last = best.update(np.zeros(1, int), fista.C)
        has_gained = last.gap[0] < least_gap or last.primal[0] < least_primal * (1 - 4 * DOUBLE)
        idle_rounds = 0 if has_gained else idle_rounds + 1


class Fista:
    """C and its residual R, with their last changes. Given an ε, each step takes the μ that aims at ‖R‖ = ε."""

    def __init__(self, standard: Standard, C: np.ndarray, R: np.ndarray) -> None:
        self.standard = standard.of_group(0)
        self.dictionary = cast(OperatorDictionary, standard.dictionary)
        self.C, self.R = C, R
        self.change, self.change_of_R = np.zeros(C.shape), np.zeros(R.shape)
        self.since_restart = 0
        self.mu = np.inf

    def advance(self, gap_ratio: float, max_steps: int) -> int:
        """Until the gap has probably fallen by that ratio, since it falls as the gradient does. Returns the steps."""
        reduction, longest = np.clip(GAP_HEADROOM * gap_ratio, MOST_REDUCTION, LEAST_REDUCTION), 0.0
        steps, length = 0, np.inf
        while steps < min(max_steps, MAX_STEPS_UNMEASURED) and length > reduction * longest:
            steps, length = steps + 1, self._step()
            longest = max(length, longest)
        return steps

    def _step(self) -> float:
        """Returns the length of the generalised gradient, over μ."""
        penalty, dictionary = self.standard.penalty, self.dictionary
        momentum = self.since_restart / (self.since_restart + 1)
        Y, R_at_Y = self.C + momentum * self.change, self.R + momentum * self.change_of_R
        Z = dictionary.correlations(R_at_Y)
        while True:
            t = dictionary.step
            V = Y + t * Z
            mu = self._next_mu(V, Z, R_at_Y)
            C = penalty.prox(V, t * mu)
            R, move = self.standard.residual(C), C - Y
            length, length_of_fit = np.linalg.norm(move), np.linalg.norm(R - R_at_Y)
            if not (length_of_fit > FIT_ROUNDING and t * length_of_fit**2 > length**2 > 0):
                break
            dictionary.step = STEP_MARGIN * (length / length_of_fit) ** 2
        dictionary.step *= STEP_GROWTH if length_of_fit > FIT_ROUNDING else 1
        self.change, self.change_of_R = C - self.C, R - self.R
        self.C, self.R, self.mu = C, R, mu
        self.since_restart = self.since_restart + 1 if np.vdot(move, self.change) >= 0 else 0
        return float(length / (t * mu))

    def _next_mu(self, V: np.ndarray, Z: np.ndarray, R: np.ndarray) -> float:
        penalty, _, fit = self.standard
        last = self.mu
        wanted = fit.mu[0] if not fit.eps[0] or last == np.inf else self._mu_for_bound(V, Z, R)
        if wanted >= last:
            return wanted
        return max(wanted, min(LEAST_MU * penalty.gauges(Z, wanted if last == np.inf else last).max(), last))

    def _mu_for_bound(self, V: np.ndarray, Z: np.ndarray, R: np.ndarray) -> float:
        """After the step, ‖R‖² is at most ‖R‖² − t‖Z‖² + ‖V − C‖²/t. On the support of C, that is linear in μ²."""
        t, mu = self.dictionary.step, self.mu
        C = self.standard.penalty.prox(V, t * mu)
        shrinkage = V - C
        predicted = np.vdot(R, R) - t * np.vdot(Z, Z) + np.vdot(shrinkage, shrinkage) / t
        shrinkage *= C != 0
        slope = np.vdot(shrinkage, shrinkage) / t + DOUBLE**2
        return mu * np.sqrt(np.clip(1 + (self.standard.fit.eps[0] ** 2 - predicted) / slope, DOUBLE, MAX_MU_GROWTH**2))
