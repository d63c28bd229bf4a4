"""Time, peak memory and verdict of bgsc.fast on a sparse D of 100,000 × 1,000,000, with an intercept. Linux only.

python benchmarks/regression/sparse.py [--blocks 1 10] [--signals planted noise]

Each case runs in a process of its own, whose peak resident memory includes Python, the data and certify.
"""

import argparse
import itertools
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy import sparse

from bgsc import Problem, fast, verification

ROWS, ATOMS, ENTRIES = 100_000, 1_000_000, 5_000_000
PLANTED_ATOMS = 1000


def draw(signal: str, block: int) -> Problem:
    """Gaussian entries in random places. A planted signal has noise of a third of its size."""
    rng = np.random.default_rng(0)
    places = rng.integers(ROWS, size=ENTRIES), rng.integers(ATOMS, size=ENTRIES)
    D = sparse.csc_array((rng.normal(size=ENTRIES), places), shape=(ROWS, ATOMS))
    x = rng.normal(size=ROWS)
    if signal == "planted":
        C = np.zeros((ATOMS // block, block))
        C[rng.choice(len(C), PLANTED_ATOMS // block, replace=False)] = rng.normal(size=(PLANTED_ATOMS // block, block))
        clean = D @ C.ravel()
        x = clean + clean.std() / 3 * x
    return Problem(D, 3 + x, blocks=block, intercept=True)


def measure(signal: str, block: int) -> str:
    problem = draw(signal, block)
    problem = problem.replace(lam=fast.lam_max(problem) / 10)
    fast.solve(problem, tol=0.5)  # compiles the kernel
    start = time.process_time()
    solution = fast.solve(problem)
    solved = time.process_time()
    certificate = verification.certify(problem, solution)
    certified = time.process_time()
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    return (
        f"{signal}, blocks of {block}: {np.count_nonzero(solution.coef):,} active atoms, gap {solution.gap:.1e}; solve "
        f"{solved - start:.2f} s, certify {certified - solved:.2f} s of CPU; {megabytes:.0f} MB; {certificate.verdict}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--blocks", type=int, nargs="+", default=[1, 10], metavar="SIZE")
    parser.add_argument("--signals", nargs="+", choices=["planted", "noise"], default=["planted", "noise"])
    args = parser.parse_args()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for signal, block in itertools.product(args.signals, args.blocks):
            print(pool.submit(measure, signal, block).result(), flush=True)


if __name__ == "__main__":
    main()
