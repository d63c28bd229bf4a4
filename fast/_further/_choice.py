"""How long each method may run with the further terms. The costs are counted as in `_methods/_choice.py`."""

from bgsc.fast._further._model import Model
from bgsc.fast._methods._choice import INTERIOR_POINT_ITERATIONS, budget_before_splitting

SPLITTING_SLOWDOWN = 3  # against the plain problem's, which is in single precision
MIN_SPLITTING_WORK = 5000  # multiplications in one product. With fewer, an interior point is as quick, and surer.


def descent_work(model: Model, count: int, s: int) -> float:
    """For each of `count` groups, per signal. If the weights are by entry, the surer methods share nothing."""
    n, m = len(model.problem.D), len(model.atoms)
    budget = budget_before_splitting(n, m, s, count) if model.by_row else s * budget_before_splitting(n, m, s, 1)
    return SPLITTING_SLOWDOWN * budget


def splitting_iterations(n: int, m: int, n_signals: int) -> int:
    fixed, per_row = INTERIOR_POINT_ITERATIONS
    return fixed + per_row * min(n, m) if n * m * n_signals >= MIN_SPLITTING_WORK else 0
