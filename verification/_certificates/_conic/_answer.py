"""Bounds on one answer to a variant: its objective, its excess over the constraints, and its repair."""

from functools import cached_property

import numpy as np

from bgsc.reference._conic._cone_program import ConeProgram
from bgsc.verification._certificates._arithmetic._balls import INFLATION
from bgsc.verification._certificates._conic._bounds import ConicBounds, objective, upper_end

# The repair minimises the objective plus this many times the optimum, per relative distance from the answer. That is
# an exact penalty: it finds the nearest feasible point, and the best values of the other variables there.
DISTANCE_PRICE = 1e3
NEGLIGIBLE_WIDTH = 1e-3  # in tols: bounds that are as close as this are not worth tightening


class Answer:
    """The coefficients C, against bounds on the optimum. `value` bounds their objective, and `excess` their excess.

    C and the intercept `mu` are laid out as in the cone program. If `mu` is None, it is left to be the best.
    """

    def __init__(
        self,
        optimum: ConicBounds,
        value_program: ConeProgram,
        excess_program: ConeProgram | None,
        C: np.ndarray,
        mu: np.ndarray | None,
        coef_size: float,
        tol: float,
    ) -> None:
        self.optimum = optimum
        self.C = C
        self.mu = mu
        self.tol = tol
        self.coef_norm = coef_size * np.sqrt(C.size)
        self.value = self._at(value_program)
        self.excess = None if excess_program is None else self._at(excess_program)
        while self.excess and self.excess.can_tighten and self.excess.lower <= tol < self.excess.upper:
            self.excess.tighten()
        while self.value.can_tighten and not self.has_value():
            self.value.tighten()

    def tighten_until_decided(self) -> None:
        """The bounds that are furthest apart come first."""
        while not (self.breaks_constraint() or self.is_beaten() or self.gap() <= self.tol):
            is_open = [bounds for bounds in self._all_bounds() if bounds.can_tighten]
            widest = max(is_open, key=_width, default=None)
            if widest is None or _width(widest) < NEGLIGIBLE_WIDTH * self.tol:
                return
            widest.tighten()

    def breaks_constraint(self) -> bool:
        return self.excess is not None and self.excess.lower > self.tol

    def is_beaten(self) -> bool:
        """Whether a feasible point is better by more than tol."""
        return _relative(self.lower(), self.optimum.upper) / INFLATION > self.tol and self.optimum.upper < np.inf

    def gap(self) -> float:
        """The relative width of an interval that holds the optimum, the answer's objective and its repair's."""
        if self.excess and self.breaks_constraint():
            return self.excess.lower
        lowest, highest = min(self.optimum.lower, self.lower()), max(self.optimum.lower, self.upper())
        gap = _relative(highest, lowest) * INFLATION
        return max(gap, self.excess.upper if self.excess else 0) if self.lower() > -np.inf else np.inf

    def has_value(self) -> bool:
        """It has none if it is just outside the objective's domain, or a constraint with variables of its own."""
        return self.value.upper < np.inf

    def lower(self) -> float:
        """A bound on its objective. If it has none, on that of every feasible point that is as near as its repair."""
        if self.has_value() or self._repair is None or self._repair.primal is None:
            return self.value.lower
        price = self._repair.program.c[-1] * upper_end(self._repair.primal.x[-1:]) * INFLATION
        return float(np.nextafter(self._repair.lower - price, -np.inf))

    def upper(self) -> float:
        """A bound on its objective and on that of its repair. It is infinite if the repair is further than √tol."""
        if self._repair is None:
            return self.value.upper
        repaired = self._repair.primal
        if repaired is None or not upper_end(repaired.x[-1:]) <= np.sqrt(self.tol) * self.coef_norm:
            return np.inf
        if not self.has_value():
            return self._repair.upper  # with the price of the distance, which therefore has to be tiny
        return max(self.value.upper, upper_end(objective(self.optimum.program, repaired.x[:-1])))

    def objective(self) -> float:
        """An estimate. Bounds that are far apart may be enough for a verdict, so they are tightened first."""
        while self.value.can_tighten and self.has_value() and _width(self.value) > self.tol / 10:
            self.value.tighten()
        if self.has_value():
            return (self.value.upper + max(self.value.lower, self.value.upper - self.tol * abs(self.value.upper))) / 2
        return self.upper()

    def is_cut(self) -> bool:
        """Whether any bound that the verdict uses takes equations to be dependent."""
        used = [self.excess] if self.breaks_constraint() else [*self._all_bounds(), self.excess]
        return any(bounds.is_cut for bounds in used if bounds)

    def _all_bounds(self) -> list[ConicBounds]:
        return [bounds for bounds in (self.optimum, self.value, vars(self).get("_repair")) if bounds]

    @cached_property
    def _repair(self) -> ConicBounds | None:
        """None if the answer is proved feasible, or is wrong anyway. The last entry of its x is the distance."""
        is_feasible = self.has_value() and (self.excess is None or self.excess.upper == 0)
        if is_feasible or self.breaks_constraint():
            return None
        weight = DISTANCE_PRICE * self.optimum.solver.units.objective / self.coef_norm
        # Without a value of its own, the answer is judged by its repair, which must then not mend its intercept.
        program = self.optimum.program if self.has_value() else self._at_intercept(self.optimum.program)
        return ConicBounds(program.with_distance(self.C, weight))

    def _at(self, program: ConeProgram) -> ConicBounds:
        return ConicBounds(self._at_intercept(program).fixing(program.coef, self.C))

    def _at_intercept(self, program: ConeProgram) -> ConeProgram:
        return program if self.mu is None else program.fixing(program.others[0], self.mu)


def _width(bounds: ConicBounds) -> float:
    return _relative(bounds.upper, bounds.lower)


def _relative(high: float, low: float) -> float:
    """high − low, as a part of the larger in size. It is 0 if that is not positive."""
    if high <= low:
        return 0.0
    return (high - low) / max(abs(high), abs(low)) if high - low < np.inf else np.inf
