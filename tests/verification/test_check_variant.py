"""What `check_solver` does for a variant: which checks it keeps, what it skips, and how it explains a failure."""

import runpy
from pathlib import Path
from unittest import SkipTest

import cvxpy as cp
import numpy as np
import pytest

from bgsc import InputError, Problem, fast, reference
from bgsc.verification import certify, check_solver, parametrize_with_checks
from bgsc.verification._checker._check_solver import replay, suite_for
from bgsc.verification._checker._explain._shrink import shrink
from bgsc.verification._checker._under_test import SolverUnderTest
from bgsc.verification._html._page import page

EXAMPLES = Path(__file__).parents[2] / "examples"
VARIANTS = runpy.run_path(EXAMPLES / "variants.py")
NONNEGATIVE = VARIANTS["nonnegative_sparse_group"]
ADMM = runpy.run_path(EXAMPLES / "nonnegative_admm.py")["solve"]
PLAIN = "plain problems"
ALWAYS = {"known answers", "lambda near lambda_max", "permuting the data", "rotating the data", "scaling the data"}
ALWAYS |= {"tiny lambda", "over a thousand atoms", "a thousand rows", "ten thousand rows", "seventy thousand rows"}
ALWAYS |= {"hundreds of active blocks", "labels past 8 and 16 bits", "a block's size past 8 and 16 bits"}
OF_X = {"small signals", "large signals"}
OF_D = {"a small dictionary", "a large dictionary"}
LARGE = {"many blocks", "large blocks", "a coherent dictionary", "a block that screening would drop"}


def constrained(*constraints):
    return lambda problem, pieces: cp.Problem(
        cp.Minimize(pieces.objective), [*pieces.constraints, *(make(problem, pieces.coef) for make in constraints)]
    )


def never_called(problem):
    raise AssertionError("The solver was called.")


@pytest.mark.parametrize(
    ("variant", "more"),
    [
        (NONNEGATIVE, set()),
        (VARIANTS["square_root"], OF_X),
        (VARIANTS["low_rank"], LARGE),
        (VARIANTS["simplex"], OF_X | OF_D),
        (constrained(lambda problem, C: C <= 100), OF_X | OF_D),  # which is idle at unit size
    ],
)
def test_the_checks_that_are_left_out(variant, more):
    suite = suite_for(never_called, variant=variant)
    assert suite.left_out.keys() == ALWAYS | more
    assert suite.runs.keys() == suite_for(never_called).runs.keys() - ALWAYS - more


def test_a_check_on_the_scale_of_D_leaves_X_alone_if_the_variant_does_not_scale_with_it():
    sizes = []

    def solve(problem):
        sizes.append(np.abs(problem.X).max())
        raise SkipTest

    suite_for(solve, variant=VARIANTS["square_root"]).runs["a large dictionary"]()
    assert 1e-2 < min(sizes) < max(sizes) < 1e2


def test_each_form_of_the_report_says_what_was_left_out_and_skipped():
    """A solver is not called where the variant has no solution, and a run of nothing else fails for that reason."""
    report = check_solver(never_called, variant=constrained(lambda q, C: C >= 1, lambda q, C: C <= 0), cases=1)
    (failure,) = report.failures
    assert (failure.name, failure.skipped, failure.unsuitable) == (PLAIN, 1, {"the variant is infeasible": 1})
    assert "infeasible" in failure.detail
    assert "declined" not in failure.detail
    assert report.as_dict()["left_out"].keys() >= ALWAYS
    for text in str(report), page(report, ""):
        assert "rotating the data" in text
        assert (
            f"Skipped {sum(check.skipped for check in report.checks)} problems on which the variant is infeasible"
            in text
        )


def test_a_check_that_is_left_out_is_a_skipped_test():
    tests = parametrize_with_checks(ADMM, variant=NONNEGATIVE).args[1]
    assert {test.id for test in tests if test.marks and test.marks[0].name == "skip"} == ALWAYS


