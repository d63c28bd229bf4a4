"""Find the term that a solver scales or leaves out, and by how much.

At an optimum C, the objective of t·C has a slope of 0 at t = 1. That slope is linear in a factor on any one term, so
two slopes give the factor for which an answer could be optimal. The judge then says whether it is.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import MulExpression

from bgsc import ConvergenceError, InfeasibleError, InputError, Problem
from bgsc.reference._program import Formulation, formulate
from bgsc.reference._variant import Variant
from bgsc.reference._written._errors import quoted
from bgsc.verification._checker._call._answer import Answer
from bgsc.verification._checker._ground_truth import ground_truth
from bgsc.verification._checker._results import Unsuitable

Answers = list[tuple[Problem, np.ndarray]]
Model = tuple[Problem, Variant | None]
Scaling = Callable[[Problem, float], Model]

NO_SUCH_PROBLEM = (InputError, InfeasibleError, ConvergenceError, Unsuitable)  # so the mistake explains nothing
STEP = 1e-3  # in t
LEAST_SLOPE = 1e-6  # of the objective. A term with a smaller one says nothing of its factor.
SAME_FACTOR = 5e-3  # An answer that is right to a gap of 1e-6 tells its factor about so well.
MAX_ANSWERS = 4  # from which factors are read


def scaled_term(answers: Answers, variant: Variant | None, tol: float, may_vary: bool) -> str:
    """Such as "λ multiplied by 0.5", or nothing. If the factor `may_vary`, each answer has its own."""
    answers = [(problem, C) for problem, C in answers if problem.lam]
    for name, scaling in _scalings(answers[0][0], variant) if answers else ():
        with suppress(*NO_SUCH_PROBLEM):
            if words := (_varying if may_vary else _constant)(name, scaling, answers, tol):
                return words
    return ""


def _constant(name: str, scaling: Scaling, answers: Answers, tol: float) -> str:
    factors = (_factor(scaling, *answer) for answer in answers[:MAX_ANSWERS])
    factor = next((each for each in factors if each is not None), 1.0)
    factor = 0.0 if abs(factor) < SAME_FACTOR and name != "λ" else factor
    if abs(factor - 1) < np.sqrt(tol) or not all(_solves(scaling(problem, factor), C, tol) for problem, C in answers):
        return ""
    return f"{name} multiplied by {factor:.4g}" if factor else f"{name} left out"


def _varying(name: str, scaling: Scaling, answers: Answers, tol: float) -> str:
    """One factor for each answer fits too easily, unless nearly all need one, and one has several blocks to fit."""
    factors, is_telling = [], False
    for problem, C in answers:
        if (factor := _factor(scaling, problem, C)) is not None:
            if not _solves(scaling(problem, factor), C, tol):
                return ""
            factors.append(factor)
            is_telling |= abs(factor - 1) > SAME_FACTOR and len(set(problem.blocks[C.any(axis=1)])) > 1
    if not is_telling or len(factors) < 2 or np.mean(np.abs(np.subtract(factors, 1)) < SAME_FACTOR) > 1 / 4:
        return ""
    words = f"{name} multiplied by a factor that depends on the problem, from {min(factors):.3g} to {max(factors):.3g}"
    return f"{words}, as when a threshold lacks the step or ADMM's ρ" if name == "λ" else words


def _factor(scaling: Scaling, problem: Problem, C: np.ndarray) -> float | None:
    (value, slope), (_, doubled) = (_value_and_slope(scaling(problem, factor), C) for factor in (1, 2))
    if not abs(doubled - slope) > LEAST_SLOPE * abs(value):
        return None
    return 1 - slope / (doubled - slope)


def _value_and_slope(model: Model, C: np.ndarray) -> tuple[float, float]:
    problem, variant = model
    truth = ground_truth(variant)
    below, above = (
        truth.certify(problem, Answer(t * C), 0.5).objective if variant else problem.objective(t * C)
        for t in (1 - STEP, 1 + STEP)
    )
    return above, (above - below) / (2 * STEP)


def _solves(model: Model, C: np.ndarray, tol: float) -> bool:
    problem, variant = model
    return bool(ground_truth(variant).certify(problem, Answer(C), tol))


def _scalings(problem: Problem, variant: Variant | None) -> Iterator[tuple[str, Scaling]]:
    def of_argument(name: str, problem: Problem, factor: float) -> Model:
        values = np.array(getattr(problem, name))
        return problem.replace(**{name: np.multiply(values, factor, where=values < np.inf, out=values)}), variant

    def of_param(name: str, problem: Problem, factor: float) -> Model:
        return problem.replace(params={**problem.params, name: factor * problem.params[name]}), variant

    yield "λ", partial(of_argument, "lam")
    for name, words in {"l1": "the ℓ1 term", "ridge": "the ridge term", "weights": "the blocks' norms"}.items():
        if getattr(problem, name).any():
            yield words, partial(of_argument, name)
    if variant is None:
        return
    for name, value in problem.params.items():
        if np.ndim(value) == 0 and not isinstance(value, int | np.integer):
            yield f"params[{name!r}]", partial(of_param, name)
    pieces = formulate(problem)
    for place, term in enumerate(_added_terms(variant(problem, pieces).objective.expr, pieces)):
        yield f"its term {quoted(term)}", partial(_with_scaled_term, variant, place)


def _with_scaled_term(variant: Variant, place: int, problem: Problem, factor: float) -> Model:
    def scaled(problem: Problem, pieces: Formulation) -> cp.Problem:
        program = variant(problem, pieces)
        terms = _terms(program.objective.expr, pieces)
        chosen = [term for term in terms if not _is_given(term, pieces)][place : place + 1]
        total = sum(factor * term if any(term is each for each in chosen) else term for term in terms)
        return cp.Problem(type(program.objective)(total), program.constraints)

    return problem, scaled


def _added_terms(objective: Any, pieces: Formulation) -> list[Any]:
    return [term for term in _terms(objective, pieces) if not _is_given(term, pieces)]


def _is_given(term: Any, pieces: Formulation) -> bool:
    return any(term is each for each in getattr(pieces.objective, "args", ()))


def _terms(expression: Any, pieces: Formulation) -> list[Any]:
    """Its summands, with a constant factor multiplied into a sum. Ω stays whole."""
    if isinstance(expression, AddExpression) and expression is not pieces.penalty:
        return [term for summand in expression.args for term in _terms(summand, pieces)]
    if isinstance(expression, MulExpression) and expression.args[0].is_constant() and expression.args[0].is_scalar():
        constant, rest = expression.args
        if len(inner := _terms(rest, pieces)) > 1:
            return [constant * term for term in inner]
    return [expression]
