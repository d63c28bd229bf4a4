"""The penalised form of a batch, solved on a working set: the blocks that seem to be needed, called its members.

Each round solves the problem on the members. One pass over D then finds each block's gauge, and the blocks whose gauges
are near or above 1 join. The last pass measures the gap over all the blocks, so a block that was wrongly left out
cannot go unnoticed.
"""

import math
from typing import NamedTuple

import numpy as np

from bgsc.fast import _plan
from bgsc.fast._gap._gap import TINY, is_small_lam
from bgsc.fast._linalg._arrays import inner, per_group
from bgsc.fast._model._model import Model, Signals
from bgsc.fast._model._standard import Answer, Limits, Scaling, Standard
from bgsc.fast._model._whole import WholeDictionary, whole_dictionary
from bgsc.fast._presolve._rotation import Presolve
from bgsc.fast._routes._blocks import DenseBlocks, OperatorBlocks, SparseBlocks
from bgsc.fast._routes._descent_history import DescentHistory
from bgsc.fast._routes._presolved import solve_presolved
from bgsc.fast._routes._run import run
from bgsc.fast._threads import blas_threads_for, one_blas_thread, threads_for_products

JOINING_SCORE = 0.98  # A block may join if its gauge is above this. A gauge above 1 violates the dual's constraint.
JOINING_ATOMS = 200  # This many atoms may join at once, if that costs no more than another round,
JOINING_PER_ACTIVE = 2  # or this many for each active atom.
JOINING_COST = 5  # of preparing one atom, as a multiple of that atom's share of a pass over D
ROUND_ENTRIES = 1e6  # A pass over this many entries takes as long as the Python overhead of one round.
SETTLED = 0.3  # A working set is settled once the atoms that must join are at most this fraction of the active ones.
GROWING_SET_REDUCTION = 0.01  # Until then, each round aims only at this fraction of the gap over all the blocks,
PASS_WORK = 2  # unless solving to tol costs less than a pass, which is this much of the kernel's work per entry of D.
GAUGE_TREND = 1.5  # Along a path, a gauge is expected to grow by up to this many times its last increase.
MAX_ROUNDS = 200  # The set can grow by half in each round, so only rounding errors could need this many.
DOUBLE_PASSES = 8  # After this many passes, as along a path, a copy of D in single precision saves time.
MAX_SCORE_ERROR = 0.01  # of a gauge in single precision. A block this near to its limit joins anyway.


class Prepared(NamedTuple):
    """The preparation of all the blocks, which the batches share."""

    presolve: Presolve
    blocks: DenseBlocks | None


