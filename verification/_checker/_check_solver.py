"""Test anyone's solver against certified optima, as one report or as pytest's tests."""

import inspect
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

from bgsc import InputError, Problem
from bgsc.reference._variant import Variant, state
from bgsc.verification._checker._call._command import Command
from bgsc.verification._checker._explain._diagnosis import diagnose
from bgsc.verification._checker._explain._evidence import Folder, with_evidence
from bgsc.verification._checker._params import ParamsOption
from bgsc.verification._checker._report import Report
from bgsc.verification._checker._results import Results
from bgsc.verification._checker._suite import SolverSuite, fault_in
from bgsc.verification._checker._under_test import Path, Solver, SolverUnderTest
from bgsc.verification._generate._further import words_of
from bgsc.verification._generate._spec import words

DEFAULT_PATH_CASES = 10  # Each has several answers to judge.


def check_solver(
    solve: Solver,
    *,
    supports: Iterable[str] = (),
    tol: float = 1e-6,
    seed: int = 0,
    cases: int | None = None,
    expected_failures: Mapping[str, str] | None = None,
    save_to: Folder = None,
    variant: Variant | None = None,
    timeout: float | None = None,
    checks: Iterable[str] | None = None,
    verbose: bool = False,
    params: ParamsOption = None,
) -> Report:
    """Run every check that applies to a solver. The report is true only if they all pass.

    Each failure is shrunk, and saved as a file for `Problem.load`. The wrong answers are diagnosed together.

    Args:
        solve: Takes a `Problem`, and returns its coefficients, a `Solution`, or anything with `.coef`. If that has an
            `.intercept`, `.objective`, `.gap` or `.dual`, they are judged too, and mean what they do in a `Solution`.
            To decline a case, the solver raises `unittest.SkipTest`.
        supports: By default the solver is asked only for the group lasso: penalised, p = 2, one signal, any partition
            into blocks. "groups", "weights", "reconstructed", "exact", "bounded", "p1" and "any-p" widen that, and
            "only-equal-blocks" and "only-lasso" narrow it. "l1", "ridge", "nonnegative", "intercept", "fit-weights",
            "complex" and "sparse" add checks of those terms. "only-identity" is for a proximal operator, which gets
            D = I, and "no-penalised" for a solver of the exact or bounded form alone.
        tol: The relative duality gap to allow.
        seed: Seeds the problems.
        cases: How many problems to generate for each check: 20 by default, or 10 for a variant. Checks on large
            problems take fewer.
        expected_failures: The names of checks that are known to fail, each with its reason. They then have to fail.
        save_to: The folder for the problems that fail. By default it is a new temporary one.
        variant: The model that the solver is for, as in `reference.solve`. The report says which checks make no sense
            for it, and counts the problems that were skipped because it has no solution.
        timeout: The seconds that one call may take. With it, a Python solver runs in a process of its own.
        checks: The names of the checks to run, if not all.
        verbose: Whether to print a line to standard error as each check ends.
        params: A function `draw(problem, rng)` that returns the `params` for each problem, and for each smaller version
            of a failure. A dict serves where they are fixed.
    """
    options = tol, seed, cases, expected_failures, save_to, variant, timeout, checks, verbose, params
    return SolverSuite(solve, supports, *options).report()


def check_path(
    path: Path,
    *,
    supports: Iterable[str] = (),
    tol: float = 1e-6,
    seed: int = 0,
    cases: int | None = None,
    expected_failures: Mapping[str, str] | None = None,
    save_to: Folder = None,
    variant: Variant | None = None,
    timeout: float | None = None,
    checks: Iterable[str] | None = None,
    verbose: bool = False,
    params: ParamsOption = None,
) -> Report:
    """As `check_solver`, for `path(problem, lams)`, which returns a list with an answer for each λ, in their order.

    Each of a solver's checks asks for three decreasing λ. Further checks have long, coarse, increasing, unsorted and
    repeated ones. `cases` is 10 by default.
    """
    supports = words(supports)
    if other_forms := sorted(supports & {"exact", "bounded"}):
        raise InputError(f"A path is over λ, so its form is penalised. Leave {other_forms[0]} out of supports.")
    if isinstance(path, Command):
        raise InputError("A Command is given one λ at a time. Check it with check_solver.")
    cases = DEFAULT_PATH_CASES if cases is None else cases
    options = tol, seed, cases, expected_failures, save_to, variant, timeout, checks, verbose, params
    return SolverSuite(path, supports, *options, is_path=True).report()


def suite_for(solve: Solver, **options: Any) -> SolverSuite:
    """The suite that `check_solver` runs with these options, and with its defaults for the others."""
    arguments = inspect.signature(check_solver).bind(solve, **options)
    arguments.apply_defaults()
    return SolverSuite(**arguments.arguments)


def parametrize_with_checks(solve: Solver, **options: Any) -> Any:
    """A pytest decorator that makes one test of each check. The options are those of `check_solver`.

    ::

        @parametrize_with_checks(my_solver, supports={"groups"})
        def test_my_solver(check):
            check()
    """
    import pytest

    suite = suite_for(solve, **options)

    def run(name: str) -> None:
        __tracebackhide__ = True
        check = suite.check(name)
        if check.verdict == "skipped" and check.passed:
            pytest.skip(f"Every case was skipped: {check.why_skipped}.")
        if check.verdict != "pass":
            raise AssertionError("\n  ".join(filter(None, [f"{name}: {check.outcome}", check.detail, check.diagnosis])))

    marks = {name: [pytest.mark.xfail(reason=why, strict=True)] for name, why in suite.expected_failures.items()}
    tests = [pytest.param(partial(run, name), id=name, marks=marks.get(name, [])) for name in suite.runs]
    tests += [pytest.param(None, id=name, marks=pytest.mark.skip(reason=why)) for name, why in suite.left_out.items()]
    return pytest.mark.parametrize("check", tests)


def replay(
    solve: Solver,
    problem: Problem,
    tol: float,
    variant: Variant | None = None,
    supports: Iterable[str] = (),
    timeout: float | None = None,
) -> Report:
    """Check a solver on one problem. A program has to name that problem's further terms in `supports`."""
    unnamed = set(words_of(problem)) - words(supports) - {"sparse"}
    if unnamed and isinstance(solve, Command):
        raise InputError(
            "The problem needs version 2 of the protocol. If the program speaks that, and takes these terms, "
            f"add --supports {' '.join(sorted(unnamed))}."
        )
    solver = SolverUnderTest(solve, tol, variant, timeout)
    if variant is not None:
        state(problem, variant)  # With one problem, a faulty variant is bad input, and not a case to skip.
    with closing(solver):
        solver.start()
        results = Results(solver.judge).add_all([problem])
        check = results.check("the saved problem")
        if fault := fault_in(results):
            check = replace(with_evidence(check, fault, fault), diagnosis=diagnose(solver, [fault], words(supports)))
    return Report(checks=(check,), seed=0, diagnosis=check.diagnosis)
