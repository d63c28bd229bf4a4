"""The rank rule, by problems whose optimum it decides, and wrong rules that those problems must expose."""

import warnings

import cvxpy as cp
import numpy as np
import pytest

from bgsc import IllPosedWarning, InfeasibleError, Problem, _rank, reference
from bgsc.reference._truncation import _span

YEAR = 2000 + np.arange(5000) % 7
TREND = np.float32([np.ones(5000), YEAR]).T
TINY_ATOM = np.float32([[1, 0], [0, 2**-24]])
TWINS = np.float32([[1, 1], [0, 2**-24]])  # one atom, but for a rounding error

OPTIMA = {
    "a trend": (Problem(TREND, (YEAR - 2010) / 2, blocks=2, weights=[0], lam=1), 0),
    "a tiny atom, unpenalised": (Problem(TINY_ATOM, [1, 1], blocks=1, weights=[0, 0], lam=1), 0),
    "a tiny atom, reconstructed": (Problem(TINY_ATOM, [3, 4], blocks=2, reconstructed=True, lam=1), 4.5),
    "twins, unpenalised": (Problem(TWINS, [0, 1], blocks=1, weights=[0, 0], lam=1), 0.5),
    "twins, reconstructed": (Problem(TWINS, [3, 4], blocks=2, reconstructed=True, lam=1), 10.5),
    "twins, in the exact form": (Problem(TWINS, [1, 2**-22], blocks=1), 1),
    "twins that pay": (Problem(TWINS, [0, 1], blocks=2, p=1, lam=2.0**-26), 0.375),
}


def missed(solve=reference.solve):
    return {name for name, (P, optimum) in OPTIMA.items() if solve(P).objective != pytest.approx(optimum, abs=1e-6)}


@pytest.mark.parametrize("lifted", [False, True])
def test_the_rule_gives_the_known_optima(lifted):
    assert not missed(lambda problem: reference.solve(problem, lifted=lifted))


@pytest.mark.filterwarnings("ignore::bgsc.IllPosedWarning")
@pytest.mark.parametrize(
    ("name", "wrong", "exposed_by"),
    [
        ("threshold", lambda rows, atoms, largest, precision: max(rows, atoms) * precision * largest, "a trend"),
        ("atom_norms", lambda D: np.ones(D.shape[1]), "a tiny atom, unpenalised"),
        ("atom_norms", lambda D: np.ones(D.shape[1]), "a tiny atom, reconstructed"),
        ("threshold", lambda *_: 0, "twins, unpenalised"),
        ("threshold", lambda *_: 0, "twins, reconstructed"),
        ("threshold", lambda *_: 0, "twins, in the exact form"),
    ],
)
def test_a_wrong_rule_is_exposed(monkeypatch, name, wrong, exposed_by):
    monkeypatch.setattr(_rank if name == "threshold" else _span, name, wrong)
    assert exposed_by in missed()


def test_cutting_a_block_that_pays_is_exposed():
    problem, optimum = OPTIMA["twins that pay"]
    cut = problem.replace(D=problem.D - _span.Span(problem.D, problem._precision).project(problem.D)[1].high)
    assert reference.solve(cut).objective > optimum + 0.1


def at_the_difference_of_twins(pieces):
    """Set the coefficients to those for which the twins, as given, fit (0, 1)."""
    variable = pieces.coef.variables()[0]
    variable.value = np.reshape([-(2.0**24), 2.0**24], variable.shape)
    return pieces


@pytest.mark.parametrize("options", [{"weights": [0]}, {"reconstructed": True}])
@pytest.mark.parametrize("lifted", [False, True])
def test_formulate_cuts_blocks_that_cost_nothing(options, lifted):
    pieces = reference.formulate(Problem(TWINS, [0, 0], blocks=2, lam=1, **options), lifted=lifted)
    np.testing.assert_allclose(at_the_difference_of_twins(pieces).residual.value, 0, atol=1e-6)


def test_formulate_cuts_the_range_in_a_constraint():
    problem, optimum = OPTIMA["twins, in the exact form"]
    pieces = reference.formulate(problem.replace(X=1e3 * problem.X))
    program = cp.Problem(cp.Minimize(pieces.objective), pieces.constraints)
    assert program.solve(solver="CLARABEL") == pytest.approx(1e3 * optimum)
    pieces = reference.formulate(problem.replace(X=[0, 1]))
    assert cp.Problem(cp.Minimize(0), pieces.constraints).solve(solver="CLARABEL") == np.inf


@pytest.mark.parametrize("form", [{"lam": 1}, {}])
def test_formulate_leaves_a_block_that_pays(form):
    pieces = reference.formulate(Problem(TWINS, [0, 0], blocks=2, **form))
    assert at_the_difference_of_twins(pieces).residual.value.tolist() == [0, -1]


@pytest.mark.parametrize("lifted", [False, True])
def test_sparsest_follows_the_rule(lifted):
    found = reference.sparsest(Problem(TREND, (YEAR - 2010) / 2, blocks=2), lifted=lifted)
    np.testing.assert_allclose(found.coef, [-1005, 0.5])
    np.testing.assert_allclose(reference.sparsest(Problem(TINY_ATOM, [1, 1], blocks=2), lifted=lifted).coef, [1, 2**24])
    with pytest.raises(InfeasibleError):
        reference.sparsest(Problem(TWINS, [0, 1], blocks=1), lifted=lifted)


@pytest.mark.parametrize("call", [reference.solve, reference.formulate, reference.sparsest])
@pytest.mark.parametrize(("angle", "unclear"), [(2**-23, False), (2**-21, True), (2**-19, True), (2**-17, False)])
def test_an_unclear_rank_warns(call, angle, unclear):
    """The threshold is at an angle of 2⁻²¹."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        call(Problem(np.float32([[1, 1], [0, angle]]), [1, 0], blocks=1))
    assert [(warning.category, warning.filename) for warning in caught] == [(IllPosedWarning, __file__)] * unclear


def test_gaussian_bumps_have_no_clear_rank():
    grid = np.linspace(0, 1, 100)
    D = np.exp(-(((grid[:, None] - grid) / 0.05) ** 2) / 2)
    D /= np.linalg.norm(D, axis=0)
    with pytest.warns(IllPosedWarning):
        reference.solve(Problem(D, D[:, 20] + D[:, 60] - D[:, 61], blocks=4))


@pytest.mark.parametrize("options", [{"weights": [0]}, {"reconstructed": True}])
def test_a_deficient_block_has_the_least_norm(options):
    np.testing.assert_allclose(reference.solve(Problem([[1, 2], [3, 6]], [5, 15], blocks=2, **options)).coef, [1, 2])


def test_a_cut_block_fits_with_the_atoms_as_given(rng):
    """Its least-norm coefficients would bring the noise of single precision into the fit."""
    D = np.float32(rng.normal(size=(6, 2)) @ rng.normal(size=(2, 4)) * [1, 10, 100, 1000]).astype(float)
    U = np.linalg.svd(D / np.linalg.norm(D, axis=0))[0][:, :2]
    x = rng.normal(size=6)
    coef = reference.solve(Problem(np.float32(D), x, blocks=4, weights=[0], lam=1)).coef
    np.testing.assert_allclose(D @ coef, U @ (U.T @ x), rtol=0, atol=1e-12)
