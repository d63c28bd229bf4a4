"""Hold `certify` against `prove` on hostile pairs of a problem and an answer.

python tests/support/soundness.py PROBLEMS_PER_KIND    prints the shares for each kind, with five pairs per problem
"""

import sys
from collections import Counter

import hostile
import numpy as np
from joblib import Parallel, delayed

from bgsc.verification import certify, prove
from bgsc.verification._certificates import _certificate as said

TOL = 1e-6


def is_nearly_dependent(atoms, problem):
    """Whether the least singular value of the unit atoms is anywhere near their rounding."""
    atoms = atoms[:, atoms.any(axis=0)]
    if not atoms.size:
        return False
    return np.linalg.svd(atoms / np.linalg.norm(atoms, axis=0), compute_uv=False)[-1] < 100 * problem._precision


def allowed_caveats(problem, C):
    """By a plain and generous reading of when each is needed."""
    atom_weights = problem.weights[problem.blocks]
    free, usable = problem.D[:, atom_weights == 0], problem.D[:, np.isfinite(atom_weights)]
    costless = [free]
    if problem.reconstructed:
        costless += [problem.D[:, problem.blocks == b] for b in np.flatnonzero(np.isfinite(problem.weights))]
    allowed = set()
    if any(is_nearly_dependent(atoms, problem) for atoms in costless):
        allowed.add(said.BLOCK_CUT)
    if not problem.lam and is_nearly_dependent(usable, problem):
        allowed |= {said.RANGE_CUT, said.PROJECTED}
    if not problem.lam and usable.any(axis=0).sum() < len(usable):
        allowed.add(said.PROJECTED)

    norms = np.linalg.norm(free, axis=0)
    unit = free / np.where(norms > 0, norms, 1)
    fit = np.linalg.lstsq(unit, problem.X, rcond=problem._precision)[0]
    rounding = 1e-14 * (np.linalg.norm(problem.X) + np.linalg.norm(fit))
    may_be_zero = np.linalg.norm(problem.X - unit @ fit) <= (problem.max_residual or 0) + rounding
    pays = (atom_weights > 0) & (problem.D.any(axis=0) | (not problem.reconstructed))
    if (may_be_zero or said.BLOCK_CUT in allowed) and not C[pays].any():
        allowed.add(said.NEARBY_SIGNAL)
    return allowed


def compare(kind, seed):
    """Counts of the outcomes for one problem's answers, and a description of each fault."""
    rng = np.random.default_rng([seed, list(hostile.KINDS).index(kind)])
    problem = hostile.problem(kind, rng)
    counts, faults = Counter(), []
    for name, C in hostile.answers(problem, TOL, rng):
        certificate = certify(problem, C, dual=hostile.dual(problem, C, rng), tol=TOL)
        proof = prove(problem, C, tol=TOL)
        if {certificate.verdict, proof.verdict} == {"pass", "fail"} and not certificate.caveats:
            faults.append(f"{kind} {seed}, {name}: certify says {certificate.verdict}, and prove {proof.verdict}")
        if certificate and not certificate.caveats and proof.lower is None:
            faults.append(f"{kind} {seed}, {name}: certify passes it, and nothing is feasible")
        if unneeded := set(certificate.caveats) - allowed_caveats(problem, C):
            faults.append(f"{kind} {seed}, {name}: {unneeded}")
        counts.update(["pairs", certificate.verdict, certificate.evidence])
        counts["caveat"] += bool(certificate.caveats)
        counts["infeasible as given"] += proof.lower is None
        counts["prove undecided"] += proof.verdict == "undecided" and proof.lower is not None
    return counts, faults


def survey(kind, seeds, n_jobs=1):
    results = Parallel(n_jobs)(delayed(compare)(kind, seed) for seed in seeds)
    return sum((counts for counts, _ in results), Counter()), [fault for _, faults in results for fault in faults]


if __name__ == "__main__":
    columns = ("pass", "fail", "undecided", "exact", "caveat", "prove undecided", "infeasible as given")
    print("kind", "pairs", *columns, "faults", sep=" | ")
    for kind in hostile.KINDS:
        counts, faults = survey(kind, range(int(sys.argv[1])), n_jobs=-1)
        shares = (f"{counts[column] / counts['pairs']:.2%}" for column in columns)
        print(kind, counts["pairs"], *shares, len(faults), sep=" | ", flush=True)
        print(*faults, sep="\n", end="\n" * bool(faults))