class WorkingSet:
    """The members are kept from one λ to the next.

    A block with no slope (`Penalty.slopes`) is always a member, since its penalty never holds it at zero.
    """

    def __init__(self, model: Model, prepared: Prepared | None = None, is_shared: bool = False) -> None:
        self.model = model
        self.blocks: DenseBlocks | SparseBlocks | OperatorBlocks
        self.is_whole = model.is_operator or (prepared is not None and prepared.blocks is not None)
        self.members = np.full(len(model.penalty.w), self.is_whole)
        self._presolve = prepared.presolve if prepared and self.is_whole else None
        if model.is_implicit:
            self.blocks = OperatorBlocks(model) if model.is_operator else SparseBlocks(model)
            self.history, self.methods = None, self.blocks.methods
        else:
            self.blocks = prepared.blocks if prepared and prepared.blocks else DenseBlocks(model)
            self.history = DescentHistory(self.blocks, is_shared and self.is_whole)
            self.methods = self.history.methods
        self._last_pass: tuple[np.ndarray, float] | None = None  # each block's largest gauge, and the λ
        self._n_passes = 0
        self._earlier_gauges: np.ndarray | None = None  # the gauges at the λ before that

    def solve(self, signals: Signals, lam: np.ndarray, limits: Limits, start: np.ndarray | None) -> Answer:
        """Solve the batch, growing the set until the gap over all the blocks is within tol. `lam` is by group."""
        if self.is_whole:
            return self._on_members(signals, lam, limits, start)
        tol = self._begin(lam, limits.tol, start)
        iterations = np.zeros(len(lam), int)
        for _ in range(MAX_ROUNDS):
            answer = self._on_members(signals, lam, limits.left_after(iterations)._replace(tol=tol), start)
            iterations += answer.iterations
            answer.iterations[:] = iterations
            if self.members.all() and tol == limits.tol:
                break
            has_missed = answer.gap > tol
            gauges = self._gauges(signals, lam, answer.Theta)
            largest_outside = gauges.max(axis=1, where=~self.members, initial=1)
            _scale_dual(answer, signals.remainder, 1 / largest_outside)
            has_stalled = has_missed & (largest_outside == 1)
            is_open = (answer.gap > limits.tol) & (iterations < limits.max_iter) & ~has_stalled
            self._last_pass = gauges.max(axis=0), lam.max()
            if limits.stop or not is_open.any():
                break
            tol = self._grow(gauges[is_open].max(axis=0), answer.C, answer.gap.max(), limits.tol)
            start = answer.C
        return answer

    def _begin(self, lam: np.ndarray, tol: float, start: np.ndarray | None) -> float:
        """Choose the first members, and return the first round's tolerance.

        Along a path, the blocks that were near their limit at the last λ join at once.
        """
        if self._last_pass is not None and start is not None:
            return self._grow(self._foreseen_gauges(*self._last_pass, lam.max()), start, 1.0, tol)
        first = self.model.penalty.slopes == 0
        self._select(first | self._active_blocks(start) if start is not None else first)
        return tol if self.members.any() else max(GROWING_SET_REDUCTION, tol)

    def _foreseen_gauges(self, gauges: np.ndarray, last_lam: float, lam: float) -> np.ndarray:
        """Extrapolate each gauge from its last change, but no higher than it would be with an unchanged residual."""
        before, self._earlier_gauges = self._earlier_gauges, gauges
        most = gauges * (last_lam / lam)
        return most if before is None else np.minimum(gauges + GAUGE_TREND * np.maximum(gauges - before, 0), most)

    def _on_members(self, signals: Signals, lam: np.ndarray, limits: Limits, start: np.ndarray | None) -> Answer:
        """Solve on the members by the quick methods. Groups that miss tol go on to presolve, which is more reliable."""
        if not self.members.any():
            return Answer.of_zero(signals.remainder, len(self.model.atoms), is_penalised=True)
        answer = self._by_quick_methods(signals, lam, limits, start)
        (missed,) = (~(answer.gap <= limits.tol) & (answer.iterations < limits.max_iter)).nonzero()
        if missed.size and not limits.stop and self._can_presolve(signals):
            self._presolve = self._presolve or Presolve(self.model, self.members.nonzero()[0])
            own_limits = limits.left_after(answer.iterations, missed)
            with blas_threads_for((len(self.model.data.X), len(self._presolve.columns))):
                other = solve_presolved(self._presolve, signals.take(missed), lam[missed], own_limits, answer.C[missed])
            answer.improve(missed, other)
        return answer

    @np.errstate(over="ignore", invalid="ignore")  # If single precision overflows, another method takes over.
    def _by_quick_methods(self, signals: Signals, lam: np.ndarray, limits: Limits, start: np.ndarray | None) -> Answer:
        blocks = self.blocks
        dictionary, scale = blocks.dictionary(signals.span)
        scaling = Scaling(signals.remainder, lam, 0.0, scale)
        if isinstance(blocks, DenseBlocks) and is_small_lam(scaling.fit.mu / (blocks.largest or 1), limits.tol):
            answer = Answer.of_zero(signals.remainder, len(self.model.atoms), is_penalised=True)
            return answer._replace(C=start.copy() if start is not None else answer.C, gap=np.full(len(lam), np.inf))
        own_start = None if start is None else scaling.start(blocks.from_model(start))
        with threads_for_products(dictionary.A.size * signals.indices.size):
            best = run(Standard(blocks.penalty, dictionary, scaling.fit), self.methods, limits, own_start)
        answer = scaling.restore(best.answer())
        return answer._replace(C=blocks.to_model(answer.C))

    def _can_presolve(self, signals: Signals) -> bool:
        """Presolve needs the original signals, dense members, and the signed unpenalised atoms projected out."""
        penalty = self.model.penalty
        is_projected = penalty.nonnegative or not penalty.unpenalised.size
        if isinstance(self.blocks, OperatorBlocks):
            return False
        is_small = not self.model.is_implicit or _plan.fits_in_an_array(self.model, len(self.blocks.columns))
        return bool(signals.X.size) and is_projected and is_small

    def _gauges(self, signals: Signals, lam: np.ndarray, Theta: np.ndarray) -> np.ndarray:
        """The gauge of each group and block. Those above JOINING_SCORE are upper bounds."""
        penalty, dictionary = self.model.penalty, whole_dictionary(self.model, signals.span)
        Theta = Theta / per_group(lam)
        self._n_passes += 1
        if self._n_passes > DOUBLE_PASSES and isinstance(dictionary, WholeDictionary):
            Z, errors = dictionary.rough_correlations(Theta)
            errors = errors[:, ~self.members] / penalty.slopes[~self.members]
            if errors.max(initial=0) <= MAX_SCORE_ERROR:
                gauges = penalty.gauges(Z, JOINING_SCORE)
                gauges[:, ~self.members] += errors
                return gauges
        return penalty.gauges(dictionary.correlations(Theta), JOINING_SCORE)

    def _grow(self, scores: np.ndarray, C: np.ndarray, gap: float, tol: float) -> float:
        """Let the blocks with the highest scores join. Returns the tolerance for the next solve."""
        sizes = self.model.penalty.sizes
        n, m = len(self.model.data.X), len(self.model.atoms)
        is_active = self._active_blocks(C)
        may_stay = self.blocks.keeps_members or (scores > JOINING_SCORE) | (self.model.penalty.slopes == 0)
        kept = is_active | (self.members & may_stay)
        n_active = sizes @ is_active
        (candidates,) = ((scores > JOINING_SCORE) & ~kept).nonzero()
        affordable = m / 8 if self.model.is_implicit else min(JOINING_ATOMS, (m + ROUND_ENTRIES / n) / JOINING_COST)
        max_joining = max(affordable, JOINING_PER_ACTIVE * n_active, sizes @ kept // 2)
        must_join = sizes[candidates] @ (scores[candidates] > 1)
        if sizes[candidates].sum() > max_joining:
            candidates = candidates[np.argsort(-scores[candidates])]
            candidates = candidates[: 1 + np.searchsorted(np.cumsum(sizes[candidates]), max_joining)]
        wanted = kept.copy()
        wanted[candidates] = True
        if self._presolve and candidates.size and self.blocks.keeps_members and 2 * (sizes @ self.members) > m:
            wanted[:] = True  # Otherwise presolve would be repeated for each block that joins later.
        self._select(wanted)

        loose = max(tol, GROWING_SET_REDUCTION * gap)
        is_settled = must_join <= max(SETTLED * n_active, JOINING_ATOMS / 4) or self.members.all()
        is_cheap = self.history and self.history.expected_work(math.log10(loose / tol)) < PASS_WORK * n * m
        return tol if is_settled or is_cheap else loose

    def _select(self, wanted: np.ndarray) -> None:
        staying = self.members & self.blocks.keeps_members
        wanted, joining = wanted | staying, wanted & ~staying
        if (wanted != self.members).any():
            self.members, self._presolve = wanted, None
            if joining.any() and not isinstance(self.blocks, OperatorBlocks):
                with one_blas_thread():
                    self.blocks.select(joining.nonzero()[0])

    def _active_blocks(self, C: np.ndarray) -> np.ndarray:
        return self.model.penalty.by_block(np.logical_or, np.asarray(C.any(axis=(0, 1))))


def _scale_dual(answer: Answer, X: np.ndarray, alpha: np.ndarray) -> None:
    """Replace Θ by αΘ, and add the loss in ⟨X, Θ⟩ − ½‖Θ‖² to the gap. The members' Ω* can only fall."""
    if (alpha < 1).any():
        loss = (1 - alpha) * (inner(X, answer.Theta) - (1 + alpha) * inner(answer.Theta, answer.Theta) / 2)
        answer.gap[:] += np.maximum(loss, 0) / (answer.objective + TINY)
        answer.Theta[:] *= per_group(alpha)
