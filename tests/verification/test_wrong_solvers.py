"""Test the tester: plausibly wrong solvers are caught and diagnosed, and right ones are left alone."""

import runpy
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import settings
from right_solvers import admm, dusty

from bgsc import ConvergenceError, fast, reference
from bgsc.verification import certify, check_solver
from bgsc.verification._checker._check_solver import suite_for
from bgsc.verification._generate._spec import WIDENING

DEEP = settings().max_examples > 1000
TEXTBOOK = runpy.run_path(Path(__file__).parents[2] / "examples" / "textbook.py")["solve"]


def right(q):
    return fast.solve(q).coef


def solving(**changes):
    """The solver that is right for a changed problem."""
    return lambda q: right(q.replace(**{name: change(q) for name, change in changes.items()}))


def only_if(condition):
    """Off by 5% in λ, but only on some problems."""
    return solving(lam=lambda q: q.lam * (1.05 if condition(q) else 1))


def sizes(q):
    return np.bincount(q.blocks)


def parts(q):
    return [q.D[:, q.blocks == block] for block in range(len(q.weights))]


def gradient_steps(steps, threshold=lambda norms, t: np.maximum(1 - t / norms, 0), small_step=0):
    def solve(q):
        x, c, step = q.X.ravel(), np.zeros(q.D.shape[1]), 1 / (np.linalg.norm(q.D, 2) ** 2 or 1)
        for _ in range(steps):
            z, old = c + step * q.D.T @ (x - q.D @ c), c
            c = z * threshold(np.sqrt(np.bincount(q.blocks, z**2)) + 1e-150, step * q.lam)[q.blocks]
            if np.linalg.norm(c - old) <= small_step * np.linalg.norm(c):
                break
        return c

    return solve


def few_sweeps(q):
    try:
        return fast.solve(q, max_iter=25).coef
    except ConvergenceError as error:
        return error.solution.coef


def normalising_in_place(q):
    answer = right(q)
    q.D[:] /= np.linalg.norm(q.D, axis=0) + 1e-300
    return answer


def stale_dictionary():
    seen = {}
    return lambda q: right(q.replace(D=seen.setdefault((q.D.shape, (q.D > 0).tobytes()), q.D)))


def no_zero_blocks(q):
    return right(q) * (1 if all(part.any() for part in parts(q)) else np.nan)


def least_norm(q):
    return np.linalg.pinv(q.D) @ q.X if q.form == "exact" else right(q)


def columns_of(change):
    return lambda q: change(q, right(q).reshape(q.D.shape[1], -1))


def cosines(q):
    atoms = q.D / (np.linalg.norm(q.D, axis=0) + 1e-300)
    return np.abs(np.triu(atoms.T @ atoms, 1))


def strong_rule(q):
    scores = np.sqrt(np.bincount(q.blocks, (q.D.T @ q.X) ** 2))
    return right(q.replace(weights=np.where(scores < 2 * q.lam - scores.max(), np.inf, 1)))


class Wrong(NamedTuple):
    """A solver, the check that must catch it, and what that check must find.

    By default that is an answer which is proved wrong, so a solver that merely raises does not count as caught.
    """

    solve: Callable
    check: str
    supports: str = ""
    diagnosis: str = ""
    kind: str = "wrong"
    message: str = "a feasible point has"


