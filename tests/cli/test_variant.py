import sys
from pathlib import Path

import pytest

PROBLEM = "D.npy x.npy --blocks 2 --lam 1"
SOURCE = """
import os
import cvxpy as cp

print("imported")

def capped(problem, pieces):
    print("from Python")
    os.write(1, b"from C")
    return cp.Problem(cp.Minimize(pieces.objective), [*pieces.constraints, pieces.coef <= 0])

def impossible(problem, pieces):
    return cp.Problem(cp.Minimize(pieces.objective), [pieces.coef <= 0, pieces.coef >= 1])

def raises(problem, pieces):
    return 1 / 0

nothing = None
"""


@pytest.fixture(autouse=True)
def model(bgsc, monkeypatch):
    monkeypatch.syspath_prepend("")  # so that the path is restored afterwards
    Path("model.py").write_text(SOURCE)
    yield
    sys.modules.pop("model", None)


@pytest.mark.parametrize(("option", "route"), [("", "reference"), ("--route lifted", "lifted")])
def test_solve_then_certify(bgsc, option, route):
    solved = bgsc(f"solve {PROBLEM} --variant model:capped {option} -o C.npy --json")
    assert (solved.json["route"], solved.json["objective"]) == (route, pytest.approx(12.625))
    assert "from Python" in solved.err
    judged = bgsc(f"certify {PROBLEM} C.npy --variant model.py:capped --json")
    assert (judged.status, judged.json["evidence"]) == (0, "conic")
    assert bgsc(f"certify {PROBLEM} C.npy").status == 1


def test_an_infeasible_variant_has_no_witness(bgsc):
    assert bgsc(f"solve {PROBLEM} --variant model:impossible").status == 1
    judged = bgsc(f"certify {PROBLEM} x.npy --variant model:impossible --witness better.npy")
    assert (judged.status, Path("better.npy").exists()) == (1, False)


def test_replaying_a_problem(bgsc, small):
    small.save("problem.npz")
    outcome = bgsc("check-solver bgsc.fast:solve --variant model:capped --problem problem.npz --json")
    assert outcome.status == 1
    assert "the plain problem, which here is the variant without" in outcome.json["checks"][0]["diagnosis"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"solve {PROBLEM} --variant model:capped --route fast", "fast solver takes no variant"),
        (f"solve {PROBLEM} --variant capped", "Name the variant as"),
        (f"certify {PROBLEM} x.npy --variant model:nothing", "must be a function"),
        ("check-solver bgsc.fast:solve --variant model:raises", "ZeroDivisionError"),
    ],
)
def test_bad_input(bgsc, line, message):
    outcome = bgsc(line)
    assert (outcome.status, message in outcome.err) == (2, True)
