"""The further terms for a dense D: each method alone, the reductions, the non-negative cone, and the options."""

import fast_methods as methods
import numpy as np
import pytest
from scipy.optimize import nnls

from bgsc import ConvergenceError, InfeasibleError, InputError, Problem, fast, reference
from bgsc.verification import certify

ROWS, ATOMS, SIGNALS = 7, 18, 4
WEIGHTS = [1, 2, 0.5, np.inf, 1, 0]
_rng = np.random.default_rng(0)
BY_ROW = _rng.uniform(0.2, 3, ROWS) * (np.arange(ROWS) != 2)
BY_ENTRY = _rng.uniform(0.2, 3, (ROWS, SIGNALS)) * (np.arange(ROWS)[:, None] != np.arange(SIGNALS))
FORMS = {"penalised": {"lam": 0.4}, "exact": {}, "bounded": {"max_residual": 0.3}}
MIXTURES = {
    "l1 and ridge": {"l1": _rng.uniform(0, 1, ATOMS), "ridge": [0, 1, 3, 1, 0, 0], "fit_weights": BY_ROW},
    "cone": {"nonnegative": True, "l1": 0.1 * (np.arange(ATOMS) % 6 < 3), "intercept": True, "fit_weights": BY_ENTRY},
    "complex": {"is_complex": True, "l1": 0.3, "intercept": True, "fit_weights": BY_ENTRY},
    "complex lasso": {"is_complex": True, "p": 1, "ridge": [0, 1, 0, 0, 0, 2]},
}
REDUCIBLE = {
    "centred": {"intercept": True, "fit_weights": BY_ROW, "weights": None},
    "complex": {"is_complex": True, "intercept": True, "fit_weights": BY_ROW},
    "complex lasso": {"is_complex": True, "p": 1, "groups": 1},
    "real atoms": {"phase": 0.6 + 0.8j, "intercept": True, "fit_weights": BY_ROW},
    "reconstructed": {"is_complex": True, "intercept": True, "reconstructed": True},
}


def make(is_complex=False, phase=1, **changes):
    """Scattered blocks, of which one is excluded and one has no weight. X is inside the cone of the others."""
    rng = np.random.default_rng(1)
    D = rng.normal(size=(ROWS, ATOMS)) + (1j * rng.normal(size=(ROWS, ATOMS)) if is_complex else 0)
    blocks = np.arange(ATOMS) % 6
    X = D @ (rng.random((ATOMS, SIGNALS)) * (blocks != 3)[:, None]) + 5 * changes.get("intercept", False)
    return Problem(
        D, X * phase ** np.arange(SIGNALS), **{"blocks": blocks, "groups": [0, 1, 1, 0], "weights": WEIGHTS} | changes
    )


def dual_value(problem, Theta):
    """From the definition. Asserts that Θ is feasible."""
    W = np.broadcast_to(problem.fit_weights.reshape(ROWS, -1), Theta.shape)
    lam = problem.lam or 1
    assert not Theta[W == 0].any()
    assert not problem.intercept or np.abs(Theta.sum(axis=0)).max() < 1e-12
    value = np.vdot(problem.X, Theta).real
    for group in range(problem.groups.max() + 1):
        own = problem.groups == group
        length = np.linalg.norm(Theta[:, own] / np.sqrt(np.where(W > 0, W, 1))[:, own])
        value -= length**2 / 2 if problem.lam else (problem.max_residual or 0) * length
        for b in np.flatnonzero(np.isfinite(problem.weights)):
            Z = problem.D[:, problem.blocks == b].conj().T @ Theta[:, own] / lam
            S = np.maximum((Z if problem.nonnegative else np.abs(Z)) - problem.l1[problem.blocks == b, None], 0)
            distance = np.linalg.norm(np.maximum((np.linalg.norm(S) if problem.p == 2 else S) - problem.weights[b], 0))
            assert problem.ridge[b] or distance < 1e-12
            value -= lam * distance**2 / (2 * problem.ridge[b] or 1)
    return value


def assert_solves(problem, solution):
    certificate = certify(problem, solution)
    assert certificate, certificate
    assert solution.objective == pytest.approx(certificate.objective, rel=1e-9)
    assert not problem.nonnegative or solution.coef.min() >= 0
    if not problem.reconstructed:
        assert dual_value(problem, solution.dual) == pytest.approx(solution.objective, rel=solution.gap + 1e-11)
    for (b, group), is_active in np.ndenumerate(solution.active_blocks):
        assert is_active == solution.coef[problem.blocks == b][:, problem.groups == group].any()


