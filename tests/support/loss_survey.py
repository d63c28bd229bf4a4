"""Generated problems that mix losses and terms: the solvers agree, `certify` passes both, and fails a worse answer.

python tests/support/loss_survey.py FIRST LAST    prints each fault, and then their number
"""

import sys
from collections import Counter
from dataclasses import replace

import numpy as np
from scipy.optimize import brentq

from bgsc import fast, reference
from bgsc.verification import certify
from bgsc.verification._generate._problems import seeded
from bgsc.verification._generate._spec import FURTHER, LOSSES, ProblemSpec
from bgsc.verification._selfcheck._properties import has_no_relative_gap, is_for_fast

SUPPORTS = LOSSES | FURTHER - {"complex"} | {"groups", "weights", "reconstructed", "p1", "offset"}
SPEC = ProblemSpec(rows=range(2, 41), n_groups=range(1, 3), group_sizes=(1, 2, 3, 4))
WORSE = 1e-4


def problem_for(seed):
    """One that both solvers take."""
    _, *problems = seeded(SPEC, SUPPORTS, 2, "losses", seed)
    return problems[0] if is_for_fast(problems[0]) else problems[0].replace(reconstructed=False)


def worse_than(problem, best, rng):
    """A feasible answer whose objective is larger by that part, or None if no atom can change it."""
    direction = rng.normal(size=best.coef.shape) / (np.abs(problem.D).max() or 1)
    direction = (
        (np.abs(direction) if problem.nonnegative else direction).T * np.isfinite(problem.weights)[problem.blocks]
    ).T

    def excess(exponent):
        value = problem.objective(best.coef + 10**exponent * direction, best.intercept)
        return min(value / best.objective, 2) - 1 - WORSE

    if not excess(-30) < 0 < excess(3):
        return None
    return replace(best, coef=best.coef + 10 ** brentq(excess, -30, 3) * direction)


def faults(seed):
    problem = problem_for(seed)
    solutions = {"fast": fast.solve(problem), "reference": reference.solve(problem)}
    certificates = {name: certify(problem, solution) for name, solution in solutions.items()}
    certificates["coefficients alone"] = certify(problem, solutions["fast"].coef)
    yield from (f"{name}: {each}" for name, each in certificates.items() if not each)
    if any(map(has_no_relative_gap, certificates.values())):
        return
    best, other = solutions.values()
    if not abs(other.objective / best.objective - 1) <= 1e-6:
        yield f"the objectives are {best.objective} and {other.objective}"
    worse = worse_than(problem, best, np.random.default_rng(seed))
    if worse and (verdict := certify(problem, worse)).verdict != "fail":
        yield f"a worse answer: {verdict}"


if __name__ == "__main__":
    counts = Counter()
    for seed in range(int(sys.argv[1]), int(sys.argv[2])):
        try:
            found = list(faults(seed))
        except Exception as error:
            found = [repr(error)]
        counts.update([problem_for(seed).loss, *["faults"] * bool(found)])
        for fault in found:
            print(seed, problem_for(seed), fault, flush=True)
    print(dict(counts))
