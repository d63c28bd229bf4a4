"""The ℓ0 programs (Eq. 1, 2 and 5), by trying every set of blocks, smallest first."""

from dataclasses import dataclass
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np

from bgsc import _rank
from bgsc._arguments import _inputs
from bgsc._arguments._partition import members
from bgsc._arguments._precision import DOUBLE, as_given
from bgsc._errors import InfeasibleError, InputError
from bgsc._fields import require_known
from bgsc._problem import Problem, take, weights_by_entry
from bgsc.reference._cost import announce
from bgsc.reference._lift import lift_arrays
from bgsc.reference._penalty import p_norm
from bgsc.reference._solver._reduced import LAST_PLACES, Reduced
from bgsc.reference._supported import SQUARES_FIELDS, require_supported
from bgsc.reference._truncation._span import Span
from bgsc.reference._truncation._truncated import OUT_OF_RANGE, Truncated, warn_if_unclear

MAX_SUBSETS = 50_000
MAX_WORK = 10**9  # subsets × rows × columns², about the multiplications of their factorisations
BATCH_ENTRIES = 2**20  # of the subsets that are factored at once, to bound the memory
BACKWARD_ERROR = 8 * DOUBLE  # of a least-squares fit, for each row


@dataclass(frozen=True, eq=False, kw_only=True)
class Sparsest:
    """The solution of DC = X with the fewest active blocks, as `sparsest` returns it.

    Attributes:
        coef: C, atoms × signals. Where a block's atoms are dependent, its C_b is the one of least norm.
        active_blocks: Whether each block is used by each group, blocks × groups.
        k: The number of penalised blocks that each group needs.
        unique: Whether all solutions with that many blocks have the same fits D_bC_b, in every group. Rows with a fit
            weight of 0 are ignored.
        intercept: μ, as in a `Solution`.
    """

    coef: np.ndarray
    active_blocks: np.ndarray
    k: np.ndarray
    unique: bool
    intercept: np.ndarray | complex = 0.0


def sparsest(problem: Problem, *, lifted: bool = False) -> Sparsest:
    """Find the solution of DC = X with the fewest active blocks, by trying every set of blocks, smallest first.

    This solves the paper's P_ℓ0,p and P′_ℓ0,p, which have the same solution whatever p is. Unpenalised blocks and the
    intercept are not counted, and excluded blocks are not used. Beyond that, the values of `weights`, `l1` and `ridge`
    do not matter.

    Args:
        problem: A small problem in the exact form, without `nonnegative` or an `offset`. The signals of a group must
            have their missing entries in the same rows.
        lifted: Whether to search over the explicit D′ (Eq. 2 and 5). See `lift`.

    Returns:
        A `Sparsest`, with the coefficients, the number of blocks, and whether the solution is unique.

    Raises:
        InfeasibleError: No coefficients give DC = X.
        InputError: The problem is not of that kind, or the search is too long. The search stops before any size of
            subset that would take a group past 50,000 subsets or 10⁹ multiplications.

    Warns:
        IllPosedWarning: The answer depends on a numerical rank that is unclear.
    """
    require_supported(problem)
    require_known(problem, set(SQUARES_FIELDS) - {"nonnegative"}, "sparsest", "Use reference.solve.")
    if problem.lam or problem.max_residual:
        raise InputError("sparsest solves the exact form, so leave out lam and max_residual.")
    lifted = _inputs.flag("lifted", lifted)
    announce(problem, "reference.sparsest")
    found = []
    unclear = False
    Z = np.zeros((len(problem.blocks) + problem.intercept, len(problem.groups)), np.result_type(problem.D, problem.X))
    for g, signals in enumerate(members(problem.groups)):
        group = take(problem, signals=signals)
        search = Search(_lifted(_plain(group)) if lifted else _plain(group))
        if not search.is_feasible():
            raise InfeasibleError(g, p_norm(Truncated(group).outside, 2))
        found.append(search.run(g))
        unclear |= search.truncated.unclear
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
    """One group on its observed rows, with the intercept as an unpenalised last block, and in real numbers."""
    is_observed = weights_by_entry(problem) > 0
    rows = is_observed[:, 0]
    if (rows != is_observed.T).any():
        raise InputError(
            "sparsest needs the signals of a group to have fit_weights of 0 in the same rows. "
            "Set a row's weights to 0 for the whole group, or put the signals in separate groups."
        )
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
        raise InputError(
            f"The lifted dictionary D′ has shape {lift.D.shape}, and factoring it is past the limit of {MAX_WORK:,} "
            "multiplications. Use lifted=False."
        )
    D = as_given(lift.D.toarray(), problem._precision)
    x = as_given(lift.x, problem._signal_precision)
    return problem.replace(D=D, X=x, blocks=lift.blocks)


class Fits(NamedTuple):
    """The least-squares fit of each of several subsets of blocks."""

    exact: np.ndarray
    rank: np.ndarray
    Y: np.ndarray


