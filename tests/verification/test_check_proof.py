"""The stand-alone checker accepts a true proof, and rejects it once any one thing in it is false."""

import ast
import hashlib
import json
import shutil
import subprocess
import sys
from fractions import Fraction
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from flint import fmpz
from forgery import assert_no_poor_root_lets_it_in, bound, changed, rational

from bgsc import Problem
from bgsc.verification import check_proof, prove

STORED = Path(__file__).with_name("proof-format-1.json")
SMALL = Problem(np.eye(4), [3, 4, 0.3, 0.4], blocks=2, lam=1)
ANSWER = [2.4, 3.2001, 0, 0]
OFFSET = Problem([[1, 0, 0, 1], [0, 1, 2, 1]], [1e15, 1], blocks=1, weights=[0, 1, 1, np.inf])
CASES = {
    "penalised": (SMALL, ANSWER),
    "wrong": (SMALL, [2.4, 3.21, 0, 0]),
    "reconstructed": (SMALL.replace(reconstructed=True), ANSWER),
    "null space": (SMALL.replace(D=[[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 1], [0] * 4], reconstructed=True), ANSWER),
    "two groups": (SMALL.replace(X=np.c_[SMALL.X, SMALL.X], groups=1), np.c_[ANSWER, ANSWER]),
    "loose": (Problem([[4]], [1], blocks=1, lam=3.9), [0]),
    "loose at p = inf": (Problem([[1]], [[0.2525] * 4], blocks=1, groups="all", lam=1, p=np.inf), [[0] * 4]),
    "zero": (Problem([[4]], [1], blocks=1, lam=4.1), [0]),
    "parallel": (Problem([[1, 0.5]], [3], blocks=1, lam=1), [1.75, 0]),
    "exact": (OFFSET, [1e15, 1e-9, 0.5, 0]),
    "inside": (Problem(np.eye(2), [3, 4], blocks=2, max_residual=1), [2.4 + 1e-7, 3.2]),
    "bounded": (Problem(np.eye(2), [3, 4], blocks=2, max_residual=1), [2.4 - 1e-7, 3.2]),
    "large bound": (Problem([[1]], [1], blocks=1, weights=[0], max_residual=1), [1]),
    "copies": (Problem([[1, 1]], [4], blocks=1), [4, 0]),
    "one wrong group": (SMALL.replace(X=np.c_[SMALL.X, SMALL.X], groups=1), np.c_[ANSWER, [0] * 4]),
    "p = 16": (SMALL.replace(p=16), ANSWER),
    "infeasible": (Problem([[1, 0], [0, 0]], [3, 4], blocks=1, max_residual=3), [3, 0]),
}


@cache
def saved(case):
    return prove(*CASES[case])._json()


def forged(case, changes):
    return changed(saved(case), changes)


