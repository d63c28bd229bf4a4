"""Variants of problems that have further terms."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from variant_soundness import unchanged

from bgsc import Problem, reference
from bgsc.reference._variant import state
from bgsc.verification import certify

RNG = np.random.default_rng(0)
D, X = RNG.normal(size=(4, 4)), RNG.normal(size=(4, 2))
W = np.array([[1, 2], [0, 1], [3, 1], [1, 0.5]])
TERMS = Problem(D, np.where(W > 0, X + 2, 1e30), blocks=2, groups=1, l1=0.1, ridge=0.5, intercept=True, fit_weights=W)


def ridge_of_two(problem, pieces):
    ridge = (problem.lam or 1) * cp.sum_squares(pieces.coef)
    return cp.Problem(cp.Minimize(pieces.objective + ridge), pieces.constraints)


@pytest.mark.parametrize(
    "changes", [{"lam": 0.3, "D": D + 1j * D[::-1]}, {"max_residual": 1.0, "nonnegative": True, "X": D[:, 1:3] + 2}, {}]
)
def test_a_variant_that_is_one_more_term(changes):
    problem = TERMS.replace(**changes)
    truth, found = reference.solve(problem.replace(ridge=2.5)), reference.solve(problem, variant=ridge_of_two)
    assert found.objective == pytest.approx(truth.objective)
    np.testing.assert_allclose(found.intercept, truth.intercept, atol=1e-4)
    assert certify(problem, truth, variant=ridge_of_two)
    assert certify(problem, truth.coef, variant=ridge_of_two)
    assert certify(problem, replace(truth, intercept=truth.intercept + 0.01), variant=ridge_of_two).verdict == "fail"

    wrong = certify(problem, reference.solve(problem).coef, variant=ridge_of_two)
    assert wrong.verdict == "fail"
    np.testing.assert_allclose(wrong.better, truth.coef, atol=1e-3)


def test_an_intercept_that_fits_everything():
    solution = reference.solve(TERMS.replace(X=np.full(X.shape, 0.1 + 2j), lam=1), variant=unchanged)
    assert (solution.objective, solution.intercept.tolist()) == (0, [0.1 + 2j] * 2)


@pytest.mark.parametrize(("form", "count"), [({"lam": 1}, 0), ({}, 1), ({"max_residual": 1}, 2)])
def test_only_the_constraints_on_the_residual_are_fits(form, count):
    stated = state(TERMS.replace(nonnegative=True, weights=[1, np.inf], **form), unchanged)
    assert [any(each is fit for fit in stated.fits) for each in stated.pieces.constraints] == [True] * count + [
        False,
        False,
    ]
