"""Version 2 of the command protocol and of saved problems. The files in version-2/ are a record: never edit them."""

import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from bgsc import InputError, Problem, _fields
from bgsc.verification import Command
from bgsc.verification._checker._check_solver import replay

RECORD = Path(__file__).parent / "version-2"
D = np.array([[1, 0.1, 0, 2], [0, 1, 0.3, -1], [0.5, 0, 1, 0]])
X = np.array([[3, -1], [4, 0.1], [0, 1]])
COMMON = {"blocks": [7, 2, 7, 5], "groups": "all", "lam": 0.3}
PROBLEMS = {
    "dense": Problem(D, X, **COMMON, l1=[0, 1, 0.5, 2], ridge=0.25, nonnegative=True, fit_weights=[1, 2, 0.5]),
    "complex": Problem(D + 1j * D[::-1], X[:, 0] - 2j, blocks=2, max_residual=0.5, intercept=True),
    "missing": Problem(D, [[3, np.nan], [4, 0.1], [9, 1]], **COMMON, fit_weights=[[1, 0], [2, 1], [0, 1]]),
    "sparse": Problem(sparse.csc_array(D), X, **COMMON, intercept=True),
}


def program(source):
    """It runs in the problem's folder."""
    return Command([sys.executable, "-S", "-c", f"import os, shutil, sys; os.chdir(sys.argv[1]); {source}"])


def writing(**files):
    return program("; ".join(f"open('{name}.csv', 'w').write({text!r})" for name, text in files.items()))


def sent(problem, folder):
    with pytest.raises(RuntimeError, match="wrote no C"):
        program(f"shutil.copytree('.', {str(folder)!r})")(problem)
    return contents(folder)


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_saved_problem_opens_whole(name, tmp_path):
    recorded = RECORD / "problems" / f"{name}.npz"
    loaded, stated = Problem.load(recorded), PROBLEMS[name]
    for field in _fields.names():
        np.testing.assert_array_equal(getattr(loaded, field), getattr(stated, field), strict=True)
    assert loaded._is_sparse == (name == "sparse")
    loaded.save(tmp_path / "again.npz")
    with np.load(recorded) as old, np.load(tmp_path / "again.npz") as new:
        assert (old["format_version"], sorted(old)) == (2, sorted(new))
        assert np.isnan(new["X"]).any() == (name == "missing")


@pytest.mark.parametrize("name", ["dense", "complex", "missing"])
def test_a_program_is_sent_the_recorded_files(name, tmp_path):
    assert sent(PROBLEMS[name], tmp_path / name) == contents(RECORD / "protocol" / name)


def test_a_sparse_dictionary_alone_goes_in_version_1(tmp_path):
    plain = Problem(D, X, **COMMON)
    files = sent(plain.replace(D=sparse.csc_array(D), l1=0, fit_weights=np.ones(3)), tmp_path / "sparse")
    assert files == sent(plain, tmp_path / "dense")
    assert files["protocol.csv"] == "1\n"


@pytest.mark.parametrize("source", ["open('D.csv')", "open('X.csv')", "open('C.csv', 'w').write('0')"])
def test_a_program_for_version_1_cannot_answer(source):
    with pytest.raises(RuntimeError, match="on version 2 of the protocol"):
        program(source)(PROBLEMS["dense"])


def test_a_replay_needs_the_words():
    with pytest.raises(InputError, match="add --supports fit-weights nonnegative"):
        replay(writing(C_real="0"), PROBLEMS["dense"], 1e-6, supports={"l1", "ridge"})


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"C_real": "0", "C_imag": "2.5"}, ""),
        ({"C_real": "0", "C_imag": "2.5", "mu_real": "0", "mu_imag": "7.5"}, ""),
        ({"C_real": "0", "C_imag": "2.5", "mu_real": "0", "mu_imag": "10"}, "its intercept is not"),
        ({"C_real": "0", "C_imag": "2.5", "mu_real": "0"}, "wrote no mu_imag.csv"),
        ({"C_real": "0"}, "wrote no C_imag.csv"),
        ({"C_real": "0", "C_imag": "2.5,1"}, "C_imag.csv has (1, 2)"),
    ],
)
def test_the_answer(files, words):
    problem = Problem([[2], [0]], [13j, 7j], blocks=1, lam=1, intercept=True)
    report = replay(writing(**files), problem, 1e-6, supports={"complex", "intercept"})
    assert report.passed == (not words)
    assert words in str(report)
