import dataclasses
import pickle

import numpy as np
import pytest
from scipy import sparse

from bgsc import ConvergenceError, InfeasibleError, InputError, Problem, fast

GOOD = {"D": np.eye(4, 6), "X": np.ones((4, 2)), "blocks": 2, "groups": 1, "lam": 1}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"D": np.full((4, 6), np.nan)}, "D holds NaN"),
        ({"X": np.full((4, 2), np.inf)}, "X holds NaN or infinity"),
        ({"X": np.ones((2, 4))}, "transposed"),
        ({"D": np.ones((4, 0))}, "D is empty"),
        ({"D": np.ones(4)}, "D must be 2-D"),
        ({"weights": [1j, 1]}, "weights holds complex"),
        ({"D": np.eye(4, 6) * 1e200}, "Column 0 of D"),
        ({"D": [[1, 2], [3]]}, "D is not a rectangular"),
        ({"X": np.full((4, 2), "1")}, "X must hold real"),
        ({"X": np.ma.masked_equal(np.eye(4, 2), 1)}, "not masked"),
        ({"blocks": 4}, "blocks=4 does not divide"),
        ({"blocks": 0}, "blocks must be"),
        ({"blocks": 1.5}, "blocks must be"),
        ({"blocks": [0, 1]}, "blocks must have one label"),
        ({"blocks": [0, 0, 1, 1, 2, np.nan]}, "blocks holds NaN"),
        ({"groups": None}, "groups is required"),
        ({"groups": "each"}, "groups must be"),
        ({"lam": 0}, "lam must be positive"),
        ({"lam": np.inf}, "lam must be positive"),
        ({"lam": "1"}, "lam must be one real"),
        ({"max_residual": 1}, "not both"),
        ({"lam": None, "max_residual": -1}, "max_residual must be"),
        ({"p": 0.5}, "p must be at least 1"),
        ({"reconstructed": "no"}, "reconstructed must be"),
        ({"weights": [1, -1, 1]}, "weights must not be negative"),
        ({"weights": [1, 1]}, "weights must have one entry"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(InputError, match=message):
        Problem(**GOOD | change)


def test_attributes_are_normalised():
    problem = Problem(sparse.eye_array(3), np.ones((3, 2), np.uint8), blocks=["b", "a", "b"], groups="all")
    assert problem.D.dtype == problem.X.dtype == np.float64
    assert (problem.blocks.tolist(), problem.groups.tolist(), problem.weights.tolist()) == ([1, 0, 1], [0, 0], [1, 1])
    forms = [problem.form, problem.replace(lam=1).form, problem.replace(max_residual=0).form]
    assert forms == ["exact", "penalised", "bounded"]


def test_a_problem_is_immutable_and_owns_its_arrays():
    D = np.eye(2)
    problem = Problem(D, [1, 2], blocks=1)
    D[0, 0] = 5
    assert problem.D[0, 0] == 1
    with pytest.raises(ValueError, match="read-only"):
        problem.D[0, 0] = 5
    with pytest.raises(dataclasses.FrozenInstanceError):
        problem.lam = 1


def test_replace_keeps_sizes_when_shapes_change():
    problem = Problem(**GOOD).replace(X=np.ones((4, 3)), blocks=3)
    assert (problem.groups.tolist(), problem.weights.tolist()) == ([0, 1, 2], [1, 1])
    with pytest.raises(InputError, match="no argument 'lambda_'"):
        problem.replace(lambda_=1)


@pytest.mark.parametrize("change", [{}, {"lam": None, "max_residual": 0.5, "p": np.inf, "reconstructed": True}])
def test_save_and_load(grouped, tmp_path, change):
    problem = grouped.replace(D=grouped.D.astype(np.float32), **change)
    problem.save(tmp_path / "problem.npz")
    loaded = Problem.load(tmp_path / "problem.npz")
    for name in vars(problem).keys() - {"_shorthand"}:
        np.testing.assert_array_equal(getattr(loaded, name), getattr(problem, name))


def test_format_version_1_opens(tmp_path):
    fields = {"D": np.eye(2), "X": [1.0, 2], "blocks": [0, 1], "groups": [0], "weights": [1.0, 3]}
    np.savez(tmp_path / "old.npz", format_version=1, lam=0.5, p=2.0, reconstructed=False, **fields)
    np.testing.assert_allclose(fast.solve(Problem.load(tmp_path / "old.npz")).coef, [0.5, 0.5])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"D": np.eye(2)}, "no format_version"),
        ({"format_version": 99, "D": 1, "X": 1, "blocks": 1}, "upgrade"),
        ({"format_version": 1, "D": np.array([None]), "X": 1, "blocks": 1}, "pickle"),
    ],
)
def test_load_refuses_other_files(tmp_path, fields, message):
    np.savez(tmp_path / "other.npz", **fields)
    with pytest.raises(InputError, match=message):
        Problem.load(tmp_path / "other.npz")


def test_a_failed_save_leaves_the_old_file(small, tmp_path, monkeypatch):
    (tmp_path / "p.npz").write_text("old")
    monkeypatch.setattr(np, "savez", lambda file, **arrays: (file.write(b"half"), 1 / 0))
    with pytest.raises(ZeroDivisionError):
        small.save(tmp_path / "p.npz")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_errors_cross_processes(small):
    assert pickle.loads(pickle.dumps(InfeasibleError(3, 0.5))).group == 3
    error = pickle.loads(pickle.dumps(ConvergenceError("missed", fast.solve(small))))
    assert (str(error), error.solution.objective) == ("missed", pytest.approx(4.625))
