"""Douglas–Rachford splitting, for all three forms. Coherent blocks hardly slow it, and a batch runs at BLAS speed.

    Z = prox_tΩ(S),    V = 2Z − S,    R = X − VAᵀ,    W = R/(ρ + e),    P = WA,    S += Z − S + P

V + P is the proximal point of the fit, for ρ = μ/t if penalised, 0 if exact, and the ρ that meets ε if bounded. The
rows of A are orthogonal, with squared norms e, so any ρ needs only a division. The dual point is W/t.

The two products are of the changes in V and W, in single precision, and are redone in double as the steps shrink.
"""

from collections.abc import Callable
from typing import cast

import numpy as np

from bgsc.fast._gap._best import BestIterate
from bgsc.fast._kernels._anderson import COUNT, RESTART, STEP_LENGTH, new_histories
from bgsc.fast._kernels._splitting import splitting_step
from bgsc.fast._linalg._arrays import inner, per_group, reciprocal, times
from bgsc.fast._linalg._signals import shared_times
from bgsc.fast._model._dictionary import OrthogonalRows
from bgsc.fast._model._standard import ridge_for_bound

BALANCE = 2.0  # t is tuned towards ‖Z‖ = BALANCE·‖S − Z‖
TUNE_AT = (5, 10, 20, 40, 80, 160, 320)  # iterations
MIN_TUNING, MAX_TUNING = np.exp(0.3), 4  # factors on t: less is not worth a restart, and more overshoots
CHECK_EVERY = 4  # iterations
REFRESH_REDUCTION = 1e-4  # the products are redone once the step has shrunk by this factor
FIRST_GAP_PER_STEP = 0.1  # the guess at gap/(‖step‖/t) before any is measured, times √cells


def splitting(best: BestIterate, max_iter: int) -> None:
    """All the signals must see one dictionary."""
    _, dictionary, fit = best.standard
    with shared_times(fit.X.shape[1], dictionary.A.size, best.limits.n_threads) as product:
        _iterate(Iterate(best, product), max_iter)


def _iterate(iterate: "Iterate", max_iter: int) -> None:
    best = iterate.best
    for iteration in range(1, max_iter):
        iterate.step()
        live_groups = iterate.groups[iterate.live]
        best.iterations_left[live_groups] -= 1
        if iteration % CHECK_EVERY == 0 or not best.unfinished(live_groups).all():
            iterate.check()
        if not iterate.live.size:
            return
        if iteration in TUNE_AT:
            iterate.tune()
    iterate.check(measure_all=True)


