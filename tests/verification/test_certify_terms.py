"""Verdicts on problems with further terms, whose answers can be worked out on paper."""

import tracemalloc
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import sparse

from bgsc import InputError, Problem, Solution, reference
from bgsc.verification import certify
from bgsc.verification._certificates import _certificate as said
from bgsc.verification._certificates import _exact, _fit
from bgsc.verification._certificates._optimum import Optimum

PAIR = Problem(np.eye(4), [3, -4, 0.3, 0.4], blocks=2, lam=1)
TWO = Problem([[1, 0, 2], [0, 1, 0]], [4, 1], blocks=1)
SLOPE = Problem([[0], [1], [2]], [7, 10, 13], blocks=1, lam=2, intercept=True)
# Each is a problem, its solution, and the optimum.
KNOWN = {
    "l1": (PAIR.replace(X=[4, -5, 0.3, 1.4], l1=1), [2.4, -3.2, 0, 0], 13.525),
    "l1 by atom, alone": (PAIR.replace(weights=[0, 0], l1=[1, 2, 0, 1]), [2, -2, 0.3, 0], 8.58),
    "ridge": (PAIR.replace(ridge=3), [0.6, -0.8, 0, 0], 10.625),
    "ridge alone": (PAIR.replace(weights=[0, 0], ridge=[1, 0]), [1.5, -2, 0.3, 0.4], 6.25),
    "ridge at p = 1": (PAIR.replace(ridge=1, p=1), [1, -1.5, 0, 0], 9.375),
    "ridge at p = inf": (PAIR.replace(ridge=1, p=np.inf), [1.5, -1.5, 0, 0], 8.125),
    "ridge at p = 3": (PAIR.replace(X=[3, -3, 0, 0], ridge=1, p=3, lam=1, weights=[4 ** (1 / 3), 1]), [1, -1, 0, 0], 7),
    "nonnegative": (PAIR.replace(nonnegative=True), [2, 0, 0, 0], 10.625),
    "nonnegative and free": (PAIR.replace(nonnegative=True, weights=[0, 1]), [3, 0, 0, 0], 8.125),
    "intercept": (SLOPE, [2], 5),
    "a large intercept": (SLOPE.replace(X=SLOPE.X + 1e12), [2], 5),
    "row weights": (PAIR.replace(blocks=1, fit_weights=[2, 0.5, 10, 1]), [2.5, -2, 0.2, 0], 6.08),
    "a missing entry": (PAIR.replace(X=[3, np.nan, 0.3, 1e30], fit_weights=[1, 0, 1, 0]), [2, 0, 0, 0], 2.545),
    "a weighted intercept": (SLOPE.replace(X=[7, 99, 13], fit_weights=[1, 0, 1]), [2], 5),
    "complex": (PAIR.replace(X=[3j, -4, 0.3, 0.4j]), [2.4j, -3.2, 0, 0], 4.625),
    "complex at p = 1": (PAIR.replace(X=[3 + 4j, 0.6j, 0, 0], p=1), [2.4 + 3.2j, 0, 0, 0], 4.68),
    "a complex dictionary": (PAIR.replace(D=1j * np.eye(4)), [-2.4j, 3.2j, 0, 0], 4.625),
    "a complex intercept": (SLOPE.replace(X=SLOPE.X * 1j + 5), [2j], 5),
    "exact, with ridge": (TWO.replace(weights=[0, 0, 0], ridge=1), [0.8, 1, 1.6], 2.1),
    "exact and nonnegative": (TWO.replace(D=[[1, 0, -2], [0, 1, -1]], nonnegative=True), [4, 1, 0], 5),
    "exact, with a missing entry": (TWO.replace(fit_weights=[5, 0]), [0, 0, 2], 2),
    "bounded, with weights": (TWO.replace(fit_weights=[4, 0], max_residual=2, l1=1), [0, 0, 1.5], 3),
    "bounded, with an intercept": (SLOPE.replace(lam=None, max_residual=np.sqrt(2)), [2], 2),
    "reconstructed, with l1": (
        PAIR.replace(D=2 * np.eye(4), X=[4, -5, 0, 0], l1=2, reconstructed=True),
        [1.2, -1.6, 0, 0],
        12.5,
    ),
    "reconstructed, with an intercept": (
        SLOPE.replace(D=[[0], [3], [4]], reconstructed=True, lam=0.5),
        [(12 - 2.5) / (26 / 3)],
        9 - 9.5**2 / (52 / 3),
    ),
}


