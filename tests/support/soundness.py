"""Hold `certify` against `prove` on hostile pairs of a problem and an answer, without further terms and with them.

python tests/support/soundness.py PROBLEMS_PER_KIND [FIRST_SEED]    prints the shares, with 13 pairs per problem

A caveat excuses a contradiction only as far as the change that it names can explain it.
"""

import sys
from collections import Counter
from functools import lru_cache
from itertools import combinations, product
from unittest.mock import patch

import hostile
import mixed_terms
import numpy as np
from joblib import Parallel, delayed

from bgsc._problem import weights_by_entry
from bgsc.verification import certify, prove
from bgsc.verification._certificates import _certificate as said
from bgsc.verification._certificates import _optimum
from bgsc.verification._proofs._decide import decide
from bgsc.verification._proofs._problem import RationalProblem
from bgsc.verification._proofs._rational import to_float

TOL = 1e-6
GENEROUS = 100  # times the rounding errors that a caveat may stand for


def problem_and_rng(kind, has_terms, seed):
    rng = np.random.default_rng([seed, list(hostile.KINDS).index(kind)])
    problem = hostile.problem(kind, rng)
    return mixed_terms.with_terms(problem, rng) if has_terms else problem, rng


def is_nearly_dependent(atoms, problem):
    """Whether the least singular value of the unit atoms is anywhere near their rounding."""
    atoms = atoms[:, atoms.any(axis=0)]
    if not atoms.size:
        return False
    return np.linalg.svd(atoms / np.linalg.norm(atoms, axis=0), compute_uv=False)[-1] < GENEROUS * problem._precision


def atoms_by_kind(problem):
    """The dictionary with the intercept's column, and which of its atoms are usable, have no terms and are free."""
    A = np.column_stack([problem.D, np.full(len(problem.D), problem.intercept)])
    weights = np.append(problem.weights[problem.blocks], 0)
    has_no_terms = np.append(problem.l1 + problem.ridge[problem.blocks], 0) == 0
    return A, np.isfinite(weights), has_no_terms, has_no_terms & (weights == 0)


def free_fit(problem):
    """The norms of what least squares on the free atoms leaves, and of the terms of that fit."""
    A, _, _, is_free = atoms_by_kind(problem)
    left, terms = [], []
    for w, x in zip(weights_by_entry(problem).T, problem.X.T, strict=True):
        atoms = A[:, is_free] * np.sqrt(w)[:, None]
        unit = atoms / np.linalg.norm(atoms, axis=0).clip(1e-300)
        c = np.linalg.lstsq(unit, np.sqrt(w) * x, rcond=1e-16)[0]
        left.append(np.linalg.norm(np.sqrt(w) * x - unit @ c))
        terms.append(np.linalg.norm(np.sqrt(w) * x) + np.linalg.norm(c))
    return np.linalg.norm(left), np.linalg.norm(terms)


def allowed_caveats(problem, C):
    """By a plain and generous reading of when each is needed."""
    A, is_usable, has_no_terms, is_free = atoms_by_kind(problem)
    observed = weights_by_entry(problem).T > 0
    costless = [A[rows][:, is_free] for rows in observed]
    if problem.reconstructed:
        costless += [problem.D[:, (problem.blocks == b) & has_no_terms[:-1]] for b in range(len(problem.weights))]
    if problem.nonnegative:  # The rank rule then applies to any set of the free atoms.
        faces = (
            np.array(face) for rank in range(2, len(A) + 1) for face in combinations(np.flatnonzero(is_free), rank)
        )
        costless += [A[rows][:, face] for face in faces for rows in observed]
    ranges = [] if problem.lam else [A[rows][:, is_usable] for rows in observed]
    allowed = set()
    if any(is_nearly_dependent(atoms, problem) for atoms in costless):
        allowed.add(said.BLOCK_TRUNCATED)
    if any(is_nearly_dependent(atoms, problem) for atoms in ranges):
        allowed |= {said.RANGE_TRUNCATED, said.PROJECTED}
    if any(problem.nonnegative or atoms.any(axis=0).sum() < len(atoms) for atoms in ranges):
        allowed.add(said.PROJECTED)

    left, terms = free_fit(problem)
    may_be_zero = left <= (problem.max_residual or 0) + 1e-14 * terms
    pays = ~is_free[:-1] & (problem.D.any(axis=0) | ~has_no_terms[:-1] | (not problem.reconstructed))
    if (may_be_zero or said.BLOCK_TRUNCATED in allowed) and not C[pays].any():
        allowed.add(said.NEARBY_SIGNAL)
    return allowed


