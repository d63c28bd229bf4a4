"""The checks that apply to one solver, and how each is run."""

import math
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
from tqdm import tqdm

from bgsc import InputError, Problem, _fields
from bgsc._arguments import _inputs
from bgsc.reference._variant import Variant
from bgsc.verification._checker._call._answer import Answer
from bgsc.verification._checker._call._fault import Fault
from bgsc.verification._checker._checks import (
    CHECKS,
    KNOWN_ANSWERS,
    PATH_CHECKS,
    SHORT_PATH,
    SYMMETRY_CHECKS,
    CheckSpec,
    mixed,
)
from bgsc.verification._checker._explain._diagnosis import diagnose
from bgsc.verification._checker._explain._evidence import FailureFolder, Folder, with_evidence
from bgsc.verification._checker._explain._shrink import shrink
from bgsc.verification._checker._known_answers import known_answers
from bgsc.verification._checker._notes import notes
from bgsc.verification._checker._params import ParamsOption, ParamSource
from bgsc.verification._checker._report import EXPECTED_FAILURE, Check, Report, run_checks
from bgsc.verification._checker._results import Results, Unsuitable, within
from bgsc.verification._checker._under_test import Path, Solver, SolverUnderTest
from bgsc.verification._checker._variant_checks import fair_checks
from bgsc.verification._generate._problems import seeded
from bgsc.verification._generate._spec import FURTHER, LOSSES, applies, words
from bgsc.verification._generate._symmetries import IDENTITY_SYMMETRIES, SYMMETRIES, Changed

DEFAULT_CASES = 20
DEFAULT_VARIANT_CASES = 10  # A verdict on a variant takes several cone programs.
REQUIRED_CHECK = "plain problems"  # A run that skips all of these has shown nothing.
DISTANCE_IN_ROOT_TOLS = 10  # A gap of tol puts an answer of unit size within a few √tol of the solution.
MAX_TIMEOUTS = 3  # After so many checks in a row have run out of time, no more are run.
QUICK_SECONDS = 2  # A solver that takes longer over more than ANY_SOLVERS_ATOMS is given no larger problem.
ANY_SOLVERS_ATOMS = 1000
TOO_LARGE = "the solver is too slow for so many atoms, or has too little memory"
SHRINKING_SECONDS = 5, 30  # for one failure, and for all of a run


