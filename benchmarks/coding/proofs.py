"""How long a proof takes to find and to check.

python benchmarks/coding/proofs.py FOLDER
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import datasets
import numpy as np

from bgsc import Problem, fast
from bgsc.verification import check_proof, prove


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds usps.mat and usps_dictionary.mat")
    time_large(parser.parse_args().folder)


if __name__ == "__main__":
    main()
