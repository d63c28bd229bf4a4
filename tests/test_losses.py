"""The logistic, multinomial and Poisson losses, through every route."""

import sys
from dataclasses import replace

import cvxpy as cp
import flint
import loss_solvers
import loss_survey
import numpy as np
import pytest
from scipy import sparse, special
from sklearn.linear_model import LogisticRegression, PoissonRegressor

from bgsc import InputError, Problem, fast, reference
from bgsc._arguments import _loss
from bgsc.cli import main
from bgsc.fast import _plan
from bgsc.verification import Command, certify, check_solver, prove
from bgsc.verification._certificates._arithmetic._balls import Ball
from bgsc.verification._certificates._arithmetic._norms import Groups
from bgsc.verification._certificates._losses import Loss
from bgsc.verification._checker._known_answers import known_answers
from bgsc.verification._generate._spec import LOSSES

SOLVERS = [fast.solve, reference.solve]


@pytest.fixture(params=sorted(LOSSES))
def problem(request, rng):
    D = rng.normal(size=(60, 8))
    eta = D[:, :4] @ rng.normal(size=(4, 3)) / 2
    X = {
        "logistic": 1.0 * (eta + rng.logistic(size=eta.shape) > 0)[:, :1],
        "multinomial": np.eye(3)[(eta + rng.gumbel(size=eta.shape)).argmax(axis=1)],
        "poisson": rng.poisson(np.exp(eta[:, :1])),
    }[request.param]
    return Problem(D, X, blocks=2, groups="all", lam=3, loss=request.param, intercept=True)


@pytest.mark.parametrize("solve", SOLVERS)
def test_known_answers(solve):
    cases = list(known_answers(LOSSES))
    assert len(cases) == 3
    for problem, answer in cases:
        np.testing.assert_allclose(solve(problem, tol=1e-10).coef, answer, atol=1e-5)


def test_a_ridge_alone_is_scikit_learns(problem, rng):
    W = rng.uniform(0.5, 2, 60)
    ours = fast.solve(problem.replace(weights=np.zeros(4), ridge=1, fit_weights=W), tol=1e-12)
    options = {"solver": "newton-cholesky", "tol": 1e-12}
    if problem.loss == "poisson":
        theirs = PoissonRegressor(alpha=3 / W.sum(), **options).fit(problem.D, problem.X[:, 0], W)
    else:
        labels = problem.X[:, 0] if problem.loss == "logistic" else problem.X.argmax(axis=1)
        theirs = LogisticRegression(C=1 / 3, **options).fit(problem.D, labels, W)
    np.testing.assert_allclose(ours.coef.T, np.atleast_2d(theirs.coef_), atol=1e-8)
    np.testing.assert_allclose(ours.intercept, theirs.intercept_, atol=1e-8)


@pytest.mark.parametrize("lifted", [False, True])
def test_the_exponential_cone_program_has_the_same_optimum(problem, rng, lifted):
    problem = problem.replace(l1=0.2, offset=rng.normal(size=problem.X.shape), fit_weights=rng.integers(3, size=60))
    pieces = reference.formulate(problem, lifted=lifted)
    value = cp.Problem(cp.Minimize(pieces.objective), pieces.constraints).solve("CLARABEL")
    best = fast.solve(problem)
    assert [best.objective, problem.objective(best.coef)] == pytest.approx([value] * 2, rel=1e-6)


@pytest.mark.parametrize("seed", [*range(16), 1248])  # The last has the reconstructed penalty at p = 1.
def test_generated_problems(seed):
    assert not list(loss_survey.faults(seed))


def test_the_judge_holds_an_answer_to_its_tol_and_to_its_own_intercept(problem, rng):
    best = fast.solve(problem, tol=1e-11)
    worse = loss_survey.worse_than(problem, best, rng)
    assert [certify(problem, worse, tol=tol).verdict for tol in (0.99e-4, 1.01e-4)] == ["fail", "pass"]
    shifted = replace(best, intercept=best.intercept + 0.1 * np.eye(len(best.intercept))[0])
    assert (certify(problem, shifted).verdict, certify(problem, shifted.coef).verdict) == ("fail", "pass")


@pytest.mark.parametrize("scale", [1e-3, 1, 1.5, 1e3])
def test_no_dual_point_passes_a_wrong_answer(problem, rng, scale):
    best = fast.solve(problem)
    for dual in (scale * best.dual, scale * rng.normal(size=best.dual.shape), best.dual + scale):
        assert certify(problem, 1.1 * best.coef, dual=dual).verdict == "fail"