class SolverSuite:
    """It takes the arguments of `check_solver`. `runs` holds, under the name of each check, what runs its cases."""

    def __init__(
        self,
        solve: Solver | Path,
        supports: Iterable[str],
        tol: float,
        seed: int,
        cases: int | None,
        expected_failures: Mapping[str, str] | None,
        save_to: Folder,
        variant: Variant | None,
        timeout: float | None,
        checks: Iterable[str] | None,
        verbose: bool,
        params: ParamsOption,
        is_path: bool = False,
    ) -> None:
        self.seed = _inputs.count("seed", seed, least=0)
        source = ParamSource(params, self.seed)
        self.solver = SolverUnderTest(solve, tol, variant, timeout, SHORT_PATH * is_path, source)
        self.supports = words(supports)
        default_cases = DEFAULT_CASES if variant is None else DEFAULT_VARIANT_CASES
        self.cases = default_cases if cases is None else _inputs.count("cases", cases)
        self.folder = FailureFolder(save_to)
        self.verbose = _inputs.flag("verbose", verbose)
        self.timeouts = 0
        self.seconds_shrinking = 0.0
        specs = CHECKS | PATH_CHECKS if is_path else CHECKS
        specs, unfair = (specs, {}) if variant is None else fair_checks(variant, source, self.supports, specs)
        applicable = self._applicable_runs(specs)
        self.runs = {name: run for name, run in applicable.items() if name not in unfair}
        self.left_out = {name: unfair[name] for name in applicable if name in unfair}
        if not isinstance(expected_failures or {}, Mapping):
            raise InputError("expected_failures must map the name of each check to its reason.")
        self.expected_failures = dict(expected_failures or {})
        self._require_checks("expected_failures", self.expected_failures)
        if checks is not None:
            chosen = [checks] if isinstance(checks, str) else list(checks)
            self._require_checks("checks", chosen or [""])
            self.runs = {name: run for name, run in self.runs.items() if name in chosen}
            self.left_out = {}

    def report(self) -> Report:
        """Run all the checks, and diagnose their failures together."""
        faults: list[Fault] = []
        try:
            self.solver.start()
            report = run_checks([partial(self._as_expected, name, faults) for name in self.runs], self.seed)
            diagnosis = diagnose(self.solver, faults, self.supports)
        finally:
            self.solver.close()
        return replace(
            report,
            checks=tuple(_diagnosed(check, diagnosis) for check in report.checks),
            left_out=self.left_out,
            diagnosis=diagnosis,
            notes=notes(self.solver.right_answers) if self.solver.truth.variant is None else (),
        )

    def check(self, name: str) -> Check:
        """One check by itself."""
        self.seconds_shrinking = 0.0
        return self._out_of_time(name) or self.explained(name, self._run(name))

    def explained(self, name: str, results: Results) -> Check:
        """The outcome, with its failure shrunk, saved, and diagnosed alone."""
        faults: list[Fault] = []
        check = self._with_evidence(name, results, faults)
        return _diagnosed(check, diagnose(self.solver, faults, self.supports))

    def _require_checks(self, argument: str, names: Iterable[str]) -> None:
        if unknown := [name for name in names if name not in list(self.runs)]:
            raise InputError(f"{argument} names {unknown[0]!r}, but the checks are: {'; '.join(self.runs)}.")

    def _as_expected(self, name: str, faults: list[Fault]) -> Check:
        """An expected failure passes only if it fails."""
        check = self._out_of_time(name)
        if check is None and name in self.expected_failures:
            check = _against_expectation(self._run(name).check(name), self.expected_failures[name])
        check = check or self._with_evidence(name, self._run(name), faults)
        if self.verbose:
            tqdm.write(f"{list(self.runs).index(name) + 1}/{len(self.runs)} {name}: {check.outcome}", file=sys.stderr)
        return check

    def _run(self, name: str) -> Results:
        results = self.runs[name]()
        fault = fault_in(results)
        self.timeouts = self.timeouts + 1 if fault and fault.kind == "too slow" else 0
        return results

    def _out_of_time(self, name: str) -> Check | None:
        if self.timeouts < MAX_TIMEOUTS:
            return None
        why = f"It was not run, since {MAX_TIMEOUTS} checks in a row had run out of time."
        return Check(name=name, cases=0, worst_error=None, verdict="not run", passed=False, detail=why, _cause=why)

    def _with_evidence(self, name: str, results: Results, faults: list[Fault]) -> Check:
        """It adds its fault to those so far. An exception that is among them already is not shrunk again."""
        check = results.check(name)
        check = replace(check, kind="wrong") if check.verdict == "fail" else check
        if first := fault_in(results):
            is_repeated = first.answer is None and any(first.cause == fault.cause for fault in faults)
            check = with_evidence(check, first, first if is_repeated else self._shrunk(first))
            faults.append(first)
        if name == REQUIRED_CHECK and not check.cases:
            detail = f"Every plain problem was skipped, so little was shown: {check.why_skipped}."
            return replace(check, passed=False, detail="\n  ".join(filter(None, [detail, check.detail])))
        return self.folder.save(check, self.seed)

    def _shrunk(self, fault: Fault) -> Fault:
        for_one, for_all = SHRINKING_SECONDS
        start = time.perf_counter()
        smaller = shrink(self.solver, fault, self.supports, start + min(for_one, for_all - self.seconds_shrinking))
        self.seconds_shrinking += time.perf_counter() - start
        return smaller

    def _applicable_runs(self, specs: Mapping[str, CheckSpec]) -> dict[str, Callable[[], Results]]:
        runs: dict[str, Callable[[], Results]] = {}
        if any(known_answers(self.supports)):
            runs[KNOWN_ANSWERS] = self._run_known

        def add(name: str, holds: Callable[[Problem], float], spec: CheckSpec) -> None:
            runs[name] = partial(self._run_generated, name, holds, spec)

        for name, spec in specs.items():
            if applies(spec.problems.always, self.supports) and len(self.supports & FURTHER) >= spec.least_terms:
                add(name, self.solver.along(spec.path).judge, spec)
        ordinary = mixed(self.supports)
        symmetries = IDENTITY_SYMMETRIES if "only-identity" in self.supports else SYMMETRIES
        for name, symmetry in SYMMETRY_CHECKS.items():
            if symmetry in symmetries and not (symmetry == "rotating" and self.supports & LOSSES):
                add(name, partial(self._respects, symmetries[symmetry]), CheckSpec(ordinary, 0.5))
        add("the input is unchanged, and calls are independent", self._calls_are_independent, CheckSpec(ordinary, 0.25))
        return runs

    def _run_generated(self, name: str, holds: Callable[[Problem], float], spec: CheckSpec) -> Results:
        cases = math.ceil(spec.share * self.cases)
        problems = seeded(spec.problems, self.supports, cases, name, self.seed)
        return Results(_while_quick(holds) if spec.problems.paddings else holds).add_all(map(self._posed, problems))

    def _posed(self, problem: Problem) -> Problem:
        """With its params, so that they are saved whatever goes wrong. If that fails, the solver's call says so."""
        with suppress(Unsuitable):
            return self.solver.params.posed(problem)
        return problem

    def _run_known(self) -> Results:
        solutions = dict(known_answers(self.supports))
        limit = DISTANCE_IN_ROOT_TOLS * math.sqrt(self.solver.tol)

        def holds(problem: Problem) -> float:
            answer = self.solver.answer(problem)
            gap = self.solver.judge(problem, answer)
            distance = np.abs(answer.coef.ravel() - np.ravel(solutions[problem])).max()
            within(distance, limit, "The answer differs from the known one")
            return gap

        return Results(holds).add_all(solutions)

    def _respects(self, symmetry: Callable[[Problem], Changed], problem: Problem) -> float:
        """The answer to the changed problem, mapped back, solves the original."""
        changed, back = symmetry(problem)
        answer = self.solver.answer(changed)
        changed_gap = self.solver.judge(changed, answer)
        original_gap = self.solver.judge(problem, Answer(back(answer.coef)))
        return max(changed_gap, original_gap)

    def _calls_are_independent(self, problem: Problem) -> float:
        """D, X, λ, each further amount and the params in turn change, which a stale cache would miss."""
        amounts = [name for name in _fields.further(problem) if name in _fields.array_names() and name != "offset"]
        changes = [
            {} if "only-identity" in self.supports else {"D": 1.5 * problem._D},
            {"X": _other_signals(problem)},
            {"lam": problem.lam and problem.lam / 2},
            *({name: getattr(problem, name) / 2} for name in amounts),
            {},
        ]
        gaps = [self.solver.judge(problem)]
        try:
            for change in changes:
                problem = problem.replace(**change)
                gaps.append(self.solver.judge(problem))
            if callable(self.solver.params.draw):
                gaps.append(self.solver.judge(self.solver.params.drawn(problem, variation=1)))
        except Fault as fault:
            fault.history = (
                "The previous call differed in one argument. If the solver keeps state, this may pass alone."
            )
            raise
        return max(gaps)


