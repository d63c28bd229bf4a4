"""The ℓ0 programs (Eq. 1, 2 and 5), by trying every set of blocks, smallest first."""

from dataclasses import dataclass
from itertools import combinations
from math import comb

import numpy as np

from bgsc import _inputs
from bgsc._errors import InfeasibleError, InputError
from bgsc._partition import members
from bgsc._problem import Problem
from bgsc._rank import significant
from bgsc.reference._blocks import factored, require_small
from bgsc.reference._lift import lift_arrays

MAX_SUBSETS = 50_000
MAX_WORK = 10**9  # subsets × rows × columns², about the multiplications of their factorisations
BATCH_ENTRIES = 2**20
ROUNDING = 8  # a fit is exact if its backward error is within this many epsilons for each row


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
    X, found = problem.X.reshape(len(problem.D), -1), []
    C = np.empty((problem.D.shape[1], X.shape[1]))
    for g, signals in enumerate(members(problem.groups)):
        part = problem.replace(X=X[:, signals], groups="all")
        if _inputs.flag("lifted", lifted):
            lift, dtype = lift_arrays(part.D, part.X, part.blocks), part._arguments()["D"].dtype
            if lift.D.shape[0] * lift.D.shape[1] ** 2 > MAX_WORK:
                raise InputError(f"D′ is {lift.D.shape}, which is past the limit of {MAX_WORK:,} multiplications.")
            part = part.replace(D=lift.D.astype(dtype), X=lift.x, blocks=lift.blocks)
        found.append(Search(part).run(g))
        C[:, signals] = found[-1].coef.reshape(len(C), -1)
    return Sparsest(
        coef=C.reshape(-1, *problem.X.shape[1:]),
        active_blocks=np.hstack([one.active_blocks for one in found]),
        k=np.concatenate([one.k for one in found]),
        unique=all(one.unique for one in found),
    )


class Search:
    """The enumeration for one group."""

    def __init__(self, problem: Problem) -> None:
        self.X, self.precision, self.blocks = (
            problem.X.reshape(len(problem.D), -1),
            problem._precision,
            factored(problem),
        )
        self.ranks = np.array([len(block.S) for block in self.blocks])
        self.free = np.flatnonzero((problem.weights == 0) & (self.ranks > 0))
        self.counted = np.flatnonzero((problem.weights > 0) & np.isfinite(problem.weights) & (self.ranks > 0))
        # Each block at unit norm and full rank, padded with zeros to one width.
        self.stack = np.zeros((len(self.blocks), max(self.ranks.max(), 1), len(self.X)))
        for padded, block in zip(self.stack, self.blocks, strict=True):
            padded[: len(block.S)] = (block.U * block.S / block.S[:1]).T

    def run(self, group: int) -> Sparsest:
        (fits,), _, _, (residual,) = self._fit(self.counted[None])
        if not fits:
            raise InfeasibleError(group, float(residual))
        tried = work = 0
        for k in range(len(self.counted) + 1):
            count, columns = comb(len(self.counted), k), (k + len(self.free)) * self.stack.shape[1]
            tried, work = tried + count, work + count * len(self.X) * columns**2
            if tried > MAX_SUBSETS or work > MAX_WORK:
                raise InputError(
                    f"Group {group} needs at least {k} blocks, and that means {tried:,} subsets and {work:,} "
                    f"multiplications. The limits are {MAX_SUBSETS:,} and {MAX_WORK:,}: use fewer or smaller blocks."
                )
            subsets = np.array(list(combinations(self.counted, k)), dtype=int)
            batches = np.array_split(subsets, min(count, 1 + count * columns * self.X.size // BATCH_ENTRIES))
            if len(winners := np.concatenate([batch[self._fit(batch)[0]] for batch in batches])):
                break
        return self._solution(winners)

    def _fit(self, subsets: np.ndarray) -> tuple[np.ndarray, ...]:
        """For each subset with the unpenalised blocks: whether it fits, its rank, its coefficients and its residual."""
        chosen = np.hstack([subsets, np.tile(self.free, (len(subsets), 1))])
        A = self.stack[chosen].reshape(len(chosen), chosen.shape[1] * self.stack.shape[1], len(self.X)).mT
        U, S, Vt = np.linalg.svd(A, full_matrices=False)
        keep = significant(S, A.shape, self.precision)
        seen = U.mT @ self.X * keep[..., None]
        Y = Vt.mT @ (seen / np.where(keep, S, 1)[..., None])
        residual, size = np.linalg.norm(self.X - U @ seen, axis=(1, 2)), np.linalg.norm(self.X)
        noise = ROUNDING * len(self.X) * self.precision * (size + np.linalg.norm(Y, axis=(1, 2)))
        return residual <= np.minimum(noise, np.sqrt(self.precision) * size), keep.sum(axis=1), Y, residual

    def _solution(self, winners: np.ndarray) -> Sparsest:
        """It is unique if one subset fits, and the spans of its blocks are independent."""
        _, (rank,), (Y,), _ = self._fit(winners[:1])
        chosen, width = np.append(winners[0], self.free), self.stack.shape[1]
        C = np.zeros((sum(len(block.atoms) for block in self.blocks), self.X.shape[1]))
        active = np.zeros((len(self.blocks), 1), dtype=bool)
        for i, label in enumerate(chosen):
            atoms, weight, _, S, V = self.blocks[label]
            part = Y[i * width :][: len(S)]
            C[atoms] = V @ part / S[0]
            active[label] = weight > 0 or np.linalg.norm(part) > np.sqrt(self.precision) * np.linalg.norm(self.X)
        unique = len(winners) == 1 and rank == self.ranks[chosen].sum()
        return Sparsest(coef=C, active_blocks=active, k=np.array([winners.shape[1]]), unique=bool(unique))
