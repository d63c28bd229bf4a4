"""The penalised form of one group, as a smooth convex problem in one variance η for each block, by

    ‖C_b‖ = the least of (η_b + ‖C_b‖²/η_b)/2 over η_b ≥ 0.

With η fixed, what is left is a ridge regression (`_ridge.py`), in which each coefficient has the variance v = η/(w +
ρη), and C = v·S. Here S is the correlations ΘA, soft-thresholded if there is an ℓ1 term or C ≥ 0. Let f(η) be the
objective at that C, and q_b = ‖S_b‖/(w + ρη) the block's score. The gradient of f is w(1 − q²)/2. So at the optimum q_b
= 1 wherever η_b > 0, and q_b ≤ 1 elsewhere. Newton's step solves those conditions, linearised along the direction of
each S_b. It does not depend on the sizes of the blocks, and a block with η_b = 0 is exactly zero.

A block with only a ridge has the variance 1/ρ whatever η is, so its η stays at 1.
"""

import numpy as np

from bgsc.fast._linalg._arrays import reciprocal
from bgsc.fast._methods._ridge import Ridge, ridge_regression
from bgsc.fast._methods._ridge_with_thresholds import minimise_damped, thresholded_regression
from bgsc.fast._model._dictionary import Dictionary
from bgsc.fast._model._penalty import Penalty

JOINING_SCORE = 0.9  # a zero block takes part in a step if its score is over this
MIN_JOINING_ATOMS = 100  # so many may take part, or as many blocks as are active
STEP_ACCURACY = 1e-3  # a block stays out of a step if its predicted score exceeds 1 by under this part of the gap


class Regressions:
    """What does not depend on η. The signals share one regression if they can, and otherwise each has its own."""

    def __init__(self, penalty: Penalty, dictionaries: list[Dictionary], X: np.ndarray, mu: float) -> None:
        """There is one dictionary for all the signals, or one for each."""
        self.penalty = penalty
        self.X = X
        self.mu = mu
        self.rho = penalty.rho[penalty.starts[:-1]]
        self.owners = penalty.per_column(np.arange(len(penalty.w)))
        self.parts = [(slice(None), dictionaries[0])]
        if penalty.is_entrywise or len(dictionaries) > 1:
            self.parts = [(slice(t, t + 1), dictionaries[t % len(dictionaries)]) for t in range(len(X))]

    def solve(self, variances: np.ndarray, signs: np.ndarray) -> list[Ridge]:
        if self.penalty.is_entrywise:
            return [
                thresholded_regression(dictionary, self.penalty, variances, self.X[own], self.mu, signs[own][0])
                for own, dictionary in self.parts
            ]
        (active,) = variances.nonzero()
        return [ridge_regression(each, active, variances[active], self.X[own], self.mu) for own, each in self.parts]


