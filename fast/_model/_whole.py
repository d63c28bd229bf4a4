"""All the model's columns as a dictionary, which reads the user's D where it lies."""

import numpy as np

from bgsc._arguments._precision import SINGLE
from bgsc.fast._linalg._arrays import frobenius, per_group, reciprocal, times
from bgsc.fast._model._dictionary import Dictionary, cached
from bgsc.fast._model._implicit import implicit_dictionary
from bgsc.fast._model._model import Model
from bgsc.fast._model._span import Span
from bgsc.fast._threads import threads_for_products

SINGLE_TINY, SINGLE_HUGE = float(np.finfo(np.float32).tiny), float(np.finfo(np.float32).max)


def whole_dictionary(model: Model, span: Span) -> Dictionary:
    return implicit_dictionary(model.implicit_columns, span) if model.is_implicit else WholeDictionary(model, span)


class WholeDictionary(Dictionary):
    span: Span

    def __init__(self, model: Model, span: Span) -> None:
        super().__init__(model.D, span)
        self.model = model
        self.cache = model.atoms_cache

    def take(self, groups: np.ndarray | slice) -> "WholeDictionary":
        return WholeDictionary(self.model, self.span.take(groups))

    def norms(self) -> np.ndarray:
        return self._norms_of_atoms() * self.model.scales * self.span.roots.max()

    def rough_correlations(self, Theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """ΘA in single precision, which halves what is read, and for each group and block a bound on its error.

        An inner product of n rounded pairs errs by under (n + 2)·SINGLE times the two norms, in any order of summing,
        and by under SINGLE_TINY for each number that underflows.
        """
        model, weighted = self.model, self.span.weighted(Theta)
        sizes = frobenius(weighted)
        unit = (weighted * per_group(reciprocal(sizes))).astype(np.float32)
        with threads_for_products(Theta.size * self.A.shape[1]):
            Z = times(unit, self._in_single_precision())[..., model.columns] * model.scales
        return Z * per_group(sizes), np.outer(sizes, self._errors_of_single_precision())

    @cached
    def _in_single_precision(self) -> np.ndarray:
        return self.A.astype(np.float32)

    @cached
    def _errors_of_single_precision(self) -> np.ndarray:
        n, norms = len(self.A), self._norms_of_atoms()
        errors = (n + 2) * SINGLE * norms + 3 * n * SINGLE_TINY * np.sqrt(len(self.model.parts))
        errors[norms > SINGLE_HUGE / 2] = np.inf
        return self.model.penalty.block_norms((errors * self.model.scales)[None])

    @cached
    def _norms_of_atoms(self) -> np.ndarray:
        return np.sqrt(np.vecdot(self.A.T, self.A.T))[self.model.columns]

    def _times(self, Theta: np.ndarray) -> np.ndarray:
        with threads_for_products(Theta.size * self.A.shape[1]):
            return times(Theta, self.A)[..., self.model.columns] * self.model.scales

    def _times_transpose(self, C: np.ndarray) -> np.ndarray:
        return self.model.raw_image(C)
