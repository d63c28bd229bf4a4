"""Step 6: make any θ dual feasible, so that its value is a lower bound on the reduced problem's optimum.

    penalised    ⟨B, θ⟩ − ½‖θ‖² − ‖F‖²/2λρ
    otherwise    ⟨B, θ⟩ − ε‖θ‖ − ‖F‖²/2ρ

Each block's correlations must split as A_bᴴθ = L_bᴴZ + E + F, with ‖Z‖_q ≤ λw_b and |E| ≤ λτ. L_b is the identity, or
the block itself under the reconstructed penalty. Under C ≥ 0, E may have any negative size. F is 0 without a ridge.
A block's gauge is the factor by which θ must be divided for it to have such a split.
"""

from typing import NamedTuple

import numpy as np

from bgsc._arguments._precision import DOUBLE
from bgsc.reference._cut._span import atom_norms, least_squares
from bgsc.reference._penalty import p_norm
from bgsc.reference._solver._reduced import Reduced
from bgsc.reference._solver._splits import Term, beyond, proposed_splits, pull_inside

ROUNDING = 32 * DOUBLE  # of a correlation, relative to its terms. So much may be over its limit, and is paid for.
CHEAP = 1e-2  # θ is moved for the atoms whose limit is a smaller part than this of their terms,
GOOD_ENOUGH = 1e-12  # unless the gap is below this already.


class DualPoint(NamedTuple):
    """A feasible θ, and its value. `gauges` are those of the θ that it came from, as if there were no ridge."""

    theta: np.ndarray
    value: float
    gauges: np.ndarray


