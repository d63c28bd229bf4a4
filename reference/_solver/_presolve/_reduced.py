"""What presolve leaves of one group's problem."""

from typing import NamedTuple

import numpy as np

from bgsc.reference._penalty import Penalty

NEARLY_FEASIBLE = 1e-3  # of ‖B‖². Up to there, taking ε from a residual's norm costs three digits of the optimum.


class Reduced(NamedTuple):
    """The problem with dictionary A, signals B and coefficients Y.

    A has full row rank but for rows of zeros, and is well conditioned once each row is scaled to unit norm. The
    penalty's weights are 1, and if it has a D, that has orthonormal blocks.
    """

    A: np.ndarray
    B: np.ndarray
    penalty: Penalty
    lam: float | None
    max_residual: float
    excess: float  # ‖B‖² − ε², by which Y = 0 misses the bound. It is right even if nearly all of it cancels.

    @property
    def zero_nearly_fits(self) -> bool:
        """Whether ε is so close to ‖B‖ that the bound must be measured from B, as ‖AY‖² − 2⟨B, AY⟩ + excess ≤ 0."""
        return bool(self.excess < NEARLY_FEASIBLE * np.vdot(self.B, self.B))
