"""Test the tester: plausibly wrong solvers are caught and diagnosed, and right ones are left alone."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from bgsc import ConvergenceError, fast, reference
from bgsc.verification import check_solver
from bgsc.verification._checker._check_solver import Sitting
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


# name: the solver, what it claims to support, and words of its diagnosis
WRONG = {
    "λ times n": (solving(lam=lambda q: q.lam * len(q.D)), "", "multiplied by n"),
    "λ over n": (solving(lam=lambda q: q.lam / len(q.D)), "", "divided by n"),
    "no ½ in the loss": (solving(lam=lambda q: q.lam / 2), "", "halved"),
    "λ doubled": (solving(lam=lambda q: q.lam * 2), "", "doubled"),
    "λ up by 1%": (solving(lam=lambda q: q.lam * 1.01), "", "multiplied by 1.01"),
    "λ down by 1%": (solving(lam=lambda q: q.lam * 0.99), "", "multiplied by 0.99"),
    "weights of √size": (solving(weights=lambda q: np.sqrt(sizes(q))), "", "multiplied by √(block size)"),
    "relative weights of √size": (solving(weights=lambda q: np.sqrt(sizes(q) / sizes(q).mean())), "", None),
    "signals coded separately": (solving(groups=lambda q: 1), "groups", "separately"),
    "one group": (solving(groups=lambda q: "all"), "groups", "one group"),
    "consecutive groups": (solving(groups=lambda q: np.sort(q.groups)), "groups", "groups taken to be consecutive"),
    "consecutive blocks": (solving(blocks=lambda q: np.sort(q.blocks)), "", "blocks taken to be consecutive"),
    "the other penalty": (solving(reconstructed=lambda q: True), "", "other penalty"),
    "never reconstructed": (solving(reconstructed=lambda q: False), "reconstructed", "other penalty"),
    "the lasso": (solving(p=lambda q: 1), "", "p = 1"),
    "always p = 2": (solving(p=lambda q: 2), "p1", "p = 2"),
    "weights ignored": (solving(weights=lambda q: None), "weights", "weights ignored"),
    "zero weights raised": (solving(weights=lambda q: np.maximum(q.weights, 0.01)), "weights", None),
    "infinite weights as one": (solving(weights=lambda q: np.nan_to_num(q.weights, posinf=1)), "weights", None),
    "ε off by 0.1%": (solving(max_residual=lambda q: q.max_residual and q.max_residual * 1.001), "bounded", None),
    "least norm for exact": (least_norm, "exact", None),
    "a floor under λ": (solving(lam=lambda q: max(q.lam, 1e-10)), "", None),
    "a relative floor under λ": (solving(lam=lambda q: max(q.lam, 0.005 * fast.lam_max(q))), "", None),
    "screens too eagerly": (lambda q: right(q) * (q.lam < 0.97 * fast.lam_max(q)), "", None),
    "uneven blocks": (only_if(lambda q: np.ptp(sizes(q)) > 0), "", None),
    "blocks of one": (only_if(lambda q: sizes(q).min() == 1), "", None),
    "one block": (only_if(lambda q: len(q.weights) == 1), "", None),
    "one row": (only_if(lambda q: len(q.D) == 1), "", None),
    "large groups": (only_if(lambda q: np.bincount(q.groups).max() > 6), "groups", None),
    "rank-deficient blocks": (
        only_if(lambda q: any(0 < np.linalg.matrix_rank(B) < min(B.shape) for B in parts(q))),
        "",
        None,
    ),
    "blocks wider than tall": (only_if(lambda q: sizes(q).max() > len(q.D)), "", None),
    "repeated atoms": (only_if(lambda q: len(q.D) > 3 and cosines(q).max() > 1 - 1e-12), "", None),
    "nearly parallel atoms": (
        only_if(lambda q: len(q.D) > 3 and ((cosines(q) > 0.9999) & (cosines(q) < 1 - 1e-12)).any()),
        "",
        None,
    ),
    "small signals": (only_if(lambda q: np.abs(q.X).max() < 1e-6), "", None),
    "large atoms": (only_if(lambda q: np.abs(q.D).max() > 1e6), "", None),
    "labels wrap at 256": (solving(blocks=lambda q: q.blocks.astype(np.uint8), weights=lambda q: None), "", None),
    "groups past the 64th merge": (solving(groups=lambda q: np.minimum(q.groups, 63)), "groups", None),
    "weights clipped": (
        solving(weights=lambda q: np.where(np.isin(q.weights, [0, np.inf]), q.weights, q.weights.clip(0.1, 10))),
        "weights",
        None,
    ),
    "over 32 atoms in a block": (only_if(lambda q: sizes(q).max() > 32), "", None),
    "an absolute cut-off": (columns_of(lambda q, C: C * (np.abs(C) > 1e-7)), "", None),
    "a relative cut-off": (columns_of(lambda q, C: C * (np.abs(C) >= 0.02 * np.abs(C).max())), "", None),
    "non-negative": (columns_of(lambda q, C: np.maximum(C, 0)), "", None),
    "five decimals": (columns_of(lambda q, C: C.round(5)), "", None),
    "a hard threshold": (gradient_steps(200, lambda norms, t: norms > t), "", None),
    "100 gradient steps": (gradient_steps(100), "", "stop early"),
    "stops on a small step": (gradient_steps(10**5, small_step=1e-4), "", "stop early"),
    "a loose tolerance": (lambda q: fast.solve(q, tol=1e-2).coef, "", "stop early"),
    "25 sweeps": (few_sweeps, "", None),
    "normalises D in place": (normalising_in_place, "", None),
    "a stale cache": (stale_dictionary(), "", None),
    "NaN for a zero block": (no_zero_blocks, "", None),
    "transposed": (lambda q: right(q).T, "groups", None),
}


@pytest.mark.parametrize("seed", range(5 if DEEP else 1))
@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_solver_is_caught(name, seed, tmp_path):
    solve, supports, diagnosis = WRONG[name]
    sitting = Sitting(solve, supports.split(), seed=seed, save_to=tmp_path)
    tallies = ((check, run()) for check, run in sitting.tallies.items())
    check, tally = next((pair for pair in tallies if pair[1].failure), (None, None))
    assert tally
    assert diagnosis is None or diagnosis in sitting.explained(check, tally).diagnosis


@pytest.mark.parametrize("seed", range(20 if DEEP else 1))
@pytest.mark.parametrize(
    ("solve", "supports"),
    [(fast.solve, WIDENING - {"any-p"}), (reference.solve, WIDENING), (TEXTBOOK, {"groups"})],
    ids=["fast", "reference", "textbook"],
)
def test_no_false_alarm(solve, supports, seed, tmp_path):
    """All of the words at once take a minute, so after the first seed they take turns."""
    supports = supports if seed == 0 else sorted(supports)[seed % len(supports)]
    assert check_solver(solve, supports=supports, seed=seed, cases=None if DEEP else 2, save_to=tmp_path)
