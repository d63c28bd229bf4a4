"""Accept a user's linear operator, after testing on random vectors that it is linear and has the right adjoint."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bgsc._arguments._precision import DOUBLE, SINGLE
from bgsc._errors import InputError
from bgsc._operator import Operator, Product

ROUNDING = 1000  # A test's two sides may differ by this many machine epsilons, relative to the norm of a product.
LARGEST_ERROR = ROUNDING * SINGLE


class Trial(NamedTuple):
    """Two random vectors and their products, as rows. With two, a constant factor can be told from other mistakes."""

    vectors: np.ndarray
    images: np.ndarray


def is_operator(value: Any) -> bool:
    """As `scipy.sparse.linalg.aslinearoperator` recognises one."""
    return hasattr(value, "matvec") and hasattr(value, "shape") and not hasattr(value, "columns")  # not a frame


def checked_operator(name: str, value: Any) -> Operator:
    """Wrap and test an operator. The result is complex if the operator's dtype or its products are."""
    from scipy.sparse.linalg import aslinearoperator  # slow to import

    given = aslinearoperator(value)
    n, m = map(int, given.shape)
    if not n * m:
        raise InputError(f"{name} is empty: its shape is {given.shape}.")
    try:
        dtype = np.result_type(given.dtype, float)
        if dtype.kind != "c":
            dtype = np.result_type(dtype, given.matvec(np.ones(m)), given.rmatvec(np.ones(n)))
        D = Operator((n, m), dtype, partial(_product, given.matvec, dtype), partial(_product, given.rmatvec, dtype))
        rng = np.random.default_rng(0)
        forward, backward = _trial(D, rng), _trial(D.T, rng)
    except NotImplementedError:
        raise InputError(f"The operator {name} has no adjoint. Give it an rmatvec, which multiplies by Dᴴ.") from None
    except ValueError as error:
        raise InputError(f"A product with the operator {name}, of shape {given.shape}, failed: {error}") from error
    errors = (
        _linearity_error(f"The matvec of the operator {name}", D, forward),
        _adjoint_error(f"The rmatvec of the operator {name}", D, forward, backward),
        _linearity_error(f"The rmatvec of the operator {name}", D.T, backward),
    )
    return D if max(errors) <= ROUNDING * DOUBLE else replace(D, epsilon=SINGLE)


def _product(multiply: Product, dtype: np.dtype, v: np.ndarray) -> np.ndarray:
    """The user's function may overwrite its argument, or return a buffer that it uses again."""
    return np.array(multiply(v.astype(dtype)), dtype)


def _trial(D: Operator, rng: np.random.Generator) -> Trial:
    vectors = rng.uniform(-1, 1, (2, D.shape[1] * D.dtype.itemsize // 8)).view(D.dtype)
    return Trial(vectors, np.array([D.forward(v) for v in vectors]))


def _linearity_error(subject: str, D: Operator, trial: Trial) -> float:
    (u, v), (Du, Dv) = trial
    if not np.isfinite(size := np.linalg.norm(trial.images)):
        raise InputError(f"{subject} returns NaN or infinity for a finite vector.")

    def error(factor: complex) -> float:
        return float(np.linalg.norm(D.forward(u + factor * v) - Du - factor * Dv) / (size or 1))

    factor = -0.7 + 0.5j if D.dtype.kind == "c" else -0.7
    if (found := error(factor)) <= LARGEST_ERROR:
        return found
    cause = "It may add a constant, clip, or draw random numbers."
    if error(factor.real) <= LARGEST_ERROR:
        cause = "It takes a real part or a conjugate. For real coefficients, make D real: stack Re D over Im D."
    raise InputError(f"{subject} is not linear: D(u + av) differs from Du + aDv by {found:.2g} of its size. {cause}")


def _adjoint_error(subject: str, D: Operator, forward: Trial, backward: Trial) -> float:
    """The relative error of the adjoint, estimated as |⟨v, Du⟩ − ⟨Dᴴv, u⟩| / ‖Du‖. If it is large, name the cause."""
    u, v = forward.vectors, backward.vectors
    right, size = (v.conj() * forward.images).sum(axis=1), np.linalg.norm(forward.images) or 1
    error = float(np.linalg.norm((backward.images.conj() * u).sum(axis=1) - right) / size)
    if error <= LARGEST_ERROR:
        return error
    mended = {"": backward.images}
    if D.dtype.kind == "c":
        of_conjugate = (D.T @ v.conj().T).T
        mended[" A conjugate is missing: it multiplies by the transpose of D, and not by Dᴴ."] = of_conjugate.conj()
        mended[" A conjugate is missing: it returns the conjugate of Dᴴv."] = backward.images.conj()
        mended[" A conjugate is missing: it multiplies the conjugate of v by Dᴴ."] = of_conjugate
    cause = f" For random u and v, ⟨v, Du⟩ and ⟨Dᴴv, u⟩ differ by {error:.2g} of ‖Du‖. An inverse is not an adjoint."
    if D.dtype.kind == "c" and not backward.images.imag.any():
        cause = " It returns real values, but D is complex. For real coefficients, make D real: stack Re D over Im D."
    for mistake, images in mended.items():
        left = (images.conj() * u).sum(axis=1)
        factor = np.vdot(right, left).real / (np.vdot(right, right).real or 1)
        if np.linalg.norm(left - factor * right) < LARGEST_ERROR * size * abs(factor):
            scaled = f" It is {factor:.6g} times what it should be. For an FFT, use norm='ortho' in both directions."
            cause = mistake + scaled * bool(abs(factor - 1) > LARGEST_ERROR)
    raise InputError(f"{subject} is not the adjoint of its matvec.{cause}")
