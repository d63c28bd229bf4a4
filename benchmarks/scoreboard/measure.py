"""Check one installed solver, and run its reproducers. The results are in JSON's types."""

import shutil
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from defaults import worst_suboptimality
from environments import Environment

from bgsc import Problem, fast, verification
from bgsc.verification._generate._rounded import at_unit_size

CASES = 5
SEED = 0
TOL = 1e-6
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
    checks = {"checks": checked(verification.check_solver, tight, tight, entry.supports, folder)}
    if entry.path_supports is not None:
        path = partial(along_path, tight)
        checks["path_checks"] = checked(verification.check_path, path, tight, entry.path_supports, folder / "path")
    return checks | {
        "version": environment.version(),
        "seconds": time.perf_counter() - start,
        "default_suboptimality": suboptimality,
    }


def checked(run: Callable, tested: Callable, solver: verification.Command, supports: list[str], folder: Path) -> list:
    """The checks that were not wholly skipped."""
    folder.mkdir(exist_ok=True)
    report = run(tested, supports=supports, tol=TOL, seed=SEED, cases=CASES, save_to=folder)
    (folder / "report.txt").write_text(str(report), "utf-8")
    return [
        {name: getattr(check, name) for name in ("name", "passed", "kind", "detail", "file")}
        | {"evidence": evidence(solver, check.problem, check.answer)}
        for check in report.checks
        if check.cases or not check.passed
    ]


def along_path(solver: verification.Command, problem: Problem, lams: np.ndarray) -> list:
    """The protocol carries one answer, so the adapter is asked for each place of its path in turn."""
    return [solver(problem.replace(params={"lams": lams, "place": place})) for place in range(len(lams))]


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
    if not (problem.intercept and problem.lam and problem.loss == "squares"):
        return False
    D = np.column_stack([problem.D, np.ones(len(problem.D))])
    blocks = np.append(problem.blocks, len(problem.weights))
    penalised = Problem(D, problem.X, blocks=blocks, groups=problem.groups, lam=problem.lam)
    best = fast.solve(penalised, tol=TOL / 100)
    coef = np.concatenate([answer.reshape(best.coef[:-1].shape), best.coef[-1:]])
    return penalised.objective(coef) <= (1 + TOL) * best.objective


def passes_rescaled(solver: verification.Command, problem: Problem) -> bool:
    """Whether a problem that is far from unit size is solved once the largest entries of D and of X are near 1."""
    rescaled = next(at_unit_size(problem, is_identity=False), None)
    if rescaled is None:
        return False
    try:
        answer = solver(rescaled)
        return bool(verification.certify(rescaled, getattr(answer, "coef", answer).reshape(-1, *rescaled.X.shape[1:])))
    except Exception:
        return False


def reproduce(environment: Environment) -> dict[str, str]:
    """What each reproducer prints, under its source."""
    sources = [finding.reproducer for finding in environment.entry.findings if finding.reproducer]
    return {source: environment.output_of(source) for source in sources}
