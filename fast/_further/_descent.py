"""Block descent with the further terms, for the penalised form. The step is in `_kernels/_proximal.py`.

As in `_methods/_descent.py`, the kernel works in single precision, in rounds that each start from a gradient in double.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from bgsc._partition import members_by_size
from bgsc._precision import DOUBLE
from bgsc.fast._further._gap import dual_bound
from bgsc.fast._further._model import Model
from bgsc.fast._gap import Limits
from bgsc.fast._kernels._descent import Dictionary, Groups, new_workspace
from bgsc.fast._kernels._proximal import Terms, proximal_descend
from bgsc.fast._linalg._arrays import as_slice, frobenius, inner, per_group, reciprocal, times
from bgsc.fast._linalg._double_double import rounded
from bgsc.fast._linalg._svd import right_svd
from bgsc.fast._methods._choice import MAX_GRAM_ATOMS
from bgsc.fast._methods._descent import MAX_ROUNDS, max_call_work
from bgsc.fast._presolve._rank import cut_blocks
from bgsc.fast._presolve._scaling import MAX_START_NORM
from bgsc.fast._standard import Answer

MAX_GRAM_ATOMS_PER_SIGNAL = 120  # with more, the Gram matrix costs more to form than it saves
KERNEL_TOL = 0.3  # as a part of tol, and less by this factor in each later round, as the kernel only estimates the gap
LARGE_BLOCK, FEW_ACTIVE = 40, 0.25  # columns, and a part of the blocks: from here a product by blocks is the quicker
ROUNDING_UNITS = 4  # of DOUBLE, by which a residual may be wrong, relative to its terms


class Weighted(NamedTuple):
    """A `Fit` in the user's rows: each signal has A = (I − BBᵀ)·√W·D, where B spans its weighted free atoms.

    `roots`, `basis` and `to_free` are by group and signal, with axes of length 1 if the weights are by row.
    """

    D: np.ndarray
    starts: np.ndarray  # of its blocks
    roots: np.ndarray  # √W
    basis: np.ndarray  # Bᵀ
    to_free: np.ndarray  # from coordinates in B to the free atoms' coefficients
    signals: np.ndarray  # √W∘X
    X: np.ndarray  # that, less its part in B
    eps: np.ndarray
    condition: float  # of the free atoms, by which the rounding errors of B are magnified
    unclear: bool

    @classmethod
    def of(cls, model: Model, X: np.ndarray, W: np.ndarray) -> "Weighted":
        problem = model.problem
        roots = np.sqrt(W[:1, :1] if model.by_row else W)
        free = roots.reshape(-1, X.shape[2], 1) * problem.D[:, model.free]
        basis, T, condition, unclear = free, free[:, :0], 1.0, False
        if model.free.size:
            cut = cut_blocks(free, problem._precision)
            basis, T, unclear = rounded(cut.basis), cut.least_norm, cut.unclear
            condition = float(np.linalg.norm(np.abs(free) @ np.abs(T), axis=1).max())
        basis, T = (stack.mT.reshape(*roots.shape[:2], *stack.mT.shape[1:]) for stack in (basis, T))
        signals = roots * X
        D = problem.D[:, as_slice(model.atoms) if model.atoms.size else model.atoms]
        return cls(
            D,
            model.penalty.starts,
            roots,
            basis,
            T,
            signals,
            _off(basis, signals),
            np.zeros(len(X)),
            condition,
            unclear,
        )

    def take(self, groups: np.ndarray) -> "Weighted":
        index = as_slice(groups)
        by_group = ["signals", "X", "eps"] + ["roots", "basis", "to_free"] * (len(self.roots) > 1)
        return self._replace(**{name: getattr(self, name)[index] for name in by_group})

    def before_free_atoms(self, C: np.ndarray) -> np.ndarray:
        """√W∘(X − CDᵀ)."""
        return self.signals - self.roots * self._image(C)

    def _image(self, C: np.ndarray) -> np.ndarray:
        """CDᵀ. If the blocks are large and few are active, each is multiplied only by the groups that use it."""
        if self.starts[-1] >= LARGE_BLOCK * (len(self.starts) - 1):
            is_active = np.logical_or.reduceat(C.any(axis=1), self.starts[:-1], axis=1)
            if is_active.mean() < FEW_ACTIVE:
                image = np.zeros((*C.shape[:2], len(self.D)))
                for first, last, users in zip(self.starts, self.starts[1:], is_active.T, strict=False):
                    image[users] += times(C[users, :, first:last], self.D[:, first:last].T)
                return image
        return times(C, self.D.T)

    def correlations(self, Theta: np.ndarray) -> np.ndarray:
        """Θ must be orthogonal to B already."""
        return times(self.roots * Theta, self.D)

    def atoms(self, group: int, signal: int, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        own = group % self.roots.shape[0], signal % self.roots.shape[1]
        A = self.roots[own][:, None] * self.D[:, columns]
        return A - self.basis[own].T @ (self.basis[own] @ A), np.linalg.norm(A, axis=0)


class Point(NamedTuple):
    """Coefficients for each group, and how good they are. The objective is Ω + ‖R‖²/2λ."""

    C: np.ndarray
    Theta: np.ndarray
    Z: np.ndarray  # RA/λ
    primal: np.ndarray
    gap: np.ndarray  # relative


def block_descent(
    model: Model, fit: Weighted, lam: float, init: np.ndarray | None, limits: Limits, budget: float
) -> Answer:
    """Each group may use `budget` multiplications per signal."""
    count, s, _ = fit.X.shape
    kernel = Kernel(model, fit, lam)
    point = _measure(model, fit, lam, kernel.start(init))
    iterations_left = np.full(count, limits.max_iter)
    work_left = np.full(count, budget)
    rounds = np.zeros(count)
    while not limits.stop:
        has_budget = (work_left > 0) & (iterations_left > 0) & (rounds < MAX_ROUNDS)
        groups = np.flatnonzero((point.gap > limits.tol) & has_budget)
        if not groups.size:
            break
        state = kernel.state(point, groups, work_left[groups], iterations_left[groups])
        tols = limits.tol * KERNEL_TOL ** np.maximum(rounds[groups], 1)
        finished = kernel.run(state, groups, tols)
        work_left[groups], iterations_left[groups] = state.work_left, state.sweeps_left
        rounds[groups[:finished]] += 1
        moved = groups[: finished + 1]
        C = state.C[: len(moved)] * per_group(kernel.units[moved])
        is_finite = np.isfinite(inner(C, C))  # Single precision can overflow.
        work_left[moved[~is_finite]] = C[~is_finite] = 0
        for kept, new in zip(point, _measure(model, fit.take(moved), lam, C), strict=True):
            kept[as_slice(moved)] = new

    coef = np.zeros((count, s, model.problem.D.shape[1]))
    coef[..., as_slice(model.atoms)] = point.C
    if model.free.size:
        coordinates = fit.basis @ fit.before_free_atoms(point.C)[..., None]
        coef[..., model.free] = (coordinates.mT @ fit.to_free)[..., 0, :]
    return Answer(coef, lam * fit.roots * point.Theta, lam * point.primal, point.gap, limits.max_iter - iterations_left)


def _measure(model: Model, fit: Weighted, lam: float, C: np.ndarray) -> Point:
    """The gap includes the rounding errors of R, so that a group which they decide is left to double-double."""
    is_zero = not C.any()
    R = fit.X if is_zero else _off(fit.basis, fit.before_free_atoms(C))
    Z = fit.correlations(R / lam)
    Theta, dual = dual_bound(model.penalty, fit, lam, R / lam, Z)
    length = frobenius(R)
    primal = length**2 / (2 * lam) + (0 if is_zero else model.penalty.value(C))
    norms = model.cached("norms", partial(np.linalg.norm, fit.D, axis=0))
    terms = frobenius(fit.signals) + fit.roots.max(axis=(1, 2)) * np.linalg.norm(np.abs(C) @ norms, axis=1)
    error = ROUNDING_UNITS * DOUBLE * fit.condition * terms
    gap = np.maximum(primal - dual, 0) + error * (length + error) / lam
    return Point(C, Theta, Z, primal, np.where(primal > 0, gap * reciprocal(primal), 1.0 * (gap > 0)))


def _off(basis: np.ndarray, R: np.ndarray) -> np.ndarray:
    """R less its part in B. The second pass removes what rounding left."""
    for _ in range(2 if basis.size else 0):
        R = R - np.einsum("...f,...fn->...n", np.einsum("...fn,...n->...f", basis, R), basis)
    return R


class Kernel:
    """A batch as the kernel takes it: with the dictionary, the weights and each group of unit size."""

    def __init__(self, model: Model, fit: Weighted, lam: float) -> None:
        count, s, _ = fit.X.shape
        penalty = model.penalty
        self.model = model
        self.dictionary, scale = model.cached("dictionary", partial(_dictionary, model, fit))
        self.workspace = new_workspace(self.dictionary, s)
        largest_root = np.ones(count) if model.by_row else fit.roots.max(axis=(1, 2))
        scales = scale * largest_root
        norms = frobenius(fit.X)
        norms[norms == 0] = 1
        self.units = norms / scales  # of C
        self.mu = lam / (norms * scales)
        self.objective_units = norms**2 / lam

        # The kernel's metric is W − UUᵀ, with U = √W·B. For weights by row it is in the dictionary instead.
        roots = fit.roots[..., None, :] / largest_root[:, None, None, None]
        metric = np.zeros((count, s, 0, 0)) if model.by_row else np.concatenate([roots**2, roots * fit.basis], axis=2)
        self.terms = Terms(
            penalty.w,
            penalty.tau,
            penalty.rho,
            penalty.nonnegative,
            penalty.parts,
            ridge_factors=lam / scales**2,
            metrics=metric.astype(np.float32, order="C"),
        )

    def start(self, init: np.ndarray | None) -> np.ndarray:
        """The user's starting point, with zeros for any group in which it is absurd."""
        if init is None:
            return np.zeros((*self.terms.metrics.shape[:2], len(self.model.atoms)))
        C = np.ascontiguousarray(init[..., self.model.atoms])
        C[~(np.abs(C).max(axis=(1, 2)) < MAX_START_NORM * self.units)] = 0
        return np.maximum(C, 0) if self.terms.nonnegative else C

    def state(self, point: Point, groups: np.ndarray, work_left: np.ndarray, sweeps_left: np.ndarray) -> Groups:
        index = as_slice(groups)
        C = point.C[index] / per_group(self.units[index])
        Q = point.Z[index] * per_group(self.mu[index])
        objective = point.primal[index] / self.objective_units[index]
        return Groups(C, Q, self.mu[groups], objective, work_left, sweeps_left)

    def run(self, state: Groups, groups: np.ndarray, tols: np.ndarray) -> int:
        """Returns how many groups the kernel was done with before it had to pause."""
        terms = self.terms._replace(ridge_factors=self.terms.ridge_factors[groups], metrics=self.terms.metrics[groups])
        max_work = max_call_work(state.C.shape[1])
        return proximal_descend(self.dictionary, state, terms, tols, max_work, self.workspace)


