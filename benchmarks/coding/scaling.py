"""Time and memory of bgsc.fast as the work grows, and the cost of starting it. Linux only.

python benchmarks/coding/scaling.py [--data FOLDER]
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from speed import TOL, Work, workloads

from bgsc import fast

SMALL_SOLVE = """
import numpy as np
from bgsc import Problem, fast
rng = np.random.default_rng(0)
fast.solve(Problem(rng.normal(size=(20, 40)), rng.normal(size=20), blocks=4, lam=1))
"""


def megabytes(field: str) -> float:
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def cost(work: Work) -> str:
    """The best time of three, and the peak memory beyond the user's arrays and the solution."""
    runs, before = [], megabytes("VmRSS")
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    for _ in range(3):
        start = time.perf_counter()
        solution = fast.solve(work.problem(), tol=TOL)
        runs.append(time.perf_counter() - start)
        output = (solution.coef.nbytes + solution.dual.nbytes) / 1e6
        del solution
    return f"{min(runs):.3g} s, {megabytes('VmHWM') - before - output:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="the folder with USPS and Yale B")
    with tempfile.TemporaryDirectory() as cache:
        for label in ("first process, compiling", "second process", "third process"):
            start = time.perf_counter()
            subprocess.run([sys.executable, "-c", SMALL_SOLVE], env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)
            print(f"{label}: {time.perf_counter() - start:.2f} s")
    for title, work in workloads(parser.parse_args().data):
        print(f"{title}: a gap of {fast.solve(work.problem(), tol=1e-10).gap:.1e} at tol=1e-10; {cost(work)}")
        for count in (10_000, 100_000) if title in ("digits", "coherent") else ():
            print(f"  {count} signals: {cost(work._replace(X=work.X[:, np.arange(count) % work.X.shape[1]]))}")


if __name__ == "__main__":
    main()
