"""Each condition of a verdict and of a caveat, from just on either side of its threshold."""

import numpy as np
import pytest

from bgsc import InputError, Problem, _fields, fast
from bgsc.verification import certify
from bgsc.verification._certificates import _certificate as said
from bgsc.verification._certificates import _exact, _zero
from bgsc.verification._certificates._arithmetic._rank import RankRule, unit_svd
from bgsc.verification._certificates._arithmetic._spans import TruncatedBlock
from bgsc.verification._certificates._judgement import Judgement
from bgsc.verification._certificates._optimum import Optimum
from bgsc.verification._certificates._truncation import TruncatedProblem

EPS, SINGLE = 2.0**-52, 2.0**-23
INSIDE, OUTSIDE = 1 + 1e-6, 1 - 1e-6  # factors on tol
TINY = Problem([[1, 2]], [1e-30], blocks=1, lam=1e-300)  # Its objective underflows.


@pytest.fixture
def floating(monkeypatch):
    """As for a problem that is too large for exact arithmetic."""
    monkeypatch.setattr(_exact, "is_small", lambda problem: False)


def outcome(problem, coef, **options):
    certificate = certify(problem, coef, **options)
    assert (certificate.better is None) == (certificate.verdict != "fail")
    assert certificate.dual.shape == problem.X.shape
    assert certificate.better is None or certificate.better.shape == np.shape(coef)
    assert isinstance(certificate.reason, str)
    return certificate.verdict, *certificate.caveats


@pytest.mark.parametrize(
    ("problem", "coef", "objective", "optimum"),
    [
        (Problem([[1]], [3], blocks=1, lam=1), [2.5], 2.625, 2.5),
        (Problem([[1, 2]], [4], blocks=1), [1, 1.5], 2.5, 2),
        (Problem([[1, 2]], [5], blocks=1, max_residual=1), [0, 2.25], 2.25, 2),
    ],
)
def test_the_tolerance_on_the_objective(floating, problem, coef, objective, optimum):
    gap, dual = 1 - optimum / objective, [1]
    passed = certify(problem, coef, dual=dual, tol=gap * INSIDE)
    assert (passed.verdict, passed.evidence, passed.caveats) == ("pass", "floating", ())
    assert (passed.gap, passed.objective) == pytest.approx((gap, objective))
    assert outcome(problem, coef, dual=dual, tol=gap * 0.98) == ("fail",)
    assert outcome(problem, coef, dual=dual, tol=gap * OUTSIDE) != ("pass",)


def test_the_tolerance_on_the_constraint(floating):
    problem = Problem(np.eye(2), [12, 5], blocks=1, weights=[0, 1], max_residual=1)
    violation = (2 - 1) / 5  # The unpenalised atom leaves 5.
    coef = [12 - np.sqrt(3), 4]
    assert outcome(problem, coef, tol=violation * INSIDE) == ("pass",)
    assert outcome(problem, coef, tol=violation * OUTSIDE) == ("fail",)
    assert certify(problem, coef, tol=0.3).gap == pytest.approx(violation)


def test_an_answer_below_the_optimum(floating):
    problem = Problem(np.diag([1, 1e-9]), [1, 1e-9], blocks=1)
    assert outcome(problem, [1, 0.998], tol=1e-3 * 1.01) == ("pass",)
    assert outcome(problem, [1, 0.998], tol=1e-3 * 0.99) == ("undecided",)


def test_the_distance_to_the_repair(floating):
    problem = Problem([[1, 1], [0, 2**-30]], [1, 5 * 2**-30], blocks=1, p=1)
    problem = problem.replace(X=[8, 4 * 2**-30])  # Every (4 + d, 4 − d) has the optimal objective.
    assert outcome(problem, [4.039, 3.961], tol=1e-4) == ("pass",)
    assert outcome(problem, [4.041, 3.959], tol=1e-4) == ("undecided",)


def test_a_repair_that_costs_more_than_the_answer(floating):
    problem = Problem([[1, 2, 0], [0, 0, 1e-9]], [2, 1e-9], blocks=1)
    assert outcome(problem, [0.02, 0.99, 0.99], tol=1e-3) == ("undecided",)