@pytest.mark.parametrize("mixture", MIXTURES)
@pytest.mark.parametrize(
    ("method", "form"),
    [("block_descent", "penalised"), *((method, form) for method in ("splitting", "interior_point") for form in FORMS)],
)
def test_each_method_alone(method, form, mixture):
    problem = make(**MIXTURES[mixture], **FORMS[form])
    if method == "splitting" and problem.fit_weights.ndim == 2:  # It needs one dictionary for a group.
        problem = problem.replace(groups=1)
    with methods.only(method) as ran:
        solution = fast.solve(problem)
    assert method in ran
    assert_solves(problem, solution)
    assert (solution.coef[problem.blocks != 3] == 0).any()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "terms",
    [
        {"l1": _rng.uniform(0, 1, ATOMS), "ridge": [0, 1, 3, 1, 0, 2], "fit_weights": BY_ROW},
        {"nonnegative": True, "ridge": [0, 0, 1, 0, 0, 2], "intercept": True, "fit_weights": BY_ENTRY},
        {"is_complex": True, "p": 1, "groups": 1, "ridge": 0.3, "max_residual": None},
    ],
    ids=["l1", "cone", "complex lasso"],
)
def test_newton_alone(terms, form):
    problem = make(**terms | FORMS[form])
    with methods.only("newton") as ran:
        assert_solves(problem, fast.solve(problem, max_iter=60))
    assert ran == {"newton"}


@pytest.mark.parametrize("terms", REDUCIBLE)
@pytest.mark.parametrize("form", FORMS)
def test_an_intercept_with_weights_and_complex_data(form, terms):
    problem = make(**REDUCIBLE[terms], **FORMS[form])
    assert_solves(problem, fast.solve(problem))


@pytest.mark.parametrize("W", [BY_ROW, BY_ENTRY], ids=["by row", "by entry"])
@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("form", FORMS)
def test_the_reconstructed_penalty_with_fit_weights(form, p, W):
    problem = make(reconstructed=True, p=p, intercept=p == 2, fit_weights=W, **FORMS[form])
    assert_solves(problem, fast.solve(problem))


@pytest.mark.parametrize("terms", [{"l1": 0.2}, {"ridge": 1}, {"nonnegative": True}])
def test_the_reconstructed_penalty_refuses_the_terms_that_do_not_survive_a_change_of_basis(terms):
    with pytest.raises(InputError, match=rf"{next(iter(terms))}.*reference\.solve"):
        fast.solve(make(**terms | {"reconstructed": True}))


@pytest.mark.parametrize("terms", [{"weights": None}, {"l1": 0.2}, {"l1": 0.2, "fit_weights": BY_ENTRY}])
def test_a_huge_offset_moves_only_the_intercept(terms):
    problem = make(lam=0.4, intercept=True, **terms)
    far = problem.replace(X=problem.X + 2.0**34)
    near, moved = fast.solve(problem.replace(X=far.X - 2.0**34)), fast.solve(far)
    assert moved.objective == pytest.approx(near.objective, rel=2e-8)
    assert moved.intercept - 2.0**34 == pytest.approx(near.intercept, abs=1e-3)


@pytest.mark.parametrize("W", [BY_ROW, BY_ENTRY])
def test_a_missing_entry_has_no_effect(W):
    problem = make(lam=0.4, intercept=True, fit_weights=W)
    spoilt = problem.replace(X=np.where(W.reshape(ROWS, -1) > 0, problem.X, 1e30))
    assert (fast.solve(spoilt).coef == fast.solve(problem).coef).all()


def test_one_signal_has_one_intercept():
    problem = make(lam=0.4, intercept=True, l1=0.1)
    solution = fast.solve(problem.replace(X=problem.X[:, 0], groups=None))
    assert (solution.coef.shape, solution.dual.shape, np.shape(solution.intercept)) == ((ATOMS,), (ROWS,), ())


@pytest.mark.parametrize("terms", [MIXTURES["cone"], MIXTURES["complex"], REDUCIBLE["centred"]])
def test_lam_max_is_where_the_last_atom_leaves(terms):
    problem = make(**terms)
    lam_max = fast.lam_max(problem)
    below, above = fast.path(problem, [0.999 * lam_max, 1.001 * lam_max])
    has_cost = problem.weights[problem.blocks] + problem.l1 > 0
    assert below.coef[has_cost].any()
    assert not above.coef[has_cost].any()


def test_a_ridge_alone_makes_nothing_zero_but_what_the_cone_does():
    assert fast.lam_max(make(ridge=1)) == np.inf
    assert fast.lam_max(
        Problem(np.eye(2), [-1, 3], blocks=1, weights=[0, 2], ridge=1, nonnegative=True)
    ) == pytest.approx(1.5, rel=1e-15)


