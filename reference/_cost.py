"""What a call will cost, from the problem's dimensions alone, and the warning that says so before it starts.

The rates are those of one core, and `benchmarks/reference.py` prints the warnings beside the true costs.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bgsc._errors import CostWarning
from bgsc._fields import further
from bgsc._memory import GB, MIN_CHECKED_BYTES, available_bytes
from bgsc._problem import Problem

SLOW_SECONDS = 20
TIGHT_SHARE = 0.5  # of the available memory. An estimate above it may be one of a call that does not fit.
WORKING_SET_SECONDS = 0.3  # A program that is quicker than this is solved whole at once.
FLOPS_PER_SECOND = 3e10  # in Clarabel's factorisation
CLARABEL_ITERATIONS = 20  # in a typical solve
SCS_ITERATIONS = 600
CONIC_SLOWDOWN = 6  # A variant, or a problem with further terms, is solved several times over.
CONIC_COPIES = 2  # Its program is held both as it was compiled and in the solver's units.


@dataclass(frozen=True)
class Cost:
    seconds: float
    bytes: float


def announce(cost: Cost, what: str, remedy: str, stacklevel: int = 3) -> None:
    """Warn if it is high. By default the warning names the line that called the public function which calls this."""
    is_tight = cost.bytes > MIN_CHECKED_BYTES and cost.bytes > TIGHT_SHARE * available_bytes()
    if cost.seconds > SLOW_SECONDS or is_tight:
        gigabytes = max(cost.bytes / GB, 0.1)
        available = f", of {available_bytes() / GB:,.1f} GB available" if is_tight else ""
        message = f"{what} may take about {_duration(cost.seconds)} and {gigabytes:,.1f} GB of memory{available}."
        warnings.warn(CostWarning(f"{message} {remedy}"), stacklevel=stacklevel)


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{max(seconds, 2):.0f} seconds"


def presolve_cost(problem: Problem) -> Cost:
    """That of the rank rule: a few factorisations and copies of D, and one of each reconstructed block."""
    rows, atoms = problem._D.shape
    seconds = rows * atoms * (4e-7 + 4e-10 * min(rows, atoms))
    seconds += len(problem.weights) * (4e-4 if problem.reconstructed else 2e-5)
    return Cost(seconds, rows * atoms * (180 if rows > atoms or problem.reconstructed else 80))


def formulate_cost(problem: Problem, lifted: bool) -> Cost:
    presolve = presolve_cost(problem)
    expressions = (problem.groups.max() + 1) * (1 if _has_plain_norms(problem) else 1 + len(problem.weights) / 8)
    entries = len(problem.blocks) * problem.X.size * lifted
    return Cost(
        presolve.seconds + expressions * (1.4e-3 if lifted else 5e-4), presolve.bytes + 1e4 * expressions + 35 * entries
    )


def sparsest_cost(problem: Problem) -> Cost:
    """That of preparing each group's search, which has limits of its own."""
    rows, atoms = problem._D.shape
    seconds = 4e-3 + 4e-4 * len(problem.weights) + 2 * presolve_cost(problem).seconds
    return Cost((problem.groups.max() + 1) * seconds, 230 * rows * atoms + 200 * problem.X.size)


def subsets_cost(subsets: int, rows: int, columns: int, signals: int) -> Cost:
    """That of fitting the signals by each of so many subsets, which are taken a few at a time."""
    seconds = 2e-5 + 2e-9 * rows * columns**2 + 8e-9 * rows * signals
    return Cost(subsets * seconds, 50 * rows * (columns + signals))