LOOSE = {"claims.verdict": "undecided", "claims.lower": bound(0), "claims.upper": bound(9), "claims.radius": None}
ZERO_CLAIM = LOOSE | {"claims.zero_blocks.0.0": True, "claims.nonzero_blocks.0.0": False, "claims.unique": False}
NONZERO_CLAIM = LOOSE | {"claims.zero_blocks.0.0": False, "claims.nonzero_blocks.0.0": True}
# r = √½ and σ = 1, the dropped fit is ¼, and the answer is ¼ from the centre. So the radius is ½ + √½ = 1.207.
ROUGH = LOOSE | {
    "coef.0.0": 1.5,
    "witnesses.0.dual": rational(1),
    "witnesses.0.best": rational(1.75, 0.5),
    "witnesses.0.inverse": rational(0.5),
}
TIGHT = {"witnesses.0.dual": rational(1), "witnesses.0.best": rational(4, 0)}
# The repair is 2 away from the answer, and M = 4. So the pass needs tol ≥ ¼.
FAR_REPAIR = TIGHT | {"coef.0.0": 3.5, "witnesses.0.repair": rational(2.75, 1.25)}
HALF_RESIDUAL = TIGHT | {"coef.0.0": 2, "witnesses.0.repair": rational(4, 0), "claims.tol": 0.5}
JUST_PROVED = [
    ("parallel", ROUGH | {"claims.radius": 1.21}),
    ("copies", FAR_REPAIR | {"claims.tol": 0.25}),
    ("copies", HALF_RESIDUAL),
]
FORGERIES = [
    ("parallel", ROUGH | {"claims.radius": 1.2}, "radius"),
    ("parallel", ZERO_CLAIM | TIGHT | {"witnesses.0.best": rational(2, 0)}, "block 0 is not proved zero"),
    ("copies", FAR_REPAIR | {"claims.tol": 0.24}, "pass is not"),
    ("copies", HALF_RESIDUAL | {"claims.verdict": "fail"}, "fail is not"),
    ("copies", TIGHT | {"coef": [[6], [-2]], "claims.tol": 0.5, "claims.verdict": "fail"}, "fail is not"),
    ("infeasible", {"claims.upper": bound(1)}, "no verdict"),
    ("penalised", {"claims.lower": bound(4.625 + 1e-14)}, "lower bound"),
    ("penalised", {"claims.upper": bound(4.625 - 1e-14)}, "upper bound"),
    ("bounded", {"claims.lower": bound(4 + 1e-14)}, "lower bound"),
    ("penalised", {"claims.radius": 0.99e-4}, "radius"),
    ("penalised", {"claims.unique": False}, "radius needs"),
    ("penalised", {"claims.verdict": "fail"}, "fail is not"),
    ("bounded", {"claims.verdict": "fail"}, "fail is not"),
    ("penalised", {"claims.tol": 1e-10}, "pass is not"),
    ("wrong", {"claims.verdict": "pass"}, "pass is not"),
    ("wrong", {"claims.tol": 1e-4}, "fail is not"),
    ("penalised", {"claims.zero_blocks.0.0": True}, "block 0 is not proved zero"),
    ("penalised", {"claims.nonzero_blocks.1.0": True}, "block 1 is not proved non-zero"),
    ("exact", {"claims.zero_blocks.1.0": True}, "block 1 is not proved zero"),
    ("null space", {"claims.zero_blocks.1.0": True}, "not proved independent"),
    ("loose", ZERO_CLAIM | {"witnesses.0.dual": rational(0.9), "witnesses.0.best": rational(0)}, "proved zero"),
    ("loose at p = inf", ZERO_CLAIM | {"witnesses.0.dual": rational([0.2] * 4)}, "proved zero"),
    ("null space", {"claims.unique": True, "witnesses.0.inverse": rational(*np.eye(4))}, "left inverse"),
    ("zero", NONZERO_CLAIM | {"witnesses.0.best": rational(0.01), "witnesses.0.inverse": rational(0.25)}, "non-zero"),
    ("parallel", LOOSE | {"witnesses.0.best": rational(1.75, 0.5), "claims.radius": 0.8}, "radius"),
    ("exact", {"claims.unique": True}, "more atoms than rows"),
    ("bounded", {"claims.unique": True, "witnesses.0.inverse": rational(*np.eye(2))}, "bounded form"),
    ("penalised", {"witnesses.0.inverse": rational([1, 0, 0, 0], [1, 0, 0, 0])}, "left inverse"),
    ("penalised", {"witnesses.0.dual": rational(0.6, 0.8 + 1e-15, 0.3, 0.4)}, "not feasible for atom 0"),
    ("penalised", {"witnesses.0.dual": rational(0, 0, 0, 0)}, "not proved"),
    ("penalised", {"witnesses.0.best": rational(2.4, 3.3, 0, 0)}, "upper bound"),
    ("exact", {"witnesses.0.dual": rational(2**-80, 0.5)}, "not feasible for atom 0"),
    ("exact", {"witnesses.0.best": rational(1e15, 0, 0.5 - 2**-50, 0)}, "should be feasible"),
    ("exact", {"witnesses.0.best": rational(1e15 - 1, 0, 0, 1)}, "excluded"),
    ("exact", {"witnesses.0.repair": None}, "should be feasible"),
    ("exact", {"witnesses.0.repair": rational(1e15, 2**-13, 0.5 - 2**-14, 0)}, "pass is not"),
    ("exact", {"coef.2.0": -0.5}, "pass is not"),  # nearly feasible, and its objective is optimal by chance
    ("exact", {"coef.2.0": 0.4999}, "pass is not"),
    ("exact", {"coef.2.0": 0.5001}, "pass is not"),
    ("exact", {"coef.0.0": 0}, "pass is not"),
    ("exact", {"coef.3.0": 1e-300}, "pass is not"),
    ("exact", {"witnesses.0.free": None}, "not proved best"),
    ("exact", {"witnesses.0.free": rational(1e15 - 1, 0, 0, 0)}, "not proved best"),
    ("exact", {"witnesses.0.free": rational(1e15, 1, 0, 0)}, "not proved best"),
    ("bounded", {"witnesses.0.repair": rational(2.4 - 1e-9, 3.2)}, "should be feasible"),
    ("inside", {"problem.max_residual": 1.001}, "lower bound"),
    ("reconstructed", {"witnesses.0.Z.1": rational(0, 0, 0, 0)}, "not feasible for atom 2"),
    ("reconstructed", {"witnesses.0.Z.0.numerators.2.0": hex(2**999)}, "not feasible for atom 0"),
    ("two groups", {"coef.0.1": 2.41, "claims.radius": None}, "pass is not"),
    ("penalised", {"problem.X.0.0": 3.001}, "upper bound"),
    ("penalised", {"problem.D.0.0": 1.001}, "not feasible"),
    ("penalised", {"problem.lam": 0.999}, "not feasible"),
    ("penalised", {"problem.weights.0": 1.001}, "upper bound"),
    ("penalised", {"problem.p": 1}, "not proved"),
    ("infeasible", {"infeasible.dual": rational(1, 4)}, "not proved infeasible"),
    ("infeasible", {"problem.max_residual": 4}, "not proved infeasible"),
    ("infeasible", {"problem.max_residual": None, "problem.lam": 1}, "constrained"),
    ("infeasible", {"claims.verdict": "pass"}, "no verdict"),
    ("infeasible", {"claims.lower": bound(1)}, "no verdict"),
    ("infeasible", {"claims.unique": True}, "no verdict"),
    ("infeasible", {"claims.zero_blocks.0.0": True}, "no verdict"),
]
MALFORMED = [
    ({"format_version": 4}, "version"),
    ({"format_version": 1}, "exactly the fields"),
    ({"format_version": 2}, "exactly the fields"),
    ({"claims.also": "true"}, "exactly the fields"),
    ({"claims.verdict": "PASS"}, "verdict"),
    ({"claims.tol": 1}, "tol"),
    ({"claims.tol": 0}, "tol"),
    ({"problem.lam": 0}, "bad lam"),
    ({"claims.unique": "no"}, "true or false"),
    ({"claims.radius": float("nan")}, "finite"),
    ({"witnesses": []}, "length 1"),
    ({"coef": [[2.4], [3.2]]}, "length 4"),
    ({"problem.D.1": [0, 1]}, "length 4"),
    ({"problem.D": [[]]}, "empty"),
    ({"problem.blocks": [0, 0, 2, 2]}, "labels"),
    ({"problem.weights.1": -1}, "negative"),
    ({"problem.lam": -1}, "bad lam"),
    ({"problem.max_residual": 1}, "bad lam"),
    ({"problem.p": 0.5}, "not covered"),
    ({"problem.p": 1e300}, "not covered"),
    ({"witnesses.0.dual.denominator": "f" * 200_000}, "too large"),
    ({"problem.D": [[0] * 2000] * 2000}, "too large"),
    ({"problem.D": [[0] * 1000] * 1000, "problem.X": [[0] * 1000] * 1000}, "too large"),
]