class Variances:
    """The point η, with its `value` f(η), and the relative duality `gap` of its C and Θ in exact arithmetic."""

    def __init__(self, problem: Regressions, eta: np.ndarray, signs: np.ndarray) -> None:
        """`signs` is a guess at those of S."""
        penalty = problem.penalty
        self.problem = problem
        eta = np.where(penalty.w > 0, eta, 1.0)
        limits = penalty.w + problem.rho * eta
        variances = penalty.per_column(eta / limits)
        self.ridges = problem.solve(variances, signs)

        self.Theta = np.concatenate([ridge.Theta for ridge in self.ridges])
        self.C, Z = np.zeros((2, len(self.Theta), len(variances)))
        for (own, dictionary), ridge in zip(problem.parts, self.ridges, strict=True):
            self.C[own, ridge.active], Z[own] = ridge.C, ridge.Theta @ dictionary.A
        self.S = np.where(variances > 0, self.C * reciprocal(variances), penalty.soft_threshold(Z, 1.0))
        self.norms = penalty.block_norms(self.S)
        self.scores = self.norms / limits * (penalty.w > 0)
        self.eta = eta * (self.scores > 0)  # Such a block is zero already, and f falls if its η is too.
        self.limits = penalty.w + problem.rho * self.eta

        # The objective of the regression is stationary, so the errors of its C hardly show in this form of f.
        self.l1_term = np.abs(self.C).sum(axis=0) @ penalty.tau if penalty.has_l1 else 0.0
        squared_R = sum(np.vdot(ridge.R, ridge.R) for ridge in self.ridges)
        self.value = (penalty.w @ self.eta + np.vdot(self.C, self.S) + squared_R / problem.mu) / 2 + self.l1_term
        self.gap = self._gap()

    @property
    def n_active(self) -> int:
        return max(len(ridge.active) for ridge in self.ridges)

    def at(self, eta: np.ndarray) -> "Variances":
        return Variances(self.problem, eta, np.sign(self.S))

    def slope_to(self, eta: np.ndarray) -> float:
        """The derivative of f along the way from here to there."""
        return float(self.problem.penalty.w * (1 - self.scores**2) @ (eta - self.eta)) / 2

    def newton_target(self) -> np.ndarray:
        """The η at the end of a whole step."""
        (active,) = self.eta.nonzero()
        joining = self._joining(len(active))
        blocks = np.append(active, joining)
        curvature = self._curvature(blocks, joining)
        # A change Δ in η changes the variance as w/(w + ρη) times Δ would without a ridge.
        units = self.problem.penalty.w[blocks] / self.limits[blocks]
        curvature.flat[:: len(blocks) + 1] += self.problem.rho[blocks] / units
        target = self._solve_model(blocks, curvature, units, 1.0)
        if self.slope_to(target) >= 0:
            # With this stretch the model has the gradient of f itself, so it has to descend.
            target = self._solve_model(blocks, curvature, units, np.sqrt((1 + self.scores[blocks]) / 2))
        return target

    def _gap(self) -> float:
        """With the ridge as a part of the fit."""
        penalty = self.problem.penalty
        alpha = 1 / (1 + (penalty.w * (self.scores - 1) * reciprocal(penalty.slopes)).max(initial=0))
        ridge_term = np.square(self.C).sum(axis=0) @ penalty.rho if penalty.has_ridge else 0.0
        fit = (self.problem.mu * np.vdot(self.Theta, self.Theta) + ridge_term) / 2
        costs = penalty.w * self.eta * self.scores
        gap = costs @ (1 - alpha * self.scores) + (1 - alpha) * (self.l1_term + (1 - alpha) * fit)
        return float(gap / (costs.sum() + self.l1_term + fit))

    def _joining(self, n_active: int) -> np.ndarray:
        """The zero blocks with the highest scores, in the order of their atoms."""
        (candidates,) = ((self.eta == 0) & (self.scores > JOINING_SCORE)).nonzero()
        count = max(n_active, 1 + MIN_JOINING_ATOMS * len(self.eta) // self.S.shape[1])
        return np.sort(candidates[np.argsort(-self.norms[candidates] + self.limits[candidates])[:count]])

    def _curvature(self, blocks: np.ndarray, joining: np.ndarray) -> np.ndarray:
        """H, for which a step Δ in these blocks' η changes each ‖S_b‖ by −HΔ, if the scores are 1 and ρ is 0."""
        problem = self.problem
        places = np.full(len(self.eta), -1)
        places[blocks] = np.arange(len(blocks))
        candidates = problem.penalty.columns_of(joining)
        directions = self.S * problem.penalty.per_column(reciprocal(self.norms))
        H = np.zeros((len(blocks) + 1,) * 2)  # The last row and column take the blocks that are not in the step.
        for (own, _), ridge in zip(problem.parts, self.ridges, strict=True):
            joining_atoms = candidates[directions[own, candidates].any(axis=0)]
            atoms = np.append(ridge.active, joining_atoms)
            if not atoms.size:
                continue
            (starts,) = np.diff(problem.owners[atoms], prepend=-1).nonzero()
            part = ridge.curvature(joining_atoms, directions[own, atoms], starts)
            own_places = places[problem.owners[atoms[starts]]]
            if len(self.ridges) == 1 and np.array_equal(own_places, places[blocks]):
                return part
            H[np.ix_(own_places, own_places)] += part
        return H[:-1, :-1].copy()

    def _solve_model(
        self, blocks: np.ndarray, curvature: np.ndarray, units: np.ndarray, stretch: np.ndarray | float
    ) -> np.ndarray:
        """The η ≥ 0 whose linearised scores are 1 where it is positive, and at most 1 elsewhere."""
        x = self.eta[blocks] * units * stretch
        minimise_damped(curvature, (self.norms - self.limits)[blocks] * stretch, x, STEP_ACCURACY * self.gap)
        eta = np.zeros(len(self.eta))
        eta[blocks] = x / (units * stretch)
        return eta