class Iterate:
    """`groups` are places in the batch, and `live` are the places among them that are unfinished.

    R and W have an entry for each live group, and the other arrays have one for each of `groups`.
    """

    def __init__(self, best: BestIterate, product: Callable[..., np.ndarray]) -> None:
        self.best = best
        self.product = product
        self.groups = np.flatnonzero(best.unfinished())
        self.penalty, dictionary, self.fit = best.standard.take(self.groups)
        rows = cast(OrthogonalRows, dictionary)
        self.X, self.A, self.e = self.fit.X, rows.A, rows.e()
        self.single_A, self.single_atoms = rows.in_single_precision()
        count, s, _ = self.X.shape
        m = self.A.shape[1]
        self.n_cells = len(self.penalty.w) * (1 if self.penalty.w.any() else s)
        self.live = np.arange(count)

        vectors, scalars = new_histories(count, s * m)
        self.workspace = vectors, scalars, np.empty((s + 1) * m)
        self.history_counts = scalars[:, COUNT]
        self.step_lengths = scalars[:, STEP_LENGTH]
        self.length_at_refresh = np.full(count, np.inf)
        self.gap_per_step = np.zeros(count)  # as last measured

        self.S, self.Z, self.P = np.zeros((3, count, s, m))
        self.t = self._first_step_size()
        if best.point.C[self.groups].any():
            self._start_from(best.point.C[self.groups])
        self.R, self.W = np.empty((2, *self.X.shape))
        self._refresh(self.live)

    def step(self) -> None:
        W = self._ridge_solve(self.R, self.live)
        change = self.product((W - self.W).astype(np.float32), self.single_A)  # of P, and after the kernel of V
        self.W = W
        factors, iterate = (self.t, self.fit.ridge), (self.S, self.Z, self.P)
        splitting_step(self.live, self.penalty.for_kernel(), factors, iterate, change, self.workspace)
        self.R -= self.product(change, self.single_atoms)
        np.copyto(self.length_at_refresh, self.step_lengths, where=np.isinf(self.length_at_refresh))

    def tune(self) -> None:
        """Rescale t, and S − Z with it, which leaves Z as it is."""
        Z = self.Z[self.live]
        scaled_dual = self.S[self.live] - Z
        factor = np.clip(_balancing_factor(Z, scaled_dual), 1 / MAX_TUNING, MAX_TUNING)
        rows = np.flatnonzero(np.maximum(factor, 1 / factor) > MIN_TUNING)
        if rows.size:
            tuned = self.live[rows]
            change = scaled_dual[rows] * per_group(factor[rows] - 1)
            self.S[tuned] += change
            self.t[tuned] *= factor[rows]
            self.history_counts[tuned] = RESTART
            self.R[rows] += times(change.astype(np.float32), self.single_atoms)

    def check(self, measure_all: bool = False) -> None:
        """Measure the groups whose steps are short enough for them to have converged, and retire those that have."""
        best, live = self.best, self.live
        steps = self.step_lengths[live] / self.t[live]
        is_measured = self.gap_per_step[live] > 0
        gap_per_step = np.where(is_measured, self.gap_per_step[live], FIRST_GAP_PER_STEP / np.sqrt(self.n_cells))
        is_stale = self.step_lengths[live] < REFRESH_REDUCTION * self.length_at_refresh[live]
        due = (gap_per_step * steps <= best.limits.tol) | (is_stale & ~is_measured)
        due |= ~best.unfinished(self.groups[live]) | measure_all
        if due.any():
            self.gap_per_step[live[due]] = self._measure(np.flatnonzero(due)) * reciprocal(steps[due])
        stay = best.unfinished(self.groups[live]) & np.isfinite(steps)
        if (is_stale & stay).any():
            self._refresh(np.flatnonzero(is_stale & stay))
        if not stay.all():
            self.live, self.R, self.W = live[stay], self.R[stay], self.W[stay]

    def _first_step_size(self) -> np.ndarray:
        """The root-mean-square cell of the least-squares coefficients."""
        rho = self.fit.mu + ridge_for_bound(self.X, self.e, self.fit.eps)
        W = self.X / (self.e + per_group(rho))
        t = np.sqrt(inner(W * self.e, W) / self.n_cells)
        return np.where(t == 0, 1.0, t)

    def _start_from(self, C: np.ndarray) -> None:
        """At a fixed point Z = C, and (S − Z)/t is a subgradient: C's direction on its support, and elsewhere ΘA."""
        Z = times((self.X - times(C, self.A.T)) * per_group(reciprocal(self.fit.mu)), self.A)
        at_zero = Z - self.penalty.beyond_subdifferential(Z)
        subgradient = np.where(C != 0, self.penalty.subgradient(C, self.fit.ridge), at_zero)
        t = _balancing_factor(C, subgradient)
        self.t = np.where(t > 0, t, self.t)
        self.S[:] = C + per_group(self.t) * subgradient
        self.Z[:] = C

    def _ridge_solve(self, R: np.ndarray, which: np.ndarray) -> np.ndarray:
        """W = R/(ρ + e)."""
        fit = self.fit
        rho = fit.mu[which] / self.t[which] if fit.penalised else ridge_for_bound(R, self.e, fit.eps[which])
        return R / (per_group(rho) + self.e)

    def _refresh(self, rows: np.ndarray) -> None:
        """Redo R, W and P in double precision, for these rows of the live groups."""
        which = self.live[rows]
        self.R[rows] = self.X[which] - times(2 * self.Z[which] - self.S[which], self.A.T)
        self.W[rows] = self._ridge_solve(self.R[rows], which)
        self.P[which] = times(self.W[rows], self.A)
        self.length_at_refresh[which] = self.step_lengths[which]

    def _measure(self, rows: np.ndarray) -> np.ndarray:
        """Propose Z for these rows of the live groups, and return their gaps."""
        which = self.live[rows]
        Theta = None if self.best.residual_is_dual else self.W[rows] / per_group(self.t[which])
        return self.best.update(self.groups[which], self.Z[which], Theta).gap


def _balancing_factor(Z: np.ndarray, dual: np.ndarray) -> np.ndarray:
    """The f with ‖Z‖ = BALANCE·‖f·dual‖, for each group."""
    return np.sqrt(inner(Z, Z) * reciprocal(inner(dual, dual))) / BALANCE
