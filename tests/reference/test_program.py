from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest

from bgsc import InputError, Problem, reference
from bgsc.reference._penalty import Penalty, p_norm
from bgsc.verification import certify

FORMS = [{}, {"lam": None}, {"lam": None, "max_residual": 1.0}]
PENALTIES = [
    (p, reconstructed, reconstructed ^ (p > 2)) for p in (1, 2, np.pi, np.inf) for reconstructed in (False, True)
]


@pytest.mark.parametrize("lifted", [False, True])
@pytest.mark.parametrize("reconstructed", [False, True])
@pytest.mark.parametrize("p", [1, 2, np.pi, np.inf])
@pytest.mark.parametrize("groups", ["all", [1, 2, 0, 1, 0]])
@pytest.mark.parametrize("form", FORMS)
def test_each_piece_has_the_paper_s_value(grouped, rng, form, groups, p, reconstructed, lifted):
    """Blocks 0, 1 and 3 are of one size, and one of them is excluded."""
    problem = grouped.replace(p=p, reconstructed=reconstructed, groups=groups, weights=[0.5, np.inf, 0, 3], **form)
    problem = problem.replace(D=problem.D * (np.arange(6) < 5)[:, None])  # so that X is out of its range
    pieces = reference.formulate(problem, lifted=lifted)
    for variable in pieces.coef.variables():
        variable.value = rng.normal(size=variable.shape)
    C = pieces.coef.value
    R = problem.X - problem.D @ C
    signals = [problem.groups == g for g in range(problem.groups.max() + 1)]
    parts = [C[problem.blocks == b] for b in range(4)]
    if reconstructed:
        parts = [problem.D[:, problem.blocks == b] @ parts[b] for b in range(4)]
    Omega = sum(w * np.linalg.norm(parts[b][:, g].ravel(), p) for b, w in [(0, 0.5), (3, 3)] for g in signals)
    fit = {"penalised": [], "exact": [-R], "bounded": [np.linalg.norm(R[:, g]) - 1 for g in signals]}[problem.form]

    np.testing.assert_allclose(pieces.residual.value, R, atol=1e-12)
    assert pieces.penalty.value == pytest.approx(Omega, rel=1e-12)
    assert pieces.objective.value == pytest.approx(Omega if form else np.vdot(R, R) / 2 + 1.5 * Omega, rel=1e-12)
    for constraint, expected in zip(pieces.constraints, [*fit, C[problem.blocks == 1]], strict=True):
        np.testing.assert_allclose(constraint.expr.value, expected, atol=1e-12)
        assert isinstance(constraint, cp.constraints.Equality if np.ndim(expected) else cp.constraints.Inequality)


@pytest.mark.parametrize("lifted", [False, True])
def test_one_signal_gives_vectors(small, lifted):
    pieces = reference.formulate(small, lifted=lifted)
    assert (pieces.coef.shape, pieces.residual.shape, pieces.constraints) == ((4,), (4,), [])


def test_a_problem_with_no_penalised_block_has_no_penalty(small):
    assert reference.formulate(small.replace(weights=[0, np.inf])).penalty.value == 0


def test_blocks_of_every_size_count(small):
    pieces = reference.formulate(small.replace(blocks=[0, 0, 1, 2], weights=[1, 0, 2], p=3))
    pieces.coef.variables()[0].value = np.array([[1], [-1], [5], [3]])
    assert pieces.penalty.value == pytest.approx(2 ** (1 / 3) + 6)


def test_formulate_is_direct_unless_asked(grouped):
    assert [variable.shape for variable in reference.formulate(grouped).coef.variables()] == [(9, 5)]
    assert [variable.shape for variable in reference.formulate(grouped, lifted=True).coef.variables()] == [(18,), (27,)]
    with pytest.raises(InputError, match=r"^lifted must be True or False"):
        reference.formulate(grouped, lifted="no")


def exponents(expression):
    own = [float(expression.p)] if isinstance(expression, cp.Pnorm) else []
    return own + [p for argument in expression.args for p in exponents(argument)]


@pytest.mark.parametrize(("approx", "error"), [(False, 0), (True, 1e-10)])
def test_a_fractional_p_is_kept(approx, error):
    """CVXPY's own default would make π 355/113."""
    penalty = Penalty(np.zeros(2, dtype=int), np.ones(1), np.pi, l1=np.zeros(2), ridge=np.zeros(2), approx=approx)
    Omega = penalty.lifted(1).expression(cp.Variable(2))
    assert exponents(Omega) == [pytest.approx(np.pi, rel=error, abs=0)]
    assert (exponents(Omega) != [np.pi]) == approx


