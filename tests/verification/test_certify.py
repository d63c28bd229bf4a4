from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import null_space
from scipy.optimize import brentq

from bgsc import InputError, Problem, reference
from bgsc.verification import certify, strategies
from bgsc.verification._generate._spec import WIDENING

TOL = 1e-6


def objective(problem, C):
    """Of one group, written out plainly."""
    parts = [(w, problem.blocks == b) for b, w in enumerate(problem.weights) if w < np.inf]
    penalty = sum(
        w * np.linalg.norm((problem.D[:, b] @ C[b] if problem.reconstructed else C[b]).ravel(), problem.p)
        for w, b in parts
    )
    return penalty if problem.lam is None else np.sum((problem.X - problem.D @ C) ** 2) / 2 + problem.lam * penalty


def spoiled(problem, optimum, excess, rng):
    """A feasible point whose objective is higher by a given part, or None if there is no such point in sight."""
    usable, value = np.isfinite(problem.weights)[problem.blocks], objective(problem, optimum)
    ways = np.eye(usable.sum()) if problem.lam else null_space(problem.D[:, usable])
    direction = np.zeros(optimum.shape)
    direction[usable] = ways @ rng.normal(size=(ways.shape[1], *optimum.shape[1:]))
    direction *= np.linalg.norm(problem.X) / (np.linalg.norm(problem.D) or 1) + np.linalg.norm(optimum)

    def shortfall(t):
        return objective(problem, optimum + t * direction) - value * (1 + excess)

    if value < 1e-12 * objective(problem, optimum + direction) or not shortfall(1) > 0:
        return None
    return optimum + brentq(shortfall, 0, 1, xtol=1e-300, rtol=1e-6) * direction


def test_answers_ten_times_inside_and_outside_the_tolerance():
    verdicts = Counter()

    @given(strategies.problems(WIDENING), st.integers(0, 99))
    def judge(problem, seed):
        problem = problem.replace(X=problem.X.reshape(len(problem.D), -1)[:, problem.groups == 0], groups="all")
        optimum = reference.solve(problem).coef
        for excess, right in ((TOL / 10, "pass"), (TOL * 10, "fail")):
            if (C := spoiled(problem, optimum, excess, np.random.default_rng(seed))) is not None:
                certificate = certify(problem, C, tol=TOL)
                assert certificate.verdict in (right, "undecided"), certificate.reason
                verdicts[certificate.verdict] += 1
                if certificate.verdict == "fail":
                    assert objective(problem, certificate.better) < objective(problem, C) * (1 - TOL)

    judge()
    print(verdicts)
    assert verdicts["pass"]
    assert verdicts["fail"]
    assert verdicts["undecided"] <= 0.01 * verdicts.total()


def test_the_witness_of_a_pass(small):
    certificate = certify(small, [2.4, 3.2, 0, 0])
    Theta = certificate.dual
    assert np.linalg.norm(Theta.reshape(2, 2), axis=1).max() <= small.lam
    assert small.X @ Theta - Theta @ Theta / 2 == pytest.approx(4.625)
    assert certificate.better is None


def test_nearly_feasible_is_not_enough():
    problem = Problem(np.diag([1, 1e-9]), [1, 1e-9], blocks=1)
    assert certify(problem, [1, 1])
    assert not certify(problem, [1, 0])
    assert not certify(problem, [1, 0], dual=[1, 0])


@pytest.mark.parametrize("scale", [1e-30, 1e-8, 1e8, 1e30])
def test_no_absolute_floor(small, scale):
    problem = small.replace(X=small.X * scale, lam=scale)
    assert certify(problem, np.array([2.4, 3.2, 0, 0]) * scale)
    assert certify(problem, np.array([2.4, 3.21, 0, 0]) * scale).verdict == "fail"


def test_every_group_must_pass(small):
    problem = small.replace(X=np.column_stack([small.X * 1e6, small.X]), groups=1)
    C = reference.solve(problem).coef
    assert certify(problem, C)
    C[:, 1] = 0
    assert "group 1" in certify(problem, C).reason


@pytest.mark.parametrize("dual", [[3, 4, 0.3, 0.4], [1e300] * 4, [0] * 4])
def test_a_dual_point_cannot_rescue_a_wrong_answer(small, dual):
    assert certify(small, [2, 3, 0, 0], dual=dual).verdict == "fail"


def test_constraints(small):
    assert "exceeds its bound" in certify(small.replace(lam=None), [3, 4, 0, 0]).reason
    assert "excluded" in certify(small.replace(weights=[1, np.inf]), [2.4, 3.2, 1e-20, 0]).reason
    assert certify(small, [1e200, 0, 0, 0]).verdict == "fail"


@pytest.mark.parametrize("coef", [[1, 2, 3], [np.nan, 0, 0, 0], np.ones((4, 2))])
def test_bad_coefficients(small, coef):
    with pytest.raises(InputError, match="coef"):
        certify(small, coef)
