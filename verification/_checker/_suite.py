"""The checks that apply to one solver, and how each is run."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from bgsc import InputError, Problem, _fields, _inputs
from bgsc.reference._variant import Variant
from bgsc.verification._checker._answer import Answer
from bgsc.verification._checker._checks import CHECKS, KNOWN_ANSWERS, SYMMETRY_CHECKS, CheckSpec, mixed
from bgsc.verification._checker._explain._evidence import FailureFolder, Folder, with_evidence
from bgsc.verification._checker._explain._shrink import shrink
from bgsc.verification._checker._known_answers import known_answers
from bgsc.verification._checker._report import EXPECTED_FAILURE, Check
from bgsc.verification._checker._search import Property, Results, add_generated, within
from bgsc.verification._checker._under_test import Fault, Solver, SolverUnderTest
from bgsc.verification._checker._variant_checks import fair_checks
from bgsc.verification._generate._problems import problems
from bgsc.verification._generate._spec import FURTHER, applies, words
from bgsc.verification._generate._symmetries import Changed

DEFAULT_CASES = 20
DEFAULT_VARIANT_CASES = 10  # A verdict on a variant takes several cone programs.
REQUIRED_CHECK = "plain problems"  # A run that skips all of these has shown nothing.
DISTANCE_IN_ROOT_TOLS = 10  # A gap of tol puts an answer of unit size within a few √tol of the solution.


class SolverSuite:
    """It takes the arguments of `check_solver`. `runs` holds, under the name of each check, what runs its cases."""

    def __init__(
        self,
        solve: Solver,
        supports: Iterable[str],
        tol: float,
        seed: int,
        cases: int | None,
        expected_failures: Mapping[str, str] | None,
        save_to: Folder,
        variant: Variant | None,
    ) -> None:
        self.solver = SolverUnderTest(solve, tol, variant)
        self.supports = words(supports)
        self.seed = _inputs.count("seed", seed, least=0)
        default_cases = DEFAULT_CASES if variant is None else DEFAULT_VARIANT_CASES
        self.cases = default_cases if cases is None else _inputs.count("cases", cases)
        self.folder = FailureFolder(save_to)
        specs, unfair = (CHECKS, {}) if variant is None else fair_checks(variant, self.supports)
        applicable = self._applicable_runs(specs)
        self.runs = {name: run for name, run in applicable.items() if name not in unfair}
        self.left_out = {name: unfair[name] for name in applicable if name in unfair}
        if not isinstance(expected_failures or {}, Mapping):
            raise InputError("expected_failures must map the name of each check to its reason.")
        self.expected_failures = dict(expected_failures or {})
        if unknown := sorted(self.expected_failures.keys() - self.runs.keys()):
            raise InputError(f"expected_failures names {unknown[0]!r}, but the checks are: {'; '.join(self.runs)}.")

    def check(self, name: str) -> Check:
        check = self.explained(name, self.runs[name]())
        if name == REQUIRED_CHECK and not check.cases:
            detail = f"Every plain problem was skipped, so little was shown: {check.why_skipped}."
            return replace(check, passed=False, detail="\n  ".join(filter(None, [detail, check.detail])))
        return check

    def check_as_expected(self, name: str) -> Check:
        """As `check`, but an expected failure passes only if it fails."""
        if name not in self.expected_failures:
            return self.check(name)
        reason = self.expected_failures[name]
        check = self.runs[name]().check(name)
        if check.verdict == "pass":
            detail = f"It was expected to fail ({reason}), but passes."
            return replace(check, verdict="unexpected pass", passed=False, detail=detail)
        return check if check.passed else replace(check, verdict=EXPECTED_FAILURE, passed=True, detail=reason)

    def explained(self, name: str, results: Results) -> Check:
        """The outcome, with its failure shrunk, diagnosed and saved."""
        check = results.check(name)
        if results.failure and isinstance(first := results.failure.exception, Fault):
            smallest = shrink(self.solver, first, self.supports)
            check = with_evidence(check, self.solver, first, smallest)
        return self.folder.save(check, self.seed)

    def _applicable_runs(self, specs: Mapping[str, CheckSpec]) -> dict[str, Callable[[], Results]]:
        runs: dict[str, Callable[[], Results]] = {KNOWN_ANSWERS: self._run_known}

        def add(name: str, holds: Property, spec: CheckSpec) -> None:
            runs[name] = partial(self._run_generated, name, holds, spec)

        for name, spec in specs.items():
            if applies(spec.problems.always, self.supports) and len(self.supports & FURTHER) >= spec.least_terms:
                add(name, self.solver.judge, spec)
        ordinary = mixed(self.supports)
        for name, symmetry in SYMMETRY_CHECKS.items():
            add(name, partial(self._respects, symmetry), CheckSpec(ordinary, 0.5))
        add("the input is unchanged, and calls are independent", self._calls_are_independent, CheckSpec(ordinary, 0.25))
        return runs

    def _run_generated(self, name: str, holds: Property, spec: CheckSpec) -> Results:
        cases = math.ceil(spec.share * self.cases)
        strategy = problems(spec.problems, self.supports)
        return add_generated(Results(holds), strategy, cases, seed=f"{name} {self.seed}", max_shrinks=0)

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
        """D, X, λ and each further amount in turn change alone, which a stale cache would miss. All stay feasible."""
        amounts = [name for name in _fields.further(problem) if name in _fields.array_names()]
        changes = [
            {"D": 1.5 * problem._D},
            {"X": problem.X / 2 if problem.nonnegative else -problem.X},
            {"lam": problem.lam and problem.lam / 2},
            *({name: getattr(problem, name) / 2} for name in amounts),
            {},
        ]
        gaps = [self.solver.judge(problem)]
        try:
            for change in changes:
                problem = problem.replace(**change)
                gaps.append(self.solver.judge(problem))
        except Fault as fault:
            fault.history = "It came just after a problem that differed in one argument, so alone it may pass."
            raise
        return max(gaps)
