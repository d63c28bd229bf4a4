import json
import re
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from bgsc import fast
from bgsc.verification import Check
from bgsc.verification._selfcheck import _verify
from bgsc.verification._selfcheck._findings import Finding
from bgsc.verification._selfcheck._report import MEANINGS, SelfCheckReport


@pytest.mark.parametrize("output", ["C.npy", "C.npz", "C.mat", "C.csv", "C.tsv", "C.txt"])
def test_solve_then_certify(bgsc, output):
    solved = bgsc(f"solve D.npy x.npy --blocks 2 --lam 1 -o {output} --json")
    assert (solved.status, solved.json["version"], solved.json["objective"]) == (0, 1, pytest.approx(4.625))
    judged = bgsc(f"certify D.npy x.npy --blocks 2 {output} --lam 1")
    assert (judged.status, judged.out[:5], judged.err) == (0, "pass:", "")


def test_a_wrong_answer_and_its_witness(bgsc, small):
    small.save("problem.npz")
    judged = bgsc("certify --problem problem.npz x.npy --witness better.npy --json")
    assert (judged.status, judged.json["verdict"]) == (1, "fail")
    np.testing.assert_allclose(np.load("better.npy"), [2.4, 3.2, 0, 0])


@pytest.mark.parametrize(("options", "route"), [("--p inf", "reference"), ("--route lifted --reconstructed", "lifted")])
def test_other_routes(bgsc, options, route):
    assert bgsc(f"solve D.npy x.npy --blocks 2 --max-residual 1 {options} --json").json["route"] == route


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("solve D.npy x.npy --blocks 3 --lam 1", 2, "does not divide"),
        ("solve D.npy x.npy --lam 1", 2, "--blocks is required"),
        ("solve D.npy --blocks 2", 2, "D and X"),
        ("solve D.npy D.npy --blocks 2", 2, "groups is required"),
        ("solve D.npy none.npy --blocks 2", 2, "no such file"),
        ("solve D.npy x.npy --blocks 2 -o x.npy", 2, "one of the inputs"),
        ("solve D.npy none.npy --blocks 2 -o nowhere/C.npy", 2, "Cannot write"),
        ("solve D.npy x.npy --blocks 2 -o C.xlsx", 2, "must end in"),
        ("solve --problem p.npz --lam 2", 2, "leave out lam"),
        ("solve x.npy x.npy --blocks 2", 2, "D must be 2-D"),
        ("solve D.npy x.npy --blocks 2 --weights w.txt -o C.npy", 1, "least possible residual is 0.5"),
        ("certify D.npy x.npy D.npy --blocks 2", 2, "coef must have shape"),
        ("verify --seed -1", 2, "seed"),
    ],
)
def test_errors(bgsc, line, status, message):
    Path("w.txt").write_text("1 inf")
    outcome = bgsc(f"{line} --json")
    assert outcome.status == status
    assert message in outcome.err
    assert message in outcome.json["error"]
    assert sorted(path.name for path in Path().iterdir()) == ["D.npy", "w.txt", "x.npy"]


def test_an_interruption_keeps_the_old_output(bgsc, monkeypatch):
    def interrupted(problem, tol):
        raise KeyboardInterrupt

    Path("C.csv").write_text("old")
    monkeypatch.setattr(fast, "solve", interrupted)
    assert bgsc("solve D.npy x.npy --blocks 2 -o C.csv").status == 130
    assert Path("C.csv").read_text() == "old"


def on_first_cases(claim):
    """A counterexample takes a few. tests/verification/test_claims.py runs them all, for the same seed."""
    count = 2 if claim.documented == "holds" else 8
    return replace(claim, cases=lambda rng: islice(claim.cases(rng), count))


def test_verify(bgsc, monkeypatch):
    monkeypatch.setattr(_verify, "CLAIMS", [on_first_cases(claim) for claim in _verify.CLAIMS])
    monkeypatch.setattr("bgsc.verification._html._figures.TRIALS", 1)
    outcome = bgsc("verify --cases 3 --json --report report.html")
    assert (outcome.status, outcome.json["passed"]) == (0, True)
    assert outcome.err.count(": done\n") == len(outcome.json["checks"])
    assert {check["name"] for check in outcome.json["checks"] if "statement" not in check} == MEANINGS.keys()
    assert all(check["cases"] for check in outcome.json["checks"])
    released = json.loads((Path(__file__).parents[1] / "released/011d0e2/json/verify.json").read_text())
    fields = {check["name"]: check.keys() for check in outcome.json["checks"]}
    assert outcome.json.keys() >= released.keys()
    assert all(fields[check["name"]] >= check.keys() for check in released["checks"])
    page = Path("report.html").read_text(encoding="utf-8")
    assert page.count('src="data:image/png') == page.count("src=") == 8
    assert "http" not in re.sub(r'src="[^"]*"', "", page)


def test_verify_lists_the_errata_only_on_request(bgsc, monkeypatch):
    own = Check(name="ours", cases=3, worst_error=0.0, verdict="pass", passed=True)
    right, false = (
        Finding(name=name, cases=1, worst_error=0.0, verdict=verdict, passed=True, statement="", evidence="")
        for name, verdict in [("Eq. 1", "holds"), ("Eq. 2", "refuted")]
    )
    report = SelfCheckReport(checks=(own, right, right, false), seed=0)
    monkeypatch.setattr("bgsc.verification.verify", lambda **options: report)
    monkeypatch.setattr("bgsc.verification._html._figures.figure_rows", lambda seed: ())
    brief = bgsc("verify --report report.html")
    assert (brief.status, "ours" in brief.out, "Eq. " in brief.out) == (0, True, False)
    assert [line for line in brief.out.splitlines() if "paper" in line or "errat" in line] == [
        "The paper's claims: 2 right, 1 with an erratum. `bgsc verify --errata` lists them."
    ]
    assert "Erratum 1. Eq. 2" in Path("report.html").read_text(encoding="utf-8")
    assert "Erratum 1. Eq. 2" in bgsc("verify --errata").out
    assert bgsc("verify --json").out == bgsc("verify --json --errata").out


def test_coherence(bgsc):
    assert bgsc("coherence D.npy --blocks 2 --json").json["k"] == 2
    np.save("twins.npy", np.ones((2, 2)))
    assert "No guarantee applies" in bgsc("coherence twins.npy --blocks 1 --p 1 --group-size 2").out