@pytest.mark.parametrize("loss", sorted(LOSSES))
@pytest.mark.parametrize("spread", [1e-9, 1e-3, 1, 40, 600])
def test_the_judges_bounds_hold_in_ball_arithmetic_of_3000_bits(rng, loss, spread):
    """η is that far from X's own. The dual bound is tried at the best Θ, where it is tight, and at a multiple."""
    X = {"poisson": rng.poisson([0.5, 3, 1e6], (30, 3)), "logistic": rng.integers(4, size=(30, 3)) / 3}.get(loss)
    X = 1.0 * (rng.multinomial(4, [0.7, 0.2, 0.1], 30) / 4 if X is None else X)
    own = np.log(X + 1e-12) - (loss == "logistic") * np.log(1 - X * (loss == "logistic") + 1e-12)
    eta = own + spread * rng.uniform(-1, 1, X.shape)
    for x, row in zip(X, eta, strict=True):
        bounds = Loss(loss, x[None], np.full((1, 3), 0.3), Groups(np.zeros(3, int)))
        with flint.ctx.workprec(3000), np.errstate(all="ignore"):
            exps = [flint.arb(each).exp() for each in row]
            means = [each / {"poisson": 1, "logistic": 1 + each, "multinomial": sum(exps)}[loss] for each in exps]
            pairs = [(flint.arb(a), m) for a, m in zip(x, means, strict=True)]
            pairs += [(1 - a, 1 / (1 + each)) for (a, _), each in zip(pairs, exps, strict=True)] * (loss == "logistic")
            truth = 0.3 * sum((a * (a / m).log() if a > 0 else 0) - a + m for a, m in pairs)
            point = Ball.exact(row[None])
            value = bounds.value(point)
            assert value.lower[0] <= truth <= value.upper[0] <= value.lower[0] * (1 + 1e-9 + 1e-11 / spread) + 1e-27
            for share in (1, 0.9):
                assert (
                    bounds.lower_bound(bounds.balanced(Ball.exact(share * bounds.residual(point))), point)[0] <= truth
                )


def test_lam_max_and_a_path(problem):
    problem = problem.replace(weights=[0, 1, 1, 2], offset=np.linspace(-1, 1, 60))
    lams = fast.lam_max(problem) * np.array([1 + 1e-6, 0.999, 0.3, 0.1, 0.01])
    path = fast.path(problem, lams)
    assert [len(solution.active_labels) for solution in path[:2]] == [1, 2]
    assert all(certify(problem.replace(lam=lam), solution) for lam, solution in zip(lams, path, strict=True))


def test_a_large_sparse_dictionary_with_stale_or_diagonal_models(problem, monkeypatch):
    best = fast.solve(problem)
    monkeypatch.setattr(_plan, "stays_implicit", lambda *_: True)
    monkeypatch.setattr(_plan, "CHEAP_MODEL_ENTRIES", 0)
    for limit in (4000, 0):
        monkeypatch.setattr(_plan, "MAX_COUPLED", limit)
        assert fast.solve(problem.replace(D=sparse.csc_array(problem.D))).objective == pytest.approx(best.objective)


@pytest.mark.parametrize("solve", SOLVERS)
def test_an_optimum_of_zero(solve):
    problem = Problem(np.eye(3), [7, 7, 7], blocks=1, lam=1, loss="poisson", intercept=True)
    solution = solve(problem)
    assert solution.intercept == pytest.approx(np.log(7), rel=1e-14)
    assert "may be zero" in certify(problem, solution).caveats[0]
    assert certify(problem, replace(solution, intercept=np.log(7) + 1e-9)).verdict == "fail"


@pytest.mark.parametrize("solve", SOLVERS)
@pytest.mark.parametrize("form", [{"lam": 1}, {"max_residual": 1}, {}])
def test_an_offset_with_squares(solve, form):
    plain = Problem(np.eye(2), [3, 4], blocks=2, **form)
    moved = plain.replace(X=[13, 2], offset=[10, -2])
    np.testing.assert_allclose(solve(moved).coef, solve(plain).coef)
    assert certify(moved, solve(plain).coef)
    assert moved.objective([1, 1]) == plain.objective([1, 1])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"X": [1, -1, 1]}, "−1 and 1 into 0 and 1"),
        ({"X": [1, -2, 1], "loss": "poisson"}, "negative"),
        ({"X": [[1, 0], [0.5, 0.4], [0, 1]], "groups": "all", "loss": "multinomial"}, "row 1 sums to 0.9"),
        ({"loss": "multinomial"}, "a signal for each class"),
        ({"lam": None}, "only the penalised form"),
        ({"lam": None, "max_residual": 1}, "only the penalised form"),
        ({"D": 1j * np.eye(3)}, "real data"),
        ({"loss": "hinge"}, "loss must be one of"),
        ({"offset": [0, -np.inf, 0]}, "exposure of 0"),
    ],
)
def test_bad_input(changes, message):
    with pytest.raises(InputError, match=message):
        Problem(**{"D": np.eye(3), "X": [1, 0, 1], "blocks": 1, "lam": 1, "loss": "logistic"} | changes)


