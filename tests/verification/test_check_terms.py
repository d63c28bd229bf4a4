"""The checks of the further terms pass an independent solver, and catch each bug in it for the right reason."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import settings

from bgsc import Problem, reference
from bgsc.verification import certify
from bgsc.verification._checker._check_solver import replay, suite_for
from bgsc.verification._generate._further import words_of
from bgsc.verification._generate._spec import FURTHER
from bgsc.verification._generate._subproblems import removable_parts, subproblems, with_fewer_terms

DEEP = settings().max_examples > 1000
SUPPORT = Path(__file__).parents[1] / "support"
RIGHT = runpy.run_path(SUPPORT / "term_solver.py")["solve"]
BUGS = runpy.run_path(SUPPORT / "wrong_term_solvers.py")["BUGS"]
OFFSET = Problem([[2], [0]], [13, 7], blocks=1, lam=1, intercept=True)  # C = 2.5 and μ = 7.5


@pytest.mark.parametrize("seed", range(5 if DEEP else 1))
@pytest.mark.parametrize("name", BUGS)
def test_a_bug_is_caught_and_named(name, seed, tmp_path, monkeypatch):
    if not DEEP:
        monkeypatch.setattr("bgsc.verification._checker._explain._shrink.MAX_CALLS", 3)
    bug = BUGS[name]
    suite = suite_for(bug.solver(), supports=bug.supports.split(), seed=seed, save_to=tmp_path)
    results = suite.runs[bug.check]()
    assert results.verdict == "fail"
    fault = results.failure.exception
    assert fault.kind == "wrong", str(fault)
    assert certify(fault.problem, RIGHT(fault.problem).coef)  # So the bug is to blame, and not the problem.
    assert bug.diagnosis in suite.explained(bug.check, results).diagnosis


@pytest.mark.parametrize("seed", range(20 if DEEP else 1))
def test_no_false_alarm(seed, tmp_path):
    """In the checks that the terms add or change."""
    plain = suite_for(RIGHT, supports={"groups", "weights"}).runs
    suite = suite_for(
        RIGHT, supports=FURTHER | {"groups", "weights"}, seed=seed, cases=20 if DEEP else 4, save_to=tmp_path
    )
    names = [name for name in suite.runs if name not in plain or name.endswith(("answers", "the data", "independent"))]
    assert len(names) == 16
    assert {name: check.detail for name in names if (check := suite.check(name)).verdict != "pass"} == {}


def test_a_failure_sheds_the_terms_that_it_does_not_need(tmp_path):
    suite = suite_for(BUGS["ridge without the half"].solver(), supports=FURTHER, save_to=tmp_path)
    results = suite.runs["further terms together"]()
    assert len(words_of(results.failure.problem)) > 3
    check = suite.explained("further terms together", results)
    assert words_of(Problem.load(check.file)) == ["ridge"]
    assert "without the ½" in check.diagnosis


@pytest.mark.parametrize(
    ("result", "words"),
    [
        ([2.5], ""),
        (SimpleNamespace(coef=[2.5]), ""),
        (SimpleNamespace(coef=[2.5], intercept=[7.5]), ""),
        (SimpleNamespace(coef=[2.5], intercept=10), "its intercept:  10"),
        (SimpleNamespace(coef=[2.5], intercept=np.nan), "Its intercept holds NaN"),
        (SimpleNamespace(coef=[2.5], intercept=[7.5, 7.5]), "The intercept must have shape"),
    ],
)
def test_an_intercept_is_judged_if_it_is_given(result, words):
    report = replay(lambda problem: result, OFFSET, tol=1e-6)
    assert report.passed == (not words)
    assert words in str(report)


def test_an_intercept_that_was_not_asked_for(small):
    report = replay(lambda problem: SimpleNamespace(coef=[2.4, 3.2, 0, 0], intercept=1), small, tol=1e-6)
    assert "the problem has none" in report.failures[0].detail
    centred = replay(lambda problem: RIGHT(problem.replace(intercept=True)).coef, small.replace(lam=0.1), tol=1e-6)
    assert "an intercept, which was not asked for" in centred.failures[0].diagnosis


@pytest.mark.parametrize("name", ["l1", "ridge", "fit_weights"])
def test_a_solver_may_not_change_a_term(small, name):
    report = replay(lambda problem: getattr(problem, name).fill(7), small.replace(l1=1, ridge=1), tol=1e-6)
    assert f"modified its input, problem.{name}" in report.failures[0].detail


def test_every_subproblem_is_feasible():
    """Most cuts of this one leave a signal outside the cone, or with no entry."""
    D = np.array([[1, 0, 1], [0, 1, 1], [1, 1, 0], [0, 0, 1.0]])
    W = np.array([[1, 0], [1, 0], [0, 1], [1, 1]])
    X = np.where(W, D @ [[1, 0], [2, 1], [0, 3]] - 9, np.nan)
    problem = Problem(D, X, blocks=1, groups=1, nonnegative=True, intercept=True, fit_weights=W)
    smaller = [each for part in removable_parts(frozenset()) for each in subproblems(problem, part)]
    assert {tuple(words_of(each)) for each in with_fewer_terms(problem)} >= {("intercept", "fit-weights")}
    assert {each.D.shape for each in smaller} == {(4, 3), (3, 3)}
    for each in [*smaller, *with_fewer_terms(problem)]:
        reference.solve(each)  # It raises if nothing is feasible.


def twice_the_penalty(problem, pieces):
    return cp.Problem(cp.Minimize(pieces.objective + problem.lam * pieces.penalty), pieces.constraints)


@pytest.mark.parametrize(("mu", "is_right"), [(8, True), (10, False)])
def test_an_intercept_under_a_variant(mu, is_right):
    report = replay(lambda problem: SimpleNamespace(coef=[2], intercept=mu), OFFSET, 1e-6, twice_the_penalty)
    assert report.passed == is_right


def test_with_a_variant(tmp_path):
    def check(solve):
        def doubling(problem):
            return solve(problem.replace(lam=2 * problem.lam))

        suite = suite_for(doubling, supports=FURTHER, variant=twice_the_penalty, cases=3, save_to=tmp_path)
        return suite.check("further terms together")

    right = check(RIGHT)
    assert (right.verdict, right.cases) == ("pass", 3), right.detail
    assert "It solves the variant with ρ doubled" in check(BUGS["ridge without the half"].solver()).diagnosis
