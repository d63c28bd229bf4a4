"""Shrink a failure, by cutting parts out of its problem for as long as the solver fails in the same way.

Hypothesis's own shrinking takes hundreds of calls, which a solver in another process cannot afford.
"""

from collections.abc import Iterator

import numpy as np

from bgsc import ConvergenceError, InfeasibleError, Problem, fast
from bgsc.verification._certificates._cut import objective
from bgsc.verification._checker._under_test import Examinee, Fault
from bgsc.verification._generate._spec import NARROWING

MOST_CALLS = 40
TIMEOUT = "TimeoutError"  # too slow to repeat
MARGIN = 10  # a wrong answer stays this many times outside tol, so that it replays wherever it is run


def shrink(examinee: Examinee, fault: Fault, supports: frozenset[str]) -> Fault:
    calls, shrinking = MOST_CALLS, fault.kind != TIMEOUT
    while shrinking:
        shrinking = False
        for part in ("groups", "signals", "blocks", "rows", "atoms")[: 4 if supports & NARROWING else 5]:
            cuts = _cuts(fault.problem, part)
            while calls and (smaller := next(cuts, None)):
                calls, found = calls - 1, examinee.fault(smaller)
                if found and found.kind == TIMEOUT:
                    return fault
                if found and found.kind == fault.kind and _clear(found, fault, examinee.tol):
                    fault, cuts, shrinking = found, _cuts(smaller, part), True
    return fault


def excess(fault: Fault) -> float:
    """By how much a wrong answer is beaten, relatively. Infinite for other faults, and for an infeasible answer."""
    if fault.certificate is None or fault.certificate.better is None:
        return np.inf
    best = objective(fault.problem, fault.certificate.better).sum()
    return fault.certificate.objective / best - 1 if 0 < best < fault.certificate.objective else np.inf


def _clear(new: Fault, old: Fault, tol: float) -> bool:
    return excess(new) >= min(MARGIN * tol, excess(old))


def _cuts(problem: Problem, part: str) -> Iterator[Problem]:
    """The feasible problems that keep either half of the part, or all but its last or its first."""
    n, m = problem.D.shape
    X = problem.X.reshape(n, -1)
    labels = {
        "groups": problem.groups,
        "signals": np.arange(X.shape[1]),
        "blocks": problem.blocks,
        "rows": np.arange(n),
        "atoms": np.arange(m),
    }[part]
    count = labels.max() + 1
    for low, high in dict.fromkeys(
        [(0, count // 2), (count // 2, count), (0, count - 1), (1, count)] if count > 1 else []
    ):
        keep = (low <= labels) & (labels < high)
        if part == "rows":
            smaller = problem.replace(D=problem.D[keep], X=problem.X[keep])
        elif part in ("groups", "signals"):
            smaller = problem.replace(X=X[:, keep], groups=problem.groups[keep])
        else:
            blocks = problem.blocks[keep]
            smaller = problem.replace(D=problem.D[:, keep], blocks=blocks, weights=problem.weights[np.unique(blocks)])
        try:
            if problem.form != "penalised":
                fast.solve(smaller.replace(p=2), tol=1e-10, max_iter=1)
        except InfeasibleError:
            continue
        except ConvergenceError:
            pass
        yield smaller
