"""Test anyone's solver against certified optima, as one report or as pytest's tests."""

import math
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bgsc import InputError, Problem, _inputs
from bgsc.verification._checker._checks import PLAIN, QUESTIONS, Question, applies, known_answers
from bgsc.verification._checker._diagnosis import diagnose
from bgsc.verification._checker._report import EXCUSED, Check, Report, numbers, run_checks
from bgsc.verification._checker._search import Tally, explore, within
from bgsc.verification._checker._shrink import shrink
from bgsc.verification._checker._under_test import Examinee, Fault, Solver
from bgsc.verification._generate._spec import problems, words
from bgsc.verification._generate._symmetries import SYMMETRIES, Changed

DEFAULT_CASES = 20
ESSENTIAL = "plain problems"  # A solver that declines all of these has shown nothing.
SHOWN = 12  # entries of an answer
Folder = str | os.PathLike[str] | None


def check_solver(
    solve: Solver,
    *,
    supports: Iterable[str] = (),
    tol: float = 1e-6,
    seed: int = 0,
    cases: int | None = None,
    expected_failures: Mapping[str, str] | None = None,
    save_to: Folder = None,
) -> Report:
    """Run every check that applies to a solver. The report is true only if they all pass.

    Each failure is shrunk, diagnosed, and saved as a file for `Problem.load`.

    Args:
        solve: Takes a `Problem`, and returns its coefficients or a `Solution`. To decline a case, it raises
            `unittest.SkipTest`.
        supports: By default the solver is asked only for the group lasso: penalised, p = 2, one signal, any partition
            into blocks. "groups", "weights", "reconstructed", "exact", "bounded", "p1" and "any-p" widen that, and
            "only-equal-blocks" and "only-lasso" narrow it.
        tol: The relative duality gap to allow.
        seed: Seeds the problems.
        cases: How many problems to generate for each check, 20 by default. Checks on large problems take fewer.
        expected_failures: The names of checks that are known to fail, each with its reason. They then have to fail.
        save_to: The folder for the problems that fail. By default it is a new temporary one.
    """
    sitting = Sitting(solve, supports, tol, seed, cases, expected_failures, save_to)
    return run_checks([partial(sitting.excusing, name) for name in sitting.tallies], sitting.seed)


def parametrize_with_checks(solve: Solver, **options: Any) -> Any:
    """A pytest decorator that makes one test of each check. The options are those of `check_solver`.

    ::

        @parametrize_with_checks(my_solver, supports={"groups"})
        def test_my_solver(check):
            check()
    """
    import pytest

    def run(name: str) -> None:
        __tracebackhide__ = True
        outcome = sitting.check(name)
        if outcome.verdict == "skipped" and outcome.passed:
            pytest.skip("The solver declined every case.")
        if outcome.verdict != "pass":
            raise AssertionError(f"{name}: {outcome.outcome}\n  {outcome.detail}")

    sitting = Sitting(solve, **options)
    marks = {name: [pytest.mark.xfail(reason=why, strict=True)] for name, why in sitting.expected.items()}
    tests = [pytest.param(partial(run, name), id=name, marks=marks.get(name, [])) for name in sitting.tallies]
    return pytest.mark.parametrize("check", tests)