def test_groups_are_judged_apart(floating):
    problem = Problem(np.eye(2), [[3, 3, 3], [0, 0, 0]], blocks=1, groups=1, lam=1, weights=[1, np.inf])
    assert outcome(problem, [[2, 2, 2], [0, 0, 0]]) == ("pass",)
    for coef in ([[2, 2.1, 2], [0, 0, 0]], [[2, 2, 2], [0, 1e-20, 0]]):
        certificate = certify(problem, coef)
        assert (certificate.verdict, "group 1" in certificate.reason) == ("fail", True)
        np.testing.assert_allclose(certificate.better, [[2, 2, 2], [0, 0, 0]], atol=1e-6)
    assert certificate.objective == certificate.gap == np.inf


def test_an_infeasible_problem(floating):
    problem = Problem([[1, 2], [0, 0]], [[2, 2], [1e-9, 0]], blocks=1, groups=1)
    assert outcome(problem, [[0, 0], [1, 1]]) == ("undecided",)
    assert outcome(problem, [[2, 0], [0, 1]]) == ("undecided",)  # Nothing feasible beats it.
    assert outcome(problem, [[0, 2], [1, 0]])[0] == "fail"
    assert outcome(problem, [[0, 0], [0, 1]]) == ("fail",)


@pytest.mark.parametrize(("ulps", "expected"), [(20, ("pass", said.PROJECTED)), (200, ("undecided",))])
@pytest.mark.parametrize("bound", [None, 1e-16])
def test_how_far_outside_the_range_rounding_reaches(floating, ulps, expected, bound):
    problem = Problem([[1e3], [0]], [5, 5 * ulps * EPS], blocks=1, max_residual=bound)
    assert outcome(problem, [5e-3]) == expected


@pytest.mark.parametrize("rows", [2, 50])
@pytest.mark.parametrize("precision", [EPS, SINGLE])
def test_the_rank_threshold(rows, precision):
    threshold = 4 * max(np.sqrt(2) * precision / 2, np.sqrt(rows) * EPS * np.sqrt(2))
    for factor, rank, is_clear in [(0.45, 1, 1), (0.55, 1, 0), (0.95, 1, 0), (1.05, 2, 0), (7.5, 2, 0), (8.5, 2, 1)]:
        atoms = np.zeros((rows, 2))
        atoms[:2] = [[1, 1e9], [0, 1e9 * np.sqrt(2) * factor * threshold]]
        svd = unit_svd(atoms, RankRule(precision))
        assert (len(svd.S), svd.is_clear, svd.is_full) == (rank, is_clear, rank == 2)
        assert len(unit_svd(atoms, RankRule(precision, factor * 1.05)).S) == 1


CUT = Problem(np.float32([[1, 1, 0], [0, 1e-7, 0], [0, 0, 1]]), [0, 1, 3], blocks=1, weights=[0, 0, 1], lam=1)


def test_both_the_cut_and_the_users_dictionary_count(floating):
    assert outcome(CUT, [0, 0, 2]) == ("pass", said.BLOCK_TRUNCATED)
    assert outcome(CUT, [0, 0, 2.1]) == ("fail",)
    assert outcome(CUT, [1e3, -1e3, 2]) == ("fail",)  # wrong only with the user's D
    assert outcome(CUT, [-1e7, 1e7, 3]) == (
        "fail",
        said.BLOCK_TRUNCATED,
    )  # wrong with the cut, though it has that optimum


def test_exact_arithmetic_lifts_a_caveat():
    right_as_given = np.array([-1, 1, 0]) / float(np.float32(1e-7)) + [0, 0, 2]
    right_as_given[:2] *= 1 + 1e-4  # and so not quite right when cut
    problem = CUT.replace(X=[3, 1, 3], D=np.float32([[1, 1, 0], [0, 1e-7, 0], [0, 0, 1]]))
    assert outcome(problem, right_as_given + np.array([3.001, 0, 0]), tol=1e-6)[0] == "pass"
    assert outcome(CUT, [-1e7, 1e7, 3]) == ("fail",)
    assert outcome(Problem([[2, 0], [0, 1]], [1, 0], blocks=1, weights=[0, 1], lam=1), [0.5, 0]) == ("pass",)


