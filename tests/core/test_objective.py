"""`Problem.objective`, and the count of iterations in a `Solution`."""

import numpy as np
import pytest
from hypothesis import given
from scipy import sparse

from bgsc import ConvergenceError, InputError, Problem, fast, reference
from bgsc.verification import strategies
from bgsc.verification._generate._spec import FURTHER, WIDENING


@given(strategies.problems(WIDENING | FURTHER))
def test_the_objective_is_the_formula(problem):
    rng = np.random.default_rng(0)
    X = problem.X.reshape(len(problem.X), -1)
    C = rng.normal(size=(len(problem.blocks), X.shape[1])) * np.isfinite(problem.weights)[problem.blocks, None]
    mu = problem.intercept * rng.normal(size=X.shape[1])
    penalty = (problem.l1 @ np.abs(C)).sum() + (problem.ridge[problem.blocks] @ C**2).sum() / 2
    for b in np.flatnonzero(np.isfinite(problem.weights)):
        own = problem.blocks == b
        part = problem.D[:, own] @ C[own] if problem.reconstructed else C[own]
        for g in set(problem.groups):
            penalty += problem.weights[b] * np.linalg.norm(part[:, problem.groups == g].ravel(), problem.p)
    fit = (problem.fit_weights.reshape(len(X), -1) * np.abs(X - problem.D @ C - mu) ** 2).sum() / 2
    np.testing.assert_allclose(problem.objective(C, mu), fit + problem.lam * penalty if problem.lam else penalty, 1e-12)


def test_the_best_intercept_and_an_excluded_block(small):
    offset = Problem([[2], [0]], [13, 7], blocks=1, lam=1, intercept=True)
    assert (offset.objective([2.5]), offset.objective([2.5], 0)) == (2.75, 59)
    assert small.replace(weights=[1, np.inf]).objective([2.4, 3.2, 0, 0]) == pytest.approx(4.625)
    assert small.replace(weights=[1, np.inf]).objective([2.4, 3.2, 0, 1]) == np.inf
    with pytest.raises(InputError, match="the problem has none"):
        small.objective([2.4, 3.2, 0, 0], 1)


@pytest.mark.parametrize("changes", [{}, {"groups": "all"}, {"l1": 0.1}, {"lam": None}])
def test_iterations(grouped, changes):
    problem = grouped.replace(**changes)
    for solver in fast, reference:
        assert 2 < solver.solve(problem).iterations == solver.solve(problem).iterations < 2000
    with pytest.raises(ConvergenceError) as caught:
        fast.solve(problem, max_iter=2)
    assert caught.value.solution.iterations == 2


def test_iterations_on_a_sparse_dictionary(rng):
    D = sparse.random_array((2000, 4000), density=0.002, rng=rng, format="csc")
    problem = Problem(D, rng.normal(size=2000), blocks=4, lam=1)
    assert 0 < fast.solve(problem, tol=1e-2).iterations < fast.solve(problem).iterations
