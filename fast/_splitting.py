"""Douglas–Rachford splitting, for all three forms. Coherent blocks hardly slow it, and a batch runs at BLAS speed.

    Z = threshold(S, t),    V = 2Z − S,    W = (X − VAᵀ)/(ρ + e),    P = WA,    S += Z − S + P

V + P is the proximal point of the fit, for ρ = μ/t if penalised, 0 if exact, and the ρ that meets ε if bounded. The
rows of A are orthogonal, with squared norms e, so each group has its own ρ for free. The dual point is W/t.

The two products are of the changes in V and W, in single precision, and are redone in double as the steps shrink.
"""

import numpy as np

from bgsc.fast._compile import at, kernel
from bgsc.fast._factor import reciprocal, run
from bgsc.fast._gap import Ledger, measure
from bgsc.fast._loops import LENGTH, SEEN, accelerate, memory, total
from bgsc.fast._standard import each, inner, ridge, times

RELAXATION = 1.6  # of the step, which converges below 2
BALANCE = 2.0  # t is tuned towards ‖Z‖ = BALANCE·‖S − Z‖
TUNE_AT = (5, 10, 20, 40, 80, 160, 320)
CHECK_EVERY = 4
DRIFT = 1e-4  # the products are redone once the step has shrunk by this much
PATIENCE = 100, 10  # it gives way after this many iterations, and this many more per row: an interior point's cost


def splitting(ledger: Ledger, start: np.ndarray | None) -> None:
    if ledger.standard.L is not None:
        return
    iterate = Iterate(ledger, start)
    for iteration in range(1, PATIENCE[0] + PATIENCE[1] * len(iterate.e)):
        iterate.step()
        ledger.iterations_left[iterate.groups[iterate.live]] -= 1
        if iteration % CHECK_EVERY == 0 or not ledger.unfinished(iterate.groups[iterate.live]).all():
            iterate.check()
        if not iterate.live.size:
            return
        if iteration in TUNE_AT:
            iterate.tune()
    iterate.check(everyone=True)


