"""Hold `certify_program` against the known optima of known_programs.py.

python tests/support/program_survey.py [PROGRAM ...]    prints each verdict that is not the right one, and the counts
"""

import sys
import warnings
from collections import Counter

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Equality, Inequality
from joblib import Parallel, delayed
from known_programs import PROGRAMS, a
from scipy.optimize import bisect

from bgsc.verification import certify_program

SCALES = (1e-6, 1e-3, 1, 1e3, 1e6)
DISTANCES = (1e-12, 1e-10, 1e-8)  # relative
WORSE = 1e-4


class Case:
    """A point is one vector, which holds the entries of all the variables."""

    def __init__(self, name, scale):
        self.name, self.scale = name, scale
        objective, constraints, self.values = PROGRAMS[name](scale)
        self.program = cp.Problem(objective, constraints)
        self.best, self.other = (np.concatenate([np.ravel(each[i]) for each in self.values.values()]) for i in (0, 1))
        self.sizes = np.maximum(np.abs(self.best), np.abs(self.other))

    def move_to(self, point):
        parts = np.split(1.0 * point, np.cumsum([variable.size for variable in self.values]))
        for variable, part in zip(self.values, parts, strict=False):
            variable.save_value(part.reshape(variable.shape))

    def objective(self, point):
        if self.name == "partial_problem":  # CVXPY would call a solver.
            return np.sum((point - self.scale * a) ** 2) / 2 + 0.8 * self.scale * np.abs(point).sum()
        self.move_to(point)
        with warnings.catch_warnings(action="ignore"):
            return np.asarray(self.program.objective.value).real.item()

    def normal(self, constraint):
        """The gradient of its entries that are active, in units of `sizes`. It is zero if there are none."""

        def entries(point):
            self.move_to(point)
            return np.ravel(np.real(constraint.expr.value))

        changes = np.array([entries(self.best + 1e-7 * step) - entries(self.best) for step in np.diag(self.sizes)])
        return changes @ (np.abs(entries(self.best)) <= np.abs(changes).sum(axis=0))

    def directions(self):
        """Towards the other point, which crosses every active inequality and cone, and across each constraint alone."""
        yield self.other - self.best
        if any(variable.is_symmetric() or variable.is_hermitian() for variable in self.values if variable.ndim == 2):
            return
        attributes = [each for variable in self.values for each in variable.domain]
        for constraint in self.program.constraints + attributes:
            if isinstance(constraint, Equality | Inequality) and (normal := self.normal(constraint)).any():
                yield self.sizes * normal / np.linalg.norm(normal)

    def accurate_points(self, distances):
        yield "the optimum", self.best
        for number, direction in enumerate(list(self.directions())):
            for step in np.outer(distances, [1, -1]).ravel():
                yield f"{step:g} along direction {number}", self.best + step * direction

    def worse_point(self):
        optimum, step = self.objective(self.best), self.other - self.best
        share = bisect(lambda t: abs(self.objective(self.best + t * step) / optimum - 1) - WORSE, 0, 1)
        return self.best + share * step

    def certificate(self, point):
        self.move_to(point)
        return certify_program(self.program)


def outcomes(name, scale, distances=DISTANCES):
    """For each point: whether it is accurate, its verdict, and a description."""
    case = Case(name, scale)
    for label, point in [*case.accurate_points(distances), ("worse", case.worse_point())]:
        certificate = case.certificate(point)
        yield label != "worse", certificate.verdict, f"{name} at {scale:g}, {label}: {certificate.reason}"


if __name__ == "__main__":
    cases = [(name, scale) for name in sys.argv[1:] or PROGRAMS for scale in SCALES]
    counts = Counter()
    for found in Parallel(-1, return_as="generator")(delayed(lambda *c: list(outcomes(*c)))(*case) for case in cases):
        for is_accurate, verdict, description in found:
            counts["accurate" if is_accurate else "worse", verdict] += 1
            if verdict != ("pass" if is_accurate else "fail"):
                print(verdict, description, flush=True)
    print(f"{len(cases) // len(SCALES)} programs", dict(counts))
