"""Tighten each group's bounds, with the cheapest witnesses first, until they give a verdict."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from bgsc._arguments._partition import members
from bgsc._system._progress import progress
from bgsc.verification._proofs._bounds import Bounds, Verdict
from bgsc.verification._proofs._dictionary import Dictionary
from bgsc.verification._proofs._group import Group
from bgsc.verification._proofs._problem import RationalProblem, from_parts, to_parts
from bgsc.verification._proofs._rational import exact, float_above, floats, to_array
from bgsc.verification._proofs._reasons import infeasible_reason, reason
from bgsc.verification._proofs._repair import repair
from bgsc.verification._proofs._search._witnesses import tighten


@dataclass(frozen=True, eq=False)
class Decision:
    """A verdict, with its witnesses rounded to floats.

    Attributes:
        gap: The worst group's relative gap, or its relative excess over a constraint if that is larger. Rounded up.
        dual: Rows × signals.
        better: On a fail, feasible coefficients that do better with their best intercept, atoms × signals.
        bounds: Each group's exact bounds and witnesses. There are none if the problem is infeasible.
        infeasible: The first group for which nothing is feasible, and a dual point that shows it.
    """

    verdict: Verdict
    reason: str
    gap: float
    dual: np.ndarray = field(repr=False)
    better: np.ndarray | None = field(default=None, repr=False)
    bounds: Sequence[Bounds] = field(default=(), repr=False)
    infeasible: tuple[int, np.ndarray] | None = field(default=None, repr=False)


def decide(
    problem: RationalProblem,
    C: np.ndarray,
    tol: float,
    duals: Sequence[np.ndarray] = (),
    primals: Sequence[np.ndarray] = (),
    *,
    intercept: np.ndarray | None = None,
    enclose: bool = False,
    cone_program: bool = True,
) -> Decision:
    """Judge the float matrix C. `duals` and `primals` are float hints, which cannot make a verdict wrong.

    All are complex if the problem is. `intercept` is the answer's own μ, one per signal, and by default the best one.
    With `enclose`, carry on after the verdict until the bounds on each optimum are within `tol` of each other.
    Without `cone_program`, leave out the last and dearest source of witnesses.
    """
    dictionary = Dictionary(problem)
    X = to_array(problem.X)
    groups = members(problem.groups)
    C = to_parts(C, problem.parts)
    mu = None if intercept is None else exact(to_parts(np.reshape(intercept, (1, -1)), problem.parts))
    bounds = []
    with progress(len(groups), "group", "feasible points") as advance:
        for g, signals in enumerate(groups):
            group = Group(dictionary, X[:, signals], problem.fit_weights[:, signals])
            answer = group.with_intercept(exact(C[:, signals]), None if mu is None else mu[:, signals])
            if (feasible := repair(group, answer)) is None:
                dual = from_parts(np.zeros(X.shape), problem.parts)
                infeasible = (g, group.W * group.least_residual)
                return Decision("undecided", infeasible_reason(g, group), math.inf, dual, infeasible=infeasible)
            bounds.append(Bounds(group, answer, feasible, tol))
            advance(1)

    with progress(len(groups), "group", "exact bounds") as advance:
        for signals, group_bounds in zip(groups, bounds, strict=True):
            dual_hints = _hints(problem, duals, signals)
            primal_hints = _hints(problem, primals, signals)
            for _ in tighten(group_bounds, dual_hints, primal_hints, cone_program=cone_program):
                if group_bounds.is_final() and (not enclose or group_bounds.optimum_gap() <= group_bounds.tol):
                    break
            if group_bounds.verdict() == "fail" and not enclose:
                break
            advance(1)
    return _decision(bounds, np.argsort(np.concatenate(groups)))


def _hints(problem: RationalProblem, hints: Sequence[np.ndarray], signals: np.ndarray) -> Iterator[np.ndarray]:
    matrices = (np.reshape(hint, (-1, len(problem.groups)))[:, signals] for hint in hints)
    return (exact(to_parts(M, problem.parts)) for M in matrices if np.isfinite(M).all())


def _decision(bounds: list[Bounds], order: np.ndarray) -> Decision:
    """The whole fails if a group fails, and passes if they all pass. `order` puts the signals back in place."""
    verdicts = [group.verdict() for group in bounds]
    gaps = [_gap(group) for group in bounds]
    verdict: Verdict = "fail" if "fail" in verdicts else "undecided" if "undecided" in verdicts else "pass"
    g = int(np.argmax(gaps)) if verdict == "pass" else verdicts.index(verdict)
    problem = bounds[0].group.problem
    dual = from_parts(floats(np.hstack([group.dual.Theta for group in bounds])), problem.parts)[:, order]
    best = np.hstack([group.best for group in bounds])[: problem.D.ncols(), order]
    better = from_parts(floats(best), problem.parts) if verdict == "fail" else None
    return Decision(verdict, reason(g, bounds[g]), max(gaps), dual, better, bounds)


def _gap(bounds: Bounds) -> float:
    if bounds.uses_excluded:
        return math.inf
    return float_above(max(bounds.gap(), bounds.violation.high, bounds.negativity.high))
