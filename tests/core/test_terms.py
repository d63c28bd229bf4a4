"""The further terms, and complex and sparse data, as `Problem` takes, cuts and stores them."""

import numpy as np
import pytest
from scipy import sparse

from bgsc import InfeasibleError, InputError, Problem, _fields
from bgsc._problem import take

D = np.arange(12.0).reshape(3, 4)
X = np.array([[1, 2], [np.nan, 3], [4, 5]])
W = np.array([[1, 2], [0, 1], [3, 1]])
FULL = {"l1": [0, 1, 2, 3], "ridge": [4, 5], "nonnegative": True, "intercept": True, "fit_weights": W}


def saved(problem, tmp_path):
    problem.save(tmp_path / "problem.npz")
    with np.load(tmp_path / "problem.npz") as archive:
        return dict(archive), Problem.load(tmp_path / "problem.npz")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"fit_weights": None}, r"X holds NaN .* index \(1, 0\).* set fit_weights to 0"),
        ({"fit_weights": [1, 1, 0]}, r"NaN at index \(1, 0\), where fit_weights is not 0"),
        ({"X": np.where(W, X, np.inf)}, "X holds NaN or infinity"),
        ({"fit_weights": W * [1, 0]}, "Signal 1 of X has no entry left"),
        ({"fit_weights": [1, 0]}, "one entry per row"),
        ({"fit_weights": -W}, "fit_weights must not be negative"),
        ({"D": 1j * D}, "nonnegative=True needs real data"),
        ({"l1": [1, 2]}, "each of the 4 atoms"),
        ({"l1": np.nan}, "l1 must not be negative, NaN"),
        ({"ridge": [1, 2, 3, 4]}, "each of the 2 blocks"),
        ({"ridge": 1e-99}, "ridge must be 0, or between"),
        ({"intercept": 1}, "intercept must be True or False"),
        ({"D": sparse.csr_array(np.where(D == 6, np.nan, D))}, r"D holds NaN .* index \(1, 2\)"),
        ({"D": sparse.csr_array(1e-200 * D)}, "Column 0 of D has a norm outside"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(InputError, match=message):
        Problem(**({"D": D, "X": X, "blocks": 2, "groups": 1} | FULL | change))


def test_a_missing_entry_is_zero_until_its_weight_is_taken_away():
    problem = Problem(D, X, blocks=2, groups=1, fit_weights=W)
    assert problem.X[1, 0] == 0
    assert np.isnan(X[1, 0])
    with pytest.raises(InputError, match="NaN"):
        problem.replace(lam=1).replace(fit_weights=None)


def test_neutral_terms_leave_a_plain_problem_in_version_1(tmp_path):
    problem = Problem(sparse.csr_array(D), [1, 2, 3], blocks=2, l1=0, ridge=[0, 0], fit_weights=np.ones((3, 1)))
    assert not _fields.further(problem)
    arrays, _ = saved(problem, tmp_path)
    assert arrays["format_version"] == 1
    assert arrays.keys() <= {"format_version", *_fields.PLAIN}


@pytest.mark.parametrize("atoms", [D, sparse.coo_array(D), sparse.csr_matrix(D, dtype=np.float32)])
def test_every_term_is_saved_in_version_2(atoms, tmp_path):
    problem = Problem(atoms, X, blocks=2, groups=1, lam=1, **FULL)
    arrays, loaded = saved(problem, tmp_path)
    assert arrays["format_version"] == 2
    assert np.isnan(arrays["X"][1, 0])
    assert (loaded._is_sparse, loaded._precision) == (sparse.issparse(atoms), problem._precision)
    for name in _fields.names():
        np.testing.assert_array_equal(getattr(loaded, name), getattr(problem, name))


def test_complex_data_keep_their_precision(tmp_path):
    arrays, loaded = saved(Problem((1j * D).astype(np.complex64), [1, 2, 3], blocks=2), tmp_path)
    assert (arrays["format_version"], arrays["D"].dtype, loaded.D.dtype) == (2, np.complex64, np.complex128)
    np.testing.assert_array_equal(loaded.D, 1j * D)


def test_a_large_sparse_dictionary_stays_so(tmp_path):
    problem = Problem(sparse.eye_array(2**16), np.ones(2**16), blocks=1)
    arrays, loaded = saved(problem.replace(lam=1), tmp_path)
    assert (arrays["format_version"], loaded._D.nnz) == (2, 2**16)
    with pytest.raises(InputError, match="which keep D sparse"):
        _ = loaded.D


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 1}, "which format version 1 does not"),
        ({"D": D}, "has the field 'D_data'"),
        ({"D_indices": np.full(11, 7)}, "indices"),
        ({"D_shape": np.array([3.5, 4])}, "whole numbers"),
        ({"D_indptr": None}, "has no D_indptr"),
    ],
)
def test_a_damaged_file_is_refused(change, message, tmp_path):
    arrays, _ = saved(Problem(sparse.csr_array(D), [1, 2, 3], blocks=2, l1=1), tmp_path)
    np.savez(
        tmp_path / "damaged.npz", **{name: array for name, array in (arrays | change).items() if array is not None}
    )
    with pytest.raises(InputError, match=message):
        Problem.load(tmp_path / "damaged.npz")


def test_take_cuts_each_term_with_its_axis():
    problem = Problem(sparse.csr_array(D), X, blocks=2, groups=1, **FULL)
    part = take(problem, rows=np.array([2, 1]), atoms=np.array([3, 2]), signals=np.array([0]))
    assert part._is_sparse
    assert (part.D.tolist(), part.l1.tolist(), part.ridge.tolist()) == ([[11, 10], [7, 6]], [3, 2], [5])
    assert part.fit_weights.tolist() == [[3], [0]]


def test_the_cone_is_named():
    assert "outside the non-negative cone" in str(InfeasibleError(0, 1.5, nonnegative=True))
