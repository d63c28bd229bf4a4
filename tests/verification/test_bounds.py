"""The floating-point bounds on the optimum, against exact ones: never on the wrong side, and tight if they can be."""

from functools import cache
from typing import NamedTuple

import hostile
import numpy as np
import pytest
from flint import fmpq

from bgsc import Problem
from bgsc.verification._certificates import _repair, _splits
from bgsc.verification._certificates._arithmetic._balls import Ball
from bgsc.verification._certificates._certificate import changes
from bgsc.verification._certificates._exact import _truncate_exactly
from bgsc.verification._certificates._judgement import Judgement
from bgsc.verification._certificates._optimum import Optimum, bounds_from
from bgsc.verification._certificates._truncation import TruncatedProblem, objective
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
] + [("wide", "exact", 1, True), ("wide", "penalised", 3, True)]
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
    rational = _truncate_exactly(optimum, rational) if changes(optimum) else rational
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
    is_other_penalty = optimum.constraint and optimum.constraint.is_changed and optimum.truncated.problem.reconstructed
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
    np.testing.assert_allclose(optimum.upper, floats(np.array(exact.upper)), rtol=0.01)
    np.testing.assert_allclose(optimum.lower, floats(np.array(exact.lower)), rtol=1e-5)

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


@pytest.mark.parametrize("weights", [[1, 1, 1, 1], [0, 1, 1, 1]])
def test_a_range_of_uneven_atoms(rng, weights):
    U = np.linalg.qr(rng.normal(size=(6, 3))).Q
    D = U @ [[1, 1, 1, 0], [0, 1e-5, 0, 0], [0, 0, 1, 0]] * [1e12, 1, 1e-12, 1]
    problem = Problem(D, U[:, 2], blocks=1, weights=weights)
    optimum = Optimum(problem)
    assert (optimum.ranks()[-1], optimum.constraint.ranges[0].span.distance < 1e-12) == (3, True)
    optimum.update_upper(np.zeros((4, 1)))
    assert optimum.upper == pytest.approx(1e12, rel=1e-6)
    assert Optimum(problem.replace(D=0 * D)).ranks() == (0,)


def test_what_the_part_outside_leaves_of_the_bound(rng):
    outside = 10 ** rng.uniform(-9, -2, 300)
    problem = Problem([[1], [0]], [np.ones(300), outside], blocks=1, groups=1, max_residual=1.99)
    left = Optimum(problem).constraint.eps_in_range
    for lower, upper, part in zip(left.lower, left.upper, outside, strict=True):
        assert number(lower) ** 2 <= number(1.99) ** 2 - number(part) ** 2 <= number(upper) ** 2


def scores(optimum, Theta):
    with np.errstate(all="ignore"):
        return optimum.dual.scores(Theta, limit=1e-3)[1]


def test_a_basis_that_is_not_orthonormal_is_paid_for():
    problem = Problem([[1], [0]], [1, 0], blocks=1, reconstructed=True)
    optimum, M = Optimum(problem), Ball.exact(np.eye(2, 1))
    optimum.constraint.ranges[0].span.distance = optimum.truncated.truncated_blocks[0].span.distance = 0.75
    assert optimum.constraint.misfit_above(M) == pytest.approx(2)
    assert scores(optimum, M.centre) == pytest.approx(2)
    assert scores(optimum, np.zeros((2, 1))) == 0


@pytest.mark.parametrize("p", [1.1, 1.7, 3, 7, np.pi, 1e20])
def test_the_dual_exponent_is_rounded_down(p):
    q = TruncatedProblem(Problem([[1]], [1], blocks=1, p=p)).penalty.q
    assert q == pytest.approx(p / (p - 1))
    assert q >= 1
    assert 1 / number(p) + 1 / number(q) >= 1


@pytest.mark.parametrize("terms", [{}, {"nonnegative": True}, {"l1": 1e-9}])
def test_a_wrong_split_is_corrected(monkeypatch, terms):
    monkeypatch.setattr(_splits, "proposed_splits", lambda terms, *_: [np.full((2, 1), 0.5)])
    optimum = Optimum(Problem([[1], [1]], [1, 1], blocks=1, p=1, reconstructed=True, **terms))
    assert scores(optimum, np.ones((2, 1))) == pytest.approx(1)


