"""The route for a sparse D, on problems that are small enough for CVXPY and for the route for arrays."""

import cvxpy as cp
import fast_methods as methods
import numpy as np
import pytest
from scipy import sparse

from bgsc import ConvergenceError, InfeasibleError, InputError, Problem, fast
from bgsc.fast import _plan
from bgsc.fast._methods import _sparse_descent
from bgsc.fast._model import _model
from bgsc.fast._routes._working_set import WorkingSet

ROWS, ATOMS, BLOCKS, SIGNALS = 14, 36, 9, 3


@pytest.fixture(autouse=True)
def always_sparse(monkeypatch):
    monkeypatch.setattr(_plan, "MAX_DENSE_ENTRIES", 0)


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


def as_array(problem):
    return problem.replace(D=problem.D)


@pytest.mark.parametrize(
    ("form", "terms"),
    [
        ("penalised", ("l1", "ridge", "intercept", "by entry", "free")),
        ("penalised", ("nonnegative", "intercept", "by row", "free")),
        ("penalised", ("p = 1", "ridge", "nonnegative", "l1")),
        ("penalised", ("complex D", "l1", "intercept", "by entry", "free")),
        ("bounded", ("complex X", "p = 1", "ridge", "intercept")),
        ("bounded", ("nonnegative", "l1", "by entry", "free")),
        ("exact", ("l1", "ridge", "intercept", "by entry", "free")),
        ("exact", ("nonnegative", "ridge")),
    ],
    ids=str,
)
def test_the_optimum_is_that_of_cvxpy(form, terms):
    assert_optimal(draw(terms, form))


def test_free_atoms_that_are_too_many_to_project_out(monkeypatch):
    problem = draw(("free", "intercept", "by entry"))
    expected = fast.lam_max(problem)
    monkeypatch.setattr(_model, "MAX_PROJECTED_ATOMS", 0)
    assert fast.lam_max(problem) == pytest.approx(expected, rel=1e-10)
    assert_optimal(problem)


def test_non_negative_least_squares_with_an_optimum_of_zero():
    problem = draw(("nonnegative",)).replace(weights=np.zeros(BLOCKS))
    np.testing.assert_allclose(problem.D @ fast.solve(problem).coef, problem.X, atol=1e-12)


def test_nearly_parallel_atoms_in_a_block():
    problem = draw(())
    shared = np.random.default_rng(0).normal(size=(ROWS, BLOCKS))[:, problem.blocks]
    assert_optimal(problem.replace(D=sparse.csc_array(shared + 0.05 * problem.D)))


def test_the_dual_point_and_the_active_blocks():
    problem = draw(("l1", "intercept", "by entry"))
    solution = fast.solve(problem, tol=1e-12)
    residual = problem.X - problem.D @ solution.coef - solution.intercept
    np.testing.assert_allclose(solution.dual, problem.fit_weights * residual, atol=1e-9)
    used = [[solution.coef[problem.blocks == b][:, group].any() for group in ([0, 2], [1])] for b in range(BLOCKS)]
    np.testing.assert_array_equal(solution.active_blocks, used)


@pytest.mark.parametrize("terms", [("l1", "intercept", "by entry", "free"), ("nonnegative", "free", "p = 1")], ids=str)
def test_a_path_leaves_zero_at_lam_max(terms):
    problem = draw(terms)
    largest = fast.lam_max(problem)
    assert largest == pytest.approx(fast.lam_max(as_array(problem)), rel=1e-10)
    low, above, below = fast.path(problem, largest * np.array([0.1, 1.001, 0.999]))
    assert not above.active_blocks[1:].any()
    assert below.active_blocks[1:].any()
    assert low.objective == pytest.approx(fast.solve(problem.replace(lam=0.1 * largest)).objective, rel=1e-7)


def scattered(rows, atoms, entries, signals=1):
    rng = np.random.default_rng(0)
    places = rng.integers(rows, size=entries), rng.integers(atoms, size=entries)
    D = sparse.csc_array((rng.normal(size=entries), places), shape=(rows, atoms))
    return Problem(D, rng.normal(size=(rows, signals)), blocks=2, groups=1, lam=1)


def test_a_path_takes_about_one_pass_over_D_for_each_lam(monkeypatch):
    problem = scattered(100, 400, 2000)
    lams = fast.lam_max(problem) * np.geomspace(1, 0.1, 30)
    passes, gauges = [], WorkingSet._gauges
    monkeypatch.setattr(WorkingSet, "_gauges", lambda *args: passes.append(1) or gauges(*args))
    solutions = fast.path(problem, lams)
    assert len(passes) < 1.5 * len(lams)
    expected = fast.path(as_array(problem), lams)
    np.testing.assert_allclose([s.objective for s in solutions], [s.objective for s in expected], rtol=2e-8)


