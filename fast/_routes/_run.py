"""Take a standard form through the methods that the plan lists."""

from collections.abc import Callable, Iterable

import numpy as np

from bgsc.fast._gap._best import BestIterate
from bgsc.fast._linalg._signals import fewer_signals
from bgsc.fast._model._standard import Limits, Standard
from bgsc.fast._plan import Method

Methods = Callable[[BestIterate], Iterable[Method]]


def run(standard: Standard, methods: Methods, limits: Limits, start: np.ndarray | None) -> BestIterate:
    """Each method takes the groups that the last one left unfinished."""
    penalty, dictionary, fit = standard
    if dictionary.is_shared and not penalty.is_entrywise:
        U, X = fewer_signals(fit.X)
        if U is not None:
            own_start = None if start is None else U.mT @ start
            smaller = run(standard._replace(fit=fit._replace(X=X)), methods, limits, own_start)
            smaller.expand(standard, U)
            return smaller
    best = BestIterate(standard, limits, start)
    remaining = iter(methods(best))
    while best.unfinished().any() and (method := next(remaining, None)):
        method(best)
    return best
