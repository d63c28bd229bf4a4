"""Hold the two solvers and the two judges against each other, on generated problems that mix the further terms.

python tests/support/terms_soundness.py PROBLEMS [SEED]    prints the counts, and saves each problem that shows a fault
"""

import sys
import tempfile
import warnings
from collections import Counter

import numpy as np
import soundness

from bgsc import ConvergenceError, IllPosedWarning, InfeasibleError, fast, reference
from bgsc._arguments._precision import as_given
from bgsc._fields import further
from bgsc._problem import take, weights_by_entry
from bgsc.verification import certify, prove, strategies
from bgsc.verification._checker._results import Results
from bgsc.verification._checker._search import add_generated

TOL = 1e-6
TERMS = {"l1", "ridge", "nonnegative", "intercept", "fit-weights", "complex", "sparse"}
SUPPORTS = TERMS | {"groups", "weights", "exact", "bounded", "p1"}


def generated(count, seed, supports=SUPPORTS):
    """Only those that use a further term."""
    problems = []
    results = Results(lambda problem: problems.append(problem) or 0)
    add_generated(results, strategies.problems(supports), 2 * count, str(seed), max_shrinks=0)
    return [problem for problem in problems if further(problem)][:count]


def contradiction_in_group(problem, answer, g):
    """A caveat that one group needs excuses nothing in another."""
    signals = np.flatnonzero(problem.groups == g)
    part = take(problem, signals=signals)
    part = part.replace(
        X=as_given(part.X.reshape(len(part.X), -1), part._signal_precision), fit_weights=weights_by_entry(part)
    )
    C = getattr(answer, "coef", answer).reshape(len(problem.blocks), -1)[:, signals]
    return soundness.contradiction(part, C, certify(part, C, tol=TOL), prove(part, C, tol=TOL))


def compare(problem, solvers=(fast, reference)):
    """Counts of the outcomes, and a description of each fault."""
    counts, faults, solutions = Counter(problems=1), [], {}
    for solver in solvers:
        name = solver.__name__.removeprefix("bgsc.")
        try:
            with warnings.catch_warnings(action="ignore", category=IllPosedWarning):
                solutions[name] = solver.solve(problem)
        except (ConvergenceError, InfeasibleError) as error:
            faults.append(f"{name} raises: {error}")

    certificates = {name: certify(problem, solution, tol=TOL) for name, solution in solutions.items()}
    faults += [f"{name} is {each.verdict}: {each.reason}" for name, each in certificates.items() if not each]
    counts["with a caveat"] += any(each.caveats for each in certificates.values())
    objectives = [solution.objective for solution in solutions.values()] or [0]
    may_be_zero = any("may be zero" in caveat for each in certificates.values() for caveat in each.caveats)
    counts["optimum may be zero"] += may_be_zero
    if np.ptp(objectives) > TOL * max(objectives) and not may_be_zero:
        faults.append(f"the objectives are {objectives}")

    for name, solution in list(solutions.items())[:1]:
        rng = np.random.default_rng(problem.X.size)
        moved = solution.coef * (1 + 10 ** -rng.uniform(2, 7) * rng.normal(size=solution.coef.shape))
        for answer, certificate in [(solution, certificates[name]), (moved, certify(problem, moved, tol=TOL))]:
            proof = prove(problem, answer, tol=TOL)
            counts[f"certify {certificate.verdict}, prove {proof.verdict}"] += 1
            for g in range(problem.groups.max() + 1) if certificate.verdict != proof.verdict else ():
                faults += filter(None, [contradiction_in_group(problem, answer, g)])
    return counts, faults


if __name__ == "__main__":
    total = Counter()
    folder = tempfile.mkdtemp(prefix="bgsc-faults-")
    for number, problem in enumerate(generated(int(sys.argv[1]), sys.argv[2:])):
        counts, faults = compare(problem)
        total += counts + Counter(faults=len(faults))
        if faults:
            problem.save(f"{folder}/{number}.npz")
            print(f"{folder}/{number}.npz", problem, *faults, sep="\n  ", flush=True)
    print(*(f"{what}: {count}" for what, count in sorted(total.items())), sep="\n")
