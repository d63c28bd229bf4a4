"""Right solvers of different kinds, which `check_solver` must leave alone.

python tests/support/right_solvers.py FIRST LAST [NAME ...]    checks each on those seeds
"""

import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from scipy.special import expit

from bgsc import fast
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


def proximal_newton(problem):
    """For the logistic loss, with halved steps. Each quadratic model is a plain problem, which `fast` solves."""
    D, x = problem.D, problem.X

    def objective(c):
        return np.sum(np.logaddexp(0, D @ c) - x * (D @ c)) + problem.lam * norms(problem, c).sum()

    c = np.zeros(len(problem.blocks))
    for _ in range(200):
        eta = D @ c
        roots = np.sqrt(np.maximum(expit(eta) * expit(-eta), 1e-6))
        model = problem.replace(D=roots[:, None] * D, X=roots * eta + (x - expit(eta)) / roots, loss="squares")
        step, before = fast.solve(model, init=c).coef - c, objective(c)
        for length in 0.5 ** np.arange(30):
            if objective(c + length * step) <= before:
                c = c + length * step
                break
        if before - objective(c) <= 1e-8 * problem.objective(c):
            break
    return c


if __name__ == "__main__":
    fista = runpy.run_path(Path(__file__).parents[2] / "examples" / "textbook.py")["solve"]
    solvers = {"FISTA": fista, "ADMM": admm, "dusty": dusty, "Newton": proximal_newton}
    for seed in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
        for name in sys.argv[3:] or solvers:
            options = {"supports": "logistic", "cases": 2} if name == "Newton" else {}
            report = check_solver(solvers[name], seed=seed, **options)
            print(name, report.summary if report else report, *report.notes, flush=True)
