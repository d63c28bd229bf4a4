from dataclasses import replace

import pytest

from bgsc.verification import Report
from bgsc.verification._html._page import page
from bgsc.verification._selfcheck._findings import examine
from bgsc.verification._theory._claim import Claim, Statement
from bgsc.verification._theory._claims import CLAIMS

TRUE = Statement("true", lambda problem: {"rows of D": len(problem.D), "rows of X": len(problem.X)})
FALSE = Statement("<b>false</b>", lambda problem: {"signals": problem.X.shape[1], "one": 1})


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("claim", CLAIMS, ids=lambda claim: claim.title)
def test_each_claim_has_its_documented_verdict(claim, seed):
    finding = examine(claim, seed)
    assert finding.passed, finding.detail


@pytest.mark.parametrize(
    ("statements", "verdict", "passed"),
    [
        ({"stated": TRUE}, "holds", True),
        ({"stated": FALSE, "amended": TRUE}, "holds with a correction", True),
        ({"stated": FALSE, "instead": TRUE}, "refuted", True),
        ({"stated": FALSE, "amended": FALSE}, "refuted", False),
        ({"stated": FALSE, "instead": FALSE}, "refuted", False),
        ({"stated": Statement("raises", lambda problem: 1 / 0)}, "error", False),
    ],
)
def test_verdicts_are_computed(statements, verdict, passed):
    claim = Claim("Eq. 0", "a test", verdict, **statements)
    finding = examine(claim, 0)
    assert (finding.verdict, finding.passed) == (verdict, passed)
    assert not examine(replace(claim, documented="something else"), 0).passed


def test_the_page_shows_the_smallest_counterexample_as_text():
    finding = examine(Claim("Eq. 0", "a test", "refuted", FALSE, instead=TRUE), 0)
    assert (finding.problem.D.shape, finding.problem.X.shape) == ((1, 1), (1, 3))
    html = page(Report(checks=(finding,), seed=7), "<i>")
    assert "signals = 3 and one = 1" in html
    assert "Seed 7" in html
    assert "<b>false" not in html
    assert "<i>" not in html