@pytest.mark.parametrize(
    "call", [*SOLVERS, fast.lam_max, lambda problem: certify(problem, np.zeros((1, *problem.X.shape[1:])))]
)
@pytest.mark.parametrize(
    ("loss", "X", "message"),
    [
        ("logistic", [0, 0, 1, 1], "separate the labels"),
        ("logistic", [0, 0.5, 1, 1], "separate the labels"),
        ("logistic", [1, 1, 1, 1], "a class is absent"),
        ("poisson", [0, 0, 0, 5], "separate the zero counts"),
        ("poisson", [0, 0, 0, 0], "every count is 0"),
        ("multinomial", np.eye(3)[[0, 1, 0, 2]], "separate the labels"),
        ("multinomial", np.eye(3)[[0, 1, 0, 1]], "a class is absent"),
    ],
)
def test_an_optimum_that_is_not_attained(call, loss, X, message):
    D = 1e9 + np.arange(4.0)[:, None]
    with pytest.raises(InputError, match=message):
        call(Problem(D, X, blocks=1, groups="all", weights=[0], lam=1, loss=loss, intercept=True))


def test_labels_that_only_a_negative_coefficient_would_separate():
    problem = Problem([[1], [-1]], [0, 1], blocks=1, weights=[0], lam=1, loss="logistic", nonnegative=True)
    assert fast.solve(problem).objective == pytest.approx(-2 * np.log(special.expit(0)))


def test_what_refuses_a_loss(problem):
    C = np.zeros((8, problem.X.shape[1]))
    for call in (
        lambda: prove(problem, C),
        lambda: reference.lift(problem),
        lambda: certify(problem, C, variant=print),
    ):
        with pytest.raises(InputError, match=f"does not take the {problem.loss} loss"):
            call()


def test_a_file_and_the_command_line(problem, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    problem = problem.replace(offset=np.linspace(0, 1, 60), weights="sqrt")
    problem.save("problem.npz")
    loaded = Problem.load("problem.npz")
    assert (loaded.loss, loaded.offset[-1], loaded.weights[0]) == (problem.loss, 1, np.sqrt(2))
    arrays = "problem.npz:D problem.npz:X --offset problem.npz:offset --weights sqrt --blocks 2 --groups all"
    assert main(f"solve {arrays} --lam 3 --intercept --loss {problem.loss} -o C.npz".split()) == 0
    assert main(["certify", "--problem", "problem.npz", "C.npz"]) == 0


def test_a_program_is_sent_version_3(problem):
    program = (
        "import os, sys, numpy as np; os.chdir(sys.argv[1]); assert not os.path.exists('X_real.csv'); "
        "read = lambda name: np.loadtxt(name + '.csv', delimiter=',').sum(); "
        "np.savetxt('C_real.csv', [read(name) for name in ('protocol', 'loss', 'offset', 'Y_real')])"
    )
    answer = Command([sys.executable, "-c", program])(problem.replace(offset=2))
    number = ["logistic", "multinomial", "poisson"].index(problem.loss) + 1
    assert answer.ravel().tolist() == [3, number, 2 * problem.X.size, problem.X.sum()]


def test_right_solvers_pass_the_check():
    assert check_solver(loss_solvers.logistic, supports=loss_solvers.SUPPORTS, cases=2)
    supports = {*LOSSES, "squares", "offset", "intercept", "fit-weights", "groups", "l1", "nonnegative", "bounded"}
    assert check_solver(fast.solve, supports=supports, cases=1)


@pytest.mark.parametrize("name", loss_solvers.MISTAKES)
def test_common_mistakes_are_caught_and_named(name):
    solve, check, words = loss_solvers.MISTAKES[name]
    report = check_solver(solve, supports=loss_solvers.SUPPORTS, checks=[check], cases=6)
    assert not report
    assert words in report.diagnosis


@pytest.mark.parametrize(
    "route",
    [
        *SOLVERS,
        reference.formulate,
        fast.lam_max,
        lambda problem: certify(problem, np.zeros(3)),
        lambda problem: prove(problem, np.zeros(3)),
        lambda problem: problem.objective(np.zeros(3)),
        Command([sys.executable, "-c", ""]),
    ],
)
def test_a_new_loss_is_refused_by_each_route_that_has_not_learnt_it(route, monkeypatch):
    monkeypatch.setattr(_loss, "LOSSES", (*_loss.LOSSES, "new"))
    with pytest.raises(InputError, match="does not take the new loss"):
        route(Problem(np.eye(3), [1, 0, 1], blocks=1, lam=0.1, loss="new"))
