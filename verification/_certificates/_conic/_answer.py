"""Bounds on one answer to a convex program: its objective, its excess over the constraints, and its repair."""

from functools import cached_property

import numpy as np

from bgsc.reference._conic._cone_program import ConeProgram
from bgsc.verification._certificates._arithmetic._balls import INFLATION
from bgsc.verification._certificates._conic._bounds import ConicBounds, bounds_at, objective, upper_end
from bgsc.verification._certificates._conic._excess import Excess

# The repair minimises the objective plus this many times the optimum for each unit of distance from the answer. That is
# an exact penalty: it finds the nearest feasible point, and the best values of the other variables there.
DISTANCE_WEIGHT = 1e3
NEGLIGIBLE_WIDTH = 1e-3  # in tols: bounds that are as close as this are not worth tightening


class Answer:
    """The `numbers` at some `places` of z, against bounds on the optimum. The other places take their best values.

    Distances are in `units`: for each place, a step that changes the objective or a constraint by about its own size.

    Attributes:
        value: Bounds on its objective. It has none if it is outside a domain, or a constraint on other variables too.
        excess: Bounds on its excess over the constraints, if there are any. That is not measured outside a domain.
    """

    def __init__(
        self,
        optimum: ConicBounds,
        value_program: ConeProgram,
        excess: Excess | None,
        places: np.ndarray,
        numbers: np.ndarray,
        units: np.ndarray,
        tol: float,
    ) -> None:
        self.optimum = optimum
        self.places, self.numbers, self.units = places, numbers, units
        self.tol = tol
        self.value = bounds_at(value_program, value_program.z[places], numbers)
        self.excess = bounds = excess and bounds_at(excess.program, excess.program.z[places], numbers)
        self._has_finite_excess = excess is None or excess.is_finite
        self._has_given_sizes = excess is not None and excess.has_norms
        while bounds and bounds.can_tighten and (bounds.lower <= tol < bounds.upper or not self.is_measured()):
            bounds.tighten()
        while self.value.can_tighten and not (self.has_value() or self.breaks_constraint()):
            self.value.tighten()

    def tighten_until_decided(self) -> None:
        """The bounds that are furthest apart come first."""
        while not (self.breaks_constraint() or self.is_beaten() or self.gap() <= self.tol or self.is_far_outside()):
            is_open = [bounds for bounds in self._all_bounds() if bounds.can_tighten]
            widest = max(is_open, key=_width, default=None)
            if widest is None or _width(widest) < NEGLIGIBLE_WIDTH * self.tol:
                return
            widest.tighten()

    def has_value(self) -> bool:
        return self.value.upper < np.inf

    def is_measured(self) -> bool:
        return self._has_finite_excess or bool(self.excess and self.excess.upper < np.inf)

    def breaks_constraint(self) -> bool:
        return self.excess is not None and self.tol < self.excess.lower and self.is_measured()

    def is_far_outside(self) -> bool:
        """Whether it is proved to be outside a domain, and further than tol from every feasible point."""
        return self.distance is not None and self.distance.lower > self.tol * np.sqrt(len(self.places))

    def is_beaten(self) -> bool:
        """Whether a feasible point is better by more than tol."""
        return _relative(self.lower(), self.optimum.upper) / INFLATION > self.tol and self.optimum.upper < np.inf

    def gap(self) -> float:
        """The relative width of an interval that holds the optimum, the answer's objective and its repair's."""
        if self.excess and self.breaks_constraint():
            return self.excess.lower
        lowest = min(self.optimum.lower, self.value.lower if self.has_value() else np.inf)
        gap = _relative(max(self.optimum.lower, self.upper()), lowest) * INFLATION
        excess = self.excess.upper if self.excess else 0
        # A step of so many units changes no constraint by a much larger part of its size, unless that size was given.
        return max(gap, excess if self._has_given_sizes and self.is_measured() else min(excess, self._to_repair()))

    def _to_repair(self) -> float:
        repaired = self.repair and self.repair.primal
        return upper_end(repaired.x[-1:]) if repaired else np.inf

    def lower(self) -> float:
        """A bound on its objective. If it has none, on that of every feasible point that is as near as its repair."""
        if self.has_value():
            return self.value.lower
        if self.repair is None or self.repair.primal is None:
            return -np.inf
        distance_term = self.repair.program.c[-1] * self._to_repair() * INFLATION
        return float(np.nextafter(self.repair.lower - distance_term, -np.inf))

    def upper(self) -> float:
        """A bound on its objective and on that of its repair, which must be near.

        Near is within √tol for each number. If the repair stands in for the answer's own value or excess, it is tol.
        """
        if self.repair is None:
            return self.value.upper
        repaired = self.repair.primal
        near = np.sqrt(self.tol * len(self.places)) if self.has_value() and self.is_measured() else self.tol
        if repaired is None or not self._to_repair() <= near:
            return np.inf
        upper = upper_end(objective(self.optimum.program, repaired.x[:-1]))
        return max(self.value.upper, upper) if self.has_value() else upper

    def objective(self) -> float:
        """An estimate. Bounds that are far apart may be enough for a verdict, so they are tightened first."""
        while self.value.can_tighten and _width(self.value) > self.tol / 10:
            self.value.tighten()
        if self.has_value():
            return (self.value.upper + max(self.value.lower, self.value.upper - self.tol * abs(self.value.upper))) / 2
        return self.upper()

    def omits_equations(self) -> bool:
        """Whether any bound that the verdict uses takes equations to be dependent."""
        used = [self.excess] if self.breaks_constraint() else [*self._all_bounds(), self.excess]
        return any(bounds.omits_equations for bounds in used if bounds)

    @cached_property
    def repair(self) -> ConicBounds | None:
        """None if the answer is proved feasible, or is wrong anyway. The last entry of its x is the distance."""
        is_feasible = self.has_value() and (self.excess is None or self.excess.upper == 0)
        if is_feasible or self.breaks_constraint():
            return None
        program, distance_term = self.optimum.program, DISTANCE_WEIGHT * self.optimum.solver.units.objective
        entries, inside = program.z[self.places], None
        if best := self.optimum.primal:  # Its distance is overstated, so that it is no repair by itself.
            inside = np.append(
                best.x.centre, 1 + 2 * np.linalg.norm((best.x.centre[entries] - self.numbers) / self.units)
            )
        return ConicBounds(program.with_distance(entries, self.numbers, self.units, distance_term), inside=inside)

    @cached_property
    def distance(self) -> ConicBounds | None:
        """To the feasible points, relative to the answer's own numbers if they are larger than the units.

        It is None unless nothing else can say how far the answer is outside.
        """
        if self.is_measured() and (self.has_value() or self.value.program.free[self.value.program.z].any()):
            return None
        program, sizes = self.optimum.program.without_objective(), np.fmax(self.units, np.abs(self.numbers))
        return ConicBounds(program.with_distance(program.z[self.places], self.numbers, sizes, 1.0))

    def _all_bounds(self) -> list[ConicBounds]:
        every = self.optimum, self.value, vars(self).get("repair"), vars(self).get("distance")
        return [bounds for bounds in every if bounds]


def _width(bounds: ConicBounds) -> float:
    return _relative(bounds.upper, bounds.lower)


def _relative(high: float, low: float) -> float:
    """high − low, as a part of the larger in size. It is 0 if that is not positive."""
    if high <= low:
        return 0.0
    return (high - low) / max(abs(high), abs(low)) if high - low < np.inf else np.inf
