"""The floating-point bounds on the optimum, against exact ones: never on the wrong side, and tight if they can be."""

from functools import cache
from typing import NamedTuple

import hostile
import numpy as np
import pytest
from flint import fmpq

from bgsc import Problem
from bgsc.verification._certificates._certificate import changes
from bgsc.verification._certificates._exact import _cut_exactly
from bgsc.verification._certificates._optimum import Optimum, bounds_from
from bgsc.verification._proofs._decide import decide
from bgsc.verification._proofs._problem import RationalProblem
from bgsc.verification._proofs._rational import floats, number

FORMS = {"penalised": {"lam": 0.4}, "exact": {}, "bounded": {"max_residual": 0.7}}


def structured(shape, form, p, reconstructed):
    """Two scattered groups, and blocks that are uneven, weighted, unpenalised, excluded and zero."""
    rng = np.random.default_rng(0)
    blocks = np.array([0, 1, 1, 2, 2, 2, 3, 4, 0, 5])
    D = rng.normal(size=(9 if shape == "tall" else 5, 10)) * [1, 1, 30, 0.1, 1, 1, 1, 1, 4, 1]
    D[:, 9] = 0
    weights = [1 if shape == "all penalised" else 0, 0.5, 3, np.inf, 0.2, 1]
    if shape == "cut blocks":
        D[:, 8] = 0.3 * D[:, 0]
        D[:, 5] = D[:, 3:5] @ [0.7, 1.3]
    if shape == "cut range":
        D -= D.mean(axis=0)
    D = D.astype(np.float32) if shape.startswith("cut") else D
    X = D[:, :6].astype(float) @ (rng.normal(size=(6, 3)) / np.linalg.norm(D[:, :6], axis=0)[:, None]) * [2, 3, 4]
    X += 0.1 * rng.normal(size=X.shape) * (form != "exact")
    options = {"p": p, "reconstructed": reconstructed, "weights": weights, **FORMS[form]}
    return Problem(D, X, blocks=blocks, groups=[1, 0, 1], **options)


STRUCTURED = [
    (shape, form, p, reconstructed)
    for shape in ("wide", "all penalised", "tall", "cut blocks", "cut range")
    for form in FORMS
    for p, reconstructed in [(2, False), (2, True), *[(1, False), (np.inf, False), (1.5, False)] * (shape == "wide")]
] + [("wide", "exact", 1, True)]
HOSTILE = [(kind, seed) for kind in hostile.KINDS for seed in range(5)]


class Solved(NamedTuple):
    problem: Problem
    lower: list
    upper: list
    C: np.ndarray
    Theta: np.ndarray


@cache
def solved(case):
    """Exact bounds on each group's optimum, after the cuts, and their witnesses rounded to floats."""
    problem = structured(*case) if len(case) == 4 else hostile.problem(case[0], np.random.default_rng(case[1]))
    optimum, rational = Optimum(problem), RationalProblem.of(problem)
    rational = _cut_exactly(optimum, rational) if changes(optimum) else rational
    decision = decide(rational, optimum.best, tol=1e-13, enclose=True)
    C = np.empty(optimum.best.shape)
    for g, bounds in enumerate(decision.bounds):
        C[:, problem.groups == g] = floats(bounds.best)
    lower, upper = zip(*((bounds.dual.value, bounds.upper) for bounds in decision.bounds), strict=True)
    return Solved(problem, lower, upper, C, decision.dual)


def assert_encloses(optimum, exact, slack=0):
    for lower, upper, at_least, at_most in zip(optimum.lower, optimum.upper, exact.lower, exact.upper, strict=True):
        assert number(lower) <= at_most * (1 + slack)
        assert upper == np.inf or number(upper) >= at_least * (1 - slack)


def slack_for(optimum):
    """The exact cut of the range also changes the reconstructed penalty, by the rounding of D."""
    is_other_penalty = optimum.constraint and optimum.constraint.is_changed and optimum.cut.problem.reconstructed
    return fmpq(1, 10**6) if is_other_penalty else 0


