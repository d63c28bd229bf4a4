"""Notes on answers that passed: a slightly wrong λ, or round-off in zero blocks. A note never fails a solver."""

from itertools import islice

import numpy as np

from bgsc import Problem, _objective
from bgsc._fields import further
from bgsc.verification._checker._call._answer import Answer
from bgsc.verification._checker._explain._fitted import lam_factor
from bgsc.verification._proofs import prove

Answers = list[tuple[Problem, Answer]]
MIN_FACTORS = 6  # of λ, from as many answers
AGREEMENT = 0.2  # All but a few must be within this part of their median's distance from 1.
SHARE_AGREEING = 0.8
LEAST_BIAS = 1e-11  # A smaller one could be rounding.
ROUND_OFF_SIZE = 1e-3  # relative to the largest block: a smaller block may be round-off, so `prove` is asked
MAX_PROOFS = 3
MAX_PROOF_ENTRIES = 1000  # of D


def notes(answers: Answers) -> tuple[str, ...]:
    penalised = [(problem, answer) for problem, answer in answers if problem.lam]
    return tuple(filter(None, [_solved_lam(penalised), _round_off(penalised)]))


def _solved_lam(answers: Answers) -> str:
    """A relative error δ in λ raises the objective by only about δ², but the optimality conditions show δ itself."""
    biases = np.array([factor - 1 for problem, answer in answers if (factor := lam_factor(problem, answer.coef))])
    if len(biases) < MIN_FACTORS:
        return ""
    bias = np.median(biases)
    if abs(bias) < LEAST_BIAS or np.mean(np.abs(biases / bias - 1) < AGREEMENT) < SHARE_AGREEING:
        return ""
    digits = 2 - int(np.floor(np.log10(abs(bias))))
    return f"Its answers really solve for λ multiplied by {round(1 + bias, digits)}, though they are within tol."


def _round_off(answers: Answers) -> str:
    suspects = ((problem, answer.coef) for problem, answer in answers if _may_have_round_off(problem, answer.coef))
    for problem, C in islice(suspects, MAX_PROOFS):
        norms = _objective.block_norms(problem, C)
        round_off = norms * prove(problem, C).zero_blocks
        if round_off.any():
            return (
                "The solver leaves round-off in blocks that are proved zero at every optimum: "
                f"{np.count_nonzero(round_off)} of them in one answer, with norms of up to {round_off.max():.1e}. "
                "So a non-zero block in its answers may not be active."
            )
    return ""


def _may_have_round_off(problem: Problem, C: np.ndarray) -> bool:
    norms = _objective.block_norms(problem, C)
    is_small = (norms > 0) & (norms < ROUND_OFF_SIZE * norms.max(axis=0))
    return bool(
        problem.p == 2
        and not {"loss", "offset"} & set(further(problem))
        and problem.D.size <= MAX_PROOF_ENTRIES
        and is_small.any()
    )
