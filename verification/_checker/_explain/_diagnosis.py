"""Explain wrong answers, by finding the mistaken problem that they do solve."""

from contextlib import suppress
from unittest import SkipTest

import numpy as np

from bgsc import ConvergenceError, InfeasibleError, InputError, Problem, _fields, reference
from bgsc._problem import take, weights_by_entry
from bgsc.reference._variant import Variant
from bgsc.verification._checker import _objective
from bgsc.verification._checker._answer import Answer
from bgsc.verification._checker._explain._mistakes import (
    COMMON_MISTAKES,
    TERM_MISTAKES,
    UNASKED_TERMS,
    Mistake,
    lam_times,
)
from bgsc.verification._checker._explain._relaxations import relaxations
from bgsc.verification._checker._explain._shrink import excess
from bgsc.verification._checker._ground_truth import ground_truth
from bgsc.verification._checker._search import Undecided, Unsuitable
from bgsc.verification._checker._under_test import Fault, SolverUnderTest
from bgsc.verification._generate._further import words_of

Answers = list[tuple[Problem, np.ndarray]]
EARLY_STOP_EXCESS = 0.1  # relative to the optimum: a closer answer, which no mistake explains, looks like an early stop
SAME_IN_ROOT_TOLS = 10  # relative: an answer with a gap of tol is within a few √tol of the solution
NO_SUCH_PROBLEM = (InputError, InfeasibleError, ConvergenceError, Unsuitable)  # so the mistake explains nothing


def diagnose(solver: SolverUnderTest, faults: list[Fault]) -> str:
    """A sentence, or nothing. Many explanations fit a small problem, so one has to fit each fault and a probe."""
    wrong = [(fault.problem, fault.answer.coef) for fault in faults if fault.answer is not None]
    if not wrong:
        return ""
    variant = solver.truth.variant
    answers = list(wrong)
    if probe := _probe(faults[0].problem):
        with suppress(Fault, SkipTest):
            answers.append((probe, solver.answer(probe).coef))

    if faults[-1].problem.intercept and _solves(wrong, variant, solver.tol):
        return "Its coefficients are right, and its intercept is not. That is the weighted mean of X − DC."
    if variant is not None:
        simpler = {"the plain problem": None, **relaxations(variant, faults[-1].problem)}
        if solved := [text for text, model in simpler.items() if _solves(answers, model, solver.tol)]:
            return f"It solves {', which here is '.join(solved[:2])}."
    model = "problem" if variant is None else "variant"
    for text, mistake in _candidates(solver, answers).items():
        with suppress(*NO_SUCH_PROBLEM):
            if any(_is_same(mistake(problem, C)[0], problem) for problem, C in wrong):
                continue
            if _solves([mistake(problem, C) for problem, C in answers], variant, solver.tol):
                return f"It solves the {model} with {text}."
    with suppress(*NO_SUCH_PROBLEM):
        if faults[0].problem.nonnegative and _are_clipped(solver, answers):
            return f"It solves the {model} without C ≥ 0, and then clips the answer at 0."

    worst = max(map(excess, faults))
    if variant is not None:  # Its extra terms are often small, so a close answer to one problem says less.
        worst = max(worst, _excess_of(solver, *answers[-1]))
    if worst < EARLY_STOP_EXCESS:
        return f"It solves the problem to a tolerance of {worst:.0e}, so it may stop early."
    return ""


def _candidates(solver: SolverUnderTest, answers: Answers) -> dict[str, Mistake]:
    """Those about the further terms of the first fault come first."""
    first, _ = answers[0]
    of_terms = {text: mistake for word in words_of(first) for text, mistake in TERM_MISTAKES[word].items()}
    return of_terms | COMMON_MISTAKES | _fitted_lam_factor(solver, answers) | UNASKED_TERMS


def _solves(answers: Answers, variant: Variant | None, tol: float) -> bool:
    truth = ground_truth(variant)
    try:
        return all(truth.certify(problem, Answer(C), tol) for problem, C in answers)
    except Unsuitable:
        return False


def _is_same(first: Problem, second: Problem) -> bool:
    return all(np.array_equal(getattr(first, name), getattr(second, name)) for name in _fields.names())


def _are_clipped(solver: SolverUnderTest, answers: Answers) -> bool:
    """A clipped answer solves no problem, so it is compared with the solution that it would have come from."""
    has_lost_something = False
    for problem, C in answers:
        signed = reference.solve(problem.replace(nonnegative=False), variant=solver.truth.variant).coef.reshape(C.shape)
        limit = SAME_IN_ROOT_TOLS * np.sqrt(solver.tol) * np.linalg.norm(signed)
        if np.linalg.norm(C - np.maximum(signed, 0)) > limit:
            return False
        has_lost_something |= bool(np.linalg.norm(C - signed) > limit)
    return has_lost_something


def _excess_of(solver: SolverUnderTest, problem: Problem, C: np.ndarray) -> float:
    """Zero, unless the answer is proved wrong."""
    try:
        solver.judge(problem, Answer(C))
    except Fault as fault:
        return excess(fault)
    except (Undecided, Unsuitable):
        pass
    return 0.0


def _probe(problem: Problem) -> Problem | None:
    """An answer of zero says little, so λ is lowered. A new row and scale tell n, or the size of D, from a constant.

    Fit weights are made uneven, as many mistakes agree on weights of 0 and 1.
    """
    if not problem.lam:
        return None
    n = len(problem.X)
    taller = take(problem, rows=np.append(np.arange(n), 0))
    if "fit-weights" in words_of(problem):
        taller = taller.replace(fit_weights=(taller.fit_weights.T * np.linspace(0.5, 2, n + 1)).T)
    return taller.replace(D=1.3 * taller._D, lam=problem.lam / (n + 1) / 2)


def _fitted_lam_factor(solver: SolverUnderTest, answers: Answers) -> dict[str, Mistake]:
    """A factor on λ. At an optimum Re⟨DC, Θ⟩ is λΩ(C), with the ridge twice, also if a variant adds norms."""
    for problem, C in answers:
        fit = problem.D @ C
        if not problem.lam or not fit.any():
            continue
        if solver.truth.variant is None:
            penalty = problem.lam * _objective.penalty(problem, C)
        else:
            penalty = solver.truth.certify(problem, Answer(C), solver.tol).objective - _objective.misfit(problem, C)
        if 0 < penalty < np.inf:
            break
    else:
        return {}
    Theta = weights_by_entry(problem) * _objective.residual(problem, C)
    factor = float(np.vdot(fit, Theta).real / (penalty + problem.lam * _objective.ridge_term(problem, C)))
    return {f"λ multiplied by {factor:.4g}": lam_times(lambda q: factor)} if 0 < factor < np.inf else {}