@pytest.mark.parametrize("case", STRUCTURED + HOSTILE, ids=str)
def test_optimal_witnesses_give_bounds_on_the_right_side(case):
    """A bound that is off by a few ulps is then on the wrong one."""
    exact = solved(case)
    optimum = bounds_from(exact.problem, exact.C, exact.Theta)
    assert_encloses(optimum, exact, slack_for(optimum))
    if case in STRUCTURED:
        np.testing.assert_allclose(optimum.lower, optimum.upper, rtol=3e-7)
        assert optimum.has_clear_rank()


@pytest.mark.parametrize("case", [case for case in STRUCTURED if case[2] == 2], ids=str)
def test_spoiled_witnesses_are_mended(case):
    exact, rng = solved(case), np.random.default_rng(1)
    problem = exact.problem
    unpenalised = problem.weights[problem.blocks] == 0
    C = exact.C * (1 - 1e-4) + 1e-5 * rng.normal(size=exact.C.shape)
    Theta = 1e200 * (exact.Theta + problem.D[:, unpenalised][:, :1].sum(axis=1, keepdims=True))
    optimum = bounds_from(problem, C, Theta)
    assert_encloses(optimum, exact, slack_for(optimum))
    np.testing.assert_allclose(optimum.upper, list(map(float, exact.upper)), rtol=0.01)
    np.testing.assert_allclose(optimum.lower, list(map(float, exact.lower)), rtol=1e-5)

    # The witnesses that are handed out bear out the bounds, with the user's own numbers.
    for g, signals in enumerate([[1], [0, 2]]):
        X, Theta = problem.X[:, signals], optimum.Theta[:, signals]
        subtracted = np.vdot(Theta, Theta) / 2 if problem.lam else (problem.max_residual or 0) * np.linalg.norm(Theta)
        assert np.vdot(X, Theta) - subtracted == pytest.approx(optimum.lower[g], rel=1e-5)
        misfit = np.linalg.norm(X - problem.D @ optimum.best[:, signals])
        assert problem.lam or misfit <= (problem.max_residual or 0) + 1e-5
    assert not optimum.best[problem.blocks == 3].any()


def test_worse_witnesses_do_not_replace_better_ones():
    exact = solved(("wide", "penalised", 2, False))
    optimum = bounds_from(exact.problem, exact.C, exact.Theta)
    lower, upper, Theta = optimum.lower, optimum.upper, optimum.Theta
    optimum.update_upper(2 * exact.C)
    optimum.update_lower(exact.problem.X)
    for kept, best in [(optimum.lower, lower), (optimum.upper, upper), (optimum.best, exact.C), (optimum.Theta, Theta)]:
        np.testing.assert_array_equal(kept, best)


def test_a_repair_in_the_bounded_form_leaves_a_weak_direction_alone():
    problem = Problem(np.diag([1, 1e-9]), [2, 0.6], blocks=1, max_residual=1)
    assert bounds_from(problem, np.array([1.1, 0]), problem.X).upper == pytest.approx(1.2, rel=1e-7)


@pytest.mark.parametrize("reconstructed", [False, True])
def test_a_repair_takes_the_cheap_block(reconstructed):
    problem = Problem([[1, 1, 1]], [1], blocks=1, weights=[100, 0.01, 100], reconstructed=reconstructed)
    assert bounds_from(problem, np.zeros(3), problem.X).upper == pytest.approx(0.01, rel=1e-3)


def test_trimming_spares_the_other_blocks():
    problem = Problem(np.eye(2), [[1, 0], [1, 0]], blocks=1, groups=1, weights=[1e-6, 1], lam=2)
    with np.errstate(all="ignore"):
        trimmed = Optimum(problem).dual.trimmed(np.array([[8e-6, 1e-6], [3, 5]]))
    np.testing.assert_allclose(trimmed, [[2e-6, 1e-6], [3, 2]], rtol=1e-9)