def _dictionary(model: Model, fit: Weighted) -> tuple[Dictionary, float]:
    """Of unit size, and what it was divided by. Its e is such that diag(e) ⪰ AᵀA on each block."""
    m = len(model.atoms)
    if model.by_row:
        A = fit.atoms(0, 0, np.arange(m))[0]
    else:  # The metric ignores the free atoms' span, and without that part the steps can be longer.
        free = model.problem.D[:, model.free]
        A = fit.D - free @ np.linalg.lstsq(free, fit.D)[0] if free.size else fit.D
    norms = np.linalg.norm(A, axis=0)
    scale = norms.max() or 1.0
    unit_atoms = A * reciprocal(norms)
    e = np.where(norms > 0, norms / scale, 1.0) ** 2
    for _, atoms in members_by_size(model.penalty.per_column(np.arange(len(model.penalty.w)))):
        e[atoms] *= np.maximum(right_svd(unit_atoms[:, atoms].swapaxes(0, 1))[0].max(axis=1, keepdims=True), 1) ** 2
    e = np.repeat(e.reshape(-1, model.penalty.parts).max(axis=1), model.penalty.parts)
    A = A / scale
    use_gram = model.by_row and m <= min(MAX_GRAM_ATOMS, MAX_GRAM_ATOMS_PER_SIGNAL * len(model.problem.groups))
    gram_or_atoms = (A.T[:: model.penalty.parts] @ A if use_gram else A.T).astype(np.float32, order="C")
    return Dictionary(gram_or_atoms, use_gram, e, model.penalty.starts), scale
