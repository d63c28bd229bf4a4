import cvxpy as cp
import numpy as np
import pytest

from bgsc import ConvergenceError, InputError, Problem, reference
from bgsc.verification import certify

FORMS = [{}, {"lam": None}, {"lam": None, "max_residual": 1.0}]


@pytest.mark.parametrize("lifted", [False, True])
@pytest.mark.parametrize("reconstructed", [False, True])
@pytest.mark.parametrize("p", [1, 2, np.pi, np.inf])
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
    with pytest.raises(InputError, match="one group"):
        reference.lift(grouped)


@pytest.mark.parametrize("call", [reference.solve, reference.formulate, reference.lift])
def test_too_large(call):
    with pytest.raises(InputError, match="limit is 20,000,000"):
        call(Problem(np.ones((300, 300)), np.ones((300, 300)), blocks=1, groups="all"))


def test_choosing_the_solver(grouped):
    assert reference.solve(grouped, solver="scs").objective == pytest.approx(reference.solve(grouped).objective)
    with pytest.raises(InputError, match="solver must be one of"):
        reference.solve(grouped, solver="nothing")
    with pytest.raises(ConvergenceError, match="With SCIPY") as caught:  # It takes linear programs only.
        reference.solve(grouped, solver="SCIPY")
    assert caught.value.solution.gap > 1e-3