def test_the_reconstructed_penalty_counts_with_both_dictionaries(floating):
    D = np.float32([[1, 1], [0, 1e-7]])
    problem = Problem(D, [3, 0], blocks=2, reconstructed=True, lam=1)
    assert outcome(problem, [1, 1]) == ("pass", said.BLOCK_TRUNCATED)
    assert outcome(problem, [1 + 1e5, 1 - 1e5]) == ("fail",)


@pytest.mark.parametrize("form", [{"lam": 1}, {}, {"max_residual": 1e-30}])
def test_how_near_the_signal_must_be(floating, form):
    """The second entry is 4, with one term of that size, so it may move by 32 epsilons."""
    D = [[1, 0], [1, 1e-3], [0, 0]]
    for ulps, is_near in ((28, True), (100, False)):
        problem = Problem(D, [4, 4 + ulps * EPS, 0], blocks=1, weights=[0, 1], **form)
        problem = problem.replace(lam=problem.lam and 1e-25)
        assert (outcome(problem, [4, 0]) == ("pass", said.NEARBY_SIGNAL)) == is_near


def test_the_answer_must_be_near_too(floating):
    problem = Problem(np.eye(2), [[4, 4], [0, 0]], blocks=1, groups=1, weights=[0, 1], lam=1)
    assert outcome(problem, [[4 + 28 * EPS, 4], [0, 0]]) == ("pass", said.NEARBY_SIGNAL)
    assert not certify(problem, [[4 + 36 * EPS, 4], [0, 0]])
    assert not certify(problem, [[4, 4], [0, 1e-30]])
    assert outcome(problem.replace(weights=[0, np.inf]), [[4, 4], [0, 1e-30]]) == ("fail",)
    assert outcome(problem.replace(lam=None), [[4, 4.1], [0, 0]]) == ("fail",)


def test_rounding_that_least_squares_spreads_onto_a_small_entry(floating):
    D = np.array([[1, 0], [1, 0], [1e-3, 0], [0, 1e-9]])
    problem = Problem(D, [1, 1, 1e-3, 1e-16], blocks=1, weights=[0, 1], lam=1)
    assert outcome(problem, [1 + 2 * EPS, 0]) == ("pass", said.NEARBY_SIGNAL)
    assert not certify(problem.replace(lam=1e-27), [1 + 2 * EPS, 0])  # The penalised atom is then worth using.
    uneven = Problem([[1, 1, 0], [1, 0, 1], [0, 1, 0]], [1 + 1e-6 + 2 * EPS, 1, 1e-6], blocks=1, weights=[0, 0, 1])
    assert outcome(uneven, [1, 1e-6 + 2 * EPS, 0]) == ("pass", said.NEARBY_SIGNAL)


def test_a_bound_that_zero_meets_only_to_rounding(floating):
    problem = Problem(np.eye(2), [3, 4], blocks=1, max_residual=np.nextafter(5, 0))
    assert outcome(problem, [0, 0]) == ("pass", said.NEARBY_SIGNAL)
    assert not certify(problem.replace(max_residual=5 * (1 - 1e-12)), [0, 0])


def test_the_witnesses_of_exact_arithmetic():
    X = [[1, 1e-30, 1e-30]]
    problem = Problem([[1, 2]], X, blocks=1, groups=[0, 1, 1], lam=1e-300)
    passed = certify(problem, [[0, 0, 0], [0.5, 5e-31, 5e-31]])
    assert (passed.verdict, passed.evidence, passed.better) == ("pass", "exact", None)
    assert 0 <= passed.gap <= 1e-6
    np.testing.assert_allclose(passed.dual, [[5e-301, 5e-301 / np.sqrt(2), 5e-301 / np.sqrt(2)]], rtol=1e-6)


def test_an_exact_pass_does_not_cover_an_infeasible_group():
    problem = Problem([[1, 1], [1, 1 + 2**-38], [0, 0]], [[1, 1], [1 - 2**-38, 1], [0, 1e-9]], blocks=1, groups=1)
    assert outcome(problem, [[2, 1], [-1, 0]], tol=1e-8)[0] == "undecided"


