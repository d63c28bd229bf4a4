"""Problems whose solutions depend on no solver."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from bgsc import Problem
from bgsc._objective import residual, squared_norms
from bgsc.verification._generate._spec import applies


def known_answers(supports: frozenset[str]) -> Iterator[tuple[Problem, list]]:
    """Problems that can be solved on paper, each with its only solution."""
    pair = Problem(np.eye(4), [3, 4, 0.3, 0.4], blocks=2, lam=1)
    lasso = pair.replace(blocks=1)
    overcomplete = {"D": np.hstack([np.eye(2), 2 * np.eye(2)]), "X": [3, 4]}
    table: list[tuple[set[str], Problem, Any]] = [
        ({"blocks"}, pair, [2.4, 3.2, 0, 0]),
        ({"blocks"}, pair.replace(D=2 * np.eye(4)), [1.35, 1.8, 0, 0]),
        ({"blocks"}, pair.replace(X=[3, 4, 0, 0]), [2.4, 3.2, 0, 0]),
        ({"blocks"}, pair.replace(X=[0, 5, 0.3, 0.4]), [0, 4, 0, 0]),
        ({"blocks"}, pair.replace(**overcomplete), [0, 0, 1.35, 1.8]),
        (set(), lasso.replace(X=[3, -4, 0.3, -0.5]), [2, -3, 0, 0]),
        (set(), lasso.replace(lam=6), [0, 0, 0, 0]),
        ({"scattered"}, pair.replace(X=[3, 0.3, 4, 0.4], blocks=[7, 2, 7, 2]), [2.4, 0, 3.2, 0]),
        ({"uneven"}, pair.replace(X=[3, 0, 4, -2], blocks=[0, 0, 0, 1]), [2.4, 0, 3.2, -1]),
        ({"groups"}, Problem(np.eye(2), pair.X.reshape(2, 2), blocks=1, groups=2, lam=1), [[2.4, 3.2], [0, 0]]),
        ({"weights"}, lasso.replace(weights=[2, 0.5, 1, 0.1]), [1, 3.5, 0, 0.3]),
        ({"reconstructed"}, lasso.replace(D=2 * np.eye(4), reconstructed=True), [1, 1.5, 0, 0]),
        ({"p1", "blocks"}, pair.replace(p=1), [2, 3, 0, 0]),
        ({"exact"}, lasso.replace(**overcomplete, lam=None), [0, 0, 1.5, 2]),
        ({"bounded"}, lasso.replace(lam=None, max_residual=1.5), [2, 3, 0, 0]),
        ({"l1"}, lasso.replace(X=[3, -5, 2, 1], lam=2, l1=[0, 1, 0.5, 0]), [1, -1, 0, 0]),
        ({"l1", "blocks"}, pair.replace(X=[5, -6, 0.3, 2.4], lam=2, l1=1), [1.8, -2.4, 0, 0]),
        ({"ridge"}, lasso.replace(X=[6, -4, 1, 5], lam=2, ridge=[0.5, 0.5, 1, 0]), [2, -1, 0, 3]),
        ({"ridge", "blocks"}, pair.replace(ridge=1), [1.2, 1.6, 0, 0]),
        ({"nonnegative"}, lasso.replace(X=[3, -4, 0.3, 0], nonnegative=True), [2, 0, 0, 0]),
        ({"nonnegative", "blocks"}, pair.replace(X=[3, -4, 0.3, 0], nonnegative=True), [2, 0, 0, 0]),
        ({"intercept"}, lasso.replace(D=[[2], [0]], X=[13, 7], intercept=True), [2.5]),
        ({"fit-weights"}, lasso.replace(X=[3, -4, np.nan, 5], fit_weights=[4, 0.5, 0, 1]), [2.75, -2, 0, 4]),
        ({"complex"}, lasso.replace(X=[3 + 4j, -2j, 0.3 + 0.4j, 0]), [2.4 + 3.2j, -1j, 0, 0]),
        ({"complex", "blocks"}, pair.replace(D=np.diag([1j, 1, 1, 1])), [-2.4j, 3.2, 0, 0]),
        ({"sparse"}, lasso.replace(D=sparse.csc_array(2 * np.eye(4, k=-1))), [1.75, 0, 0, 0]),
        # With D = I, a mean is X moved towards the mean at η = 0: by λ, or for two classes by λ/√2.
        ({"logistic"}, lasso.replace(X=[1, 0, 1, 0], lam=0.25, loss="logistic"), np.log(3) * np.array([1, -1, 1, -1])),
        ({"poisson"}, lasso.replace(X=[3, 0, 1, 8], lam=0.5, loss="poisson"), np.log([2.5, 0.5, 1, 7.5])),
        (
            {"multinomial"},
            Problem(np.eye(2), np.eye(2), blocks=1, groups="all", lam=np.sqrt(2) / 4, loss="multinomial"),
            np.log(3) / 2 * np.array([[1, -1], [-1, 1]]),
        ),
    ]
    for features, problem, answer in table:
        features.add(problem.loss)
        if not np.array_equal(problem.D, np.eye(len(problem.X))):
            features.add("any D")
        if (
            problem.lam and "no-penalised" in supports and problem.loss == "squares" and np.any(answer)
        ):  # At zero the bound would be on an edge.
            features.add("bounded")
            problem = _as_bounded(problem, answer)
        if applies(features | {problem.form}, supports):
            yield in_supported_shape(problem, supports), answer


def in_supported_shape(problem: Problem, supports: frozenset[str]) -> Problem:
    """A solver that takes groups gets a matrix."""
    if "groups" not in supports:
        return problem
    return problem.replace(X=problem.X.reshape(len(problem.X), -1))


def _as_bounded(problem: Problem, answer: list) -> Problem:
    """With the residual of the penalised solution as its bound, it has the same solution."""
    R = residual(problem, np.reshape(answer, (len(problem.blocks), -1)))
    return problem.replace(lam=None, max_residual=np.sqrt(squared_norms(problem, R).item()))
