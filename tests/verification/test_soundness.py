"""`certify` against exact arithmetic, on a seeded sample of hostile problems."""

import hostile
import pytest
import soundness


@pytest.mark.parametrize("kind", hostile.KINDS)
def test_certify_never_contradicts_prove(kind):
    counts, faults = soundness.survey(kind, range(20))
    assert not faults
    assert min(counts["pass"], counts["fail"]) >= 20
    assert counts["undecided"] <= 0.1 * counts["pairs"]
