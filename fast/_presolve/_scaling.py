"""Bring the dictionary, and each group of signals, to unit size. The methods' tolerances then need no units."""

from collections.abc import Callable

import numpy as np

from bgsc.fast._linalg._arrays import frobenius, inner, per_group
from bgsc.fast._presolve._blocks import BlockStack
from bgsc.fast._standard import Answer, Batch

MAX_START_NORM = 1e6  # scaled coefficients past this make a worse start than zero


def dictionary_scale(stacks: list[BlockStack]) -> float:
    """What the dictionary is divided by: the largest spectral norm of a block."""
    return max((stack.norms.max() for stack in stacks), default=0.0) or 1.0


class SignalScaling:
    """Divides each group by its norm, for a dictionary that was divided by `scale`. λ is 0 unless penalised."""

    def __init__(self, X: np.ndarray, lam: float, scale: float) -> None:
        self.norms = frobenius(X)
        self.norms[self.norms == 0] = 1
        self.mu = lam / (self.norms * scale)
        self.dual_unit = (lam or 1) / scale

    def batch(self, X: np.ndarray, eps: np.ndarray) -> Batch:
        return Batch(X / per_group(self.norms), self.mu, eps / self.norms)

    def start(self, init: np.ndarray, from_user: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """The user's starting point in the standard form, with zeros for any group in which it is absurd."""
        with np.errstate(over="ignore", invalid="ignore"):
            start = from_user(init) / per_group(self.norms)
            return np.where(per_group(inner(start, start) < MAX_START_NORM**2), start, 0)

    def restore(self, answer: Answer) -> Answer:
        """The way back. It reuses the answer's arrays."""
        answer.C[...] *= per_group(self.norms)
        answer.Theta[...] *= self.dual_unit
        return answer._replace(objective=answer.objective * self.norms * self.dual_unit)
