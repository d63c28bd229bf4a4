"""Right solvers of the plain group lasso, of different kinds, which `check_solver` must leave alone.

python tests/support/right_solvers.py FIRST LAST    checks each on those seeds
"""

import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from bgsc.verification import check_solver

TOL = 1e-7
CHECK_EVERY = 10


def norms(problem, c):
    return np.sqrt(np.bincount(problem.blocks, c * c))


def measured(problem, c):
    """The answer with its objective, its dual point and its gap."""
    r = problem.X - problem.D @ c
    theta = r / max(1, norms(problem, r @ problem.D).max() / problem.lam)
    primal = r @ r / 2 + problem.lam * norms(problem, c).sum()
    gap = (primal - theta @ (problem.X - theta / 2)) / (primal or 1)
    return SimpleNamespace(coef=c, objective=primal, gap=gap, dual=theta)


def admm(problem, relaxation=1, max_iter=100_000):
    """With ρ balanced as it goes. A `relaxation` other than 1 is a mistake, which moves its fixed point."""
    _, s, Vt = np.linalg.svd(problem.D, full_matrices=False)
    correlations = problem.X @ problem.D
    rho = np.mean(s**2) or 1.0
    z = u = np.zeros(len(problem.blocks))
    for iteration in range(max_iter):
        if iteration % CHECK_EVERY == 0 and measured(problem, z).gap <= TOL:
            break
        gradient = correlations - rho * u - Vt.T @ (s**2 * (Vt @ z))
        c = z + (gradient - Vt.T @ (s**2 / (s**2 + rho) * (Vt @ gradient))) / rho
        v = relaxation * c + u
        last, z = z, v * (1 - problem.lam / np.maximum(rho * norms(problem, v), problem.lam))[problem.blocks]
        u = v - z
        if iteration % CHECK_EVERY == 0 and iteration < 500:
            primal, dual = np.linalg.norm(c - z), np.linalg.norm(z - last)
            factor = 2 if primal > 5 * dual else 0.5 if dual > 5 * primal else 1
            rho, u = rho * factor, u / factor
    return measured(problem, z)


def dusty(problem):
    """It ends with a step of reweighted least squares, whose weights have a floor, so no block of it is zero."""
    sizes = norms(problem, admm(problem).coef)
    roots = np.sqrt(sizes + 1e-11 * sizes.max())[problem.blocks]
    U, s, Vt = np.linalg.svd(problem.D * roots, full_matrices=False)
    return roots * (Vt.T @ (s / (s**2 + problem.lam) * (problem.X @ U)))


if __name__ == "__main__":
    fista = runpy.run_path(Path(__file__).parents[2] / "examples" / "textbook.py")["solve"]
    for seed in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
        for name, solve in {"FISTA": fista, "ADMM": admm, "dusty": dusty}.items():
            report = check_solver(solve, seed=seed)
            print(name, report.summary if report else report, *report.notes, flush=True)
