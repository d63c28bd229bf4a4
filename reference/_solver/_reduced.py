"""One group after the rank rule: the same form, with a dictionary A, signals B and coefficients Y, and the way back.

The weights W and the unpenalised span are gone, and so is what no atom reaches. The rows are rotated so that A is well
conditioned once each row is scaled to unit norm. That holds however small λ is, and whatever the sizes of the atoms.
"""

import numpy as np
from scipy.linalg import qr

from bgsc._arguments._precision import DOUBLE
from bgsc.reference._cut._cut import Cut
from bgsc.reference._cut._double_double import DoubleDouble, widen
from bgsc.reference._cut._span import atom_norms, nonnegative_fit
from bgsc.reference._penalty import p_norm

LAST_PLACES = 2 * DOUBLE  # A fit this close to X, relative to each entry's terms, is exact for a neighbour of X.
NEGLIGIBLE = 1e-13  # a change in the fit that no tolerance sees, relative to what the unpenalised atoms leave of X
FAR_FROM_ZERO = 1e3  # An unpenalised coefficient that is this many times what it may change by keeps its sign anyway.
MAX_REACH = 1e12  # An atom that could fit this many times the signal for the whole objective is as good as free.
NEARLY_FEASIBLE = 1e-3  # of ‖B‖². Up to there, taking ε from a residual's norm costs three digits of the optimum.


