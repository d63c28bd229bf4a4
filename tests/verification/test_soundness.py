"""`certify` against exact arithmetic, on a seeded sample of hostile problems."""

import hostile
import numpy as np
import pytest
import soundness

from bgsc.verification._certificates._certificate import changes
from bgsc.verification._certificates._optimum import bounds_from
from bgsc.verification._proofs._decide import decide
from bgsc.verification._proofs._problem import RationalProblem
from bgsc.verification._proofs._rational import floats, number


@pytest.mark.parametrize("kind", hostile.KINDS)
def test_certify_never_contradicts_prove(kind):
    counts, faults = soundness.survey(kind, range(20))
    assert not faults
    assert min(counts["pass"], counts["fail"]) >= 20
    assert counts["undecided"] <= 0.1 * counts["pairs"]


@pytest.mark.parametrize("kind", hostile.KINDS)
def test_the_bounds_enclose_the_optimum_to_the_last_bit(kind):
    """With witnesses that are optimal but for rounding, a bound that is off by a few ulps is on the wrong side."""
    compared = 0
    for seed in range(12):
        problem = hostile.problem(kind, np.random.default_rng(seed))
        decision = decide(RationalProblem.of(problem), hostile.solved(problem), tol=1e-15, enclose=True)
        if decision.infeasible:
            continue
        (exact,) = decision.bounds
        optimum = bounds_from(problem, floats(exact.best), decision.dual)
        if not changes(optimum):
            assert number(optimum.lower.item()) <= exact.upper
            assert np.isinf(optimum.upper) or number(optimum.upper.item()) >= exact.dual.value
            compared += 1
    assert compared >= 4
