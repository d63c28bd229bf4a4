"""The ℓ0 programs (Eq. 1, 2 and 5), by trying every set of blocks, smallest first."""

from dataclasses import dataclass
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np

from bgsc import _inputs
from bgsc._errors import InfeasibleError, InputError
from bgsc._fields import require_known
from bgsc._partition import members
from bgsc._precision import DOUBLE, as_given
from bgsc._problem import Problem, take, weights_by_entry
from bgsc.reference._cost import announce, sparsest_cost, subsets_cost
from bgsc.reference._lift import lift_arrays
from bgsc.reference._solver._cut import FurtherCut
from bgsc.reference._solver._presolve import _rank
from bgsc.reference._solver._presolve._dictionary import PresolvedDictionary, warn_if_unclear
from bgsc.reference._solver._presolve._group import OUT_OF_RANGE, PresolvedGroup
from bgsc.reference._solver._presolve._span import Span
from bgsc.reference._supported import KNOWN_FIELDS, require_supported

MAX_SUBSETS = 50_000
MAX_WORK = 10**9  # subsets × rows × columns², about the multiplications of their factorisations
BATCH_ENTRIES = 2**20  # of the subsets that are factored at once, to bound the memory
BACKWARD_ERROR = 8 * DOUBLE  # of a least-squares fit, for each row


@dataclass(frozen=True, eq=False, kw_only=True)
class Sparsest:
    """The solution with the fewest blocks.

    Attributes:
        coef: C, with the least norm in each block.
        active_blocks: Whether each block is used by each group, blocks × groups.
        k: The number of penalised blocks that each group needs.
        unique: Whether every D_bC_b of every group is the same in all solutions with that many blocks.
            Only the observed rows count.
        intercept: μ, as in a `Solution`.
    """

    coef: np.ndarray
    active_blocks: np.ndarray
    k: np.ndarray
    unique: bool
    intercept: np.ndarray | complex = 0.0


def sparsest(problem: Problem, *, lifted: bool = False) -> Sparsest:
    """Solve P_ℓ0,p or P′_ℓ0,p for a problem in the exact form. They have the same solution, whatever p is.

    Blocks of free atoms and the intercept are not counted, excluded blocks are not used, and the other weights, `l1`
    and `ridge` do not matter. A group's signals must all miss the same entries, and `nonnegative` is refused. It does
    not start on a size of subset that would take a group past 50,000 subsets, or past 10⁹ multiplications.
    """
    require_supported(problem)
    require_known(problem, set(KNOWN_FIELDS) - {"nonnegative"}, "sparsest", "Use reference.solve.")
    if problem.lam or problem.max_residual:
        raise InputError("sparsest solves the exact form, so leave out lam and max_residual.")
    lifted = _inputs.flag("lifted", lifted)
    announce(sparsest_cost(problem), "reference.sparsest", "Take fewer atoms or signals at a time.")
    n_groups = int(problem.groups.max()) + 1
    found = []
    unclear = False
    Z = np.zeros((len(problem.blocks) + problem.intercept, len(problem.groups)), np.result_type(problem.D, problem.X))
    for g, signals in enumerate(members(problem.groups)):
        group = take(problem, signals=signals)
        search = Search(_lifted(_plain(group)) if lifted else _plain(group))
        if not search.is_feasible():
            raise InfeasibleError(g, FurtherCut(group).best_fit.least_residual)
        found.append(search.run(g, n_groups if g == 0 else 1))
        unclear |= search.dictionary.unclear
        parts = found[-1].coef.reshape(-1, len(Z), len(signals))
        Z[:, signals] = parts[0] + 1j * parts[1] if problem._is_complex else parts[0]
    warn_if_unclear(unclear)
    Z = Z.reshape(-1, *problem.X.shape[1:])
    return Sparsest(
        coef=Z[: len(problem.blocks)],
        intercept=Z[-1] if problem.intercept else 0.0,
        active_blocks=np.hstack([one.active_blocks[: len(problem.weights)] for one in found]),
        k=np.concatenate([one.k for one in found]),
        unique=all(one.unique for one in found),
    )


def _plain(problem: Problem) -> Problem:
    """One group on its observed rows, with the intercept as a last, free block, and complex numbers as real pairs."""
    is_observed = weights_by_entry(problem) > 0
    rows = is_observed[:, 0]
    if (rows != is_observed.T).any():
        raise InputError("sparsest needs the signals of a group to have fit_weights of 0 in the same rows.")
    D, X, blocks = problem.D[rows], problem.X[rows], problem.blocks
    weights = problem.weights + problem.ridge + np.bincount(blocks, problem.l1)
    if problem.intercept:
        D = np.column_stack([D, np.ones(len(D))])
        blocks = np.append(blocks, len(weights))
        weights = np.append(weights, 0)
    if problem._is_complex:
        D = np.block([[D.real, -D.imag], [D.imag, D.real]])
        X = np.concatenate([X.real, X.imag])
        blocks = np.tile(blocks, 2)
    D, X = as_given(D, problem._precision), as_given(X, problem._signal_precision)
    return Problem(D, X, blocks=blocks, groups="all", weights=np.where(np.isfinite(weights), weights > 0, np.inf))


def _lifted(problem: Problem) -> Problem:
    """A problem of one group, over the dense D′ (Eq. 2 and 5)."""
    lift = lift_arrays(problem.D, problem.X, problem.blocks)
    if lift.D.shape[0] * lift.D.shape[1] ** 2 > MAX_WORK:
        raise InputError(f"D′ is {lift.D.shape}, which is past the limit of {MAX_WORK:,} multiplications.")
    D = as_given(lift.D.toarray(), problem._precision)
    x = as_given(lift.x, problem._signal_precision)
    return problem.replace(D=D, X=x, blocks=lift.blocks)


