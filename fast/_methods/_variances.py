"""The penalised form of one group, as a smooth problem in one variance η for each block. It is convex:

    ‖C_b‖ = min over η_b ≥ 0 of (η_b + ‖C_b‖²/η_b)/2,    so the optimum is the least of    f(η) = (Σ η_b + ⟨X, XK⁻¹⟩)/2.

`_ridge.py` has K, and the C and Θ that go with η. With the scores q_b = ‖ΘA_b‖, the gradient of f is (1 − q²)/2. So at
the optimum q_b = 1 wherever η_b > 0, and q_b ≤ 1 elsewhere. Newton's step solves those conditions, linearised along the
direction of each ΘA_b. It does not depend on the sizes of the blocks, and a block with η_b = 0 is exactly zero.
"""

from contextlib import suppress

import numpy as np

from bgsc.fast._kernels._active_set import QuadraticProgram, minimise
from bgsc.fast._methods._ridge import cholesky, ridge_regression
from bgsc.fast._standard import StandardForm

JOINING_SCORE = 0.9  # a zero block takes part in a step if its score is over this
MIN_JOINING_ATOMS = 100  # so many may take part, or as many blocks as are active
DAMPINGS = 1e-11, 1e-8, 1e-5, 1e-2  # of the curvature, which may be singular: the first that outweighs its rounding
STEP_ACCURACY = 1e-3  # a block stays out of a step if its predicted score exceeds 1 by under this part of the gap


class Variances:
    """The point η, with its `value` f(η), and the relative duality `gap` of its C and Θ in exact arithmetic."""

    def __init__(self, standard: StandardForm, X: np.ndarray, mu: float, eta: np.ndarray) -> None:
        self.standard = standard
        self.X = X
        self.mu = mu
        self.eta = eta
        starts = standard.penalty.cell_starts(1)
        self.sizes = starts[1:] - starts[:-1]
        per_atom = eta.repeat(self.sizes)
        (active,) = per_atom.nonzero()
        self.ridge = ridge_regression(standard, active, per_atom[active], X, mu)
        self.Theta = self.ridge.Theta
        self.correlations = self.Theta @ standard.A
        self.scores = standard.penalty.cell_norms(self.correlations[None])[0]

        # The objective of the ridge regression is stationary, so the errors of its C hardly show in this form of f.
        C, R = self.ridge.C, self.ridge.R
        self.value = (eta.sum() + np.vdot(C, C / per_atom[active]) + np.vdot(R, R) / mu) / 2
        self.gap = self._gap()

    def at(self, eta: np.ndarray) -> "Variances":
        return Variances(self.standard, self.X, self.mu, eta)

    def coefficients(self) -> np.ndarray:
        C = np.zeros(self.correlations.shape)
        C[:, self.ridge.active] = self.ridge.C
        return C

    def slope_to(self, eta: np.ndarray) -> float:
        """The derivative of f along the way from here to there."""
        return float((1 - self.scores**2) @ (eta - self.eta)) / 2

    def newton_target(self) -> np.ndarray:
        """The η at the end of a whole step."""
        if not self.scores[self.eta > 0].all():  # Such a block has no direction, and its C is zero already.
            return self.eta * (self.scores > 0)
        (active,) = self.eta.nonzero()
        joining = self._joining(len(active))
        blocks = np.append(active, joining)
        curvature = self._curvature(blocks, joining)
        target = self._solve_model(blocks, curvature, 1.0)
        if self.slope_to(target) >= 0:  # In these units the model has the gradient of f itself, so it has to descend.
            target = self._solve_model(blocks, curvature, np.sqrt((1 + self.scores[blocks]) / 2))
        return target

    def _gap(self) -> float:
        alpha = 1 / max(self.scores.max(), 1)  # makes Θ feasible
        fit = self.mu * np.vdot(self.Theta, self.Theta) / 2
        norms = self.eta * self.scores
        return float(norms @ (1 - alpha * self.scores) + (1 - alpha) ** 2 * fit) / (norms.sum() + fit)

    def _joining(self, n_active: int) -> np.ndarray:
        """The zero blocks with the highest scores, in the order of their atoms."""
        (candidates,) = ((self.eta == 0) & (self.scores > JOINING_SCORE)).nonzero()
        count = max(n_active, 1 + MIN_JOINING_ATOMS * len(self.eta) // self.standard.A.shape[1])
        return np.sort(candidates[np.argsort(-self.scores[candidates])[:count]])

    def _curvature(self, blocks: np.ndarray, joining: np.ndarray) -> np.ndarray:
        """H, for which a step Δ in these blocks' η changes their scores by −HΔ, if the scores are 1."""
        is_joining = np.zeros(len(self.eta), bool)
        is_joining[joining] = True
        (joining_atoms,) = is_joining.repeat(self.sizes).nonzero()
        sizes = self.sizes[blocks]
        atoms = np.append(self.ridge.active, joining_atoms)
        directions = self.correlations[:, atoms] / self.scores[blocks].repeat(sizes)
        return self.ridge.curvature(joining_atoms, directions, sizes.cumsum() - sizes)

    def _solve_model(self, blocks: np.ndarray, curvature: np.ndarray, units: np.ndarray | float) -> np.ndarray:
        """The η ≥ 0 whose linearised scores are 1 where it is positive, and at most 1 elsewhere."""
        x = self.eta[blocks] * units
        _minimise_damped(curvature, (self.scores[blocks] - 1) * units, x, STEP_ACCURACY * self.gap)
        eta = np.zeros(len(self.eta))
        eta[blocks] = x / units
        return eta


def _minimise_damped(H: np.ndarray, g: np.ndarray, x: np.ndarray, tol: float) -> None:
    """The quadratic program of `_kernels/_active_set.py`. It moves x, and damps H, in place."""
    n_free = np.count_nonzero(x)
    order = np.lexsort((-x * np.sqrt(np.abs(H.diagonal())), x == 0))  # The last are the cheapest to take out of R.
    free = order[:n_free]
    R = np.empty(H.shape)
    for damping in DAMPINGS:
        H.flat[:: len(H) + 1] *= 1 + damping
        with suppress(np.linalg.LinAlgError):
            R[:n_free, :n_free] = cholesky(H.take(free, axis=0).take(free, axis=1), 0.0).T
            minimise(QuadraticProgram(H, g, x, order, R, np.empty(2 * len(x))), n_free, tol)
            return