def test_exact_arithmetic_on_a_cut_problem(monkeypatch):
    monkeypatch.setattr("bgsc.verification._certificates._optimum.Optimum.keep_dual", lambda *arguments: None)
    passed = certify(CUT, [0, 0, 2])
    assert (passed.verdict, passed.evidence, passed.caveats) == ("pass", "exact", (said.BLOCK_TRUNCATED,))
    assert outcome(CUT, [150, -150, 2]) == ("fail",)
    tall = Problem([[1, 2], [0, 0]], [4, 1e-17], blocks=1)
    assert outcome(tall, [0, 2]) == ("pass", said.PROJECTED)
    assert outcome(tall.replace(max_residual=1e-18), [0, 2]) == ("undecided", said.PROJECTED)
    monkeypatch.setattr("bgsc.verification._certificates._optimum.Optimum.ask", lambda *arguments: None)
    assert outcome(tall, [4, 0]) == ("fail", said.PROJECTED)
    assert not certify(CUT, [150, -150, 2])


def test_a_solution_brings_its_dual_point(floating, monkeypatch):
    problem = Problem([[1, 2]], [4], blocks=1)
    solution = fast.solve(problem)
    monkeypatch.setattr("bgsc.verification._certificates._optimum.Optimum.ask", lambda *arguments: None)
    assert outcome(problem, solution) == outcome(problem, solution.coef, dual=[7]) == ("pass",)
    assert outcome(problem, solution.coef) == outcome(problem, solution, dual=[-1]) == ("undecided",)
    assert outcome(Problem([[1]], [3], blocks=1, lam=1), [2]) == ("pass",)  # by its residual


def test_the_default_tolerance():
    problem = Problem([[1, 2]], [4], blocks=1)
    assert (outcome(problem, [3.9e-6, 2 - 1.95e-6]), outcome(problem, [4.1e-6, 2 - 2.05e-6])) == (("pass",), ("fail",))


def test_a_field_that_it_does_not_know_is_refused(monkeypatch):
    monkeypatch.setattr(_fields, "FIELDS", (*_fields.FIELDS, _fields.Field("form", "flag")))
    with pytest.raises(InputError, match="certify does not take form"):
        certify(TINY, [0, 0])


def test_only_a_pass_is_true(floating):
    problem = Problem(np.diag([1, 1e-9]), [1, 1e-9], blocks=1)
    assert [bool(certify(problem, coef)) for coef in ([1, 1], [1, 0], [1, 2])] == [True, False, False]


def test_a_large_group_hides_no_small_one(floating):
    problem = Problem([[1]], [[3e9, 3]], blocks=1, groups=1, lam=1)
    assert outcome(problem, [[3e9 - 1, 2]]) == ("pass",)


def test_the_witness_uses_no_excluded_block():
    problem = Problem(np.eye(2), [0, 3], blocks=1, weights=[1, np.inf], lam=1)
    assert certify(problem, [0, 3]).better.tolist() == [0, 0]


def near_the_threshold(factor):
    """Two atoms whose second singular value is this multiple of the rank rule's threshold."""
    return np.float32([[1, 1], [0, factor * 4 * SINGLE]])


@pytest.mark.parametrize(
    ("options", "X", "coef"),
    [
        ({"blocks": 1, "weights": [0, 0], "lam": 1}, [0, 1], [0, 0]),
        ({"blocks": 2, "reconstructed": True, "lam": 0.5}, [0, 1], [0, 0]),
        ({"blocks": 1}, [1, 1e-6], [0.5, 0.5]),
    ],
    ids=["unpenalised", "reconstructed", "range"],
)
def test_each_cut_must_hold_nearby(floating, options, X, coef):
    assert outcome(Problem(near_the_threshold(0.4), X, **options), coef)[0] == "pass"
    for factor in (0.7, 1.5):
        assert outcome(Problem(near_the_threshold(factor), X, **options), coef)[0] == "undecided"


