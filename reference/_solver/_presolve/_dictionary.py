"""The transforms, applied to the dictionary. All groups share the result."""

import warnings
from functools import cached_property

import numpy as np

from bgsc._errors import IllPosedWarning
from bgsc._problem import Problem
from bgsc.reference._solver._presolve._blocks import PenalisedBlocks
from bgsc.reference._solver._presolve._range import Range
from bgsc.reference._solver._presolve._rows import GradedRows
from bgsc.reference._solver._presolve._unpenalised import Unpenalised


class PresolvedDictionary:
    """One attribute for each transform. `unclear` is whether any of their ranks was."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.unpenalised = Unpenalised(problem)
        self.penalised = PenalisedBlocks(problem)
        self.range = Range(problem, self.unpenalised, self.penalised)
        self.unclear = self.range.unclear or any(span.unclear for span in [self.unpenalised, *self.penalised.spans])

    @cached_property
    def rows(self) -> GradedRows:
        return GradedRows(self.range.basis, self.range.projected, self.penalised.weights)

    def cut(self) -> np.ndarray:
        """D, with the unpenalised atoms and each reconstructed block at their numerical rank."""
        D = self.problem.D.copy()
        D[:, self.unpenalised.atoms] = self.unpenalised.cut()
        for b, span in enumerate(self.penalised.spans):
            D[:, self.penalised.atoms[b]] = span.cut()
        return D


def warn_if_unclear(unclear: bool, stacklevel: int = 3) -> None:
    """By default the warning names the line that called the public function which calls this."""
    if unclear:
        warnings.warn(IllPosedWarning(), stacklevel=stacklevel)
