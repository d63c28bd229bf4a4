"""What a solver says beside its coefficients, and the notes on answers that pass."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from bgsc import fast
from bgsc.verification import check_solver
from bgsc.verification._checker._check_solver import replay

RIGHT = np.array([2.4, 3.2, 0, 0])
DUAL = np.array([0.6, 0.8, 0.3, 0.4])
CLOSE = RIGHT * 1.0005  # Its objective is higher by 2e-6, which is 4.32e-7 of it.


@pytest.mark.parametrize(
    ("claims", "words"),
    [
        ({"objective": 4.625, "gap": 0, "dual": DUAL}, ""),
        ({"objective": None, "gap": np.inf, "dual": DUAL * (1 - 1e-4)}, ""),
        ({"objective": print}, ""),
        ({"objective": 9.25}, "2 times the true 4.625"),
        ({"objective": 4.62501}, "reports an objective"),
        ({"objective": [4, 0.625]}, "must be one number"),
        ({"gap": np.nan}, "not NaN"),
        ({"gap": -1e-16}, ""),
        ({"gap": -1e-9}, "no gap is negative"),
        ({"coef": CLOSE, "gap": 4.33e-7}, ""),
        ({"coef": CLOSE, "gap": 4.32e-7}, "a feasible point is better by 4.32e-07"),
        ({"coef": RIGHT * (1 + 1e-6), "gap": 0}, "a feasible point is better by 1.73e-12"),
        ({"dual": DUAL * 1.00001}, "not feasible"),
        ({"dual": -DUAL}, "does not prove that it is optimal"),
        ({"dual": DUAL * (1 - 1e-4), "gap": 1e-8}, "does not prove the reported gap"),
        ({"dual": DUAL[:2]}, "Its dual must have shape"),
    ],
)
def test_a_claim(small, claims, words):
    report = replay(lambda problem: SimpleNamespace(**{"coef": RIGHT} | claims), small, 1e-6)
    assert report.passed == (not words), str(report)
    assert words in str(report)
    assert not report.diagnosis


@pytest.mark.parametrize("form", [{"lam": None}, {"lam": None, "max_residual": 1}, {"weights": [0, 1, 1, 2]}])
@pytest.mark.parametrize("factor", [1, 0.9, 1.1])
def test_the_dual_point_of_each_form(grouped, form, factor):
    problem = grouped.replace(**form)
    solution = fast.solve(problem)
    assert replay(lambda q: replace(solution, dual=factor * solution.dual), problem, 1e-6).passed == (factor == 1)


def notes(solve):
    report = check_solver(solve, checks="plain problems")
    assert report, str(report)
    return report.notes


def test_a_right_solver_gets_no_note():
    assert notes(fast.solve) == ()


def test_the_lambda_that_is_really_solved_for():
    (note,) = notes(lambda problem: fast.solve(problem.replace(lam=1.00002 * problem.lam)).coef)
    assert "λ multiplied by 1.00002," in note


def test_dust():
    (note,) = notes(lambda problem: fast.solve(problem, tol=1e-12).coef + 1e-13)
    assert "leaves round-off" in note