def is_explained(problem, C, certificate):
    """Whether what the caveats of a pass have changed is enough for the better point that exact arithmetic finds."""
    decision = decide(RationalProblem.of(problem), C, TOL)
    (bounds,) = decision.bounds
    if bounds.uses_excluded or bounds.violates_constraint() or bounds.violates_sign():
        return False
    gain = to_float(bounds.value.high - bounds.upper)
    roots = np.sqrt(weights_by_entry(problem))
    if said.NEARBY_SIGNAL in certificate.caveats:
        terms = np.linalg.norm(roots * (np.abs(problem.X) + np.abs(problem.D) @ np.abs(C)))
        if gain <= (GENEROUS * 2.0**-52 * terms) ** 2:
            return True
    if not {said.BLOCK_TRUNCATED, said.RANGE_TRUNCATED} & set(certificate.caveats):
        return False
    # By weak duality, changing the fit by so much lowers the objective by at most its product with a dual point.
    noise = GENEROUS * problem._precision * np.abs(problem.D) @ np.abs(decision.better)
    slope = (problem.lam or 1) * problem.weights[np.isfinite(problem.weights)].max(initial=0) * problem.reconstructed
    worth = np.vdot(np.abs(certificate.dual) + slope, noise) + np.linalg.norm(roots * noise) ** 2
    return gain <= worth + TOL * certificate.objective


def contradiction(problem, C, certificate, proof):
    """What is wrong between the two verdicts, if anything."""
    if (certificate.verdict, proof.verdict) == ("fail", "pass"):
        return "certify fails it, and prove passes it"
    if certificate and proof.verdict == "fail" and not is_explained(problem, C, certificate):
        return "certify passes it, and prove fails it"
    if certificate and proof.lower is None and not certificate.caveats:
        return "certify passes it, and nothing is feasible"
    return None


@patch.object(_optimum, "proposal", lru_cache(4)(_optimum.proposal))  # The answers need the same witnesses.
def compare(kind, has_terms, seed, rounds):
    """Counts of the outcomes for one problem's answers, and a description of each fault."""
    problem, rng = problem_and_rng(kind, has_terms, seed)
    counts, faults = Counter(), []
    for name, C in hostile.answers(problem, TOL, rng, rounds):
        certificate = certify(problem, C, dual=hostile.dual(problem, C, rng), tol=TOL)
        proof = prove(problem, C, tol=TOL)
        for fault in (
            contradiction(problem, C, certificate, proof),
            set(certificate.caveats) - allowed_caveats(problem, C),
        ):
            faults += [f"{kind} {has_terms:d} {seed}, {name}: {fault}"] * bool(fault)
        counts.update(["pairs", certificate.verdict, certificate.evidence])
        counts["caveat"] += bool(certificate.caveats)
        counts["infeasible as given"] += proof.lower is None
        counts["undecided though feasible"] += certificate.verdict == "undecided" and proof.lower is not None
        counts["prove undecided"] += proof.verdict == "undecided" and proof.lower is not None
    return counts, faults


def survey(kind, has_terms, seeds, rounds=1, n_jobs=1):
    results = Parallel(n_jobs)(delayed(compare)(kind, has_terms, seed, rounds) for seed in seeds)
    return sum((counts for counts, _ in results), Counter()), [fault for _, faults in results for fault in faults]


if __name__ == "__main__":
    count, first = map(int, [*sys.argv[1:], 0][:2])
    columns = ["pass", "fail", "undecided", "undecided though feasible", "exact", "caveat"]
    columns += ["prove undecided", "infeasible as given"]
    print("kind", "further terms", "pairs", *columns, "faults", sep=" | ")
    for has_terms, kind in product((False, True), hostile.KINDS):
        counts, faults = survey(kind, has_terms, range(first, first + count), rounds=3, n_jobs=-1)
        shares = (f"{counts[column] / counts['pairs']:.2%}" for column in columns)
        print(kind, has_terms, counts["pairs"], *shares, len(faults), sep=" | ", flush=True)
        print(*faults, sep="\n", end="\n" * bool(faults))
