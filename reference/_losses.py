"""The logistic, Poisson and multinomial losses: their CVXPY expressions, and their solution by Newton's method.

    ℓ = b(η) − Xη + φ(X),    with η = DC + 1μᵀ + offset

Here b is the log-partition function, φ is its conjugate, and the means are M = b′(η).

Conic solvers are not accurate enough on exponential cones for a ground truth. So each Newton step replaces the loss by
its quadratic model, which is a problem with the squared loss. The dual point of that problem is also feasible for the
original problem, and so gives the duality gap.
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
MAX_IDLE_STEPS = 4  # Newton's method stops after this many steps in a row that hardly shrink the gap.
# The largest step |X − M|/h that the model may ask of η. The curvature h is raised to keep to it, since the quadratic
# model is useless further away.
MAX_RESPONSE = 300
LEAST_CURVATURE = 1e-14  # as a fraction of the largest curvature
# If rounding puts Θ outside the domain of ℓ*, this many times the estimated effect is added to the gap.
OUTSIDE_PRICE = 100
LAST_PLACES = 16 * DOUBLE  # the relative error up to which a mean counts as equal to X

SquaresSolver = Callable[[Problem, float], Solution]  # It solves to a given relative gap, or as near to it as it can.


def expression(problem: Problem, eta: Any) -> Any:
    """The total loss Σ W·ℓ, as a CVXPY expression in η. W is the fit weights."""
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
    """The proximal Newton method for one group. Z holds C, with the intercept μ as an extra last row."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.W = weights_by_entry(problem)
        self.X = np.where(self.W > 0, problem.X.reshape(self.W.shape), 0)
        self.offset = problem.offset.reshape(len(self.X), -1)
        self.A = np.column_stack([problem.D, np.full(len(self.X), float(problem.intercept))])
        self.penalty = Penalty.of(problem, problem.D)
        self.is_unpenalised = np.append(
            (problem.weights + problem.ridge)[problem.blocks] + problem.l1 == 0, problem.intercept
        )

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
            # The gap is small but has stopped halving, so the models must be solved more accurately.
            if before / 2 < value - lower < np.sqrt(tol) * value:
                allowed /= 100
            idle_steps = 0 if value - lower < before * (1 - 1e-3) else idle_steps + 1
        gap = 0.0 if self._fits_to_rounding(Z, value) else (abs(value - lower) + self._rounding(Z)) / value
        active = self.penalty.block_norms(Z[:-1], np.inf) > 0
        return Solution(coef=Z[:-1], intercept=Z[-1], objective=value, gap=gap, dual=Theta, active_blocks=active)

    def objective(self, Z: np.ndarray) -> float:
        return self._divergence(self._outcomes(0.0), Z) + (self.problem.lam or 0) * self.penalty.value(Z[:-1])

    def _outcomes(self, R: np.ndarray | float) -> np.ndarray:
        """The outcomes of X − R, along a new first axis. The logistic loss has two for each entry: x and 1 − x."""
        return np.array([self.X - R, 1 - self.X + R][: 1 + (self.problem.loss == "logistic")])

    def _log_means(self, Z: np.ndarray) -> np.ndarray:
        eta = np.where(self.W > 0, self.A @ Z + self.offset, 0)
        if self.problem.loss == "logistic":
            return log_expit([eta, -eta])
        return (eta if self.problem.loss == "poisson" else log_softmax(eta, axis=1))[None]

    def _divergence(self, x: np.ndarray, Z: np.ndarray) -> float:
        """Σ W·(x·log(x/m) − x + m), where m is the means at Z.

        It is written so that no digits cancel when x is near m.
        """
        logs = self._log_means(Z)
        delta = logs - np.log(x)
        entries = np.where(delta < 1, x * (np.expm1(delta) - delta), kl_div(x, np.exp(logs)))
        return float((self.W * entries).sum())

    def _fenchel_young(self, Z: np.ndarray, Theta: np.ndarray) -> float:
        """The loss's part of the duality gap, Σ ℓ(η) + ℓ*(−Θ) + Θη. It equals the divergence of X − Θ/W from M."""
        means = self._outcomes(Theta / np.where(self.W > 0, self.W, 1))
        outside = (self.W * np.maximum(-means, 0) * (1 + np.abs(self._log_means(Z)))).sum()
        return self._divergence(np.maximum(means, 0), Z) + OUTSIDE_PRICE * outside

    def _residual_and_curvature(self, Z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        M = np.exp(self._log_means(Z))
        R = self.X * M[1] - (1 - self.X) * M[0] if len(M) == 2 else self.X - M[0]
        h = np.maximum(M.prod(axis=0), np.abs(R) / MAX_RESPONSE)
        return R, np.maximum(h, max(LEAST_CURVATURE * h.max(), 1e-40))

    def _minimised_model(self, Z: np.ndarray, solve_squares: SquaresSolver, gap: float) -> Solution:
        """Minimise the quadratic model at Z, to this absolute `gap`. The result's `coef` has μ as its last row."""
        R, h = self._residual_and_curvature(Z)
        size = np.vdot(self.W, R**2 / h) / 2 + (self.problem.lam or 0) * self.penalty.value(Z[:-1])
        tol = np.clip(gap / size, 1e-15, 1e-3) if size else 1e-3
        if self.problem.loss == "multinomial":
            return self._minimised_lift(Z, R / h, h, lambda model: solve_squares(model, tol))
        model = self.problem.replace(loss="squares", offset=None, X=self.A @ Z + R / h, fit_weights=self.W * h)
        found = solve_squares(model, tol)
        return replace(found, coef=np.vstack([found.coef, np.broadcast_to(found.intercept, Z.shape[1])]))

    def _minimised_lift(self, Z: np.ndarray, step: np.ndarray, h: np.ndarray, solve: Callable) -> Solution:
        """Minimise the quadratic model of the multinomial loss, whose Hessian couples the classes.

        The model is least squares with the weights h, plus one unpenalised constant for each row, which all classes
        share. So the classes are lifted into one long signal. Subtracting each row's h-weighted mean eliminates its
        constant. The reconstructed penalty needs the atoms unchanged, so there the constants are extra atoms instead.

        Adding the same number to all classes changes no mean. So the unpenalised atoms' last class is fixed at 0.
        """
        problem, (n, s) = self.problem, self.X.shape
        unpenalised, penalised = np.flatnonzero(self.is_unpenalised), np.flatnonzero(~self.is_unpenalised[:-1])
        atoms = _lift.lifted_dictionary(self.A[:, penalised], s).toarray()
        signed = _lift.lifted_dictionary(self.A[:, unpenalised], s).toarray()[
            :, np.arange(len(unpenalised) * s) % s < s - 1
        ]
        x = (self.A @ Z + step).ravel("F")
        if problem.reconstructed:
            signed = np.hstack([signed, np.tile(np.eye(n), (s, 1))])
        else:
            atoms, signed, x = (_less_row_means(part, h / h.sum(axis=1, keepdims=True)) for part in (atoms, signed, x))
        # Under C ≥ 0, an atom of either sign is entered twice, as +a and −a.
        signs = np.array([1, -1][: 1 + problem.nonnegative])
        D = np.hstack([atoms, *(sign * signed for sign in signs), np.zeros((n * s, 1))])
        labels, blocks = np.unique(problem.blocks[penalised], return_inverse=True)
        more = (0, D.shape[1] - atoms.shape[1])
        found = solve(
            Problem(
                D,
                x,
                blocks=np.pad(blocks.repeat(s), more, constant_values=len(labels)),
                weights=np.append(problem.weights[labels], 0),
                l1=np.pad(problem.l1[penalised].repeat(s), more),
                ridge=np.append(problem.ridge[labels], 0),
                fit_weights=(self.W * h).ravel("F"),
                **{name: getattr(problem, name) for name in ("lam", "p", "reconstructed", "nonnegative")},
            )
        )
        new = np.zeros(Z.shape)
        new[penalised] = found.coef[: atoms.shape[1]].reshape(-1, s)
        of_signed = signs @ found.coef[atoms.shape[1] : -1].reshape(len(signs), -1)
        new[unpenalised, :-1] = of_signed[: len(unpenalised) * (s - 1)].reshape(-1, s - 1)
        new[unpenalised] -= new[unpenalised].mean(axis=1, keepdims=True)
        new[:-1] -= new[:-1].min(axis=1, keepdims=True) * (self.is_unpenalised[:-1, None] & problem.nonnegative)
        Theta = found.dual.reshape(s, n).T
        return replace(found, coef=new, dual=Theta - h * (Theta.sum(axis=1) / h.sum(axis=1))[:, None])

    def _eta_errors(self, Z: np.ndarray) -> np.ndarray:
        """The size of the terms in each entry of η. Its rounding error is proportional to that."""
        return 1 + np.abs(self.A) @ np.abs(Z) + np.abs(self.offset)

    def _rounding(self, Z: np.ndarray) -> float:
        """An estimate of the objective's rounding error, most of which comes from the error in η."""
        return float(DOUBLE * np.vdot(self.W * np.abs(self._residual_and_curvature(Z)[0]), 8 + self._eta_errors(Z)))

    def _fits_to_rounding(self, Z: np.ndarray, value: float) -> bool:
        """Whether Ω = 0 and the means equal X to within rounding.

        The optimum may then be 0, where a relative gap has no meaning.
        """
        return not self.penalty.value(Z[:-1]) and value <= np.vdot(
            self.W * self.X, (LAST_PLACES * self._eta_errors(Z)) ** 2
        )


NEWTON_METHODS = dict.fromkeys(["logistic", "multinomial", "poisson"], Newton)


def _less_row_means(lifted: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Subtract from each class's entry the mean of its row, weighted by `shares`.

    The result is formed as a sum of differences between classes, so that no digits cancel when one share is near 1.
    """
    by_class = lifted.reshape(*shares.T.shape, -1)
    differences = (share[:, None] * (by_class - own) for share, own in zip(shares.T, by_class, strict=True))
    return np.reshape(sum(differences), lifted.shape)