class Search:
    """The search for one group. Only a block's span matters, so each block is truncated to its numerical rank."""

    def __init__(self, problem: Problem) -> None:
        problem = problem.replace(reconstructed=True)
        self.problem = problem
        self.truncated = truncated = Truncated(problem)
        with np.errstate(all="ignore"):
            self.reduced = Reduced(truncated, np.arange(len(problem.groups)))
        ((_, own_range),) = self.reduced.ranges
        self.signed_span = own_range.signed_span
        self.exact_fit = self.reduced.exact_fit()
        self.target = own_range.off_signed_span(truncated.X).high * (self.exact_fit is None)
        self.precision = max(problem._precision, problem._signal_precision)

        self.labels = np.unique(problem.blocks[truncated.atoms])
        self.ranks = np.bincount(truncated.penalty.blocks)
        self.atom_counts = np.bincount(problem.blocks, problem.D.any(axis=0))[self.labels]
        # Each block's unit atoms, at full rank and off the unpenalised span, padded with zeros to one width.
        self.stack = np.zeros((len(self.labels), self.ranks.max(initial=1), len(problem.D)))
        for padded, columns in zip(self.stack, truncated.penalty.atoms, strict=False):
            padded[: len(columns)] = (own_range.columns.high[:, columns] * truncated.to_unit[columns]).T
        # An offset along an unpenalised atom is gone from the target, but the rounding that it caused is not.
        unpenalised_fit = self.reduced.coefficients(self.reduced.origin)
        self.rounding = OUT_OF_RANGE * self.precision * self.reduced.terms(unpenalised_fit)

    def is_feasible(self) -> bool:
        return bool(self._fit(np.arange(len(self.stack))[None]).exact[0])

    def run(self, group: int) -> Sparsest:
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
                    f"Group {group} needs at least {k} blocks, and that search takes {tried:,} subsets and {work:,} "
                    f"multiplications. The limits are {MAX_SUBSETS:,} and {MAX_WORK:,}: use fewer or smaller blocks."
                )
            subsets = np.array(list(combinations(range(blocks), k)), dtype=int)
            batches = np.array_split(subsets, min(count, 1 + count * columns * self.target.size // BATCH_ENTRIES))
            exact_subsets = np.concatenate([batch[self._fit(batch).exact] for batch in batches])
            if len(exact_subsets):
                break
        return self._solution(exact_subsets)

    def _fit(self, subsets: np.ndarray) -> Fits:
        X = self.target
        _, width, rows = self.stack.shape
        A = self.stack[subsets].reshape(len(subsets), subsets.shape[1] * width, rows).mT
        U, S, Vt = np.linalg.svd(A, full_matrices=False)
        atoms = self.atom_counts[subsets].sum(axis=1, keepdims=True) + self.signed_span.D.any(axis=0).sum()
        largest = S.max(axis=1, keepdims=True, initial=1)  # of unit atoms, before they were projected
        keep = _rank.threshold(rows, atoms, largest, self.problem._precision) < S
        coordinates = U.mT @ X * keep[..., None]
        Y = Vt.mT @ (coordinates / np.where(keep, S, 1)[..., None])
        return Fits(self._is_rounding(X - U @ coordinates, Y), keep.sum(axis=1), Y)

    def _is_rounding(self, R: np.ndarray, Y: np.ndarray) -> np.ndarray:
        """Whether each residual is one that rounding could have left."""
        residual = np.linalg.norm(R, axis=(1, 2))
        scale = p_norm(self.target, 2)
        relative = OUT_OF_RANGE * self.precision + BACKWARD_ERROR * R.shape[1]
        noise = np.minimum(relative * (scale + np.linalg.norm(Y, axis=(1, 2))), np.sqrt(self.precision) * scale)
        # If R is the projection of errors E in X, then ‖R‖² = ⟨R, E⟩. So an error counts only where R is not zero.
        return residual**2 <= residual * noise + (np.abs(R) * self.rounding).sum(axis=(1, 2))

    def _solution(self, exact_subsets: np.ndarray) -> Sparsest:
        """The result. It is unique if one subset fits, and its blocks and the unpenalised ones are independent."""
        problem = self.problem
        chosen = exact_subsets[0]
        fit = self._fit(exact_subsets[:1])
        Y = self.reduced.origin.copy()
        for b, part in zip(chosen, fit.Y[0].reshape(len(chosen), self.stack.shape[1], Y.shape[1]), strict=True):
            columns = self.truncated.penalty.atoms[b]
            Y[columns] = self.truncated.to_unit[columns, None] * part[: len(columns)]
        C = self.reduced.coefficients(Y) if self.exact_fit is None else self.exact_fit

        active = np.isin(np.arange(len(problem.weights)), self.labels[chosen])
        unpenalised = np.flatnonzero(problem.weights == 0)
        errors = np.sqrt(self.precision) * p_norm(self.target, 2) + LAST_PLACES * self.reduced.terms(C)
        for b in unpenalised:
            active[b] = (np.abs(problem.D[:, problem.blocks == b] @ C[problem.blocks == b]) > errors).any()
        unpenalised_ranks = sum(Span(problem.D[:, problem.blocks == b], problem._precision).rank for b in unpenalised)
        independent = fit.rank[0] + self.signed_span.rank == self.ranks[chosen].sum() + unpenalised_ranks
        unique = bool(len(exact_subsets) == 1 and independent)
        return Sparsest(coef=C, active_blocks=active[:, None], k=np.array([len(chosen)]), unique=unique)
