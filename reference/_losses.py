"""The losses other than squares, as CVXPY expressions, and their solution by Newton's method.

    ℓ = b(η) − Xη + φ(X),    with η = DC + 1μᵀ + offset, and φ the conjugate of b

Exponential cones are too inaccurate for a ground truth. So each step replaces the loss by its quadratic model, which is
a problem with squares. That problem's dual point is feasible for the loss too, and gives the gap.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np
from scipy.special import kl_div, log_expit, log_softmax, xlogy

from bgsc._arguments._partition import members
from bgsc._arguments._precision import DOUBLE
from bgsc._problem import Problem, weights_by_entry
from bgsc._solution import Solution
from bgsc.reference import _lift
from bgsc.reference._penalty import Penalty

MAX_STEPS = 200
MAX_IDLE_STEPS = 4
MAX_RESPONSE = 300  # of |X − M|/h. The curvature h is raised to keep it so, as the model is no guide beyond that.
LEAST_CURVATURE = 1e-14  # of the largest
OUTSIDE_PRICE = 100  # times what rounding Θ into the loss's domain changes of its value
LAST_PLACES = 16 * DOUBLE

SquaresSolver = Callable[[Problem, float], Solution]  # to a relative gap, or as near as it comes


def expression(problem: Problem, eta: Any) -> Any:
    """Σ W·ℓ."""
    W = weights_by_entry(problem)
    X = np.where(W > 0, problem.X.reshape(W.shape), 0)
    eta = cp.multiply(W > 0, eta)
    b: Any
    if problem.loss == "poisson":
        b, phi = cp.sum(cp.multiply(W, cp.exp(eta))), xlogy(X, X) - X
    elif problem.loss == "logistic":
        b, phi = cp.sum(cp.multiply(W, cp.logistic(eta))), xlogy(X, X) + xlogy(1 - X, 1 - X)
    else:
        b = sum(W[:, classes[0]] @ cp.log_sum_exp(eta[:, classes], axis=1) for classes in members(problem.groups))
        phi = xlogy(X, X)
    return b - cp.sum(cp.multiply(W * X, eta)) + np.vdot(W, phi)


class Newton:
    """For one group. Z holds C, with μ as its last row."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.W = weights_by_entry(problem)
        self.X = np.where(self.W > 0, problem.X.reshape(self.W.shape), 0)
        self.offset = problem.offset.reshape(len(self.X), -1)
        self.A = np.column_stack([problem.D, np.full(len(self.X), float(problem.intercept))])
        self.penalty = Penalty.of(problem, problem.D)
        self.is_free = np.append((problem.weights + problem.ridge)[problem.blocks] + problem.l1 == 0, problem.intercept)

    def solve(self, solve_squares: SquaresSolver, tol: float) -> Solution:
        Z = np.zeros((self.A.shape[1], self.X.shape[1]))
        if self.problem.loss == "poisson" and self.problem.intercept:
            Z[-1] = np.log((self.W * self.X).sum(axis=0) / (self.W * np.exp(self.offset)).sum(axis=0))
        value, Theta, lower, idle_steps = self.objective(Z), np.zeros(self.X.shape), 0.0, 0
        allowed = tol / 4
        for _ in range(MAX_STEPS):
            if self._fits_to_rounding(Z, value) or idle_steps == MAX_IDLE_STEPS or not np.isfinite(value):
                break
            before = value - lower
            model = self._minimised_model(Z, solve_squares, allowed * value)
            slack = model.gap * model.objective
            new = self.objective(model.coef)
            if new <= value + min(slack, tol * value) + self._rounding(Z):
                Z, value = model.coef, new
                if (bound := new - slack - self._fenchel_young(Z, model.dual)) > lower:
                    Theta, lower = model.dual, bound
            else:
                trials = (Z + length * (model.coef - Z) for length in 0.5 ** np.arange(1, 40))
                Z = next((trial for trial in trials if self.objective(trial) < value), Z)
                value = self.objective(Z)
            if value - lower + self._rounding(Z) <= tol * value and before <= np.sqrt(tol) * value:
                break
            if before / 2 < value - lower < np.sqrt(tol) * value:  # The model's gap understates what its error costs.
                allowed /= 100
            idle_steps = 0 if value - lower < before * (1 - 1e-3) else idle_steps + 1
        gap = 0.0 if self._fits_to_rounding(Z, value) else (abs(value - lower) + self._rounding(Z)) / value
        active = self.penalty.block_norms(Z[:-1], np.inf) > 0
        return Solution(coef=Z[:-1], intercept=Z[-1], objective=value, gap=gap, dual=Theta, active_blocks=active)

    def objective(self, Z: np.ndarray) -> float:
        return self._divergence(self._outcomes(0.0), Z) + (self.problem.lam or 0) * self.penalty.value(Z[:-1])

    def _outcomes(self, R: np.ndarray | float) -> np.ndarray:
        """Those of X − R. The logistic loss has a second one for each entry, which is 1 less the first."""
        return np.array([self.X - R, 1 - self.X + R][: 1 + (self.problem.loss == "logistic")])

    def _log_means(self, Z: np.ndarray) -> np.ndarray:
        eta = np.where(self.W > 0, self.A @ Z + self.offset, 0)
        if self.problem.loss == "logistic":
            return log_expit([eta, -eta])
        return (eta if self.problem.loss == "poisson" else log_softmax(eta, axis=1))[None]

    def _divergence(self, x: np.ndarray, Z: np.ndarray) -> float:
        """Σ W·(x·log(x/m) − x + m), with the means m at Z. Where x is near m, nothing large cancels in it."""
        logs = self._log_means(Z)
        delta = logs - np.log(x)
        entries = np.where(delta < 1, x * (np.expm1(delta) - delta), kl_div(x, np.exp(logs)))
        return float((self.W * entries).sum())

    def _fenchel_young(self, Z: np.ndarray, Theta: np.ndarray) -> float:
        """ℓ(η) + ℓ*(−Θ) + Θη, summed. It is the divergence of the means that Θ stands for."""
        means = self._outcomes(Theta / np.where(self.W > 0, self.W, 1))
        outside = (self.W * np.maximum(-means, 0) * (1 + np.abs(self._log_means(Z)))).sum()
        return self._divergence(np.maximum(means, 0), Z) + OUTSIDE_PRICE * outside

    def _residual_and_curvature(self, Z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        M = np.exp(self._log_means(Z))
        R = self.X * M[1] - (1 - self.X) * M[0] if len(M) == 2 else self.X - M[0]
        h = np.maximum(M.prod(axis=0), np.abs(R) / MAX_RESPONSE)
        return R, np.maximum(h, max(LEAST_CURVATURE * h.max(), 1e-40))

    def _minimised_model(self, Z: np.ndarray, solve_squares: SquaresSolver, gap: float) -> Solution:
        """To this absolute gap. Its `coef` is a Z."""
        R, h = self._residual_and_curvature(Z)
        size = np.vdot(self.W, R**2 / h) / 2 + (self.problem.lam or 0) * self.penalty.value(Z[:-1])
        tol = np.clip(gap / size, 1e-15, 1e-3) if size else 1e-3
        if self.problem.loss == "multinomial":
            return self._minimised_lift(Z, R / h, h, lambda model: solve_squares(model, tol))
        model = self.problem.replace(loss="squares", offset=None, X=self.A @ Z + R / h, fit_weights=self.W * h)
        found = solve_squares(model, tol)
        return replace(found, coef=np.vstack([found.coef, np.broadcast_to(found.intercept, Z.shape[1])]))

    def _minimised_lift(self, Z: np.ndarray, step: np.ndarray, h: np.ndarray, solve: Callable) -> Solution:
        """The multinomial Hessian is diag(h) with a free constant in each row, so the classes must be lifted into one.

        Each row's h-weighted mean takes that constant out. The reconstructed penalty needs the atoms as they are, so
        there the constants are atoms too. The free atoms lose their last class, to which the others are relative.
        """
        problem, (n, s) = self.problem, self.X.shape
        free, paying = np.flatnonzero(self.is_free), np.flatnonzero(~self.is_free[:-1])
        atoms = _lift.lifted_dictionary(self.A[:, paying], s).toarray()
        signed = _lift.lifted_dictionary(self.A[:, free], s).toarray()[:, np.arange(len(free) * s) % s < s - 1]
        x = (self.A @ Z + step).ravel("F")
        if problem.reconstructed:
            signed = np.hstack([signed, np.tile(np.eye(n), (s, 1))])
        else:
            atoms, signed, x = (_less_row_means(part, h / h.sum(axis=1, keepdims=True)) for part in (atoms, signed, x))
        signs = np.array([1, -1][: 1 + problem.nonnegative])  # Under C ≥ 0, a signed atom is two.
        D = np.hstack([atoms, *(sign * signed for sign in signs), np.zeros((n * s, 1))])
        labels, blocks = np.unique(problem.blocks[paying], return_inverse=True)
        more = (0, D.shape[1] - atoms.shape[1])
        found = solve(
            Problem(
                D,
                x,
                blocks=np.pad(blocks.repeat(s), more, constant_values=len(labels)),
                weights=np.append(problem.weights[labels], 0),
                l1=np.pad(problem.l1[paying].repeat(s), more),
                ridge=np.append(problem.ridge[labels], 0),
                fit_weights=(self.W * h).ravel("F"),
                **{name: getattr(problem, name) for name in ("lam", "p", "reconstructed", "nonnegative")},
            )
        )
        new = np.zeros(Z.shape)
        new[paying] = found.coef[: atoms.shape[1]].reshape(-1, s)
        of_signed = signs @ found.coef[atoms.shape[1] : -1].reshape(len(signs), -1)
        new[free, :-1] = of_signed[: len(free) * (s - 1)].reshape(-1, s - 1)
        new[free] -= new[free].mean(axis=1, keepdims=True)
        new[:-1] -= new[:-1].min(axis=1, keepdims=True) * (self.is_free[:-1, None] & problem.nonnegative)
        Theta = found.dual.reshape(s, n).T
        return replace(found, coef=new, dual=Theta - h * (Theta.sum(axis=1) / h.sum(axis=1))[:, None])

    def _eta_errors(self, Z: np.ndarray) -> np.ndarray:
        return 1 + np.abs(self.A) @ np.abs(Z) + np.abs(self.offset)

    def _rounding(self, Z: np.ndarray) -> float:
        """Of the objective, from that of η."""
        return float(DOUBLE * np.vdot(self.W * np.abs(self._residual_and_curvature(Z)[0]), 8 + self._eta_errors(Z)))

    def _fits_to_rounding(self, Z: np.ndarray, value: float) -> bool:
        """Then the optimum may be zero, and no relative gap to that is small."""
        return not self.penalty.value(Z[:-1]) and value <= np.vdot(
            self.W * self.X, (LAST_PLACES * self._eta_errors(Z)) ** 2
        )


def _less_row_means(lifted: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Each class's entry less the mean of its row, as a sum of differences, in which a share near 1 costs no digits."""
    by_class = lifted.reshape(*shares.T.shape, -1)
    differences = (share[:, None] * (by_class - own) for share, own in zip(shares.T, by_class, strict=True))
    return np.reshape(sum(differences), lifted.shape)
