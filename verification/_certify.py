"""Judge anyone's coefficients, with a witness for the verdict."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from bgsc import ConvergenceError, InfeasibleError, InputError, Problem, Solution, _inputs, fast, reference
from bgsc._problem import require_problem
from bgsc.reference._representers import least_representers
from bgsc.verification._arithmetic import ROUNDING, Arithmetic, ratio

WITNESS_MARGIN = 100  # witnesses are sought this many times more accurately than the verdict needs


@dataclass(frozen=True, eq=False, kw_only=True)
class Certificate:
    """The verdict on some coefficients. It is true only on a pass.

    Attributes:
        verdict: "pass", "fail" or "undecided".
        reason: Why, in one sentence.
        objective: The objective of the coefficients, summed over groups.
        gap: The worst group's relative duality gap, or its relative excess over the constraint if that is larger.
        dual: The best dual feasible point that was found, shaped as X. It is the witness of a pass.
        better: On a fail, its witness: feasible coefficients that do better. If nothing is feasible, the closest fit.
    """

    verdict: Literal["pass", "fail", "undecided"]
    reason: str
    objective: float
    gap: float
    dual: np.ndarray = field(repr=False)
    better: np.ndarray | None = field(repr=False)

    def __bool__(self) -> bool:
        return self.verdict == "pass"


def certify(
    problem: Problem, coef: ArrayLike | Solution, *, dual: ArrayLike | None = None, tol: float = 1e-6
) -> Certificate:
    """Decide whether `coef` solves `problem` to a relative `tol` in every group.

    A pass needs a dual point whose value is within `tol` of the objective, both at `coef` and at the nearest feasible
    point. A fail needs a feasible point that is better by more than `tol`, or a constraint exceeded by more than
    tol·‖X‖. Anything else is undecided. Solvers may be called to find these witnesses, but only NumPy checks them.

    Args:
        problem: In any form, with any p.
        coef: Atoms × signals, or a `Solution`.
        dual: A dual point to try first, shaped as X. It saves time, and cannot make a wrong answer pass.
        tol: The relative duality gap to allow.
    """
    require_problem(problem)
    if isinstance(coef, Solution):
        dual = coef.dual if dual is None else dual
        coef = coef.coef
    C = _inputs.coefficients("coef", coef, problem.D, problem.X)
    hint = None if dual is None else _inputs.shaped("dual", dual, problem.X.shape, "as X has")
    with np.errstate(over="ignore", invalid="ignore"):  # an overflow ends as inf or NaN, and neither passes
        trial = Trial(Arithmetic(problem), C, _inputs.tolerance(tol))
        if hint is not None:
            trial.hear_dual(hint)
        if problem.form == "penalised" and trial.undecided().any():
            trial.hear_dual(trial.arithmetic.X - trial.arithmetic.D @ C)
        for solver in (fast, reference):
            if trial.undecided().any():
                trial.hear_solver(solver.solve)
        return trial.certificate()


class Trial:
    """The evidence on one answer: for each group, the highest dual bound and the lowest feasible objective so far."""

    def __init__(self, arithmetic: Arithmetic, C: np.ndarray, tol: float) -> None:
        self.arithmetic, self.tol = arithmetic, tol
        self.value, self.floor = arithmetic.objective(C), arithmetic.floor(C)
        self.violation = arithmetic.violation(C)
        self.legible = arithmetic.blur(C) <= tol * arithmetic.size
        self.better, self.repaired = arithmetic.repair(C)
        self.upper = self.repaired.copy()
        self.Theta, self.lower = np.zeros(arithmetic.X.shape), np.zeros(len(self.value))

    def hear_dual(self, Theta: np.ndarray) -> None:
        Theta, lower = self.arithmetic.lower_bound(Theta, least_representers)
        higher = (lower > self.lower) & np.isfinite(lower)
        self.Theta = np.where(higher[self.arithmetic.groups], Theta, self.Theta)
        self.lower = np.where(higher, lower, self.lower)

    def hear_primal(self, C: np.ndarray) -> None:
        C, upper = self.arithmetic.repair(C)
        lower = upper < np.nan_to_num(self.upper, nan=np.inf, posinf=np.inf)
        self.better = np.where(lower[self.arithmetic.groups], C, self.better)
        self.upper = np.where(lower, upper, self.upper)

    def hear_solver(self, solve: Callable[..., Solution]) -> None:
        """Ask a solver for witnesses on the undecided groups."""
        problem, signals = self.arithmetic.problem, self.undecided()[self.arithmetic.groups]
        part = problem.replace(X=self.arithmetic.X[:, signals], groups=problem.groups[signals])
        try:
            solution = solve(part, tol=self.tol / WITNESS_MARGIN)
        except ConvergenceError as error:
            solution = error.solution
        except (InputError, InfeasibleError):  # not its p, past its size, or out of reach at this accuracy
            return
        C, Theta = self.better.copy(), np.zeros(self.Theta.shape)
        C[:, signals], Theta[:, signals] = solution.coef, solution.dual
        self.hear_primal(C)
        if self.undecided().any():
            self.hear_dual(Theta)
        if self.undecided().any():
            self.hear_dual(self.arithmetic.trimmed(Theta, least_representers))

    def gaps(self) -> np.ndarray:
        highest = np.maximum(self.value, self.repaired)
        excess = np.maximum(highest - self.lower, self.lower - self.value) - self.floor
        gaps = np.maximum(ratio(np.maximum(excess, 0), highest), ratio(self.violation, self.arithmetic.size))
        # No objective is below zero, whatever it would cost to repair the rounding errors of the fit.
        costless = (self.value == 0) & (self.violation <= ROUNDING * self.arithmetic.size)
        return np.where(costless, 0, np.where(np.isfinite(highest) & np.isfinite(gaps), gaps, np.inf))

    def infeasible(self) -> np.ndarray:
        return self.violation > self.tol * self.arithmetic.size

    def beaten(self) -> np.ndarray:
        return (self.value * (1 - self.tol) > self.upper + self.floor) | np.isinf(self.value)

    def undecided(self) -> np.ndarray:
        """The groups for which more evidence could change the verdict: none, once one group has failed."""
        failed = (self.infeasible() | self.beaten()).any()
        return ~((self.gaps() <= self.tol) & self.legible) & ~failed

    def certificate(self) -> Certificate:
        verdict, reason = self._verdict()
        tail = self.arithmetic.problem.X.shape[1:]
        return Certificate(
            verdict=verdict,
            reason=reason,
            objective=float(self.value.sum()),
            gap=float(self.gaps().max()),
            dual=self.Theta.reshape(-1, *tail),
            better=self.better.reshape(-1, *tail) if verdict == "fail" else None,
        )

    def _verdict(self) -> tuple[Literal["pass", "fail", "undecided"], str]:
        if (groups := self.infeasible()).any():
            g = groups.argmax()
            return "fail", f"In group {g} the residual exceeds its bound by {self.violation[g]:.3g}."
        if (groups := self.beaten()).any():
            g = groups.argmax()
            cause = " It uses an excluded block, or overflows." if np.isinf(self.value[g]) else ""
            return "fail", (
                f"In group {g} the objective is {self.value[g]:.10g}, "
                f"and a feasible point has {self.upper[g]:.10g}.{cause}"
            )
        if not (groups := self.undecided()).any():
            return "pass", f"A dual point proves every group to be within {self.gaps().max():.1e} of its optimum."
        g = groups.argmax()
        if not self.legible[g]:
            return "undecided", f"In group {g} the terms of DC cancel, beyond what double precision can check."
        return "undecided", (
            f"In group {g} the objective is {self.value[g]:.10g}, or {self.repaired[g]:.10g} once made feasible, "
            f"and the optimum is only known to lie between {self.lower[g]:.10g} and {self.upper[g]:.10g}."
        )
