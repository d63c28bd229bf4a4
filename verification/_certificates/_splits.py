"""The penalty's dual constraints on Θ. Each block's correlations must split as D_bᵀΘ = L_bᵀZ + E + F.

L_b is the identity, or D_b under the reconstructed penalty. Each part belongs to one term of the penalty:

- Z to the block norm. It needs ‖Z‖_q ≤ λw_b, where 1/p + 1/q = 1.
- E to the ℓ1 term. It needs |E| ≤ λτ, or only E ≤ λτ under C ≥ 0.
- F to the ridge. Any F is feasible, and lowers the dual value by ‖F‖²/2λρ_b.

A block's score is the least λ for which a split is within those limits. Any split gives a true bound, so several are
tried, and it does not matter how they were found.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from bgsc._arguments._partition import members
from bgsc.reference._solver._splits import Term, proposed_splits
from bgsc.verification._certificates._arithmetic._balls import Ball, product
from bgsc.verification._certificates._arithmetic._norms import Groups, down, ratio, starts_of, up
from bgsc.verification._certificates._arithmetic._spans import Subspace, TruncatedBlock
from bgsc.verification._certificates._truncation import Pattern, TruncatedProblem

NEARLY_ACTIVE = 1e-7  # Under C ≥ 0, a correlation whose cosine is no further below 0 than this counts as 0.
TINY_LIMIT = 1e-8  # of the terms of a correlation. A smaller limit may be below their errors, and is taken to be 0.
GOOD_ENOUGH = 1e-12  # A split that loses a smaller part of the objective is not improved on.


class Split(NamedTuple):
    """Upper bounds on ‖Z‖_q, blocks × groups, and on the size of each entry of E + F, or 0 if there is none."""

    norms: np.ndarray
    rest: np.ndarray | None


class Scores(NamedTuple):
    """Upper bounds on the score and on ‖F‖²/ρ, blocks × groups."""

    scores: np.ndarray
    curvatures: np.ndarray


class Splitter:
    def __init__(self, truncated: TruncatedProblem) -> None:
        self.truncated = truncated
        self.penalty = truncated.penalty
        self.groups = truncated.groups

    def scores(
        self, Theta: Ball, limit: np.ndarray, is_orthogonal: np.ndarray, C: np.ndarray, objective: np.ndarray
    ) -> Scores:
        """The splits that lose least, for each block and group.

        Args:
            Theta: It is orthogonal to the atoms in `is_orthogonal`, which has a column for each signal.
            limit: For each group, the score that is hoped for. Θ is a dual point in units of λ/limit.
            C: A nearly optimal point, which helps to find a split.
            objective: Roughly, the optimum over λ. Where it is 0, no ridge is used.
        """
        best = np.full((3, len(self.penalty.blocks), self.groups.count), np.inf)  # scores, curvatures and losses

        def keep(split: Split) -> None:
            for option in self._options(split, limit, objective):
                best[:] = np.where(option[2] < best[2], option, best)

        if self.penalty.reconstructed:
            keep(Split(self._projection_norms(Theta), None))
        if not self.penalty.reconstructed or ((best[2] > 1 + GOOD_ENOUGH).any() and not self._are_projections_best):
            sizes = self.sizes(self.truncated.correlations(Theta), is_orthogonal)[self._moduli]
            if self.penalty.reconstructed:
                keep(Split(np.zeros(best[0].shape), sizes))
                keep(self._proposed(Theta, limit, objective, is_open=best[2] > 1 + GOOD_ENOUGH))
            else:
                for split in self._closed_forms(sizes, limit, C):
                    keep(split)
        return Scores(best[0], np.where(best[0] < np.inf, best[1], 0))

    def sizes(self, G: Ball, is_zero: np.ndarray) -> np.ndarray:
        """Upper bounds on the moduli of some correlations, or on their positive parts under C ≥ 0."""
        G = Ball(np.where(is_zero, 0, G.centre), np.where(is_zero, 0, G.radius))
        if self.truncated.problem.nonnegative:
            return up(np.maximum(G.centre + G.radius, 0))
        moduli = self.truncated.moduli(G)
        assert isinstance(moduli, Ball)
        return moduli.largest()

    @cached_property
    def _moduli(self) -> np.ndarray:
        return self.penalty.atoms[:: self.truncated.parts] // self.truncated.parts

    def _options(self, split: Split, limit: np.ndarray, objective: np.ndarray) -> list[np.ndarray]:
        """The score, the curvature and the loss of a split: without a ridge, and then with it."""
        penalty = self.penalty
        by_norm = _quotient(split.norms, penalty.weights)
        scores = by_norm
        if split.rest is not None:
            by_l1 = self.groups.reduce(np.maximum, _quotient(split.rest, penalty.l1), penalty.starts)
            scores = np.maximum(by_norm, by_l1)
        options = [np.array([scores, np.zeros(scores.shape), _quotient(scores, limit)])]
        if split.rest is not None and penalty.ridge.any():
            F = up(np.maximum(split.rest - self._thresholds(limit), 0))
            lengths = self.groups.norms(F, 2, penalty.starts)
            curvatures = _quotient((lengths * lengths).upper, penalty.ridge)
            scores = np.maximum(by_norm, limit)
            options.append(
                np.array([scores, curvatures, scores / limit + _quotient(curvatures, 2 * objective * limit**2)])
            )
        return options

    def _thresholds(self, limit: np.ndarray) -> np.ndarray:
        """For each entry, an E whose score is within the limit, even once that is rounded up."""
        return down(self.penalty.l1 * limit[self.groups.labels], roundings=2)

    def _closed_forms(self, sizes: np.ndarray, limit: np.ndarray, C: np.ndarray) -> list[Split]:
        """For the coefficient penalty. The norm takes what the ℓ1 term leaves, or as much of that as it may."""
        penalty = self.penalty
        if not (penalty.l1.any() or penalty.ridge.any()):
            return [Split(self._norms(sizes), None)]
        E = np.minimum(sizes, self._thresholds(limit))
        Z = up(sizes - E)
        norms = self._norms(Z)
        by_entry = np.ix_(penalty.block_of, self.groups.labels)
        radii = down(penalty.weights * limit)
        if penalty.q == np.inf:
            inside = np.minimum(Z, radii[by_entry])
        else:  # At an optimum, the point of the ball that is nearest to Z is Z − ρ|C|, in these units.
            ridge = (penalty.ridge * limit)[by_entry] * (penalty.q != 2)
            nearest = np.maximum(Z - ridge * np.abs(self.truncated.from_real(C[penalty.atoms])), 0)
            inside = np.where((norms > radii)[by_entry], nearest * ratio(radii, self._norms(nearest))[by_entry], Z)
        return [Split(norms, E), Split(self._norms(inside), up(np.maximum(sizes - inside, 0)))]

    def _norms(self, Z: np.ndarray) -> np.ndarray:
        return self.groups.norms(Z, self.penalty.q, self.penalty.starts).upper

    @cached_property
    def _spans(self) -> dict[int, Subspace]:
        """That of each reconstructed block, if it is known to hold all of the block's atoms."""
        spans = {}
        for b in self.penalty.reconstructed:
            atoms, block = self.penalty.blocks[b], self.penalty.truncated.get(b)
            if block and len(block.atoms) == len(atoms):
                spans[b] = block.span
            elif not (block and block.is_changed) and self.truncated.A[:, atoms].any():
                whole = TruncatedBlock(self.truncated.A[:, atoms], atoms, self.truncated.rule)
                spans |= {} if whole.is_changed else {b: whole.span}
        return spans

    @cached_property
    def _is_plain(self) -> np.ndarray:
        """Whether the projection is each block's best Z: at p = 2, with no other term."""
        has_no_terms = np.array([self.truncated.has_no_terms[atoms].all() for atoms in self.penalty.blocks])
        return has_no_terms & (self.penalty.p == 2 and not self.truncated.problem.nonnegative)

    @property
    def _are_projections_best(self) -> bool:
        return bool(self._is_plain.all())

    def _projection_norms(self, Theta: Ball) -> np.ndarray:
        """Z is the projection of Θ onto the block, which leaves nothing to the other terms."""
        norms = np.full((len(self.penalty.blocks), self.groups.count), np.inf)
        spans = self._spans.values()
        if self.penalty.p == 2 and spans:
            coordinates = Ball.join([span.basis for span in spans], axis=1).T @ Theta
            lengths = self.groups.norms_above(coordinates, 2, starts_of([span.rank for span in spans]))
            norms[list(self._spans)] = up(lengths * np.array([[span.stretch] for span in spans]))
        else:
            for b, span in self._spans.items():
                norms[b] = self.groups.norms(self.truncated.moduli(span.project(Theta)), self.penalty.q).upper
        return norms

    def _proposed(self, Theta: Ball, limit: np.ndarray, objective: np.ndarray, is_open: np.ndarray) -> Split:
        """With the Z that a solver proposes for the blocks that are open. The others get infinite norms."""
        penalty = self.penalty
        norms = np.full(is_open.shape, np.inf)
        rest = np.zeros((len(penalty.block_of), len(self.groups.labels)))
        is_open = is_open & (penalty.weights > 0) & ~self._is_plain[:, None]
        for g, signals in enumerate(members(self.groups.labels)):
            blocks = np.flatnonzero(is_open[:, g]).tolist()
            part = Theta[:, signals]
            if not (blocks and np.isfinite(part.largest()).all() and 0 < limit[g] < np.inf):
                continue
            terms = [self._term(b, part.centre, limit[g], objective[g]) for b in blocks]
            proposals = proposed_splits(terms, penalty.q, self.truncated.problem.nonnegative)
            for b, term, Z in zip(blocks, terms, proposals, strict=False):
                place = np.ix_(penalty.block_of == b, signals)
                norms[b, g], rest[place] = self._checked(b, part, self.truncated.to_real(Z), limit[g], term.ridge)
        return Split(norms, rest)

    def _term(self, b: int, Theta: np.ndarray, limit: float, objective: float) -> Term:
        """The block for the solver. Without C ≥ 0, a basis stands for the atoms that have no other term."""
        truncated, penalty = self.truncated, self.penalty
        L = truncated.from_real(truncated.whole.atoms(self._mask(b))[:, :: truncated.parts])
        l1 = penalty.l1[penalty.block_of == b] * limit
        if (block := penalty.truncated.get(b)) and not truncated.problem.nonnegative:
            rank = -(-block.span.rank // truncated.parts)
            basis = np.linalg.svd(truncated.from_real(block.span.basis.centre), full_matrices=False).U[:, :rank]
            L = np.hstack([basis, L[:, l1[:, 0] > 0]])
            l1 = np.vstack([np.zeros((rank, 1)), l1[l1[:, 0] > 0]])
        ridge = np.sqrt(2 * penalty.ridge[b, 0] * objective) * limit
        return Term(L, L.conj().T @ truncated.from_real(Theta), penalty.weights[b, 0] * limit, l1, ridge)

    def _checked(self, b: int, Theta: Ball, Z: np.ndarray, limit: float, ridge: float) -> tuple[float, np.ndarray]:
        """‖Z‖_q and the sizes of D_bᵀ(Θ − Z), once Z has taken all of each correlation whose limit is 0 or tiny."""
        truncated, penalty = self.truncated, self.penalty
        atoms = penalty.blocks[b]
        limits = (penalty.l1[penalty.block_of == b] * limit + ridge / np.sqrt(TINY_LIMIT)).repeat(
            truncated.parts, axis=0
        )
        terms = truncated.column_norms[atoms, None] * (np.linalg.norm(Z) or np.linalg.norm(Theta.centre))
        is_held = np.zeros((len(truncated.is_unpenalised), Z.shape[1]), bool)
        is_held[atoms] = limits <= TINY_LIMIT * terms
        if truncated.problem.nonnegative:
            is_held[atoms] &= truncated.A[:, atoms].T @ (Theta.centre - Z) > -NEARLY_ACTIVE * terms

        inside = self._projection(b, Theta - Z, is_held)
        Delta = Theta - Z - inside
        G = product(truncated.A[:, atoms].T, Delta)
        if (block := penalty.truncated.get(b)) and block.is_changed:
            G[truncated.has_no_terms[atoms]] -= block.removed.T @ Delta
        one_group = Groups(np.zeros(Z.shape[1], dtype=int))
        return one_group.norms(truncated.moduli(inside + Z), penalty.q).upper.item(), self.sizes(G, is_held[atoms])

    def _projection(self, b: int, M: Ball, is_held: np.ndarray) -> Ball:
        if b in self._spans and is_held[self.penalty.blocks[b]].all():
            return self._spans[b].project(M)
        return projection(self.truncated.whole, M, is_held)

    def _mask(self, b: int) -> np.ndarray:
        return np.isin(np.arange(len(self.truncated.is_unpenalised)), self.penalty.blocks[b])


def projection(pattern: Pattern, M: Ball, onto: np.ndarray, within: Subspace | None = None) -> Ball:
    """That of each column of M onto the atoms in its own column of `onto`, or onto their parts `within` a subspace.

    Its radius is infinite where their span is not known.
    """
    inside = Ball.exact(np.zeros(M.centre.shape))
    for places, span in pattern.spans_of(onto):
        if span and within:
            span = Subspace(within.project(span.basis), span.coefficients)
        inside[:, places] = span.project(M[:, places]) if span else Ball(np.zeros(1), np.full(1, np.inf))
    return inside


def _quotient(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Rounded up. It is 0 where the top is, and infinite for NaN."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(top == 0, 0, np.fmin(np.nextafter(top / bottom, np.inf), np.inf))
