"""The route for a few groups, which prepares only the blocks that each one needs."""

import fast_methods as methods
import numpy as np
import pytest
from hypothesis import given

from bgsc import ConvergenceError, Problem, fast
from bgsc.fast import _plan, _solve
from bgsc.fast._model._model import Model
from bgsc.fast._model._whole import WholeDictionary
from bgsc.fast._routes import _blocks, _working_set
from bgsc.verification import certify, strategies


@pytest.fixture
def wide(rng):
    D = rng.normal(size=(60, 1500))
    return Problem(D, D[:, :20] @ rng.normal(size=(20, 2)), blocks=5, groups="all", lam=30)


@pytest.fixture
def descent_alone(monkeypatch):
    monkeypatch.setattr(_working_set, "solve_presolved", lambda *_: pytest.fail("Descent gave way."))


@given(strategies.problems({"groups", "weights", "reconstructed", "p1"}))
def test_working_sets_on_small_problems(problem):
    with methods.working_sets() as sizes:
        solutions = fast.path(problem, [2 * problem.lam, problem.lam])
    assert bool(sizes) == (problem.p == 2 or not problem.reconstructed)
    assert certify(problem, solutions[1])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("atoms_per_row", [0, np.inf], ids=["atoms", "gram"])
def test_a_wide_dictionary(monkeypatch, descent_alone, wide, rng, order, atoms_per_row):
    monkeypatch.setattr(_plan, "GRAM_ATOMS_PER_ROW", atoms_per_row)
    monkeypatch.setattr(_plan, "GRAM_SPEED", np.inf)
    labels = np.unique(np.r_[wide.blocks[:20], rng.integers(4, 300, 1480)], return_inverse=True)[1]
    weights = rng.uniform(0.8, 1.2, labels.max() + 1)
    problem = wide.replace(D=np.asarray(wide.D, order=order), blocks=labels, weights=weights)
    with methods.working_sets(force=False) as sizes:
        solution = fast.solve(problem)
    assert 0 < max(sizes) < 150
    assert certify(problem, solution)
    assert "D" not in vars(problem.replace(lam=1))


def test_the_gap_covers_the_blocks_that_were_left_out(wide):
    with methods.working_sets(), pytest.raises(ConvergenceError) as caught:
        fast.solve(wide, max_iter=3)
    early = caught.value.solution
    Theta = early.dual
    assert np.linalg.norm((wide.D.T @ Theta).reshape(300, -1), axis=1).max() == pytest.approx(wide.lam)
    assert early.gap == pytest.approx(1 - np.vdot(Theta, wide.X - Theta / 2) / early.objective)


def test_a_block_that_the_strong_rule_would_drop():
    problem = Problem([[0, 0, -3], [-2, -2, -2], [1, -1, -3]], [-3, 3, 1], blocks=1, lam=4)
    with methods.working_sets() as sizes:
        solution = fast.path(problem, [7, 4])[1]
    assert sizes[0] < 3
    np.testing.assert_allclose(solution.coef, [0, -38 / 61, 1 / 61], atol=1e-5)


def test_a_path_rotates_each_block_once(monkeypatch, descent_alone, wide):
    joined, select = [], _blocks.DenseBlocks.select
    monkeypatch.setattr(_blocks.DenseBlocks, "select", lambda self, new: (joined.append(new), select(self, new)))
    solutions = fast.path(wide, np.geomspace(300, 10, 12))
    assert len(joined) > 1
    assert np.bincount(np.concatenate(joined)).max() == 1
    assert certify(wide.replace(lam=10), solutions[-1])


def test_a_straight_path_is_predicted(rng):
    """While the signs stay, the lasso is linear in λ."""
    D = rng.normal(size=(40, 10)) + rng.normal(size=(40, 1))
    lams = [0.4, 0.3, 0.2]
    problem = Problem(D, D @ rng.uniform(1, 2, 10), blocks=1, lam=1)
    _, second, third = fast.path(problem, lams, tol=1e-5)
    assert third.iterations < second.iterations / 2