@pytest.mark.parametrize("options", [{"blocks": 2, "reconstructed": True, "lam": 0.5}, {"blocks": 1}])
def test_a_pass_that_needs_no_cut_stands(floating, options):
    problem = Problem(near_the_threshold(1.5), [0, 1], **options)
    coef = np.array([-1, 1]) / problem.D[1, 1] * (problem.lam or 1)
    assert outcome(problem, coef) == ("pass",)


@pytest.mark.parametrize("options", [{}, {"reconstructed": True}, {"weights": [0, 1, 1, np.inf, 1]}])
def test_which_ranges_are_cut(floating, monkeypatch, options):
    """As for a problem that is too large to have its rank found exactly."""
    monkeypatch.setattr("bgsc.verification._certificates._arithmetic._spans.MAX_EXACT_RANK_WORK", 0)
    D = np.diag([1.0, 1, 0, 0, 0])
    D[:, 3] = [0, 0, 0, 1, 0] if "weights" in options else 0
    assert said.RANGE_TRUNCATED not in outcome(Problem(D, D[:, 1], blocks=1, **options), D[:, 1])
    assert outcome(Problem(D, D[:, 1] / 2, blocks=1, lam=1, **options), np.zeros(5)) == ("pass",)
    D[:, 2] = [1, 0, 1e-20, 0, 0]
    assert said.RANGE_TRUNCATED in outcome(Problem(D, D[:, 1], blocks=1, **options), D[:, 1])


@pytest.mark.parametrize("bound", [None, 5])
def test_exact_arithmetic_on_a_cut_range(monkeypatch, bound):
    monkeypatch.setattr("bgsc.verification._certificates._optimum.Optimum.keep_dual", lambda *arguments: None)
    problem = Problem([[1, 2], [0, 1e-20]], [12, 3 * bool(bound)], blocks=1, max_residual=bound)
    passed = certify(problem, [0, 4 if bound else 6])
    assert (passed.verdict, passed.evidence, said.RANGE_TRUNCATED in passed.caveats) == ("pass", "exact", True)


@pytest.mark.parametrize(("wrong", "junk", "verdict"), [(0, 0.3, "pass"), (0, 1.5, "fail"), (0.6, 0.6, "fail")])
def test_an_exact_pass_on_a_cut_must_fit_as_given(monkeypatch, wrong, junk, verdict):
    """The errors with the cut, and those that the user's D adds, are these parts of tol."""
    monkeypatch.setattr("bgsc.verification._certificates._optimum.Optimum.keep_dual", lambda *arguments: None)
    monkeypatch.setattr("bgsc.verification._certificates._optimum.Optimum.ask", lambda *arguments: None)
    for scale in (1e-3, 1e3):
        coef = np.array([junk * 3e-6 / 1e-7, -junk * 3e-6 / 1e-7, 2 + np.sqrt(wrong * 6e-6)]) * scale
        assert outcome(CUT.replace(X=CUT.X * scale, lam=scale), coef)[0] in (verdict, "undecided" * (verdict == "fail"))


def test_a_zero_optimum_is_no_excuse(floating):
    problem = Problem([[3, 1], [0, 0]], [1, 0], blocks=1, weights=[0, np.inf])
    assert outcome(problem, [1 / 3, 0])[0] == "pass"
    assert 0 <= certify(problem.replace(lam=1), [1 / 3, 0]).gap < 1e-15
    assert outcome(problem, [0.4, 0]) == outcome(problem, [0, 1]) == ("fail",)


def test_a_zero_optimum_in_one_group_only(floating):
    D = np.array([[1, 0], [1, 0], [1e-3, 0], [0, 1e-9]])
    X = np.outer([1, 1, 1e-3, 1e-16], [1e-20, 1e20])
    problem, coef = Problem(D, X, blocks=1, groups=1, weights=[0, 1], lam=1e-10), np.array([[1e-20, 1e20], [0, 0]])
    assert not certify(problem, coef)  # The penalised atom is worth using in the second.
    assert certify(problem.replace(lam=1), coef)
    # Junk that the user's D turns into a residual far above the rounding of X, however large λ is
    dependent = Problem(np.float32([[1, 1], [0, 2**-23]]), [2, 2**-23], blocks=1, weights=[0, 0], lam=1)
    assert certify(dependent, [1, 1])
    assert not certify(dependent.replace(X=dependent.X * 1e-12), np.array([1 + 1e-4, 1 - 1e-4]) * 1e-12)


