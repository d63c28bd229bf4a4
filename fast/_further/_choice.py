"""How long each method may run with the further terms. The costs are counted as in `_methods/_choice.py`."""

from bgsc.fast._further._model import Model
from bgsc.fast._methods._choice import INTERIOR_POINT_ITERATIONS, descent_budget

SPLITTING_SLOWDOWN = 3  # against the plain problem's, which is in single precision
MIN_SPLITTING_WORK = 5000  # multiplications in one product. With fewer, an interior point is as quick, and surer.


def descent_work(model: Model, count: int, s: int) -> float:
    """For each of `count` groups, per signal. If the weights are by entry, the surer methods share nothing."""
    n, m = len(model.problem.D), len(model.atoms)
    return SPLITTING_SLOWDOWN * (descent_budget(n, m, s, count) if model.by_row else s * descent_budget(n, m, s, 1))


def splitting_iterations(n: int, m: int, n_signals: int) -> int:
    fixed, per_row = INTERIOR_POINT_ITERATIONS
    return fixed + per_row * min(n, m) if n * m * n_signals >= MIN_SPLITTING_WORK else 0
