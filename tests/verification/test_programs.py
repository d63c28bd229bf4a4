"""`certify_program`, and the ways in which CVXPY's rewriting or a loose bound could mislead a conic verdict."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
import regression_variants
from cvxpy.atoms.affine.wraps import nonneg_wrap, psd_wrap
from known_programs import PROGRAMS
from program_survey import SCALES, Case, outcomes
from scipy import optimize, special

from bgsc import InputError, Problem, reference
from bgsc.verification import Trace, certify, certify_program, plot_traces
from bgsc.verification._certificates._conic._judge import ConicJudge


def adding(objective=lambda C: 0, constraints=lambda C: []):
    def variant(problem, pieces):
        return cp.Problem(cp.Minimize(pieces.objective + objective(pieces.coef)), constraints(pieces.coef))

    return variant


def identity(x, lam=1, **terms):
    return Problem(np.eye(len(x)), x, blocks=1, lam=lam, **terms)


@pytest.mark.parametrize(("name", "scale"), [(name, SCALES[i % len(SCALES)]) for i, name in enumerate(PROGRAMS)])
def test_a_known_optimum_does_not_fail_and_a_worse_point_does(name, scale):
    (*accurate, worse) = outcomes(name, scale, distances=[1e-8])
    assert [description for _, verdict, description in accurate if verdict == "fail"] == []
    assert "pass" in [verdict for _, verdict, _ in accurate]
    assert worse[1] == "fail", worse[2]


@pytest.mark.parametrize("name", ["diet", "mean_and_variance", "nearest_semidefinite", "complex_lasso"])
def test_a_solved_program_is_left_as_it_was(name):
    program = Case(name, 1).program
    program.solve(solver=cp.CLARABEL)
    before = [variable.value.copy() for variable in program.variables()], program.value, program.status
    certificate = certify_program(program)
    assert (certificate.verdict, certificate.objective) == ("pass", pytest.approx(program.value))
    np.testing.assert_equal(
        ([variable.value for variable in program.variables()], program.value, program.status), before
    )


def test_a_solver_that_calls_a_wrong_answer_optimal():
    case = Case("ball", 1)
    case.program.solve(solver=cp.SCS, eps=1e-1)
    (x,) = case.values
    certificate = certify_program(case.program)
    assert (case.program.status, certificate.verdict) == ("optimal", "fail")
    np.testing.assert_allclose(certificate.better[x], case.best, atol=1e-4)


@pytest.mark.parametrize("objective", [lambda x: -cp.sum(cp.sqrt(x)) + cp.sum(x), lambda x: -cp.sum(cp.entr(x))])
def test_a_point_far_outside_the_domain_fails(objective):
    x = cp.Variable(2, value=[-0.5, 0.3])
    assert certify_program(cp.Problem(cp.Minimize(objective(x)))).verdict == "fail"


def test_a_point_just_outside_the_domain_of_a_constraint_passes():
    x = cp.Variable(2, value=[-1e-12, 1])
    program = cp.Problem(cp.Minimize(x[0] + x[1]), [x[1] >= 1 + cp.power(x[0], 1.5)])
    assert certify_program(program)
    x.value = [-0.1, 1]
    assert certify_program(program).verdict == "fail"


def test_a_small_row_is_not_hidden_by_a_large_one():
    x = cp.Variable(2, value=[1e9, 1.5])
    assert certify_program(cp.Problem(cp.Maximize(x[0] + x[1]), [x <= [1e9, 1]])).verdict == "fail"


def test_an_exact_fit_is_not_failed_by_its_rounding(rng):
    A, x = rng.normal(size=(3, 3)), cp.Variable(3)
    x.value = np.linalg.solve(A, np.ones(3))
    assert certify_program(cp.Problem(cp.Minimize(cp.norm(A @ x - 1)))).verdict != "fail"


def test_a_feasibility_problem():
    x = cp.Variable(2, value=[0.3, 0.7])
    program = cp.Problem(cp.Minimize(0), [cp.sum(x) == 1, x >= 0])
    assert certify_program(program)
    x.value = [0.3, 0.8]
    assert certify_program(program).verdict == "fail"


def test_the_optimum_is_found_once_but_again_when_a_number_changes(monkeypatch):
    made, original = [], ConicJudge.__init__
    monkeypatch.setattr(ConicJudge, "__init__", lambda *arguments: made.append(1) or original(*arguments))
    x, target = cp.Variable(value=1), cp.Parameter(value=1)
    program = cp.Problem(cp.Minimize(cp.abs(x - target) + 1))
    assert (bool(certify_program(program)), bool(certify_program(program)), len(made)) == (True, True, 1)
    target.value = 2
    assert certify_program(program).verdict == "fail"

    problem, cap = identity([3, 4]), np.array([1.0, 1])
    variant = adding(constraints=lambda C: [cap >= C])
    made.clear()
    assert [certify(problem, C, variant=variant).verdict for C in ([1, 1], [1, 0])] == ["pass", "fail"]
    assert len(made) == 1
    cap[1] = 2
    assert certify(problem, [1, 1], variant=variant).verdict == "fail"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda x: "minimise", "must be a cvxpy.Problem"),
        (lambda x: cp.Problem(cp.Minimize(1)), "no variables"),
        (lambda x: cp.Problem(cp.Minimize(cp.abs(x + cp.Variable(name="y")))), "y has no value"),
        (lambda x: cp.Problem(cp.Maximize(cp.abs(x))), "objective is not concave"),
        (lambda x: cp.Problem(cp.Minimize(x), [x == cp.Variable(boolean=True)]), "integer or boolean"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(InputError, match=message):
        certify_program(make(cp.Variable(value=1)))


def test_a_quad_form_of_very_different_sizes():
    problem, variant = identity([0, 10]), adding(constraints=lambda C: [cp.quad_form(C, np.diag([1e10, 1])) <= 1])
    np.testing.assert_allclose(reference.solve(problem, variant=variant).coef, [0, 1], atol=1e-7)
    assert [certify(problem, C, variant=variant).verdict for C in ([0, 1], [0, 9])] == ["pass", "fail"]


def test_a_rewriting_that_drops_a_pivot_gives_no_verdict():
    """No scaling of the variables mends this matrix, whose weak direction is (1, −1)."""
    P = np.array([[1, 1], [1, 1]]) * 1e11 + np.eye(2)
    problem, variant = identity([10, -10]), adding(constraints=lambda C: [cp.quad_form(C, P) <= 2])
    for C in ([1, -1], [9, -9]):
        certificate = certify(problem, C, variant=variant)
        assert certificate.verdict == "undecided"
        assert "constraint 1" in certificate.reason
        assert "QuadForm" in certificate.reason
    with pytest.raises(InputError, match="rewriting changes constraint 1"):
        reference.solve(problem, variant=variant)


def test_a_false_claim_of_a_sign_gives_no_verdict():
    x = cp.Variable(value=2.0)
    certificate = certify_program(cp.Problem(cp.Minimize(cp.square(nonneg_wrap(cp.abs(x) - 3)) + 1)))
    assert certificate.verdict == "undecided"
    assert "rewriting changes the objective" in certificate.reason


@pytest.mark.parametrize(
    "variant",
    [
        adding(constraints=lambda C: [cp.FiniteSet(C, [0, 5])]),
        adding(lambda C: cp.quad_form(C, psd_wrap(np.diag([1, -2]))), lambda C: [cp.abs(C) <= 10]),
        adding(lambda C: cp.quad_form(C, psd_wrap(-2 * np.eye(2))), lambda C: [cp.abs(C) <= 10]),
        adding(lambda C: cp.quad_form(C, 1e-14 * np.array([[1, 2], [2, 1]])), lambda C: [cp.abs(C) <= 10]),
    ],
)
def test_what_is_not_convex_is_refused(variant):
    with pytest.raises(InputError, match="not convex"):
        certify(identity([0, 1]), [0, 0], variant=variant)
    with pytest.raises(InputError, match="not convex"):
        reference.solve(identity([0, 1]), variant=variant)


@pytest.mark.parametrize(
    ("x", "constraint", "answer"),
    [(1, lambda C: cp.sum(cp.log(C)) >= 0, 1 - 1e-12), (9, lambda C: cp.pos(C - 5) <= 0, 5 + 1e-12)],
)
def test_a_constraint_whose_sides_are_zero(x, constraint, answer):
    problem, variant = identity(np.full(4, x), lam=0.5), adding(constraints=lambda C: [constraint(C)])
    assert certify(problem, np.full(4, answer), variant=variant).verdict != "fail"
    assert certify(problem, np.full(4, x - 0.5), variant=variant).verdict == "fail"


@pytest.mark.parametrize("error", [1e-12, 1e-10, 1e-9, 1e-8])
def test_an_answer_just_outside_a_constraint_on_other_variables(error):
    def variant(problem, pieces):
        u = cp.Variable(2)
        return cp.Problem(cp.Minimize(2 * u[1] - u[0]), [u == pieces.coef, cp.exp(u[0]) <= u[1]])

    assert certify(identity([1, 1]), [np.log(0.5) + error, 0.5], variant=variant)


@pytest.mark.parametrize("k", [1e-4, 1, 1e4, 1e8])
def test_the_intercept_has_units_of_its_own(k):
    def variant(problem, pieces):
        return cp.Problem(cp.Minimize(pieces.objective), [pieces.intercept >= 0])

    problem = Problem([[k], [-k]], [-1, -5], blocks=1, lam=k, intercept=True)
    answer = replace(reference.solve(problem), coef=np.array([1.5 / k]))
    assert certify(problem, replace(answer, intercept=-1e-9), variant=variant)
    assert certify(problem, replace(answer, intercept=-1e-3), variant=variant).verdict == "fail"


def test_an_offset_buys_no_residual():
    problem = Problem([[1], [-1]], 1e7 + np.array([1, -1]), blocks=1, max_residual=0.1, intercept=True)
    right = reference.solve(problem, variant=regression_variants.unchanged)
    verdicts = [
        certify(
            problem, replace(right, intercept=right.intercept + more), variant=regression_variants.unchanged
        ).verdict
        for more in (0, 9)
    ]
    assert verdicts == ["pass", "fail"]


def test_an_approximate_atom_is_named():
    margins = np.array([1, 2, -0.5])
    best = optimize.minimize_scalar(lambda c: -special.log_ndtr(margins * c).sum()).x

    def probit(problem, pieces):
        return cp.Problem(cp.Minimize(-cp.sum(cp.log_normcdf(margins * pieces.coef[0]))))

    assert "log_normcdf" in certify(identity([1]), [best], variant=probit).caveats[0]
    x = cp.Variable(2, value=[1, 1])
    for objective, name in [
        (cp.sum(cp.loggamma(x)), "loggamma"),
        (cp.pnorm(x - 3, np.pi) + cp.sum_squares(x), "pnorm"),
    ]:
        assert name in certify_program(cp.Problem(cp.Minimize(objective))).caveats[0]


def test_a_variable_of_the_variant_with_two_attributes():
    def variant(problem, pieces):
        M = cp.Variable((2, 2), nonneg=True, symmetric=True)
        return cp.Problem(cp.Minimize(pieces.objective), [M[0] == pieces.coef])

    assert [certify(identity([3, -4]), C, variant=variant).verdict for C in ([2, 0], [2, -3])] == ["pass", "fail"]


def test_the_solved_program_has_the_variants_own_variables_and_multipliers():
    def robust(problem, pieces):
        outliers = cp.Variable(4, name="outliers")
        objective = cp.sum_squares(pieces.residual - outliers) / 2 + pieces.penalty * 1e3 + 2e3 * cp.norm1(outliers)
        return cp.Problem(cp.Minimize(objective), [pieces.coef <= 3e3, pieces.coef[3] == 0])

    solution = reference.solve(identity(1e3 * np.array([50, 5, 2, 1.5])), variant=robust)
    program = solution.program
    assert (program.status, program.value) == ("optimal", pytest.approx(solution.objective))
    np.testing.assert_allclose(program.var_dict["outliers"].value, [45e3, 0, 0, 0], atol=0.5)
    np.testing.assert_allclose(program.constraints[0].dual_value, [1e3, 1e3, 0, 0], atol=0.5)
    assert 500 <= program.constraints[1].dual_value <= 2500  # The residual is 1,500, and |c| has slopes up to 1,000.
    assert certify_program(program)
    assert reference.solve(identity([1])).program is None


def test_the_multiplier_of_a_rotated_cone():
    solution = reference.solve(identity([5]), variant=adding(constraints=lambda C: [cp.sum_squares(C) <= 4]))
    assert solution.program.constraints[0].dual_value == pytest.approx(0.5, rel=1e-4)


@pytest.mark.parametrize("seed", range(12))
def test_a_regression_with_unscaled_columns_and_offsets(seed):
    assert regression_variants.outcome(seed) == "right"


@pytest.mark.parametrize("X", [[3, 4], [[3], [4]], [3j, 4]])
def test_a_trace_needs_no_cone_program(X, monkeypatch):
    monkeypatch.delattr(ConicJudge, "certify")
    trace = Trace(identity(X), variant=adding(lambda C: cp.sum(cp.abs(C))))
    trace(np.array(X) / 2)
    trace(np.zeros(np.shape(X)))
    assert trace.objectives.tolist() == [25 / 8 + 7, 12.5]
    (axes,) = plot_traces({"halving": trace}, against="iterations").axes
    assert (axes.get_xlabel(), axes.lines[0].get_xdata().tolist()) == ("iterations", [1, 2])


def verdict_at(values, objective, constraints):
    x = cp.Variable(len(values), value=values)
    return certify_program(cp.Problem(cp.Minimize(objective(x)), constraints(x))).verdict


@pytest.mark.parametrize(
    ("values", "objective", "constraints", "verdict"),
    [
        ([500, 1], lambda x: 0, lambda x: [x[1] >= x[0] + 1, cp.inv_pos(x) <= 1], "fail"),
        ([5, 5], lambda x: 0, lambda x: [x[1] >= x[0] + 1, x >= 0, x <= 1e7], "fail"),
        ([5, 5], lambda x: 0, lambda x: [x[0] ** 2 <= x[1], cp.inv_pos(x) <= 1], "undecided"),
        ([1, 5, 3], lambda x: x[0] + 1e-9 * x[1], lambda x: [x[0] >= 1, x[1] >= 0, x[2] == x[1]], "undecided"),
        ([1, -0.5], lambda x: x[0] + 1e-7 * x[1], lambda x: [x[0] >= 1, x[1] >= 0], "undecided"),
    ],
)
def test_a_far_optimum_or_a_tiny_cost_excuses_no_violation(values, objective, constraints, verdict):
    assert verdict_at(values, objective, constraints) in (verdict, "fail")


@pytest.mark.parametrize("error", [0, 1e-16, 1e-12, -1e-9])
def test_inequalities_that_leave_no_interior(error):
    def capacities(x):
        return [x >= 0, x <= [0, 5, 5], cp.sum(x) == 3]

    assert verdict_at([error, 1.5, 1.5], cp.sum_squares, capacities) == "pass"
    assert verdict_at([error, 1.4, 1.6], cp.sum_squares, capacities) == "fail"
    verdicts = [
        verdict_at(x, lambda x: cp.sum_squares(x - 1), lambda x: [cp.sum(x) == 1, cp.norm1(x) <= 1])
        for x in ([0.5 + error, 0.5], [0.4 + error, 0.6])
    ]
    assert verdicts[0] in (["pass", "undecided"] if error else ["pass"])
    assert verdicts[1] == "fail"


def test_a_solvers_answer_just_outside_a_domain(rng):
    q = rng.uniform(size=30) * (np.arange(30) >= 5)
    x = cp.Variable(30)
    program = cp.Problem(
        cp.Minimize(cp.sum(cp.kl_div(q / q.sum(), x))), [cp.sum(x) == 1, rng.normal(size=30) @ x == 0.1]
    )
    with np.errstate(all="ignore"):
        program.solve(solver=cp.CLARABEL)
    x.value = np.where(q > 0, x.value, np.where(x.value < 1e-6, -1e-10, x.value))
    assert certify_program(program).verdict != "fail"


def test_the_curvature_of_an_indicator_counts():
    with pytest.raises(InputError, match="not convex"):
        verdict_at([1], lambda x: x[0] - cp.transforms.indicator([x >= 1]), lambda x: [])
