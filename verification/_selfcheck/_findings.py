"""Compute the verdict on one of the paper's claims."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bgsc import Problem
from bgsc.verification._checker._report import Check, numbers
from bgsc.verification._theory._claim import Claim, Statement


@dataclass(frozen=True, kw_only=True)
class Finding(Check):
    """The outcome of a claim. Its `problem` is the smallest counterexample, if there is one.

    Attributes:
        statement: What the paper says.
        evidence: The two sides, on the counterexample or else on the largest case.
        counterexample: Its arrays, as text.
        correction: What holds in its place, if it does not.
        correction_evidence: The two sides of the correction, on the counterexample.
    """

    statement: str
    evidence: str
    counterexample: str = ""
    correction: str = ""
    correction_evidence: str = ""


class Reading(NamedTuple):
    problem: Problem
    error: float
    evidence: str


def examine(claim: Claim, seed: int) -> Finding:
    name = f"{claim.place}: {claim.title}"
    try:
        cases = list(claim.cases(np.random.default_rng(seed)))
        stated = [_read(claim.stated, problem) for problem in cases]
        broken = next((i for i, reading in enumerate(stated) if not reading.error <= claim.limit), None)
        repair = None if broken is None else claim.amended or claim.instead
        repaired = [_read(repair, problem) for problem in cases] if repair else []
    except Exception as error:  # a fault of ours, which says nothing of the paper
        cause = f"{type(error).__name__}: {error}"
        return Finding(
            name=name,
            cases=0,
            worst_error=None,
            verdict="error",
            passed=False,
            detail=cause,
            statement=claim.stated.text,
            evidence=cause,
        )

    unrepaired = [reading for reading in repaired if not reading.error <= claim.limit]
    verdict = (
        "holds" if broken is None else "holds with a correction" if claim.amended and not unrepaired else "refuted"
    )
    shown = stated[-1 if broken is None else broken]
    detail = shown.evidence if broken is None else f"Counterexample: {shown.evidence}, with {_arrays(shown.problem)}."
    if repair:
        detail += (
            f"\n  What holds: {repair.text}"
            if not unrepaired
            else f"\n  The correction fails: {unrepaired[0].evidence}"
        )
    if verdict != claim.documented:
        detail += f"\n  The documented verdict is '{claim.documented}'."
    return Finding(
        name=name,
        cases=len(cases),
        worst_error=float(np.max([reading.error for reading in stated])),
        verdict=verdict,
        passed=verdict == claim.documented and not unrepaired,
        detail=detail,
        problem=None if broken is None else shown.problem,
        statement=claim.stated.text,
        evidence=shown.evidence,
        counterexample="" if broken is None else _arrays(shown.problem),
        correction=repair.text if repair else "",
        correction_evidence="" if broken is None or not repair else repaired[broken].evidence,
    )


def _read(statement: Statement, problem: Problem) -> Reading:
    sides = {name: np.atleast_1d(np.asarray(side, dtype=float)) for name, side in statement.sides(problem).items()}
    left, right = sides.values()
    error = np.inf
    if left.shape == right.shape and np.isfinite([left, right]).all():
        # The cases are of unit size, so a side that is zero is compared absolutely.
        error = np.abs(left - right).max(initial=0) / np.abs([left, right]).max(initial=1)
    return Reading(problem, float(error), " and ".join(f"{name} = {numbers(side)}" for name, side in sides.items()))


def _arrays(problem: Problem) -> str:
    D, X = ("; ".join(numbers(row).strip("()") for row in np.atleast_1d(M)) for M in (problem.D, problem.X))
    lam = f", λ = {problem.lam:.6g}" if problem.lam else ""
    return f"D = [{D}] in blocks of {np.bincount(problem.blocks).max()}, X = [{X}]{lam}"
