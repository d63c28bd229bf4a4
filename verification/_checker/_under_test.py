"""Call someone's solver or path on a problem, and judge what comes back."""

import copy
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Self
from unittest import SkipTest

import numpy as np

from bgsc import InputError, Problem
from bgsc._arguments import _inputs
from bgsc.reference._variant import Variant
from bgsc.verification._checker._call._answer import Answer
from bgsc.verification._checker._call._command import Command
from bgsc.verification._checker._call._fault import Fault
from bgsc.verification._checker._call._in_process import call
from bgsc.verification._checker._call._worker import Worker
from bgsc.verification._checker._claims import judge_claims
from bgsc.verification._checker._ground_truth import ground_truth
from bgsc.verification._checker._params import ParamSource
from bgsc.verification._checker._results import Undecided

Solver = Callable[[Problem], Any]
Path = Callable[[Problem, np.ndarray], Any]
MAX_KEPT_ANSWERS = 40


class SolverUnderTest:
    """A solver, called so that whatever goes wrong is a `Fault`. It keeps its first `right_answers`, for the notes.

    With a `path`, it is asked for those multiples of each problem's λ, of which one is 1.
    """

    def __init__(
        self,
        solve: Solver | Path,
        tol: float,
        variant: Variant | None = None,
        timeout: float | None = None,
        path: tuple[float, ...] = (),
        params: ParamSource | None = None,
    ) -> None:
        if not callable(solve):
            raise InputError(f"solve must be a function that takes a Problem, not {type(solve).__name__}.")
        self.solve = solve
        self.tol = _inputs.tolerance(tol)
        self.truth = ground_truth(variant)
        self.path = path
        self.params = params or ParamSource()
        self.right_answers: list[tuple[Problem, Answer]] = []
        self._worker: Worker | None = None
        if timeout is not None and isinstance(solve, Command):
            self.solve = Command(solve._words, timeout=timeout)
        elif timeout is not None:
            self._worker = Worker(solve, _inputs.amount("timeout", timeout))
            weakref.finalize(self, self._worker.close)

    def start(self) -> None:
        """Start its process, if it is to have one, so that a solver which cannot be sent there is bad input."""
        if self._worker:
            self._worker.start()

    def close(self) -> None:
        """End its process, if it has one. Another call would start it again."""
        if self._worker:
            self._worker.close()
        if isinstance(self.solve, Command):
            self.solve._close()

    def along(self, path: tuple[float, ...]) -> Self:
        """The same path, asked for other λ. A solver stays as it is."""
        if not self.path:
            return self
        other = copy.copy(self)
        other.path = path
        return other

    def answer(self, problem: Problem) -> Answer:
        _, answer = self.answers(problem)[self._own_place()]
        return answer

    def answers(self, problem: Problem) -> list[tuple[Problem, Answer]]:
        """Its one answer, or all along its path, each with the problem that it is for."""
        problem = self.params.posed(problem)
        self.truth.require_solvable(problem)
        lams = np.multiply(problem.lam or 0, self.path) if self.path else None
        with self._at(self._own_place()):
            answers = (self._worker or partial(call, self.solve))(problem, lams, self.truth.variant is None)
        problems = [problem] if lams is None else [problem.replace(lam=lam) for lam in lams]
        return list(zip(problems, answers, strict=True))

    def judge(self, problem: Problem, answer: Answer | None = None) -> float:
        """The certified gap of an answer. By default it is the solver's own, or the worst along its path."""
        if answer is not None:
            with self._at(self._own_place()):
                return self._judge(self.params.posed(problem), answer)
        gaps = []
        for place, (own, each) in enumerate(self.answers(problem)):
            with self._at(place):
                gaps.append(self._judge(own, each))
            if len(self.right_answers) < MAX_KEPT_ANSWERS:
                self.right_answers.append((own, each))
        return max(gaps)

    def fault(self, problem: Problem) -> Fault | None:
        try:
            self.judge(problem)
        except Fault as fault:
            return fault
        except (Undecided, SkipTest):
            pass
        return None

    def _judge(self, problem: Problem, answer: Answer) -> float:
        certificate = self.truth.certify(problem, answer, self.tol)
        if certificate:
            judge_claims(self.truth, problem, answer, certificate, self.tol)
            return certificate.gap
        error = self.truth.error(problem, answer, certificate)
        self.truth.require_passable(problem, certificate, self.tol)
        if certificate.verdict == "undecided":
            raise Undecided(certificate.reason, certificate.gap)
        raise Fault("wrong", certificate.reason, problem, answer, certificate, error)

    def _own_place(self) -> int:
        return self.path.index(1) if self.path else 0

    @contextmanager
    def _at(self, place: int) -> Iterator[None]:
        """A fault within it is about the λ in this place of the path."""
        try:
            yield
        except Fault as fault:
            fault.path = tuple(multiple / self.path[place] for multiple in self.path)
            fault.place = place
            raise
