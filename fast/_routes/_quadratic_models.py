"""A loss's quadratic model near a point, as a least-squares problem for a working set. It can serve several steps."""

from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from bgsc._problem import Problem
from bgsc.fast._model._model import Model, Signals
from bgsc.fast._model._span import Span
from bgsc.fast._model._standard import Answer, Limits
from bgsc.fast._presolve._rotation import Presolve
from bgsc.fast._restore import fit_span_atoms
from bgsc.fast._routes._presolved import solve_presolved
from bgsc.fast._routes._working_set import WorkingSet

DAMPING = 1e-11  # of the Hessian's diagonal. The multinomial loss has no curvature along a shift of all classes.
TOLS = 1e-16, 0.1  # the least and the largest relative gap that a model is solved to


class Iterate(NamedTuple):
    """Coefficients, with the loss there. Arrays have a row for each signal."""

    Y: np.ndarray  # of the model's columns
    span_coef: np.ndarray  # of the span's atoms
    fit: np.ndarray  # η, without the offset
    log_means: np.ndarray
    Theta: np.ndarray  # W∘(X − M)
    curvature: np.ndarray  # with W, and raised where it is too small to trust
    loss: float
    Omega: float

    def objective(self, lam: float) -> float:
        return self.loss + lam * self.Omega


def _solved(
    working_set: WorkingSet, X: np.ndarray, span: Span, Y: np.ndarray, lam: float, limits: Limits, misfit: float
) -> tuple[Answer, Signals]:
    """From Y, whose squared residual is the `misfit`. Here `limits.tol` is an absolute gap."""
    signals = Signals(np.arange(len(X))[None], X[None], span, span.remainder(X[None]))
    objective = misfit / 2 + lam * working_set.model.penalty.value(Y[None])[0]
    limits = limits._replace(tol=np.clip(limits.tol / (objective or limits.tol), *TOLS))
    solve = working_set.solve
    if working_set.model.penalty.L is not None:  # A block then has no gauge in closed form, by which to leave it out.
        solve = partial(solve_presolved, Presolve(working_set.model, None))
    return solve(signals, np.array([lam]), limits, Y[None].copy()), signals


class DiagonalModel:
    """Weighted least squares towards the working response η + Θ/h, where h is the curvature of each entry."""

    def __init__(self, model: Model, curvature: np.ndarray) -> None:
        self.curvature = curvature
        is_one_signal = len(curvature) == 1
        self.model = model.with_weights(curvature[0] if is_one_signal else curvature.T)
        self.span = self.model.span if is_one_signal else Span(model.span.atoms, curvature[None], model.span.precision)
        self.working_set = WorkingSet(self.model)

    def minimise(self, point: Iterate, lam: float, limits: Limits) -> tuple[np.ndarray, np.ndarray, Answer]:
        """The curvature is scaled to the point's total, which only changes λ."""
        scale = point.curvature.sum() / self.curvature.sum()
        step = np.divide(point.Theta / scale, self.curvature, out=0 * point.fit, where=self.curvature > 0)
        limits, misfit = limits._replace(tol=limits.tol / scale), np.vdot(step, point.Theta) / scale
        answer, signals = _solved(self.working_set, point.fit + step, self.span, point.Y, lam / scale, limits, misfit)
        span_coef = fit_span_atoms(self.model, signals, answer.C)[0][0] if point.span_coef.size else point.span_coef
        return (
            answer.C[0],
            span_coef,
            answer._replace(Theta=scale * self.span.weighted(answer.Theta), objective=scale * answer.objective),
        )


class CoupledModel:
    """The multinomial Hessian on some blocks, with all the classes of an atom side by side, as in the lift.

    With H = FᵀF, the model is least squares over F. The span's atoms come first, so F's lower corner eliminates them.
    """

    def __init__(self, model: Model, curvature: np.ndarray, blocks: np.ndarray) -> None:
        self.blocks = blocks
        self.penalty, self.columns = model.penalty.take(blocks)
        self.to_span_coef = model.span.T[0, 0].reshape(len(model.span.basis[0, 0]), model.span.atoms.shape[1])
        span_basis = self.to_span_coef @ model.span.atoms.T
        self.coordinates = model.coordinates(self.columns)  # Taking these out keeps an atom's mean from costing digits.
        atoms = model.dense_columns(self.columns) * model.scales[self.columns, None] - self.coordinates @ span_basis
        self.atoms = np.vstack([span_basis, atoms])
        self.F = cholesky(_hessian(self.atoms, curvature), overwrite_a=True, check_finite=False)
        self.n_span = len(span_basis) * len(curvature)
        self._working_set: WorkingSet | None = None

    def minimise(self, point: Iterate, lam: float, limits: Limits) -> tuple[np.ndarray, np.ndarray, int]:
        """Also returns its iterations."""
        F, f, s = self.F, self.n_span, len(point.Y)
        target = solve_triangular(F, (self.atoms @ point.Theta.T).ravel(), trans="T", check_finite=False)
        Y, step, iterations = point.Y.copy(), np.zeros(0), 0
        if self.columns.size:
            start = Y[:, self.columns].T.ravel()
            working_set = self._lifted(s, lam)
            lifted = working_set.model
            X = (F[f:, f:] @ start + target[f:])[None]
            own_start, misfit = lifted.from_user(start[None, None])[0], target[f:] @ target[f:]
            answer, _ = _solved(working_set, X, lifted.span, own_start, lam, limits, misfit)
            end = lifted.to_user(answer.C)[0, 0]
            Y[:, self.columns], step, iterations = end.reshape(-1, s).T, end - start, int(answer.iterations[0])
        of_span = solve_triangular(F[:f, :f], target[:f] - F[:f, f:] @ step).reshape(-1, s).T
        return Y, point.span_coef + (of_span - step.reshape(-1, s).T @ self.coordinates) @ self.to_span_coef, iterations

    def _lifted(self, s: int, lam: float) -> WorkingSet:
        if self._working_set is None:
            penalty, F = self.penalty, self.F[self.n_span :, self.n_span :]
            terms = {"weights": penalty.w, "l1": penalty.tau.repeat(s), "ridge": penalty.rho[penalty.starts[:-1]]}
            blocks = np.arange(len(penalty.w)).repeat(penalty.sizes * s)
            problem = Problem(F, F.diagonal(), blocks=blocks, lam=lam, nonnegative=penalty.nonnegative, **terms)  # type: ignore[arg-type]
            self._working_set = WorkingSet(Model(problem, as_array=True))
        return self._working_set


def _hessian(atoms: np.ndarray, M: np.ndarray) -> np.ndarray:
    """diag(M) − MMᵀ/ΣM is a sum over pairs of classes, in which nothing cancels."""
    m, s = len(atoms), len(M)
    H = np.zeros((m, s, m, s))
    totals = np.maximum(M.sum(axis=0), np.finfo(float).tiny)
    for k, j in combinations(range(s), 2):
        weighted = atoms * np.sqrt(M[k] * (M[j] / totals))
        gram = weighted @ weighted.T
        H[:, k, :, j] = H[:, j, :, k] = -gram
        H[:, k, :, k] += gram
        H[:, j, :, j] += gram
    hessian = H.reshape(m * s, m * s)
    diagonal = hessian.diagonal()
    hessian[np.diag_indices_from(hessian)] += np.where(diagonal > 0, DAMPING * diagonal, 1)
    return hessian
