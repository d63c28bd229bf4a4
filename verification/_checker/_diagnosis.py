"""Explain wrong answers, by finding the mistaken problem that they do solve."""

from collections.abc import Callable
from contextlib import suppress
from unittest import SkipTest

import numpy as np

from bgsc import Problem, _fields
from bgsc._problem import take
from bgsc.reference._variant import Variant
from bgsc.verification._certificates._cut import objective
from bgsc.verification._checker._ground_truth import ground_truth
from bgsc.verification._checker._relaxations import relaxations
from bgsc.verification._checker._search import Undecided, Unsuitable
from bgsc.verification._checker._shrink import excess
from bgsc.verification._checker._under_test import Fault, SolverUnderTest

Mistake = Callable[[Problem], Problem]  # from the problem that was given, to the one that is solved
Answers = list[tuple[Problem, np.ndarray]]
EARLY_STOP_EXCESS = 0.1  # relative to the optimum: a closer answer, which no mistake explains, looks like an early stop


def _lam_times(factor: Callable[[Problem], float]) -> Mistake:
    return lambda problem: problem.replace(lam=problem.lam and problem.lam * factor(problem))


def _weights_times_size_to(power: float) -> Mistake:
    return lambda problem: problem.replace(weights=problem.weights * np.bincount(problem.blocks) ** power)


COMMON_MISTAKES: dict[str, Mistake] = {
    "λ multiplied by n, the number of rows: its loss is divided by n, as in scikit-learn": _lam_times(
        lambda q: len(q.D)
    ),
    "λ divided by n, the number of rows": _lam_times(lambda q: 1 / len(q.D)),
    "λ multiplied by the number of entries of X: its loss is a mean": _lam_times(lambda q: q.X.size),
    "λ halved: its loss is ‖X − DC‖², without the ½": _lam_times(lambda q: 0.5),
    "λ doubled": _lam_times(lambda q: 2),
    "each weight multiplied by √(block size)": _weights_times_size_to(0.5),
    "each weight divided by √(block size)": _weights_times_size_to(-0.5),
    "each weight multiplied by the block size": _weights_times_size_to(1),
    "the weights ignored": lambda q: q.replace(weights=None),
    "the weights squared": lambda q: q.replace(weights=q.weights**2),
    "the signals coded separately, and not as groups": lambda q: q.replace(groups=1),
    "all signals coded as one group": lambda q: q.replace(groups="all"),
    "the other penalty: ‖C_b‖ and the reconstructed ‖D_bC_b‖ are mixed up": lambda q: q.replace(
        reconstructed=not q.reconstructed
    ),
    "p = 1, which is the lasso": lambda q: q.replace(p=1),
    "p = 2": lambda q: q.replace(p=2),
    "the blocks taken to be consecutive": lambda q: q.replace(blocks=np.sort(q.blocks)),
    "the groups taken to be consecutive": lambda q: q.replace(groups=np.sort(q.groups)),
    "max_residual bounding the squared residual": lambda q: q.replace(
        max_residual=q.max_residual and q.max_residual**0.5
    ),
}


def diagnose(solver: SolverUnderTest, faults: list[Fault]) -> str:
    """A sentence, or nothing. Many explanations fit a small problem, so one has to fit each fault and a probe."""
    answers = [(fault.problem, fault.answer) for fault in faults if fault.answer is not None]
    if not answers:
        return ""
    variant = solver.truth.variant
    if probe := _probe(faults[0].problem):
        with suppress(Fault, SkipTest):
            answers.append((probe, solver.answer(probe)))

    if variant is not None:
        simpler = {"the plain problem": None, **relaxations(variant, faults[-1].problem)}
        if solved := [text for text, model in simpler.items() if _solves(answers, model, solver.tol)]:
            return f"It solves {', which here is '.join(solved[:2])}."
    for text, mistake in {**COMMON_MISTAKES, **_fitted_lam_factor(solver, answers)}.items():
        if any(_is_same(mistake(fault.problem), fault.problem) for fault in faults):
            continue
        if _solves([(mistake(problem), answer) for problem, answer in answers], variant, solver.tol):
            return f"It solves the {'problem' if variant is None else 'variant'} with {text}."

    worst = max(map(excess, faults))
    if variant is not None:  # Its extra terms are often small, so a close answer to one problem says less.
        worst = max(worst, _excess_of(solver, *answers[-1]))
    if worst < EARLY_STOP_EXCESS:
        return f"It solves the problem to a tolerance of {worst:.0e}, so it may stop early."
    return ""


def _solves(answers: Answers, variant: Variant | None, tol: float) -> bool:
    truth = ground_truth(variant)
    try:
        return all(truth.certify(problem, answer, tol) for problem, answer in answers)
    except Unsuitable:
        return False


def _is_same(first: Problem, second: Problem) -> bool:
    return all(np.array_equal(getattr(first, name), getattr(second, name)) for name in _fields.names())


def _excess_of(solver: SolverUnderTest, problem: Problem, answer: np.ndarray) -> float:
    """Zero, unless the answer is proved wrong."""
    try:
        solver.judge(problem, answer)
    except Fault as fault:
        return excess(fault)
    except (Undecided, Unsuitable):
        pass
    return 0.0


def _probe(problem: Problem) -> Problem | None:
    """An answer of zero says little, so λ is lowered. A new row and scale tell n, or the size of D, from a constant."""
    if not problem.lam:
        return None
    n = len(problem.D)
    taller = take(problem, rows=np.append(np.arange(n), 0))
    return taller.replace(D=1.3 * taller.D, lam=problem.lam / (n + 1) / 2)


def _fitted_lam_factor(solver: SolverUnderTest, answers: Answers) -> dict[str, Mistake]:
    """A constant factor on λ. At an optimum ⟨DC, X − DC⟩ = λΩ(C), which gives it, also if a variant adds norms."""
    for problem, C in answers:
        fit = problem.D @ C
        residual = problem.X.reshape(fit.shape) - fit
        if not problem.lam or not fit.any():
            continue
        if solver.truth.variant is None:
            penalty = problem.lam * objective(problem.replace(lam=None), C).sum()
        else:
            penalty = solver.truth.certify(problem, C, solver.tol).objective - np.vdot(residual, residual) / 2
        if 0 < penalty < np.inf:
            break
    else:
        return {}
    factor = float(np.vdot(fit, residual) / penalty)
    return {f"λ multiplied by {factor:.4g}": _lam_times(lambda q: factor)} if 0 < factor < np.inf else {}
