"""Give each problem that a solver is asked for its params."""

import zlib
from collections.abc import Callable, Mapping
from typing import Any
from weakref import WeakSet

import numpy as np

from bgsc import InputError, Problem
from bgsc._arguments._params import Params
from bgsc.verification._checker._results import Unsuitable

Draw = Callable[[Problem, np.random.Generator], Mapping[str, Any]]
ParamsOption = Draw | Mapping[str, Any] | None


class ParamSource:
    """Without a `draw`, each problem keeps the params that it has, as a saved one does."""

    def __init__(self, draw: ParamsOption = None, seed: int = 0) -> None:
        self.draw = draw if draw is None or callable(draw) else Params(draw)
        self.seed = seed
        self._posed: WeakSet[Problem] = WeakSet()

    def posed(self, problem: Problem) -> Problem:
        """With its params. A problem that is made from a posed one, such as a smaller version, gets its own."""
        return problem if self.draw is None or problem in self._posed else self.drawn(problem, 0)

    def drawn(self, problem: Problem, variation: int) -> Problem:
        """The random numbers follow the signs of D and X, so rescaling or rounding a problem seldom changes them."""
        signs = zlib.crc32(np.packbits(np.append(problem.D.real < 0, problem.X.real < 0)).tobytes())
        rng = np.random.default_rng([self.seed, variation, signs, *problem.D.shape])
        try:
            params = self.draw(problem.replace(params=None), rng) if callable(self.draw) else self.draw
            if params is None:
                raise InputError("it returned None, and not a dict.")
            posed = problem.replace(params=params)
        except Exception as error:
            detail = f"On {problem}, drawing the params raised {type(error).__name__}: {error}"
            raise Unsuitable("its params could not be drawn", detail) from error
        self._posed.add(posed)
        return posed