def test_an_unbounded_problem_is_skipped(small):
    report = replay(never_called, small, 1e-6, lambda problem, pieces: cp.Problem(cp.Minimize(cp.sum(pieces.coef))))
    assert not report
    assert report.checks[0].unsuitable == {"the variant is unbounded": 1}


def test_nobody_is_blamed_where_the_optimum_is_not_attained(small):
    separable = small.replace(X=[1, 1, -1, 1], weights=[0, 0])
    (check,) = replay(lambda problem: 10 * problem.X, separable, 1e-6, VARIANTS["logistic"]).checks
    assert (check.verdict, check.skipped) == ("skipped", 1)


@pytest.mark.parametrize(
    ("variant", "words"),
    [
        (lambda problem, pieces: 1 / 0, "ZeroDivisionError"),
        (lambda problem, pieces: cp.Problem(cp.Minimize(-pieces.objective)), "convex"),
        ("fused", "function"),
    ],
)
def test_a_faulty_variant_is_bad_input(variant, words, small):
    with pytest.raises(InputError, match=words):
        check_solver(never_called, variant=variant)
    with pytest.raises(InputError, match=words):
        replay(never_called, small, 1e-6, variant)


def needs_three_atoms(problem, pieces):
    if problem.D.shape[1] < 3:
        raise ValueError("too few atoms")
    return NONNEGATIVE(problem, pieces)


def test_a_problem_that_the_variant_refuses_is_skipped_also_while_shrinking(small):
    check = suite_for(ADMM, variant=needs_three_atoms, cases=6).check("tiny problems")
    assert check.verdict == "pass"
    assert check.unsuitable["the variant cannot be stated"] == check.skipped > 0
    assert "too few atoms" in check.detail
    solver = SolverUnderTest(lambda problem: ADMM(problem) + 1, 1e-6, needs_three_atoms)
    assert shrink(solver, solver.fault(small), frozenset(), np.inf).problem.D.shape == (1, 3)


def test_the_error_is_in_the_objective_of_the_variant(small):
    solver = SolverUnderTest(lambda problem: np.zeros(4), 1e-6, NONNEGATIVE)
    optimum = reference.solve(small, variant=NONNEGATIVE).objective
    assert solver.fault(small).error == pytest.approx(1 - optimum / 12.625, rel=1e-4)


def test_a_failure_is_shrunk_saved_and_explained(tmp_path):
    failure = suite_for(fast.solve, variant=NONNEGATIVE, save_to=tmp_path).check(PLAIN)
    problem = Problem.load(failure.file)
    assert problem.D.size <= 4
    assert certify(problem, failure.better, variant=NONNEGATIVE)
    assert not replay(fast.solve, problem, 1e-6, NONNEGATIVE)
    assert failure.diagnosis == "It solves the plain problem."


def without_the_sum(problem):
    return reference.solve(problem, variant=constrained(lambda q, C: C >= 0))


@pytest.mark.parametrize(
    ("variant", "solve", "words"),
    [
        (VARIANTS["simplex"], without_the_sum, "without its constraint 2, `Sum("),
        (NONNEGATIVE, lambda q: ADMM(q.replace(lam=q.lam / 2)), "the variant with λ halved"),
        (NONNEGATIVE, lambda q: ADMM(q.replace(lam=q.lam * 1.3)), "the variant with λ multiplied by 1.3."),
    ],
)
def test_the_diagnosis(variant, solve, words, grouped):
    (check,) = replay(solve, grouped.replace(weights=None, lam=0.5), 1e-6, variant).checks
    assert words in check.diagnosis


def test_an_explanation_must_fit_the_probe(small):
    """It gives the plain answer to the first problem alone."""
    (check,) = replay(lambda q: fast.solve(q).coef * (len(q.D) == 4), small, 1e-6, NONNEGATIVE).checks
    assert (check.verdict, check.diagnosis) == ("fail", "")
