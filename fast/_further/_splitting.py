"""Douglas–Rachford splitting with the further terms, for all three forms. `_methods/_splitting.py` has the iteration.

The proximal operator is the penalty's own, and the products are in double precision.
"""

import numpy as np

from bgsc.fast._further._best import Best, shortest_step
from bgsc.fast._kernels._anderson import COUNT, RESTART, new_histories
from bgsc.fast._kernels._proximal import accelerate_rows
from bgsc.fast._kernels._splitting import RELAXATION
from bgsc.fast._linalg._arrays import frobenius, per_group, reciprocal
from bgsc.fast._methods._splitting import BALANCE, MAX_TUNING, MIN_TUNING, TUNE_AT
from bgsc.fast._presolve._scaling import MAX_START_NORM

CHECK_EVERY = 8  # iterations
GAP_PER_STEP = 0.1  # the least gap to expect for each unit of ‖step‖/‖S‖. A group is not measured until that is small.


def splitting(best: Best, start: np.ndarray, max_iter: int) -> None:
    iterate = Iterate(best, start)
    for iteration in range(1, max_iter + 1):
        if not iterate.groups.size:
            return
        iterate.step()
        best.iterations[iterate.groups] += 1
        is_last = iteration == max_iter or best.iterations[iterate.groups].max() >= best.limits.max_iter
        if iteration % CHECK_EVERY == 0 or is_last:
            iterate.check(measure_all=is_last)
        if iteration in TUNE_AT:
            iterate.tune()


class Iterate:
    """Every array has an entry for each of the unfinished `groups`, but the histories, in which theirs are `rows`."""

    def __init__(self, best: Best, start: np.ndarray) -> None:
        self.best = best
        self.groups = np.flatnonzero(best.unfinished())
        self.fit = fit = best.fit.take(self.groups)
        self.e = fit.e
        self.rows = np.arange(len(self.groups))
        self.histories = new_histories(len(self.groups), start[0].size)

        # t is such that tΩ weighs as much as the squared norm, at a ridge regression.
        ridge = self.e.mean() if best.lam else 0.0
        C = fit.correlations(fit.X * reciprocal(self.e + ridge))
        self.units = frobenius(C)  # of the step, which is accelerated in single precision
        t = self.units**2 * reciprocal(best.penalty.value(C))
        self.t = per_group(np.where(t > 0, t, (best.lam or 1) / self.e.mean()))
        self.S = np.ascontiguousarray(start[self.groups])
        self.S[~(np.abs(self.S).max(axis=(1, 2)) < MAX_START_NORM * self.units)] = 0
        self.Z = self.S
        self.Theta = np.zeros(fit.X.shape)
        self.step_lengths = np.ones(len(C))

    def step(self) -> None:
        fit, lam = self.fit, self.best.lam
        self.Z = self.best.penalty.prox(self.S, self.t)
        R = fit.X - fit.image(2 * self.Z - self.S)
        W = R / (lam / self.t + self.e) if lam else shortest_step(fit, R)
        self.Theta = W / self.t
        step = (self.Z - self.S + fit.correlations(W)) * per_group(RELAXATION * reciprocal(self.units))
        self.step_lengths = frobenius(step) * self.units
        step = step.astype(np.float32)
        accelerate_rows(self.rows, step, *self.histories)
        self.S = self.S + step * per_group(self.units)

    def tune(self) -> None:
        """Rescale t, and S − Z with it, towards ‖Z‖ = BALANCE·‖S − Z‖. That leaves Z as it is."""
        Z = self.best.penalty.prox(self.S, self.t)
        lengths = frobenius(self.S - Z)
        factor = np.clip(frobenius(Z) * reciprocal(BALANCE * lengths), 1 / MAX_TUNING, MAX_TUNING)
        factor[(np.maximum(factor, 1 / factor) < MIN_TUNING) | (lengths == 0)] = 1
        self.S = Z + (self.S - Z) * per_group(factor)
        self.t = self.t * per_group(factor)
        self.histories[1][self.rows[factor != 1], COUNT] = RESTART

    def check(self, measure_all: bool) -> None:
        """Measure the groups whose steps are short enough for them to have converged, and retire those that have."""
        best = self.best
        is_finite = np.isfinite(self.step_lengths)
        due = is_finite & (measure_all | (GAP_PER_STEP * self.step_lengths <= best.limits.tol * frobenius(self.S)))
        if due.any():
            best.update_dual(self.groups[due], self.Theta[due])
            best.update_primal(self.groups[due], self.Z[due])
        stay = np.flatnonzero(best.unfinished()[self.groups] & is_finite)
        self.fit = self.fit.take(stay)
        for name in ("groups", "rows", "units", "t", "S"):
            setattr(self, name, getattr(self, name)[stay])