@pytest.mark.parametrize("form", [{}, {"max_residual": 1}])
def test_a_wrong_step_of_a_repair_is_not_believed(monkeypatch, form):
    monkeypatch.setattr(_repair, "signed_step", lambda cut, R: np.full((1, 2), -0.01))
    monkeypatch.setattr(_repair, "fitting_step", lambda *_: np.full((1, 2), 0.01))
    problem = Problem([[1]], [[3, 3]], blocks=1, groups=1, nonnegative=True, **form)
    optimum = bounds_from(problem, np.array([[1, 2.5]]), problem.X)
    assert (optimum.upper >= 3 - form.get("max_residual", 0)).all()


@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_a_repair_has_no_units(scale):
    problem = Problem([[1]], [3 * scale], blocks=1, max_residual=scale)
    assert bounds_from(problem, np.array([scale]), problem.X).upper == pytest.approx(2 * scale, rel=1e-9, abs=0)


def test_a_repair_that_is_not_proved_bounds_nothing(monkeypatch):
    monkeypatch.setattr(_repair.RightInverse, "_error", 1.0)
    problem = Problem([[3]], [1], blocks=1, weights=[0])
    assert bounds_from(problem, np.array([0.3]), problem.X).upper == np.inf


def test_projections_off_the_unpenalised_span():
    optimum = Optimum(Problem([[3, 1], [0, 1]], [1e16 + 4, 1], blocks=1, weights=[0, 1], lam=1))
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(optimum.remainder.norm.lower, 1, rtol=1e-5)
        np.testing.assert_allclose(optimum.dual.scores(np.array([[5.0], [1]]), 1)[0].centre, [[0], [1]], atol=1e-14)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("options", [{"reconstructed": True}, {"weights": [0]}], ids=["reconstructed", "unpenalised"])
def test_a_cut_block_and_the_users_own(form, options):
    """The junk adds (0, 4) to the fit of the user's block, and nothing to that of the cut one."""
    problem = Problem(np.float32([[1, 1], [0, 2**-23]]), [3, 0], blocks=2, **form, **options)
    C, pays = np.array([[3 - 2.0**25], [2.0**25]]), "reconstructed" in options
    cut_value = 3 * pays * (problem.lam or 1)
    value = 5 * pays * (problem.lam or 1) + 8 * bool(problem.lam)
    cut = TruncatedProblem(problem)
    assert (cut.objective(C).estimate(), objective(problem, C.ravel())) == pytest.approx((cut_value, value), abs=1e-5)
    assert cut.penalty.value(C).estimate() == pytest.approx(3 * pays)
    assert not pays or cut.penalty.block_fit(0, C).centre[1] == pytest.approx(0, abs=1e-5)
    assert not pays or cut.penalty.block_norms(C).upper == pytest.approx(3)
    optimum = bounds_from(problem, C, problem.X)
    assert optimum.upper == pytest.approx(value, abs=1e-5)
    if optimum.constraint:
        assert optimum.ranks()[-1] == 1
        np.testing.assert_allclose(cut.patterns[0].atoms(np.ones(2, bool)), [[1, 1], [2**-24, 2**-24]], rtol=1e-9)
    with np.errstate(all="ignore"):
        assert Judgement(optimum, C, 1e-6).value.estimate() == pytest.approx(value)


def test_the_objective_as_a_plain_number():
    problem = Problem(np.eye(2), np.ones((2, 2)), blocks=1, groups=1, weights=[2, np.inf])
    assert objective(problem, np.array([[3.0, 3], [0, 1]])) == pytest.approx([6, np.inf])


@pytest.mark.parametrize("form", FORMS)
def test_relaxing_cheap_blocks_keeps_the_bound_true(form):
    """The first block's limit is far below the rounding errors of Θ."""
    problem = Problem(np.eye(2), [[5, 5], [5, 50]], blocks=1, groups=1, weights=[1e-30, 1e-3], **FORMS[form])
    optimum = bounds_from(
        problem, problem.X - [[0], [{"penalised": 4e-4, "exact": 0, "bounded": 0.7}[form]]], 0 * problem.X
    )
    with np.errstate(all="ignore"):
        optimum.update_lower(np.array([[1e-20, 1e-20], [1e-3, 1e-3]]) * FORMS[form].get("lam", 1))
        assert (optimum.lower < optimum.upper / 2).all()
        optimum.update_lower(np.array([[1e-20, 1e-20], [1e-3, 1e-3]]) * FORMS[form].get("lam", 1), relaxed=True)
    assert optimum.lower == pytest.approx(optimum.upper, rel=1e-9)
