"""The sizes of λ and ε at which they matter to a problem."""

import numpy as np
from scipy.optimize import brentq

from bgsc import Problem
from bgsc._objective import residual
from bgsc._problem import weights_by_entry
from bgsc.verification._certificates._arithmetic._norms import conjugate
from bgsc.verification._generate._least_squares import group_norms, least_residual, outside_range, weighted_signals

MIN_RESIDUAL_RANGE = 1e-6  # of ‖X‖: within a narrower range of ε, rounding would decide what is feasible
ZERO_LAM_MAX = 1e-9  # of its value without the unpenalised fit: a smaller λ_max is the rounding of that fit


def max_residual(problem: Problem, fraction: float) -> float:
    """That fraction of the way from the least residual of any coefficients, to that of the free atoms."""
    least = group_norms(least_residual(problem, usable_atoms(problem)), problem.groups).max()
    most = group_norms(least_residual(problem, _free_atoms(problem)), problem.groups).max()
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
    lam_max = dual_norm(problem, roots * least_residual(problem, _free_atoms(problem)), problem.nonnegative)
    without_fit = dual_norm(problem, roots * weighted_signals(problem), nonnegative=False)
    if lam_max > ZERO_LAM_MAX * without_fit:
        return lam_max
    curvature = (roots.max() * np.abs(problem.D).max()) ** 2
    return without_fit or (curvature / problem.ridge.max() if problem.ridge.any() else 0) or 1.0


def usable_atoms(problem: Problem) -> np.ndarray:
    """D, with zeros for the excluded blocks."""
    return problem.D * np.isfinite(problem.weights)[problem.blocks]


def _free_atoms(problem: Problem) -> np.ndarray:
    return problem.D[:, (problem.weights + problem.ridge)[problem.blocks] + problem.l1 == 0]


def dual_norm(problem: Problem, Theta: np.ndarray, nonnegative: bool) -> float:
    """The least λ at which λ∂Ω(0) holds DᴴΘ, in every block and group."""
    q = conjugate(problem.p)
    scores = [0.0]
    for b in np.flatnonzero(np.isfinite(problem.weights)):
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
                scores.append(by_norm if weight else 0.0)
            elif not weight or problem.reconstructed:
                scores.append(min(by_norm, by_l1) if tau.all() or not weight else by_norm)
            else:
                scores.append(_root(Z[:, signals], tau[:, None], weight, q, by_norm))
    return max(scores)


def _root(Z: np.ndarray, tau: np.ndarray, weight: float, q: float, upper: float) -> float:
    """The λ at which ‖(Z − λτ)₊‖_q = λw, given the one for τ = 0."""

    def surplus(share: float) -> float:
        return float(np.linalg.norm(np.maximum(Z / upper - share * tau, 0).ravel(), q) - share * weight)

    return upper and upper * brentq(surplus, 0, 2)
