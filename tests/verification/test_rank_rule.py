"""Optima that are known only under the right rank rule. A wrong one must show here."""

import pkgutil
import warnings
from contextlib import suppress

import numpy as np
import pytest

from bgsc import IllPosedWarning, Problem, fast, reference
from bgsc.verification import certify

YEAR = 2000 + np.arange(5000) % 21


def noisy_block():
    """A block of rank 2, stored as float32. Its rounding errors would buy two more directions."""
    rng = np.random.default_rng(0)
    D = np.hstack([rng.normal(size=(6, 2)) @ rng.normal(size=(2, 4)), rng.normal(size=(6, 4))])
    clean = Problem(D, rng.normal(size=6), blocks=4, lam=0.3, reconstructed=True)
    return clean.replace(D=D.astype(np.float32)), reference.solve(clean).objective


def trend():
    D = np.vander(YEAR, 2, increasing=True).astype(np.float32)
    wave = np.where(np.arange(5000) == 0, 1, 0) - np.where(np.arange(5000) == 21, 1, 0)  # orthogonal to both atoms
    return Problem(D, (YEAR - 2010) / 2 + wave, blocks=2, weights=[0], lam=1), 1.0


def small_atom():
    return Problem(np.diag([1, 1e-9]).astype(np.float32), [3, 4], blocks=2, lam=1, reconstructed=True), 4.5


def optimum_by(route, problem):
    if route != "certificates":
        return {"fast": fast, "reference": reference}[route].solve(problem).objective
    certificate = certify(problem, reference.solve(problem))
    return certificate.objective if certificate and certificate.evidence == "floating" else np.nan


CASES = (noisy_block, trend, small_atom)
ROUTES = {
    "fast": "bgsc._rank.threshold",
    "reference": "bgsc._rank.threshold",
    "certificates": "bgsc._rank.threshold",
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("case", CASES)
def test_the_optimum(route, case):
    problem, optimum = case()
    assert optimum_by(route, problem) == pytest.approx(optimum, rel=1e-5)


def test_a_wrong_answer_that_a_coarse_rule_would_pass():
    problem, _ = trend()
    assert certify(problem, [0, problem.X @ YEAR / (YEAR @ YEAR)]).verdict == "fail"


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(("factor", "case"), [(1e-9, noisy_block), (1e4, trend)], ids=["too fine", "too coarse"])
def test_a_wrong_threshold_in_one_route_shows(monkeypatch, route, factor, case):
    problem, optimum = case()
    right = pkgutil.resolve_name(ROUTES[route])
    monkeypatch.setattr(ROUTES[route], lambda *args, **options: factor * right(*args, **options))
    # The reference's check of its own program may be the first to notice.
    with warnings.catch_warnings(action="ignore", category=IllPosedWarning), suppress(RuntimeError):
        assert optimum_by(route, problem) != pytest.approx(optimum, rel=1e-5)
