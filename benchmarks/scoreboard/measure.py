"""Check one installed solver, and run its reproducers. The results are in JSON's types."""

import shutil
import time
from pathlib import Path
from typing import Any

import numpy as np
from defaults import worst_suboptimality
from environments import Environment

from bgsc import Problem, fast, verification

CASES = 5
SEED = 0
TOL = 1e-6
FAR_FROM_UNIT = 100
FIRST_START_SECONDS = 120  # A library is slow to import until its modules have been compiled.


def measure(environment: Environment, folder: Path) -> dict[str, Any]:
    """The whole report and the problems that fail are left in the folder."""
    entry = environment.entry
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    suboptimality = worst_suboptimality(
        verification.Command(environment.command("default"), timeout=FIRST_START_SECONDS), entry.supports
    )
    tight = verification.Command(environment.command("tight"), timeout=entry.timeout)
    start = time.perf_counter()
    report = verification.check_solver(tight, supports=entry.supports, tol=TOL, seed=SEED, cases=CASES, save_to=folder)
    seconds = time.perf_counter() - start
    (folder / "report.txt").write_text(str(report), "utf-8")
    checks = [
        {name: getattr(check, name) for name in ("name", "passed", "kind", "detail", "file")}
        | {"evidence": evidence(tight, check.problem, check.answer)}
        for check in report.checks
        if check.cases or not check.passed
    ]
    return {
        "version": environment.version(),
        "seconds": seconds,
        "checks": checks,
        "default_suboptimality": suboptimality,
    }


def evidence(solver: verification.Command, problem: Problem | None, answer: np.ndarray | None) -> list[str]:
    """The conditions of attribution.py that take the solver or its answer to decide."""
    if problem is None:
        return []
    facts = {
        "only the units": passes_rescaled(solver, problem),
        "it solves twice lambda": answer is not None and solves_twice_lambda(problem, answer),
        "it penalises the intercept": answer is not None and penalises_intercept(problem, answer),
    }
    return [name for name, holds in facts.items() if holds]


def solves_twice_lambda(problem: Problem, answer: np.ndarray) -> bool:
    return bool(problem.lam and verification.certify(problem.replace(lam=2 * problem.lam), answer, tol=TOL))


def penalises_intercept(problem: Problem, answer: np.ndarray) -> bool:
    """Whether the answer is right for a column of ones that is one more block."""
    if not (problem.intercept and problem.lam):
        return False
    D = np.column_stack([problem.D, np.ones(len(problem.D))])
    blocks = np.append(problem.blocks, len(problem.weights))
    penalised = Problem(D, problem.X, blocks=blocks, groups=problem.groups, lam=problem.lam)
    best = fast.solve(penalised, tol=TOL / 100)
    coef = np.concatenate([answer.reshape(best.coef[:-1].shape), best.coef[-1:]])
    return penalised.objective(coef) <= (1 + TOL) * best.objective


def passes_rescaled(solver: verification.Command, problem: Problem) -> bool:
    """Whether a problem that is far from unit size is solved once the largest entries of D and of X are 1."""
    d, x = np.abs(problem.D).max() or 1, np.abs(problem.X).max() or 1
    if max(d, 1 / d, x, 1 / x) < FAR_FROM_UNIT:
        return False
    rescaled = problem.replace(
        D=problem.D / d,
        X=problem.X / x,
        lam=problem.lam and problem.lam / (d * x),
        max_residual=problem.max_residual and problem.max_residual / x,
    )
    try:
        answer = solver(rescaled)
        return bool(verification.certify(rescaled, getattr(answer, "coef", answer).reshape(-1, *rescaled.X.shape[1:])))
    except Exception:
        return False


def reproduce(environment: Environment) -> dict[str, str]:
    """What each reproducer prints, under its source."""
    sources = [finding.reproducer for finding in environment.entry.findings if finding.reproducer]
    return {source: environment.output_of(source) for source in sources}
