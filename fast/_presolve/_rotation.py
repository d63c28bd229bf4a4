"""From some signals to the standard form in orthogonal rows, and back."""

import numpy as np

from bgsc.fast._linalg._arrays import frobenius, inner, per_group, reciprocal
from bgsc.fast._linalg._double_double import DoubleDouble
from bgsc.fast._model._dictionary import OrthogonalRows
from bgsc.fast._model._model import Model, Signals
from bgsc.fast._model._standard import Answer, Scaling, Standard
from bgsc.fast._presolve._pattern import Pattern

MAX_CACHED_ENTRIES = 2**23  # of all the copies of D that are kept for different weights


class Presolve:
    """Some blocks of the model, and their `Pattern` for each column of weights that has been met."""

    def __init__(self, model: Model, blocks: np.ndarray | None) -> None:
        """By default it has all the blocks."""
        self.model = model
        everything = model.penalty, np.arange(len(model.atoms))
        self.columns: np.ndarray
        self.penalty, self.columns = everything if blocks is None else model.penalty.take(blocks)
        self._patterns: dict[tuple[bytes, bool], Pattern] = {}

    def pattern(self, roots: np.ndarray, is_accurate: bool = True) -> Pattern:
        """It is kept while there is room. Two threads may both make it, to the same effect."""
        key = roots.tobytes(), is_accurate
        pattern = self._patterns.get(key) or Pattern(self.model, self.columns, roots, is_accurate)
        if len(self._patterns) <= 1 + MAX_CACHED_ENTRIES // (len(roots) * len(self.columns) + 1):
            self._patterns[key] = pattern
        return pattern


class Rotation:
    """For groups that all share one pattern, or for a single group. λ is 0 unless penalised.

    Attributes:
        remainder: What the unpenalised atoms leave of √W∘X.
        outside: The part of `remainder` outside the range of the atoms.
    """

    def __init__(self, presolve: Presolve, signals: Signals, lam: np.ndarray, is_accurate: bool = True) -> None:
        everything = np.ones(signals.indices.shape, bool)
        self.signals = signals
        self.is_accurate = is_accurate
        self.patterns = [
            (presolve.pattern(roots, is_accurate), own) for roots, own in signals.span.patterns(everything)
        ]
        self.unclear = any(pattern.unclear for pattern, _ in self.patterns)
        dictionary, self.scale = self._dictionary()
        inside = np.zeros((*everything.shape, dictionary.A.shape[-2]))
        self.outside, high, low = np.zeros((3, *signals.X.shape))
        is_more_than_rounding = np.asarray(signals.remainder.any(axis=(1, 2)), float)
        for pattern, own in self.patterns:
            remainder = pattern.remainder(signals.X[own]) * is_more_than_rounding[own[0], None]
            coordinates, outside = pattern.rows.split(remainder)
            inside[own[0], own[1], : coordinates.shape[1]] = coordinates
            entries = _entries(pattern, own)
            self.outside[entries], high[entries], low[entries] = outside, remainder.high, remainder.low
        self.remainder = DoubleDouble(high, low)
        bound = presolve.model.problem.max_residual or 0.0
        self.eps = np.sqrt(np.maximum(bound**2 - inner(self.outside, self.outside), 0))
        self.scaling = Scaling(inside, lam, self.eps, self.scale)
        self.standard = Standard(presolve.penalty, dictionary, self.scaling.fit)

    def restore(self, answer: Answer) -> Answer:
        """Θ goes to the old rows. The part of X outside the new ones is in the residual, so it is in Θ too."""
        _, inside, objective, gap, *_ = answer = self.scaling.restore(answer)
        is_penalised = self.standard.fit.penalised
        Theta = self.outside * per_group(
            np.ones(len(gap)) if is_penalised else frobenius(inside) * reciprocal(self.eps)
        )
        for pattern, own in self.patterns:
            Theta[_entries(pattern, own)] += pattern.rows.to_old_rows(inside[own][:, : len(pattern.rows.A)])
        if is_penalised:  # It adds the same to the primal and to the dual.
            objective = objective + inner(self.outside, self.outside) / 2
            gap = gap * np.where(answer.objective > 0, answer.objective * reciprocal(objective), 1)
        is_double_double = any(pattern.rows.is_double_double for pattern, _ in self.patterns)
        may_cancel = np.full(len(gap), is_double_double or (is_penalised and self.is_accurate))
        return answer._replace(Theta=Theta, objective=objective, gap=gap, may_cancel=may_cancel)

    def _dictionary(self) -> tuple[OrthogonalRows, float]:
        """With several patterns, each signal has its own matrix. Also returns what they were divided by."""
        patterns = [pattern for pattern, _ in self.patterns]
        if len(patterns) == 1:
            return patterns[0].dictionary, patterns[0].scale
        scale = max(pattern.scale for pattern in patterns)
        rank, width = np.max([pattern.rows.A.shape for pattern in patterns], axis=0)
        A = np.zeros((self.signals.X.shape[1], rank, width))
        for pattern, (_, own) in self.patterns:
            A[own, : len(pattern.rows.A)] = pattern.rows.A * (pattern.scale / scale)
        norms = np.max([pattern.dictionary.norms() * (pattern.scale / scale) for pattern in patterns], axis=0)
        return OrthogonalRows(A, norms=norms), scale


def _entries(pattern: Pattern, own: tuple[np.ndarray, ...]) -> tuple:
    """The index of the observed entries of some signals."""
    return own if isinstance(pattern.observed, slice) else (own[0][:, None], own[1][:, None], pattern.observed)
