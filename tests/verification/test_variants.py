"""The reference and the verdicts on variants whose answers can be worked out on paper."""

import cvxpy as cp
import numpy as np
import pytest
import variant_soundness
from variant_soundness import unchanged

from bgsc import ConvergenceError, InfeasibleError, InputError, Problem, fast, reference
from bgsc.verification import certify

PAIR = Problem(np.eye(4), [3, -4, 0.3, 0.4], blocks=2, lam=1)
RNG = np.random.default_rng(0)
WIDE = Problem(RNG.normal(size=(8, 18)), RNG.normal(size=(8, 4)), blocks=3, groups=[0, 1, 1, 0], lam=3)


def subject_to(constraints):
    return lambda problem, pieces: cp.Problem(
        cp.Minimize(pieces.objective), [*pieces.constraints, *constraints(pieces.coef)]
    )


def minimising(objective):
    return lambda problem, pieces: cp.Problem(cp.Minimize(objective(pieces)), pieces.constraints)


def fit(pieces):
    return cp.sum_squares(pieces.residual) / 2


def in_a_line(problem, pieces):
    t = cp.Variable()
    return cp.Problem(cp.Minimize(fit(pieces)), [pieces.coef == t * np.array([1, 1 / 3, 0, 0])])


def with_a_constant(problem, pieces):
    return cp.Problem(cp.Minimize(cp.sum_squares(pieces.residual - cp.Variable()) / 2 + 100 * pieces.penalty))


def in_a_power_cone(problem, pieces):
    c = pieces.coef
    cone = cp.PowConeND(c[:3, None], cp.Constant([1.0]), np.full((3, 1), 1 / 3))
    return cp.Problem(cp.Minimize(cp.sum(c[:3]) + cp.abs(c[3])), [cone])


nonnegative = subject_to(lambda c: [c >= 0])
softmax = np.exp(PAIR.X) / np.exp(PAIR.X).sum()
KNOWN = {
    "linear": (nonnegative, [2, 0, 0, 0]),
    "active at both bounds": (subject_to(lambda c: [c >= 0, c <= 1]), [1, 0, 0, 0]),
    "an infinite bound": (subject_to(lambda c: [c <= np.array([np.inf, np.inf, 1, 1])]), [2.4, -3.2, 0, 0]),
    "second-order": (subject_to(lambda c: [cp.norm(c) <= 1]), [0.6, -0.8, 0, 0]),
    "rotated": (subject_to(lambda c: [cp.sum_squares(c) <= 4]), [1.2, -1.6, 0, 0]),
    "a cone as such": (subject_to(lambda c: [cp.SOC(cp.Constant(1), c)]), [0.6, -0.8, 0, 0]),
    "exponential": (
        lambda problem, pieces: cp.Problem(
            cp.Minimize(-cp.sum(cp.entr(pieces.coef)) - problem.X @ pieces.coef), [cp.sum(pieces.coef) == 1]
        ),
        softmax,
    ),
    "power": (
        minimising(lambda f: fit(f) + cp.sum(cp.power(cp.abs(f.coef), 3, approx=False)) / 3),
        np.sign(PAIR.X) * (np.sqrt(1 + 4 * np.abs(PAIR.X)) - 1) / 2,
    ),
    "power, with three factors": (in_a_power_cone, [1, 1, 1, 0]),
    "semidefinite": (
        minimising(lambda f: fit(f) + cp.normNuc(cp.diag(f.coef))),
        [2, -3, 0, 0],
    ),
    "a semidefinite constraint": (subject_to(lambda c: [cp.diag(c) >> 0]), [2, 0, 0, 0]),
    "a variable of its own": (with_a_constant, [0, 0, 0, 0]),
    "a variable that restricts it": (in_a_line, [1.5, 0.5, 0, 0]),
    "a term of weight zero": (minimising(lambda f: f.objective + 0 * cp.norm(f.coef)), [2.4, -3.2, 0, 0]),
    "a negative optimum": (minimising(lambda f: f.objective - 100), [2.4, -3.2, 0, 0]),
    "a parameter": (minimising(lambda f: fit(f) + cp.Parameter(nonneg=True, value=2) * f.penalty), [1.8, -2.4, 0, 0]),
}


@pytest.mark.parametrize("name", KNOWN)
def test_a_known_answer_is_found_and_passes_and_another_fails(name):
    variant, answer = KNOWN[name]
    solution = reference.solve(PAIR, variant=variant)
    assert solution.gap <= 1e-8
    np.testing.assert_allclose(solution.coef, answer, atol=1e-4)

    right = certify(PAIR, answer, variant=variant)
    assert (right.verdict, right.evidence) == ("pass", "conic")
    assert right.objective == pytest.approx(solution.objective, rel=2e-7)

    wrong = certify(PAIR, np.add(answer, [0.3, 0.1, 0, 0]), variant=variant)
    assert wrong.verdict == "fail"
    assert certify(PAIR, wrong.better, variant=variant, tol=1e-5)