def _while_quick(holds: Callable[[Problem], float]) -> Callable[[Problem], float]:
    """For problems that grow. A solver that forms DᵀD is not wrong, so it is spared the sizes that it cannot take."""
    was_slow = False

    def spared(problem: Problem) -> float:
        nonlocal was_slow
        if was_slow:
            raise Unsuitable(TOO_LARGE)
        start = time.perf_counter()
        try:
            return holds(problem)
        except Fault as fault:
            if fault.kind == "too slow" or fault.origin.startswith("MemoryError"):
                raise Unsuitable(TOO_LARGE) from fault
            raise
        finally:
            if time.perf_counter() - start > QUICK_SECONDS and len(problem.blocks) > ANY_SOLVERS_ATOMS:
                was_slow = True

    return spared


def _other_signals(problem: Problem) -> np.ndarray:
    """They keep a constraint feasible, and the optimum of a loss attained."""
    if problem.loss == "multinomial":
        return (problem.X + 1 / np.bincount(problem.groups)[problem.groups]) / 2
    if problem.loss != "squares":
        return problem.X / 2 + 0.1
    return ((problem.X.T - problem.offset.T) * (0.5 if problem.nonnegative else -1) + problem.offset.T).T


def fault_in(results: Results) -> Fault | None:
    exception = results.failure and results.failure.exception
    return exception if isinstance(exception, Fault) else None


def _against_expectation(check: Check, reason: str) -> Check:
    if check.verdict == "pass":
        detail = f"It was expected to fail ({reason}), but passes."
        return replace(check, verdict="unexpected pass", passed=False, detail=detail)
    return check if check.passed else replace(check, verdict=EXPECTED_FAILURE, passed=True, detail=reason)


def _diagnosed(check: Check, diagnosis: str) -> Check:
    return replace(check, diagnosis=diagnosis) if check._cause == "wrong" else check
