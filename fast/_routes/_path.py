"""The penalised form along descending λ. Each starts from an extrapolation of the answers before it."""

import math
from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from bgsc.fast._linalg._arrays import per_group, used_columns
from bgsc.fast._model._model import Signals
from bgsc.fast._model._standard import Answer, Limits
from bgsc.fast._routes._working_set import WorkingSet

MAX_DEGREE = 2  # of the polynomial in λ


class Predictor:
    """It keeps the last few answers' coefficients, each with its groups' λ."""

    def __init__(self, start: np.ndarray | None) -> None:
        self.start = start
        self.known: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=MAX_DEGREE + 2)

    def add(self, lam: np.ndarray, C: np.ndarray) -> None:
        self.known.append((lam, C))

    def predict(self, lam: np.ndarray, groups: np.ndarray | slice = slice(None)) -> np.ndarray | None:
        """By the polynomial whose degree would have predicted the last answer best, on that answer's support."""
        if not self.known:
            return None if self.start is None else self.start[groups]
        last_lam, last = self.known[-1][0][groups], self.known[-1][1][groups]
        used = used_columns(last)
        known = [(each[groups], C[groups][..., used]) for each, C in self.known]
        errors = [
            np.linalg.norm(_extrapolated(known[-1 - count : -1], last_lam) - known[-1][1])
            for count in range(1, len(known))
        ]
        count = 1 + int(np.nanargmin(errors)) if len(errors) > 1 else len(known)
        C = np.zeros(last.shape)
        C[..., used] = np.nan_to_num(_extrapolated(known[-count:], lam)) * (known[-1][1] != 0)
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


@np.errstate(all="ignore")  # Two λ may coincide.
def _extrapolated(known: list[tuple[np.ndarray, np.ndarray]], lam: np.ndarray) -> np.ndarray:
    """By Lagrange's formula."""
    total = np.zeros(known[0][1].shape)
    for own, C in known:
        factors = ((lam - other) / (own - other) for other, _ in known if other is not own)
        total += C * per_group(math.prod(factors, start=np.ones(len(lam))))
    return total
