"""What the kernels' use of Numba's internals saves on the first solve. Each run has an empty cache.

python benchmarks/limits/compiling.py
"""

import os
import subprocess
import sys
import tempfile
import timeit

# The settings must change before any kernel is defined, so their module is loaded ahead of its package.
SCRIPT = """
import importlib.util, pathlib, sys
path = pathlib.Path(importlib.util.find_spec("bgsc.fast").origin).parent / "_kernels" / "_compile.py"
spec = importlib.util.spec_from_file_location("bgsc.fast._kernels._compile", path)
settings = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(settings)
{change}
from bgsc import Problem, fast
fast.solve(Problem([[1, 0], [1, 1]], [3, 4], blocks=2, lam=1))
"""
NO_PIPELINE = "settings.LAST_KNOWN_NUMBA = (0, 0)"
NO_OPTIONS = "del settings._OPTIONS['_nrt'], settings._OPTIONS['no_cfunc_wrapper']; settings._HELPER_OPTIONS.clear()"
CHANGES = {
    "as shipped": "",
    "with Numba's own pipeline": NO_PIPELINE,
    "and without the undocumented options": f"{NO_PIPELINE}; {NO_OPTIONS}",
}


def first_solve(change: str) -> None:
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-c", SCRIPT.format(change=change)]
        subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)


if __name__ == "__main__":
    for name, change in CHANGES.items():
        print(f"{name}: {timeit.timeit(lambda change=change: first_solve(change), number=1):.1f} s", flush=True)