@pytest.mark.parametrize("scale", [1e-30, 1e-4, 1e4, 1e30])
@pytest.mark.parametrize("lifted", [False, True])
def test_the_unchanged_problem_has_the_fast_solvers_blocks_at_any_scale(scale, lifted):
    problem = WIDE.replace(X=scale * WIDE.X, lam=scale * WIDE.lam)
    solution = reference.solve(problem, variant=unchanged, lifted=lifted)
    truth = fast.solve(problem, tol=1e-10)
    assert solution.objective == pytest.approx(truth.objective, rel=1e-8, abs=0)
    np.testing.assert_allclose(solution.coef / scale, truth.coef / scale, atol=1e-4)
    assert not truth.active_blocks.all()
    np.testing.assert_array_equal(solution.active_blocks, truth.active_blocks)
    np.testing.assert_array_equal(solution.coef == 0, truth.coef == 0)


@pytest.mark.parametrize(("excess", "verdict"), [(0.8e-6, "pass"), (1.2e-6, "fail")])
def test_the_verdict_turns_at_tol(excess, verdict):
    # With c = (2 + h, 0, 0, 0) the objective is 10.625 + h²/2.
    assert certify(PAIR, [2 + np.sqrt(2 * 10.625 * excess), 0, 0, 0], variant=nonnegative).verdict == verdict


def test_a_broken_constraint_fails_even_with_a_lower_objective():
    certificate = certify(PAIR, [2.4, -3.2, 0, 0], variant=nonnegative)
    assert (certificate.verdict, certificate.caveats) == ("fail", ())
    assert "constraint" in certificate.reason
    assert certificate.better.min() >= 0


def test_a_tiny_excess_passes_but_cannot_pay_for_a_worse_objective():
    assert certify(PAIR, [2, -1e-12, 0, 0], variant=nonnegative)
    steep = PAIR.replace(X=[3, -400, 0, 0])

    def variant(problem, pieces):
        return cp.Problem(cp.Minimize(pieces.objective - 80000), [pieces.coef >= 0])

    # The excess of 1e-6 saves 4e-4, which is what the first entry wastes. The optimum is 2.5.
    assert not certify(steep, [2 + np.sqrt(8e-4), -1e-6, 0, 0], variant=variant)


def test_nearly_feasible_is_not_enough():
    problem = Problem(np.diag([1, 1e-9]), [1, 1e-9], blocks=1)
    assert not certify(problem, [1, 0], variant=nonnegative)
    assert certify(problem, [1, 1], variant=nonnegative)
    np.testing.assert_allclose(reference.solve(problem, variant=nonnegative).coef, [1, 1], rtol=1e-7)


@pytest.mark.parametrize("junk", [1e3, 1e9, 1e17])
def test_a_huge_entry_in_a_direction_that_is_almost_free_fails(junk):
    problem = Problem([[1, 1, 0], [0, 0, 1]], [2, 3], blocks=1, lam=1, weights=[0, 0.01 / junk, 1])
    assert certify(problem, [2, 0, 2], variant=unchanged)
    assert certify(problem, [2 - junk, junk, 2], variant=unchanged).verdict == "fail"


def test_cancellation_does_not_convict_a_right_answer():
    problem = Problem([[1, 1, 1, 0], [0, 0, 0, 1]], [1, 2], blocks=1, weights=[0, 0, 0, 1])
    assert certify(problem, [1e17, 1, -1e17, 2], variant=unchanged).verdict != "fail"
    assert certify(problem, [1e17, 0, -1e17, 2], variant=unchanged).verdict == "fail"


def test_an_optimum_that_is_almost_free_to_run_away_is_not_cut_short():
    """A small dual residual hides a gain of 0.5 at a distance of 1e9."""
    problem = Problem([[1, 1], [0, 1e-9]], [1, 1], blocks=1, lam=1, weights=[0, 0])
    assert not certify(problem, [1, 0], variant=minimising(lambda f: f.objective + 1))


def test_an_excluded_block_is_exactly_zero():
    problem = PAIR.replace(X=[3, -4, 5, 5], weights=[1, np.inf])
    solution = reference.solve(problem, variant=nonnegative)
    assert solution.active_blocks.ravel().tolist() == [True, False]
    assert certify(problem, solution, variant=nonnegative)
    assert certify(problem, [2, 0, 1e-12, 0], variant=nonnegative).verdict == "fail"


@pytest.mark.parametrize("changes", [{"X": np.zeros(4)}, {"lam": 50}, {"lam": None, "max_residual": 9}])
def test_a_zero_answer(changes):
    problem = PAIR.replace(**changes)
    solution = reference.solve(problem, variant=nonnegative)
    assert not solution.coef.any()
    assert not solution.active_blocks.any()
    assert certify(problem, solution, variant=nonnegative)
    assert certify(problem, [0.1, 0, 0, 0], variant=nonnegative).verdict == "fail"


