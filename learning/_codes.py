"""From samples as rows to their codes, alone or in groups: what the coder, the learner and the classifier share."""

import warnings
from typing import Any

import numpy as np

from bgsc import InputError, Problem
from bgsc._arguments import _inputs
from bgsc._arguments._partition import members_by_size, partition
from bgsc.fast._threads import unless_configured
from bgsc.learning._solve import solve, warn_if_missed

# A fraction of λ_max. Compared with 2e-2, coding faces takes 3 times as long at 2e-3, and 11 times at 2e-4.
TINY_LAM = 5e-4
QUICK_ENTRIES = 100_000  # of a dictionary. With fewer, a sample takes some hundredths of a second at any λ.
SCALE_SIGNALS = 16  # about how many signals show the scale of the data


def groups_by_size(groups: Any, n_samples: int) -> list[np.ndarray]:
    """For each size of group, the indices of its samples, one row per group. With None each sample is alone."""
    if groups is None:
        groups = 1
    elif isinstance(groups, str) and groups == "all":
        groups = n_samples
    return [members for _, members in members_by_size(partition("groups", groups, n_samples, "sample"))]


def codes(
    atoms: Any, samples: np.ndarray, groups: Any, *, lam: Any, tol: float, n_jobs: int | None, **penalty: Any
) -> np.ndarray:
    """One row of coefficients per sample. A NaN in a sample is a missing entry."""
    if samples.shape[1] != atoms.shape[1]:
        raise InputError(f"X has {samples.shape[1]} features, but the dictionary has {atoms.shape[1]}. Atoms are rows.")
    is_nan = np.isnan(samples)
    if (is_empty := is_nan.all(axis=1)).any():
        raise InputError(f"Sample {is_empty.argmax()} of X has no entry left: all of them are NaN.")
    lam = _inputs.amount("lam", lam)
    # A code's last digits depend on its place in a batch, so the samples are solved in sorted order.
    ranks = np.unique(np.where(is_nan, np.inf, samples), axis=0, return_inverse=True)[1].ravel()
    C = np.empty((len(samples), atoms.shape[0]))
    for members in groups_by_size(groups, len(samples)):
        members = np.take_along_axis(members, ranks[members].argsort(axis=1), axis=1)
        _, distinct, places = np.unique(ranks[members], axis=0, return_index=True, return_inverse=True)
        solved = members[distinct].ravel()
        size = members.shape[1]
        observed = ~is_nan[solved].T if is_nan.any() else None
        problem = Problem(atoms.T, samples[solved].T, groups=size, lam=lam, fit_weights=observed, **penalty)
        warn_if_lam_is_tiny(problem, stacklevel=5)
        solution = solve(problem, tol=tol, n_jobs=unless_configured(n_jobs))
        warn_if_missed("A sample's code", solution.gap, tol)
        C[members] = solution.coef.T.reshape(len(distinct), size, -1)[places.ravel()]
    return C


def warn_if_lam_is_tiny(problem: Problem, stacklevel: int) -> None:
    """Warn if λ is tiny for the scale of the data: the codes are then dense, and the solver takes far longer."""
    if np.prod(problem._D.shape) < QUICK_ENTRIES:
        return
    lam_max = _rough_lam_max(problem)
    if (problem.lam or 0) < TINY_LAM * lam_max:
        warnings.warn(
            f"lam={problem.lam:g} is tiny for data of this scale, where codes vanish only near lam={lam_max:.0e}. "
            "Coding may take ten times as long as usual, or more. Raise lam, or scale the samples and atoms to "
            "unit norm, with a Normalizer or the classifier's normalize=True.",
            stacklevel=stacklevel,
        )


def _rough_lam_max(problem: Problem) -> float:
    """Estimate λ_max cheaply, from a few signals, as if each were coded alone and each atom were a block."""
    X = problem.X[:, :: max(problem.X.shape[1] // SCALE_SIGNALS, 1)]
    if problem.intercept:
        X = X - X.mean(axis=0)
    correlations = np.linalg.norm(X, axis=0).max() if problem.reconstructed else np.abs(problem._D.T @ X).max(axis=1)
    slopes = problem.weights[problem.blocks] + problem.l1
    return float(np.max(correlations / np.where(slopes > 0, slopes, np.inf)))
