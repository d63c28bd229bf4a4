"""The ℓ0 programs (Eq. 1, 2 and 5), by trying every set of blocks, smallest first."""

import warnings
from dataclasses import dataclass
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np

from bgsc import _inputs
from bgsc._errors import IllPosedWarning, InfeasibleError, InputError
from bgsc._partition import members
from bgsc._precision import DOUBLE, as_given
from bgsc._problem import Problem
from bgsc.reference import _rank
from bgsc.reference._lift import lift_arrays
from bgsc.reference._limits import require_small
from bgsc.reference._presolve import OUT_OF_RANGE, PresolvedDictionary, PresolvedGroup
from bgsc.reference._span import Span

MAX_SUBSETS = 50_000
MAX_WORK = 10**9  # subsets × rows × columns², about the multiplications of their factorisations
BATCH_ENTRIES = 2**20
BACKWARD_ERROR = 8 * DOUBLE  # of a least-squares fit, for each row


@dataclass(frozen=True, eq=False, kw_only=True)
class Sparsest:
    """The solution with the fewest blocks.

    Attributes:
        coef: C, with the least norm in each block.
        active_blocks: Whether each block is used by each group, blocks × groups.
        k: The number of penalised blocks that each group needs.
        unique: Whether every D_bC_b of every group is the same in all solutions with that many blocks.
    """

    coef: np.ndarray
    active_blocks: np.ndarray
    k: np.ndarray
    unique: bool


def sparsest(problem: Problem, *, lifted: bool = False) -> Sparsest:
    """Solve P_ℓ0,p or P′_ℓ0,p for a problem in the exact form. They have the same solution, whatever p is.

    Unpenalised blocks are not counted, excluded ones are not used, and other weights do not matter. It refuses to
    start on a size of subset that would take a group past 50,000 subsets, or past 10⁹ multiplications.
    """
    require_small(problem)
    if problem.lam or problem.max_residual:
        raise InputError("sparsest solves the exact form, so leave out lam and max_residual.")
    X = as_given(problem.X.reshape(len(problem.D), -1), problem._signal_precision)
    found, unclear = [], False
    C = np.empty((problem.D.shape[1], X.shape[1]))
    for g, signals in enumerate(members(problem.groups)):
        part = problem.replace(X=X[:, signals], groups="all")
        if _inputs.flag("lifted", lifted):
            lift = lift_arrays(part.D, X[:, signals], part.blocks)
            if lift.D.shape[0] * lift.D.shape[1] ** 2 > MAX_WORK:
                raise InputError(f"D′ is {lift.D.shape}, which is past the limit of {MAX_WORK:,} multiplications.")
            part = part.replace(D=as_given(lift.D.toarray(), problem._precision), X=lift.x, blocks=lift.blocks)
        search = Search(part)
        found.append(search.run(g))
        unclear |= search.dictionary.unclear
        C[:, signals] = found[-1].coef.reshape(len(C), -1)
    if unclear:
        warnings.warn(IllPosedWarning(), stacklevel=2)
    return Sparsest(
        coef=C.reshape(-1, *problem.X.shape[1:]),
        active_blocks=np.hstack([one.active_blocks for one in found]),
        k=np.concatenate([one.k for one in found]),
        unique=all(one.unique for one in found),
    )


class Fits(NamedTuple):
    """The least-squares fit of each of several subsets of blocks."""

    exact: np.ndarray
    rank: np.ndarray
    Y: np.ndarray