@pytest.mark.parametrize("weights", [[0, 0], [0, np.inf]])
def test_a_zero_signal_allows_no_residual(weights):
    problem = Problem([[1, 2]], [0], blocks=1, weights=weights)
    assert certify(problem, [0, 0], variant=unchanged)
    assert not certify(problem, [1e-12, 0], variant=unchanged)


def test_a_tall_exact_problem_is_judged_in_the_range_of_its_dictionary():
    D = WIDE.D[:, :3]
    problem = Problem(D, D @ [1, 2, 3], blocks=1)
    certificate = certify(problem, [1, 2, 3], variant=nonnegative)
    assert certificate
    assert "range of D" in certificate.caveats[0]
    with pytest.raises(InfeasibleError):
        reference.solve(problem.replace(X=np.ones(8)), variant=nonnegative)


def test_repeated_free_atoms_pass_with_a_caveat():
    problem = Problem(WIDE.D[:, [0, 0, 1, 2]], WIDE.X[:, 0], blocks=1, lam=0.1, weights=[0, 0, 1, 1])
    certificate = certify(problem, fast.solve(problem), variant=unchanged)
    assert certificate
    assert any("follow from the others" in caveat for caveat in certificate.caveats)


def test_a_variant_with_no_optimum():
    infeasible = subject_to(lambda c: [c >= 1, cp.sum(c) <= 1])
    with pytest.raises(InfeasibleError, match="variant is infeasible"):
        reference.solve(PAIR, variant=infeasible)
    assert certify(PAIR, np.ones(4), variant=infeasible).verdict == "fail"

    unbounded = minimising(lambda f: f.penalty - 5 * cp.sum(f.coef))
    with pytest.raises(InputError, match="unbounded"):
        reference.solve(PAIR, variant=unbounded)
    assert not certify(PAIR, np.ones(4), variant=unbounded)


def test_a_tolerance_out_of_reach_raises():
    with pytest.raises(ConvergenceError, match="tol=1e-17") as raised:
        reference.solve(WIDE, variant=nonnegative, tol=1e-17)
    assert certify(WIDE, raised.value.solution, variant=nonnegative)


@pytest.mark.parametrize(
    ("variant", "message"),
    [
        ("smooth", "must be a function"),
        (lambda problem, pieces: 1 / 0, "raised ZeroDivisionError"),
        (lambda problem, pieces: pieces.objective, "must return a cvxpy.Problem"),
        (lambda problem, pieces: cp.Problem(cp.Maximize(-pieces.objective)), "maximises"),
        (minimising(lambda f: cp.norm(cp.Variable(4))), "ignores pieces.coef"),
        (minimising(lambda f: -f.penalty), "objective is not convex"),
        (subject_to(lambda c: [c >= 0, cp.norm(c) >= 1]), "constraint 2 is not convex"),
        (subject_to(lambda c: [c == cp.Variable(4, integer=True)]), "integer"),
        (minimising(lambda f: f.objective + cp.Parameter(nonneg=True) * f.penalty), "has no value"),
        (subject_to(lambda c: [c >= np.nan]), "NaN"),
    ],
)
def test_a_faulty_variant_is_told_why(variant, message):
    with pytest.raises(InputError, match=message):
        reference.solve(PAIR, variant=variant)
    with pytest.raises(InputError, match=message):
        certify(PAIR, np.zeros(4), variant=variant)


@pytest.mark.parametrize("name", ["linear", "rotated", "exponential", "power", "semidefinite"])
def test_another_solver(name):
    variant, answer = KNOWN[name]
    np.testing.assert_allclose(reference.solve(PAIR, variant=variant, solver="SCS").coef, answer, atol=1e-4)


def test_a_solver_that_does_not_take_the_cones():
    linear = Problem([[1, 2, -4]], [2], blocks=1, p=1)
    np.testing.assert_allclose(reference.solve(linear, variant=nonnegative, solver="HIGHS").coef, [0, 1, 0], atol=1e-9)
    with pytest.raises(InputError, match="does not take the cones"):
        reference.solve(PAIR, variant=nonnegative, solver="OSQP")


@pytest.mark.parametrize("kind", variant_soundness.hostile.KINDS)
def test_the_built_in_problems_never_contradict_prove(kind):
    counts, faults = variant_soundness.survey(kind, [3, 4])
    assert not faults
    assert counts["pass"] + counts["fail"]


def test_a_needed_equation_is_not_taken_for_a_dependent_one():
    """At a tiny λ, that once gave a lower bound of 4e19, and passed two wrong answers with a caveat."""
    counts, _ = variant_soundness.compare("tiny_lam", 3)
    assert not counts["contradicts, with a caveat"]
