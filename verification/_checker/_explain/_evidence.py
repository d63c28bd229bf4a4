"""What comes with a failed check: the wrong answer, a better one, the diagnosis, and the problem as a file."""

import os
import re
import tempfile
from dataclasses import replace
from pathlib import Path

from bgsc import InputError
from bgsc.verification._checker._explain._diagnosis import diagnose
from bgsc.verification._checker._report import Check, numbers
from bgsc.verification._checker._under_test import Fault, SolverUnderTest

SHOWN_ENTRIES = 12  # of an answer
Folder = str | os.PathLike[str] | None


def with_evidence(check: Check, solver: SolverUnderTest, first: Fault, smallest: Fault) -> Check:
    """Show the smallest fault, and diagnose it together with the first, from which it shrank."""
    problem = smallest.problem
    answer = None if smallest.answer is None else smallest.answer.coef.reshape(-1, *problem.X.shape[1:])
    better = None if smallest.certificate is None else smallest.certificate.better
    diagnosis = diagnose(solver, [first, smallest])
    lines = [str(smallest), f"on {problem}"]
    if answer is not None and better is not None:
        lines.append(f"the answer:     {numbers(answer, SHOWN_ENTRIES)}")
        if smallest.answer is not None and smallest.answer.intercept is not None:
            lines.append(f"its intercept:  {numbers(smallest.answer.intercept, SHOWN_ENTRIES)}")
        lines.append(f"a better point: {numbers(better, SHOWN_ENTRIES)}")
    detail = "\n  ".join(filter(None, [*lines, diagnosis, first.history]))
    return replace(check, detail=detail, problem=problem, answer=answer, better=better, diagnosis=diagnosis)


class FailureFolder:
    """It is made only if something fails, but a bad name is reported at once. With no name, it is a temporary one."""

    def __init__(self, name: Folder) -> None:
        if not isinstance(name, str | os.PathLike | None):
            raise InputError(f"save_to must be the name of a folder, not {name!r}.")
        path = Path(name or ".").absolute()
        existing = next(filter(os.path.exists, [path, *path.parents]))
        if not existing.is_dir():
            raise InputError(f"Cannot save failures to {name}: {existing} is not a folder.")
        self.name = name

    def save(self, check: Check, seed: int) -> Check:
        """Save the check's problem, if it has one, and say where."""
        if check.problem is None:
            return check
        self.name = self.name or tempfile.mkdtemp(prefix="bgsc-failures-")
        stem = re.sub(r"[^a-z0-9]+", "-", check.name.lower())
        path = Path(self.name, f"{stem}-{seed}.npz")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            check.problem.save(path)
        except (OSError, InputError) as error:  # The verdict matters more than its file.
            return replace(check, detail=f"{check.detail}\n  It could not be saved: {error}")
        return replace(check, detail=f"{check.detail}\n  saved as {path}", file=str(path))
