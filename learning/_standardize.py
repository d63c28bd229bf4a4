"""Put a problem's features on one scale, and its coefficients back in the user's units."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bgsc import InputError, Problem, Solution, _rank
from bgsc._arguments._partition import members
from bgsc._arguments._precision import DOUBLE, as_given

CONSTANT = 10  # epsilons of its mean. A feature that varies by less, and the rounding of that mean, is a constant.


class Standardized(NamedTuple):
    """`problem` has the features (D − 1·centresᵀ)·T. With no T they are the user's own."""

    problem: Problem
    T: Any = None
    centres: Any = None

    def in_user_units(self, solution: Solution) -> tuple[np.ndarray, Any]:
        """The coefficients and the intercept."""
        if self.T is None:
            return solution.coef, solution.intercept
        coef = self.T @ solution.coef
        return coef, solution.intercept - self.centres @ coef


def standardized(problem: Problem, kind: Any) -> Standardized:
    """Means and variances have the sample weights. Without an intercept nothing is centred, which would add one."""
    if kind is None:
        return Standardized(problem)
    if kind not in ("features", "blocks"):
        raise InputError(f"standardize must be None, 'features' or 'blocks', not {kind!r}.")
    if kind == "blocks" and problem.nonnegative:
        raise InputError(
            "standardize='blocks' mixes a block's features, so it cannot keep their signs. Use 'features'."
        )
    D, shares = problem._D, problem.fit_weights / problem.fit_weights.sum()
    means = (D.T @ shares) * problem.intercept
    spreads = np.sqrt(_mean_squares(D, means, shares))
    factors = 1 / np.where(
        spreads > (CONSTANT * problem._precision + len(shares) * DOUBLE) * np.abs(means), spreads, np.inf
    )
    T = sparse.diags_array(factors, format="csr")
    if kind == "blocks":
        T = T @ _whitening(D @ T, means * factors, shares, problem)
    centres = means * (problem.reconstructed or not problem._is_sparse)  # Otherwise the intercept does the same.
    features = (D - centres if centres.any() else D) @ T
    return Standardized(problem.replace(D=as_given(features, problem._precision)), T, centres)


def block_ranks(problem: Problem) -> np.ndarray:
    """Once a block is orthonormal, its features' variances sum to its rank. A constant block counts as 1."""
    D, shares = standardized(problem, "blocks").problem._D, problem.fit_weights / problem.fit_weights.sum()
    variances = _mean_squares(D, (D.T @ shares) * problem.intercept, shares)
    return np.bincount(problem.blocks, variances).round().clip(1)


def _mean_squares(D: Any, means: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Of each feature less its mean."""
    if not sparse.issparse(D):
        return shares @ (D - means) ** 2
    counts = np.diff(D.indptr)
    feature, own_shares = np.arange(len(means)).repeat(counts), shares[D.indices]
    of_zeros = (1 - np.bincount(feature, own_shares, len(means))).clip(0) * (counts < len(shares))
    return np.bincount(feature, own_shares * (D.data - means[feature]) ** 2, len(means)) + of_zeros * means**2


def _whitening(D: Any, means: np.ndarray, shares: np.ndarray, problem: Problem) -> sparse.csr_array:
    """The inverse root of each block's correlation matrix, on its numerical range."""
    blocks, roots = members(problem.blocks), []
    for atoms in blocks:
        if len(atoms) == 1:
            roots.append(np.ones((1, 1)))
            continue
        block = D[:, atoms].toarray() if sparse.issparse(D) else D[:, atoms]
        _, S, Vt = np.linalg.svd(np.sqrt(shares)[:, None] * (block - means[atoms]), full_matrices=False)
        growth = 1 + np.abs(means[atoms]).max()  # Centring leaves the rounding errors of the mean.
        kept = growth * _rank.threshold(len(block), len(atoms), S[0], problem._precision) < S
        roots.append(Vt[kept].T / S[kept] @ Vt[kept])
    places = np.argsort(np.concatenate(blocks))
    return sparse.csr_array(sparse.block_diag(roots))[places][:, places]
