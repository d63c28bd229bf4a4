"""`prove` with the further terms and complex data: against answers known by hand, a direct program, and the checker."""

import json
from fractions import Fraction

import hostile
import mixed_terms
import numpy as np
import pytest
from flint import fmpq
from scipy import sparse
from scipy.optimize import nnls

from bgsc import InputError, Problem, Solution
from bgsc.verification import check_proof, prove
from bgsc.verification._proofs import RationalProblem, decide
from bgsc.verification._proofs._rational import exact, floats, product
from bgsc.verification._proofs._span import Cone


def checked(problem, coef, **options):
    proof = prove(problem, coef, **options)
    assert check_proof.check(json.loads(proof._json())).startswith(proof.verdict.upper())
    return proof


def answer(coef, intercept):
    return Solution(coef=coef, intercept=intercept, dual=None, objective=0, gap=0, active_blocks=None)


PAIR = Problem(np.eye(2), [3, 4], blocks=2, lam=1)
SIGNED = PAIR.replace(X=[3, -4], nonnegative=True)
UNUSED = Problem([[1, 0]], [3], blocks=1, lam=1, weights=[1, 0], nonnegative=True)
CENTRED = Problem([[1], [-1]], [13, 7], blocks=1, lam=2, intercept=True)
GAPS = Problem([[1], [1]], [[3, np.nan], [np.nan, 4]], blocks=1, groups="all", lam=1, fit_weights=np.eye(2))
TURNED = Problem(1j * np.eye(2), [3 + 4j, 0.6j], blocks=2, lam=1)
BALL = Problem(np.eye(3), [3, 4, -3], blocks=3, max_residual=5**0.5 * 1.5, nonnegative=True)
OFFSET = Problem(np.eye(2), [1e15, 1], blocks=1, weights=[0, 0], ridge=[0, 1])
KNOWN = {
    "l1": (PAIR.replace(X=[4, 5], l1=1), [2.4, 3.2], "pass"),
    "l1 is ignored": (PAIR.replace(l1=1), [2.4, 3.2], "fail"),
    "ridge": (PAIR.replace(ridge=1), [1.2, 1.6], "pass"),
    "lam multiplies the ridge": (PAIR.replace(lam=2, ridge=0.5), [0.9, 1.2], "pass"),
    "the ridge is optimal by chance": (OFFSET.replace(X=[1e17, 1]), [1e17, -1], "undecided"),
    "ridge without its half": (PAIR.replace(ridge=1), [0.8, 3.2 / 3], "fail"),
    "ridge, reconstructed": (
        PAIR.replace(D=2 * np.eye(2), ridge=4, reconstructed=True),
        [0.6, 0.8],
        "pass",
    ),
    "sign": (SIGNED, [2, 0], "pass"),
    "sign is ignored": (SIGNED, [2.4, -3.2], "fail"),
    "clipped afterwards": (SIGNED, [2.4, 0], "fail"),
    "just within the sign's tol": (UNUSED, [2, -2.9e-6], "pass"),
    "just past the sign's tol": (UNUSED, [2, -3.1e-6], "fail"),
    "the sign's tol grows with C": (UNUSED.replace(D=[[1, 0, 0]], weights=[1, 0, 0]), [2, 100, -9e-5], "pass"),
    "slightly negative, and far too cheap": (SIGNED.replace(X=[1e3, -1], weights=[0]), [1e3, -9e-4], "undecided"),
    "just outside the ball": (BALL, [2.1 - 1e-7, 2.8, -1e-9], "pass"),
    "inside the ball": (BALL, [2.2, 2.8, 0], "fail"),
    "the bound is the cone's least residual": (SIGNED.replace(lam=None, max_residual=4), [3.1, 0], "fail"),
    "best intercept": (CENTRED, [2], "pass"),
    "own intercept": (CENTRED, answer([2], 10), "pass"),
    "wrong intercept": (CENTRED, answer([2], 10.01), "fail"),
    "no intercept": (CENTRED, answer([2], 0.0), "fail"),
    "the intercept has no sign": (CENTRED.replace(X=[-7, -13], nonnegative=True), answer([2], -10), "pass"),
    "the intercept breaks the equations": (CENTRED.replace(lam=None), answer([3], 10.01), "fail"),
    "weighted mean": (CENTRED.replace(lam=99, fit_weights=[2, 1]), answer([0], 11), "pass"),
    "plain mean": (CENTRED.replace(lam=99, fit_weights=[2, 1]), answer([0], 10), "fail"),
    "missing by signal": (GAPS, [[2.4, 3.2]], "pass"),
    "missing taken as 0": (GAPS, [[1.2, 1.6]], "fail"),
    "a missing entry is no scale": (PAIR.replace(X=[3, 1e12], lam=None, fit_weights=[1, 0]), [2.9, 0], "fail"),
    "nor is it for the sign": (UNUSED.replace(D=[[1, 0]] * 2, X=[3, 1e12], fit_weights=[1, 0]), [2, -1e-5], "fail"),
    "a light entry is a small scale": (OFFSET.replace(ridge=[1, 0], fit_weights=[1e-30, 1]), [1e15, 1.001], "fail"),
    "moduli at p = 1": (TURNED.replace(p=1), [3.2 - 2.4j, 0], "pass"),
    "parts at p = 1": (TURNED.replace(p=1), [3 - 2j, 0], "fail"),
    "moduli at p = inf": (TURNED.replace(p=np.inf), [3.2 - 2.4j, 0.6], "pass"),
    "conjugate": (TURNED.replace(p=1), [3.2 + 2.4j, 0], "fail"),
    "only X is complex": (PAIR.replace(X=[3, 4j]), [2.4, 3.2j], "pass"),
    "sparse": (PAIR.replace(D=sparse.csc_array(PAIR.D), ridge=1), [1.2, 1.6], "pass"),
    "no atom is observed": (Problem([[0], [1]], [0, 5], blocks=1, fit_weights=[1, 0], nonnegative=True), [1], "fail"),
}


