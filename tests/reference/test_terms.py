"""The further terms in the reference: its pieces against NumPy, and its optima against those of plain problems."""

from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from numpy.linalg import norm

from bgsc import ConvergenceError, IllPosedWarning, InfeasibleError, InputError, Problem, reference
from bgsc.verification import certify

RNG = np.random.default_rng(0)
D, X, NOISE = RNG.normal(size=(7, 6)), RNG.normal(size=(7, 2)), RNG.normal(size=(7, 6))
W = RNG.uniform(0.2, 5, X.shape) * (np.arange(7)[:, None] != [1, 4])
PLANTED = np.array([[1, 2], [3, 0], [0, 0], [0, 0], [0, 0], [0, 0]])
BASE = Problem(D, X, blocks=2, groups="all", lam=0.4)
FORMS = [{}, {"lam": None}, {"lam": None, "max_residual": 0.3}]
KINDS = [{"nonnegative": True}, {"D": D + 1j * NOISE}, {"X": D @ PLANTED * (1 + 2j)}]
ALL_TERMS = BASE.replace(
    X=np.where(W > 0, D @ PLANTED + 5, 1e30), l1=np.arange(6) / 9, ridge=[0, 2, 1], intercept=True, fit_weights=W
)


def optimum(problem, **options):
    return reference.solve(problem, **options).objective


@pytest.mark.parametrize(("p", "reconstructed", "lifted"), [(2, False, True), (1, True, True), (3, True, False)])
@pytest.mark.parametrize("kind", KINDS)
def test_each_piece_has_its_value(rng, kind, p, reconstructed, lifted):
    problem = ALL_TERMS.replace(p=p, reconstructed=reconstructed, groups=[1, 0], weights=[0, 2, 1], **kind)
    pieces = reference.formulate(problem, lifted=lifted)
    for variable in pieces.residual.variables():
        variable.value = rng.normal(size=variable.shape)
    C, mu = pieces.coef.value, pieces.intercept.value
    R = np.sqrt(W) * (problem.X - problem.D @ C - mu)
    parts = [problem.D[:, j : j + 2] @ C[j : j + 2] if reconstructed else C[j : j + 2] for j in (2, 4)]
    Omega = 2 * norm(parts[0], p, axis=0).sum() + norm(parts[1], p, axis=0).sum()
    Omega += problem.l1 @ np.abs(C).sum(axis=1) + norm(C[2:4]) ** 2 + norm(C[4:]) ** 2 / 2

    assert np.iscomplexobj(C) == np.iscomplexobj(mu) == (not problem.nonnegative)
    np.testing.assert_allclose(pieces.residual.value, R, atol=1e-12)
    assert pieces.penalty.value == pytest.approx(Omega, rel=1e-12)
    assert pieces.objective.value == pytest.approx(norm(R) ** 2 / 2 + 0.4 * Omega, rel=1e-12)
    assert [norm(each.residual) for each in pieces.constraints] == [norm(np.fmin(C, 0))] * problem.nonnegative


@pytest.mark.parametrize(("form", "lifted"), list(zip(FORMS, [True, False, True], strict=True)))
@pytest.mark.parametrize("kind", KINDS)
def test_the_solution_is_certified_and_is_that_of_formulate(kind, form, lifted):
    problem = ALL_TERMS.replace(groups=[1, 0] if "nonnegative" in kind else "all", **kind, **form)
    solution, pieces = reference.solve(problem, lifted=lifted), reference.formulate(problem)
    value = cp.Problem(cp.Minimize(pieces.objective), pieces.constraints).solve(solver="CLARABEL")
    assert value == pytest.approx(solution.objective, rel=1e-6)
    assert certify(problem, solution)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("phase", [1, 1j])
def test_the_dual_point_attains_the_optimum(form, phase):
    """Half of the atoms are excluded, so that X has a part outside the range unless it is planted."""
    signals = phase * D @ PLANTED + 3 + (0 if form == {"lam": None} else 0.02 * X)
    problem = BASE.replace(X=signals, intercept=True, fit_weights=W, l1=0.5, weights=[1, 1, np.inf], **form)
    solution = reference.solve(problem)
    Theta = solution.dual
    scaled = norm(Theta[W > 0] / np.sqrt(W[W > 0]))
    value = np.vdot(signals, Theta).real - (scaled**2 / 2 if problem.lam else (problem.max_residual or 0) * scaled)
    excess = np.fmax(np.abs(D.T @ Theta) / (problem.lam or 1) - 0.5, 0)
    assert value == pytest.approx(solution.objective, rel=1e-7)
    assert max(norm(excess[:2]), norm(excess[2:4])) == pytest.approx(1, rel=1e-7)
    assert not Theta[W == 0].any()
    np.testing.assert_allclose(Theta.sum(axis=0), 0, atol=1e-8)