class Iterate:
    """`groups` are the ledger's, and `live` are the places among them that are unfinished. R and W are of those."""

    def __init__(self, ledger: Ledger, start: np.ndarray | None) -> None:
        self.ledger, self.groups, standard = ledger, np.flatnonzero(ledger.unfinished()), ledger.standard
        self.batch, (self.basis, self.A, self.e) = ledger.batch.take(self.groups), standard.spectrum()
        self.single, self.X = standard.single(), times(self.batch.X, self.basis)
        (count, s, _), m = self.X.shape, self.A.shape[1]
        self.live, self.state = np.arange(count), np.zeros((count, 3, s, m))
        # The kernel sees an entrywise group as one long signal, in blocks of one.
        self.starts = np.arange(s * m + 1) if standard.entrywise else standard.starts
        vectors, notes = memory(count, s * m)
        self.scratch, self.counts, self.lengths = (vectors, notes, np.empty(s * m)), notes[:, SEEN], notes[:, LENGTH]
        self.gap_per_length = np.zeros(count)

        least = self.X / (self.e + each(self.batch.mu + ridge(self.X, self.e, self.batch.eps)))
        self.t = np.sqrt(inner(least * self.e, least) / (len(self.starts) - 1))  # the mean cell of least squares
        self.t[self.t == 0] = 1
        if (start := ledger.best.C if ledger.best.C.any() else start) is not None:
            self._start_from(start[self.groups])
        self.R, self.W = self.X.copy(), 0 * self.X
        self.refreshed = np.full(count, np.inf)
        self._refresh(self.live)

    def _start_from(self, C: np.ndarray) -> None:
        """At a fixed point Z = C, and S − Z is t times the dual scores, which on C's support are C's direction."""
        standard = self.ledger.standard
        scores = measure(standard, self.batch, C).scores
        scores /= standard.spread(np.maximum(standard.norms(scores), 1))
        pull = np.where(C != 0, C * standard.spread(reciprocal(standard.norms(C))), scores)
        tuned = np.sqrt(inner(C, C) * reciprocal(inner(pull, pull))) / BALANCE
        self.t = np.where(tuned > 0, tuned, self.t)
        self.state[:, 0], self.state[:, 1] = C + each(self.t) * pull, C

    def _weights(self, R: np.ndarray, who: np.ndarray) -> np.ndarray:
        rho = self.batch.mu[who] / self.t[who] if self.batch.penalised else ridge(R, self.e, self.batch.eps[who])
        return R / (each(rho) + self.e)

    def _refresh(self, rows: np.ndarray) -> None:
        """Redo R, W and P in double precision, for these rows of the live groups."""
        who = self.live[rows]
        R = self.X[who] - times(2 * self.state[who, 1] - self.state[who, 0], self.A.T)
        self.R[rows], self.W[rows] = R, self._weights(R, who)
        self.state[who, 2], self.refreshed[who] = times(self.W[rows], self.A), self.lengths[who]

    def step(self) -> None:
        W = self._weights(self.R, self.live)
        delta, self.W = times((W - self.W).astype(np.float32), self.single), W
        _split(self.live, self.starts, self.t, self.state, delta, self.scratch)
        self.R -= times(delta, self.single.T)
        np.minimum(self.refreshed, self.lengths, out=self.refreshed, where=np.isinf(self.refreshed))

    def tune(self) -> None:
        S, Z = self.state[self.live, 0], self.state[self.live, 1]
        pull = S - Z
        factor = np.clip(np.sqrt(inner(Z, Z) * reciprocal(inner(pull, pull))) / BALANCE, 1 / 4, 4)
        if (rows := np.flatnonzero(np.abs(np.log(factor)) > 0.3)).size:
            who, change = self.live[rows], pull[rows] * each(factor[rows] - 1)
            self.state[who, 0] += change
            self.t[who] *= factor[rows]
            self.counts[who] = -1
            self.R[rows] += times(change.astype(np.float32), self.single.T)

    def check(self, everyone: bool = False) -> None:
        """Measure the groups whose steps are short enough for them to have arrived, and retire those that have."""
        ledger, live = self.ledger, self.live
        lengths = self.lengths[live] / self.t[live]
        guess = np.where(self.gap_per_length[live] > 0, self.gap_per_length[live], 0.1 / np.sqrt(len(self.starts)))
        due = (guess * lengths <= ledger.tol) | ~ledger.unfinished(self.groups[live]) | everyone
        drifted = self.lengths[live] < DRIFT * self.refreshed[live]
        due |= drifted & (self.gap_per_length[live] == 0)
        if (rows := np.flatnonzero(due)).size:
            who = live[rows]
            Theta = None if ledger.residual_is_dual else times(self.W[rows], self.basis.T) / each(self.t[who])
            gaps = ledger.offer(self.groups[who], self.state[run(who), 1], Theta).gap
            self.gap_per_length[who] = gaps * reciprocal(lengths[rows])
        stay = ledger.unfinished(self.groups[live]) & np.isfinite(lengths)
        if (rows := np.flatnonzero(drifted & stay)).size:
            self._refresh(rows)
        if not stay.all():
            self.live, self.R, self.W = live[stay], self.R[stay], self.W[stay]


@kernel
def _split(
    live: np.ndarray, starts: np.ndarray, t: np.ndarray, state: np.ndarray, delta: np.ndarray, scratch: tuple
) -> None:
    """One accelerated step for each live group.

    `state` holds each group's S, Z and P. `delta` brings the change in P, and takes away the change in V.
    """
    vectors, notes, factors = scratch
    size, m, factors = delta.shape[1] * delta.shape[2], starts[-1], at(factors, 0)
    for row in range(len(live)):
        g, d = live[row], at(delta, row * size)
        S, Z, P = at(state, 3 * g * size), at(state, (3 * g + 1) * size), at(state, (3 * g + 2) * size)
        for i in range(size):
            P[i] += d[i]
            d[i] = RELAXATION * (Z[i] - S[i] + P[i])
        accelerate(d, size, at(vectors, g * vectors.shape[1]), at(notes, g * notes.shape[1]))
        for first in range(0, size, m):
            for i in range(m):
                S[first + i] += d[first + i]
                factors[i] = S[first + i] * S[first + i] + (factors[i] if first else 0.0)
        for b in range(len(starts) - 1):
            norm = np.sqrt(total(at(factors, starts[b]), starts[b + 1] - starts[b]))
            factor = 1 - t[g] / norm if norm > t[g] else 0.0
            for i in range(starts[b], starts[b + 1]):
                factors[i] = factor
        for first in range(0, size, m):
            for i in range(m):
                z = factors[i] * S[first + i]
                d[first + i], Z[first + i] = 2 * (z - Z[first + i]) - d[first + i], z
