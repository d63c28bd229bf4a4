"""The verdict on an answer to any convex program, from bounds on the optimum and on the answer's objective."""

import threading
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from bgsc.reference._conic._clarabel import Status
from bgsc.reference._conic._cone_program import ConeProgram, compiled
from bgsc.reference._written import _values
from bgsc.reference._written._digest import digest
from bgsc.reference._written._program import Written
from bgsc.verification._certificates._certificate import DEPENDENT, Certificate, Verdict
from bgsc.verification._certificates._conic._answer import Answer
from bgsc.verification._certificates._conic._bounds import ConicBounds
from bgsc.verification._certificates._conic._excess import Excess, excess_program
from bgsc.verification._certificates._conic._own_terms import objection

REPAIRED = "The objective could not be bounded at the answer itself, so it was judged at a feasible point next to it."
MAY_BE_ZERO = " The optimum may be zero, to which no relative gap is small. Add a constant to the objective."
AGREEMENT = 0.1  # in tols, between the program as written and its cone program
LAST_DIGITS = 1e-13  # Where the optimum may be zero, an answer does not fail by what moving it so little would change.


class ConicJudge:
    """Judges any number of answers to one program, and keeps its bounds on the optimum between them.

    Args:
        written: The program whose optimum counts.
        as_given: The same program before rank truncation. Answers are measured by it.
        norms: For some constraints, by their index, the size to which the norm of their excess is relative.
    """

    def __init__(
        self, written: Written, as_given: Written | None = None, norms: dict[int, float] | None = None
    ) -> None:
        self.written = written
        self.as_given = as_given or written
        self.norms = norms or {}
        self._lock = threading.RLock()
        self._value_programs: dict[tuple[int, ...], ConeProgram] = {}
        self.program = compiled(written, written.objective, written.constraints)
        with np.errstate(all="ignore"):
            self.optimum = optimum = ConicBounds(self.program)
            while optimum.can_tighten and (optimum.primal is None or optimum.solver.last is None):
                optimum.tighten()
        self._centre, self._units, self._magnitudes = optimum.solver.sizes()

    @property
    def status(self) -> Status:
        """What the solver finds of the program. That it is infeasible or unbounded is not proved."""
        return self.optimum.solver.status

    def certify(self, places: np.ndarray, numbers: np.ndarray, tol: float) -> Certificate:
        """For the answer with z[places] = numbers. The certificate's `better` is all of a z."""
        with self._lock, np.errstate(all="ignore"):
            programs = self._value_program(places), self._excess_program
            answer = Answer(self.optimum, *programs, places, numbers, self._units[places], tol)
            answer.tighten_until_decided()
            verdict, reason = self._verdict(answer)
            if verdict != "undecided" and (disagreement := next(filter(None, self._disagreements(answer)), "")):
                verdict, reason = "undecided", disagreement
            if verdict == "pass" and answer.excess and answer.excess.upper > 0:
                verdict, reason = self._objection(answer) or (verdict, reason)
            return self._certificate(answer, verdict, reason)

    def _value_program(self, places: np.ndarray) -> ConeProgram:
        """With those places fixed, its optimum is their objective. Constraints on them alone are for the excess."""
        written, kept = self.as_given, self._kept(places)
        if kept not in self._value_programs:
            is_same = written is self.written and len(kept) == len(written.constraints) and self.program.free.all()
            constraints = [written.constraints[index] for index in kept]
            self._value_programs[kept] = self.program if is_same else compiled(written, written.objective, constraints)
        return self._value_programs[kept]

    def _kept(self, places: np.ndarray) -> tuple[int, ...]:
        """The constraints that hold some other variable. The judge's own `norms` need it only for the objective."""
        written = self.as_given
        firsts = np.cumsum([0, *(variable.size for variable in written.variables)])[:-1]
        given = {
            variable.id
            for variable, is_given in zip(written.variables, np.isin(firsts, places), strict=True)
            if is_given
        }
        others = [_ids(constraint) - given for constraint in written.constraints]
        elsewhere = _ids(written.objective).union(*(ids for index, ids in enumerate(others) if index not in self.norms))
        return tuple(index for index, ids in enumerate(others) if ids & elsewhere)

    @cached_property
    def _sizes(self) -> _values.Sizes:
        return _values.term_sizes(self.as_given, self._centre, self._magnitudes)

    @cached_property
    def _excess_program(self) -> Excess | None:
        return excess_program(self.as_given, self._sizes, self.norms) if self.as_given.constraints else None

    def _verdict(self, answer: Answer) -> tuple[Verdict, str]:
        optimum, sign = self.optimum, self.written.sign
        if answer.breaks_constraint():
            return "fail", f"A constraint is exceeded by {answer.gap():.3g} of the size of its terms."
        may_be_zero = optimum.lower <= 0 <= optimum.upper < np.inf
        hint = MAY_BE_ZERO * (may_be_zero and optimum.upper <= abs(answer.lower()) / 2)
        if answer.is_beaten() and not (may_be_zero and self._is_rounding(answer)):
            value = answer.objective() if answer.has_value() else answer.lower()
            reason = f"The objective is {sign * value:.10g}, and a feasible point has {sign * optimum.upper:.10g}."
            return "fail", reason + hint * (self.written.noun == "program")
        if answer.gap() <= answer.tol:
            return "pass", f"A conic dual point proves the answer to be within {answer.gap():.1e} of the optimum."
        if answer.is_far_outside():
            return "fail", "The answer is outside a constraint or a function's domain, and no feasible point is near."
        if self.status != "solvable":
            return "undecided", f"The {self.written.noun} seems to be {self.status}."
        if optimum.primal is None:
            return "undecided", "No point was proved feasible. Loosen the constraints, so that they leave an interior."
        own = sorted([sign * answer.lower(), sign * answer.upper()])
        best = sorted([sign * optimum.lower, sign * optimum.upper])
        return "undecided", (
            f"The objective is between {own[0]:.10g} and {own[1]:.10g}, with or without repair, and the optimum is "
            f"only known to lie between {best[0]:.10g} and {best[1]:.10g}.{hint}"
        )

    def _is_rounding(self, answer: Answer) -> bool:
        """Whether the answer's objective is no further from the optimum than its last digits could make it."""
        if (z := _point(answer.value)) is None:
            return False
        return answer.lower() - self.optimum.upper <= _values.objective_noise(self.as_given, z, LAST_DIGITS)

    def _objection(self, answer: Answer) -> tuple[Verdict, str] | None:
        """From the constraints that hold only the answer's own variables."""
        z = self._centre.copy()
        z[answer.places] = answer.numbers
        others = {*self._kept(answer.places), *self.norms}
        among = [index for index in range(len(self.as_given.constraints)) if index not in others]
        return objection(self.as_given, z, self._centre, self._magnitudes, among, answer.tol)

    def _disagreements(self, answer: Answer) -> Iterator[str]:
        """Between the program as written and the cone program, at each point that the verdict rests on."""
        written, as_given, optimum = self.written, self.as_given, self.optimum
        slack = AGREEMENT * answer.tol
        if answer.excess and (z := _point(answer.excess)) is not None:
            entrywise = [index for index in range(len(as_given.constraints)) if index not in self.norms]
            yield _values.constraint_disagrees(as_given, z, answer.excess.upper + slack, self._sizes, entrywise)
        if answer.breaks_constraint():
            return
        for bounds in filter(None, (optimum, answer.repair)):
            if (z := _point(bounds)) is not None:
                yield _values.objective_disagrees(written, z, optimum.lower, bounds.upper, slack)
                yield _values.constraint_disagrees(written, z, slack)
        if (z := _point(answer.value)) is not None:
            yield _values.objective_disagrees(as_given, z, answer.value.lower, answer.value.upper, slack)
            yield _values.constraint_disagrees(as_given, z, slack, among=self._kept(answer.places))

    def _certificate(self, answer: Answer, verdict: Verdict, reason: str) -> Certificate:
        optimum = self.optimum
        is_repaired = not (answer.has_value() or answer.breaks_constraint() or answer.is_far_outside())
        return Certificate(
            verdict=verdict,
            reason=reason,
            objective=self.written.sign * answer.objective(),
            gap=answer.gap(),
            dual=np.zeros(len(self.program.b)) if optimum.dual is None else optimum.dual.in_cone.centre.copy(),
            better=_point(optimum) if verdict == "fail" else None,
            evidence="conic",
            caveats=(*self.written.caveats, *[DEPENDENT] * answer.omits_equations(), *[REPAIRED] * is_repaired),
        )


_judges: WeakKeyDictionary[Any, tuple[bytes | None, ConicJudge]] = WeakKeyDictionary()


def kept_judge(owner: Any, written: Written, make: Callable[[], ConicJudge]) -> ConicJudge:
    """The last judge for a problem or a program is kept while that lives, and serves while its numbers stay."""
    key, (last_key, judge) = digest(written), _judges.get(owner, (None, None))
    if judge is None or key is None or key != last_key:
        judge = make()
        _judges[owner] = key, judge
    return judge


def _point(bounds: ConicBounds) -> np.ndarray | None:
    """The z of its feasible point."""
    return None if bounds.primal is None else bounds.primal.x.centre[bounds.program.z]


def _ids(term: Any) -> set[int]:
    return {variable.id for variable in term.variables()}
