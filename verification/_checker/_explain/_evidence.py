"""What comes with a failed check: the problem, the wrong answer and a better one, as text and as a file."""

import os
import re
import tempfile
from dataclasses import replace
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np

from bgsc import InputError, Problem, _fields
from bgsc.verification._checker._call._fault import Fault
from bgsc.verification._checker._report import Check

SHOWN_ENTRIES = 12  # of an answer
MAX_WRITTEN_ENTRIES = 60  # of D, X and the params together, in a problem that is written out
DIGITS = range(4, 18)
Folder = str | os.PathLike[str] | None


def with_evidence(check: Check, first: Fault, smallest: Fault) -> Check:
    """Show the smallest fault, which has shrunk from the first."""
    problem = smallest.problem
    answer = None if smallest.answer is None else smallest.answer.coef.reshape(-1, *problem.X.shape[1:])
    better = None if smallest.certificate is None else smallest.certificate.better
    lams = tuple((problem.lam or 0) * multiple for multiple in smallest.path)
    lines = [str(smallest), smallest.traceback, f"on {_written_out(problem)}"]
    if lams:
        lines.append(f"in place {smallest.place} of lams=[{', '.join(f'{lam:.6g}' for lam in lams)}]")
    if answer is not None and better is not None:
        shown_answer, shown_better = _side_by_side(answer.ravel(), better.ravel())
        lines.append(f"the answer:     {shown_answer}")
        if smallest.answer is not None and smallest.answer.intercept is not None:
            lines.append(f"its intercept:  {_numbers(smallest.answer.intercept.ravel()[:SHOWN_ENTRIES], 10)}")
        lines.append(f"a better point: {shown_better}")
    detail = "\n".join(filter(None, [*lines, first.history])).replace("\n", "\n  ")
    evidence = {"problem": problem, "answer": answer, "better": better, "lams": lams}
    return replace(check, detail=detail, kind=smallest.outcome, _cause=smallest.cause, **evidence)  # type: ignore[arg-type]


def _written_out(problem: Problem) -> str:
    """The call that makes it, with every digit, unless that would be long."""
    if problem.D.size + problem.X.size + sum(map(np.size, problem.params.values())) > MAX_WRITTEN_ENTRIES:
        return repr(problem)
    arguments = []
    for field in _fields.FIELDS:
        value = getattr(problem, field.name)
        if field.kind == "named":
            entries = [f"{name!r}: {_literal(each)}" for name, each in value.items()]
            arguments += [f"{field.name}={{{', '.join(entries)}}}"] * bool(entries)
            continue
        is_needed = np.any(value != field.neutral) or (field.name == "groups" and len(value) > 1)
        if value is not None and is_needed:
            text = re.sub(r"\.0\b", "", repr(np.asarray(value).tolist()))
            arguments.append(f"{field.name}={text.replace('inf', 'np.inf')}")
    return f"Problem({', '.join(arguments)})" + ", with D as a sparse matrix" * problem._is_sparse


def _literal(value: Any) -> str:
    """An empty list would lose its shape and its type."""
    if not np.size(value):
        return f"np.zeros({value.shape}, {value.dtype.name!r})"
    return re.sub(r"\b(inf|nan)\b", r"np.\1", repr(np.asarray(value).tolist()))


def _side_by_side(answer: np.ndarray, better: np.ndarray) -> tuple[str, str]:
    """The entries that differ most, with enough digits to show it."""
    places = np.sort(np.argsort(-np.abs(answer - better), kind="stable")[:SHOWN_ENTRIES])
    worst = np.abs(answer - better).argmax()
    differing = (digits for digits in DIGITS if _numbers(answer[[worst]], digits) != _numbers(better[[worst]], digits))
    digits = next(differing, DIGITS[0]) + 1
    where = f" at entries {', '.join(map(str, places))}" if len(answer) > SHOWN_ENTRIES else ""
    return _numbers(answer[places], digits) + where, _numbers(better[places], digits)


def _numbers(values: np.ndarray, digits: int) -> str:
    entries = [f"{value + 0.0:.{digits}g}" for value in values]  # Adding zero turns −0 into 0.
    return entries[0] if len(entries) == 1 else f"({', '.join(entries)})"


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
        endings = chain([""], (f"-{number}" for number in count(2)))  # An earlier check's failures stay.
        paths = (Path(self.name, f"{stem}-{seed}{ending}.npz") for ending in endings)
        path = next(path for path in paths if not os.path.exists(path))
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            check.problem.save(path)
        except (OSError, InputError) as error:  # The verdict matters more than its file.
            return replace(check, detail=f"{check.detail}\n  It could not be saved: {error}")
        return replace(check, detail=f"{check.detail}\n  saved as {path}", file=str(path))