class Fits(NamedTuple):
    """The least-squares fit of each of several subsets of blocks."""

    exact: np.ndarray
    rank: np.ndarray
    Y: np.ndarray


class Search:
    """The enumeration for one group. A block counts only by its span, so it is cut as a reconstructed one is."""

    def __init__(self, problem: Problem) -> None:
        problem = problem.replace(reconstructed=True)
        self.problem = problem
        self.dictionary = PresolvedDictionary(problem)
        self.group = PresolvedGroup(self.dictionary, problem.X.reshape(len(problem.D), -1))
        self.precision = max(problem._precision, problem._signal_precision)

        spans = self.dictionary.penalised.spans
        self.ranks = np.array([span.rank for span in spans], dtype=int)
        self.atom_counts = np.array([span.nonzero.sum() for span in spans], dtype=int)
        # Each block's unit atoms, at full rank and off the unpenalised span, padded with zeros to one width.
        self.stack = np.zeros((len(spans), self.ranks.max(initial=1), len(problem.D)))
        for padded, span in zip(self.stack, spans, strict=True):
            _, projected = self.dictionary.unpenalised.project(span.basis)
            padded[: span.rank] = (projected.high * span.S).T
        # An offset along an unpenalised atom is gone from the target, but the rounding that it caused is not.
        unpenalised_fit = self.group.coefficients(np.zeros((self.ranks.sum(), self.group.X.shape[1])))
        self.rounding = OUT_OF_RANGE * self.precision * self.group.terms(unpenalised_fit)

    def is_feasible(self) -> bool:
        return bool(self._fit(np.arange(len(self.stack))[None]).exact[0])

    def run(self, group: int, like_it: int) -> Sparsest:
        """The cost that is announced is that of `like_it` such groups."""
        blocks, width, rows = self.stack.shape
        tried = 0
        work = 0
        for k in range(blocks + 1):
            count = comb(blocks, k)
            columns = k * width
            tried += count
            work += count * rows * columns**2
            if tried > MAX_SUBSETS or work > MAX_WORK:
                raise InputError(
                    f"Group {group} needs at least {k} blocks, and that means {tried:,} subsets and {work:,} "
                    f"multiplications. The limits are {MAX_SUBSETS:,} and {MAX_WORK:,}: use fewer or smaller blocks."
                )
            cost = subsets_cost(count * like_it, rows, columns, self.group.X.shape[1])
            announce(cost, f"Trying each set of {k} blocks", "Take fewer blocks or signals.", stacklevel=4)
            subsets = np.array(list(combinations(range(blocks), k)), dtype=int)
            batches = np.array_split(subsets, min(count, 1 + count * columns * self.group.X.size // BATCH_ENTRIES))
            exact_subsets = np.concatenate([batch[self._fit(batch).exact] for batch in batches])
            if len(exact_subsets):
                break
        return self._solution(exact_subsets)

    def _fit(self, subsets: np.ndarray) -> Fits:
        X = self.group.target
        _, width, rows = self.stack.shape
        A = self.stack[subsets].reshape(len(subsets), subsets.shape[1] * width, rows).mT
        U, S, Vt = np.linalg.svd(A, full_matrices=False)
        atoms = self.atom_counts[subsets].sum(axis=1, keepdims=True) + self.dictionary.unpenalised.nonzero.sum()
        largest = S.max(axis=1, keepdims=True, initial=1)  # of unit atoms, before they were projected
        keep = _rank.threshold(rows, atoms, largest, self.problem._precision) < S
        coordinates = U.mT @ X * keep[..., None]
        Y = Vt.mT @ (coordinates / np.where(keep, S, 1)[..., None])
        return Fits(self._is_rounding(X - U @ coordinates, Y), keep.sum(axis=1), Y)

    def _is_rounding(self, R: np.ndarray, Y: np.ndarray) -> np.ndarray:
        """Whether each residual is one that rounding could have left."""
        residual = np.linalg.norm(R, axis=(1, 2))
        scale = self.group.scale
        relative = OUT_OF_RANGE * self.precision + BACKWARD_ERROR * R.shape[1]
        noise = np.minimum(relative * (scale + np.linalg.norm(Y, axis=(1, 2))), np.sqrt(self.precision) * scale)
        # If R is the projection of errors E in X, then ‖R‖² = ⟨R, E⟩. So those in other entries excuse nothing.
        return residual**2 <= residual * noise + (np.abs(R) * self.rounding).sum(axis=(1, 2))

    def _solution(self, exact_subsets: np.ndarray) -> Sparsest:
        """It is unique if one subset fits, and the spans of its blocks and the unpenalised ones are independent."""
        problem = self.problem
        penalised = self.dictionary.penalised
        chosen = exact_subsets[0]
        fit = self._fit(exact_subsets[:1])
        Y = np.zeros((len(penalised.blocks), self.group.X.shape[1]))
        for i, b in enumerate(chosen):
            S = penalised.spans[b].S
            Y[penalised.blocks == b] = S[:, None] * fit.Y[0, i * self.stack.shape[1] :][: len(S)]
        C = self.group.coefficients(Y)

        active = self.group.active_unpenalised(C, np.sqrt(self.precision))
        active[np.array(penalised.labels, dtype=int)[chosen]] = True
        free = np.flatnonzero(problem.weights == 0)
        free_ranks = sum(Span(problem.D[:, problem.blocks == b], problem._precision).rank for b in free)
        independent = fit.rank[0] + self.dictionary.unpenalised.rank == self.ranks[chosen].sum() + free_ranks
        unique = bool(len(exact_subsets) == 1 and independent)
        return Sparsest(coef=C, active_blocks=active[:, None], k=np.array([len(chosen)]), unique=unique)
