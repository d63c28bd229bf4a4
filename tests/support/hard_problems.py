"""The stored problems that once broke a property, with X moved in its last places, so that none passes by luck.

python tests/support/hard_problems.py SEEDS    prints each failure, and then their number
"""

import sys
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from bgsc import Problem
from bgsc._arguments._precision import as_given
from bgsc._fields import further
from bgsc.verification._selfcheck._properties import optimality_conditions, routes_agree

PATHS = sorted(Path(__file__).parents[1].glob("verification/hard*/*.npz"))


def perturbed(problem, seed):
    """Each entry of X but the zeros goes to a neighbouring float, or stays. Seed 0 leaves them all."""
    X = as_given(problem.X, problem._signal_precision)
    parts = X.view(X.real.dtype)
    steps = np.random.default_rng(seed).integers(-1, 2, parts.shape) * (parts != 0) * (seed > 0)
    return problem.replace(X=(parts + steps.astype(parts.dtype) * np.spacing(parts)).view(X.dtype))


def error(path, seed):
    problem = perturbed(Problem.load(path), seed)
    has_conditions = problem.p in (1, 2) and not further(problem)
    return max(routes_agree(problem), optimality_conditions(problem) if has_conditions else 0)


def failure(path, seed):
    try:
        error(path, seed)
    except Exception as raised:
        return f"{path.stem} {seed}: {raised!r}"


if __name__ == "__main__":
    cases = [(path, seed) for path in PATHS for seed in range(int(sys.argv[1]) + 1)]
    failures = list(filter(None, Parallel(-1)(delayed(failure)(*case) for case in cases)))
    print(*failures, f"{len(failures)} of {len(cases)} failed", sep="\n")
