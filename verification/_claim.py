"""A statement of the paper as a small program, and how its verdict is computed."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any, Literal, NamedTuple

import numpy as np

from bgsc import Problem
from bgsc.verification._report import Check

Verdict = Literal["holds", "holds with a correction", "refuted"]
LIMIT = 1e-6  # a hundred times the solvers' gap
STATIONARY = 1e-4  # a minimiser is known only to the square root of its duality gap


class Statement(NamedTuple):
    """That two quantities are equal. `sides` computes both for a problem, and names them."""

    text: str
    sides: Callable[[Problem], dict[str, Any]]


def small_problems(rng: np.random.Generator) -> Iterator[Problem]:
    """One feasible group in the exact form, over small whole numbers, with the fewest entries first."""
    shapes = [(n, d, count, s) for n, d, count, s in product((1, 2, 4), (1, 2), (1, 2, 3), (1, 3)) if d <= n]
    for n, d, count, s in sorted(shapes, key=lambda shape: shape[0] * (shape[1] * shape[2] + shape[3])):
        D = rng.choice([-2, -1, 1, 2, 3], (n, d * count))
        yield Problem(D, D @ rng.integers(1, 4, (d * count, s)), blocks=d, groups="all")


@dataclass(frozen=True)
class Claim:
    """A statement at its place in the supplement, and the verdict that this project documents for it.

    If the statement fails, it holds with a correction when `amended`, which keeps its conclusion, is true. It is
    refuted otherwise, and `instead` says what is true.
    """

    place: str
    title: str
    documented: Verdict
    stated: Statement
    amended: Statement | None = None
    instead: Statement | None = None
    cases: Callable[[np.random.Generator], Iterable[Problem]] = small_problems
    limit: float = LIMIT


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


def numbers(array: np.ndarray, most: int = 6) -> str:
    """The first few entries, as text."""
    entries = [f"{entry + 0.0:.6g}" for entry in np.round(array.ravel()[:most], 12)] + ["…"] * (array.size > most)
    return entries[0] if array.size == 1 else f"({', '.join(entries)})"


def _arrays(problem: Problem) -> str:
    D, X = ("; ".join(numbers(row).strip("()") for row in np.atleast_1d(M)) for M in (problem.D, problem.X))
    lam = f", λ = {problem.lam:.6g}" if problem.lam else ""
    return f"D = [{D}] in blocks of {np.bincount(problem.blocks).max()}, X = [{X}]{lam}"
