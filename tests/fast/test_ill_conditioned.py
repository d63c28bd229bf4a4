"""Coherent atoms, tiny λ and atoms of very different sizes, which first-order methods do not finish."""

import fast_methods as methods
import numpy as np
import pytest

from bgsc import ConvergenceError, InputError, Problem, fast
from bgsc.fast._kernels._active_set import QuadraticProgram, minimise
from bgsc.fast._methods._variances import Regressions, Variances
from bgsc.fast._model._dictionary import Dictionary
from bgsc.fast._model._model import Model
from bgsc.fast._model._penalty import Penalty
from bgsc.fast._presolve._rotation import Presolve
from bgsc.fast._routes import _working_set
from bgsc.verification import certify


def correlated(rng, n, m, correlation):
    return np.sqrt(correlation) * rng.normal(size=(n, 1)) + np.sqrt(1 - correlation) * rng.normal(size=(n, m))


@pytest.mark.parametrize("n_free", [0, 5, 30])
def test_the_quadratic_program_meets_its_optimality_conditions(rng, n_free):
    A = correlated(rng, 40, 30, 0.9)
    H, g = A.T @ A, 10 * rng.normal(size=30)
    start = rng.random(30) * (np.arange(30) < n_free)
    x, R = start.copy(), np.full(H.shape, np.nan)
    R[:n_free, :n_free] = np.linalg.cholesky(H[:n_free, :n_free]).T
    minimise(QuadraticProgram(H, g.copy(), x, np.arange(30), R, np.empty(60)), n_free, 0.0)
    descent = g - H @ (x - start)
    assert (x >= 0).all()
    assert 0 < np.count_nonzero(x) < 30
    assert np.abs(descent[x > 0]).max() < 1e-10
    assert descent.max() < 1e-10


@pytest.mark.parametrize("signals", [1, 3])
@pytest.mark.parametrize("rows", [4, 12], ids=["by rows", "by atoms"])
@pytest.mark.parametrize("sizes", [[1] * 8, [2, 1, 3, 2]])
@pytest.mark.parametrize("l1", [0, 0.05])
def test_the_curvature_is_the_derivative_of_the_scores(rng, sizes, rows, signals, l1):
    penalty = Penalty(np.array(sizes), np.ones(len(sizes)), np.full(8, l1 * (sizes[0] > 1)), np.zeros(8))
    problem = Regressions(penalty, [Dictionary(rng.normal(size=(rows, 8)))], rng.normal(size=(signals, rows)), 0.3)
    blocks = np.arange(len(sizes))
    point = Variances(problem, rng.random(len(sizes)) * (blocks < blocks[-1]), np.zeros((signals, 8)))
    differences = [(point.scores - point.at(point.eta + 1e-8 * step).scores) / 1e-8 for step in np.eye(len(sizes))]
    np.testing.assert_allclose(point._curvature(blocks, blocks[-1:]) * point.scores[:, None], differences, atol=1e-3)


@pytest.mark.parametrize("penalty", [{}, {"p": 1}, {"reconstructed": True}])
@pytest.mark.parametrize("form", [{}, {"lam": 1e-13}, {"lam": None}, {"lam": None, "max_residual": 1}])
def test_newton_alone(grouped, form, penalty):
    problem = grouped.replace(**form, **penalty)
    problem = problem.replace(groups=1) if problem.p == 1 else problem
    with methods.only("newton") as ran:
        solution = fast.solve(problem, max_iter=25)
    assert ran == {"newton"}
    assert certify(problem, solution)


def test_a_bound_that_ties_signals_together_at_p_1_is_not_for_newton(grouped):
    with methods.only("newton", "interior_point") as ran:
        fast.solve(grouped.replace(lam=None, max_residual=1, p=1, groups="all"))
    assert ran == {"interior_point"}


def test_newton_from_a_block_that_sees_nothing(small):
    with methods.only("newton"):
        solution = fast.solve(small.replace(X=[3, 4, 0, 0]), init=np.ones(4))
    np.testing.assert_allclose(solution.coef, [2.4, 3.2, 0, 0])


@pytest.mark.parametrize("lam", [1e-9, 1e-12])
def test_a_tiny_lam(lam):
    problem = Problem([[1, 0.3, 0.2], [0.1, 1, 0.7]], [1.1, 0.7], blocks=1, lam=lam)
    assert certify(problem, fast.solve(problem, max_iter=5))


def test_adaptive_weights_near_least_squares(rng):
    D = correlated(rng, 100, 40, 0.95)
    weights = rng.permutation(np.geomspace(1e-3, 1e3, 8))
    problem = Problem(D, D @ rng.normal(size=40) + rng.normal(size=100), blocks=5, weights=weights, lam=1)
    lams = fast.lam_max(problem) * np.geomspace(1, 1e-9, 20)
    with methods.only("newton"):
        solutions = fast.path(problem, lams, max_iter=8)
    for index in (5, 12, 19):
        assert certify(problem.replace(lam=lams[index]), solutions[index])


def test_a_working_set_is_seldom_presolved_along_a_path(rng, monkeypatch):
    weights = [1, 1, 1, 1, 1e6, 1e8, 1e10]
    problem = Problem(rng.normal(size=(200, 14)), rng.normal(size=200), blocks=2, weights=weights, lam=1)
    presolved = []
    monkeypatch.setattr(_working_set, "Presolve", lambda *args: presolved.append(len(args[1])) or Presolve(*args))
    with methods.working_sets():
        fast.path(problem, np.geomspace(1e-1, 1e-10, 10))
    assert presolved == [4, 7]


