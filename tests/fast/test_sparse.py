"""The route for a sparse D, on problems that are small enough for CVXPY and for the route for arrays."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

from bgsc import Problem, fast
from bgsc.fast._sparse import _route

ROWS, ATOMS, BLOCKS, SIGNALS = 14, 36, 9, 3
TERMS = ("l1", "ridge", "nonnegative", "intercept", "by row", "by entry", "free", "p = 1")


@pytest.fixture(autouse=True)
def always_sparse(monkeypatch):
    monkeypatch.setattr(_route, "SMALL_ENTRIES", 0)
    monkeypatch.setattr(_route, "MAX_DENSE_ENTRIES", 0)


def draw(terms, form="penalised", seed=0):
    """Ragged, shuffled blocks of atoms of many sizes, with an empty atom and an excluded block."""
    rng = np.random.default_rng(seed)

    def normal(shape, is_complex):
        return rng.normal(size=shape) + 1j * rng.normal(size=shape) if is_complex else rng.normal(size=shape)

    D = normal((ROWS, ATOMS), "complex D" in terms) * (rng.random((ROWS, ATOMS)) < 0.4) * rng.lognormal(size=ATOMS)
    D[:, 5] = 0
    blocks = rng.permutation(np.append([0, 0, 1], 2 + np.arange(ATOMS - 3) % (BLOCKS - 2)))
    weights = rng.uniform(0.5, 2, BLOCKS)
    weights[:2] = 0 if "free" in terms else 1, np.inf
    X = D @ (np.abs(normal((ATOMS, SIGNALS), False)) * (blocks > 1)[:, None] * (rng.random((ATOMS, 1)) < 0.3))
    X = X * (np.exp(1j * rng.normal(size=SIGNALS)) if "complex X" in terms else 1) + 5 * ("intercept" in terms)
    W = rng.uniform(0.2, 3, X.shape) * (rng.random(X.shape) < 0.85)
    W = W if "by entry" in terms else W[:, 0] if "by row" in terms else np.ones(ROWS)
    return Problem(
        sparse.csc_array(D),
        np.where(W.reshape(ROWS, -1) > 0, X, 1e9),
        blocks=blocks,
        groups=[0, 1, 0],
        p=1 if "p = 1" in terms else 2,
        weights=weights,
        l1=rng.random(ATOMS) * (blocks > 0) * ("l1" in terms),
        ridge=rng.random(BLOCKS) * (np.arange(BLOCKS) % 2) * ("ridge" in terms),
        nonnegative="nonnegative" in terms,
        intercept="intercept" in terms,
        fit_weights=W,
        **{"penalised": {"lam": 0.4}, "bounded": {"max_residual": 0.5}, "exact": {}}[form],
    )


def program(problem):
    """The problem in CVXPY, straight from its formulas, and its variables."""
    C = cp.Variable((ATOMS, SIGNALS), complex=problem._is_complex)
    mu = cp.Variable((1, SIGNALS), complex=problem._is_complex)
    W = np.broadcast_to(problem.fit_weights.reshape(ROWS, -1), problem.X.shape)
    R = cp.multiply(np.sqrt(W), problem.X * (W > 0) - problem.D @ C - np.ones((ROWS, 1)) @ mu)
    penalty = cp.sum(problem.l1 @ cp.abs(C)) + cp.sum(problem.ridge[problem.blocks] @ cp.abs(C) ** 2) / 2
    constraints = [C[problem.blocks == 1] == 0] + [mu == 0] * (not problem.intercept)
    constraints += [C >= 0] if problem.nonnegative else []
    for group in ([0, 2], [1]):
        for b in np.flatnonzero(np.isfinite(problem.weights)):
            penalty += problem.weights[b] * cp.norm(cp.vec(C[problem.blocks == b][:, group], order="F"), problem.p)
        constraints += [cp.norm(R[:, group], "fro") <= problem.max_residual] if problem.max_residual else []
    constraints += [R == 0] * (problem.form == "exact")
    objective = cp.sum_squares(R) / 2 + problem.lam * penalty if problem.lam else penalty
    return cp.Problem(cp.Minimize(objective), constraints), C, mu


def assert_optimal(problem):
    solution = fast.solve(problem, n_jobs=1)
    stated, C, mu = program(problem)
    assert solution.objective == pytest.approx(stated.solve(cp.CLARABEL), rel=1e-6)
    C.value, mu.value = solution.coef, np.broadcast_to(solution.intercept, mu.shape)
    assert solution.objective == pytest.approx(stated.objective.value, rel=1e-11)
    assert max(np.max(constraint.violation()) for constraint in stated.constraints) < 1e-7
    assert not problem.nonnegative or solution.coef.min() == 0
    return solution


@pytest.mark.parametrize("form", ["penalised", "bounded", "exact"])
@pytest.mark.parametrize(
    "terms",
    [
        ("l1", "ridge", "intercept", "by entry", "free"),
        ("nonnegative", "intercept", "by row", "free"),
        ("p = 1", "ridge", "nonnegative", "l1"),
        ("complex D", "l1", "intercept", "by entry", "free"),
        ("complex X", "p = 1"),
    ],
    ids=", ".join,
)
def test_the_optimum_is_that_of_cvxpy(terms, form):
    assert_optimal(draw(terms, form))
