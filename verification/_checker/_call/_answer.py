"""Read what a solver returns."""

from typing import Any, NamedTuple

import numpy as np

from bgsc import InputError, Problem, Solution
from bgsc._arguments import _inputs


class Answer(NamedTuple):
    """The coefficients as a matrix, and what else the solver gave with them."""

    coef: np.ndarray
    intercept: np.ndarray | None = None
    dual: np.ndarray | None = None
    objective: float | None = None
    gap: float | None = None


def read_answer(problem: Problem, result: Any, with_dual: bool = True) -> Answer:
    """From coefficients, or from anything with `.coef` and perhaps more of a `Solution`. The arrays are copied."""
    if not hasattr(result, "coef"):
        return Answer(_coefficients(problem, result))
    dual = _claim(result, "dual") if with_dual else None
    if dual is not None:
        dual = _inputs.shaped("Its dual", dual, problem.X.shape, "as X has", problem._is_complex).copy()
    return Answer(
        _coefficients(problem, result.coef),
        _intercept(problem, _claim(result, "intercept")),
        dual,
        _number(result, "objective"),
        _number(result, "gap"),
    )


def _claim(result: Any, name: str) -> Any:
    """A method of that name is no claim."""
    value = getattr(result, name, None)
    return None if callable(value) else value


def _number(result: Any, name: str) -> float | None:
    value = _claim(result, name)
    if value is None:
        return None
    array = _inputs.real_array(f"Its {name}", value)
    if array.size != 1 or np.isnan(array).any():
        raise InputError(
            f"The answer's {name} must be one number, not {'NaN' if array.size == 1 else f'{array.size}'}."
        )
    return array.item()


def _coefficients(problem: Problem, result: Any) -> np.ndarray:
    if result is None:
        raise InputError("The solver returned None, not the coefficients.")
    if isinstance(result, tuple) and not np.isscalar(result[0]):
        raise InputError("The solver returned a tuple, not the coefficients.")
    return _inputs.coefficients("The answer", result, problem._D, problem.X).copy()


def _intercept(problem: Problem, value: Any) -> np.ndarray | None:
    """Shaped as in a `Solution`. One number stands for that constant in every signal."""
    if value is None:
        return None
    mu = _inputs.numeric_array("Its intercept", value, allow_complex=problem._is_complex).squeeze()
    n_signals = len(problem.groups)
    if mu.shape not in ((), (n_signals,)):
        raise InputError(f"The intercept must have shape ({n_signals},), one for each signal, but has {mu.shape}.")
    mu = np.broadcast_to(mu, n_signals)
    _inputs.require_finite("Its intercept", mu)
    if mu.any() and not problem.intercept:
        raise InputError("The answer has an intercept that is not 0, but the problem has none.")
    return mu.reshape(problem.X.shape[1:]) if problem.intercept else None


def for_a_judge(problem: Problem, answer: Answer) -> np.ndarray | Solution:
    """`certify` and `prove` judge the intercept of a `Solution`, and believe none of its other claims."""
    if answer.intercept is None:
        return answer.coef
    return Solution(
        coef=answer.coef,
        intercept=answer.intercept,
        dual=np.zeros_like(problem.X) if answer.dual is None else answer.dual,
        objective=np.nan,
        gap=np.nan,
        active_blocks=np.zeros((0, 0), dtype=bool),
    )
