"""One group after rank truncation: a problem of the same form, with a dictionary A, signals B and coefficients Y.

The fit weights W, the unpenalised span, and the part of X outside the range of D have been taken out. The rows are
rotated so that A is well conditioned once each row is scaled to unit norm. That holds however small λ is, and whatever
the sizes of the atoms. `coefficients` and `dual` map a solution back to the user's problem.
"""

import numpy as np
from scipy.linalg import qr

from bgsc._arguments._precision import DOUBLE
from bgsc.reference._penalty import p_norm
from bgsc.reference._truncation._double_double import DoubleDouble, widen
from bgsc.reference._truncation._span import atom_norms, nonnegative_fit
from bgsc.reference._truncation._truncated import Truncated

LAST_PLACES = 2 * DOUBLE  # A fit this close to X, relative to each entry's terms, is exact for a neighbour of X.
NEGLIGIBLE = 1e-13  # a change in the fit that no tolerance sees, relative to what the unpenalised atoms leave of X
FAR_FROM_ZERO = 1e3  # An unpenalised coefficient that is this many times what it may change by keeps its sign anyway.
# An atom whose penalty equals the whole objective only at a fit this many times the signal is sized as if unpenalised.
MAX_FIT_RATIO = 1e12
NEARLY_FEASIBLE = 1e-3  # of ‖B‖². Up to there, taking ε from a residual's norm costs three digits of the optimum.