def centred(problem):
    return {"intercept": True}, problem.replace(D=D - D.mean(axis=0), X=X - X.mean(axis=0))


def free_column(problem):
    wider = problem.replace(D=np.column_stack([D, np.ones(7)]), blocks=np.arange(7) // 2, weights=[1, 1, 1, 0])
    return {"intercept": True}, wider


def stacked(problem):
    return {"ridge": 3}, problem.replace(D=np.vstack([D, np.sqrt(0.4 * 3) * np.eye(6)]), X=np.pad(X, [(0, 6), (0, 0)]))


def scaled_rows(problem):
    return {"fit_weights": W[:, 0]}, problem.replace(D=np.sqrt(W[:, :1]) * D, X=np.sqrt(W[:, :1]) * X)


def embedded(problem):
    Y = X[::-1]
    real = problem.replace(D=np.block([[D, -NOISE], [NOISE, D]]), X=np.vstack([X, Y]), blocks=[0, 0, 1, 1, 2, 2] * 2)
    return {"D": D + 1j * NOISE, "X": X + 1j * Y}, real


@pytest.mark.parametrize("reconstructed", [False, True])
@pytest.mark.parametrize("reduction", [centred, free_column, stacked, scaled_rows, embedded])
def test_reductions_to_a_plain_problem(reduction, reconstructed):
    """Those that change the atoms' norms change the reconstructed penalty too, and so fail for it."""
    problem = BASE.replace(reconstructed=reconstructed)
    terms, plain = reduction(problem)
    error = abs(optimum(problem.replace(**terms)) / optimum(plain) - 1)
    assert error > 1e-3 if reconstructed and reduction in (centred, stacked, scaled_rows) else error < 1e-7


def test_complex_at_p_1_has_real_pairs_as_blocks():
    terms, real = embedded(BASE)
    assert optimum(BASE.replace(p=1, **terms)) == pytest.approx(optimum(real.replace(blocks=[*range(6)] * 2, groups=1)))


def test_a_small_real_part_is_kept():
    """CVXPY would take these constants to be imaginary."""
    problem = BASE.replace(D=D + 20j * NOISE, X=X + 20j * X[::-1], reconstructed=True)
    small = problem.replace(D=1e-6 * problem.D, X=1e-6 * problem.X, lam=1e-6 * problem.lam)
    assert 1e12 * optimum(small) == pytest.approx(optimum(problem), rel=1e-7)


def test_a_ray_of_optima():
    """An atom and its opposite cancel at no cost, so the non-negative coefficients of their block are unbounded."""
    atoms = np.column_stack([D[:, :2], -D[:, :2]])
    signed = BASE.replace(D=D[:, :2], reconstructed=True, lam=norm(np.linalg.qr(D[:, :2]).Q.T @ X))
    assert optimum(signed.replace(D=atoms, blocks=4, nonnegative=True)) == pytest.approx(optimum(signed), rel=1e-8)


def test_zeros_are_exact_and_one_signal_has_one_intercept():
    """The prox clips, thresholds by τ, shrinks the block and divides by 1 + ρ."""
    problem = Problem(np.eye(7, 6), [4, 5, 0.5, 3, -9, 1, 0], blocks=2, lam=1, l1=1, ridge=1, nonnegative=True)
    solution = reference.solve(problem)
    np.testing.assert_allclose(solution.coef, [1.2, 1.6, 0, 0.5, 0, 0], rtol=1e-5)
    assert (solution.active_blocks.ravel().tolist(), solution.intercept) == ([True, True, False], 0.0)
    solution = reference.solve(problem.replace(intercept=True, lam=100))
    assert (np.shape(solution.intercept), solution.intercept) == ((), pytest.approx(4.5 / 7))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("nonnegative", [False, True])
def test_an_optimum_of_zero(form, nonnegative):
    problem = BASE.replace(X=D @ PLANTED + 0.1, weights=[0, 1, 1], intercept=True, nonnegative=nonnegative, **form)
    solution = reference.solve(problem)
    assert (solution.gap, solution.coef[2:].any()) == (0, False)
    np.testing.assert_allclose(D @ solution.coef + solution.intercept, problem.X, atol=1e-13)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("terms", [{"nonnegative": True}, {"intercept": True, "fit_weights": W[:, 0]}])
def test_a_signal_that_rounding_put_out_of_reach(terms, dtype):
    problem = Problem(D[:, :4].astype(dtype), (D @ PLANTED).astype(dtype), blocks=2, groups="all", **terms)
    np.testing.assert_allclose(reference.solve(problem).coef, PLANTED[:4], atol=1e-5)


@pytest.mark.parametrize(
    ("terms", "least", "where"), [({"nonnegative": True}, 10, "cone"), ({"l1": 1}, 8, "range of D")]
)
def test_a_signal_out_of_reach(terms, least, where):
    problem = Problem(np.eye(3, 2), [[1, 1], [1, -3], [0, 4]], blocks=1, groups=1, fit_weights=[1, 4, 4], **terms)
    with pytest.raises(InfeasibleError, match=where) as caught:
        reference.solve(problem.replace(max_residual=7.9))
    assert (caught.value.group, caught.value.least_residual) == (1, pytest.approx(least))
    assert reference.solve(problem.replace(max_residual=least)).coef[0, 1] == pytest.approx(1)


def test_offsets_cost_no_digits():
    atoms, signals = np.round(D * 64) / 64, np.round(X * 64) / 64  # so that adding the offsets rounds nothing
    problem = BASE.replace(D=atoms, X=signals, intercept=True, fit_weights=W)
    assert optimum(problem.replace(D=atoms + 2**30, X=signals - 2**33)) == pytest.approx(optimum(problem), rel=1e-8)


def test_nearly_dependent_atoms_of_a_reconstructed_block():
    skewed = D.copy()
    skewed[:, 1] = D[:, 0] + 1e-9 * D[:, 1]
    problem = BASE.replace(reconstructed=True, intercept=True)
    assert optimum(problem.replace(D=skewed)) == pytest.approx(optimum(problem), rel=1e-5)


@pytest.mark.parametrize("rows", ["all", "of one signal"])
def test_rounding_noise_buys_no_direction(rows):
    """An atom is another plus a constant. In single precision it still is, to within rounding."""
    atoms = D.copy()
    atoms[:, 1] = 0.3 * D[:, 0] + 0.7
    atoms[1, 1] += rows != "all"
    problem = BASE.replace(D=atoms, intercept=True, weights=[0, 1, 1], fit_weights=W)
    single = problem.replace(D=atoms.astype(np.float32))
    assert optimum(single) == pytest.approx(optimum(problem), rel=1e-5)
    assert optimum(single.replace(D=single.D)) < 0.999 * optimum(problem)  # In double precision the noise is data.


@pytest.mark.parametrize("call", [reference.solve, reference.formulate])
def test_an_unclear_rank_warns(call):
    atoms = D.copy()
    atoms[:, 1] = 1 + 2e-6 * D[:, 1]
    with pytest.warns(IllPosedWarning):
        call(BASE.replace(D=atoms.astype(np.float32), intercept=True, weights=[0, 1, 1]))


def test_choosing_the_solver():
    assert optimum(ALL_TERMS, solver="SCS") == pytest.approx(optimum(ALL_TERMS))


def test_the_lift_carries_each_term(rng):
    problem = ALL_TERMS.replace(D=D + 1j * NOISE)
    lift, C, mu = reference.lift(problem), rng.normal(size=(6, 2)) + 1j, rng.normal(size=2)
    residual = np.sqrt(lift.fit_weights) * (lift.x - lift.D @ lift.flatten(C) - lift.ones @ mu)
    np.testing.assert_allclose(residual, (np.sqrt(W) * (problem.X - problem.D @ C - mu)).T.ravel())
    assert lift.l1 @ np.abs(lift.flatten(C)) == pytest.approx(problem.l1 @ np.abs(C).sum(axis=1))
    np.testing.assert_array_equal(lift.unflatten(lift.flatten(C)), C)
    assert (lift.ridge.tolist(), lift.nonnegative, reference.lift(BASE).ones) == ([0, 2, 1], False, None)
    assert reference.lift(BASE.replace(nonnegative=True)).nonnegative


@pytest.mark.parametrize("lifted", [False, True])
def test_sparsest(lifted):
    atoms = D + 1j * NOISE
    problem = ALL_TERMS.replace(D=atoms, X=np.where(W > 0, atoms @ PLANTED * 2j + 5, 99), lam=None, groups=1)
    found = reference.sparsest(problem.replace(weights=[0, 1, 1]), lifted=lifted)
    np.testing.assert_allclose(found.coef, 2j * PLANTED, atol=1e-10)
    np.testing.assert_allclose(found.intercept, [5, 5])
    assert (found.k.tolist(), found.unique, found.active_blocks.shape) == ([1, 1], True, (3, 2))
    with pytest.raises(InputError, match="in the same rows"):
        reference.sparsest(problem.replace(groups="all"))
    with pytest.raises(InputError, match="does not take nonnegative"):
        reference.sparsest(BASE.replace(lam=None, nonnegative=True))


def test_rounding_errors_in_the_range_s_basis_set_no_units():
    """D is sparse and has rows of zeros, where a computed basis has entries near 1e-16."""
    problem = Problem.load(Path(__file__).with_name("rows-of-zeros.npz"))
    assert certify(problem, reference.solve(problem))


@pytest.mark.parametrize("seed", range(5))
def test_the_rank_rule_leaves_exact_zeros_in_the_free_atoms(seed):
    """The optimum is zero. Dust in the rows of zeros would be paid for by the intercept, and keep it from that."""
    D = np.outer([0, 1, 0], np.random.default_rng(seed).normal(size=4))
    problem = Problem(D, [0, 0.7, 0], blocks=4, weights=[0], lam=1, intercept=True, fit_weights=[3, 1, 2])
    solution = reference.solve(problem)
    assert solution.intercept == 0
    assert certify(problem, solution)


def with_and_without_dust(seed, reconstructed):
    """One problem whose atoms have mostly zeros, and the same with rounding noise in their place."""
    rng = np.random.default_rng(seed)
    D = np.zeros((8, 9))
    for atom in D.T:
        atom[4 + 2 * rng.integers(2) :][:2] = rng.normal(size=2)
    D[:, 5] = rng.normal(size=8)
    dust = (D == 0) * 10.0 ** rng.choice([-17, -25, -33]) * rng.normal(size=D.shape)
    X = rng.normal(size=(8, 2))
    W = rng.uniform(0.3, 3, X.shape) * (rng.random(X.shape) > 0.2)
    blocks = [1, 1, 0, 1, 1, 2, 1, 0, 0]
    clean = Problem(D, X, blocks=blocks, groups="all", lam=0.5, reconstructed=reconstructed, fit_weights=W)
    return clean.replace(D=D + dust), clean


@pytest.mark.parametrize("reconstructed", [False, True])
@pytest.mark.parametrize("seed", range(30))
def test_rounding_noise_in_place_of_zeros_changes_nothing(seed, reconstructed):
    dusty, clean = with_and_without_dust(seed, reconstructed)
    assert optimum(dusty) == pytest.approx(optimum(clean), rel=1e-7)


@pytest.mark.parametrize("weight", [1e3, 1e20, 1e50])
def test_a_dear_atom_that_is_needed_under_nonnegativity(weight):
    problem = Problem([[1, 1], [0, 1]], [1, 2], blocks=1, nonnegative=True, weights=[1, weight], max_residual=1)
    assert optimum(problem) == pytest.approx(weight, rel=1e-7)
    assert optimum(problem.replace(max_residual=0.9)) > weight


@pytest.mark.parametrize(
    ("form", "expected"), [({"lam": 1e-3}, 0.003175), ({}, 0.15), ({"max_residual": 0.01}, 0.13735)]
)
def test_a_large_unpenalised_coefficient_may_still_end_at_zero(form, expected):
    """The column of years takes over the offset, and would push the constant's coefficient below zero."""
    t = np.linspace(-1, 1, 5)
    atoms = np.column_stack([np.ones(5), 2000 + t, t])[:, : 2 if "lam" in form else 3]
    problem = Problem(atoms, 100 + 0.1 * t, blocks=1, weights=np.arange(atoms.shape[1]), nonnegative=True, **form)
    assert optimum(problem) == pytest.approx(expected, rel=1e-4)
    with pytest.raises(InfeasibleError):
        reference.solve(Problem(atoms[:, :2], problem.X, blocks=1, weights=[0, 1], nonnegative=True))


@pytest.mark.parametrize("size", [1e33, 1e50])
def test_a_dual_point_that_is_very_far_outside_bounds_nothing(size):
    """The optimum is 3, and one wrong last bit costs far more. A large gap is honest then, if it is true."""
    try:
        solution = reference.solve(Problem(size * np.eye(2), [size, 2 * size], blocks=1, lam=1))
    except ConvergenceError as error:
        solution = error.solution
    assert solution.objective * (1 - solution.gap) <= 3 * (1 + 1e-12)


@pytest.mark.parametrize("cheap", [1e-20, 1e-50, 1e-60])
@pytest.mark.parametrize("p", [2, np.inf])
def test_a_very_cheap_atom_is_as_good_as_unpenalised(rng, cheap, p):
    problem = Problem(rng.normal(size=(3, 5)), rng.normal(size=3), blocks=1, weights=[1, 1e20, 0, 1e20, 1], p=p)
    assert optimum(problem.replace(weights=[1, 1e20, cheap, 1e20, 1])) == pytest.approx(optimum(problem), rel=1e-7)


@pytest.mark.filterwarnings("ignore::bgsc.IllPosedWarning")
@pytest.mark.parametrize("options", [{"reconstructed": True}, {"weights": [0, 1, 1]}])
def test_heavy_weights_on_rows_that_the_rank_rule_cuts_accuse_no_program(rng, options):
    sizes = np.array([1, 1e-8, 1e-8])
    atoms = np.float32(sizes[:, None] * rng.normal(size=(3, 6)))
    problem = Problem(atoms, sizes * rng.normal(size=3), blocks=2, lam=0.1, fit_weights=sizes**-2, **options)
    assert reference.solve(problem).gap <= 1e-8


def test_an_unpenalised_atom_that_the_intercept_spans():
    problem = Problem([[1, 0], [1, 1]], [0, 1], blocks=1, weights=[0, 1], lam=0.1, nonnegative=True, intercept=True)
    solution = reference.solve(problem)
    assert (solution.objective, solution.coef[0]) == (pytest.approx(0.09, rel=1e-8), 0)


@pytest.mark.parametrize("seed", range(25))
def test_such_an_atom_in_an_ordinary_regression(seed):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(30, 6))
    without = Problem(features, features[:, :3].sum(axis=1) + rng.normal(size=30), blocks=1, lam=2, nonnegative=True)
    without = without.replace(intercept=True)
    problem = without.replace(D=np.column_stack([np.full(30, 1 + seed % 3 / 10), features]), weights=[0] + 6 * [1])
    solution = reference.solve(problem)
    assert solution.objective == pytest.approx(optimum(without), rel=1e-8)
    assert certify(problem, solution)


