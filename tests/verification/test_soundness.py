"""`certify` against exact arithmetic, on a seeded sample of hostile problems."""

from fractions import Fraction

import hostile
import numpy as np
import pytest
import soundness

from bgsc.verification import prove
from bgsc.verification._certificates._certificate import changes
from bgsc.verification._certificates._optimum import bounds_from


@pytest.mark.parametrize("kind", hostile.KINDS)
def test_certify_never_contradicts_prove(kind):
    counts, faults = soundness.survey(kind, range(20))
    assert not faults
    assert min(counts["pass"], counts["fail"]) >= 20
    assert counts["undecided"] <= 0.1 * counts["pairs"]


@pytest.mark.parametrize("kind", hostile.KINDS)
def test_the_bounds_enclose_the_optimum_to_the_last_bit(kind):
    """With witnesses that are optimal but for their rounding, a bound that is off by a few ulps is on the wrong side."""
    compared = 0
    for seed in range(12):
        problem = hostile.problem(kind, np.random.default_rng(seed))
        proof = prove(problem, hostile.solved(problem), tol=1e-15)
        if proof.lower is None:
            continue
        best = np.array(proof._decision.bounds[0].best, dtype=float)
        optimum = bounds_from(problem, best, proof._decision.dual)
        if not changes(optimum):
            assert Fraction(optimum.lower.item()) <= proof.upper
            assert optimum.upper.item() >= proof.lower
            compared += 1
    assert compared >= 4
