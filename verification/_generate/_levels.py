"""The sizes of λ and ε at which they matter to a problem."""

import numpy as np
from scipy.optimize import brentq

from bgsc import Problem
from bgsc._arguments._precision import DOUBLE
from bgsc._losses import best_predictor
from bgsc._objective import block_norms, residual
from bgsc._problem import weights_by_entry
from bgsc.verification._certificates._arithmetic._norms import conjugate
from bgsc.verification._generate._least_squares import group_norms, least_residual, outside_range, weighted_signals

MIN_RESIDUAL_RANGE = 1e-6  # of ‖X‖: within a narrower range of ε, rounding would decide what is feasible
ZERO_LAM_MAX = 1e-9  # of its value without the unpenalised fit: a smaller λ_max is the rounding of that fit
LEAST_FAIR_LAM = 1e-3  # of the largest term of DᵀWX
LEAST_FAIR_DIRECTION = 1e-2  # of the largest singular value
MANY_BLOCKS = 100
FITTED = 1e-3  # of ‖X‖
NEAR_EDGE = 1e-3  # stands for a label or a count of 0


def max_residual(problem: Problem, fraction: float) -> float:
    """That fraction of the way from the least residual of any coefficients, to that of the unpenalised atoms."""
    least = group_norms(least_residual(problem, usable_atoms(problem)), problem.groups).max()
    most = group_norms(least_residual(problem, _unpenalised_atoms(problem)), problem.groups).max()
    signal_norm = group_norms(weighted_signals(problem), problem.groups).max()
    width = most - least if most - least > MIN_RESIDUAL_RANGE * signal_norm else signal_norm
    return float(least + fraction * width)


def lam_scale(problem: Problem) -> float:
    """λ_max of the atoms that can vanish. For the reconstructed penalty, or another loss, it may be only near that.

    Where it is zero, that of X itself takes its place, or else the λ at which a ridge matters, or 1.
    """
    if problem.loss != "squares" or problem.offset.any():
        R = residual(problem, np.zeros((len(problem.blocks), len(problem.groups))))
        problem = problem.replace(X=R.reshape(problem.X.shape), loss="squares", offset=None)
    roots = np.sqrt(weights_by_entry(problem))
    lam_max = dual_norm(problem, roots * least_residual(problem, _unpenalised_atoms(problem)), problem.nonnegative)
    without_fit = dual_norm(problem, roots * weighted_signals(problem), nonnegative=False)
    if lam_max > ZERO_LAM_MAX * without_fit:
        return lam_max
    curvature = (roots.max() * np.abs(problem.D).max()) ** 2
    return without_fit or (curvature / problem.ridge.max() if problem.ridge.any() else 0) or 1.0


def is_fair(problem: Problem) -> bool:
    """Whether an iterative solver can be asked for a small relative gap: neither λ nor the optimum is nearly 0."""
    signal = np.abs(weighted_signals(problem)).max()
    if problem.loss != "squares":  # The means at η = 0 count too.
        signal += np.sqrt(problem.fit_weights.max())
    largest_term = np.abs(problem.D).max() * np.sqrt(problem.fit_weights.max()) * signal
    if 0 < signal < ZERO_LAM_MAX or (problem.lam and problem.lam < LEAST_FAIR_LAM * largest_term):
        return False
    return not _may_have_zero_optimum(problem) and (problem.lam is not None or _has_clear_range(problem))


def _has_clear_range(problem: Problem) -> bool:
    """A constraint on the fit would make a solver follow even the weakest direction of the atoms."""
    S = np.linalg.svd(usable_atoms(problem), compute_uv=False)
    return not ((2 * DOUBLE * S[0] < S) & (LEAST_FAIR_DIRECTION * S[0] > S)).any()


def _may_have_zero_optimum(problem: Problem) -> bool:
    """Whether the unpenalised atoms may fit all of some group."""
    unpenalised = _unpenalised_atoms(problem)
    if not (unpenalised.size or problem.intercept):
        return False
    X = problem.X if problem.loss == "squares" else best_predictor(problem, NEAR_EDGE)
    X = (X.T - problem.offset.T).T
    if problem.loss == "multinomial":  # Its η is known only up to a shift of the classes.
        X = X - X[:, np.unique(problem.groups, return_index=True)[1][problem.groups]]
    squares = problem.replace(X=X, loss="squares", offset=None, nonnegative=False)
    left, whole = (
        group_norms(R, problem.groups) for R in (least_residual(squares, unpenalised), weighted_signals(squares))
    )
    return bool((left <= FITTED * whole).any())


def usable_atoms(problem: Problem) -> np.ndarray:
    """D, with zeros for the excluded blocks."""
    return problem.D * np.isfinite(problem.weights)[problem.blocks]


def _unpenalised_atoms(problem: Problem) -> np.ndarray:
    return problem.D[:, (problem.weights + problem.ridge)[problem.blocks] + problem.l1 == 0]


def dual_norm(problem: Problem, Theta: np.ndarray, nonnegative: bool) -> float:
    """The least λ at which λ∂Ω(0) holds DᴴΘ, in every block and group."""
    q = conjugate(problem.p)
    largest = 0.0
    bounds = np.where(problem.weights < np.inf, np.inf, -1)
    if len(bounds) > MANY_BLOCKS and not problem.reconstructed:  # Without its other terms, a block scores no less.
        norms = block_norms(problem.replace(p=q), problem.D.conj().T @ Theta).max(axis=1)
        np.divide(norms, problem.weights, out=bounds, where=(problem.weights > 0) & (bounds > 0))
    for b in np.argsort(-bounds):
        if bounds[b] < largest:
            break
        block = problem.D[:, problem.blocks == b]
        weight = problem.weights[b]
        tau = problem.l1[problem.blocks == b]
        correlations = block.conj().T @ Theta
        Z = np.maximum(correlations, 0) if nonnegative else np.abs(correlations)
        projection = Theta - outside_range(block, Theta) if problem.reconstructed else Z
        for group in set(problem.groups):
            signals = problem.groups == group
            by_norm = np.linalg.norm(projection[:, signals].ravel(), q) / weight if weight else np.inf
            by_l1 = (Z[tau > 0][:, signals] / tau[tau > 0, None]).max(initial=0)
            if not tau.any():
                score = by_norm if weight else 0.0
            elif not weight or problem.reconstructed:
                score = min(by_norm, by_l1) if tau.all() or not weight else by_norm
            else:
                score = _root(Z[:, signals], tau[:, None], weight, q, by_norm)
            largest = max(largest, score)
    return largest


def _root(Z: np.ndarray, tau: np.ndarray, weight: float, q: float, upper: float) -> float:
    """The λ at which ‖(Z − λτ)₊‖_q = λw, given the one for τ = 0."""

    def surplus(share: float) -> float:
        return float(np.linalg.norm(np.maximum(Z / upper - share * tau, 0).ravel(), q) - share * weight)

    return upper and upper * brentq(surplus, 0, 2)