def test_the_slack_counts_the_least_norm_fit(floating):
    """That is about (0, −1e-3, 1e-3), whose terms add up to 2 in the second entry."""
    problem = Problem(np.array([[1, 0, 1e3], [0, 1e3, 1e3]]), [1, 1e-30], blocks=1, weights=[0, 0, 0], lam=1)
    assert certify(problem, [1 + 7 * EPS, 0, 0])
    assert certify(problem, [1, 7e-3 * EPS, 0])
    assert not certify(problem, [1, 9e-3 * EPS, 0])


def test_a_float32_signal_keeps_its_rounding_for_the_solvers(floating):
    problem = Problem([[1, 2], [1 / 3, 2 / 3]], np.float32([1, 1 / 3 + 1e-7]), blocks=1)
    assert outcome(problem, [0, 0.5], tol=5e-7)[0] == "pass"


def test_by_default_the_cut_is_at_the_threshold():
    problem = Problem(near_the_threshold(1.5), [0, 1], blocks=2, weights=[0])
    assert (
        TruncatedProblem(problem).patterns[0].unpenalised.span.rank
        == TruncatedBlock(problem.D, np.arange(2), RankRule(SINGLE)).span.rank
        == 2
    )


def test_a_nearby_signal_does_not_excuse_a_broken_constraint():
    with np.errstate(all="ignore"):
        judgement = Judgement(Optimum(Problem([[3]], [1], blocks=1, weights=[0])), np.array([[0.4]]), 1e-6)
        assert not judgement.passes()


def test_an_exact_pass_keeps_no_witness_of_a_fail():
    assert outcome(Problem([[1, 1], [0, 2**-52]], [1, 5 * 2**-52], blocks=1), [-4, 5]) == ("pass",)


def test_the_solvers_are_asked_for_the_accuracy_that_is_needed(floating, rng):
    problem = Problem(rng.normal(size=(8, 20)), rng.normal(size=8), blocks=2)
    assert outcome(problem, fast.solve(problem, tol=1e-12).coef, tol=2e-11) == ("pass",)


def test_the_residual_of_a_nearby_signal_is_tested_group_by_group(floating):
    D = np.array([[1, 1, 0], [1, 1, 0], [1e-3, 1e-3, 0], [0, 0, 1]])
    X = np.array([[1, 1, 1e-3, 1e-17], [0, 0, 0, 3e-15]]).T
    problem = Problem(D, X, blocks=1, groups=1, weights=[0, 1e-5, 1], lam=1e-15, reconstructed=True)
    assert outcome(problem, [[1 + 2 * EPS, 0], [0, 0], [0, 2e-15]]) == ("pass", said.NEARBY_SIGNAL)


def test_the_answers_own_fit_suffices(floating, monkeypatch):
    monkeypatch.setattr(_zero.Remainder, "_refitted", lambda self, signals: self.R + np.ones(self.slack.shape))
    problem = Problem([[3, 1], [0.7, 0]], [3 / 7, 0.1], blocks=1, weights=[0, 1])
    assert outcome(problem, [1 / 7, 0]) == ("pass", said.NEARBY_SIGNAL)


def test_a_block_that_was_cut_counts_only_the_fit_of_its_unit_atoms():
    D = np.float32([[1, 0, 1e3], [0, 1e3, 1e3], [0, 0, 1e-6]])
    slack = Optimum(Problem(D, [1, 1e-30, 0], blocks=3, weights=[0], lam=1)).remainder.slack
    assert slack[1] / EPS == pytest.approx(4 * 0.5)


def test_junk_in_a_dropped_direction_may_add_twice_the_slack(floating):
    """The slack is 16 epsilons, and the junk adds this many to the residual with the user's D."""
    problem = Problem(np.float32([[1, 1], [0, SINGLE]]), [2, SINGLE], blocks=1, weights=[0, 0], lam=1)
    verdicts = [bool(certify(problem, 1 + np.array([-1, 1]) * epsilons * EPS / SINGLE)) for epsilons in (24, 40)]
    assert verdicts == [True, False]
