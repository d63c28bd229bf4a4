"""Plant a fault in our own code, and see that the properties find it."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

from bgsc import fast
from bgsc.reference import _lift, _penalty, _program
from bgsc.verification._checker._results import on_each
from bgsc.verification._selfcheck import _spellings
from bgsc.verification._selfcheck._formulations import formulations_agree, well_scaled_problems
from bgsc.verification._selfcheck._verify import DEFAULT_CASES, check_property

FURTHER = "fast = reference = lifted, with further terms"


def check(name):
    """It stops at the first failure. Which problems come first depends on the version of Hypothesis."""
    return check_property(name, 5 * DEFAULT_CASES, seed=0)


@pytest.fixture(autouse=True)
def little_shrinking(monkeypatch):
    monkeypatch.setattr("bgsc.verification._checker._search.SHRINKS", 3)


@pytest.mark.parametrize("name", ["fast = reference = lifted", "optimality conditions"])
def test_a_wrong_threshold(monkeypatch, name):
    right = fast.solve
    monkeypatch.setattr(fast, "solve", lambda q, **options: right(q.replace(lam=q.lam and 1.01 * q.lam), **options))
    assert check(name).verdict == "fail"


@pytest.mark.parametrize("name", ["fast = reference = lifted", "the lift keeps subspace coherences"])
def test_a_lift_by_kron(monkeypatch, name):
    monkeypatch.setattr(_lift, "lifted_dictionary", lambda D, s: sparse.csc_array(sparse.kron(sparse.eye_array(s), D)))
    outcome = check(name)
    assert outcome.verdict == "fail"
    assert outcome.problem.X.size > len(outcome.problem.X)  # with one signal, this lift is right


@pytest.mark.parametrize(
    "misread",
    [
        lambda q: q.replace(lam=q.lam and 1.01 * q.lam),
        lambda q: q.replace(p=2),
        lambda q: q.replace(weights=np.where(np.isin(q.weights, [0, np.inf]), q.weights, 1)),
        lambda q: q.replace(max_residual=q.max_residual and 0.99 * q.max_residual),
    ],
    ids=["a factor on lam", "a wrong norm", "dropped weights", "a wrong bound"],
)
def test_a_fault_in_formulate(monkeypatch, misread):
    right = _program.formulate
    monkeypatch.setattr(_program, "formulate", lambda q, **options: right(misread(q), **options))
    outcome = check("fast = reference = lifted")
    assert outcome.verdict == "fail"
    assert "formulate misstates" in outcome.detail


@pytest.mark.parametrize(
    "misread",
    [
        lambda q: q.replace(l1=1.01 * q.l1),
        lambda q: q.replace(ridge=1.01 * q.ridge),
        lambda q: q.replace(nonnegative=False),
        lambda q: q.replace(intercept=False),
        lambda q: q.replace(fit_weights=q.fit_weights**2),
        lambda q: q.replace(fit_weights=np.where(q.fit_weights == 0, 1, q.fit_weights), X=q.X),
        lambda q: q.replace(D=q.D.conj()),
    ],
    ids=["l1", "ridge", "nonnegative", "intercept", "fit weights", "missing entries", "complex"],
)
def test_a_fault_in_a_further_term_of_formulate(monkeypatch, misread):
    right = _program.program
    monkeypatch.setattr(_program, "program", lambda q, D, *rest: right(misread(q), misread(q).D, *rest))
    assert on_each("formulate", formulations_agree, well_scaled_problems(seed=0, repeats=1)).verdict == "fail"
    assert check(FURTHER).verdict == "fail"


@pytest.mark.parametrize("route", ["reference", "certify"])
def test_a_route_that_depends_on_the_spelling(monkeypatch, route):
    def misread(q):
        return q.replace(X=1.01 * q.X) if q._is_sparse else q

    solve, certify = _spellings.reference.solve, _spellings.certify
    if route == "reference":
        monkeypatch.setattr(_spellings.reference, "solve", lambda q, **options: solve(misread(q), **options))
    else:
        monkeypatch.setattr(_spellings, "certify", lambda q, *rest, **options: certify(misread(q), *rest, **options))
    assert check("one problem in two spellings").verdict == "fail"


def test_the_spectral_norm(monkeypatch):
    right = _penalty.entrywise_norms

    def spectral(stack, count, p, approx):
        if p != 2 or stack.ndim == 1:
            return right(stack, count, p, approx)
        rows = stack.shape[0] // count
        return cp.hstack([cp.norm(stack[i * rows : (i + 1) * rows], 2) for i in range(count)])

    monkeypatch.setattr(_penalty, "entrywise_norms", spectral)
    outcome = check("fast = reference = lifted")
    assert outcome.verdict == "fail"
    assert (outcome.problem.p, outcome.problem.X.ndim) == (2, 2)
