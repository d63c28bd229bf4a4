"""The further terms, and complex and sparse data, from files to files."""

from pathlib import Path

import numpy as np
import pytest
from scipy import io, sparse

from bgsc import Problem, reference

TERMS = "--blocks 2 --groups all --lam 0.5 --l1 0.1 --ridge rho.txt --nonnegative --intercept --fit-weights W.csv"


@pytest.fixture
def problem(bgsc, rng):
    """In files, with two entries missing."""
    D = rng.normal(size=(4, 4))
    np.save("D.npy", D)
    Path("X.csv").write_text("1.5,NaN\n7,2\n,4\n3,9\n")
    Path("W.csv").write_text("1.0,0\n2,1\n0,1\n1,0.5\n")
    Path("rho.txt").write_text("0 0.3")
    X = [[1.5, 0], [7, 2], [0, 4], [3, 9]]
    terms = {"l1": 0.1, "ridge": [0, 0.3], "nonnegative": True, "intercept": True}
    return Problem(D, X, blocks=2, groups="all", lam=0.5, fit_weights=np.loadtxt("W.csv", delimiter=","), **terms)


@pytest.mark.parametrize("output", ["C.npz", "C.mat", "C.csv"])
def test_solve_then_judge(bgsc, problem, output):
    best = reference.solve(problem)
    solved = bgsc(f"solve D.npy X.csv {TERMS} -o {output} --json").json
    assert (solved["route"], solved["objective"]) == ("fast", pytest.approx(best.objective))
    assert solved["intercept"] == pytest.approx(best.intercept, rel=1e-3)
    for judge in ("certify", "prove"):
        assert bgsc(f"{judge} D.npy X.csv {output} {TERMS}").out.startswith("pass:")


@pytest.mark.parametrize("judge", ["certify", "prove"])
def test_a_saved_intercept_is_judged(bgsc, problem, judge):
    assert "\nintercept " in bgsc(f"solve D.npy X.csv {TERMS} -o C.npz").out
    with np.load("C.npz") as saved:
        np.savez("moved.npz", C=saved["C"], intercept=saved["intercept"] + 1)
    assert bgsc(f"{judge} D.npy X.csv moved.npz {TERMS}").out.startswith("fail:")
    assert bgsc(f"{judge} D.npy X.csv moved.npz:C {TERMS}").out.startswith("pass:")


def test_the_reference_takes_what_fast_refuses(bgsc):
    assert bgsc("solve D.npy x.npy --blocks 2 --lam 1 --l1 0.1 --reconstructed --json").json["route"] == "reference"


@pytest.mark.parametrize("output", ["C.npy", "C.npz", "C.mat"])
def test_complex_data(bgsc, output):
    io.savemat("data.mat", {"D": [[2], [0.0]], "x": [13j, 7j]})
    options = "--blocks 1 --lam 1 --intercept"
    solved = bgsc(f"solve data.mat:D data.mat:x {options} -o {output} --json").json
    assert solved["intercept"] + solved["intercept_imag"] == pytest.approx([0, 7.5], abs=1e-3)
    for judge in ("certify", "prove"):
        assert bgsc(f"{judge} data.mat:D data.mat:x {output} {options}").status == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("solve D.npy z.npy -o C.csv", "the result is complex"),
        ("certify D.npy z.npy z.npy --witness C.csv", "the result is complex"),
        ("solve D.npy z.npy --nonnegative", "needs real data"),
        ("solve D.npy hole.csv", "line 2, column 1 is missing"),
        ("solve D.npy hole.csv --fit-weights x.npy", "NaN at index (1,), where fit_weights is not 0"),
        ("solve D.npy x.npy --fit-weights hole.csv", "is missing"),
        ("solve broken.npz x.npy", "Cannot read broken.npz"),
    ],
)
def test_errors(bgsc, line, message):
    np.save("z.npy", [1j, 2, 3, 4])
    Path("hole.csv").write_text("1\nNA\n3\n4\n")
    np.savez("broken.npz", format="csc", shape=(4, 2), data=[1.0, 1], indices=[0, 99], indptr=[0, 1, 2])
    outcome = bgsc(f"{line} --blocks 2 --lam 1")
    assert (outcome.status, message in outcome.err, Path("C.csv").exists()) == (2, True, False), outcome.err


@pytest.mark.parametrize("name", ["D.npz", "D.mat"])
def test_a_sparse_dictionary_stays_sparse(bgsc, name):
    """As an array it would be past every limit."""
    n = 40_000
    D = sparse.eye_array(n, format="csr")
    sparse.save_npz("D.npz", D)
    io.savemat("D.mat", {"D": D})
    np.save("x.npy", np.append([3, 4], np.zeros(n - 2)))
    assert bgsc(f"solve {name} x.npy --blocks 2 --lam 1 -o C.npy --json").json["objective"] == pytest.approx(4.5)
    assert bgsc(f"certify {name} x.npy C.npy --blocks 2 --lam 1").status == 0
