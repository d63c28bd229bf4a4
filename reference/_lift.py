"""The lift of §1.1, which turns a group of s signals into one long signal."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from bgsc import _inputs
from bgsc._errors import InputError
from bgsc._problem import Problem
from bgsc.reference._supported import require_supported


@dataclass(frozen=True, eq=False, kw_only=True)
class Lift:
    """The vectorised form of one group, in which D′c′ = x′ says the same as DC = X (Eq. 2, 4 and 6).

    Attributes:
        D: D′ = [I_s ⊗ d_1, …, I_s ⊗ d_m], sparse, ns × ms.
        x: x′, the columns of X, one after another.
        blocks: One label per column of D′. A block of k atoms has become one of ks.
    """

    D: sparse.csc_array
    x: np.ndarray
    blocks: np.ndarray
    _shape: tuple[int, ...]  # of C

    def flatten(self, C: ArrayLike) -> np.ndarray:
        """c′: the rows of C, one after another."""
        return _inputs.shaped("C", C, self._shape, "one row per atom and one column per signal").flatten("C")

    def unflatten(self, c: ArrayLike) -> np.ndarray:
        """C, from c′."""
        return _inputs.shaped("c", c, self.blocks.shape, "one entry per column of D′").reshape(self._shape).copy()


def lift(problem: Problem) -> Lift:
    """Lift a problem that has one group."""
    require_supported(problem)
    if problem.groups.any():
        raise InputError(
            f"The lift is of one group, but groups makes {problem.groups.max() + 1}. "
            "Use problem.replace(groups='all'), or take one group's signals."
        )
    return lift_arrays(problem.D, problem.X, problem.blocks)


def lift_arrays(D: np.ndarray, X: np.ndarray, blocks: np.ndarray) -> Lift:
    """The lift of the signals X, as one group."""
    s = X.size // len(X)
    return Lift(
        D=lifted_dictionary(D, s),
        x=X.flatten("F"),
        blocks=lifted_blocks(blocks, s),
        _shape=(len(blocks), *X.shape[1:]),
    )


def lifted_blocks(blocks: np.ndarray, s: int) -> np.ndarray:
    """Each of an atom's s columns in D′ has the atom's label."""
    return np.repeat(blocks, s)


def lifted_dictionary(D: np.ndarray, s: int) -> sparse.csc_array:
    """Column js + t of D′ is atom j in the rows of signal t. So D′ is I_s ⊗ D, with its columns sorted by atom."""
    by_signal = sparse.csc_array(sparse.kron(sparse.eye_array(s), sparse.csc_array(D), format="csc"))
    by_atom = np.arange(s * D.shape[1]).reshape(s, -1).ravel("F")
    return by_signal[:, by_atom]