@pytest.mark.parametrize("size", [1e-25, 1e25])
def test_a_block_that_single_precision_cannot_hold(rng, size):
    """The second block sees nothing of x, and so joins late."""
    D = np.array([[1, 0, 0], [1, size, 0], [0, 0, 1]])
    problem = Problem(D, [3, 0, 0.5], blocks=1, lam=0.1)
    with methods.working_sets():
        solution = fast.solve(problem)
    assert solution.coef[0] == pytest.approx(2.9 if size > 1 else 1.45, rel=1e-3)


@pytest.mark.parametrize("m", [30, 1500], ids=["small", "wide"])
@pytest.mark.parametrize("size", [1, 1e5, 1e300])
def test_any_start(wide, rng, size, m):
    problem = wide.replace(D=wide.D[:, :m], weights=[np.inf, 2] + [1] * (m // 5 - 2))
    cold = fast.solve(problem, tol=1e-10)
    warm = fast.solve(problem, init=size * rng.normal(size=(m, 2)))
    assert warm.objective == pytest.approx(cold.objective, rel=1e-7)
    assert fast.solve(problem, init=cold, max_iter=1).gap <= 1e-8


@pytest.mark.parametrize(("shared", "forms_gram"), [(0, False), (3, True)])
def test_the_gram_matrix_waits_until_sweeps_are_many(rng, shared, forms_gram):
    D = rng.normal(size=(3000, 400)) + shared * rng.normal(size=(3000, 1))
    problem = Problem(D, D @ rng.normal(size=400), blocks=4, lam=100)
    with methods.only("block_descent", "newton") as ran:
        fast.solve(problem, tol=1e-4)
    assert ("gram" in ran) == forms_gram


def test_a_gap_that_is_small_by_chance_leaves_no_single_precision_in_the_answer():
    """One long step on the only active block reaches a gap of 9e-11, with coefficients that are wrong by 3e-8."""
    D = 3 * np.random.RandomState(0).uniform(size=(20, 3)).T
    problem = Problem(D, D[:, 12], blocks=D[0].astype(int), lam=0.02)
    np.testing.assert_allclose(fast.solve(problem, tol=1e-10).coef, fast.solve(problem, tol=1e-13).coef, atol=1e-9)


@pytest.mark.parametrize("size", [1e-42, 1, 1e30])
def test_scores_in_single_precision_are_upper_bounds(rng, size):
    """Θ is nearly orthogonal to every atom, so that rounding is most of each product."""
    Theta = rng.normal(size=(1, 1, 200))
    D = rng.normal(size=(200, 600))
    D -= (1 - 1e-7) * np.outer(Theta, Theta @ D) / np.vdot(Theta, Theta)
    model = Model(Problem(size * D, Theta[0, 0], blocks=2, weights=rng.uniform(0.1, 2, 300), lam=1), as_array=True)
    dictionary = WholeDictionary(model, model.span)
    Z, errors = dictionary.rough_correlations(Theta)
    assert (model.penalty.gauges(Z) + errors >= model.penalty.gauges(dictionary.correlations(Theta))).all()


def test_a_block_joins_once_when_the_start_uses_them_all(rng):
    """Then no pass over the atoms is needed at the first λ, and the second must not begin a new set."""
    D = rng.normal(size=(40, 30))
    problem = Problem(D, D[:, :3].sum(axis=1) + rng.normal(size=40), blocks=3, lam=1)
    lams = fast.lam_max(problem) * np.array([0.5, 0.2, 0.05, 0.001])
    with methods.working_sets() as sizes:
        found = list(_solve.solutions(problem, lams.tolist(), np.ones(30), _solve.options_of(1e-8, None, 1)))
    assert max(sizes) <= 30
    assert all(certify(problem.replace(lam=lam), solution) for lam, solution in zip(lams, found, strict=True))
