"""A problem → a simpler one in which a conic solver's tolerances mean the same at every scale, and the way back.

Unpenalised atoms are projected out, reconstructed blocks become orthonormal, and the weights are absorbed. The rows
are then rotated so that each has one size. Every step in which digits cancel is taken in double-double arithmetic, so
the simpler problem is right to working precision row by row, whatever the offset in X and the sizes of the atoms.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import qr

from bgsc._partition import members
from bgsc._precision import DOUBLE
from bgsc._problem import Problem
from bgsc.reference import _rank
from bgsc.reference._double_double import DoubleDouble, hstack, widen
from bgsc.reference._span import Span

LAST_PLACES = 2 * DOUBLE  # A fit this close to X, relative to each entry's terms, is exact for a neighbour of X.
NEGLIGIBLE = 1e-13  # a change in the fit that no tolerance sees, relative to the part of X outside the unpenalised span
OUT_OF_RANGE = 32  # by how many epsilons of its terms rounding may have put X outside the range of D
NEARLY_FEASIBLE = 1e-3  # of ‖B‖². Up to there, taking ε from a residual's norm costs three digits of the optimum.


class Reduced(NamedTuple):
    """One group's problem, with the fit AY + R = B and the penalty Σ_b ‖Y_b‖_p, or Σ_b ‖U_b Y_b‖_p given `bases`.

    A has full row rank but for rows of zeros, and is well conditioned once each row is scaled to unit norm.
    """

    A: np.ndarray
    B: np.ndarray
    blocks: np.ndarray
    bases: list[np.ndarray] | None
    p: float
    lam: float | None
    max_residual: float
    excess: float  # ‖B‖² − ε², by which Y = 0 misses the bound. It is right even if nearly all of it cancels.

    @property
    def zero_nearly_fits(self) -> bool:
        """Whether ε is so close to ‖B‖ that the bound must be measured from B, as ‖AY‖² − 2⟨B, AY⟩ + excess ≤ 0."""
        return bool(self.excess < NEARLY_FEASIBLE * np.vdot(self.B, self.B))


class PresolvedDictionary:
    """The part that the groups share. Off the unpenalised span, the penalised blocks' fit is `rows`·A·Y.

    Attributes:
        free_atoms, free: The unpenalised atoms, and their span.
        labels, atoms: The penalised blocks that are not zero, and the atoms of each.
        spans: Their spans, under the reconstructed penalty. Each basis takes the place of the block's atoms.
        blocks, weights: For each row of Y, its position in `labels` and its weight.
        unclear: Whether any rank was.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, D = problem, problem.D
        self.free_atoms = np.flatnonzero(problem.weights[problem.blocks] == 0)
        self.free = Span(D[:, self.free_atoms], problem._precision)

        by_label = members(problem.blocks)
        self.labels = [b for b, weight in enumerate(problem.weights) if 0 < weight < np.inf and D[:, by_label[b]].any()]
        self.atoms = [by_label[b] for b in self.labels]
        self.spans = [Span(D[:, atoms], problem._precision) for atoms in self.atoms if problem.reconstructed]
        self.unclear = any(span.unclear for span in [self.free, *self.spans])

        parts = [span.basis for span in self.spans] or [widen(D[:, atoms]) for atoms in self.atoms]
        self.blocks = np.repeat(np.arange(len(parts)), [part.high.shape[1] for part in parts])
        self.weights = problem.weights[self.labels][self.blocks]
        columns = hstack([widen(D[:, :0]), *parts])
        # These multiples of the columns have the singular values and left singular vectors of the unit atoms.
        to_unit = np.hstack([span.S for span in self.spans]) if self.spans else 1 / _rank.atom_norms(columns.high)

        projected = self.free.project(columns)[1]
        self.rank = self._penalised_rank(columns.high * to_unit)
        self.spanning = self._spanning_vectors(projected, to_unit)
        self._rotate_rows(projected)

    @property
    def spans_everything(self) -> bool:
        return self.free.rank + self.rank == len(self.problem.D)

    def cut(self) -> np.ndarray:
        """D, with the unpenalised atoms and each reconstructed block at their numerical rank."""
        D = self.problem.D.copy()
        D[:, self.free_atoms] = self.free.cut()
        for b, span in enumerate(self.spans):
            D[:, self.atoms[b]] = span.cut()
        return D

    def _penalised_rank(self, unit: np.ndarray) -> int:
        """How many directions the penalised atoms add to the unpenalised span. Only a constraint cuts any."""
        problem = self.problem
        most = min(unit.shape[1], len(unit) - self.free.rank)
        if problem.lam:
            return most
        S = np.linalg.svdvals(np.hstack([self.free.basis.high * self.free.S, unit]))
        count = np.count_nonzero(problem.D.any(axis=0) & np.isfinite(problem.weights[problem.blocks]))
        rank = _rank.numerical_rank(S, len(unit), int(count), problem._precision)
        self.unclear |= rank.unclear
        return min(max(rank.value - self.free.rank, 0), most)

    def _spanning_vectors(self, projected: DoubleDouble, to_unit: np.ndarray) -> DoubleDouble:
        """The leading left singular vectors, times their singular values. They are formed so as to stay in range."""
        if self.spans_everything:
            return widen(projected.high * to_unit)
        Vt = np.linalg.svd(projected.high * to_unit, full_matrices=False)[2]
        return projected @ (to_unit * Vt[: self.rank]).T

    def _rotate_rows(self, projected: DoubleDouble) -> None:
        """Set `rows`, `rotation` and `A`, by two pivoted QR factorisations.

        The first sorts the directions by size, but leaves the rounding errors of large atoms in the weak ones. So its
        triangle is formed again in double-double. The second, of rows that are sorted, is then accurate in each row.
        """
        joint = np.linalg.qr(np.hstack([self.free.basis.high, self.spanning.high]))[0]
        basis = joint[:, self.free.rank :][:, : self.rank]
        self.rows = basis @ qr(basis.T @ projected.high / self.weights, mode="economic", pivoting=True)[0]
        graded = (widen(self.rows.T) @ projected).high / self.weights
        self.rotation, triangle, order = qr(graded, mode="economic", pivoting=True)
        self.A = triangle[:, np.argsort(order)]

    def outside_range(self, X: DoubleDouble) -> np.ndarray:
        """The part that no block reaches, of an X that is off the unpenalised span."""
        if self.spans_everything:
            return np.zeros(X.high.shape)
        rest = (X - self.spanning @ np.linalg.lstsq(self.spanning.high, X.high, rcond=DOUBLE)[0]).high
        joint = np.hstack([self.free.basis.high, self.rows])
        for _ in range(2):  # The second removes the rounding errors of the first.
            rest = rest - joint @ (joint.T @ rest)
        return rest

    def penalised_coefficients(self, Y: np.ndarray) -> np.ndarray:
        """C, with zeros for the unpenalised atoms."""
        C = np.zeros((self.problem.D.shape[1], Y.shape[1]))
        for b, atoms in enumerate(self.atoms):
            part = (Y / self.weights[:, None])[self.blocks == b]
            C[atoms] = self.spans[b].coefficients(part) if self.spans else part
        return C


