"""How long a proof takes to find and to check, and how often there is none on problems built to hurt.

python benchmarks/proofs.py FOLDER [--problems 300]
"""

import argparse
import runpy
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import datasets
import numpy as np

from bgsc import Problem, fast
from bgsc.verification import Proof, check_proof, prove
from bgsc.verification._proofs import RationalProblem, decide
from bgsc.verification._proofs._rational import floats

HOSTILE = runpy.run_path(str(Path(__file__).parents[1] / "tests" / "support" / "hostile.py"))
TOL = 1e-6


def large_problems(folder: Path) -> dict[str, Problem]:
    rng = np.random.default_rng(0)
    digit = Problem(datasets.authors_dictionary(folder), datasets.usps(folder)[2][0], blocks=25, lam=0.1)
    D = rng.normal(size=(64, 128))
    exact = Problem(D, D[:, :24] @ rng.normal(size=24), blocks=4)
    return {
        "USPS digit, λ = 0.1": digit,
        "the same, λ = 0.01": digit.replace(lam=0.01),
        "the same, λ = 0.1, reconstructed": digit.replace(reconstructed=True),
        "64 × 128, exact form": exact,
        "the same, reconstructed": exact.replace(reconstructed=True),
        "64 × 128, bounded form": exact.replace(max_residual=0.1 * np.linalg.norm(exact.X)),
    }


def time_large(folder: Path) -> None:
    print("problem | verdict | prove, s | check, s | file, MB | zero blocks | non-zero blocks | radius")
    for name, problem in large_problems(folder).items():
        coef = fast.solve(problem).coef
        start = time.perf_counter()
        proof = prove(problem, coef)
        proving = time.perf_counter() - start
        with tempfile.TemporaryDirectory() as scratch:
            proof.save(path := Path(scratch, "proof.json"))
            start = time.perf_counter()
            subprocess.run([sys.executable, "-I", check_proof.__file__, path], check=True, capture_output=True)
            figures = (proving, time.perf_counter() - start, path.stat().st_size / 1e6)
        claims = (proof.zero_blocks.sum(), proof.nonzero_blocks.sum(), f"{proof.radius:.0e}" if proof.unique else "")
        print(name, proof.verdict, *(f"{figure:.2f}" for figure in figures), *claims, sep=" | ")


def answers(problem: Problem, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """The optimum in floats, and it with penalised coefficients larger by 0.5·tol and 2·tol, or with noise of 1e-3."""
    start = np.zeros((problem.D.shape[1], problem.X.shape[1]))
    decision = decide(RationalProblem.of(problem), start, 1e-10, enclose=True)
    optimum = floats(decision.bounds[0].best) if decision.bounds else start
    penalised = problem.weights[problem.blocks, None] > 0
    for change in (0, 0.5 * TOL, 2 * TOL, 1e-3 * rng.normal(size=start.shape)):
        yield optimum * (1 + change * penalised)


def outcome(proof: Proof) -> str:
    if proof.verdict != "undecided":
        return proof.verdict
    if proof.lower is None:
        return "infeasible"
    tight = proof.upper - proof.lower <= TOL * proof.upper
    return "nearly feasible" if tight and "nearly feasible" in proof.reason else "other"


def count_undecided(n_problems: int) -> None:
    print("kind | pass | fail | infeasible as given | nearly feasible | other undecided | ms")
    for kind in HOSTILE["KINDS"]:
        counts = Counter()
        seconds = 0.0
        for seed in range(n_problems):
            rng = np.random.default_rng(seed)
            problem = HOSTILE["problem"](kind, rng)
            for coef in answers(problem, rng):
                start = time.process_time()
                proof = prove(problem, coef, tol=TOL)
                seconds += time.process_time() - start
                counts[outcome(proof)] += 1
        shares = (counts[name] / counts.total() for name in ("pass", "fail", "infeasible", "nearly feasible", "other"))
        print(kind, *(f"{share:.1%}" for share in shares), f"{1e3 * seconds / counts.total():.1f}", sep=" | ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds usps.mat and usps_dictionary.mat")
    parser.add_argument("--problems", type=int, default=300, help="of each hostile kind, with four answers each")
    args = parser.parse_args()
    time_large(args.folder)
    count_undecided(args.problems)


if __name__ == "__main__":
    main()