def solve_cost(problem: Problem, *, is_variant: bool, may_use_scs: bool) -> Cost:
    """A variant is one program. Otherwise the groups are solved in turn, and each is presolved again."""
    is_conic = is_variant or bool(further(problem))
    presolve = presolve_cost(problem)
    sizes, counts = np.unique(np.bincount(problem.groups), return_counts=True)
    groups = [GroupCost(problem, int(signals)) for signals in sizes]
    costs = [group.scs if may_use_scs and not is_conic and group.prefers_scs else group.clarabel for group in groups]
    seconds = counts @ [cost.seconds for cost in costs] * (CONIC_SLOWDOWN if is_conic else 1)
    seconds += presolve.seconds * (1 if is_variant else 2 + counts.sum())
    memory = counts @ [cost.bytes for cost in costs] if is_variant else max(cost.bytes for cost in costs)
    copies = 24 * problem._D.shape[0] * problem._D.shape[1] * is_conic  # Each group has its own cut of D.
    memory = presolve.bytes + memory * (CONIC_COPIES if is_conic else 1) + counts.sum() * (5e3 + copies)
    return Cost(float(seconds), float(memory))


def semidefinite_cost(orders: Sequence[int]) -> Cost:
    """That of a variant's semidefinite cones. Clarabel factorises a dense matrix with a row for each entry of each."""
    sizes = np.array([order * (order + 1) / 2 for order in orders])
    return Cost(CLARABEL_ITERATIONS * (sizes**3).sum() / FLOPS_PER_SECOND, 70 * (sizes**2).sum())


class GroupCost:
    """That of one program for a group of so many signals, with either back end.

    A block's norm ties the group's signals together. That fills in the matrix which Clarabel factorises at each
    iteration. SCS factorises once, and without the cones, so that the signals stay apart.
    """

    def __init__(self, problem: Problem, signals: int) -> None:
        rows, atoms = problem._D.shape
        blocks = len(problem.weights)
        parts = 1 + problem._is_complex
        nonzeros = problem._D.nnz if problem._is_sparse else rows * atoms
        entries = nonzeros * signals * parts**2 * (1 + problem.reconstructed)
        normed = (rows * blocks if problem.reconstructed else atoms) * signals * parts
        variables = rows * signals * parts + normed
        power_cones = 0 if _has_plain_norms(problem) else normed

        setup_seconds = 8e-3 + 3e-4 * blocks + 1.5e-6 * entries + 1e-5 * variables
        if power_cones:  # Each block is compiled by itself.
            setup_seconds += blocks * (3e-3 + 1e-6 * variables)
        setup_bytes = 330 * entries + 700 * variables + 2500 * power_cones

        fill, flops = _fill_in(problem, signals * parts)
        flops += entries * min(rows, atoms)
        iteration = 1e-7 * entries + flops / FLOPS_PER_SECOND + 5e-6 * power_cones
        self.clarabel = Cost(setup_seconds + CLARABEL_ITERATIONS * iteration, setup_bytes + 10 * fill)
        self.scs_iteration_seconds = 5e-9 * entries + 5e-8 * variables + 1e-6 * power_cones
        self.scs = Cost(setup_seconds + SCS_ITERATIONS * self.scs_iteration_seconds, setup_bytes)

    @property
    def repays_working_sets(self) -> bool:
        return self.clarabel.seconds > WORKING_SET_SECONDS

    @property
    def prefers_scs(self) -> bool:
        """Clarabel is the more reliable, so it gives way only where much time is saved."""
        return self.clarabel.seconds > 2 * self.scs.seconds + 1


def _fill_in(problem: Problem, signals: int) -> tuple[float, float]:
    """The entries that the blocks' norms add to Clarabel's factor, and the flops that they cost.

    It eliminates by least degree. So a block with no more coefficients than about the rank goes first, and each of them
    is then tied to every equation. Of a larger block, only the two variables of its cone are.
    """
    if problem.p == 1:
        return 0, 0
    rank = min(problem._D.shape)
    coefficients = np.bincount(problem.blocks) * signals
    tied = float(np.where(coefficients <= 1.5 * rank, coefficients, 2).sum())
    equations = rank * signals
    return tied * equations, tied * equations * min(tied, equations)


def _has_plain_norms(problem: Problem) -> bool:
    """Whether they need no power cones."""
    return problem.p in (1, 2, np.inf)