@pytest.mark.parametrize(("case", "changes"), [(case, {}) for case in CASES] + JUST_PROVED)
def test_a_true_proof_is_accepted(case, changes):
    proof = forged(case, changes)
    assert check_proof.check(proof).startswith(proof["claims"]["verdict"].upper())


@pytest.mark.parametrize(("case", "changes", "complaint"), FORGERIES + [("penalised", *row) for row in MALFORMED])
def test_a_false_or_malformed_proof_is_rejected(case, changes, complaint):
    with pytest.raises(ValueError, match=complaint):
        check_proof.check(forged(case, changes))


@pytest.mark.parametrize(("case", "changes", "complaint"), FORGERIES)
def test_no_poor_root_lets_a_false_proof_in(case, changes, complaint, monkeypatch):
    assert_no_poor_root_lets_it_in(forged(case, changes), complaint, monkeypatch)


def test_one_entry_makes_a_matrix_non_zero():
    assert not check_proof.is_zero([[0, 0], [0, Fraction(1, 3)]])


def test_independence_is_decided_exactly(rng):
    assert fmpz(check_proof.PRIME).is_prime()
    for _ in range(5):
        a, b, c = ([Fraction(entry) for entry in row] for row in rng.normal(size=(3, 4)))
        combination = [x / 3 - 7 * y for x, y in zip(a, b, strict=True)]
        assert check_proof.is_independent([a, b, c])
        assert not check_proof.is_independent([a, b, combination])


def test_a_proof_past_a_limit_is_refused(monkeypatch, capsys):
    monkeypatch.setattr(check_proof, "MAX_WORK", 10**5)
    assert check_proof.main([str(STORED)]) == 0
    assert "is PASS" in capsys.readouterr().out
    with pytest.raises(ValueError, match="proof is too large"):
        check_proof.check(forged("penalised", {"witnesses.0.best.denominator": "f" * 100_000}))
    monkeypatch.setattr(check_proof, "MAX_BYTES", 1000)
    assert check_proof.main([str(STORED)]) == 1
    assert "file is too large" in capsys.readouterr().out


