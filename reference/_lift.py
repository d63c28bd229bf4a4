"""The lift of §1.1, which turns a group of s signals into one long signal."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from bgsc._arguments import _inputs
from bgsc._errors import InputError
from bgsc._fields import require_known
from bgsc._problem import Problem, weights_by_entry, with_matrix
from bgsc.reference._supported import SQUARES_FIELDS, require_supported


@dataclass(frozen=True, eq=False, kw_only=True)
class Lift:
    """One group written as one long signal, so that D′c′ = x′ says the same as DC = X (Eq. 2, 4 and 6).

    Below, D has n rows and m atoms d_j, and the group has s signals. With the further terms, the residual is
    √fit_weights ∘ (x′ − D′c′ − ones·μ). The problem's `weights` and `ridge` have one entry per block, and apply to the
    lifted blocks unchanged.

    Attributes:
        D: D′ = [I_s ⊗ d_1, …, I_s ⊗ d_m], sparse, ns × ms.
        x: x′, the columns of X one after another, of length ns.
        blocks: The block of each column of D′. A block of k atoms has ks columns.
        l1: The ℓ1 factor τ of each column of D′.
        ridge: The ridge factor ρ of each block.
        nonnegative: Whether c′ ≥ 0 is required.
        ones: I_s ⊗ 1, sparse, ns × s: the columns that the intercepts μ multiply. It is None without an intercept.
        fit_weights: The fit weight of each entry of x′.
    """

    D: sparse.csc_array
    x: np.ndarray
    blocks: np.ndarray
    _shape: tuple[int, ...]  # of C
    l1: np.ndarray | float = 0.0
    ridge: np.ndarray | float = 0.0
    nonnegative: bool = False
    ones: sparse.csc_array | None = None
    fit_weights: np.ndarray | float = 1.0

    def flatten(self, C: ArrayLike) -> np.ndarray:
        """Turn C (atoms × signals) into the vector c′, which holds the rows of C one after another."""
        meaning = "one row per atom and one column per signal"
        return _inputs.shaped("C", C, self._shape, meaning, self._is_complex).flatten("C")

    def unflatten(self, c: ArrayLike) -> np.ndarray:
        """Turn the vector c′ back into C (atoms × signals). This is the inverse of `flatten`."""
        meaning = "one entry per column of D′"
        return _inputs.shaped("c", c, self.blocks.shape, meaning, self._is_complex).reshape(self._shape).copy()

    @property
    def _is_complex(self) -> bool:
        return np.iscomplexobj(self.D) or np.iscomplexobj(self.x)


def lift(problem: Problem) -> Lift:
    """Write a problem with one group as a problem with one long signal, for a solver that takes only vectors.

    Args:
        problem: A problem whose signals are all in one group, with the squared loss and no `offset`.

    Returns:
        A `Lift`, with the dictionary D′, the signal x′, and methods that convert between C and c′.

    Raises:
        InputError: The problem has several groups, another loss or an offset, or rows × atoms × signals is over 20
            million.
    """
    require_supported(problem)
    require_known(problem, SQUARES_FIELDS, "lift", "Use formulate(lifted=True).")
    if problem.groups.any():
        raise InputError(
            f"lift takes a problem with one group, but groups makes {problem.groups.max() + 1}. "
            "Use problem.replace(groups='all') to join them, or lift each group's signals separately."
        )
    n, s = len(problem.X), len(problem.groups)
    return replace(
        lift_arrays(with_matrix(problem)._D, problem.X, problem.blocks),
        l1=np.repeat(problem.l1, s),
        ridge=problem.ridge,
        nonnegative=problem.nonnegative,
        ones=lifted_dictionary(np.ones((n, 1)), s) if problem.intercept else None,
        fit_weights=weights_by_entry(problem).flatten("F"),
    )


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
    """The block of each column of D′. An atom's s columns all stay in that atom's block."""
    return np.repeat(blocks, s)


def lifted_dictionary(D: np.ndarray, s: int) -> sparse.csc_array:
    """Column js + t of D′ is atom j in the rows of signal t. So D′ is I_s ⊗ D, with its columns sorted by atom."""
    by_signal = sparse.csc_array(sparse.kron(sparse.eye_array(s), sparse.csc_array(D), format="csc"))
    by_atom = np.arange(s * D.shape[1]).reshape(s, -1).ravel("F")
    return by_signal[:, by_atom]
