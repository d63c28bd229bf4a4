"""Small inputs of kinds that have broken other solvers, on every route."""

from functools import partial

import numpy as np
import pytest

from bgsc import InfeasibleError, Problem, fast, reference
from bgsc.verification import certify


@pytest.fixture(
    params=[fast.solve, reference.solve, partial(reference.solve, lifted=True)], ids=["fast", "ref", "lift"]
)
def solve(request):
    return request.param


@pytest.mark.parametrize(
    ("change", "coef"),
    [
        ({}, [2.4, 3.2, 0, 0]),
        ({"D": 2 * np.eye(4)}, [1.35, 1.8, 0, 0]),
        ({"D": 2 * np.eye(4), "reconstructed": True}, [1.2, 1.6, 0, 0]),
        ({"weights": [1, 0]}, [2.4, 3.2, 0.3, 0.4]),
        ({"weights": [np.inf, 0.25]}, [0, 0, 0.15, 0.2]),
        ({"X": [3, 4, 0, 0]}, [2.4, 3.2, 0, 0]),
        ({"blocks": [7, 2, 7, 2], "X": [3, 0.3, 4, 0.4]}, [2.4, 0, 3.2, 0]),
        ({"D": np.eye(4, dtype=np.uint8), "X": np.array([3, 4, 0, 0], np.uint8)}, [2.4, 3.2, 0, 0]),
        ({"p": 1}, [2, 3, 0, 0]),
        ({"lam": None, "max_residual": np.sqrt(1.25)}, [2.4, 3.2, 0, 0]),
        ({"lam": None, "D": np.hstack([np.eye(2), 2 * np.eye(2)]), "X": [3, 4]}, [0, 0, 1.5, 2]),
    ],
)
def test_known_coefficients(solve, small, change, coef):
    problem = small.replace(**change)
    solution = solve(problem)
    np.testing.assert_allclose(solution.coef, coef, atol=1e-5)
    assert solution.active_blocks[:, 0].tolist() == (np.bincount(problem.blocks, np.abs(coef)) > 0).tolist()
    assert certify(problem, solution.coef)


def test_objective_convention(solve, small):
    solution = solve(small)
    assert solution.objective == pytest.approx(4.625)
    np.testing.assert_allclose(solution.dual, [0.6, 0.8, 0.3, 0.4], atol=1e-5)
    assert not solve(small.replace(lam=5)).coef.any()
    assert solve(small.replace(lam=4.99)).active_blocks.any()


def test_many_atoms_all_alike(solve):
    solution = solve(Problem(np.ones((1, 100)), [3], blocks=1, lam=1))
    assert (solution.objective, solution.coef.sum()) == pytest.approx((2.5, 2))


@pytest.mark.parametrize("form", [{}, {"lam": None}, {"lam": None, "max_residual": 1}])
def test_a_zero_signal(solve, small, form):
    solution = solve(small.replace(X=np.zeros(4), **form))
    assert (solution.coef.any(), solution.gap, solution.objective) == (False, 0, 0)


def test_out_of_reach(solve):
    with pytest.raises(InfeasibleError, match=r"least possible residual is 1\."):
        solve(Problem(np.diag([1, 0]), [0, 1], blocks=1))


def test_a_tiny_atom_is_needed(solve):
    np.testing.assert_allclose(solve(Problem(np.diag([1, 1e-9]), [1, 1e-9], blocks=1)).coef, [1, 1])


def test_single_precision_noise_buys_no_directions(solve, rng):
    D = np.hstack([rng.normal(size=(6, 2)) @ rng.normal(size=(2, 4)), rng.normal(size=(6, 4))])
    problem = Problem(D, rng.normal(size=6), blocks=4, lam=0.3, reconstructed=True)
    assert solve(problem.replace(D=D.astype(np.float32))).objective == pytest.approx(solve(problem).objective, rel=1e-5)