def test_a_path_adds_the_blocks_that_the_strong_rule_drops(monkeypatch):
    problem = draw(("l1", "intercept", "by entry"))
    lams = fast.lam_max(problem) * 0.8 ** np.arange(12)
    expected = fast.path(as_array(problem), lams)
    monkeypatch.setattr("bgsc.fast._routes._working_set.JOINING_SCORE", 1.0)
    solutions = fast.path(problem, lams)
    np.testing.assert_allclose([s.objective for s in solutions], [s.objective for s in expected], rtol=2e-8)


def test_the_momentum_carries_over_from_one_call_of_the_kernel_to_the_next(monkeypatch):
    problem = draw(("intercept",))
    expected = fast.solve(problem).coef
    monkeypatch.setattr(_sparse_descent, "ENTRIES_PER_CALL", 0)
    np.testing.assert_array_equal(fast.solve(problem).coef, expected)


def test_a_middling_dictionary_stays_implicit_for_a_few_penalised_groups(monkeypatch):
    monkeypatch.undo()
    problem = scattered(500, 2000, 5000)
    assert _plan.stays_implicit(problem)
    assert not _plan.stays_implicit(problem.replace(lam=None))
    assert not _plan.stays_implicit(problem.replace(weights=np.arange(1000)))
    assert not _plan.stays_implicit(scattered(500, 2000, 5000, signals=100))
    assert fast.solve(problem).gap <= 1e-8
    assert "D" not in vars(problem)


@pytest.mark.parametrize("p", [1, 2])
def test_a_small_dictionary_is_solved_as_an_array(monkeypatch, p):
    monkeypatch.undo()
    problem = scattered(20, 40, 100).replace(p=p)
    np.testing.assert_allclose(fast.solve(problem).coef, fast.solve(as_array(problem)).coef, atol=1e-6)


def test_a_ridge_alone_never_makes_a_block_zero():
    assert fast.lam_max(draw(("free",)).replace(ridge=1)) == np.inf


def test_max_iter_stops_early_unless_init_is_good():
    problem = draw(("l1", "intercept"))
    solution = fast.solve(problem, tol=1e-10)
    with pytest.raises(ConvergenceError, match="Raise max_iter") as caught:
        fast.solve(problem, max_iter=2)
    early = caught.value.solution
    assert 1e-3 < 1 - solution.objective / early.objective <= early.gap
    assert fast.solve(problem, init=solution, max_iter=1).iterations == 0
    start = -np.ones((ATOMS, SIGNALS))
    assert fast.solve(problem.replace(nonnegative=True), init=start).coef.min() == 0
    assert (start == -1).all()


def test_a_huge_offset_goes_into_the_intercept():
    problem = draw(("intercept",))
    problem = problem.replace(X=np.round(8 * problem.X) / 8)  # so that the offset rounds nothing
    shifted = problem.replace(X=problem.X + 2.0**45)
    np.testing.assert_allclose(methods.rounded_optimum(shifted).coef, fast.solve(problem).coef, atol=1e-6)


@pytest.mark.parametrize(("nonnegative", "least_residual"), [(False, 4), (True, 5)])
def test_a_signal_out_of_reach(nonnegative, least_residual):
    problem = Problem(sparse.eye_array(3, 2), [1, -3, 4], blocks=1, max_residual=3.9, nonnegative=nonnegative)
    with pytest.raises(InfeasibleError, match="cone" if nonnegative else "range of D") as caught:
        fast.solve(problem)
    assert caught.value.least_residual == pytest.approx(least_residual)


def test_an_array_takes_over_where_descent_fails(monkeypatch):
    problem = draw(())
    expected = fast.solve(problem).objective
    monkeypatch.setattr(_plan, "MAX_SWEEPS", 1)
    with pytest.raises(ConvergenceError):
        fast.solve(problem)
    for name, value in {"MAX_DENSE_ENTRIES": ROWS * ATOMS, "SMALL_ENTRIES": 0, "ENTRIES_PER_NONZERO": 0}.items():
        monkeypatch.setattr(_plan, name, value)
    assert _plan.stays_implicit(problem)
    assert fast.solve(problem).objective == pytest.approx(expected, rel=1e-7)


def test_a_dictionary_that_no_array_could_hold(monkeypatch):
    monkeypatch.undo()
    x = np.zeros(50_000)
    x[:2] = 3, -3
    problem = Problem(sparse.eye_array(len(x)), 7 + x, blocks=1, lam=1, intercept=True)
    solution = fast.solve(problem)
    np.testing.assert_allclose(solution.coef, 2 / 3 * x, atol=1e-6)
    assert solution.intercept == pytest.approx(7)
    assert fast.lam_max(problem) == pytest.approx(3)
    with pytest.raises(InputError, match="reconstructed penalty needs D as an array"):
        fast.solve(problem.replace(reconstructed=True))
