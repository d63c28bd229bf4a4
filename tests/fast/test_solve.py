"""What `solve`, `path` and `lam_max` promise, beyond the properties of `bgsc verify`."""

import fast_methods as methods
import numpy as np
import pytest
from hypothesis import given

from bgsc import ConvergenceError, InputError, Problem, fast, reference
from bgsc.fast import _solve
from bgsc.verification import certify, strategies

FORMS = [{}, {"lam": None}, {"lam": None, "max_residual": 1}]
PENALTIES = [{"p": p, "reconstructed": reconstructed} for p in (1, 2) for reconstructed in (False, True)]
PROXIMAL_PENALTIES = [penalty for penalty in PENALTIES if penalty != {"p": 1, "reconstructed": True}]
MAX_FIRST_ORDER_ITERATIONS = 200
MAX_NEWTON_STEPS = 30


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("form", FORMS)
def test_any_start_gives_the_same_answer(grouped, rng, form, penalty):
    problem = grouped.replace(**form, **penalty, weights=[1, 0, 0.5, 2])
    cold = fast.solve(problem)
    other = fast.solve(problem.replace(X=rng.normal(size=problem.X.shape)))
    for init in (cold.coef, other.coef, reference.solve(problem).coef, 1e5 * other.coef, 1e300 + other.coef):
        kept = init.copy()
        warm = fast.solve(problem, init=init)
        assert warm.objective == pytest.approx(cold.objective, rel=1e-7)
        assert (warm.active_blocks == cold.active_blocks).all()
        assert (init == kept).all()


def test_a_warm_start_saves_iterations(grouped):
    with pytest.raises(ConvergenceError, match="Raise max_iter") as caught:
        fast.solve(grouped, max_iter=2)
    assert certify(grouped, caught.value.solution, tol=1.01 * caught.value.solution.gap)
    assert fast.solve(grouped, init=fast.solve(grouped, tol=1e-11), max_iter=2).gap <= 1e-8


def test_an_unsorted_path(small):
    coefs = [solution.coef for solution in fast.path(small, [1, 6, 2.5, 1])]
    np.testing.assert_allclose(coefs, [[2.4, 3.2, 0, 0], [0, 0, 0, 0], [1.5, 2, 0, 0], [2.4, 3.2, 0, 0]])
    assert fast.lam_max(small) == pytest.approx(5)


@pytest.mark.parametrize("lams", [[], [1, 0], [np.nan], [[1, 2]], "1"])
def test_bad_lams(small, lams):
    with pytest.raises(InputError, match="lams"):
        fast.path(small, lams)


@given(strategies.problems({"groups", "weights", "reconstructed", "p1"}))
def test_lam_max_is_where_the_penalised_blocks_vanish(problem):
    penalised, lam = problem.weights > 0, fast.lam_max(problem)
    if lam <= 1e-6 * fast.lam_max(problem.replace(weights=None)):  # The unpenalised blocks fit all but rounding.
        assert not fast.solve(problem).active_blocks[penalised].any()
        return
    above, below = fast.path(problem, [lam, 0.99 * lam])
    assert not above.active_blocks[penalised].any()
    assert below.active_blocks[penalised].any()
    assert certify(problem.replace(lam=lam), above)
    assert certify(problem.replace(lam=0.99 * lam), below)


@pytest.mark.parametrize("penalty", PROXIMAL_PENALTIES)
@pytest.mark.parametrize("kernel", ["gram", "atoms"])
def test_descent_alone(grouped, kernel, penalty):
    problem = grouped.replace(**penalty)
    with methods.only("block_descent", gram=kernel == "gram") as ran:
        solution = fast.solve(problem, max_iter=MAX_FIRST_ORDER_ITERATIONS)
    assert ran == {"block_descent", kernel}
    assert certify(problem, solution.coef)


@pytest.mark.parametrize("penalty", PROXIMAL_PENALTIES)
@pytest.mark.parametrize("form", FORMS)
def test_splitting_alone(grouped, form, penalty):
    problem = grouped.replace(**form, **penalty)
    with methods.only("splitting") as ran:
        solution = fast.solve(problem)
    assert ran == {"splitting"}
    assert certify(problem, solution)


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("form", FORMS)
def test_the_interior_point_alone(grouped, form, penalty):
    problem = grouped.replace(**form, **penalty)
    with methods.only("interior_point") as ran:
        solution = fast.solve(problem, max_iter=MAX_NEWTON_STEPS)
    assert ran == {"interior_point"}
    assert certify(problem, solution)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, {"block_descent", "gram"}),
        ({"lam": None}, {"splitting"}),
        ({"lam": None, "max_residual": 1}, {"splitting"}),
        ({"p": 1, "reconstructed": True}, {"box_interior_point"}),
    ],
)
def test_an_easy_problem_needs_no_fallback(grouped, changes, expected):
    with methods.only(*methods.METHODS) as ran:
        fast.solve(grouped.replace(**changes))
    assert ran == expected


def test_descent_gives_way_soon_on_a_tiny_coherent_problem(rng):
    """Its sweeps cost almost no multiplications, so only their overhead can use up the budget."""
    D = rng.normal(size=(4, 1)) + 1e-4 * rng.normal(size=(4, 4))
    with methods.only(*methods.METHODS) as ran:
        fast.solve(Problem(D, rng.normal(size=4), blocks=1, lam=1e-5), tol=1e-6, max_iter=50_000)
    assert {"block_descent", "newton"} <= ran


def test_one_signal_is_not_worth_a_gram_matrix(rng):
    problem = Problem(rng.normal(size=(50, 200)), rng.normal(size=50), blocks=4, lam=15)
    with methods.only(*methods.METHODS) as ran:
        solution = fast.solve(problem)
    assert ran == {"block_descent", "atoms"}
    assert certify(problem, solution.coef)


def test_a_field_that_the_solver_does_not_list_is_refused(monkeypatch, grouped):
    monkeypatch.setattr(_solve, "SUPPORTED_FIELDS", set(_solve.SUPPORTED_FIELDS) - {"weights"})
    for call in (fast.solve, fast.lam_max, lambda problem: fast.path(problem, [1])):
        with pytest.raises(InputError, match=r"weights.*reference"):
            call(grouped)


def test_other_p_is_refused(small):
    for call in (fast.solve, fast.lam_max, lambda problem: fast.path(problem, [1])):
        with pytest.raises(InputError, match="reference"):
            call(small.replace(p=3))
