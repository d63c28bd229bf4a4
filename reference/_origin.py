"""Take a large offset out of X before a variant is stated. In a cone program its rounding would swamp the residual."""

import copy
from typing import NamedTuple

import numpy as np

from bgsc._problem import Problem, weights_by_entry
from bgsc.reference._penalty import p_norm
from bgsc.reference._truncation._double_double import widen
from bgsc.reference._truncation._span import atom_norms, least_squares

LARGE_OFFSET = 1e3  # A fit is subtracted if it shrinks the signal by more than this factor.


class Origin(NamedTuple):
    """Unpenalised coefficients and an intercept. A variant's variables are the differences from these."""

    C: np.ndarray
    mu: np.ndarray


def origin_of(problem: Problem, D: np.ndarray) -> Origin:
    """The fit of each signal by the unpenalised atoms and the intercept, if that is most of it. Otherwise zero."""
    roots = np.sqrt(weights_by_entry(problem))
    X = np.where(roots > 0, problem.X.reshape(roots.shape), 0)
    costs = (problem.weights + problem.ridge)[problem.blocks] + problem.l1
    is_used = np.append((costs == 0) & (not problem.nonnegative), problem.intercept)
    fits = np.zeros((len(is_used), X.shape[1]), np.result_type(D, X))
    atoms = np.column_stack([D[:, is_used[:-1]], np.ones((len(D), int(problem.intercept)))])
    for t in range(X.shape[1] if atoms.size else 0):
        weighted, x = roots[:, [t]] * atoms, roots[:, t] * X[:, t]
        norms = atom_norms(weighted)
        fit = least_squares(weighted / norms, x) / norms
        if LARGE_OFFSET * p_norm(x - weighted @ fit, 2) < p_norm(x, 2):
            fits[is_used, t] = fit
    return Origin(fits[:-1], fits[-1])


def from_origin(problem: Problem, D: np.ndarray, origin: Origin) -> Problem:
    """The problem with the origin's fit subtracted from X. The difference is rounded only once."""
    if not (origin.C.any() or origin.mu.any()):
        return problem
    used = origin.C.any(axis=1)
    atoms, fits = np.column_stack([D[:, used], np.ones(len(D))]), np.vstack([origin.C[used], origin.mu])
    X = (widen(problem.X.reshape(len(D), -1).astype(fits.dtype)) - widen(atoms.astype(fits.dtype)) @ fits).high
    moved = copy.copy(problem)
    vars(moved).update(X=X.reshape(problem.X.shape))
    return moved
