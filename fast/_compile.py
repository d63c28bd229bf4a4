"""How the kernels are compiled."""

from collections.abc import Callable
from typing import Any

from numba import njit

_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},  # Sums may be reordered, but NaN and infinity keep their meaning.
    "no_cfunc_wrapper": True,
    "_nrt": False,  # Nothing is allocated, and without reference counts the code compiles and runs faster.
}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, and cache on disk where there is somewhere to write."""
    try:
        return njit(cache=True, nogil=True, **_OPTIONS)(function)
    except RuntimeError:  # Numba found no writable folder for its cache
        return njit(nogil=True, **_OPTIONS)(function)


def helper(function: Callable[..., Any]) -> Any:
    """Compile only for the kernels to call, which is quicker. Python has to call its `py_func`."""
    return njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def blas_helper(function: Callable[..., Any]) -> Any:
    """A helper that may call `np.dot`, which does not compile without reference counts."""
    return njit(no_cpython_wrapper=True, **_OPTIONS | {"_nrt": True})(function)
