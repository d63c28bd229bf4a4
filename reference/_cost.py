"""Warn, before a call starts, that it will be slow or need much memory. The estimates use only the problem's sizes."""

import warnings
from collections.abc import Sequence

from bgsc._errors import CostWarning
from bgsc._problem import Problem
from bgsc._system._memory import GB, MIN_CHECKED_BYTES, available_bytes

MANY_ENTRIES = 4 * 10**6  # of rows × atoms × signals, which is the size of a program's matrix
MANY_GROUPS = 2000  # each of which is compiled and solved alone
VARIANT_FACTOR = 4  # A variant is solved several times over, whole, so its entries count this many times.
STATING_FACTOR = 0.05  # The entries of a program that is stated but not solved count this many times.
BYTES_PER_ENTRY = 350  # over the copies that CVXPY and a solver make
MANY_HESSIAN_ENTRIES = 10**7  # of a variant's semidefinite cones, which Clarabel factorises as dense matrices


def announce(problem: Problem, what: str, *, is_variant: bool = False, with_solving: bool = True) -> None:
    """Warn if the call `what` is large. The warning points at the user's line that called the public function."""
    entries = len(problem.blocks) * problem.X.size
    groups = int(problem.groups.max()) + 1
    factor = VARIANT_FACTOR if is_variant else 1 if with_solving else STATING_FACTOR
    n_bytes = factor * entries * BYTES_PER_ENTRY
    is_tight = n_bytes > MIN_CHECKED_BYTES and n_bytes > available_bytes() / 2
    if factor * entries > MANY_ENTRIES or factor * groups > MANY_GROUPS or is_tight:
        memory = f" It may need {n_bytes / GB:,.1f} GB of memory, of {available_bytes() / GB:,.1f} GB available."
        message = (
            f"{what} may take minutes: rows × atoms × signals is {entries:,}, and the number of groups is {groups:,}."
            f"{memory * is_tight} Take fewer signals at a time, or use fast.solve if it applies."
        )
        warnings.warn(CostWarning(message), stacklevel=3)


def announce_semidefinite(orders: Sequence[int]) -> None:
    if sum((order * (order + 1) // 2) ** 2 for order in orders) > MANY_HESSIAN_ENTRIES:
        message = f"The variant may take minutes: it has a semidefinite cone of order {max(orders)}. Take fewer atoms."
        warnings.warn(CostWarning(message), stacklevel=5)
