"""How the kernels are compiled. The first solve waits for it, so they are written to compile quickly.

Three options, the helpers' pipeline and the pointers of `at` go beyond Numba's everyday interface.
Each says below what it saves.
"""

import zlib
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from types import SimpleNamespace
from typing import Any

from numba import config, njit, types, version_info
from numba.core import codegen, compiler, event
from numba.extending import intrinsic

from bgsc._system._progress import work_clock

Pointer = Any  # to the entries of an array from some place on, as `at` gives it

LAST_KNOWN_NUMBA = (0, 68)  # `_link_only` relies on Numba's internals, so later versions do without it

_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},  # Sums may be reordered, but NaN and infinity keep their meaning.
    "no_cfunc_wrapper": True,  # Undocumented. Nothing calls from C, and the wrappers add a twentieth to compilation.
    "_nrt": False,  # Undocumented. Nothing is allocated, and reference counts add a quarter to compilation.
}


class _PauseWorkClock(event.Listener):
    def on_start(self, compilation: event.Event) -> None:
        work_clock.pause()

    def on_end(self, compilation: event.Event) -> None:
        if work_clock.pauses:  # There is none if this module was imported during the compilation.
            work_clock.resume()


event.register("numba:compile", _PauseWorkClock())


def kernel(function: Callable[..., Any]) -> Any:
    """Compile for Python to call, on first use, and cache on disk where there is somewhere to write."""
    # Numba's cache notices a change only in the kernel's own file, so a checksum of the folder goes into its name.
    function.__qualname__ += f"_{_checksum():x}"
    try:
        return njit(cache=True, nogil=True, **_OPTIONS)(function)
    except RuntimeError:  # Numba found no writable folder for its cache
        return njit(nogil=True, **_OPTIONS)(function)


def helper(function: Callable[..., Any]) -> Any:
    """Compile for the kernels to call. Python must not call it."""
    options: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}  # Undocumented. Wrappers add a tenth.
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


def _checksum() -> int:
    sources = [path.read_bytes() for path in files("bgsc.fast._kernels").iterdir() if path.name.endswith(".py")]
    return zlib.crc32(b"".join(sorted(sources)))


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