@pytest.fixture
def no_help(monkeypatch):
    """The floating-point bounds stand alone, with no exact arithmetic."""
    monkeypatch.setattr(_exact, "is_small", lambda _: False)


@pytest.mark.parametrize("is_sparse", [False, True])
@pytest.mark.parametrize("name", KNOWN)
def test_the_solution_passes_and_a_nearby_point_fails(name, is_sparse, no_help, monkeypatch):
    monkeypatch.setattr(_fit, "MAX_DENSE_ENTRIES", 0)
    problem, answer, optimum = KNOWN[name]
    problem = problem.replace(D=sparse.csr_array(problem.D)) if is_sparse else problem
    right = certify(problem, answer)
    assert (right.verdict, right.evidence) == ("pass", "floating")
    assert right.caveats == (said.PROJECTED,) * (
        is_sparse and problem.form == "exact"
    )  # It has no range to prove more.
    assert right.objective == pytest.approx(optimum, rel=1e-7)
    wrong = certify(problem, 1.02 * np.array(answer))
    assert wrong.verdict == "fail"
    better = certify(problem, wrong.better)
    assert "exceeds" not in better.reason
    assert better.objective < wrong.objective or "exceeds" in wrong.reason


@pytest.mark.parametrize("name", KNOWN)
def test_no_dual_point_gives_a_bound_above_the_optimum(name):
    problem, _, optimum = KNOWN[name]
    rng = np.random.default_rng(0)
    with np.errstate(all="ignore"):
        bounds = Optimum(problem)
        C, Theta = bounds.ask(reference.solve, np.ones(1, bool), 1e-9)
        assert optimum * (1 - 1e-7) < bounds.dual.lower_bound(Theta, C)[1] <= optimum * (1 + 1e-12)
        directions = [*np.eye(len(Theta))[:, :, None], Theta]
        for direction, size, relaxed in product(directions, (-0.1, -0.005, 1e-4, 1e200), (False, True)):
            spoiled = 1.001 * Theta + size * direction
            assert bounds.dual.lower_bound(spoiled, C * rng.random(), relaxed)[1] <= optimum * (1 + 1e-12)


@pytest.mark.parametrize(("excess", "verdict"), [(0.8e-6, "pass"), (1.2e-6, "fail")])
def test_the_verdict_turns_at_tol(excess, verdict, no_help):
    assert certify(SLOPE, [2 + np.sqrt(5 * excess)]).verdict == verdict  # The objective is 5 + h².


def test_a_solution_is_judged_with_its_own_intercept():
    solution = Solution(coef=np.array([2.0]), objective=5, gap=0, dual=np.zeros(3), active_blocks=None, intercept=8)
    assert certify(SLOPE, solution)
    assert certify(SLOPE, replace(solution, intercept=8.1)).verdict == "fail"
    with pytest.raises(InputError, match="intercept must have shape"):
        certify(SLOPE, replace(solution, intercept=np.ones(3)))


def test_a_negative_entry_fails_unless_it_is_tiny_and_gains_nothing(no_help):
    problem = PAIR.replace(nonnegative=True)
    assert "negative: -3.2" in certify(problem, [2.4, -3.2, 0, 0]).reason
    assert certify(problem, [2, -1e-12, 0, 0])
    assert certify(problem.replace(lam=9), [-1e-12, 0, 0, 0])
    # The excess saves 1e-6·1e3, which is what the first entry wastes.
    steep = Problem([[1, 0], [0, 1e3]], [3, -1], blocks=1, lam=1, nonnegative=True)
    assert not certify(steep, [2 + np.sqrt(2e-3), -1e-6])


def test_nearly_feasible_is_not_enough(no_help):
    problem = Problem(np.diag([1, 1e-9]), [1, 1e-9], blocks=1, nonnegative=True)
    assert not certify(problem, [1, 0])
    assert certify(problem, [1, 1])


def test_a_signal_on_a_face_of_the_cone_passes_with_a_caveat(no_help):
    D = np.random.default_rng(0).random((5, 3))
    certificate = certify(Problem(D, D @ [0.3, 0, 0.7], blocks=1, nonnegative=True), [0.3, 0, 0.7])
    assert certificate
    assert certificate.caveats == (said.PROJECTED,)
    assert not certify(Problem(np.eye(2), [1, -1e-9], blocks=1, nonnegative=True), [1, 0], dual=[1, 0])


