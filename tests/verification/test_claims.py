from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from bgsc import reference
from bgsc.verification import Check
from bgsc.verification._html._page import page
from bgsc.verification._selfcheck._findings import check_claim
from bgsc.verification._selfcheck._report import SelfCheckReport
from bgsc.verification._theory._claim import Claim, Statement
from bgsc.verification._theory._claims import CLAIMS

TRUE = Statement("true", lambda problem: {"rows of D": len(problem.D), "rows of X": len(problem.X)})
FALSE = Statement("<b>false</b>", lambda problem: {"signals": problem.X.shape[1], "one": 1})


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("claim", CLAIMS, ids=lambda claim: claim.title)
def test_each_claim_has_its_documented_verdict(claim, seed):
    finding = check_claim(claim, seed)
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
    finding = check_claim(claim, 0)
    assert (finding.verdict, finding.passed) == (verdict, passed)
    assert not check_claim(replace(claim, documented="something else"), 0).passed


def claim_at(place):
    return next(claim for claim in CLAIMS if claim.place == place)


@pytest.mark.parametrize("p", [1, 2, np.inf])
def test_eq_1_is_solved_for_each_p(monkeypatch, p):
    right = reference.sparsest

    def dense_at_one_p(problem):
        solution = right(problem)
        return replace(solution, coef=solution.coef + (problem.p == p))

    monkeypatch.setattr(reference, "sparsest", dense_at_one_p)
    assert check_claim(claim_at("Eq. 1"), 0).verdict == "refuted"


@pytest.mark.parametrize(("place", "wrong_if_lifted"), [("Eq. 3", False), ("Eq. 4", True)])
def test_eq_3_and_4_are_about_formulate(monkeypatch, place, wrong_if_lifted):
    right = reference.formulate

    def wrong(problem, lifted):
        return right(
            problem.replace(weights=1.01 * problem.weights) if lifted == wrong_if_lifted else problem, lifted=lifted
        )

    monkeypatch.setattr(reference, "formulate", wrong)
    claim = claim_at(place)
    assert check_claim(replace(claim, cases=lambda rng: islice(claim.cases(rng), 2)), 0).verdict == "refuted"


def test_the_page_shows_the_smallest_counterexample_as_text():
    finding = check_claim(Claim("Eq. 0", "a test", "refuted", FALSE, instead=TRUE), 0)
    assert (finding.problem.D.shape, finding.problem.X.shape) == ((1, 1), (1, 3))
    html = page(SelfCheckReport(checks=(finding,), seed=7), "<i>")
    assert "signals = 3 and one = 1" in html
    assert "Seed 7" in html
    assert "<b>false" not in html
    assert "<i>" not in html


ERRATA = [claim for claim in CLAIMS if claim.documented != "holds"]


@pytest.mark.parametrize("claim", ERRATA, ids=lambda claim: claim.title)
def test_each_erratum_is_worked_by_hand_and_the_working_is_checked(claim):
    claim = replace(claim, cases=lambda rng: [])
    finding = check_claim(claim, 0)
    assert (finding.passed, finding.counterexample) == (True, claim.by_hand.working)
    assert finding.problem.X.any()
    left, right = claim.by_hand.sides
    miscalculated = claim.by_hand._replace(sides=(left, np.add(right, 0.01)))
    assert not check_claim(replace(claim, by_hand=miscalculated), 0).passed


def report_of(own_passed=True, documented="refuted"):
    own = Check(name="ours", cases=3, worst_error=0.0, verdict="pass" if own_passed else "fail", passed=own_passed)
    finding = check_claim(Claim("Eq. 0", "a test", documented, FALSE, instead=TRUE), 0)
    return SelfCheckReport(checks=(own, finding), seed=0)


def test_an_erratum_is_no_fault_of_ours():
    report = report_of()
    ours, the_papers = str(report).split("2. Is the paper right?")
    assert ours.startswith("1. Is bgsc right? Yes")
    assert "Eq. 0" not in ours
    assert "1 false as we read it" in the_papers
    assert "Erratum 1. Eq. 0" in the_papers
    assert "<b>false" not in report._repr_html_()


@pytest.mark.parametrize("fault", [{"own_passed": False}, {"documented": "holds"}])
def test_a_fault_of_ours_is_never_shown_as_right(fault):
    report = report_of(**fault)
    for text in (str(report), repr(report), report._repr_html_(), page(report, "")):
        assert "NO: " in text
        assert "Passed" not in text
    assert ("Erratum 1" in str(report)) == ("own_passed" in fault)


@pytest.mark.parametrize("fault", [{"own_passed": False}, {"documented": "holds"}])
def test_the_brief_report_shows_a_fault_of_ours(fault):
    report = report_of(**fault)
    text = report._brief_text()
    assert f"FAILED: {report.failures[0].name}" in text
    assert "Passed" not in text
    assert ("1 not as documented" in text) == ("documented" in fault)