class Dual:
    """Y is the best point yet, of objective `upper`. They help to find a split, as a solver does unless `rough`."""

    def __init__(self, reduced: Reduced, Y: np.ndarray, upper: float, rough: bool) -> None:
        self.rough = rough
        self.reduced = reduced
        self.penalty = penalty = reduced.penalty
        self.Y = Y
        self.upper = upper
        lam = reduced.lam or 1
        self.weights = lam * penalty.weights
        self.l1 = lam * penalty.l1[:, None]
        self.ridge = lam * penalty.ridge[:, None]
        self.q = np.inf if penalty.p == 1 else 1 + 1 / (penalty.p - 1)
        self.rows = np.zeros(reduced.B.shape)  # the size of each row of A, to which its errors are relative
        for places, A in reduced.parts:
            self.rows[:, places] = p_norm(A * reduced.sizes(upper / lam, Y), 2, axis=1)[:, None]

    def feasible_point(self, theta: np.ndarray) -> DualPoint:
        G, terms = self._correlations(theta)
        split = self._split(G)
        point = self._scaled(theta, G, terms, *split)
        slopes = self.reduced.slopes[:, None] * (self.reduced.lam or 1)
        is_cheap = slopes + np.sqrt(self.ridge * self.upper) < CHEAP * terms
        if not is_cheap.any() or point.value >= self.upper * (1 - GOOD_ENOUGH):
            return point

        # No multiple of θ meets a limit of 0, or one that is smaller than the solver's errors.
        E, limits = G - split[2], np.where(is_cheap, self.l1 + self.ridge * np.abs(self.Y), np.inf)
        theta = theta.copy()
        for places, A in self.reduced.parts:
            rows = atom_norms(self.rows[:, places[:1]].T)[:, None]
            theta[:, places] -= pull_inside(A / rows, E[:, places], limits[:, places], self.reduced.nonnegative) / rows
        G, terms = self._correlations(theta)
        moved = self._scaled(theta, G, terms, *self._split(G))
        return moved if moved.value >= point.value else point

    def _correlations(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Aᴴθ, and the size of what is summed in each entry."""
        G, terms = np.zeros_like(self.Y), np.zeros(self.Y.shape)
        size = p_norm(theta * self.rows, 2)
        for places, A in self.reduced.parts:
            G[:, places] = A.conj().T @ theta[:, places]
            terms[:, places] = p_norm(A / atom_norms(self.rows[:, places[:1]].T)[:, None], 2, axis=0)[:, None] * size
        # The rank rule lets no costless atom use its own rounding errors.
        if self.reduced.nonnegative and self.reduced.lam:
            is_cut = self.reduced.cut.is_costless[self.reduced.cut.atoms, None]
            terms = np.maximum(terms, is_cut * self.reduced.lengths * p_norm(theta, 2))
        return G, terms

    def _split(self, G: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """‖Z‖_q/λw for each block, LᴴZ, the same for a Z that is within its limit, and the size of the terms in LᴴZ."""
        penalty = self.penalty
        if penalty.D is None:
            explained = beyond(G, self.l1, self.reduced.nonnegative) * penalty.penalised[penalty.blocks, None]
            norms, terms = penalty.block_norms(explained, self.q), np.zeros(G.shape)
        else:
            norms, explained, terms = self._reconstructed_split(G)
        gauges = np.where(norms == 0, 0, norms / self.weights)
        inside = explained / np.maximum(gauges, 1)[penalty.blocks, None]
        if penalty.D is None and self.q == np.inf:
            inside = explained - beyond(explained, self.weights[penalty.blocks, None], nonnegative=False)
        elif penalty.D is None and self.q != 2:  # At the optimum, the nearest point of the ball is Z − λρY.
            nearest = explained - self.ridge * self.Y
            factors = np.nan_to_num(self.weights / penalty.block_norms(nearest, self.q), posinf=0)
            inside = np.where((gauges > 1)[penalty.blocks, None], nearest * factors[penalty.blocks, None], inside)
        return gauges, explained, inside, terms

    def _reconstructed_split(self, G: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The shortest Z with LᴴZ = G is the best at p = 2 with no other term. Otherwise a solver may find a better."""
        penalty, nonnegative = self.penalty, self.reduced.nonnegative
        Z, terms = {}, {}
        for b in np.flatnonzero(penalty.penalised):
            atoms = penalty.atoms[b]
            L, norms = penalty.D[:, atoms], atom_norms(penalty.D[:, atoms])
            is_within_l1 = not beyond(G[atoms], self.l1[atoms], nonnegative).any()
            Z[b] = least_squares((L / norms).conj().T, G[atoms] * (not is_within_l1) / norms[:, None])
            if self.l1[atoms].any():  # If atoms are dependent, those with an ℓ1 term take all of G's rounding.
                rest = G[atoms] - L.conj().T @ Z[b]
                Z[b] += pull_inside(L, rest, np.broadcast_to(self.l1[atoms], rest.shape), nonnegative)
            is_best = self.q == 2 and not (nonnegative or self.l1[atoms].any() or self.ridge[atoms].any())
            if not (is_best or self.rough) and p_norm(Z[b], self.q) > self.weights[b]:
                ridge = np.sqrt(2 * self.ridge[atoms].max() * self.upper)
                terms[b] = Term(L, G[atoms], self.weights[b], self.l1[atoms], ridge)
        if terms:
            Z.update(zip(terms, proposed_splits(list(terms.values()), self.q, nonnegative), strict=False))

        norms, explained, sizes = np.zeros(len(self.weights)), np.zeros_like(G), np.zeros(G.shape)
        for b, part in Z.items():
            L = penalty.D[:, penalty.atoms[b]]
            norms[b] = p_norm(part, self.q)
            explained[penalty.atoms[b]] = L.conj().T @ part
            sizes[penalty.atoms[b]] = np.outer(p_norm(L, 2, axis=0), p_norm(part, 2, axis=0))
        return norms, explained, sizes

    def _scaled(
        self,
        theta: np.ndarray,
        G: np.ndarray,
        terms: np.ndarray,
        gauges: np.ndarray,
        explained: np.ndarray,
        inside: np.ndarray,
        more_terms: np.ndarray,
    ) -> DualPoint:
        """Each block leaves its excess to the norm, to the ℓ1 term or to the ridge, whichever loses least."""
        rounding = ROUNDING * (terms + more_terms)

        def excess(E: np.ndarray) -> np.ndarray:
            return np.abs(beyond(E, self.l1 + rounding, self.reduced.nonnegative))

        def l1_gauges(E: np.ndarray) -> np.ndarray:
            shares = np.where(excess(E) == 0, 0, excess(E) / self.l1)
            largest = np.zeros(len(gauges))
            np.maximum.at(largest, self.penalty.blocks, shares.max(axis=1))
            return 1 + largest

        gauges = np.fmin(np.maximum(gauges, l1_gauges(G - explained)), l1_gauges(G - inside))
        F = excess(G - inside)
        prices = self.penalty.block_norms(np.where(F == 0, 0, F / np.sqrt(2 * self.ridge)), 2) ** 2
        uses_ridge = prices < (gauges - 1) * self.upper
        t = 1 / gauges[~uses_ridge].max(initial=1)
        value = self._fit_value(t * theta) - t**2 * prices[uses_ridge].sum() - t * np.vdot(rounding, np.abs(self.Y))
        return DualPoint(t * theta, float(np.fmax(value, 0)), gauges)

    def _fit_value(self, theta: np.ndarray) -> float:
        """⟨B, θ⟩ − ½‖θ‖² in the penalised form, and ⟨B, θ⟩ − ε‖θ‖ in the others."""
        reduced = self.reduced
        length = p_norm(theta, 2)
        if reduced.lam:
            return np.vdot(reduced.B, theta).real - length**2 / 2
        if not (reduced.zero_nearly_fits and length):
            return np.vdot(reduced.B, theta).real - reduced.max_residual * length
        # The same, as ‖θ‖(‖B‖ − ε) − ‖θ‖‖B‖(1 − cos), in which nothing large cancels.
        signal = p_norm(reduced.B, 2)
        versine = p_norm(reduced.B / signal - theta / length, 2) ** 2 / 2
        return length * (reduced.excess / (signal + reduced.max_residual) - signal * versine)