PLAIN = "plain problems"
SPECIAL_WEIGHTS = "zero and infinite weights"
INDEPENDENT = "the input is unchanged, and calls are independent"
WRONG = {
    "λ times n": Wrong(solving(lam=lambda q: q.lam * len(q.D)), PLAIN, diagnosis="multiplied by n"),
    "λ over n": Wrong(solving(lam=lambda q: q.lam / len(q.D)), PLAIN, diagnosis="divided by n"),
    "no ½ in the loss": Wrong(solving(lam=lambda q: q.lam / 2), PLAIN, diagnosis="halved"),
    "λ doubled": Wrong(solving(lam=lambda q: q.lam * 2), PLAIN, diagnosis="doubled"),
    "λ up by 1%": Wrong(solving(lam=lambda q: q.lam * 1.01), PLAIN, diagnosis="multiplied by 1.01"),
    "λ down by 1%": Wrong(solving(lam=lambda q: q.lam * 0.99), PLAIN, diagnosis="multiplied by 0.99"),
    "weights of √size": Wrong(
        solving(weights=lambda q: np.sqrt(sizes(q))), "known answers", diagnosis="multiplied by √(block size)"
    ),
    "relative weights of √size": Wrong(solving(weights=lambda q: np.sqrt(sizes(q) / sizes(q).mean())), "uneven blocks"),
    "signals coded separately": Wrong(solving(groups=lambda q: 1), "groups of signals", "groups", "separately"),
    "one group": Wrong(solving(groups=lambda q: "all"), "groups of signals", "groups", "one group"),
    "consecutive groups": Wrong(
        solving(groups=lambda q: np.sort(q.groups)), "groups of signals", "groups", "groups taken to be consecutive"
    ),
    "consecutive blocks": Wrong(
        solving(blocks=lambda q: np.sort(q.blocks)), "scattered blocks", diagnosis="blocks taken to be consecutive"
    ),
    "the other penalty": Wrong(solving(reconstructed=lambda q: True), "known answers", diagnosis="other penalty"),
    "never reconstructed": Wrong(
        solving(reconstructed=lambda q: False), "known answers", "reconstructed", "other penalty"
    ),
    "the lasso": Wrong(solving(p=lambda q: 1), PLAIN, diagnosis="p = 1"),
    "always p = 2": Wrong(solving(p=lambda q: 2), "p = 1", "p1", "p = 2"),
    "weights ignored": Wrong(solving(weights=lambda q: None), "known answers", "weights", "weights ignored"),
    "zero weights raised": Wrong(solving(weights=lambda q: np.maximum(q.weights, 0.01)), SPECIAL_WEIGHTS, "weights"),
    "infinite weights as one": Wrong(
        solving(weights=lambda q: np.nan_to_num(q.weights, posinf=1)),
        SPECIAL_WEIGHTS,
        "weights",
        message="an excluded block",
    ),
    "ε off by 0.1%": Wrong(
        solving(max_residual=lambda q: q.max_residual and q.max_residual * 1.001),
        "the bounded form",
        "bounded",
        message="residual",
    ),
    "least norm for exact": Wrong(least_norm, "the exact form", "exact"),
    "a floor under λ": Wrong(solving(lam=lambda q: max(q.lam, 1e-10)), "small signals", diagnosis="absolute"),
    "a relative floor under λ": Wrong(solving(lam=lambda q: max(q.lam, 0.005 * fast.lam_max(q))), "small lambda"),
    "screens too eagerly": Wrong(lambda q: right(q) * (q.lam < 0.97 * fast.lam_max(q)), "lambda near lambda_max"),
    "uneven blocks": Wrong(only_if(lambda q: np.ptp(sizes(q)) > 0), "uneven blocks"),
    "blocks of one": Wrong(only_if(lambda q: sizes(q).min() == 1), "tiny problems"),
    "one block": Wrong(only_if(lambda q: len(q.weights) == 1), "tiny problems"),
    "one row": Wrong(only_if(lambda q: len(q.D) == 1), "tiny problems"),
    "large groups": Wrong(only_if(lambda q: np.bincount(q.groups).max() > 6), "groups of signals", "groups"),
    "rank-deficient blocks": Wrong(
        only_if(lambda q: any(0 < np.linalg.matrix_rank(B) < min(B.shape) for B in parts(q))), "rank-deficient blocks"
    ),
    "blocks wider than tall": Wrong(only_if(lambda q: sizes(q).max() > len(q.D)), "blocks wider than tall"),
    "repeated atoms": Wrong(only_if(lambda q: len(q.D) > 3 and cosines(q).max() > 1 - 1e-12), "repeated blocks"),
    "nearly parallel atoms": Wrong(
        only_if(lambda q: len(q.D) > 3 and ((cosines(q) > 0.9999) & (cosines(q) < 1 - 1e-12)).any()),
        "nearly parallel blocks",
    ),
    "small signals": Wrong(only_if(lambda q: np.abs(q.X).max() < 1e-6), "small signals"),
    "large atoms": Wrong(only_if(lambda q: np.abs(q.D).max() > 1e6), "a large dictionary"),
    "labels wrap at 256": Wrong(
        solving(blocks=lambda q: q.blocks.astype(np.uint8), weights=lambda q: None), "many blocks"
    ),
    "groups past the 64th merge": Wrong(solving(groups=lambda q: np.minimum(q.groups, 63)), "many groups", "groups"),
    "weights clipped": Wrong(
        solving(weights=lambda q: np.where(np.isin(q.weights, [0, np.inf]), q.weights, q.weights.clip(0.1, 10))),
        "weights far from 1",
        "weights",
    ),
    "over 32 atoms in a block": Wrong(only_if(lambda q: sizes(q).max() > 32), "large blocks"),
    "an absolute cut-off": Wrong(columns_of(lambda q, C: C * (np.abs(C) > 1e-7)), "small signals"),
    "a relative cut-off": Wrong(columns_of(lambda q, C: C * (np.abs(C) >= 0.02 * np.abs(C).max())), "large blocks"),
    "non-negative": Wrong(columns_of(lambda q, C: np.maximum(C, 0)), "known answers"),
    "five decimals": Wrong(columns_of(lambda q, C: C.round(5)), "small signals"),
    "a hard threshold": Wrong(gradient_steps(200, lambda norms, t: norms > t), "known answers"),
    "100 gradient steps": Wrong(gradient_steps(100), PLAIN, diagnosis="stop early"),
    "stops on a small step": Wrong(
        gradient_steps(10**5, small_step=1e-4), "a coherent dictionary", diagnosis="stop early"
    ),
    "a loose tolerance": Wrong(lambda q: fast.solve(q, tol=1e-2), "a coherent dictionary", diagnosis="says so itself"),
    "25 sweeps": Wrong(few_sweeps, "a coherent dictionary"),
    "normalises D in place": Wrong(normalising_in_place, INDEPENDENT, kind="changed", message="problem.D"),
    "a stale cache": Wrong(stale_dictionary(), INDEPENDENT),
    "NaN for a zero block": Wrong(no_zero_blocks, "zero atoms, blocks and signals", kind="malformed", message="NaN"),
    "the strong rule, unchecked": Wrong(strong_rule, "a block that screening would drop", diagnosis="strong rule"),
    "a block is taken for zero by its first entry": Wrong(
        lambda q: right(q) * (right(q)[np.unique(q.blocks, return_index=True)[1]] != 0)[q.blocks], "known answers"
    ),
    "constant atoms dropped": Wrong(
        solving(D=lambda q: q.D * (np.ptp(q.D, axis=0) > 0)), "a constant atom", diagnosis="constant atoms left out"
    ),
    "λ of at least 1e-4·λ_max": Wrong(
        solving(lam=lambda q: max(q.lam, 1e-4 * fast.lam_max(q))), "tiny lambda", diagnosis="at least 0.0001·λ_max"
    ),
    "whole chunks of 512 rows": Wrong(
        solving(fit_weights=lambda q: np.arange(len(q.D)) < (len(q.D) // 512 * 512 or 512)), "a thousand rows"
    ),
    "no max(·, 0)": Wrong(gradient_steps(200, lambda norms, t: 1 - t / norms), PLAIN, diagnosis="max(·, 0) is missing"),
    "a damped Gram matrix": Wrong(solving(ridge=lambda q: 0.01 / q.lam), PLAIN, diagnosis="0.01·½‖C‖² added"),
    "transposed": Wrong(lambda q: right(q).T, "groups of signals", "groups", kind="malformed", message="transposed"),
}


@pytest.mark.parametrize("seed", range(5 if DEEP else 1))
@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_solver_is_caught_for_its_own_mistake(name, seed, tmp_path):
    wrong = WRONG[name]
    suite = suite_for(wrong.solve, supports=wrong.supports.split(), seed=seed, save_to=tmp_path)
    results = suite.runs[wrong.check]()
    assert results.verdict == "fail"
    fault = results.failure.exception
    assert fault.kind == wrong.kind, str(fault)
    assert wrong.message in str(fault)
    assert certify(fault.problem, right(fault.problem))  # So the mistake is to blame, and not the problem.
    if wrong.diagnosis:
        assert wrong.diagnosis in suite.explained(wrong.check, results).diagnosis


def test_a_wrong_fixed_point_is_not_taken_for_an_early_stop(tmp_path):
    """Its answers are close, and no better on easy problems. One diagnosis has to fit them all."""
    report = check_solver(lambda q: admm(q, relaxation=0.99, max_iter=300), cases=2, save_to=tmp_path)
    assert len(report.failures) > 10
    assert "stop early" not in str(report)
    assert {failure.diagnosis for failure in report.failures} <= {report.diagnosis, ""}


def test_two_mistakes_get_no_diagnosis_that_fits_only_one(tmp_path):
    solve = solving(lam=lambda q: q.lam * (2 if len(q.D) < 20 else 0.5))
    report = check_solver(solve, checks=[PLAIN, "large blocks"], save_to=tmp_path)
    assert len(report.failures) == 2
    assert "depends on the problem, from 0.5 to 2," in report.diagnosis


@pytest.mark.parametrize("seed", range(20 if DEEP else 1))
@pytest.mark.parametrize(
    ("solve", "supports"),
    [(fast.solve, WIDENING - {"any-p"}), (reference.solve, WIDENING), (TEXTBOOK, {"groups"}), (admm, ()), (dusty, ())],
    ids=["fast", "reference", "textbook", "admm", "dusty"],
)
def test_no_false_alarm(solve, supports, seed, tmp_path):
    """All of the words at once take a minute, so after the first seed they take turns."""
    supports = sorted(supports)[seed % len(supports)] if seed and supports else supports
    report = check_solver(solve, supports=supports, seed=seed, cases=None if DEEP else 1, save_to=tmp_path)
    assert report, str(report)
    assert not any("λ" in note for note in report.notes)
