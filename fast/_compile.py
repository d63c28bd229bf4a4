"""How the kernels are compiled. The first solve waits for it, so they are written to compile quickly."""

import zlib
from collections.abc import Callable
from importlib.resources import files
from typing import Any

from numba import njit, types
from numba.extending import intrinsic

Pointer = Any  # to the entries of an array from some place on, as `at` gives it

_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},  # Sums may be reordered, but NaN and infinity keep their meaning.
    "no_cfunc_wrapper": True,
    "_nrt": False,  # Nothing is allocated, and without reference counts the code compiles and runs faster.
}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, and cache on disk where there is somewhere to write."""
    # Numba's cache notices a change only in the kernel's own file, so the shared loops go into its name.
    function.__qualname__ += f"_{zlib.crc32(files('bgsc.fast').joinpath('_loops.py').read_bytes()):x}"
    try:
        return njit(cache=True, nogil=True, **_OPTIONS)(function)
    except RuntimeError:  # Numba found no writable folder for its cache
        return njit(nogil=True, **_OPTIONS)(function)


def helper(function: Callable[..., Any]) -> Any:
    """Compile only for the kernels to call. Python has to call its `py_func`."""
    options: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
    return njit(**options)(function)


def _at(typing_context: Any, values: Any, offset: Any) -> Any:
    """`values.ravel()[offset:]` of a C-contiguous array or a pointer. It compiles and runs faster than the slice."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        is_array = isinstance(values, types.Array)
        return builder.gep(
            context.make_array(values)(context, builder, args[0]).data if is_array else args[0], args[1:]
        )

    if getattr(values, "layout", "C") == "C":
        return types.CPointer(values.dtype)(values, types.intp), generate
    return None


at: Any = intrinsic(_at)
