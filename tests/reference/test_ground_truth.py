"""`solve` states its program with the functions of `formulate`, and checks those, so no fault in them can go unseen."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

from bgsc import ConvergenceError, Problem, reference
from bgsc.reference import _lift, _penalty, _program, _solve
from bgsc.verification import certify

PENALISED, EXACT, BOUNDED = {}, {"lam": None}, {"lam": None, "max_residual": 1.0}
LIFTED = pytest.mark.parametrize("lifted", [False, True], ids=["direct", "lifted"])


@pytest.fixture
def problem(grouped):
    return grouped.replace(D=1e5 * grouped.D, groups="all", lam=1.5e5, weights=[1, 2, 0, np.inf])


def test_nothing_else_solves_a_problem(monkeypatch, problem):
    monkeypatch.setattr(_solve, "solve_scaled", lambda *arguments: None)
    with pytest.raises(ConvergenceError):
        reference.solve(problem)


@pytest.mark.parametrize("share", [None, 0.5, 1 - 1e-12])
def test_the_gap_shows_a_wrong_program_even_without_the_check(monkeypatch, grouped, share):
    problem = grouped.replace(groups="all")
    if share:
        problem = problem.replace(lam=None, max_residual=share * np.linalg.norm(problem.X))
    monkeypatch.setattr(_solve, "_check_program", lambda *arguments: None)
    assert certify(problem, reference.solve(problem))
    right = _penalty.entrywise_norms
    monkeypatch.setattr(_penalty, "entrywise_norms", lambda stack, count, p, approx: right(stack, count, 1, approx))
    with pytest.raises(ConvergenceError):
        reference.solve(problem)


def test_a_lifted_solve_is_over_the_lift(monkeypatch, problem):
    solved = []
    unpack = cp.Problem.unpack_results
    monkeypatch.setattr(cp.Problem, "unpack_results", lambda program, *a: solved.append(program) or unpack(program, *a))
    reference.solve(problem, lifted=True)
    (D,) = (constant.value for constant in solved[0].constraints[0].constants() if sparse.issparse(constant.value))
    atoms = D.toarray()[: D.shape[0] // 5, ::5]
    np.testing.assert_array_equal(D.toarray(), np.hstack([np.kron(np.eye(5), d[:, None]) for d in atoms.T]))


@pytest.mark.parametrize("form", [PENALISED, EXACT, BOUNDED])
@pytest.mark.parametrize(
    "terms",
    [{}, {"l1": 1}, {"ridge": 1}, {"nonnegative": True}, {"intercept": True}, {"fit_weights": np.arange(6)}],
    ids=str,
)
def test_a_doubled_penalty_is_noticed_with_any_term(monkeypatch, grouped, form, terms):
    right = _program.form
    monkeypatch.setattr(_program, "form", lambda problem, R, Omega, project: right(problem, R, 2 * Omega, project))
    with pytest.raises(RuntimeError, match="misstates the objective"):
        reference.solve(grouped.replace(X=grouped.D @ np.ones((9, 5)), **form, **terms))


def misread(**changes):
    """A `formulate` that states another problem."""

    def plant(monkeypatch):
        def wrong(problem, lifted):
            changed = {name: change(getattr(problem, name)) for name, change in changes.items()}
            return reference.formulate(problem.replace(**changed), lifted=lifted)

        monkeypatch.setattr(_program, "formulate", wrong)

    return plant


def added_constraint(monkeypatch):
    def wrong(problem, lifted):
        pieces = reference.formulate(problem, lifted=lifted)
        return replace(pieces, constraints=[*pieces.constraints, pieces.coef >= 0])

    monkeypatch.setattr(_program, "formulate", wrong)


def penalty_without_weights(monkeypatch):
    right = _penalty.Penalty.of
    monkeypatch.setattr(_penalty.Penalty, "of", lambda q, D: replace(right(q, D), weights=np.sign(q.weights)))


@LIFTED
@pytest.mark.parametrize(
    ("plant", "options", "piece"),
    [
        (misread(lam=lambda lam: 1.001 * lam), PENALISED, "objective"),
        (misread(p=lambda p: 2.01), EXACT, "penalty"),
        (misread(reconstructed=lambda flag: False), {"reconstructed": True, "lam": 0.5}, "penalty"),
        (penalty_without_weights, BOUNDED, "penalty"),
        (misread(weights=lambda w: np.where(w == 0, w.min(where=w > 0, initial=np.inf), w)), PENALISED, "penalty"),
        (misread(weights=lambda w: np.where(np.isinf(w), 0, w)), EXACT, "constraints on the coefficients"),
        (misread(X=lambda X: 2 * X), EXACT, "residual"),
        (misread(max_residual=lambda bound: 0.99 * bound), BOUNDED, "constraint"),
        (misread(max_residual=lambda bound: 1.01 * bound), BOUNDED, "constraint"),
        (misread(max_residual=lambda bound: 0.01), EXACT, "constraint"),
        (added_constraint, PENALISED, "constraint"),
        (misread(groups=lambda groups: "all"), {"groups": [1, 0, 1, 1, 0]}, "penalty"),
    ],
)
def test_no_fallback_hides_a_fault_in_formulate(monkeypatch, problem, plant, options, piece, lifted):
    plant(monkeypatch)
    with pytest.raises(RuntimeError, match=f"misstates the {piece}"):
        reference.solve(problem.replace(**options), lifted=lifted)


def test_no_fallback_hides_a_lift_by_kron(monkeypatch, problem):
    monkeypatch.setattr(_lift, "lifted_dictionary", lambda D, s: sparse.csc_array(sparse.kron(sparse.eye_array(s), D)))
    with pytest.raises(RuntimeError, match="misstates the residual"):
        reference.solve(problem, lifted=True)


@pytest.mark.parametrize("p", [1.001, 1000])
@pytest.mark.parametrize("size", [1e-50, 1e50])
def test_a_right_program_is_not_accused_at_extreme_sizes(size, p):
    problem = Problem(np.eye(3) / size, np.diag([3, 4, 5]) * size, blocks=1, groups=[0, 1, 1], p=p)
    assert reference.solve(problem).objective == pytest.approx(12 * size**2)
