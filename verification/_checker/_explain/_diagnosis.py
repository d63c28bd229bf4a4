"""Explain a solver's wrong answers, all together, by finding the mistaken problem that they do solve."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from unittest import SkipTest

import numpy as np

from bgsc import Problem, _fields, reference
from bgsc._problem import take
from bgsc.reference._variant import Variant
from bgsc.verification._checker._call._answer import Answer
from bgsc.verification._checker._call._fault import Fault
from bgsc.verification._checker._checks import mixed
from bgsc.verification._checker._explain._experiments import (
    absolute_constant,
    conditioning,
    easy_problem,
    wrong_threshold,
)
from bgsc.verification._checker._explain._fitted import fitted_mistakes
from bgsc.verification._checker._explain._mistakes import (
    COMMON_MISTAKES,
    PATH_MISTAKES,
    SCREENING,
    TERM_MISTAKES,
    UNASKED_TERMS,
    Mistake,
    param_mistakes,
)
from bgsc.verification._checker._explain._relaxations import relaxations
from bgsc.verification._checker._explain._scaled_terms import NO_SUCH_PROBLEM, Answers, scaled_term
from bgsc.verification._checker._ground_truth import ground_truth
from bgsc.verification._checker._results import Unsuitable
from bgsc.verification._checker._under_test import SolverUnderTest
from bgsc.verification._generate._further import words_of
from bgsc.verification._generate._problems import seeded
from bgsc.verification._generate._spec import LOSSES

SAME_IN_ROOT_TOLS = 10  # relative: an answer with a gap of tol is within a few √tol of the solution
PROBE_PATH = (2.0, 4.0, 1.0, 3.0, 1.5)
ORDINARY_PROBLEMS = 5


def diagnose(solver: SolverUnderTest, faults: list[Fault], supports: frozenset[str]) -> str:
    """A sentence, or nothing. The explanations are tried from the most specific to the least."""
    wrong = sorted((fault for fault in faults if fault.kind == "wrong"), key=lambda fault: fault.problem.D.size)
    experiments = [wrong_threshold, absolute_constant, conditioning]
    explanations: list[Callable[..., str]] = [_other_lam_of_the_path, _other_problem, _own_gap, *experiments]
    if supports & LOSSES:  # The experiments are on problems with squares.
        explanations = [_other_problem, _own_gap]
    explanations += [_on_ordinary_problems, forgotten_variant]
    with np.errstate(all="ignore"):  # An answer may be huge.
        sentences = (explain(solver, wrong, supports) for explain in explanations if wrong)
        return next(filter(None, sentences), "")


def _other_lam_of_the_path(solver: SolverUnderTest, faults: list[Fault], supports: frozenset[str]) -> str:
    """It has to fit the faults, and every answer along one more path, whose λ are in no order."""
    if not solver.path:
        return ""
    with suppress(Fault, SkipTest):
        probe = easy_problem(supports)
        answers = solver.along(PROBE_PATH).answers(probe)
        for text, answered in PATH_MISTAKES.items():
            factors = [answered(np.array(fault.path))[fault.place] for fault in faults]
            mistaken = [(q.replace(lam=q.lam * k), C) for (q, C), k in zip(_answers(faults), factors, strict=True)]
            for (_, answer), factor in zip(answers, answered(np.array(PROBE_PATH)), strict=True):
                mistaken.append((probe.replace(lam=probe.lam * factor), answer.coef))
            if 1 not in factors and _solves(mistaken, solver.truth.variant, solver.tol):
                return f"Its answers are {text}."
    return ""


def _other_problem(solver: SolverUnderTest, faults: list[Fault], supports: frozenset[str]) -> str:
    """Many explanations fit one small problem, so it has to fit every wrong answer, and the answers to two probes."""
    variant = solver.truth.variant
    wrong = _answers(faults)
    answers = wrong + _answers_to(solver, _probe(faults[0].problem, "only-identity" in supports))

    if all(problem.intercept for problem, _ in wrong) and _solves(wrong, variant, solver.tol):
        advice = "That is the weighted mean of X − DC." if wrong[0][0].loss == "squares" else "X − M must sum to 0."
        return f"Its coefficients are right, and its intercept is not. {advice}"
    if variant is not None:
        simpler = {"the plain problem": None, **relaxations(variant, faults[0].problem)}
        if solved := [text for text, model in simpler.items() if _solves(answers, model, solver.tol)]:
            return f"It solves {', which here is '.join(solved[:2])}."
    model = "problem" if variant is None else "variant"
    words = [*words_of(wrong[0][0]), *{wrong[0][0].loss} & LOSSES]
    of_terms = {text: mistake for word in words for text, mistake in TERM_MISTAKES[word].items()}
    of_terms |= param_mistakes(max((problem for problem, _ in wrong), key=lambda problem: problem.D.size))
    easy = _answers_to(solver, None if variant or supports & {"no-penalised", *LOSSES} else easy_problem(supports))

    def first_to_fit(mistakes: dict[str, Mistake], evidence: Answers) -> str:
        for text, mistake in mistakes.items():
            with suppress(*NO_SUCH_PROBLEM):
                changes_all = not any(_is_same(mistake(problem, C)[0], problem) for problem, C in wrong)
                if changes_all and _solves((mistake(problem, C) for problem, C in evidence), variant, solver.tol):
                    return text
        return ""

    screening = SCREENING if all(C.any() for _, C in answers) else {}  # An answer of zero would fit any screening.
    text = (
        first_to_fit(of_terms, answers)
        or first_to_fit(COMMON_MISTAKES, answers + easy)
        or scaled_term(answers + easy, variant, solver.tol, may_vary=False)
        or first_to_fit(fitted_mistakes(solver.truth, answers, solver.tol) | UNASKED_TERMS | screening, answers + easy)
        or scaled_term(answers + easy, variant, solver.tol, may_vary=True)
    )
    if text:
        return f"It solves the {model} with {text}."
    with suppress(*NO_SUCH_PROBLEM):
        if all(problem.nonnegative for problem, _ in wrong) and _are_clipped(solver, answers):
            return f"It solves the {model} without C ≥ 0, and then clips the answer at 0."
    return ""


def _on_ordinary_problems(solver: SolverUnderTest, faults: list[Fault], supports: frozenset[str]) -> str:
    """A solver with a wrong term may also fail to converge on the hard problems, and then nothing fits them all."""
    problems = seeded(mixed(supports), supports, ORDINARY_PROBLEMS, "diagnosis", seed=0)
    ordinary = [fault for fault in map(solver.fault, problems) if fault and fault.kind == "wrong"]
    sentence = _other_problem(solver, ordinary, supports) if len(ordinary) > 1 else ""
    return sentence and f"On ordinary problems i{sentence[1:]} That does not explain all of its wrong answers."


def forgotten_variant(solver: SolverUnderTest, faults: list[Fault], supports: frozenset[str]) -> str:
    if solver.truth.variant is not None or not faults[0].problem.params:
        return ""
    return "The problem has params, but was judged with no variant. If you have one, give variant= or --variant."


def _own_gap(solver: SolverUnderTest, faults: list[Fault], supports: frozenset[str]) -> str:
    gaps = [fault.answer.gap or 0 for fault in faults if fault.answer]
    if all(gap >= fault.error for gap, fault in zip(gaps, faults, strict=True)):
        return f"It returns before it is within tol, and says so itself, with gaps of up to {max(gaps):.1e}."
    return ""


def _answers(faults: list[Fault]) -> Answers:
    return [(fault.problem, fault.answer.coef) for fault in faults if fault.answer]


def _answers_to(solver: SolverUnderTest, problem: Problem | None) -> Answers:
    with suppress(Fault, SkipTest):
        return [(each, answer.coef) for each, answer in solver.answers(problem)] if problem else []
    return []


def _solves(answers: Iterable[tuple[Problem, np.ndarray]], variant: Variant | None, tol: float) -> bool:
    truth = ground_truth(variant)
    try:
        return all(truth.certify(problem, Answer(C), tol) for problem, C in answers)
    except Unsuitable:
        return False


def _is_same(first: Problem, second: Problem) -> bool:
    names = set(_fields.names()) - {"params"}
    is_alike = all(np.array_equal(getattr(first, name), getattr(second, name)) for name in names)
    return is_alike and first.params == second.params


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


def _probe(problem: Problem, is_identity: bool = False) -> Problem | None:
    """An answer of zero says little, so λ is lowered. A new row and scale tell n, or the size of D, from a constant.

    Fit weights are made uneven, as many mistakes agree on weights of 0 and 1.
    """
    if not problem.lam:
        return None
    n = len(problem.X)
    if is_identity:
        return problem.replace(lam=problem.lam / 3)
    taller = take(problem, rows=np.append(np.arange(n), 0))
    if "fit-weights" in words_of(problem):
        taller = taller.replace(fit_weights=(taller.fit_weights.T * np.linspace(0.5, 2, n + 1)).T)
    return taller.replace(D=1.3 * taller._D, lam=problem.lam / (n + 1) / 2)
