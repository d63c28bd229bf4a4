"""How the kernels are compiled. The first solve waits for it, so they are written to compile quickly.

Three options, the helpers' pipeline and the pointers of `at` go beyond Numba's everyday interface.
Each says below what it saves, and benchmarks/limits/compiling.py shows that together they halve the wait.
"""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from importlib.resources import files
from types import SimpleNamespace
from typing import Any

from llvmlite import binding
from numba import config, njit, types, version_info
from numba.core import codegen, compiler
from numba.extending import intrinsic

Pointer = Any  # to the entries of an array from some place on, as `at` gives it

LAST_KNOWN_NUMBA = (0, 68)  # `_link_only` relies on Numba's internals, so later versions do without it

_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},  # Sums may be reordered, but NaN and infinity keep their meaning.
    "no_cfunc_wrapper": True,  # Undocumented. Nothing calls from C, and the wrappers add a twentieth to compilation.
    "_nrt": False,  # Undocumented. Nothing is allocated, and reference counts add a quarter to compilation.
}
_HELPER_OPTIONS = {"no_cpython_wrapper": True}  # Undocumented. Wrappers add a tenth.


class _Kernel:
    """It is compiled on first use, and cached on disk. A fault of that cache costs a compilation, and nothing more."""

    def __init__(self, function: Callable[..., Any]) -> None:
        # Numba's cache notices a change only in the kernel's own file. It also numbers the files of different CPUs
        # alike, without a lock. So a checksum of the folder and the CPU goes into the files' names.
        function.__qualname__ += f"_{_checksum():x}"
        self._compile: Any = partial(njit, function, nogil=True, **_OPTIONS)
        try:
            self.compiled = self._compile(cache=True)
        except RuntimeError:  # Numba found no writable folder for its cache
            self.compiled = self._compile()

    def __call__(self, *arguments: Any) -> Any:
        try:
            return self.compiled(*arguments)
        except Exception:  # A kernel raises nothing of its own, and a damaged pickle may raise anything.
            return self._despite_cache(arguments)

    def _despite_cache(self, arguments: tuple) -> Any:
        with suppress(Exception):  # If only saving failed, the code is there by now.
            return self.compiled(*arguments)
        with suppress(Exception):
            self._compile(cache=True).recompile()  # With nothing compiled yet, this only empties the cache.
            return self.compiled(*arguments)
        self.compiled = self._compile()
        return self.compiled(*arguments)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile for Python to call."""
    return function if config.DISABLE_JIT else _Kernel(function)  # type: ignore[attr-defined]


def helper(function: Callable[..., Any]) -> Any:
    """Compile for the kernels to call. Python must not call it."""
    options: dict[str, Any] = _OPTIONS | _HELPER_OPTIONS
    if version_info.short <= LAST_KNOWN_NUMBA:
        options["pipeline_class"] = _link_only()
    return njit(**options)(function)


@cache
def _link_only() -> type:
    """A pipeline that leaves optimisation and machine code to the kernel into which the helper is linked.

    Numba's own makes both at each level of calls, for all the code below it, and so takes half as long again.
    """

    class Library(codegen.JITCodeLibrary):
        codegen: Any = SimpleNamespace(set_env=lambda name, environment: None)  # There is no code to hold one.

        def _optimize_functions(self, module: Any) -> None:
            module.data_layout = self._codegen._data_layout

        def _optimize_final_module(self) -> None:
            pass

        def _finalize_final_module(self) -> None:
            self._finalized = True

    class Pipeline(compiler.Compiler):
        def compile_extra(self, function: Any) -> Any:
            self.state.library = Library(self.state.targetctx.codegen(), function.__qualname__)
            return super().compile_extra(function)

    return Pipeline


def inlined(function: Callable[..., Any]) -> Any:
    """A helper that is pasted into its caller. Each level of calls has all the code below it optimised once more."""
    return njit(inline="always", **_OPTIONS)(function)


def cpu_features() -> str:
    """Those that Numba compiles for."""
    given = config.CPU_FEATURES  # type: ignore[attr-defined]
    return binding.get_host_cpu_features().flatten() if given is None else given


@cache
def _checksum() -> int:
    cpu = f"{binding.get_process_triple()} {config.CPU_NAME or binding.get_host_cpu_name()} {cpu_features()}"  # type: ignore[attr-defined]
    sources = [path.read_bytes() for path in files("bgsc.fast._kernels").iterdir() if path.name.endswith(".py")]
    return zlib.crc32(b"".join([cpu.encode(), *sorted(sources)]))


def _slice_from(values: Any, offset: int) -> Pointer:
    return values.reshape(-1)[offset:]


def _pointer_to(typing_context: Any, values: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        is_array = isinstance(values, types.Array)
        start = context.make_array(values)(context, builder, args[0]).data if is_array else args[0]
        return builder.gep(start, [args[1]])

    if getattr(values, "layout", "C") == "C":
        return types.CPointer(values.dtype)(values, types.intp), generate
    return None


# at(values, offset) is values.ravel()[offset:], for a C-contiguous array or a pointer. Compiled, it is a bare address.
# Arrays carry their shapes through every call and test each index for a minus sign: with them, descent takes two
# thirds longer to compile.
at: Any = _slice_from if config.DISABLE_JIT else intrinsic(_pointer_to)  # type: ignore[attr-defined]
