"""The result type that every solver returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bgsc._display._notebook import card
from bgsc._display._wording import counted, listed


@dataclass(frozen=True, eq=False, kw_only=True)
class Solution:
    """What a solver returns for a `Problem`: the coefficients, and a dual point that bounds how suboptimal they are.

    Attributes:
        coef: The coefficients C, atoms × signals, or one entry per atom when X is 1-D.
        objective: The objective at `coef`, summed over groups.
        gap: The relative duality gap, (primal − dual) / primal. With several groups, it is the largest of their gaps.
        dual: The dual point Θ, with the shape of X.
        active_blocks: A boolean array, blocks × groups, that is True where a group uses a block.
        intercept: μ, one per signal, or a number when X is 1-D. It is 0.0 if the problem has no intercept.
        iterations: For `fast`, the most iterations that any group took, in the units of `max_iter`. For `reference`,
            the total number of iterations of its conic solvers.
        block_labels: The problem's `block_labels`, which name the rows of `active_blocks`.
        program: For a variant, the solved `cvxpy.Problem`, in which each variable has its `.value` and each constraint
            its `.dual_value`. Without a variant it is None.
    """

    coef: np.ndarray
    objective: float
    gap: float
    dual: np.ndarray
    active_blocks: np.ndarray
    intercept: np.ndarray | complex = 0.0
    iterations: int = 0
    block_labels: np.ndarray | None = None
    program: Any = None

    @property
    def active_labels(self) -> list:
        """The labels of the blocks that are active in at least one group."""
        active = np.flatnonzero(self.active_blocks.any(axis=1))
        return (active if self.block_labels is None else self.block_labels[active]).tolist()

    def __repr__(self) -> str:
        return f"Solution(objective={self.objective:.10g}, gap={self.gap:.1e}, {self._activity()})"

    def _repr_html_(self) -> str:
        intercepts = np.ravel(self.intercept)
        facts = {
            "objective": f"{self.objective:.10g}",
            "relative gap": f"{self.gap:.1e}",
            "shape of coef": self.coef.shape,
            "intercept": listed([f"{entry:.6g}" for entry in intercepts]) if intercepts.any() else "",
            "blocks in use": listed(list(map(str, self.active_labels))),
        }
        return card(f"Solution: {self._activity()}", facts)

    def _activity(self) -> str:
        n_blocks, n_groups = self.active_blocks.shape
        mean = round(self.active_blocks.sum() / max(n_groups, 1), 1)
        average = f", on average over {n_groups:,} groups" if n_groups > 1 else ""
        return f"{mean:g} of {counted(n_blocks, 'block')} active{average}"
