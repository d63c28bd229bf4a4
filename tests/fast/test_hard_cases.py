"""Problems on which one route or another is easily wrong, or stalls. benchmarks/regression/cliffs.py has the times."""

import tracemalloc

import numpy as np
import pytest
import raw_data
from scipy import linalg, sparse
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import PolynomialFeatures

from bgsc import Problem, fast, reference
from bgsc.fast._plan import Way
from bgsc.verification import certify
from bgsc.verification._selfcheck._ways import solve_by


@pytest.mark.parametrize(("n_unpenalised", "nonnegative"), [(1, True), (201, False)])
def test_an_unpenalised_sparse_atom_with_a_large_mean(rng, n_unpenalised, nonnegative):
    times = np.arange(600)
    D = sparse.hstack([(1.7e9 + times)[:, None], sparse.random_array((600, 8000), density=0.002, rng=rng)])
    x = 3 + 0.01 * times + 0.1 * rng.normal(size=600)
    weights = 1.0 * (np.arange(8001) >= n_unpenalised)
    problem = Problem(D, x, blocks=1, lam=0.5, weights=weights, intercept=True, nonnegative=nonnegative)
    solution = fast.solve(problem)
    assert solution.objective == pytest.approx(fast.solve(problem.replace(D=D.toarray())).objective, rel=1e-7)
    assert solution.coef[0] == pytest.approx(0.01, rel=0.05)


def test_a_repair_keeps_the_signs():
    """Only the third atom has a positive second entry, so each signal needs 10 of it."""
    D = linalg.block_diag([[1, 0, 0.1], [0, -1, 1e-10]], np.eye(60))
    X = np.zeros((62, 10))
    X[:2] = [[1], [1e-9]]
    assert fast.solve(Problem(D, X, blocks=1, groups=1, nonnegative=True)).objective == pytest.approx(100, rel=1e-7)


def test_raw_polynomials_within_a_bound():
    features, labels = load_breast_cancer(return_X_y=True)
    D = PolynomialFeatures(2, include_bias=False).fit_transform(features[:, :10])
    solution = fast.solve(Problem(D, labels, blocks=1, max_residual=17, nonnegative=True))
    assert solution.objective == pytest.approx(2.17085e-5, rel=1e-5)


@pytest.mark.parametrize("case", raw_data.CASES[::29], ids=str)
def test_raw_data(case):
    assert raw_data.failure(*case) is None


@pytest.mark.parametrize("term", ["l1", "ridge"])
def test_a_vanishing_term_takes_about_as_many_iterations(rng, term):
    places = np.linspace(0, 1, 400)
    D = np.maximum(places[:, None] - places[:-1], 0) ** 3
    plain = Problem(D, np.sin(8 * places) + 0.1 * rng.normal(size=400), blocks=1, lam=1)
    plain = plain.replace(lam=fast.lam_max(plain) / 1000)
    without, with_term = fast.solve(plain), fast.solve(plain.replace(**{term: 1e-12}))
    assert with_term.objective == pytest.approx(without.objective, rel=1e-7)
    assert with_term.iterations <= 3 * without.iterations


@pytest.mark.parametrize("p", [1, 2])
def test_the_reconstructed_penalty_with_missing_entries(rng, p):
    X = np.where(rng.random((8, 3)) < 0.3, np.nan, rng.normal(size=(8, 3)))
    W = rng.uniform(0.5, 2, X.shape) * ~np.isnan(X)
    D = rng.normal(size=(8, 12))
    problem = Problem(D, X, blocks=3, groups="all", lam=0.2, p=p, reconstructed=True, fit_weights=W)
    assert fast.solve(problem).objective == pytest.approx(reference.solve(problem).objective, rel=1e-7)


def test_a_far_start_on_a_large_sparse_dictionary(rng):
    problem = Problem(sparse.random_array((3000, 8000), density=0.002, rng=rng), rng.normal(size=3000), blocks=4, lam=2)
    assert certify(problem, fast.solve(problem, init=np.full(8000, 1e12), max_iter=1000))


@pytest.mark.parametrize("complex_one", ["D", "X"])
def test_the_rounding_of_a_complex_entry_is_relative_to_its_modulus(complex_one):
    """The optimum is zero, and the imaginary parts hold only the errors of the fit."""
    for seed in range(10):
        rng = np.random.default_rng(seed)
        D = 100 + rng.normal(size=(7, 4))
        arrays = {"D": D, "X": D @ rng.normal(size=(4, 3))}
        arrays[complex_one] = arrays[complex_one].astype(complex)
        assert fast.solve(Problem(**arrays, blocks=2, groups="all", lam=0.1, weights=[0, 0])).gap == 0


@pytest.mark.parametrize("solver", [fast, reference])
def test_a_solver_makes_room_for_rounding_the_intercept(solver):
    """Doubles near the offset are 1/4 apart, so rounding costs up to 20·(1/8)²/2. The tolerance is a little more."""
    for seed in range(30):
        rng = np.random.default_rng(seed)
        D, x = rng.normal(size=(20, 40)), 2.0**50 + rng.integers(-40, 41, 20) / 4
        problem = Problem(D, x, blocks=2, lam=1, intercept=True)
        problem = problem.replace(lam=0.3 * fast.lam_max(problem))
        tol = 1.05 * (20 / 128) / solver.solve(problem.replace(X=x - 2.0**50)).objective
        assert solver.solve(problem, tol=tol).gap <= tol


@pytest.mark.parametrize("p", [1, 2])
def test_a_signal_is_taken_for_rounding_only_with_its_whole_group(p):
    """The unpenalised atom leaves one unit in the last place of the first signal, and 32 of the second."""
    X = 1 + np.array([[0, 0], [1, 32]]) * 2.0**-52
    problem = Problem([[1, 0], [1, 1]], X, blocks=1, groups="all", weights=[0, 1], p=p)
    assert fast.solve(problem).objective / 2.0**-52 == pytest.approx(np.linalg.norm([1, 32], p), rel=1e-7)


@pytest.mark.parametrize("signals", [1, 2])
def test_newton_on_a_very_wide_block_needs_no_matrix_of_its_atoms(signals, rng):
    D = np.hstack([1e-3 * rng.normal(size=(5, 4000)), rng.normal(size=(5, 3))])
    problem = Problem(D, rng.normal(size=(5, signals)), blocks=np.r_[np.zeros(4000), 1, 2, 3], groups="all", lam=0.01)
    tracemalloc.start()
    solution = solve_by(Way(route="presolve", skipped=("splitting",)), problem)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 4000**2 / 4
    assert certify(problem, solution)
