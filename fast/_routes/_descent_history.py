"""What one batch has learnt of descent on its dense blocks, from which the plan chooses for its next call."""

import math
from collections.abc import Iterator

from bgsc.fast import _plan
from bgsc.fast._gap._best import BestIterate
from bgsc.fast._kernels._descent import Atoms
from bgsc.fast._routes._blocks import DenseBlocks

FIRST_SWEEPS_PER_DECADE = 2.0  # as on nearly orthogonal blocks


class DescentHistory:
    """It knows whether descent wants the blocks' Gram matrix, or is too slow."""

    def __init__(self, blocks: DenseBlocks, is_shared: bool) -> None:
        """Blocks that batches share have a Gram matrix from the start or never, so that no answer depends on n_jobs."""
        self.blocks = blocks
        self.is_shared = is_shared
        self.is_slow = False  # Once descent has been too slow, it would be on a larger set or at a smaller λ too.
        self.work_on_atoms = 0.0  # since the last Gram matrix
        self.sweeps_per_decade = FIRST_SWEEPS_PER_DECADE  # of the gap, in the last call of the kernel

    def methods(self, best: BestIterate) -> Iterator[_plan.Method]:
        self._count, self._signals, _ = best.standard.fit.X.shape
        self._has_metric = not best.standard.dictionary.is_shared
        for step, method in enumerate(_plan.methods_for_array(best, None if self.is_slow else self)):
            self.is_slow |= step > 0 and self._count == 1 and self._signals < _plan.LARGE_GROUP
            yield method

    def for_kernel(self, n_active: int, decades: float) -> tuple[Atoms, float]:
        blocks = self.blocks
        m, n = blocks.atoms.shape
        work = 0.0 if len(blocks.gram) and self.is_shared else math.inf
        if not (self.is_shared or self._has_metric):
            foreseen = self.work_on_atoms + self._count * decades * self.sweeps_per_decade * 2 * n * m
            work = _plan.work_before_gram(n, m, len(blocks.gram), self._signals, n_active, foreseen)
        if not work:
            blocks.extend_gram()
            self.work_on_atoms = 0.0
        atoms = Atoms(blocks.single if work else blocks.gram, not work, blocks.e, blocks.penalty.for_kernel())
        return atoms, work or math.inf

    def record(self, work: float, sweeps_per_decade: float) -> None:
        self.work_on_atoms += work * (len(self.blocks.gram) < len(self.blocks.atoms))
        self.sweeps_per_decade = sweeps_per_decade

    def expected_work(self, decades: float) -> float:
        """Of the kernel, to lower the gap by so many."""
        m, n = self.blocks.atoms.shape
        return decades * self.sweeps_per_decade * m * min(m, 2 * n)
