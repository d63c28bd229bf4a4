"""A dictionary that is an operator: its tests when it is taken, solving and judging by products, and its matrix."""

import pickle
import re
from dataclasses import replace

import numpy as np
import pylops
import pytest
from operator_survey import outcomes, with_pylops
from scipy import fft
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from bgsc import InfeasibleError, InputError, Problem, fast, reference, verification
from bgsc._operator import Operator
from bgsc.verification import certify

ROWS, ATOMS = 4096, 16384  # past the size at which the matrix is built


def partial_transform(dtype=float, rows=ROWS, atoms=ATOMS):
    kept = np.random.default_rng(0).choice(atoms, rows, replace=False)
    forward, inverse = (fft.dct, fft.idct) if dtype is float else (fft.fft, fft.ifft)

    def adjoint(r):
        padded = np.zeros(atoms, dtype)
        padded[kept] = r
        return inverse(padded, norm="ortho")

    return LinearOperator((rows, atoms), lambda c: forward(c, norm="ortho")[kept], adjoint, dtype=dtype)


def planted(D, rng, noise=0.0):
    c = rng.uniform(0.5, 1, D.shape[1]) * (rng.random(D.shape[1] // 4) < 0.02).repeat(4)
    return c, D @ c + noise * rng.normal(size=D.shape[0])


@pytest.fixture
def products_only(monkeypatch):
    build = Operator.toarray

    def few_columns(D):
        assert min(D.shape) < 20, "the matrix was built"
        return build(D)

    monkeypatch.setattr(Operator, "toarray", few_columns)


FORMS = {"penalised": {"lam": 0.02}, "bounded": {"max_residual": 0.1}, "exact": {}}
TERMS = {
    "plain": {},
    "lasso": {"p": 1},
    "elastic net": {"l1": 0.3, "ridge": 0.1},
    "nonnegative": {"nonnegative": True},
    "weights": {"weights": np.r_[0, 0, np.geomspace(0.5, 2, ATOMS // 4 - 2)]},
    "holes and intercept": {"fit_weights": np.arange(ROWS) % 5, "intercept": True},
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("terms", [*TERMS, "complex"])
def test_a_large_operator_is_solved_and_judged_by_products(form, terms, rng, products_only):
    D = partial_transform(complex if terms == "complex" else float)
    c, x = planted(D, rng, noise=0 if form == "exact" else 1e-3)
    problem = Problem(D, x, blocks=4, **FORMS[form], **TERMS.get(terms, {}))
    solution = fast.solve(problem)
    assert np.linalg.norm(solution.coef - c) < 0.25 * np.linalg.norm(c)

    certificate = certify(problem, solution.coef)
    assert (certificate.verdict, certificate.evidence) == ("pass", "operator")
    assert bool(certificate.caveats) == (form == "exact")
    assert certify(problem, replace(solution, coef=1.02 * solution.coef)).verdict == "fail"


def test_the_exact_form_names_the_nearby_signal_and_fails_a_dearer_fit(rng, products_only):
    D = partial_transform()
    c, x = planted(D, rng)
    problem = Problem(D, x, blocks=4)
    (caveat,) = certify(problem, c).caveats
    assert 0 < float(re.search(r"within (\S+) of X", caveat)[1]) < 1e-10 * np.linalg.norm(x)
    least_squares = certify(problem, D.H @ x)
    assert least_squares.verdict == "fail"
    assert np.allclose(least_squares.better, c, atol=1e-6)


def test_a_small_residual_on_a_weak_direction_is_no_pass(products_only):
    scales = np.r_[1e-9, np.ones(4999)]
    D = LinearOperator((5000, 5000), lambda c: scales * c, lambda r: scales * r)
    c = np.r_[1.0, 1.0, np.zeros(4998)]
    assert not certify(Problem(D, D @ c, blocks=1), np.r_[0, c[1:]])


@pytest.mark.parametrize("loss", ["logistic", "poisson"])
def test_a_path_with_another_loss(loss, rng, products_only):
    D = partial_transform()
    eta = 10 * planted(D, rng)[1]
    x = rng.poisson(np.exp(eta / 3)) if loss == "poisson" else eta + rng.logistic(size=ROWS) > 0
    problem = Problem(D, x, blocks=4, lam=1, loss=loss, intercept=True)
    lams = fast.lam_max(problem) * np.array([1.01, 0.8, 0.5])
    path = fast.path(problem, lams)
    assert [bool(solution.coef.any()) for solution in path] == [False, True, True]
    assert all(certify(problem.replace(lam=lam), each) for lam, each in zip(lams, path, strict=True))


@pytest.mark.parametrize("form", [{}, {"max_residual": 1.0}])
def test_a_signal_out_of_reach_is_refused(form, rng, products_only):
    with pytest.raises(InfeasibleError):
        fast.solve(Problem(partial_transform().H, rng.normal(size=ATOMS), blocks=4, **form))


@pytest.mark.parametrize("seed", range(12))
def test_an_operator_and_its_matrix_agree(seed):
    found = list(outcomes(seed, with_pylops if seed % 2 else aslinearoperator))
    assert "the same verdict" in found
    assert not [each for each in found if each.startswith("FAULT")]


def test_a_chain_of_pylops_operators(rng, products_only):
    D = pylops.Restriction(ATOMS, rng.choice(ATOMS, ROWS, replace=False), dtype=complex) @ pylops.signalprocessing.FFT(
        ATOMS, engine="scipy"
    )
    c, x = planted(D, rng)
    assert np.allclose(fast.solve(Problem(D, x, blocks=4)).coef, c, atol=1e-6)


def test_functions_get_flat_vectors_that_they_may_overwrite(rng):
    M, buffer = rng.normal(size=(6, 8)), np.empty(6)

    def careless(c):
        assert c.shape == (8,)
        np.matmul(M, c, out=buffer)
        c[:] = np.nan
        return buffer

    D = LinearOperator(M.shape, careless, lambda r: M.T @ r, dtype=float)
    matrix = Problem(M, rng.normal(size=(6, 3)) * (1 + 1j), blocks=2, groups="all", lam=0.5)
    solution = fast.solve(matrix)
    assert matrix.replace(D=D).objective(solution.coef) == pytest.approx(solution.objective)
    assert certify(matrix.replace(D=D), solution)


M = np.random.default_rng(1).normal(size=(5, 14)).view(complex)
MISTAKES = {
    "multiplies by the transpose": (M.dot, M.T.dot),
    "returns the conjugate of": (M.dot, lambda r: M.T @ r.conj()),
    "multiplies the conjugate of v": (M.dot, lambda r: M.conj().T @ r.conj()),
    r"matvec\. It is 0.2 times": (M.dot, lambda r: M.conj().T @ r / 5),
    "transpose of D.*It is 3 times": (M.dot, lambda r: 3 * M.T @ r),
    "An inverse is not an adjoint": (M.dot, np.linalg.pinv(M).dot),
    "differ by": (M.dot, lambda r: (M + 0.01 * np.eye(5, 7)).conj().T @ r),
    "not linear.*constant": (lambda c: M @ c + 1, M.conj().T.dot),
    "not linear.*real part": (lambda c: M @ c.real, lambda r: (M.conj().T @ r).real),
    "returns real values": (M.dot, lambda r: (M.conj().T @ r).real),
    "NaN": (lambda c: M @ c * np.nan, M.conj().T.dot),
    "has no adjoint": (M.dot, None),
    r"shape \(5, 7\), failed": (lambda c: c, M.conj().T.dot),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_wrong_operator_is_refused_with_its_mistake(message):
    with pytest.raises(InputError, match=message):
        Problem(LinearOperator(M.shape, *MISTAKES[message], dtype=complex), np.ones(5), blocks=1)


def test_an_operator_that_is_called_real_but_is_complex():
    assert np.allclose(Problem(LinearOperator(M.shape, M.dot, M.conj().T.dot, dtype=float), np.ones(5), blocks=1).D, M)


def test_products_in_single_precision_prove_no_more_than_they_can(rng, products_only):
    exact = partial_transform()
    D = LinearOperator(exact.shape, lambda c: np.float32(exact @ c), lambda r: np.float32(exact.H @ r), dtype=float)
    problem = Problem(exact, planted(exact, rng)[1], blocks=4, lam=0.02)
    assert certify(problem.replace(D=D), fast.solve(problem)).verdict == "undecided"


NEEDS_MATRIX = {
    "reference": lambda problem, path: reference.solve(problem).objective,
    "lift": lambda problem, path: reference.lift(problem).D.sum(),
    "prove": lambda problem, path: verification.prove(problem, np.zeros(len(problem.blocks))).verdict,
    "save": lambda problem, path: problem.save(path) or Problem.load(path).D.sum(),
    "reconstructed": lambda problem, path: fast.solve(problem.replace(reconstructed=True)).objective,
    "its verdict": lambda problem, path: certify(problem.replace(reconstructed=True), 0 * problem.blocks).objective,
}


@pytest.mark.parametrize("name", NEEDS_MATRIX)
def test_a_small_matrix_is_built_and_a_large_one_refused_with_its_size(name, rng, tmp_path):
    call, path, small = NEEDS_MATRIX[name], tmp_path / "problem.npz", rng.normal(size=(6, 8))
    with pytest.raises(InputError, match=f"{ROWS * ATOMS:,}"):
        call(Problem(partial_transform(), np.ones(ROWS), blocks=4, lam=1), path)
    assert not path.exists()
    problem = Problem(small, rng.normal(size=6), blocks=2, lam=0.1)
    assert call(problem.replace(D=aslinearoperator(small)), path) == pytest.approx(call(problem, path))


def test_coherences_and_pickles(rng):
    small = rng.normal(size=(6, 8))
    assert repr(verification.coherence(aslinearoperator(small), 2)) == repr(verification.coherence(small, 2))
    with pytest.raises(InputError, match=f"{ROWS * ATOMS:,}"):
        verification.coherence(partial_transform(), 4)
    problem = pickle.loads(pickle.dumps(Problem(aslinearoperator(small), np.ones(6), blocks=2)))
    assert np.array_equal(problem.D, small)
    assert "operator" in repr(problem)
