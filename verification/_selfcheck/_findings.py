"""Compute the verdict on one of the paper's claims."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bgsc import Problem
from bgsc.verification._checker._report import Check, numbers
from bgsc.verification._theory._claim import Claim, Statement


@dataclass(frozen=True, kw_only=True, repr=False)
class Finding(Check):
    """The outcome of a claim. Its `problem` is a counterexample, if there is one.

    Attributes:
        statement: What the paper says.
        evidence: The two sides, on the counterexample or else on the largest case.
        counterexample: In words, with the working by which it can be checked.
        correction: What holds in its place, if it does not.
        correction_evidence: The two sides of the correction, on the counterexample.
    """

    statement: str
    evidence: str
    counterexample: str = ""
    correction: str = ""
    correction_evidence: str = ""


class Comparison(NamedTuple):
    """The two sides of a statement on one problem: their values, by how much they differ, and the values as text."""

    problem: Problem
    sides: tuple[np.ndarray, np.ndarray]
    error: float
    evidence: str


def check_claim(claim: Claim, seed: int) -> Finding:
    try:
        by_hand = [claim.by_hand.problem] if claim.by_hand else []
        return _finding(claim, [*by_hand, *claim.cases(np.random.default_rng(seed))])
    except Exception as error:  # a fault of ours, which says nothing of the paper
        cause = f"{type(error).__name__}: {error}"
        return Finding(
            name=claim.name,
            cases=0,
            worst_error=None,
            verdict="error",
            passed=False,
            detail=cause,
            statement=claim.stated.text,
            evidence=cause,
        )


def _finding(claim: Claim, cases: list[Problem]) -> Finding:
    stated = [_compare(claim.stated, problem) for problem in cases]
    finding = Finding(
        name=claim.name,
        cases=len(cases),
        worst_error=max(comparison.error for comparison in stated),
        verdict="holds",
        passed=True,
        detail=stated[-1].evidence,
        statement=claim.stated.text,
        evidence=stated[-1].evidence,
    )
    if counterexample := _first_failure(stated, claim.limit):
        finding = _refuted(finding, claim, counterexample)
        finding = _with_correction(finding, claim, cases)
    if finding.verdict != claim.documented:
        detail = f"{finding.detail}\n  The documented verdict is '{claim.documented}'."
        finding = replace(finding, passed=False, detail=detail)
    return finding


def _refuted(finding: Finding, claim: Claim, counterexample: Comparison) -> Finding:
    """The working by hand is shown only if it gives the two sides that were computed."""
    by_hand = claim.by_hand
    is_worked = (
        by_hand is not None
        and by_hand.problem is counterexample.problem
        and _difference(np.ravel(by_hand.sides), np.concatenate(counterexample.sides)) <= claim.limit
    )
    text = f"Take {_as_text(counterexample.problem)}. Then {counterexample.evidence}."
    text = by_hand.working if by_hand and is_worked else text
    is_miscalculated = by_hand is not None and not is_worked
    return replace(
        finding,
        verdict="refuted",
        passed=not is_miscalculated,
        detail=f"Counterexample: {text}" + "\n  That is not what the working by hand gives." * is_miscalculated,
        problem=counterexample.problem,
        evidence=counterexample.evidence,
        counterexample=text,
    )


def _with_correction(finding: Finding, claim: Claim, cases: list[Problem]) -> Finding:
    """Check what is said to hold in place of a refuted statement, on the same cases."""
    correction = claim.amended or claim.instead
    if correction is None:
        return finding
    corrected = [_compare(correction, problem) for problem in cases]
    on_counterexample = next(comparison for comparison in corrected if comparison.problem is finding.problem)
    finding = replace(finding, correction=correction.text, correction_evidence=on_counterexample.evidence)
    if failure := _first_failure(corrected, claim.limit):
        return replace(finding, passed=False, detail=f"{finding.detail}\n  The correction fails: {failure.evidence}")
    verdict = "holds with a correction" if claim.amended else "refuted"
    return replace(finding, verdict=verdict, detail=f"{finding.detail}\n  What holds: {correction.text}")


def _first_failure(comparisons: list[Comparison], limit: float) -> Comparison | None:
    return next((comparison for comparison in comparisons if not comparison.error <= limit), None)


def _compare(statement: Statement, problem: Problem) -> Comparison:
    sides = {name: np.atleast_1d(np.asarray(side, dtype=float)) for name, side in statement.sides(problem).items()}
    left, right = sides.values()
    evidence = " and ".join(f"{name} = {numbers(side)}" for name, side in sides.items())
    return Comparison(problem, (left, right), _difference(left, right), evidence)


def _difference(left: np.ndarray, right: np.ndarray) -> float:
    """It is relative. The cases are of unit size, so a side that is zero is compared absolutely."""
    if left.shape != right.shape or not np.isfinite([left, right]).all():
        return np.inf
    return float(np.abs(left - right).max(initial=0) / np.abs([left, right]).max(initial=1))


def _as_text(problem: Problem) -> str:
    def matrix(M: np.ndarray) -> str:
        return "; ".join(numbers(row).strip("()") for row in M)

    block_size = np.bincount(problem.blocks).max()
    lam = f", λ = {problem.lam:.6g}" if problem.lam else ""
    return f"D = [{matrix(problem.D)}] in blocks of {block_size}, X = [{matrix(problem.X)}]{lam}"