@pytest.mark.parametrize("p", [1, 2, np.pi, np.inf])
def test_the_penalty_in_numpy(p):
    penalty = Penalty(np.array([2, 0, 1, 0]), np.array([0.5, np.inf, 0]), p, l1=np.zeros(4), ridge=np.zeros(4))
    C = np.array([[1, 1], [3, -4], [1, 1], [0, 2]])
    assert penalty.value(C) == pytest.approx(np.linalg.norm([3, 4, 2], p) / 2)
    D = np.arange(12).reshape(3, 4)
    assert replace(penalty, D=D).value(C) == pytest.approx(np.linalg.norm((D[:, 1::2] @ C[1::2]).ravel(), p) / 2)


@pytest.mark.parametrize("size", [1e-300, 1, 1e300])
def test_no_power_in_a_norm_overflows(size):
    M = size * np.array([[3, 0], [-4, 0]])
    assert p_norm(M, 2) / size == pytest.approx(5)
    assert p_norm(M, 2, axis=0) / size == pytest.approx([5, 0])
    assert p_norm(M, 1e6, axis=1) / size == pytest.approx([3, 4])
    assert p_norm(M[:0], 2) == 0


@pytest.mark.parametrize(("p", "reconstructed", "lifted"), PENALTIES)
@pytest.mark.parametrize("form", FORMS)
def test_the_plain_program_has_the_solver_s_optimum(grouped, form, p, reconstructed, lifted):
    problem = grouped.replace(p=p, reconstructed=reconstructed, weights=[1, 2, 0, np.inf], **form)
    pieces, solution = reference.formulate(problem, lifted=lifted), reference.solve(problem, lifted=lifted)
    value = cp.Problem(cp.Minimize(pieces.objective), pieces.constraints).solve(solver="CLARABEL")
    assert value == pytest.approx(solution.objective, rel=1e-6)
    np.testing.assert_allclose(pieces.residual.value, problem.X - problem.D @ pieces.coef.value, atol=1e-9)
    assert certify(problem, solution)


def test_adding_a_constraint(small):
    pieces = reference.formulate(small.replace(X=[3, -4, 0.3, 0.4]))
    cp.Problem(cp.Minimize(pieces.objective), [*pieces.constraints, pieces.coef >= 0]).solve()
    np.testing.assert_allclose(pieces.coef.value, [2, 0, 0, 0], atol=1e-4)


def test_the_lift_is_the_paper_s(grouped, rng):
    problem, s = grouped.replace(groups="all"), 5
    lift, C = reference.lift(problem), rng.normal(size=(9, s))
    np.testing.assert_array_equal(lift.D.toarray(), np.hstack([np.kron(np.eye(s), d[:, None]) for d in problem.D.T]))
    np.testing.assert_allclose(lift.x - lift.D @ lift.flatten(C), (problem.X - problem.D @ C).T.ravel())
    np.testing.assert_array_equal(lift.unflatten(lift.flatten(C)), C)
    np.testing.assert_array_equal(lift.flatten(C)[lift.blocks == 2], C[problem.blocks == 2].ravel())
    with pytest.raises(InputError, match="one group, but groups makes 2"):
        reference.lift(grouped)


def test_the_lift_of_one_signal_is_the_problem(small):
    lift = reference.lift(small)
    np.testing.assert_array_equal(lift.D.toarray(), small.D)
    assert lift.unflatten(lift.flatten([1, 2, 3, 4])).tolist() == [1, 2, 3, 4]
    with pytest.raises(InputError, match=r"^C must have shape \(4,\), one row per atom and one column per signal,"):
        lift.flatten([1, 2])
    with pytest.raises(InputError, match=r"^c must have shape \(4,\), one entry per column of D′,"):
        lift.unflatten([1, 2])


@pytest.mark.parametrize("call", [reference.solve, reference.formulate, reference.lift])
def test_too_large(call):
    with pytest.raises(InputError, match="limit is 20,000,000"):
        call(Problem(np.ones((300, 300)), np.ones((300, 300)), blocks=1, groups="all"))


def test_choosing_the_solver(grouped):
    assert reference.solve(grouped, solver="scs").objective == pytest.approx(reference.solve(grouped).objective)
    with pytest.raises(InputError, match="solver must be one of"):
        reference.solve(grouped, solver="nothing")