class Search:
    """The enumeration for one group. A block counts only by its span, so it is cut as a reconstructed one is."""

    def __init__(self, problem: Problem) -> None:
        weights = np.where(np.isfinite(problem.weights), problem.weights > 0, np.inf)
        self.problem = problem = problem.replace(reconstructed=True, weights=weights)
        self.dictionary = PresolvedDictionary(problem)
        self.group = PresolvedGroup(self.dictionary, problem.X.reshape(len(problem.D), -1))
        self.precision = max(problem._precision, problem._signal_precision)

        free, spans = self.dictionary.free, self.dictionary.spans
        self.ranks = np.array([span.rank for span in spans], dtype=int)
        self.atom_counts = np.array([span.nonzero.sum() for span in spans], dtype=int)
        # Each block's unit atoms, at full rank and off the unpenalised span, padded with zeros to one width.
        self.stack = np.zeros((len(spans), self.ranks.max(initial=1), len(problem.D)))
        for padded, span in zip(self.stack, spans, strict=True):
            padded[: span.rank] = (free.project(span.basis)[1].high * span.S).T
        # An offset along an unpenalised atom is gone from the target, but the rounding that it caused is not.
        unpenalised_fit = self.group.coefficients(np.zeros((self.ranks.sum(), self.group.X.shape[1])))
        self.rounding = OUT_OF_RANGE * self.precision * self.group.terms(unpenalised_fit)

    def run(self, group: int) -> Sparsest:
        blocks, width, rows = self.stack.shape
        if not self._fit(np.arange(blocks)[None]).exact[0]:
            raise InfeasibleError(group, self.group.least_residual)
        tried = work = 0
        for k in range(blocks + 1):
            count, columns = comb(blocks, k), k * width
            tried += count
            work += count * rows * columns**2
            if tried > MAX_SUBSETS or work > MAX_WORK:
                raise InputError(
                    f"Group {group} needs at least {k} blocks, and that means {tried:,} subsets and {work:,} "
                    f"multiplications. The limits are {MAX_SUBSETS:,} and {MAX_WORK:,}: use fewer or smaller blocks."
                )
            subsets = np.array(list(combinations(range(blocks), k)), dtype=int)
            batches = np.array_split(subsets, min(count, 1 + count * columns * self.group.X.size // BATCH_ENTRIES))
            if len(winners := np.concatenate([batch[self._fit(batch).exact] for batch in batches])):
                break
        return self._solution(winners)

    def _fit(self, subsets: np.ndarray) -> Fits:
        X, (_, width, rows) = self.group.target, self.stack.shape
        A = self.stack[subsets].reshape(len(subsets), subsets.shape[1] * width, rows).mT
        U, S, Vt = np.linalg.svd(A, full_matrices=False)
        atoms = self.atom_counts[subsets].sum(axis=1, keepdims=True) + self.dictionary.free.nonzero.sum()
        largest = S.max(axis=1, keepdims=True, initial=1)  # of unit atoms, before they were projected
        keep = _rank.threshold(rows, atoms, largest, self.problem._precision) < S
        seen = U.mT @ X * keep[..., None]
        Y = Vt.mT @ (seen / np.where(keep, S, 1)[..., None])
        return Fits(self._is_rounding(X - U @ seen, Y), keep.sum(axis=1), Y)

    def _is_rounding(self, R: np.ndarray, Y: np.ndarray) -> np.ndarray:
        """Whether each residual is one that rounding could have left."""
        residual, scale = np.linalg.norm(R, axis=(1, 2)), self.group.scale
        relative = OUT_OF_RANGE * self.precision + BACKWARD_ERROR * R.shape[1]
        noise = np.minimum(relative * (scale + np.linalg.norm(Y, axis=(1, 2))), np.sqrt(self.precision) * scale)
        # If R is the projection of errors E in X, then ‖R‖² = ⟨R, E⟩. So those in other entries excuse nothing.
        return residual**2 <= residual * noise + (np.abs(R) * self.rounding).sum(axis=(1, 2))

    def _solution(self, winners: np.ndarray) -> Sparsest:
        """It is unique if one subset fits, and the spans of its blocks and the unpenalised ones are independent."""
        problem, dictionary, chosen = self.problem, self.dictionary, winners[0]
        fit = self._fit(winners[:1])
        Y = np.zeros((len(dictionary.blocks), self.group.X.shape[1]))
        for i, b in enumerate(chosen):
            S = dictionary.spans[b].S
            Y[dictionary.blocks == b] = S[:, None] * fit.Y[0, i * self.stack.shape[1] :][: len(S)]
        C = self.group.coefficients(Y)

        active = self.group.active_unpenalised(C, np.sqrt(self.precision))
        active[np.array(dictionary.labels, dtype=int)[chosen]] = True
        free = np.flatnonzero(problem.weights == 0)
        free_ranks = sum(Span(problem.D[:, problem.blocks == b], problem._precision).rank for b in free)
        independent = fit.rank[0] + dictionary.free.rank == self.ranks[chosen].sum() + free_ranks
        unique = bool(len(winners) == 1 and independent)
        return Sparsest(coef=C, active_blocks=active[:, None], k=np.array([len(chosen)]), unique=unique)
