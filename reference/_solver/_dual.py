"""Step 6: make any θ dual feasible, so that its value is a lower bound on the reduced problem's optimum.

A and B are the reduced dictionary and signals of `_reduced.py`. The dual's value is

    penalised form             ⟨B, θ⟩ − ½‖θ‖² − ‖F‖²/2λρ
    exact and bounded forms    ⟨B, θ⟩ − ε‖θ‖ − ‖F‖²/2ρ

θ is feasible if each block's correlations can be split among the penalty's three terms, as A_bᴴθ = L_bᴴZ + E + F:

    the block's norm takes Z, with ‖Z‖_q ≤ λw_b and 1/p + 1/q = 1;
    the ℓ1 term takes E, with |E| ≤ λτ, or only E ≤ λτ under C ≥ 0;
    the ridge takes F, which must be 0 if there is no ridge.

L_b is the identity, or the block itself under the reconstructed penalty. λ is 1 in the exact and bounded forms. A
block's gauge is the factor by which θ must be divided for such a split to exist.
"""

from typing import NamedTuple

import numpy as np

from bgsc._arguments._precision import DOUBLE
from bgsc.reference._penalty import p_norm
from bgsc.reference._solver._reduced import Reduced
from bgsc.reference._solver._splits import Term, beyond, proposed_splits, pull_inside
from bgsc.reference._truncation._span import atom_norms, least_squares

# The rounding error of a correlation, relative to the size of its terms. A correlation may exceed its limit by this
# much, and the dual's value is lowered to make up for it.
ROUNDING = 32 * DOUBLE
SMALL_LIMIT = 1e-2  # A limit below this fraction of its correlation's terms is met by moving θ.
GOOD_ENOUGH = 1e-12  # θ is not moved if the relative gap is below this already.


class DualPoint(NamedTuple):
    """A feasible θ and its value. `gauges` has each block's gauge before θ was scaled, with any ridge ignored."""

    theta: np.ndarray
    value: float
    gauges: np.ndarray


class Dual:
    """Turns estimates of θ into feasible dual points.

    Y is the best primal point so far, and `upper` is its objective. Both guide the choice of split. Unless `rough`, a
    conic solver is also asked for the splits that have no closed form.
    """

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
        self.rows = np.zeros(reduced.B.shape)  # The rounding errors of a row of A are proportional to this size.
        for places, A in reduced.parts:
            self.rows[:, places] = p_norm(A * reduced.sizes(upper / lam, Y), 2, axis=1)[:, None]

    def feasible_point(self, theta: np.ndarray) -> DualPoint:
        """A feasible point near θ: a multiple of θ, or a multiple of a slightly moved θ if that has a higher value."""
        G, terms = self._correlations(theta)
        split = self._split(G)
        point = self._scaled(theta, G, terms, *split)
        slopes = self.reduced.slopes[:, None] * (self.reduced.lam or 1)
        has_small_limit = slopes + np.sqrt(self.ridge * self.upper) < SMALL_LIMIT * terms
        if not has_small_limit.any() or point.value >= self.upper * (1 - GOOD_ENOUGH):
            return point

        # Scaling θ cannot meet a limit of 0, or a limit smaller than the solver's errors. So θ is moved instead.
        E, limits = G - split[2], np.where(has_small_limit, self.l1 + self.ridge * np.abs(self.Y), np.inf)
        theta = theta.copy()
        for places, A in self.reduced.parts:
            rows = atom_norms(self.rows[:, places[:1]].T)[:, None]
            theta[:, places] -= pull_inside(A / rows, E[:, places], limits[:, places], self.reduced.nonnegative) / rows
        G, terms = self._correlations(theta)
        moved = self._scaled(theta, G, terms, *self._split(G))
        return moved if moved.value >= point.value else point

    def _correlations(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Aᴴθ, and the size of the terms that are summed in each of its entries."""
        G, terms = np.zeros_like(self.Y), np.zeros(self.Y.shape)
        size = p_norm(theta * self.rows, 2)
        for places, A in self.reduced.parts:
            G[:, places] = A.conj().T @ theta[:, places]
            terms[:, places] = p_norm(A / atom_norms(self.rows[:, places[:1]].T)[:, None], 2, axis=0)[:, None] * size
        # Under rank truncation, an atom whose coefficient has no penalty may not fit X with its own rounding errors. So
        # a correlation of that size is allowed.
        if self.reduced.nonnegative and self.reduced.lam:
            is_truncated = self.reduced.truncated.has_no_coef_penalty[self.reduced.truncated.atoms, None]
            terms = np.maximum(terms, is_truncated * self.reduced.lengths * p_norm(theta, 2))
        return G, terms

    def _split(self, G: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Find the part LᴴZ of the correlations G that the blocks' norms take.

        Returns ‖Z‖_q/λw for each block; LᴴZ; LᴴZ again, after Z is brought within its limit; and the size of the terms
        in LᴴZ.
        """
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
        """Each block's ‖Z‖_q, LᴴZ and the size of its terms, under the reconstructed penalty.

        At p = 2 with no further term, the best Z is the shortest with LᴴZ = G. Otherwise a solver may find a better Z.
        """
        penalty, nonnegative = self.penalty, self.reduced.nonnegative
        Z, terms = {}, {}
        for b in np.flatnonzero(penalty.penalised):
            atoms = penalty.atoms[b]
            L, norms = penalty.D[:, atoms], atom_norms(penalty.D[:, atoms])
            is_within_l1 = not beyond(G[atoms], self.l1[atoms], nonnegative).any()
            Z[b] = least_squares((L / norms).conj().T, G[atoms] * (not is_within_l1) / norms[:, None])
            # If atoms are dependent, rounding leaves a part of G that no Z explains. That part is moved to the atoms
            # with an ℓ1 term.
            if self.l1[atoms].any():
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
        """The feasible multiple of θ.

        Each block's excess goes to its norm, its ℓ1 term or its ridge, whichever lowers the dual's value least.
        """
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
        # The same value, written as ‖θ‖(‖B‖ − ε) − ‖θ‖‖B‖(1 − cos) so that no digits cancel.
        signal = p_norm(reduced.B, 2)
        versine = p_norm(reduced.B / signal - theta / length, 2) ** 2 / 2
        return length * (reduced.excess / (signal + reduced.max_residual) - signal * versine)
