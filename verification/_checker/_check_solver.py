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
from bgsc.verification._checker._call._fault import Fault
from bgsc.verification._checker._explain._diagnosis import diagnose, forgotten_variant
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
    """Test a solver on generated problems, and certify each of its answers.

    Each failing problem is shrunk to a small example, and saved as a file for `Problem.load`. If one known mistake
    explains all the wrong answers, the report names it.

    Args:
        solve: A function that takes a `Problem`, or a `Command`. It returns the coefficients, a `Solution`, or any
            object with `.coef`. If the object has `.intercept`, `.objective`, `.gap` or `.dual`, those are judged too,
            with the meanings that they have in a `Solution`. To decline a problem, raise `unittest.SkipTest`.
        supports: Words that say what the solver can do. With none, it gets only the plain group lasso: the penalised
            form, p = 2, one signal, and any partition into blocks. "groups", "weights", "reconstructed", "exact",
            "bounded", "p1" and "any-p" add kinds of problem. "l1", "ridge", "nonnegative", "intercept", "fit-weights",
            "offset", "complex" and "sparse" add terms and kinds of data. "logistic", "multinomial" and "poisson"
            replace the squared loss, unless "squares" is named too. "only-equal-blocks" and "only-lasso" restrict the
            blocks. "only-identity" fixes D = I, for a proximal operator. "no-penalised" is for a solver of only the
            exact or bounded form.
        tol: The largest relative duality gap that passes.
        seed: The seed of the generated problems.
        cases: How many problems to generate for each check: 20 by default, or 10 for a variant. Checks on large
            problems use fewer, and the two that mix structures use more.
        expected_failures: Maps the name of each check that is known to fail to the reason. Such a check must fail.
        save_to: The folder for the failing problems. By default it is a new temporary folder.
        variant: The model that the solver is for, as in `reference.solve`. The report lists the checks that do not
            apply to it, and counts the problems that were skipped because it has no solution.
        timeout: The seconds that one call may take. If given, a Python solver runs in a separate process.
        checks: The names of the checks to run. By default all that apply are run.
        verbose: Whether to print a line to standard error as each check ends.
        params: Side data for the variant: a fixed dict, or a function `draw(problem, rng)` that returns a dict. The
            function is called for each problem, and again for each smaller version of a failing problem.

    Returns:
        A `Report`, which is true only if every check passed. Print it for the details. An exception in the solver is
        reported as a failed check, and is not raised.

    Raises:
        InputError: An option is invalid, such as an unknown word in `supports` or an unknown name in `checks`.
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
    """Test a solver of a whole path of λ, as `check_solver` tests a solver of one problem.

    `path(problem, lams)` must return a list with one answer for each λ, in the order of `lams`. Each check of
    `check_solver` is run with three decreasing λ. More checks use long, coarse, increasing, unsorted and repeated
    lists. The other arguments and the `Report` are as for `check_solver`, except that `cases` is 10 by default.

    Raises:
        InputError: `supports` has "exact" or "bounded", `path` is a `Command`, or another option is invalid.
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
            diagnosis = _replay_diagnosis(solver, fault, words(supports))
            check = replace(with_evidence(check, fault, fault), diagnosis=diagnosis)
    return Report(checks=(check,), seed=0, diagnosis=check.diagnosis)


def _replay_diagnosis(solver: SolverUnderTest, fault: Fault, supports: frozenset[str]) -> str:
    """A saved problem has one value of its params, at which almost any mistake in them looks like a scaled λ."""
    if not fault.problem.params or fault.kind != "wrong":
        return diagnose(solver, [fault], supports)
    undiagnosed = "A replayed problem with params is not diagnosed. For a diagnosis, run the checks without --problem."
    return forgotten_variant(solver, [fault], supports) or undiagnosed
