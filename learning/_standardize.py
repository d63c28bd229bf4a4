"""Put a problem's features on one scale, and its coefficients back in the user's units."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from bgsc import InputError, Problem, Solution, _rank
from bgsc._arguments._partition import members
from bgsc._arguments._precision import as_given

CONSTANT = 10  # epsilons of its mean. A feature that varies less is a constant.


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
    moments = StandardScaler(with_mean=False).fit(D, sample_weight=shares)
    means = moments.mean_ * problem.intercept
    spreads = np.sqrt(np.maximum(moments.var_, 0) + (moments.mean_ - means) ** 2)
    factors = 1 / np.where(spreads > CONSTANT * problem._precision * np.abs(means), spreads, np.inf)
    T = sparse.diags_array(factors, format="csr")
    if kind == "blocks":
        T = T @ _whitening(D @ T, means * factors, shares, problem)
    centres = means * (problem.reconstructed or not problem._is_sparse)  # Otherwise the intercept does the same.
    features = (D - centres if centres.any() else D) @ T
    return Standardized(problem.replace(D=as_given(features, problem._precision)), T, centres)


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
