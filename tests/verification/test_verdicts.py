"""An input of each kind that has fooled floating point, with its right verdict."""

import numpy as np
import pytest
from sklearn.datasets import load_wine

from bgsc import ConvergenceError, IllPosedWarning, InfeasibleError, Problem, Solution, fast, reference
from bgsc.verification import certify, prove
from bgsc.verification._certificates import _certificate as said
from bgsc.verification._certificates import _exact

SOLVERS = pytest.mark.parametrize("solve", [fast.solve, reference.solve], ids=["fast", "reference"])
YEAR = 2000 + np.arange(5000) % 21
STEPS = np.array([[1, 0, 0], [0, 1, 2]])
TWINS = np.hstack([np.repeat([[1], [0]], 2, axis=1), np.repeat([[0], [1]], 998, axis=1)])


def single(D):
    return np.array(D, dtype=np.float32)


# Each has a problem, its optimum, and wrong answers.
KINDS = {
    "a large offset": (
        Problem(np.eye(2), [1e8, 1], blocks=1, weights=[0, 1], lam=0.1),
        [1e8, 0.9],
        [[1e8, 0], [1e8, -0.9]],
    ),
    "a large offset, exact": (Problem(STEPS, [1e15, 1], blocks=1, weights=[0, 1, 1]), [1e15, 0, 0.5], [[1e15, 1, 0]]),
    "a tiny objective": (Problem(STEPS, [1, 1], blocks=1, weights=[0, 1, 1], lam=1e-17), [1, 0, 0.5], [[1, 11, -5]]),
    "tall float32": (
        Problem(single(np.vander(YEAR, 2, increasing=True)), (YEAR - 2010) / 2, blocks=2, weights=[0], lam=1),
        [-1005, 0.5],
        [[0, 0], [-1005, 0.5000001]],
    ),
    "atoms of very different sizes": (
        Problem(single(np.diag([1, 2e-7])), [1, 1], blocks=2, p=1, lam=1e-8),
        [1 - 1e-8, 4.75e6],
        [[1 - 1e-8, 0]],
    ),
    "junk in a weak direction": (
        Problem(single(np.diag([1, 1e-7])), [1, 0], blocks=2, reconstructed=True),
        [1, 0],
        [[1, 1e9]],
    ),
    "a witness that is not feasible": (
        Problem([[1, 1], [1, 1 + 2**-38]], [1, 1 - 2**-38], blocks=1),
        [2, -1],
        [[3, -2]],
    ),
    "a dual that underflows": (Problem([[1e-16]], [1], blocks=1, lam=1e-17), [9e15], [[0]]),
    "junk in a null space": (Problem([[1, 1]], [1], blocks=1, weights=[0, 0], lam=1), [0.5, 0.5], [[1e17, -1e17]]),
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_optimum_passes_and_the_others_fail(kind):
    problem, optimum, others = KINDS[kind]
    for coef, verdict in [(optimum, "pass"), *((other, "fail") for other in others)]:
        assert prove(problem, coef).verdict == verdict
        for dual in (None, np.full(problem.X.shape, 1e-308)):
            certificate = certify(problem, coef, dual=dual)
            assert (certificate.verdict, certificate.caveats) == (verdict, ())


@SOLVERS
@pytest.mark.parametrize("kind", KINDS)
def test_the_solvers_find_it(solve, kind):
    problem, optimum, _ = KINDS[kind]
    solution = solve(problem)
    np.testing.assert_allclose(solution.coef, optimum, rtol=1e-4, atol=1e-6)
    assert certify(problem, solution)


@SOLVERS
@pytest.mark.parametrize("offset", [1e8, 1e11])
def test_a_regression_with_an_offset_needs_no_exact_arithmetic(solve, rng, offset):
    D = np.column_stack([np.ones(300), rng.normal(size=(300, 10))])
    x = D[:, 1:4] @ [1, 2, 3] + rng.normal(size=300)
    problem = Problem(D, x + offset, blocks=1, weights=[0] + [1] * 10, lam=5)
    coef = solve(problem).coef
    right, wrong = certify(problem, coef), certify(problem, coef * np.append(1, np.full(10, 1.001)))
    assert (right.verdict, right.evidence, right.caveats) == ("pass", "floating", ())
    assert (wrong.verdict, wrong.evidence, wrong.caveats) == ("fail", "floating", ())
    assert right.objective == pytest.approx(solve(problem.replace(X=x)).objective, rel=1e-5)


@pytest.mark.parametrize(("offset", "lam"), [(1e9, 5), (0, 1e-14)], ids=["a column of timestamps", "a tiny lambda"])
def test_a_dual_constraint_near_the_rounding_of_the_residual(rng, offset, lam):
    D = np.column_stack([np.ones(300), offset + rng.normal(size=300), rng.normal(size=(300, 9))])
    problem = Problem(D, D[:, 1] - offset + rng.normal(size=300), blocks=1, weights=[0] + [1] * 10, lam=lam)
    certificate = certify(problem, fast.solve(problem).coef)
    assert (certificate.verdict, certificate.evidence, certificate.caveats) == ("pass", "floating", ())


@SOLVERS
def test_an_offset_does_not_hide_that_nothing_is_feasible(solve):
    with pytest.raises(InfeasibleError, match="residual is 2"):
        solve(Problem(np.eye(3, 2), [1e12, 1, 2], blocks=1, weights=[0, 1], max_residual=1))


@SOLVERS
def test_coefficients_too_large_to_fit_once_rounded(solve, rng):
    U, _, Vt = np.linalg.svd(rng.normal(size=(5, 5)))
    with pytest.raises(ConvergenceError):
        solve(Problem(U * [1, 1, 1, 1, 1e-12] @ Vt, rng.normal(size=5), blocks=1))


def test_unpenalised_blocks_that_are_nearly_dependent():
    problem = Problem(single([[1, 1], [0, 1e-7]]), [0, 1], blocks=1, weights=[0, 0], lam=1)
    cut = certify(problem, [0, 0])
    assert (cut.verdict, cut.caveats) == ("pass", (said.BLOCK_TRUNCATED,))
    assert prove(problem, [0, 0]).verdict == "fail"
    # It is as good on the cut problem, but does not fit with the user's own D.
    junk = certify(problem, [1e7, -1e7])
    assert (junk.verdict, junk.caveats) == ("fail", ())


def test_an_answer_that_is_right_as_given_passes_whatever_the_cut():
    problem = Problem([[1, 1], [0, 2**-52]], [1, 5 * 2**-52], blocks=1)
    assert (prove(problem, [-4, 5]).verdict, prove(problem, [1, 0]).verdict) == ("pass", "undecided")
    right, cut = certify(problem, [-4, 5]), certify(problem, [1, 0])
    assert (right.verdict, right.evidence, right.caveats) == ("pass", "exact", ())
    assert said.RANGE_TRUNCATED in cut.caveats


def test_a_nearly_feasible_answer_with_the_right_objective_by_chance():
    problem = Problem([[1, 1], [0, 2**-30]], [1, 5 * 2**-30], blocks=1)
    assert (certify(problem, [-4, 5]).verdict, certify(problem, [5, -4]).verdict) == ("pass", "undecided")


def test_cancellation():
    problem = Problem(TWINS, [1, 1], blocks=1, weights=[0, 0] + [1] * 998)
    assert certify(problem, np.pad([3e9 + 1.001, -3e9, 1], (0, 997))).verdict == "fail"
    assert certify(problem, np.pad([3e9 + 1, -3e9, 1], (0, 997))).verdict == "pass"


def test_an_objective_that_underflows(monkeypatch):
    problem = Problem([[1, 2]], [1e-30], blocks=1, lam=1e-300)
    verdicts = [certify(problem, coef) for coef in ([1e-30, 0], [0, 5e-31])]
    assert [(one.verdict, one.evidence) for one in verdicts] == [("fail", "exact"), ("pass", "exact")]
    monkeypatch.setattr(_exact, "is_small", lambda problem: False)
    assert certify(problem, [1e-30, 0]).verdict == "undecided"


@SOLVERS
def test_no_clear_rank(solve):
    grid = np.linspace(0, 1, 100)
    D = np.exp(-(((grid[:, None] - grid) / 0.05) ** 2) / 2)
    D /= np.linalg.norm(D, axis=0)
    problem = Problem(D, D[:, 20] + D[:, 60] - D[:, 61], blocks=4)

    def best():
        try:
            return solve(problem)
        except ConvergenceError as error:
            return error.solution

    with pytest.warns(IllPosedWarning, match="max_residual"):
        solution = best()
    certificate = certify(problem, solution)
    assert certificate.verdict != "fail"
    assert certificate.caveats


def test_a_verdict_must_hold_for_nearby_cuts():
    """The second singular value is just under the threshold."""
    problem = Problem(single([[1, 1, 1], [0, 4e-7, 0], [0, 0, 1]]), [0, 1, 0], blocks=1, weights=[0, 0, 1], lam=1)
    assert "ill-posed" in certify(problem, [0, 0, 0]).reason
    assert certify(problem, [5, 0, 5]).verdict == "fail"


def test_a_signal_just_outside_the_range(rng):
    D, c = rng.normal(size=(8, 3)), rng.normal(size=3)
    problem = Problem(D, D @ c, blocks=1)
    for rounded in (problem, problem.replace(X=single(D @ c))):
        certificate = certify(rounded, c)
        assert (certificate.verdict, certificate.caveats) == ("pass", (said.PROJECTED,))
    further = certify(problem.replace(X=D @ c + 1e-10 * rng.normal(size=8)), c)
    assert (further.verdict, "max_residual" in further.reason) == ("undecided", True)


@pytest.mark.parametrize("form", [{"lam": 1}, {}, {"max_residual": 0.5}])
def test_exact_dependence_needs_no_caveat(form):
    D = np.array([[1, 1, 0, 2], [1, 1, 0, 0], [1, 0, 1, 1], [1, 0, 1, 1]])
    problem = Problem(D, D @ [1, 2, 3, 4], blocks=1, weights=[0, 0, 0, 1], **form)
    certificate = certify(problem, fast.solve(problem))
    assert (certificate.verdict, certificate.caveats) == ("pass", ())


@pytest.mark.parametrize("form", [{"lam": 1}, {}])
def test_an_optimum_that_may_be_zero(form):
    D = np.array([[3, 1], [0.7, 0], [0.1, 0]])
    problem = Problem(D, D[:, 0] / 7, blocks=1, weights=[0, 1], **form)
    certificate = certify(problem, [1 / 7, 0])
    assert (certificate.verdict, said.NEARBY_SIGNAL in certificate.caveats) == ("pass", True)
    assert not certify(problem, [1 / 7, 1e-12])
    assert not certify(problem.replace(D=np.eye(2), X=[1e17, 1.5]), [1e17, 0])  # Entry by entry, 1.5 is not rounding.


def test_junk_buys_no_slack():
    problem = Problem([[1, 1], [1, 1]], [1 / 3, 1 / 3], blocks=1, weights=[0, 0], lam=1)
    assert certify(problem, [1e8 + 1 / 3, -1e8]).verdict == "fail"


def test_an_exact_verdict_names_its_group():
    X = np.array([[0, 1e-30, 1e-30]])
    certificate = certify(Problem([[1, 2]], X, blocks=1, groups=1, lam=1e-300), [[0, 0, 1e-30], [0, 5e-31, 0]])
    assert (certificate.verdict, certificate.evidence, "group 2" in certificate.reason) == ("fail", "exact", True)
    np.testing.assert_allclose(certificate.better, [[0, 0, 0], [0, 5e-31, 5e-31]], atol=1e-36)


def with_intercept(coef, intercept):
    return Solution(coef=coef, intercept=intercept, dual=np.zeros(2), objective=0, gap=0, active_blocks=None)


@pytest.mark.parametrize("judge", [certify, prove])
@pytest.mark.parametrize("offset", [0, 1e7, 1e12])
def test_an_offset_does_not_widen_the_allowance(judge, offset):
    problem = Problem([[1], [-1]], offset + np.array([1, -1]), blocks=1, max_residual=0.1, intercept=True)
    c = 1 - 0.1 / np.sqrt(2)
    assert judge(problem, with_intercept([c], offset))
    assert judge(problem, with_intercept([c], offset + 9)).verdict == "fail"
    as_atom = problem.replace(D=[[1, 1], [-1, 1]], weights=[1, 0], intercept=False)
    assert (judge(as_atom, [c, offset]).verdict, judge(as_atom, [c, offset + 9]).verdict) == ("pass", "fail")


@pytest.mark.parametrize("judge", [certify, prove])
def test_nor_does_it_allow_a_negative_coefficient(judge):
    problem = Problem([[1], [-1]], 1e7 + np.array([-1, 1]), blocks=1, lam=0.2, intercept=True, nonnegative=True)
    assert (judge(problem, [0]).verdict, judge(problem, [-0.9]).verdict) == ("pass", "fail")


@pytest.mark.parametrize("judge", [certify, prove])
def test_the_rounding_of_unpenalised_terms_that_cancel_fails_no_answer(judge):
    D = np.array([[1, 1], [1, 1 + 1e-6]])
    assert judge(Problem(D, [0.1, 0.7], blocks=1, weights=[0, 0]), np.linalg.solve(D, [0.1, 0.7])).verdict != "fail"


WINE_TERMS = [
    {},
    {"l1": 0.1},
    {"ridge": 0.1},
    {"nonnegative": True},
    {"intercept": True},
    {"fit_weights": 1 + np.arange(178) % 3},
    {"l1": 0.1, "ridge": 0.1, "intercept": True},
]


@SOLVERS
@pytest.mark.parametrize("terms", WINE_TERMS, ids=lambda terms: " ".join(terms))
def test_a_witness_that_fits_only_to_rounding_fails_no_right_answer(solve, terms):
    """D is tall and ill-conditioned, so rounding X moves the one feasible point far."""
    wine = load_wine().data
    D = (wine[:, 1:, None] ** np.arange(1, 4)).reshape(len(wine), -1)
    coef = fast.solve(Problem(D, wine[:, 0], blocks=3, lam=1, **terms), tol=1e-6).coef
    problem = Problem(D, D @ coef, blocks=3, **terms)
    assert certify(problem, coef).verdict != "fail"
    assert certify(problem, solve(problem)).verdict != "fail"
    assert certify(problem, 1.01 * coef).verdict == "fail"


def test_such_a_witness_must_be_better_by_more_than_rounding_can_gain():
    """X is outside the range by 2⁻⁵², and Θ is about 2⁴¹ long. So rounding can gain about 2⁻¹⁰ of the optimum, 3."""
    problem = Problem([[1, 1], [1, 1 + 2**-40], [0, 0]], [1, 1 - 2**-40, 2**-52], blocks=1)
    assert certify(problem, [2, -1])
    assert certify(problem, [2 + 1e-4, -1 - 1e-4]).verdict == "undecided"
    assert certify(problem, [2.1, -1.1]).verdict == "fail"
    assert certify(problem.replace(X=problem.X * [1, 1, 0]), [2 + 1e-4, -1 - 1e-4]).verdict == "fail"