@pytest.mark.parametrize(
    "terms", [MIXTURES["cone"], MIXTURES["complex"], REDUCIBLE["complex"], REDUCIBLE["real atoms"]]
)
def test_a_warm_start_saves_the_iterations_that_max_iter_denies(terms):
    problem = make(lam=0.4, **terms)
    solution = fast.solve(problem, tol=1e-10)
    with pytest.raises(ConvergenceError) as caught:
        fast.solve(problem, max_iter=2)
    early = caught.value.solution
    assert early.coef.shape == solution.coef.shape
    assert 0 < early.objective - solution.objective <= early.gap * early.objective
    assert fast.solve(problem, init=solution, max_iter=2).objective == pytest.approx(solution.objective, rel=1e-8)
    assert fast.solve(problem, init=solution.coef - 1e30).objective == pytest.approx(solution.objective, rel=1e-8)


def test_the_answer_does_not_depend_on_n_jobs(rng):
    X = rng.normal(size=(ROWS, 400))
    problem = make(lam=2, l1=0.2).replace(X=X, groups=2, fit_weights=rng.uniform(0.5, 1, X.shape))
    assert (fast.solve(problem, n_jobs=1).coef == fast.solve(problem, n_jobs=2).coef).all()


def test_a_signal_outside_the_cone_is_refused_with_its_distance(rng):
    D, X = rng.random((ROWS, 6)), rng.normal(size=(ROWS, SIGNALS))
    X[:, :2] = D[:, :2]
    problem = Problem(D, X, blocks=2, groups=2, nonnegative=True, fit_weights=BY_ENTRY)
    roots = np.sqrt(BY_ENTRY)
    distance = np.hypot(*(nnls(roots[:, [t]] * D, roots[:, t] * X[:, t])[1] for t in (2, 3)))
    for bound in (None, 0.99 * distance):
        with pytest.raises(InfeasibleError, match="non-negative cone") as caught:
            fast.solve(problem.replace(max_residual=bound))
        assert (caught.value.group, caught.value.least_residual) == (1, pytest.approx(distance))
    within = problem.replace(max_residual=1.01 * distance)
    assert_solves(within, fast.solve(within))


@pytest.mark.parametrize("seed", range(4))
def test_the_rounding_of_dependent_atoms_does_not_widen_the_cone(seed):
    """The cone of the costless atoms is a plane, and the other atoms cost too much to be used."""
    rng = np.random.default_rng(seed)
    plane, x = rng.normal(size=(ROWS, 2)), rng.normal(size=ROWS)
    D = np.hstack([plane @ rng.normal(size=(2, 21)), np.eye(ROWS)])
    problem = Problem(D, x, blocks=ROWS, weights=[0, 0, 0, 1], nonnegative=True, lam=1e3)
    assert fast.solve(problem).objective == pytest.approx(np.linalg.lstsq(plane, x)[1][0] / 2)


def test_a_signal_that_rounding_put_outside_a_face_is_solved(rng):
    D = rng.normal(size=(ROWS, 4))
    x = D @ [1, 2, 0, 0] - 1e-7 * D[:, 2]
    solution = fast.solve(Problem(D, x.astype(np.float32), blocks=2, l1=1, nonnegative=True))
    assert solution.objective == pytest.approx(np.sqrt(5) + 3, rel=1e-5)


def test_atoms_that_cost_nothing_can_make_the_optimum_zero(rng):
    D = rng.normal(size=(ROWS, 6))
    problem = Problem(D, D[:, :2] @ [0.3, 1e3], blocks=3, weights=[0, 1], nonnegative=True, lam=1)
    solution = fast.solve(problem)
    assert certify(problem, solution)
    assert not solution.coef[3:].any()


def test_every_term_at_once_agrees_with_the_reference():
    problem = make(max_residual=0.3, ridge=0.5, **MIXTURES["cone"])
    assert fast.solve(problem).objective == pytest.approx(reference.solve(problem).objective, rel=1e-6)


@pytest.mark.parametrize(
    "terms",
    [{"l1": 1}, {"ridge": 1}, {"nonnegative": True}, {"X": [[3j], [4]], "l1": 1}],
)
def test_with_every_block_excluded_the_answer_is_zero_or_out_of_reach(terms):
    problem = Problem(np.eye(2), [[3], [4]], blocks=1, weights=[np.inf, np.inf], lam=1).replace(**terms)
    assert fast.solve(problem).objective == pytest.approx(12.5)
    assert fast.lam_max(problem) == 0
    assert not fast.solve(problem.replace(lam=None, max_residual=6)).coef.any()
    with pytest.raises(InfeasibleError):
        fast.solve(problem.replace(lam=None))
