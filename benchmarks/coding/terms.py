"""What each further term costs bgsc.fast, as a multiple of the plain problem's time on the `digits` workload.

python benchmarks/coding/terms.py FOLDER [--signals 4649] [--repeats 3] [--tol 1e-8] [--only WORD]
"""

import argparse
import time
from pathlib import Path

import numpy as np
from datasets import authors_dictionary, usps

from bgsc import Problem, fast

MISSING = 0.2  # of the entries


def problems(D: np.ndarray, X: np.ndarray) -> dict[str, Problem]:
    """The complex problems turn each row and atom, or each signal, by a phase, so they are as hard as the plain one."""
    rng = np.random.default_rng(0)
    plain = Problem(D, X, blocks=25, groups=1, lam=0.25)
    row_phases, atom_phases, signal_phases = (np.exp(2j * np.pi * rng.random(size)) for size in (*D.shape, X.shape[1]))
    return {
        "plain": plain,
        "l1=0.05": plain.replace(l1=0.05),
        "l1=0.2": plain.replace(l1=0.2),
        "ridge=0.1": plain.replace(ridge=0.1),
        "ridge=1": plain.replace(ridge=1),
        "nonnegative": plain.replace(nonnegative=True),
        "intercept": plain.replace(intercept=True),
        "weights by row": plain.replace(fit_weights=rng.uniform(0.5, 1.5, len(X))),
        "complex": plain.replace(D=row_phases[:, None] * D * atom_phases, X=row_phases[:, None] * X),
        "complex X alone": plain.replace(X=X * signal_phases),
        "missing entries": plain.replace(fit_weights=1.0 * (rng.random(X.shape) > MISSING)),
    }


def seconds(problem: Problem, tol: float) -> float:
    """Of processor time, on one thread."""
    start = time.process_time()
    fast.solve(problem, tol=tol, n_jobs=1)
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--signals", type=int)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--tol", type=float, default=1e-8)
    parser.add_argument("--only", default="")
    args = parser.parse_args()
    cases = problems(authors_dictionary(args.data), usps(args.data)[2][: args.signals].T)
    cases = {name: problem for name, problem in cases.items() if name == "plain" or args.only in name}
    # The cases take turns, so that a busy spell slows them all. The least time leaves out compilation.
    times = np.min([[seconds(problem, args.tol) for problem in cases.values()] for _ in range(args.repeats)], axis=0)
    for name, own in zip(cases, times, strict=True):
        print(f"{name:16} {own:6.2f} s {own / times[0]:5.1f}×")


if __name__ == "__main__":
    main()
