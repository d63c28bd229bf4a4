"""What `solve`, `path` and `lam_max` promise, beyond the properties of `bgsc verify`."""

import numpy as np
import pytest
from hypothesis import given

from bgsc import ConvergenceError, InputError, Problem, fast, reference
from bgsc.fast import _batch, _descent, _screening
from bgsc.verification import certify, strategies

FORMS = [{}, {"lam": None}, {"lam": None, "max_residual": 1}]
PENALTIES = [{"p": p, "reconstructed": reconstructed} for p in (1, 2) for reconstructed in (False, True)]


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


@pytest.mark.parametrize("penalty", PENALTIES[:1] + PENALTIES[2:])
@pytest.mark.parametrize("method", _batch.METHODS)
def test_each_method_alone(monkeypatch, grouped, method, penalty):
    monkeypatch.setattr(_batch, "METHODS", [method])
    problem = grouped.replace(**penalty)
    assert certify(problem, fast.solve(problem).coef)


@given(strategies.problems({"groups", "weights", "reconstructed", "p1"}))
def test_the_routes_for_wide_dictionaries_on_small_ones(problem):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"WIDE": 0, "MANY_ATOMS": 0, "WORTH": 0, "FIRST": 1, "GROWTH": 1}.items():
            patch.setattr(_screening, name, value)
        patch.setattr(_descent, "GRAM_ATOMS", 0)
        solutions = fast.path(problem, [2 * problem.lam, problem.lam])
    assert certify(problem, solutions[1])


def test_a_wide_dictionary(rng):
    D = rng.normal(size=(200, 5000))
    problem = Problem(D, D[:, :20] @ rng.normal(size=(20, 4)), blocks=5, groups="all", lam=100)
    assert _screening.is_wide(problem)
    assert certify(problem, fast.solve(problem).coef)


def test_other_p_is_refused(small):
    for call in (fast.solve, fast.lam_max, lambda problem: fast.path(problem, [1])):
        with pytest.raises(InputError, match="reference"):
            call(small.replace(p=3))
