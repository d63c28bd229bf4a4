"""Generated problems, each with its D as a matrix and as an operator: one optimum, and no opposite verdicts.

python tests/support/operator_survey.py FIRST LAST    prints each fault, and then what happened how often

These problems are small, so `fast` and `certify` would build the matrix. Here they are kept to products.
"""

import sys
import warnings
from collections import Counter
from dataclasses import replace
from unittest.mock import patch

from scipy.sparse.linalg import aslinearoperator

from bgsc import ConvergenceError, fast
from bgsc.fast import _plan
from bgsc.verification import certify
from bgsc.verification._certificates import _certify
from bgsc.verification._generate._problems import seeded
from bgsc.verification._generate._spec import FURTHER, LOSSES, ProblemSpec
from bgsc.verification._selfcheck._properties import has_no_relative_gap

SUPPORTS = FURTHER - {"sparse"} | {"groups", "weights", "p1", "offset", "exact", "bounded"}
SPEC = ProblemSpec(rows=range(2, 31), n_blocks=range(1, 16), n_groups=range(1, 3), group_sizes=(1, 2, 3))


def problems_for(seed, as_operator=aslinearoperator):
    """One in five has another loss than squares."""
    _, problem = seeded(SPEC, SUPPORTS | LOSSES if seed % 5 == 0 else SUPPORTS, 2, "operators", seed)
    return problem, problem.replace(D=as_operator(problem.D))


def outcomes(seed, as_operator=aslinearoperator):
    """Those that begin with FAULT break a promise."""
    matrix, operator = problems_for(seed, as_operator)
    best = fast.solve(matrix)
    may_be_zero = has_no_relative_gap(certify(matrix, best))
    answers = {"right": best, "wrong": replace(best, coef=1.01 * best.coef), "as it comes": fast.solve(operator)}
    with patch.object(_plan, "FEW_PRODUCTS", 0), patch.object(_plan, "MAX_OPERATOR_ENTRIES", 0):
        try:
            answers["by products"] = fast.solve(operator, tol=1e-7, max_iter=3000)
        except ConvergenceError:
            yield "products fell short of tol"
    for name in answers.keys() - {"right", "wrong"}:
        if not (may_be_zero or abs(answers[name].objective / best.objective - 1) <= 1e-6):
            yield f"FAULT: the optimum {name} is {answers[name].objective}, not {best.objective}"
    for name, answer in answers.items():
        verdict = certify(matrix, answer).verdict
        with patch.object(_certify, "MAX_DENSE_ENTRIES", 0):
            by_products = certify(operator, answer).verdict
        whole = certify(operator, answer).verdict if by_products == "undecided" else by_products
        if {"pass", "fail"} <= {verdict, by_products, whole} or (name != "wrong" and verdict == "fail"):
            yield f"FAULT: {name} gets {verdict} with the matrix, {by_products} by products, and then {whole}"
        yield "the same verdict" if by_products == verdict else f"{verdict} with the matrix, {by_products} by products"


def with_pylops(D):
    import pylops

    return pylops.MatrixMult(D, dtype=D.dtype)


if __name__ == "__main__":
    counts = Counter()
    warnings.simplefilter("ignore")
    for seed in range(int(sys.argv[1]), int(sys.argv[2])):
        try:
            found = list(outcomes(seed, with_pylops if seed % 2 else aslinearoperator))
        except Exception as error:
            found = [f"FAULT: {error!r}"]
        counts.update(each.split(":")[0] for each in found)
        for each in found:
            if each.startswith("FAULT"):
                print(seed, problems_for(seed)[1], each, flush=True)
    print(dict(counts))