def test_a_constant_signal_passes_only_to_its_last_places(no_help):
    problem = SLOPE.replace(X=[0.1, 0.1, 0.1])
    assert certify(problem, [0])
    assert not certify(problem, [1e-9])
    assert not certify(problem.replace(X=[0.1, 0.1, 0.1 + 1e-9], weights=[0]), [0])


@pytest.mark.parametrize("kind", [np.array, sparse.csr_array])
def test_free_atoms_that_fit_the_observed_entries_pass(kind, no_help):
    D = np.random.default_rng(0).normal(size=(9, 8))
    c = np.linalg.solve(D[:8], np.ones(8))
    problem = Problem(kind(D), D @ c, blocks=8, weights=[0], lam=1, fit_weights=np.arange(9) < 8)
    assert "may be zero" in certify(problem, c).caveats[0]


def test_a_nonnegative_fit_is_allowed_the_rounding_of_its_own_terms(no_help):
    """They are a thousand times those of the least-norm fit, which is negative."""
    problem = Problem([[1, -1, 0], [0.003, 0, -1]], [0.1, 1], blocks=3, weights=[0], lam=1, nonnegative=True)
    assert certify(problem, [1 / 0.003, 1 / 0.003 - 0.1, 0])


def test_exact_arithmetic_takes_only_the_groups_that_are_open():
    """The first passes only for a nearby signal, and the second is too close to tol for floating point."""
    X = np.array([[0.1, 7], [0.1 + 2e-17, 10], [0.1, 13]])
    edge = 2 + np.sqrt(5e-6 / (1 - 1e-6)) * (1 - 1e-9)
    certificate = certify(SLOPE.replace(X=X, groups=1), [[0, edge]])
    assert (certificate.verdict, certificate.evidence, len(certificate.caveats)) == ("pass", "exact", 1)


def test_an_atom_that_repeats_the_intercept_to_rounding_is_cut_with_a_caveat(no_help):
    D = [[-1, 0.3], [0, 0.1 + 0.2], [1, 0.3]]
    certificate = certify(SLOPE.replace(D=D, weights=[1, 0]), [2, 0])
    assert certificate
    assert "numerical rank" in certificate.caveats[0]


@pytest.mark.parametrize("fit_weights", [None, [1, 1, 2]])
def test_junk_along_the_noise_must_fit_with_the_users_dictionary(no_help, fit_weights):
    """As given the optimum is 0, and with the second atom cut it is 0.5."""
    D = np.array([[1, 1], [0, 2.0**-24], [0, 0]], dtype=np.float32)
    problem = Problem(D, [0, 1, 0], blocks=1, weights=[0, 0], lam=1, fit_weights=fit_weights)
    assert certify(problem, [0, 0]).caveats == (said.BLOCK_TRUNCATED,)
    assert certify(problem, [2.0**23, -(2.0**23)]).verdict == "fail"


def test_the_best_intercept_is_that_for_the_users_dictionary(no_help):
    D = np.array([[1, 1], [0, 2.0**-24], [0, 0], [0, 0]], dtype=np.float32)
    problem = Problem(D, [0, 1, 0, 0], blocks=1, weights=[0, 0], lam=1, intercept=True)
    junk = [2.0**23, -(2.0**23)]
    assert certify(problem, junk).objective == pytest.approx(problem.objective(junk))


def test_an_intercept_may_cancel_large_means_of_the_atoms(no_help):
    D = np.random.default_rng(0).normal(size=(5, 2))
    assert certify(Problem(D + 1e6, D @ [1, 2], blocks=1, intercept=True), [1, 2])


def test_each_group_has_its_own_missing_rows_and_its_own_verdict():
    X = np.array([[7, 7e-6], [99, 10e-6], [13, np.nan]])
    problem = SLOPE.replace(X=X, groups=1, lam=1e-6, fit_weights=[[1, 1], [0, 1], [1, 0]])
    assert certify(problem, [[3 - 0.5e-6, 1e-6]])
    assert "group 1" in certify(problem, [[3 - 0.5e-6, 1.1e-6]]).reason


