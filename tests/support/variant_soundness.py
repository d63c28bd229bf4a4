"""Hold the conic verdicts against `prove`, with the built-in problems written as variants.

python tests/support/variant_soundness.py PROBLEMS_PER_KIND    prints the shares for each kind, five pairs per problem
"""

import sys
from collections import Counter

import cvxpy as cp
import hostile
import numpy as np

from bgsc.verification import prove
from bgsc.verification._certificates._conic._variant import VariantJudge

TOL = 1e-6


def unchanged(problem, pieces):
    return cp.Problem(cp.Minimize(pieces.objective), pieces.constraints)


def compare(kind, seed):
    """Counts of the outcomes for one problem's answers, and a description of each fault."""
    rng = np.random.default_rng([seed, list(hostile.KINDS).index(kind)])
    problem = hostile.problem(kind, rng)
    judge = VariantJudge(problem, unchanged)
    counts, faults = Counter(), []
    for name, C in hostile.answers(problem, TOL, rng):
        certificate = judge.certify(C, TOL)
        proof = prove(problem, C, tol=TOL)
        if {certificate.verdict, proof.verdict} == {"pass", "fail"}:
            counts["contradicts, with a caveat"] += 1
            if not certificate.caveats:
                faults.append(f"{kind} {seed}, {name}: certify says {certificate.verdict}, and prove {proof.verdict}")
        if not (
            certificate.caveats
            or judge.stated.is_truncated
            or judge.stated.is_projected
            or judge.judge.optimum.omits_equations
        ):
            faults += [f"{kind} {seed}, {name}: {fault}" for fault in wrong_bounds(judge.judge.optimum, proof)]
        counts.update(["pairs", certificate.verdict])
        counts["caveat"] += bool(certificate.caveats)
    return counts, faults


def wrong_bounds(optimum, proof):
    """CVXPY rounds each product of λ and a weight, so the two optima may differ in their last places."""
    if proof.lower is None:
        return ["a point is proved feasible, and none is"] * (optimum.primal is not None)
    too_high = optimum.lower * (1 - 1e-15) > proof.upper
    too_low = optimum.upper * (1 + 1e-15) < proof.lower
    return ["the lower bound is too high"] * too_high + ["the upper bound is too low"] * too_low


def survey(kind, seeds):
    results = [compare(kind, seed) for seed in seeds]
    return sum((counts for counts, _ in results), Counter()), [fault for _, faults in results for fault in faults]


if __name__ == "__main__":
    columns = ("pass", "fail", "undecided", "caveat", "contradicts, with a caveat")
    print("kind", "pairs", *columns, "faults", sep=" | ")
    for kind in hostile.KINDS:
        counts, faults = survey(kind, range(int(sys.argv[1])))
        shares = (f"{counts[column] / counts['pairs']:.1%}" for column in columns)
        print(kind, counts["pairs"], *shares, len(faults), sep=" | ", flush=True)
        print(*faults, sep="\n", end="\n" * bool(faults))