@pytest.mark.parametrize("share", [1 - 1e-6, 1 - 1e-9, 1 - 1e-13])
@pytest.mark.parametrize("spelling", [{"weights": np.zeros(12), "l1": 1}, {"fit_weights": np.full(6, 4)}])
def test_a_bound_that_zero_all_but_meets_in_another_spelling(rng, share, spelling):
    x = rng.normal(size=6)
    problem = Problem(rng.normal(size=(6, 12)), x, blocks=1, max_residual=share * norm(x))
    bound = problem.max_residual * (2 if "fit_weights" in spelling else 1)
    assert optimum(problem.replace(max_residual=bound, **spelling)) == pytest.approx(optimum(problem), rel=1e-7, abs=0)


@pytest.mark.parametrize("terms", [{}, {"p": 1.5}, {"reconstructed": True}, {"intercept": True, "ridge": 0.1}])
@pytest.mark.parametrize("form", [{"lam": 2}, {}, {"max_residual": 0.5}])
def test_inactive_blocks_are_exactly_zero(rng, form, terms):
    atoms = rng.normal(size=(20, 24))
    problem = Problem(atoms, atoms[:, :2] @ [[1, 2], [3, -1]], blocks=2, groups="all", **form, **terms)
    solution = reference.solve(problem)
    assert np.flatnonzero(solution.coef.any(axis=1)).tolist() == [0, 1]
    assert np.flatnonzero(solution.active_blocks).tolist() == [0]