class Sitting:
    """One solver's exam. `tallies` holds, for the name of each check, the function that runs its cases."""

    def __init__(
        self,
        solve: Solver,
        supports: Iterable[str] = (),
        tol: float = 1e-6,
        seed: int = 0,
        cases: int | None = None,
        expected_failures: Mapping[str, str] | None = None,
        save_to: Folder = None,
    ) -> None:
        self.examinee, self.supports, self.folder = Examinee(solve, tol), words(supports), save_to
        _require_folder(save_to)
        if not isinstance(expected_failures or {}, Mapping):
            raise InputError("expected_failures must map the name of each check to its reason.")
        self.seed, self.expected = _inputs.count("seed", seed, least=0), dict(expected_failures or {})
        self.cases = DEFAULT_CASES if cases is None else _inputs.count("cases", cases)
        judge, few = self.examinee.judge, Question(PLAIN, 0.5)
        asked: dict[str, tuple[Callable[[Problem], float], Question]]
        asked = {name: (judge, q) for name, q in QUESTIONS.items() if applies(q.recipe.always, self.supports)}
        asked |= {f"{name} the data": (partial(self._respects, change), few) for name, change in SYMMETRIES.items()}
        asked["the input is unchanged, and calls are independent"] = self._forgets, few._replace(share=0.25)
        self.tallies: dict[str, Callable[[], Tally]] = {"known answers": self._known}
        self.tallies |= {name: partial(self._generated, name, *how) for name, how in asked.items()}
        if unknown := sorted(self.expected.keys() - self.tallies.keys()):
            raise InputError(f"expected_failures names {unknown[0]!r}, but the checks are: {'; '.join(self.tallies)}.")

    def _generated(self, name: str, holds: Callable[[Problem], float], question: Question) -> Tally:
        count = math.ceil(question.share * self.cases)
        return explore(Tally(holds), problems(question.recipe, self.supports), count, f"{name} {self.seed}", 0)

    def _known(self) -> Tally:
        answers = dict(known_answers(self.supports))

        def holds(problem: Problem) -> float:
            gap = self.examinee.judge(problem, answer := self.examinee.answer(problem))
            distance = np.abs(answer.ravel() - np.ravel(answers[problem])).max()
            within(distance, 10 * math.sqrt(self.examinee.tol), "The answer differs from the known one")
            return gap

        return Tally(holds).over(answers)

    def _respects(self, symmetry: Callable[[Problem], Changed], problem: Problem) -> float:
        """The answer to the changed problem, mapped back, solves the original."""
        changed, back = symmetry(problem)
        answer = self.examinee.answer(changed)
        return max(self.examinee.judge(changed, answer), self.examinee.judge(problem, back(answer)))

    def _forgets(self, problem: Problem) -> float:
        """Each argument in turn changes alone, which a stale cache would miss."""
        changes = [{"D": 1.5 * problem.D}, {"X": -problem.X}, {"lam": problem.lam and problem.lam / 2}, {}]
        gaps = [self.examinee.judge(problem)]
        try:
            gaps += [self.examinee.judge(problem := problem.replace(**change)) for change in changes]
        except Fault as fault:
            fault.history = "It came just after a problem that differed in one argument, so alone it may pass."
            raise
        return max(gaps)

    def check(self, name: str) -> Check:
        check = self.explained(name, self.tallies[name]())
        if name == ESSENTIAL and not check.cases:
            return replace(check, passed=False, detail="The solver declined every plain problem, so little was shown.")
        return check

    def excusing(self, name: str) -> Check:
        if name not in self.expected:
            return self.check(name)
        check = self.tallies[name]().check(name)
        if check.verdict == "pass":
            detail = f"It was expected to fail ({self.expected[name]}), but passes."
            return replace(check, verdict="unexpected pass", passed=False, detail=detail)
        return check if check.passed else replace(check, verdict=EXCUSED, passed=True, detail=self.expected[name])

    def explained(self, name: str, tally: Tally) -> Check:
        """The outcome, with its failure shrunk, diagnosed and saved."""
        check = tally.check(name)
        if tally.failure and isinstance(first := tally.failure[1], Fault):
            check = _with_evidence(check, self.examinee, first, shrink(self.examinee, first, self.supports))
        return self._saved(check)

    def _saved(self, check: Check) -> Check:
        if check.problem is None:
            return check
        self.folder = self.folder or tempfile.mkdtemp(prefix="bgsc-failures-")
        path = Path(self.folder, f"{re.sub(r'[^a-z0-9]+', '-', check.name.lower())}-{self.seed}.npz")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            check.problem.save(path)
        except (OSError, InputError) as error:  # The verdict matters more than its file.
            return replace(check, detail=f"{check.detail}\n  It could not be saved: {error}")
        return replace(check, detail=f"{check.detail}\n  saved as {path}", file=str(path))


def _with_evidence(check: Check, examinee: Examinee, first: Fault, fault: Fault) -> Check:
    """Show `fault`, which is the first one or what it shrank to, and diagnose the two."""
    better, diagnosis = None, diagnose(examinee, [first, fault])
    lines = [str(fault), f"on {fault.problem}"]
    if fault.answer is not None and fault.certificate is not None and fault.certificate.better is not None:
        better = fault.certificate.better
        lines += [f"the answer:     {numbers(fault.answer, SHOWN)}", f"a better point: {numbers(better, SHOWN)}"]
    detail = "\n  ".join(filter(None, [*lines, diagnosis, first.history]))
    answer = None if fault.answer is None else fault.answer.reshape(-1, *fault.problem.X.shape[1:])
    return replace(check, detail=detail, problem=fault.problem, answer=answer, better=better, diagnosis=diagnosis)


def _require_folder(folder: Folder) -> None:
    """It is made only if something fails, but a bad name is reported at once."""
    if not isinstance(folder, str | os.PathLike | None):
        raise InputError(f"save_to must be the name of a folder, not {folder!r}.")
    path = Path(folder or ".").absolute()
    if not (existing := next(filter(os.path.exists, [path, *path.parents]))).is_dir():
        raise InputError(f"Cannot save failures to {folder}: {existing} is not a folder.")


def replay(solve: Solver, problem: Problem, tol: float) -> Report:
    """Check a solver on one problem."""
    examinee = Examinee(solve, tol)
    tally = Tally(examinee.judge).over([problem])
    check = tally.check("the saved problem")
    if tally.failure and isinstance(fault := tally.failure[1], Fault):
        check = _with_evidence(check, examinee, fault, fault)
    return Report(checks=(check,), seed=0)
