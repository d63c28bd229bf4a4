import sys
from unittest import SkipTest

import numpy as np
import pytest

from bgsc import InputError, Problem, fast
from bgsc.verification import Command, certify, check_solver, parametrize_with_checks
from bgsc.verification._checker._check_solver import replay


@pytest.fixture
def check(tmp_path):
    return lambda solve, **options: check_solver(solve, cases=2, save_to=tmp_path, **options)


def wrong_if_large(problem):
    return fast.solve(problem).coef * (0.9 if len(problem.weights) > 100 else 1)


@parametrize_with_checks(wrong_if_large, cases=2, expected_failures={"many blocks": "planted"})
def test_as_a_parametrisation(check):
    check()


def test_a_failure_is_shrunk_saved_and_proved(check):
    def solve(problem):
        return fast.solve(problem.replace(lam=1.1 * problem.lam))

    failure = {failure.name: failure for failure in check(solve).failures}["many blocks"]
    problem = Problem.load(failure.file)
    assert problem.D.size <= 50
    assert certify(problem, solve(problem).coef).verdict == "fail"
    assert certify(problem, failure.better).objective < certify(problem, failure.answer).objective
    assert "a better point" in failure.detail


@pytest.mark.parametrize(
    ("solve", "words"),
    [
        (lambda problem: 1 / 0, "ZeroDivisionError"),
        (lambda problem: sys.exit(3), "SystemExit"),
        (lambda problem: None, "returned None"),
        (lambda problem: np.full(problem.D.shape[1], np.nan), "NaN"),
        (lambda problem: np.zeros(problem.D.shape[1] + 1), "shape"),
        (lambda problem: problem.weights.fill(7), "modified its input"),
    ],
)
def test_a_broken_solver_fails_every_check(check, solve, words):
    report = check(solve)
    assert len(report.failures) == len(report.checks) > 15
    assert all(words in failure.detail for failure in report.failures)


def test_expected_failures(check):
    assert check(wrong_if_large, expected_failures={"many blocks": "planted"})
    report = check(fast.solve, expected_failures={"many blocks": "planted"})
    assert [failure.verdict for failure in report.failures] == ["unexpected pass"]
    assert not check(lambda problem: 1 / 0, expected_failures={c.name: "all" for c in report.checks})
    with pytest.raises(InputError, match="known answers"):
        check(fast.solve, expected_failures={"typo": ""})


def test_skipped_cases_are_counted(check):
    def solve(problem, most=10):
        if len(problem.D) > most:
            raise SkipTest
        return fast.solve(problem)

    report = check(solve)
    assert report
    assert "skipped cases" in report.summary
    assert not check(lambda problem: solve(problem, most=0))
    assert not check(lambda problem: solve(problem, most=0 if problem.X.any() else 99))


def test_undecided_is_not_a_pass():
    report = replay(lambda problem: [1, 0], Problem(np.diag([1, 1e-9]), [1, 1e-9], blocks=1), tol=1e-6)
    assert not report
    assert "undecided (1 undecided)" in str(report)


@pytest.mark.parametrize("word", ["only-lasso", "only-equal-blocks"])
def test_narrowing_holds_while_shrinking(check, word):
    seen = []
    check(lambda problem: seen.append(problem) or np.ones(problem.D.shape[1]), supports={word})
    assert all((np.diff(problem.blocks) >= 0).all() and np.ptp(np.bincount(problem.blocks)) == 0 for problem in seen)
    assert (max(np.bincount(problem.blocks).max() for problem in seen) == 1) == (word == "only-lasso")


def program(source, **options):
    return Command([sys.executable, "-S", "-c", source], **options)


@pytest.mark.parametrize(
    ("source", "error", "words"),
    [
        ("raise SystemExit('oh dear')", RuntimeError, "status 1.*oh dear"),
        ("", RuntimeError, "no C.csv"),
        ("raise SystemExit(77)", SkipTest, "declined"),
        ("import sys; open(sys.argv[1] + '/C.csv', 'w').write('1 2')", ValueError, "convert"),
    ],
)
def test_a_program_that_gives_no_answer(small, source, error, words):
    with pytest.raises(error, match=words):
        program(source)(small)


def test_a_program_that_hangs(check):
    report = check(program("import time; time.sleep(1000)", timeout=0.2))
    assert len(report.failures) == len(report.checks)
    assert "did not finish" in report.failures[0].detail


def test_no_check_asks_for_an_optimum_of_zero():
    """Only an answer that is right to its last bits would pass there, and an iterative solver's never is."""
    report = check_solver(lambda problem: fast.solve(problem).coef * (1 + 1e-12), supports={"weights"}, cases=25)
    assert report, str(report)
