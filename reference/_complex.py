"""Complex expressions, built from real variables and real constants.

CVXPY drops the real part of a complex constant if it is below 1e-5 and the imaginary part is not, so it is given none.
"""

from typing import Any

import cvxpy as cp
import numpy as np


def variable(shape: tuple[int, ...], is_complex: bool, name: str) -> Any:
    """A complex one is made of two real ones, which keep their places in a cone program."""
    if is_complex:
        return cp.Variable(shape, name=f"Re_{name}") + 1j * cp.Variable(shape, name=f"Im_{name}")
    return cp.Variable(shape, name=name)


def constant(M: Any) -> Any:
    if not np.iscomplexobj(M):
        return cp.Constant(M)
    imaginary = 1j * cp.Constant(M.imag)
    return cp.Constant(M.real) + imaginary if abs(M.real).max() else imaginary


def product(M: Any, expression: Any) -> Any:
    """M @ expression, for a dense or sparse array M."""
    return M.real @ expression + 1j * (M.imag @ expression) if np.iscomplexobj(M) else M @ expression


def as_real(M: Any) -> Any:
    """The real and imaginary parts side by side, which have the same 2-norm. A real M is left as it is."""
    return cp.hstack([cp.real(M), cp.imag(M)]) if M.is_complex() else M


def moduli(M: Any) -> Any:
    """|M| for a complex M, entry by entry."""
    entries = cp.reshape(M, (M.size, 1), order="C")
    return cp.reshape(cp.norm(as_real(entries), 2, axis=1), M.shape, order="C")


def joined(parts: list[Any], signals: list[np.ndarray]) -> Any:
    """The matrix that has each part as its columns for the matching signals."""
    return cp.hstack(parts)[:, np.argsort(np.concatenate(signals))] if len(parts) > 1 else parts[0]