def test_a_batch_over_a_spline_basis_leaves_descent_for_newton(rng):
    t = np.linspace(0, 1, 300)
    D = np.maximum(t[:, None] - t[:-1], 0) ** 3
    problem = Problem(D, np.sin(np.outer(t, [8, 9])), blocks=1, groups=1, lam=1)
    problem = problem.replace(lam=1e-3 * fast.lam_max(problem))
    with methods.only(*methods.METHODS) as ran:
        solution = fast.solve(problem, max_iter=1600)
    assert "splitting" not in ran
    assert certify(problem, solution.coef)


@pytest.mark.parametrize(
    "terms", [{}, {"ridge": 1e-12}, {"l1": 1e-12, "blocks": 13}, {"nonnegative": True, "blocks": 13}]
)
def test_a_spline_basis(rng, monkeypatch, terms):
    t = np.linspace(0, 1, 300)
    D = np.maximum(t[:, None] - t[:-1], 0) ** 3
    problem = Problem(D, np.sin(8 * t) + 0.1 * rng.normal(size=300), blocks=1, lam=1).replace(**terms)
    problem = problem.replace(lam=1e-3 * fast.lam_max(problem))
    monkeypatch.delattr(_working_set, "solve_presolved")  # The working set goes to Newton's method as it is.
    solution = fast.solve(problem, max_iter=2000)
    assert certify(problem, solution.coef)


@pytest.mark.parametrize("method", ["newton", "interior_point"])
def test_spike_deconvolution(method):
    """The optimum's coefficients decay geometrically, so an interior point never shows a clear support."""
    D = np.exp(-0.5 * ((np.linspace(0, 1, 100)[:, None] - np.linspace(0, 1, 300)) * 100) ** 2)
    D /= np.linalg.norm(D, axis=0)
    problem = Problem(D, D[:, 20] + D[:, 60] - D[:, 61], blocks=1)
    with methods.only(method):
        solution = fast.solve(problem)
    assert solution.active_blocks.sum() <= 100
    assert certify(problem, solution)


def test_atoms_of_very_different_sizes(rng):
    D = rng.normal(size=(50, 100)) * rng.permutation(np.geomspace(1e-3, 1e3, 100))
    problem = Problem(D, D[:, :8] @ rng.normal(size=8), blocks=4)
    with methods.only("newton"):
        solution = fast.solve(problem, max_iter=40)
    assert certify(problem, solution)


@pytest.mark.parametrize("penalty", [{}, {"p": 1}, {"reconstructed": True}, {"p": 1, "reconstructed": True}])
def test_only_one_feasible_point(rng, penalty):
    D, C = rng.normal(size=(30, 11)), rng.normal(size=(11, 6))
    C[:4, :3] = 0
    problem = Problem(D, D @ C, blocks=[0] * 4 + [1] * 4 + [2] * 3, groups=3, **penalty)
    with methods.only(*methods.METHODS) as ran:
        solution = fast.solve(problem)
    assert ran == {"only_point"}
    np.testing.assert_allclose(solution.coef, C, rtol=1e-11)
    assert certify(problem, solution)


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("bound", [1e-2, 1e-7, 1e-10])
@pytest.mark.parametrize("noise", [1, 3e-10, 0])
def test_the_residual_meets_its_bound(rng, noise, bound, p):
    D = np.linalg.qr(rng.normal(size=(64, 24)))[0].T
    X = D[:, :4] @ rng.normal(size=(4, 3)) + noise * rng.normal(size=(24, 3))
    problem = Problem(D, X, blocks=4, groups=1, max_residual=bound, p=p)
    solution = fast.solve(problem)
    assert np.linalg.norm(X - D @ solution.coef, axis=0).max() <= bound + 2e-14
    assert (solution.coef == 0).any(axis=0).all()
    assert certify(problem, solution)


def test_graded_rows_become_orthogonal_in_two_rotations(rng):
    weights = rng.permutation(np.geomspace(1e-3, 1e3, 20))
    problem = Problem(correlated(rng, 150, 100, 0.95), np.ones(150), blocks=5, weights=weights, lam=1e-20)
    assert len(Presolve(Model(problem, as_array=True), None).pattern(np.ones(150)).rows.rotations) <= 2


def test_the_usual_grid_on_a_zero_signal(small):
    problem = small.replace(X=np.zeros(4))
    with pytest.raises(InputError, match="so is λ_max: X is zero"):
        fast.path(problem, fast.lam_max(problem) * np.geomspace(1, 0.01, 3))
    with pytest.raises(InputError, match="positive, finite"):
        fast.path(small, [0, 0])


def test_rounding_is_blamed_only_where_it_is_large_enough(grouped):
    with pytest.raises(ConvergenceError, match="Rounding errors are of that size"):
        fast.solve(grouped.replace(lam=None), tol=1e-17)
    with methods.only(), pytest.raises(ConvergenceError, match="Every method stopped short"):
        fast.solve(grouped)


def test_the_only_feasible_point_keeps_a_large_atom_that_costs_almost_nothing():
    with methods.only("only_point"):
        solution = fast.solve(Problem(np.diag([1, 1e12]), [1, 1], blocks=1))
    np.testing.assert_allclose(solution.coef, [1, 1e-12])