@pytest.mark.parametrize("rows", [3, 4])  # With four, the norm comes from the block's Gram matrix.
def test_the_reconstructed_norm_of_a_block(rows):
    D = np.array([[1, 2], [0, 2], [0, 0], [0, 0]])[:rows]
    proof = prove(Problem(D, np.zeros(rows), blocks=2, lam=1, reconstructed=True), [0, 0])
    problem = check_proof.Reader(parts=1).problem(json.loads(proof._json())["problem"])
    assert problem.norms([[Fraction(-1)], [Fraction(2)]], check_proof.LOW) == 5


def test_a_lack_of_memory_is_named(monkeypatch, capsys):
    def check(proof):
        raise MemoryError

    monkeypatch.setattr(check_proof, "check", check)
    assert check_proof.main([str(STORED)]) == 1
    assert "needs more memory" in capsys.readouterr().out


def test_it_checks_exactly_one_file():
    assert check_proof.main([str(STORED), "unchecked.json"]) == 1


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text[: len(text) // 2],
        lambda text: b"[" * 100_000,
        lambda text: b"[]",
        lambda text: b"\xff\xfe\x00",
        lambda text: text.replace(b'"claims":{', b'"claims":{"verdict":"fail",'),
        lambda text: text.replace(b'"denominator":"', b'"denominator":"z'),
    ],
)
def test_a_damaged_file_is_refused(spoil, tmp_path, capsys):
    (path := tmp_path / "proof.json").write_bytes(spoil(saved("penalised")))
    assert check_proof.main([str(path)]) == 1
    assert capsys.readouterr().out.startswith("REJECTED")


def test_it_runs_alone_and_names_the_verdict(tmp_path):
    shutil.copy(check_proof.__file__, tmp_path)
    prove(*CASES["wrong"]).save(tmp_path / "wrong.json")
    for arguments, status, words in [([STORED], 0, "PASS"), (["wrong.json"], 3, "FAIL"), (["no"], 1, "REJECTED")]:
        command = [sys.executable, "-I", "-S", "check_proof.py", *arguments]
        run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert (run.returncode, words in run.stdout) == (status, True)


def printed(problem, coef, folder, capsys):
    prove(problem, coef).save(folder / "proof.json")
    return check_proof.main([str(folder / "proof.json")]), capsys.readouterr().out


@pytest.mark.parametrize(("case", "status"), [("penalised", 0), ("wrong", 3), ("infeasible", 3)])
def test_only_a_proved_pass_exits_with_0(case, status, tmp_path, capsys):
    assert printed(*CASES[case], tmp_path, capsys)[0] == status


def test_the_summary_says_what_was_proved(tmp_path, capsys):
    problem = Problem([[1]], [3], blocks=1, lam=1)
    cases = [(1, 2, "between 2.4999"), (0, 3, "between 0 and 0"), (np.inf, 0, "1 are zero")]
    for weight, coef, words in cases:
        status, text = printed(problem.replace(weights=[weight]), [coef], tmp_path, capsys)
        assert (status, words in text, f"weights:     {float(weight)}" in text) == (0, True, True), text
    with_terms = problem.replace(l1=0.5, ridge=2, nonnegative=True, intercept=True, fit_weights=[7])
    text = " ".join(printed(with_terms, [0], tmp_path, capsys)[1].split())
    assert all(words in text for words in ("l1: 0.5", "ridge: 2.0", "nonnegative, intercept", "fit_weights: 7.0"))


@pytest.mark.parametrize(("phase", "dtype"), [(1, "<f8"), (1j, "<c16")])
def test_users_can_compute_the_digests(phase, dtype, rng, tmp_path, capsys):
    D, X, weights = np.asfortranarray(rng.normal(size=(3, 13)), "f4"), phase * rng.normal(size=(3, 2)), rng.random(13)
    C = rng.normal(size=(13, 2))
    _, text = printed(Problem(D, X, blocks=1, groups=1, lam=1, weights=weights), C, tmp_path, capsys)
    for array, kind in (D, dtype), (X, dtype), (C, dtype), (weights, "<f8"):
        assert hashlib.sha256(np.asarray(array, kind).tobytes()).hexdigest() in text


def test_a_stored_proof_is_checked_under_the_rules_of_its_version(capsys):
    """It passes a residual of 12.7 where the bound is 0.1, because X has an offset of 1e7."""
    path = STORED.parents[1] / "released/b71e863/proofs/offset.json"
    assert check_proof.main([str(path)]) == 0
    assert "as in format 2" in capsys.readouterr().out
    proof = changed(path.read_text(), {"format_version": 3, "witnesses.0.free": None})
    with pytest.raises(ValueError, match="pass is not proved"):
        check_proof.check(proof)


def test_proofs_share_no_code_with_certify_or_the_checker():
    for path in Path(check_proof.__file__).parent.glob("_proofs/**/*.py"):
        imports = [node for node in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(node, ast.ImportFrom)]
        assert all("._proofs" in node.module for node in imports if node.module.startswith("bgsc.verification"))