@pytest.mark.parametrize("intercept", [False, True])
def test_a_large_sparse_dictionary_is_never_made_dense(intercept):
    size = 2**16
    assert size * size > _fit.MAX_DENSE_ENTRIES
    x = np.zeros(size)
    x[:2] = 3, -3
    problem = Problem(sparse.eye_array(size), x + 5 * intercept, blocks=1, lam=1, intercept=intercept)
    assert certify(problem, 2 / 3 * x)
    assert "D" not in vars(problem)


@pytest.mark.parametrize(
    ("seed", "p", "form"), [(5, 2, {}), (7, 2, {}), (5, 1.5, {"lam": 0.1}), (3, 1.5, {"max_residual": 0.1})]
)
def test_opposed_atoms_leave_the_multipliers_of_nonnegativity_no_interior(seed, p, form):
    rng = np.random.default_rng(seed)
    D = rng.normal(size=(7, 6))
    D[:, 1] = -D[:, 0] * rng.uniform(0.3, 3)
    D[:, 4:] = 0
    X = D @ rng.uniform(size=(6, 2))
    problem = Problem(D, X, blocks=2, groups="all", p=p, reconstructed=True, nonnegative=True, **form)
    C = reference.solve(problem).coef
    assert certify(problem, C)
    assert not certify(problem, 1.01 * C)


@pytest.mark.parametrize("junk", [1e20, 1e24, 1e300])
@pytest.mark.parametrize("bound", [None, 0.01])
def test_an_optimum_of_zero_excuses_no_residual_that_could_not_be_measured(junk, bound):
    atom = np.array([0.1, 0.7, 0.3])
    problem = Problem(np.column_stack([atom, atom, [1, 0, 0]]), atom, blocks=1, weights=[0, 0, 1], max_residual=bound)
    assert certify(problem, [junk, -junk, 0]).verdict == "fail"


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_tiny_atom_of_a_large_sparse_dictionary_is_no_rounding(no_help, monkeypatch, dtype):
    monkeypatch.setattr(_fit, "MAX_DENSE_ENTRIES", 0)
    D = sparse.diags_array(np.array([1, 4 * np.finfo(dtype).eps, 1], dtype))
    problem = Problem(D, D @ [1, 1, 0], blocks=1)
    assert certify(problem, [1, 1, 0])
    assert not certify(problem, [1, 0, 0], dual=[1, 0, 0])


def test_nor_is_a_row_of_tiny_weight(no_help):
    problem = Problem([[1, 1], [0, 1]], [1, 1], blocks=1, weights=[1, 5], nonnegative=True, fit_weights=[1, 1e-34])
    assert not certify(problem, [1, 0], dual=[1, 0])


def test_with_a_ridge_too_the_answer_must_be_near_its_repair():
    problem = Problem(np.diag([1, 1e-9]), [1, 1e-11], blocks=1, weights=[0, 0], ridge=1)
    assert (certify(problem, [1, 0.01]).verdict, certify(problem, [1, -0.01]).verdict) == ("pass", "undecided")


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_that_distance_has_no_units(no_help, scale):
    problem = Problem(np.eye(2), [3 * scale, -scale], blocks=1, lam=scale, nonnegative=True)
    assert certify(problem, [2 * scale, -1e-12 * scale])


def test_an_intercept_needs_no_array_of_atoms_by_atoms(rng):
    problem = Problem(rng.normal(size=(4, 3000)), rng.normal(size=4), blocks=1, lam=100, intercept=True)
    tracemalloc.start()
    try:
        assert certify(problem, np.zeros(3000))
        assert tracemalloc.get_traced_memory()[1] < 3000**2
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("others", [2, 5], ids=["in a subspace", "of full rank"])
@pytest.mark.parametrize("seed", range(5))
def test_the_rounding_of_opposed_atoms_fails_no_answer(seed, others):
    """As given, the first atoms reach new directions with coefficients of 1e16."""
    rng = np.random.default_rng(seed)
    D = np.hstack([np.outer(rng.normal(size=5), [0.7, -1.3, 0.3, -0.9]), rng.normal(size=(5, others + 1))])
    weights = np.arange(D.shape[1]) == D.shape[1] - 1
    problem = Problem(
        D, rng.normal(size=(5, 3)), blocks=1, groups="all", weights=1.0 * weights, lam=1, nonnegative=True
    )
    C = reference.solve(problem).coef
    assert certify(problem, C)
    assert certify(problem, 0.9 * C).verdict == "fail"
