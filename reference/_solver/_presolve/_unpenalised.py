"""Project out the unpenalised atoms. On the way back they fit what the others leave."""

import numpy as np

from bgsc._precision import DOUBLE
from bgsc._problem import Problem
from bgsc.reference._solver._presolve._double_double import DoubleDouble, widen
from bgsc.reference._solver._presolve._span import Span

LAST_PLACES = 2 * DOUBLE  # A fit this close to X, relative to each entry's terms, is exact for a neighbour of X.
NEGLIGIBLE = 1e-13  # a change in the fit that no tolerance sees, relative to the part of X outside the unpenalised span


class Unpenalised(Span):
    """The span of the unpenalised `atoms`."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.atoms = np.flatnonzero(problem.weights[problem.blocks] == 0)
        super().__init__(problem.D[:, self.atoms], problem._precision)

    def remove_from(self, X: np.ndarray) -> tuple[DoubleDouble, np.ndarray | None]:
        """The part of X outside the span, and coefficients that give X to its last places, if there are any."""
        coordinates, rest = self.project(X)
        exact_fit = self._exact_fit(X, coordinates) if self.rank else None
        if exact_fit is not None or self.rank == len(X):
            rest = widen(np.zeros(X.shape))
        return rest, exact_fit

    def least_squares(self, R: DoubleDouble, scale: float) -> np.ndarray:
        """The coefficients that fit R best. `scale` is the norm of the part of X outside the span."""
        coordinates, _ = self.project(R)
        return self.coefficients(coordinates, NEGLIGIBLE * scale or np.inf)

    def active(self, C: np.ndarray, errors: np.ndarray) -> np.ndarray:
        """Whether each block is unpenalised and fits more than `errors` in some entry."""
        problem = self.problem
        active = np.zeros(len(problem.weights), dtype=bool)
        for label in np.flatnonzero(problem.weights == 0):
            atoms = problem.blocks == label
            active[label] = (np.abs(problem.D[:, atoms] @ C[atoms]) > errors).any()
        return active

    def _exact_fit(self, X: np.ndarray, coordinates: DoubleDouble) -> np.ndarray | None:
        """The least-squares coefficients, if they give X to its last places, entry by entry."""
        C = self.coefficients(coordinates)
        contributions = np.abs(C) * self.norms[:, None]
        # A coefficient that should be 0 is only near it, from the rounding of X or from that of double-doubles.
        for near_zero in (DOUBLE, DOUBLE**1.5, 0):
            clean = np.where(contributions > near_zero * contributions.max(axis=0), C, 0)
            allowed = LAST_PLACES * (np.abs(X) + np.abs(self.D) @ np.abs(clean))
            if (np.abs(X - self.D @ clean) > (2 + len(C)) * allowed).any():  # Even the rounded residual rules it out.
                continue
            if (np.abs((widen(X) - widen(self.D) @ clean).high) <= allowed).all():
                return clean
        return None