class Reduced:
    """Signals with different weights have different dictionaries. `parts` has the signals of each, and its A.

    Attributes:
        slopes: What a coefficient of 1 costs each row of Y, without the ridge.
        origin: The best Y that costs nothing. It is 0 unless there are unpenalised atoms under C ≥ 0.
        scale: ‖R₀‖, the norm of the residual there.
        outside: The part of √W ∘ X that no atom reaches.
        constant: What that part adds to the objective.
        max_residual: What that part leaves of ε. It is 0 in the penalised and the exact form.
        excess: ‖B‖² − ε², by which Y = 0 misses the bound. It is right even if nearly all of it cancels.
    """

    def __init__(self, cut: Cut, signals: np.ndarray, keeps_sign: np.ndarray | bool = False) -> None:
        """`keeps_sign` marks the rows of Y, for each signal, that may not count as signed however large they are."""
        self.cut = cut
        self.X = cut.X[:, signals]
        self.roots = np.sqrt(cut.W[:, signals])
        self.lam = cut.problem.lam
        self.nonnegative = cut.problem.nonnegative
        self.penalty = cut.penalty
        lengths = 1 if cut.penalty.D is None else p_norm(cut.penalty.D, 2, axis=0)
        self.slopes = cut.penalty.weights[cut.penalty.blocks] * lengths + cut.penalty.l1
        self.ranges = cut.ranges(signals)
        self.origin = np.zeros((len(cut.atoms), len(signals)), self.X.dtype)
        self.scale = p_norm(self._target(), 2)
        if cut.is_free[cut.atoms].any():
            self._fit_nonnegative_free_atoms(signals, np.broadcast_to(keeps_sign, self.origin.shape))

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
            target[np.ix_(each.rows, places)] = each.off_free_span(self.X[:, places])
        return target

    def _fit_nonnegative_free_atoms(self, signals: np.ndarray, keeps_sign: np.ndarray) -> None:
        """Those that carry an offset are far from their bound, so they count as signed, and the offset goes.

        That relaxes the problem. If one of them then ends below 0, the caller starts again with `keeps_sign`.
        """
        cut = self.cut
        free = np.flatnonzero(cut.is_free[cut.atoms])
        target = self._target()
        rounding = DOUBLE * p_norm(target, 2)
        changes = np.zeros((len(free), len(signals)))  # the most that each changes for a unit change in X
        for places, each in self.ranges:
            M = each.columns[:, free]
            for t in places:
                x = target[each.rows, t : t + 1]
                self.origin[free, t : t + 1] = y = nonnegative_fit(M, x, self.origin[free, t : t + 1])
                target[each.rows, t : t + 1] = x - M @ y
                used = M.high * (y.T > 0)
                changes[:, t] = p_norm(np.linalg.pinv(used / atom_norms(used)), 2, axis=1) / atom_norms(used)
        self.scale = p_norm(target, 2)

        to_fit = max(self.scale - (cut.problem.max_residual or 0), rounding)
        is_signed = np.tile(cut.is_signed[:, None], len(signals))
        is_signed[cut.atoms[free]] = (self.origin[free] > FAR_FROM_ZERO * changes * to_fit) & ~keeps_sign[free]
        self.origin[is_signed[cut.atoms]] = 0
        self.ranges = cut.ranges(signals, is_signed)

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
        reached = p_norm(self.B, 2) ** 2
        distance = p_norm(self.outside, 2)
        bound = min(self.cut.problem.max_residual or 0, 2 * p_norm(target, 2))  # Any larger one says the same.
        if bound <= distance:
            return 0.0, reached
        excess = self._squared_norm(target, less=bound)
        if excess < reached / 2:
            return np.sqrt(reached - excess), excess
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
        """Of Ω: the least that it would cost one penalised atom to make a fit as long as the residual."""
        y = self.scale / self.lengths.max(axis=1, initial=0)
        costs = self.slopes * y + self.penalty.ridge * y**2
        return float(min(costs[(costs > 0) & (costs < np.inf)], default=1))

    def sizes(self, Omega: float, Y: np.ndarray) -> np.ndarray:
        """For each row of Y, the size at which it costs Ω.

        A cheap atom must not hide the others. So no size gives a fit that is `reach` times as long as R₀, or as the
        longest in Y. That is 1 under C ≥ 0, where an atom helps in one direction only. There a size is
        also at least Y, for atoms that cancel.
        """
        sizes = 1 / np.maximum(self.slopes / Omega, np.sqrt(self.penalty.ridge / Omega))
        reach = 1 if self.nonnegative else MAX_REACH
        longest = max(self.scale, (self.lengths * np.abs(Y)).max(initial=0)) or 1
        sizes = np.minimum(sizes, reach * longest / self.lengths.max(axis=1))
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
        cut = self.cut
        C = np.zeros((len(cut.is_free), Y.shape[1]), self.X.dtype)
        C[cut.atoms] = Y
        for atoms, span in [] if self.nonnegative else cut.spans:
            C[atoms] = span.coefficients(C[atoms[: span.rank]])
        for places, each in self.ranges:
            signed = np.ix_(each.is_signed, places)
            C[signed] = 0
            if each.free.rank:
                coordinates, _ = each.free.project(each.residual(self.X[:, places], C[:, places]))
                C[signed] = each.free.coefficients(coordinates, NEGLIGIBLE * self.scale or np.inf)
        if not self.lam:  # An unpenalised atom that the fit does not need has only rounding errors.
            fits = np.abs(C) * atom_norms(cut.A)[:, None] * self.roots.max(axis=0)
            C[cut.is_free[:, None] & (fits <= NEGLIGIBLE * min(self.scale, p_norm(self.fit(Y), 2)))] = 0
        return C

    def wrong_signs(self, Y: np.ndarray) -> np.ndarray:
        """The coefficients that were counted as signed, and have come out negative. They are shaped as Y."""
        return self.coefficients(Y)[self.cut.atoms].real < 0 if self.nonnegative else np.zeros(Y.shape, bool)

    def exact_fit(self) -> np.ndarray | None:
        """Unpenalised coefficients that give X to its last places, entry by entry, if there are any."""
        C = self.coefficients(self.origin)
        if self.scale > 2 * LAST_PLACES * p_norm(self.terms(C), 2) or self.wrong_signs(self.origin).any():
            return None
        norms = atom_norms(self.cut.A)[:, None]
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
        return self.roots * (np.abs(self.X) + np.abs(self.cut.A) @ np.abs(C))

    def dual(self, theta: np.ndarray) -> np.ndarray:
        """Θ, with its best extension to the directions that no atom reaches."""
        Theta = self.outside * (1 if self.lam else p_norm(theta, 2) / (self.max_residual or np.inf))
        for (places, each), basis in zip(self.ranges, self._bases, strict=True):
            Theta[np.ix_(each.rows, places)] += basis @ theta[: basis.shape[1], places]
        return self.roots * Theta
