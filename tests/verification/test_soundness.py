"""`certify` against exact arithmetic, on a seeded sample of hostile problems."""

import hostile
import pytest
import soundness


@pytest.mark.parametrize("has_terms", [False, True], ids=["plain", "further terms"])
@pytest.mark.parametrize("kind", hostile.KINDS)
def test_certify_never_contradicts_prove(kind, has_terms):
    counts, faults = soundness.survey(kind, has_terms, range(12))
    assert not faults
    assert min(counts["pass"], counts["fail"]) >= 10
    assert counts["undecided though feasible"] <= 0.1 * counts["pairs"]  # With no optimum, undecided is right.
