"""The one result type of every solver."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bgsc._display._notebook import card
from bgsc._display._wording import counted, listed


@dataclass(frozen=True, eq=False, kw_only=True)
class Solution:
    """An answer to a `Problem`, with the dual point that proves it.

    Attributes:
        coef: C, atoms × signals, or one entry per atom when X is 1-D.
        objective: The objective at `coef`, summed over groups.
        gap: The relative duality gap, (primal − dual) / primal, of the worst group.
        dual: The dual point Θ, shaped as X.
        active_blocks: Whether each block is used by each group, blocks × groups.
        intercept: μ, one per signal, or a number when X is 1-D. It is 0.0 if the problem has none.
        iterations: From the fast solver, the most that any group took, as `max_iter` counts them. From the reference,
            all those of its conic solvers.
        block_labels: Those of the problem, which name the rows of `active_blocks`.
        program: For a variant, its `cvxpy.Problem`, solved: each variable has its `.value`, and each constraint its
            `.dual_value`. Otherwise it is None.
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
        """The labels of the blocks that some group uses."""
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
