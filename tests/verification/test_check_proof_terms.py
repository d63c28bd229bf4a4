"""The checker accepts a true proof with further terms, and rejects each forgery."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from forgery import assert_no_poor_root_lets_it_in, bound, changed, rational

from bgsc import Problem, Solution
from bgsc.verification import check_proof, prove

PAIR = Problem(np.eye(2), [3, 4], blocks=2, lam=1)
SIGNED = PAIR.replace(X=[3, -4], nonnegative=True)
CENTRED = Problem([[1], [-1]], [13, 7], blocks=1, lam=2, intercept=True)
TURNED = Problem([[1j]], [3 + 4j], blocks=1, lam=1, p=1)
COPIES = Problem([[1, 1]], [4], blocks=1, weights=[0, 0], ridge=1)


def with_intercept(coef, intercept):
    return Solution(coef=coef, intercept=intercept, dual=None, objective=0, gap=0, active_blocks=None)


# Each answer is optimal. The comments give the optimum and Θ.
CASES = {
    "l1": (PAIR.replace(X=[4, 5], l1=1), [2.4, 3.2]),  # 12.5 at (1.6, 1.8)
    "l1, reconstructed": (PAIR.replace(D=2 * np.eye(2), X=[4, 5], l1=2, reconstructed=True), [1.2, 1.6]),  # the same
    "l1 alone": (PAIR.replace(X=[3, 0.75], blocks=1, weights=[0, 0], l1=1), [2, 0]),  # 2.78125 at (1, 0.75)
    "ridge": (PAIR.replace(ridge=1), [1.2, 1.6]),  # 8.5 at (1.8, 2.4)
    "ridge alone": (COPIES, [2, 2]),  # 4 at 2
    "sign": (SIGNED, [2, 0]),  # 10.5 at (1, −4)
    "sign alone": (SIGNED.replace(weights=[0]), [3, 0]),  # 8 at (0, −4)
    "sign, repaired": (SIGNED, [2, -1e-9]),
    "outside the cone": (SIGNED.replace(lam=None, max_residual=3), [3, 0]),
    "intercept": (CENTRED, [2]),  # 5 at (1, −1)
    "own intercept": (CENTRED, with_intercept([2], 10)),
    "exact intercept": (CENTRED.replace(lam=None), with_intercept([3], 10)),  # 3 at (0.5, −0.5)
    "missing": (Problem([[1], [1]], [3, 9], blocks=1, lam=4, fit_weights=[4, 0]), [2]),  # 10 at (4, 0)
    "heavy": (Problem([[1]], [0.25], blocks=1, lam=5, fit_weights=[16]), [0]),  # 0.5 at 4
    "light": (Problem([[1]], [8], blocks=1, lam=1, fit_weights=[0.25]), [4]),  # 6 at 1
    "uneven": (Problem([[1]], [[8, 8]], blocks=1, groups="all", weights=[0], lam=1, fit_weights=[[0.25, 1]]), [[8, 8]]),
    "weighted bound": (Problem([[1]], [3], blocks=1, max_residual=1, fit_weights=[0.25]), [1]),  # 1 at 1
    "out of reach": (Problem([[0], [0]], [3, 9], blocks=1, max_residual=1, fit_weights=[0.25, 0]), [0]),
    "complex": (TURNED, [3.2 - 2.4j]),  # 4.5 at 0.6 + 0.8i
    "complex, p = inf": (TURNED.replace(p=np.inf), [3.2 - 2.4j]),
    "complex l1": (TURNED.replace(weights=[0], l1=1), [3.2 - 2.4j]),
    "complex intercept": (CENTRED.replace(X=CENTRED.X + 5j), with_intercept([2], 10 + 5j)),
}


@cache
def saved(case):
    return prove(*CASES[case])._json()


def dual(*rows):
    return {"witnesses.0.dual": rational(*rows)}


def best(*rows):
    return {"witnesses.0.best": rational(*rows)}


SILENT = {"claims.verdict": "undecided", "claims.lower": bound(0), "claims.upper": bound(99), "claims.radius": None}
NO_BLOCKS = SILENT | {"claims.unique": False, "claims.nonzero_blocks.0.0": False}
ZERO_CLAIM = NO_BLOCKS | {"claims.zero_blocks.0.0": True}
# The answer is the best point, and the radius √(2·gap)/σ is √½/√2, 1/½ and √2/√½.
ROUGH_CENTRED = SILENT | dual(1, -1) | best(2.5) | {"coef.0.0": 2.5, "witnesses.0.inverse": rational([0.5, -0.5])}
ROUGH_LIGHT = SILENT | dual(1) | best(6) | {"coef.0.0": 6, "witnesses.0.inverse": rational(1)}
ROUGH_RIDGE = SILENT | dual(2) | best(3, 1) | {"coef": [[3], [1]], "witnesses.0.inverse": rational(*np.eye(3)[1:])}
# The ridge of the step to the repair is 1/16, and M = 4 + 1/64. So the pass needs tol ≥ 0.01556.
FAR_REPAIR = (
    dual(2)
    | best(2, 2)
    | {"coef": [[2.125], [1.875]], "witnesses.0.repair": rational(1.875, 2.125), "claims.radius": None}
)
ROUGH_UNEVEN = SILENT | best([10, 8]) | {"coef.0.0": 10, "witnesses.0.inverse": rational(1)}
# r = 0.1288, and the zero block of the best point has a weighted fit of 1/32.
ROUGH_HEAVY = SILENT | dual(4) | best(2**-7)
ALL_ON_THE_RIDGE = {"witnesses.0.Z.0": rational(0, 0), "problem.ridge": [1e3]}
JUST_PROVED = [
    ("uneven", ROUGH_UNEVEN | {"claims.radius": 2.001}),
    ("heavy", ROUGH_HEAVY | {"claims.radius": 0.161}),
    ("intercept", ROUGH_CENTRED | {"claims.radius": 0.501}),
    ("light", ROUGH_LIGHT | {"claims.radius": 2.001}),
    ("ridge alone", ROUGH_RIDGE | {"claims.radius": 2.001, "claims.nonzero_blocks": [[True], [False]]}),
    ("ridge alone", FAR_REPAIR | {"claims.tol": 0.0156}),
    ("heavy", ZERO_CLAIM | dual(3.6) | {"witnesses.0.best": rational(0)}),
    ("l1 alone", SILENT | dual(1, 0.65)),
    ("missing", {"problem.X.1.0": -1e300}),
    ("own intercept", {"intercept": [10.01], "claims.verdict": "fail"}),
    ("exact intercept", {"intercept": [10.01], "claims.verdict": "fail"}),
    ("sign", {"coef.1.0": -4e-6, "claims.verdict": "fail", "claims.radius": None}),
]
FORGERIES = [
    # A term is dropped from the file, or added to it.
    ("l1", {"problem.l1": [0, 0]}, "not feasible"),
    ("l1", {"problem.l1": [1, 1.001]}, "upper bound"),
    ("l1, reconstructed", {"problem.l1": [0, 0]}, "not feasible"),
    ("l1, reconstructed", {"problem.reconstructed": False}, "not feasible"),
    ("ridge", {"problem.ridge": [0]}, "not feasible"),
    ("ridge", {"problem.ridge": [0.999]}, "lower bound"),
    ("ridge", {"problem.ridge": [1.001]}, "upper bound"),
    ("sign", {"problem.nonnegative": False}, "not feasible"),
    ("intercept", {"problem.intercept": False}, "not proved"),
    ("own intercept", {"problem.intercept": False}, "the problem has none"),
    ("light", {"problem.intercept": True}, "not feasible for atom 1"),
    ("missing", NO_BLOCKS | {"problem.fit_weights": [[1], [1]], "claims.verdict": "pass"}, "not proved"),
    ("missing", {"problem.fit_weights.0.0": 3.999}, "lower bound"),
    ("missing", {"problem.fit_weights.0.0": 4.001}, "upper bound"),
    ("weighted bound", {"problem.fit_weights.0.0": 0.249}, "lower bound"),
    ("weighted bound", {"problem.fit_weights.0.0": 0.251}, "should be feasible"),
    ("complex", {"problem.complex": False}, "finite number"),
    ("complex", NO_BLOCKS | {"problem.D.0.0": [0, -1], "claims.verdict": "pass"}, "pass is not"),
    # The dual point, or its split
    ("l1", dual(1.61, 1.8), "not feasible"),
    ("l1", {"witnesses.0.Z.0": rational(0.59, 0.8)}, "not feasible"),
    ("l1", {"witnesses.0.Z.0": rational(0.61, 0.81)}, "not feasible"),
    ("l1", {"witnesses.0.Z.0": None}, "not feasible"),
    ("l1, reconstructed", {"witnesses.0.Z.0": rational(0.59, 0.8)}, "not feasible"),
    ("l1 alone", dual(1, -1.001), "not feasible for atom 1"),
    ("l1 alone", dual(2, 0.75) | {"witnesses.0.Z.0": rational(1)}, "not feasible for atom 0"),
    ("ridge", {"witnesses.0.Z.0": rational(1.8, 2.4)}, "not feasible"),
    ("ridge", {"witnesses.0.Z.0": rational(0.8, 0.5)}, "not proved"),
    ("sign", dual(1.001, -4), "not feasible"),
    ("sign alone", dual(2**-80, -4), "not feasible"),
    ("intercept", dual(1, -0.999), "not feasible for atom 1"),
    ("complex intercept", dual(1, 0.5, -1.5, 0), "not feasible"),
    ("missing", dual(4, -(2**-80)), "not 0 where the weight is"),
    ("complex", dual(0.75, 0.75), "not feasible"),
    ("complex l1", dual(0.75, 0.75), "not feasible"),
    ("complex, p = inf", {"claims.upper": bound(4.499)}, "upper bound"),
    ("complex l1", {"claims.upper": bound(4.499)}, "upper bound"),
    # The primal points, and the verdict
    ("sign", best(2, -(2**-80)), "is negative"),
    ("sign, repaired", {"witnesses.0.repair": None}, "is negative"),
    ("sign, repaired", {"witnesses.0.repair": rational(2, -(2**-80))}, "is negative"),
    ("sign, repaired", {"claims.verdict": "fail"}, "fail is not"),
    ("sign", {"coef.1.0": -3e-6, "claims.verdict": "fail", "claims.radius": None}, "fail is not"),
    ("own intercept", {"intercept": [10.01]}, "pass is not"),
    ("exact intercept", {"intercept": [10.01]}, "pass is not"),
    ("complex intercept", {"intercept": [[10, 0]]}, "pass is not"),
    ("intercept", {"claims.verdict": "fail"}, "fail is not"),
    ("ridge alone", FAR_REPAIR | {"claims.tol": 0.0155}, "pass is not"),
    ("outside the cone", {"infeasible.dual": rational(3, -4)}, "not proved infeasible"),
    ("outside the cone", {"infeasible.dual": rational(-1, 0), "problem.max_residual": 1}, "not proved infeasible"),
    ("outside the cone", {"problem.nonnegative": False}, "not proved infeasible"),
    ("outside the cone", {"problem.intercept": True}, "not proved infeasible"),
    ("out of reach", {"problem.max_residual": 1.5}, "not proved infeasible"),
    ("out of reach", {"infeasible.dual": rational(0, 1)}, "not 0 where the weight is"),
    # Blocks and uniqueness
    ("ridge", ZERO_CLAIM | dual(3, 4) | best(0, 0) | ALL_ON_THE_RIDGE, "not proved zero"),
    ("l1 alone", ZERO_CLAIM, "block 0 is not proved zero"),
    ("l1 alone", SILENT | dual(1, 0.9), "block 1 is not proved zero"),
    ("heavy", ZERO_CLAIM | dual(4.6) | best(0), "not proved zero"),
    ("intercept", ROUGH_CENTRED | {"claims.radius": 0.499}, "radius"),
    ("light", ROUGH_LIGHT | {"claims.radius": 1.999}, "radius"),
    ("uneven", ROUGH_UNEVEN | {"claims.radius": 1.999}, "radius"),
    ("heavy", ROUGH_HEAVY | {"claims.radius": 0.159}, "radius"),
    ("ridge alone", ROUGH_RIDGE | {"claims.radius": 1.999, "claims.nonzero_blocks": [[True], [False]]}, "radius"),
    ("intercept", SILENT | dual(0, 0) | {"problem.D": [[1], [1]], "witnesses.0.inverse": rational([1, 0])}, "inverse"),
    ("missing", dual(0, 0) | {"problem.D": [[0], [1]], "witnesses.0.inverse": rational(1)}, "inverse"),
]
MALFORMED = [
    ("l1", {"format_version": 1}, "exactly the fields"),
    ("l1", {"problem.huber": 1}, "exactly the fields"),
    ("l1", {"offset": None}, "exactly the fields"),
    ("l1", {"problem.l1.0": -1}, "negative"),
    ("l1", {"problem.l1": 1}, "length 2"),
    ("ridge", {"problem.ridge.0": -1}, "negative"),
    ("missing", {"problem.fit_weights.1.0": -1}, "negative"),
    ("missing", {"problem.fit_weights.0.0": 0}, "no entry left"),
    ("complex", {"problem.nonnegative": True}, "no sign"),
    ("complex", {"coef.0.0": 4}, "length 2"),
    ("intercept", {"problem.intercept": 1}, "true or false"),
    ("own intercept", {"intercept": [10, 10]}, "length 1"),
]


@pytest.mark.parametrize(("case", "changes"), [(case, {}) for case in CASES] + JUST_PROVED)
def test_a_true_proof_is_accepted(case, changes):
    proof = changed(saved(case), changes)
    assert check_proof.check(proof).startswith(proof["claims"]["verdict"].upper())
    assert changes or proof["infeasible"] or proof["claims"]["verdict"] == "pass"


@pytest.mark.parametrize(("case", "changes", "complaint"), FORGERIES + MALFORMED)
def test_a_false_or_malformed_proof_is_rejected(case, changes, complaint):
    with pytest.raises(ValueError, match=complaint):
        check_proof.check(changed(saved(case), changes))


@pytest.mark.parametrize(("case", "changes", "complaint"), FORGERIES)
def test_no_poor_root_lets_a_false_proof_in(case, changes, complaint, monkeypatch):
    assert_no_poor_root_lets_it_in(changed(saved(case), changes), complaint, monkeypatch)


@pytest.mark.parametrize("name", check_proof.TERMS.split())
def test_no_term_may_be_left_out_or_put_into_version_1(name):
    further = json.loads(saved("l1"))
    plain = json.loads(Path(__file__).with_name("proof-format-1.json").read_text())
    plain["problem"][name] = further["problem"].pop(name)
    for proof in further, plain:
        with pytest.raises(ValueError, match="exactly the fields"):
            check_proof.check(proof)


def test_terms_that_do_nothing_leave_the_file_as_it_is():
    neutral = PAIR.replace(l1=0, ridge=[0], nonnegative=False, fit_weights=[1, 1])
    assert prove(neutral, [2.4, 3.2])._json() == prove(PAIR, [2.4, 3.2])._json()


@pytest.mark.parametrize("name", ["proof-format-2.json", "proof-format-2-complex.json"])
def test_stored_files_still_check(name, capsys):
    assert check_proof.main([str(Path(__file__).with_name(name))]) == 0
    assert "is PASS" in capsys.readouterr().out
