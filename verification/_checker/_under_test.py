"""Call someone's solver on a problem, and judge what comes back."""

import copy
from collections.abc import Callable
from typing import Any
from unittest import SkipTest

import numpy as np

from bgsc import InputError, Problem, _fields, _inputs
from bgsc.reference._variant import Variant
from bgsc.verification._certificates._certificate import Certificate
from bgsc.verification._checker._answer import Answer, read_answer
from bgsc.verification._checker._ground_truth import ground_truth
from bgsc.verification._checker._search import Undecided, Violation

Solver = Callable[[Problem], Any]


class Fault(Violation):
    """The solver's failure on `problem`. Faults of one `kind` stand in for each other while a problem is shrunk.

    The kind is "wrong" for an answer that is proved so, "malformed", "changed" for a modified input, or else the name
    of the exception that the solver raised.
    """

    history = ""  # what came before it, if that may matter

    def __init__(
        self,
        kind: str,
        message: str,
        problem: Problem,
        answer: Answer | None = None,
        certificate: Certificate | None = None,
        better_objective: float = np.inf,
    ) -> None:
        super().__init__(message, np.inf if certificate is None else certificate.gap)
        self.kind = kind
        self.problem = problem
        self.answer = answer
        self.certificate = certificate
        self.better_objective = better_objective  # that of certificate.better


class SolverUnderTest:
    """A solver, called so that whatever goes wrong is a `Fault`."""

    def __init__(self, solve: Solver, tol: float, variant: Variant | None = None) -> None:
        if not callable(solve):
            raise InputError(f"solve must be a function that takes a Problem, not {type(solve).__name__}.")
        self.solve = solve
        self.tol = _inputs.tolerance(tol)
        self.truth = ground_truth(variant)

    def answer(self, problem: Problem) -> Answer:
        self.truth.require_solvable(problem)
        result = self._call(problem)
        try:
            return read_answer(problem, result)
        except Exception as error:  # Turning it into an array runs the solver's code too.
            raise Fault("malformed", str(error), problem) from error

    def _call(self, problem: Problem) -> Any:
        """The solver works on writable copies of the arrays, which are compared afterwards."""
        copies = {name: copy.copy(getattr(problem, name)) for name in _fields.array_names()}
        given = copy.copy(problem)
        vars(given).update(copies, _D=problem._D if problem._is_sparse else copies["D"])
        try:
            result = self.solve(given)
        except SkipTest:
            raise
        except (Exception, SystemExit) as error:
            kind = type(error).__name__
            raise Fault(kind, f"The solver raised {kind}: {error}", problem) from error
        for name, array in copies.items():
            if not np.array_equal(array, getattr(problem, name)):
                raise Fault("changed", f"The solver modified its input, problem.{name}.", problem)
        return result

    def judge(self, problem: Problem, answer: Answer | None = None) -> float:
        """The certified gap of an answer, by default the solver's own."""
        answer = self.answer(problem) if answer is None else answer
        certificate = self.truth.certify(problem, answer, self.tol)
        if certificate:
            return certificate.gap
        better = certificate.better
        better_objective = np.inf if better is None else self.truth.better_objective(problem, better)
        self.truth.require_passable(problem, certificate, self.tol)
        if certificate.verdict == "undecided":
            raise Undecided(certificate.reason, certificate.gap)
        raise Fault("wrong", certificate.reason, problem, answer, certificate, better_objective)

    def fault(self, problem: Problem) -> Fault | None:
        try:
            self.judge(problem)
        except Fault as fault:
            return fault
        except (Undecided, SkipTest):
            pass
        return None