@pytest.mark.parametrize(("problem", "coef", "verdict"), KNOWN.values(), ids=KNOWN)
def test_known_verdicts(problem, coef, verdict):
    assert checked(problem, coef).verdict == verdict


@pytest.mark.parametrize("seed", range(30))
def test_it_agrees_with_a_direct_program(seed):
    rng = np.random.default_rng(seed)
    problem = mixed_terms.problem(rng)
    value, optimum = mixed_terms.optimum(problem)
    tight = checked(problem, np.zeros(optimum.shape))
    assert float(tight.lower) == pytest.approx(value, rel=1e-5, abs=1e-7)
    assert tight.upper - tight.lower <= Fraction(1e-6) * tight.upper

    coef = optimum + 0.003 * rng.normal(size=optimum.shape)
    loose = checked(problem, coef, tol=0.02)
    assert not loose.unique or loose.radius >= np.linalg.norm(coef - optimum) - 1e-4
    for b, g in np.ndindex(loose.zero_blocks.shape):
        size = np.abs(optimum[problem.blocks == b][:, problem.groups == g]).max()
        assert size < 1e-5 if loose.zero_blocks[b, g] else size > 1e-5 or not loose.nonzero_blocks[b, g]


def hostile_problem(kind, seed):
    rng = np.random.default_rng([seed, list(hostile.KINDS).index(kind)])
    return mixed_terms.with_terms(hostile.problem(kind, rng), rng)


# These need, in turn: no slack at a free atom's offset, units that ignore a huge feasible point, and units that do not.
HARD = [("offset", 43), ("dependent", 111), ("conditioning", 100)]


@pytest.mark.parametrize(("kind", "seed"), [(kind, seed) for kind in hostile.KINDS for seed in range(5)] + HARD)
def test_hostile_optima_are_enclosed(kind, seed):
    problem = hostile_problem(kind, seed)
    proof = checked(problem, np.zeros((problem.D.shape[1], problem.X.shape[1])), tol=1e-5)
    assert proof.lower is None or proof.upper - proof.lower <= Fraction(1e-5) * proof.upper