class Reduced:
    """Signals with different weights have different dictionaries. `parts` has the signals of each, and its A.

    Attributes:
        slopes: For each row of Y, the penalty of a coefficient of 1, without the ridge.
        origin: The best Y with no penalty. It is 0 unless there are unpenalised atoms under C ≥ 0.
        scale: ‖R₀‖, the norm of the residual there.
        outside: The part of √W ∘ X outside the range of the atoms.
        constant: What that part adds to the objective.
        max_residual: What that part leaves of ε. It is 0 in the penalised and the exact form.
        excess: ‖B‖² − ε², by which Y = 0 misses the bound. It is right even if nearly all of it cancels.
    """

    def __init__(self, truncated: Truncated, signals: np.ndarray, keeps_sign: np.ndarray | bool = False) -> None:
        """`keeps_sign` marks the rows of Y, for each signal, that may not count as signed however large they are."""
        self.truncated = truncated
        self.X = truncated.X[:, signals]
        self.roots = np.sqrt(truncated.W[:, signals])
        self.lam = truncated.problem.lam
        self.nonnegative = truncated.problem.nonnegative
        self.penalty = truncated.penalty
        lengths = 1 if truncated.penalty.D is None else p_norm(truncated.penalty.D, 2, axis=0)
        self.slopes = truncated.penalty.weights[truncated.penalty.blocks] * lengths + truncated.penalty.l1
        self.ranges = truncated.ranges(signals)
        self.origin = np.zeros((len(truncated.atoms), len(signals)), self.X.dtype)
        self.scale = p_norm(self._target(), 2)
        if truncated.is_unpenalised[truncated.atoms].any():
            self._fit_nonnegative_unpenalised(signals, np.broadcast_to(keeps_sign, self.origin.shape))

        target = self._target()
        self.outside = np.zeros_like(self.X)
        for places, each in self.ranges:
            self.outside[np.ix_(each.rows, places)] = each.outside(target[np.ix_(each.rows, places)])
        self.constant = p_norm(self.outside, 2) ** 2 / 2 if self.lam else 0.0
        self._rotate_rows(target - self.outside)
        self.max_residual, self.excess = self._bound(target)

    def _target(self) -> DoubleDouble:
        """What the signed unpenalised atoms leave of √W ∘ X."""
        target = widen(np.zeros_like(self.X))
        for places, each in self.ranges:
            target[np.ix_(each.rows, places)] = each.off_signed_span(self.X[:, places])
        return target

    def _fit_nonnegative_unpenalised(self, signals: np.ndarray, keeps_sign: np.ndarray) -> None:
        """Fit the unpenalised atoms under C ≥ 0, and project out those whose coefficients are far from 0.

        Such atoms carry a large offset of X. Letting them have either sign relaxes the problem, so if one of them ends
        below 0, the caller starts again with `keeps_sign`.
        """
        truncated = self.truncated
        unpenalised = np.flatnonzero(truncated.is_unpenalised[truncated.atoms])
        target = self._target()
        rounding = DOUBLE * p_norm(target, 2)
        changes = np.zeros((len(unpenalised), len(signals)))  # the most that each changes for a unit change in X
        for places, each in self.ranges:
            M = each.columns[:, unpenalised]
            for t in places:
                x = target[each.rows, t : t + 1]
                self.origin[unpenalised, t : t + 1] = y = nonnegative_fit(M, x, self.origin[unpenalised, t : t + 1])
                target[each.rows, t : t + 1] = x - M @ y
                used = M.high * (y.T > 0)
                changes[:, t] = p_norm(np.linalg.pinv(used / atom_norms(used)), 2, axis=1) / atom_norms(used)
        self.scale = p_norm(target, 2)

        to_fit = max(self.scale - (truncated.problem.max_residual or 0), rounding)
        is_signed = np.tile(truncated.is_signed[:, None], len(signals))
        is_signed[truncated.atoms[unpenalised]] = (
            self.origin[unpenalised] > FAR_FROM_ZERO * changes * to_fit
        ) & ~keeps_sign[unpenalised]
        self.origin[is_signed[truncated.atoms]] = 0
        self.ranges = truncated.ranges(signals, is_signed)

    def _rotate_rows(self, target: DoubleDouble) -> None:
        """Find A and B by two pivoted QR factorisations of the columns, each at the size where it has the same cost.

        The first sorts the directions by size, but leaves the rounding errors of large atoms in the weak ones. So its
        triangle is formed again in double-double. The second, of rows that are sorted, is then accurate in each row.
        """
        self.lengths = np.zeros(self.origin.shape)  # of each signal's columns
        for places, each in self.ranges:
            self.lengths[:, places] = p_norm(each.columns, 2, axis=0)[:, None]
        sizes = self.sizes(self.first_estimate(), self.origin)
        height = max(each.basis.shape[1] for _, each in self.ranges)
        self.B = np.zeros((height, self.X.shape[1]), self.X.dtype)
        self.parts = []
        self._bases = []
        for places, each in self.ranges:
            sorting, _, _ = qr(each.basis.conj().T @ each.columns.high * sizes, mode="economic", pivoting=True)
            basis = each.basis @ sorting
            graded = (widen(basis.conj().T) @ each.columns).high * sizes
            rotation, triangle, order = qr(graded, mode="economic", pivoting=True)
            coordinates = widen(basis.conj().T) @ target[np.ix_(each.rows, places)]
            self.B[: len(rotation), places] = rotation.conj().T @ coordinates.high
            A = triangle[:, np.argsort(order)] / sizes
            self.parts.append((places, np.pad(A, [(0, height - len(A)), (0, 0)])))
            self._bases.append(basis @ rotation)

    def _bound(self, target: DoubleDouble) -> tuple[float, float]:
        """`max_residual` and `excess`. Each formula is used where less cancels in it."""
        in_range = p_norm(self.B, 2) ** 2
        distance = p_norm(self.outside, 2)
        bound = min(self.truncated.problem.max_residual or 0, 2 * p_norm(target, 2))  # Any larger one says the same.
        if bound <= distance:
            return 0.0, in_range
        excess = self._squared_norm(target, less=bound)
        if excess < in_range / 2:
            return np.sqrt(in_range - excess), excess
        return np.sqrt(bound - distance) * np.sqrt(bound + distance), excess

    def _squared_norm(self, target: DoubleDouble, less: float) -> float:
        """‖target‖² − less². The roots of W were rounded, and each term is corrected for that."""
        W = np.zeros(self.X.shape)
        for places, each in self.ranges:
            W[np.ix_(each.rows, places)] = each.weights
        rounding = np.nan_to_num((widen(W) - widen(self.roots) * self.roots).high / W)
        column = DoubleDouble(np.append(target.high, less)[:, None], np.append(target.low, 0)[:, None])
        row = DoubleDouble(np.append(target.high, -less)[None].conj(), column.low.T.conj())
        return float((row @ column).high.real.item() + np.vdot(rounding, np.abs(target) ** 2))

    @property
    def zero_nearly_fits(self) -> bool:
        """Whether ε is so close to ‖B‖ that the bound must be measured from B, as ‖AY‖² − 2⟨B, AY⟩ + excess ≤ 0."""
        return bool(self.excess < NEARLY_FEASIBLE * p_norm(self.B, 2) ** 2)

    def first_estimate(self) -> float:
        """A guess at Ω: the least penalty at which a single penalised atom makes a fit as long as the residual."""
        y = self.scale / self.lengths.max(axis=1, initial=0)
        costs = self.slopes * y + self.penalty.ridge * y**2
        return float(min(costs[(costs > 0) & (costs < np.inf)], default=1))

    def sizes(self, Omega: float, Y: np.ndarray) -> np.ndarray:
        """For each row of Y, the size at which its penalty is Ω.

        An atom with a tiny penalty must not dwarf the others. So no size gives a fit more than `ratio` times as long as
        R₀, or as the longest fit in Y. The ratio is 1 under C ≥ 0, where an atom helps in one direction only. There a
        size is also at least Y, for atoms that cancel.
        """
        sizes = 1 / np.maximum(self.slopes / Omega, np.sqrt(self.penalty.ridge / Omega))
        ratio = 1 if self.nonnegative else MAX_FIT_RATIO
        longest = max(self.scale, (self.lengths * np.abs(Y)).max(initial=0)) or 1
        sizes = np.minimum(sizes, ratio * longest / self.lengths.max(axis=1))
        sizes = np.maximum(sizes, np.abs(Y).max(axis=1) * self.nonnegative)
        return np.where(sizes < np.inf, sizes, 1)

    def fit(self, Y: np.ndarray) -> np.ndarray:
        """AY."""
        AY = np.zeros_like(self.B)
        for places, A in self.parts:
            AY[:, places] = A @ Y[:, places]
        return AY

    def objective(self, Y: np.ndarray) -> float:
        """Without `constant`."""
        Omega = self.penalty.value(Y)
        return float(p_norm(self.B - self.fit(Y), 2) ** 2 / 2 + self.lam * Omega) if self.lam else Omega

    def coefficients(self, Y: np.ndarray) -> np.ndarray:
        """C, with μ below it if there is an intercept. The signed atoms fit what the others leave once rounded."""
        truncated = self.truncated
        C = np.zeros((len(truncated.is_unpenalised), Y.shape[1]), self.X.dtype)
        C[truncated.atoms] = Y
        for atoms, span in [] if self.nonnegative else truncated.spans:
            C[atoms] = span.coefficients(C[atoms[: span.rank]])
        for places, each in self.ranges:
            signed = np.ix_(each.is_signed, places)
            C[signed] = 0
            if each.signed_span.rank:
                coordinates, _ = each.signed_span.project(each.residual(self.X[:, places], C[:, places]))
                C[signed] = each.signed_span.coefficients(coordinates, NEGLIGIBLE * self.scale or np.inf)
        if not self.lam:  # An unpenalised atom that the fit does not need has only rounding errors.
            fits = np.abs(C) * atom_norms(truncated.A)[:, None] * self.roots.max(axis=0)
            C[truncated.is_unpenalised[:, None] & (fits <= NEGLIGIBLE * min(self.scale, p_norm(self.fit(Y), 2)))] = 0
        return C

    def wrong_signs(self, Y: np.ndarray) -> np.ndarray:
        """The coefficients that were counted as signed, and have come out negative. They are shaped as Y."""
        return self.coefficients(Y)[self.truncated.atoms].real < 0 if self.nonnegative else np.zeros(Y.shape, bool)

    def exact_fit(self) -> np.ndarray | None:
        """Unpenalised coefficients that reproduce each entry of X to within a few ulps, or None."""
        C = self.coefficients(self.origin)
        if self.scale > 2 * LAST_PLACES * p_norm(self.terms(C), 2) or self.wrong_signs(self.origin).any():
            return None
        norms = atom_norms(self.truncated.A)[:, None]
        largest = (np.abs(C) * norms).max(axis=0)
        # A real or imaginary part that should be 0 is only near it, from the rounding of X or of double-doubles.
        for near_zero in (DOUBLE, DOUBLE**1.5, 0):
            real, imag = (np.where(np.abs(part) * norms > near_zero * largest, part, 0) for part in (C.real, C.imag))
            clean = real + 1j * imag if np.iscomplexobj(C) else real
            if (np.abs(self.residual(clean)) <= LAST_PLACES * self.terms(clean)).all():
                return clean
        return None

    def residual(self, C: np.ndarray) -> np.ndarray:
        """√W ∘ (X − DC − 1μᵀ), however much cancels in it."""
        R = np.zeros_like(self.X)
        for places, each in self.ranges:
            R[np.ix_(each.rows, places)] = each.residual(self.X[:, places], C[:, places])
        return R

    def terms(self, C: np.ndarray) -> np.ndarray:
        """The size of what is summed in each entry of that residual."""
        return self.roots * (np.abs(self.X) + np.abs(self.truncated.A) @ np.abs(C))

    def dual(self, theta: np.ndarray) -> np.ndarray:
        """Θ, with its best extension to the directions outside the range of the atoms."""
        Theta = self.outside * (1 if self.lam else p_norm(theta, 2) / (self.max_residual or np.inf))
        for (places, each), basis in zip(self.ranges, self._bases, strict=True):
            Theta[np.ix_(each.rows, places)] += basis @ theta[: basis.shape[1], places]
        return self.roots * Theta
