import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from bgsc.verification import check_proof

PROVE = "prove D.npy x.npy c.npy --blocks 2 --lam 1"


@pytest.mark.parametrize(("first", "status", "verdict"), [(2.4, 0, "pass"), (2.5, 1, "fail")])
def test_a_proof_is_written_whatever_its_verdict(bgsc, first, status, verdict):
    np.save("c.npy", [first, 3.2, 0, 0])
    run = bgsc(f"{PROVE} -o proof.json")
    assert (run.status, run.out.split(":")[0]) == (status, verdict)
    assert "1 are zero and 1 are non-zero" in run.out
    assert check_proof.check(json.loads(Path("proof.json").read_text())).startswith(verdict.upper())


def test_json_bounds_are_rounded_outwards(bgsc):
    np.save("c.npy", [2.4, 3.2, 0, 0])
    fields = bgsc(f"{PROVE} --json").json
    optimum = Fraction(9, 2) + (Fraction(0.3) ** 2 + Fraction(0.4) ** 2) / 2
    assert Fraction(fields["lower"]) <= optimum <= Fraction(fields["upper"]) <= optimum + Fraction(1, 10**5)
    assert (fields["verdict"], fields["zero_blocks"], fields["unique"]) == ("pass", [[False], [True]], True)


def test_an_infeasible_problem_has_no_bounds(bgsc):
    np.save("c.npy", [3, 4, 0, 0])
    np.save("w.npy", [1, np.inf])
    run = bgsc("prove D.npy x.npy c.npy --blocks 2 --weights w.npy --json")
    assert (run.status, run.json["verdict"], run.json["lower"]) == (1, "undecided", None)


@pytest.mark.parametrize(
    ("options", "message"),
    [("-o c.npy", "one of the inputs"), ("-o no/proof.json", "Cannot write"), ("-p 1.1 -o proof.json", "certify")],
)
def test_bad_input_writes_nothing(bgsc, options, message):
    np.save("c.npy", [2.4, 3.2, 0, 0])
    before = {path: path.read_bytes() for path in Path().iterdir()}
    run = bgsc(f"{PROVE} {options}")
    assert (run.status, message in run.err) == (2, True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
