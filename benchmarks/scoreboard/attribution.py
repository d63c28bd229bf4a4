"""Match a failed check with the finding that explains it.

A rule in `explains` holds if all of its keys do: `kind` is the kind of failure, `says` is a regular expression for the
report, and `when` names one of the conditions below on the problem that failed. It may also name the `evidence`
that measure.py recorded.
"""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from catalogue import Entry, Finding

from bgsc import Problem, fast


def _seen(problem: Problem, A: np.ndarray) -> np.ndarray:
    """What is left of D or X once the intercept is fitted."""
    return A - A.mean(axis=0) if problem.intercept else A


def _has_zero_part(A: np.ndarray, labels: np.ndarray) -> bool:
    return not np.bincount(labels, A.reshape(len(A), -1).any(axis=0)).all()


def _has_block_summing_to_zero(problem: Problem) -> bool:
    blocks = (_seen(problem, problem.D)[:, problem.blocks == b] for b in set(problem.blocks))
    return any(np.abs(block.sum(axis=1)).max() < 1e-12 * np.abs(block).max() for block in blocks)


def _has_zero_first_coefficient(problem: Problem) -> bool:
    """In a block that is active."""
    C = fast.solve(problem).coef.reshape(len(problem.blocks), -1)
    cells = (C[problem.blocks == b][:, problem.groups == g] for b in set(problem.blocks) for g in set(problem.groups))
    return any(cell.any() and abs(cell[0, 0]) <= 1e-12 * np.abs(cell).max() for cell in cells)


CONDITIONS: dict[str, Callable[[Problem], Any]] = {
    "a zero signal": lambda p: _has_zero_part(_seen(p, p.X), p.groups),
    "a zero block": lambda p: _has_zero_part(_seen(p, p.D), p.blocks),
    "a constant atom": lambda p: ((np.ptp(p.D, axis=0) == 0) & p.D.any(axis=0)).any(),
    "a zero weight": lambda p: (p.weights == 0).any(),
    "hundreds of blocks": lambda p: len(p.weights) >= 200,
    "counts above 700": lambda p: p.loss == "poisson" and p.X.max() > 700,
    "the Poisson loss": lambda p: p.loss == "poisson",
    "the logistic loss": lambda p: p.loss == "logistic",
    "an uneven l1 term": lambda p: np.ptp(p.l1) > 0,
    "a block whose atoms sum to zero": _has_block_summing_to_zero,
    "a constrained form": lambda p: p.lam is None,
    "an atom with no spread": lambda p: (np.sqrt(np.mean(_seen(p, p.D) ** 2, axis=0)) <= 1e-6).any(),
    "a block that is zero at the optimum": lambda p: not fast.solve(p).active_blocks.all(),
    "a zero first coefficient": _has_zero_first_coefficient,
}


def explanation(entry: Entry, check: dict[str, Any]) -> Finding | None:
    return next((finding for finding in entry.findings if any(_holds(rule, check) for rule in finding.explains)), None)


def _holds(rule: dict[str, str], check: dict[str, Any]) -> bool:
    if rule["kind"] != check["kind"] or not re.search(rule.get("says", ""), check["detail"]):
        return False
    if "when" not in rule:
        return True
    if rule["when"] not in CONDITIONS:
        return rule["when"] in check["evidence"]
    return bool(check["file"] and CONDITIONS[rule["when"]](Problem.load(check["file"])))
