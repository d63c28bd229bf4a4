"""The ways in which a solver fails on a problem."""

import dis
import re
import traceback
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from bgsc import ConvergenceError, Problem
from bgsc.verification._checker._call._answer import Answer
from bgsc.verification._checker._results import Violation

if TYPE_CHECKING:  # A solver's own process has no use for CVXPY.
    from bgsc.verification._certificates._certificate import Certificate

NO_ANSWER = ("too slow", "crashed", "refused")
Kind = Literal["wrong", "objective", "gap", "dual", "malformed", "changed", "too slow", "crashed", "refused"]
REFUSALS = (ValueError, NotImplementedError, ConvergenceError)
NUMERICAL_LIBRARIES = ("numpy", "scipy")  # What they raise is an accident of the solver's, and not its decision.


class ProgramError(RuntimeError):
    """A program ended with no answer."""


class ProgramRefusal(ValueError):
    """A program said that it does not take the problem."""


class MalformedAnswer(ValueError):
    """A program wrote something that is not an answer."""


class Fault(Violation):
    """The solver's failure on `problem`. Faults of one `cause` stand in for each other while a problem is shrunk.

    The kind is "wrong" for an answer that is proved so, the name of a false claim that came with a right one,
    "malformed", "changed" for a modified input, or else the reason why there is no answer.
    """

    history = ""  # what came before it, if that may matter
    origin = ""  # where an exception came from
    traceback = ""
    path: tuple[float, ...] = ()  # the λ that a path was asked for, as multiples of the problem's
    place = 0  # of the problem's λ among them

    def __init__(
        self,
        kind: Kind,
        message: str,
        problem: Problem,
        answer: Answer | None = None,
        certificate: "Certificate | None" = None,
        error: float = np.inf,
    ) -> None:
        super().__init__(message, error)
        self.kind = kind
        self.problem = problem
        self.answer = answer
        self.certificate = certificate

    def __reduce__(self) -> tuple[Any, ...]:
        return Fault, (self.kind, str(self), self.problem), vars(self)

    @property
    def cause(self) -> str:
        return f"{self.kind} {self.origin}".strip()

    @property
    def outcome(self) -> str:
        """The kind, as a `Check` has it."""
        return self.kind if self.kind in NO_ANSWER else "wrong"


def fault_of(error: BaseException, problem: Problem) -> Fault:
    """For an exception that has come out of the solver, and has been caught by its caller."""
    kinds: dict[type, Kind] = {
        TimeoutError: "too slow",
        ProgramError: "crashed",
        ProgramRefusal: "refused",
        MalformedAnswer: "malformed",
    }
    if kind := kinds.get(type(error)):
        fault = Fault(kind, str(error) or "The solver ran out of time.", problem)
        fault.origin = re.sub(r"[\d.e+-]*\d", "#", str(error))
        return fault
    is_refusal = _is_refusal(error)
    what = "refused the problem, with" if is_refusal else "raised"
    fault = Fault("refused" if is_refusal else "crashed", f"The solver {what} {type(error).__name__}: {error}", problem)
    _, *frames = traceback.extract_tb(error.__traceback__)
    fault.origin = " ".join([type(error).__name__, *(f"{frame.filename}:{frame.lineno}" for frame in frames[-1:])])
    fault.traceback = "".join(traceback.format_list(frames)).rstrip()
    return fault


def _is_refusal(error: BaseException) -> bool:
    """Whether a `raise` statement gave a reason, in the solver or in a library that it stands on."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    if not (last and isinstance(error, REFUSALS) and str(error)):
        return False
    frame = last.tb_frame
    package = frame.f_globals.get("__name__", "").partition(".")[0]
    return dis.opname[frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS" and package not in NUMERICAL_LIBRARIES