@pytest.mark.parametrize(
    ("problem", "coef", "zero"),
    [
        pytest.param(PAIR.replace(X=[3, 1.5], blocks=1, l1=1), [1, 0], [False, True], id="zero only by both terms"),
        pytest.param(PAIR.replace(X=[3, 0.5], blocks=1, weights=[0, 0], l1=1), [2, 0], [False, True], id="l1 alone"),
        pytest.param(SIGNED.replace(blocks=1, weights=[0, 0]), [3, 0], [False, True], id="sign alone"),
        pytest.param(Problem([[1, 1]], [4], blocks=1, lam=1, ridge=1), [1, 1], [False] * 2, id="ridge on copies"),
        pytest.param(Problem([[1, 1]], [4], blocks=1, ridge=1), [2, 2], [False] * 2, id="the same, exact"),
        pytest.param(CENTRED.replace(D=CENTRED.D + 1e9), [2], [False], id="centred"),
        pytest.param(TURNED.replace(blocks=1), [3.2 - 2.4j, 0], [False, True], id="complex"),
    ],
)
def test_what_is_proved_of_blocks(problem, coef, zero):
    proof = checked(problem, coef)
    assert proof.zero_blocks[:, 0].tolist() == zero
    assert (proof.nonzero_blocks == ~proof.zero_blocks).all()
    assert proof.radius < 0.01


def test_an_atom_that_the_weights_or_the_intercept_hide_is_not_unique():
    free = Problem([[1], [1]], [1, 2], blocks=1, weights=[0], lam=1)
    assert checked(free, [1.5]).unique
    assert not checked(free.replace(intercept=True), [1.5]).unique
    hidden = free.replace(D=[[0], [1]], X=[[1, 1], [2, 2]], groups="all", fit_weights=[[1, 1], [1, 0]])
    assert not checked(hidden, [[2, 2]]).unique


def test_the_error_in_a_dual_point_is_not_charged_to_a_tiny_weight():
    problem = RationalProblem.of(Problem([[1]], [3], blocks=1, weights=[1e-12], l1=1))
    assert decide(problem, np.array([[3.0]]), 1e-6, [np.array([1 + 1e-9])], cone_program=False).verdict == "pass"


def test_what_stands_in_a_missing_entry_changes_no_witness():
    problem = Problem([[1, 2], [3, 1]], [4, 0], blocks=1, ridge=[1, 0], fit_weights=[1, 0])
    proofs = [prove(problem.replace(X=[4, junk]), [0, 0]) for junk in (np.nan, 1e30)]
    assert proofs[0]._witnesses == proofs[1]._witnesses


def test_a_signal_outside_the_cone_is_undecided():
    proof = checked(SIGNED.replace(lam=None, max_residual=3, fit_weights=[1, 4]), [3, 0])
    assert (proof.verdict, proof.lower) == ("undecided", None)
    assert "in the non-negative cone is 8." in proof.reason


def test_a_decision_is_in_the_users_own_terms():
    problem = RationalProblem.of(CENTRED.replace(X=1j * CENTRED.X))
    hints = {"duals": [np.array([1j, -1j])], "primals": [np.array([2j])], "cone_program": False}
    failed = decide(problem, np.array([[3j]]), 1e-6, **hints)
    assert (failed.verdict, failed.better.tolist()) == ("fail", [[2j]])
    assert failed.dual == pytest.approx(np.array([[1j], [-1j]]))
    assert decide(problem, failed.better, 1e-6, intercept=np.array([10j]), **hints).verdict == "pass"
    assert decide(problem, failed.better, 1e-6, intercept=np.array([10]), **hints).verdict == "fail"
    negative = decide(RationalProblem.of(UNUSED), np.array([[2], [-0.3]]), 1e-6, enclose=True)
    assert (negative.gap, "break C ≥ 0, by 0.1 " in negative.reason) == (pytest.approx(0.1), True)


@pytest.mark.parametrize(("intercept", "message"), [([1, 2], "one entry for each"), (np.nan, "NaN"), (1j, "complex")])
def test_a_bad_intercept_is_refused(intercept, message):
    with pytest.raises(InputError, match=f"intercept.*{message}"):
        prove(CENTRED, answer([2], intercept))


def test_the_cone_is_fitted_exactly_from_any_start(rng):
    for _ in range(20):
        M, x = np.round(2 * rng.normal(size=(4, 7))), rng.normal(size=(4, 1))
        start = exact(np.maximum(rng.normal(size=(7, 1)), 0))
        C = Cone(exact(M), np.full(7, True)).refit(start, exact(x) - product(exact(M), start))
        R = exact(x) - product(exact(M), C)
        correlations = product(exact(M.T), R)
        assert C.min() >= fmpq(0) >= correlations.max()
        assert not (C * correlations).any()
        assert np.linalg.norm(floats(R)) == pytest.approx(nnls(M, x[:, 0], maxiter=999)[1], abs=1e-9)