class PresolvedGroup:
    """One group's `reduced` problem, and the way back from it.

    Attributes:
        exact_fit: Unpenalised coefficients that give X to its last places, if there are any. Nothing is then left.
        target, scale: The part of X outside the unpenalised span, and its norm.
        outside, least_residual: The part of X that no block reaches, and its norm.
        constant: What that part adds to the objective.
    """

    def __init__(self, dictionary: PresolvedDictionary, X: np.ndarray) -> None:
        self.dictionary, self.X, problem = dictionary, X, dictionary.problem
        coordinates, rest = dictionary.free.project(X)
        self.exact_fit = _exact_fit(dictionary.free, X, coordinates) if dictionary.free.rank else None
        if self.exact_fit is not None or dictionary.free.rank == len(X):
            rest = widen(np.zeros(X.shape))
        self.target = rest.high
        self.scale = float(np.linalg.norm(self.target))
        self.outside = dictionary.outside_range(rest)
        self.least_residual = float(np.linalg.norm(self.outside))
        self.constant = self.least_residual**2 / 2 if problem.lam else 0.0

        B = dictionary.rotation.T @ (widen(dictionary.rows.T) @ (rest - self.outside)).high
        max_residual, excess = self._bound(rest, np.vdot(B, B))
        self.reduced = Reduced(
            A=dictionary.A,
            B=B,
            blocks=dictionary.blocks,
            bases=[span.basis.high for span in dictionary.spans] or None,
            p=problem.p,
            lam=problem.lam,
            max_residual=max_residual,
            excess=excess,
        )

    def _bound(self, target: DoubleDouble, reached: float) -> tuple[float, float]:
        """What `outside` leaves of ε, and `Reduced.excess`. `reached` is ‖B‖²."""
        bound = min(self.dictionary.problem.max_residual or 0, 2 * self.scale)  # Any larger one says the same.
        if bound <= self.least_residual:
            return 0, reached
        excess = _excess(target, bound)
        if excess < reached / 2:  # Each formula is used where less cancels in it.
            return np.sqrt(reached - excess), excess
        return np.sqrt(bound - self.least_residual) * np.sqrt(bound + self.least_residual), excess

    def feasible(self, tol: float) -> bool:
        """Whether the constraint can be met, to `tol` of what the unpenalised atoms leave, or to rounding."""
        problem = self.dictionary.problem
        excess = self.least_residual - (problem.max_residual or 0) - tol * self.scale
        if problem.lam or excess <= 0:
            return True
        A, sizes = self.reduced.A, _rank.atom_norms(self.reduced.A.T)[:, None]
        C = self.coefficients(np.linalg.lstsq(A / sizes, self.reduced.B / sizes)[0])
        precision = max(problem._precision, problem._signal_precision)
        return bool(excess <= OUT_OF_RANGE * precision * np.linalg.norm(self.terms(C)))

    def violation(self, C: np.ndarray) -> float:
        """By what part of ‖X‖ the rounded C misses the constraint. Nearly dependent atoms can need a huge C."""
        if self.reduced.lam or not self.X.any():
            return 0.0
        basis = np.hstack([self.dictionary.free.basis.high, self.dictionary.rows])
        misfit = np.linalg.norm(basis.T @ self.residual(C).high)
        return float((misfit - self.reduced.max_residual) / np.linalg.norm(self.X))

    def terms(self, C: np.ndarray) -> np.ndarray:
        """|X| + |D||C|: the size of what is summed in each entry of the residual."""
        return np.abs(self.X) + np.abs(self.dictionary.problem.D) @ np.abs(C)

    def residual(self, C: np.ndarray) -> DoubleDouble:
        return widen(self.X) - widen(self.dictionary.problem.D) @ C

    def coefficients(self, Y: np.ndarray) -> np.ndarray:
        """C. The unpenalised atoms fit what the others leave once they are rounded."""
        free, C = self.dictionary.free, self.dictionary.penalised_coefficients(Y)
        if self.exact_fit is not None:
            C[self.dictionary.free_atoms] = self.exact_fit
        elif free.rank:
            coordinates = free.project(self.residual(C))[0]
            C[self.dictionary.free_atoms] = free.coefficients(coordinates, NEGLIGIBLE * self.scale or np.inf)
        return C

    def active_unpenalised(self, C: np.ndarray, tol: float) -> np.ndarray:
        """Whether each block is unpenalised and, in some entry, fits more than the errors of X and of other blocks."""
        problem = self.dictionary.problem
        dust = tol * self.scale + LAST_PLACES * self.terms(C)
        active = np.zeros(len(problem.weights), dtype=bool)
        for label in np.flatnonzero(problem.weights == 0):
            atoms = problem.blocks == label
            active[label] = (np.abs(problem.D[:, atoms] @ C[atoms]) > dust).any()
        return active

    def dual(self, theta: np.ndarray) -> np.ndarray:
        """Θ, with its best extension to the directions that no block reaches."""
        outward = 1 if self.reduced.lam else np.linalg.norm(theta) / (self.reduced.max_residual or np.inf)
        return self.dictionary.rows @ (self.dictionary.rotation @ theta) + outward * self.outside


def _excess(X: DoubleDouble, bound: float) -> float:
    """‖X‖² − bound²."""
    row = DoubleDouble(X.high.reshape(1, -1), X.low.reshape(1, -1))
    column = DoubleDouble(row.high.T, row.low.T)
    scalar = np.array([[bound]])
    return (row @ column - widen(scalar) @ scalar).high.item()


def _exact_fit(span: Span, X: np.ndarray, coordinates: DoubleDouble) -> np.ndarray | None:
    """The least-squares coefficients, if they give X to its last places, entry by entry."""
    C = span.coefficients(coordinates)
    contributions = np.abs(C) * span.norms[:, None]
    # A coefficient that should be 0 is dust instead, from the rounding of X or from that of double-doubles.
    for dust in (DOUBLE, DOUBLE**1.5, 0):
        clean = np.where(contributions > dust * contributions.max(axis=0), C, 0)
        allowed = LAST_PLACES * (np.abs(X) + np.abs(span.D) @ np.abs(clean))
        if (np.abs(X - span.D @ clean) > (2 + len(C)) * allowed).any():  # Even the rounded residual rules it out.
            continue
        if (np.abs((widen(X) - widen(span.D) @ clean).high) <= allowed).all():
            return clean
    return None
