"""The penalised form along descending λ. Each starts from an extrapolation of the answers before it."""

from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from bgsc.fast._linalg._arrays import per_group, used_columns
from bgsc.fast._model._model import Signals
from bgsc.fast._model._standard import Answer, Limits
from bgsc.fast._routes._working_set import WorkingSet

MAX_DEGREE = 2  # of the polynomial in λ


class Predictor:
    """It keeps the last few answers' coefficients, each with its groups' λ, from the latest to the earliest."""

    def __init__(self, start: np.ndarray | None) -> None:
        self.start = start
        self.known: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=MAX_DEGREE + 2)

    def add(self, lam: np.ndarray, C: np.ndarray) -> None:
        self.known.appendleft((lam, C))

    @np.errstate(all="ignore")  # Two λ may coincide.
    def predict(self, lam: np.ndarray, groups: np.ndarray | slice = slice(None)) -> np.ndarray | None:
        """By Newton's polynomial, of the degree that would have predicted the last answer best, on its support."""
        if not self.known:
            return None if self.start is None else self.start[groups]
        last = self.known[0][1][groups]
        used = used_columns(last)
        lams = per_group(np.array([each[groups] for each, _ in self.known]))
        differences = np.array([C[groups].take(used, axis=-1) for _, C in self.known])
        for order in range(1, len(lams)):
            differences[order:] = (differences[order:] - differences[order - 1 : -1]) / (lams[order:] - lams[:-order])

        # Entry d is the error, at the last λ, of the polynomial of degree d through the answers before it.
        errors = np.square(differences[1:] * np.cumprod(lams[0] - lams[1:], axis=0)).sum(axis=(1, 2, 3))
        degree = np.fmin(errors, np.inf).argmin() if len(errors) > 1 else len(errors)
        change = (differences[1 : degree + 1] * np.cumprod(per_group(lam) - lams[:degree], axis=0)).sum(axis=0)
        C = last.copy()
        C[..., used] += np.where(np.isfinite(change) & (differences[0] != 0), change, 0)
        return C


def follow_path(
    working_set: WorkingSet, signals: Signals, lams: Sequence[float], limits: Limits, start: np.ndarray | None
) -> Iterator[Answer]:
    predictor = Predictor(start)
    for value in lams:
        lam = np.full(len(signals.X), value)
        answer = working_set.solve(signals, lam, limits, predictor.predict(lam))
        predictor.add(lam, answer.C)
        yield answer
