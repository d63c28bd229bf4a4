"""What a release offered still works. Each folder holds files that the commit of its name wrote: never edit them."""

import json
import pickle
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

from bgsc import Problem
from bgsc.cli import main
from bgsc.verification import Command, check_proof

HERE = Path(__file__).parent
FIRST = HERE / "011d0e2"
D = np.array([[1, 0.1, 0, 2], [0, 1, 0.3, -1], [0.5, 0, 1, 0]])
X = np.array([[3, -1, 0.25], [4, 0.1, 2], [0, 1, 1]])
PROBLEMS = {
    "exact": {"D": D, "X": X[:, 0], "blocks": 2},
    "bounded": {"D": D.astype(np.float32), "X": X, "blocks": 1, "groups": "all", "max_residual": 0.5, "p": np.inf},
    "penalised": {
        "D": D,
        "X": X,
        "blocks": [7, 2, 7, 5],
        "groups": [1, 0, 1],
        "lam": 0.3,
        "p": 1,
        "reconstructed": True,
        "weights": [0, np.inf, 2],
    },
}
NEW_DEFAULTS = {"bgsc.learning.BlockSparseRegressorCV": {"eps": "None"}}  # Each has its step in the changelog.
LINES = {
    "solve": "solve --problem problems/penalised.npz",
    "certify": "certify --problem problems/exact.npz wrong.csv",
    "coherence": "coherence problems/exact.npz:D --blocks 1",
    "check-solver": "check-solver bgsc.fast:solve --problem problems/exact.npz",
    "error": "solve --problem missing.npz",
    "learn": "learn problems/penalised.npz:X --n-blocks 2 --block-size 1 --lam 0.5 --iterations 2 -o OUTPUT",
}


@pytest.mark.parametrize("record", sorted(HERE.glob("*/surface.json")), ids=lambda path: path.parent.name)
def test_names_signatures_and_flags(record):
    today = runpy.run_path(HERE / "surface.py")["surface"]()
    for name, released in json.loads(record.read_text()).items():
        assert name in today
        for key in released.keys() & NEW_DEFAULTS.get(name, {}).keys():
            released[key]["default"] = NEW_DEFAULTS[name][key]
        assert {key: today[name].get(key) for key in released} == released, name
        added = [key for key in today[name].keys() - released.keys() if today[name][key]["default"] == "required"]
        assert not added, name


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_saved_problem_opens_whole(name, tmp_path):
    loaded, stated = Problem.load(FIRST / "problems" / f"{name}.npz"), Problem(**PROBLEMS[name])
    for field in ("D", "X", "blocks", "groups", "lam", "max_residual", "p", "reconstructed", "weights"):
        np.testing.assert_array_equal(getattr(loaded, field), getattr(stated, field), strict=True)
    loaded.save(tmp_path / "again.npz")
    with np.load(FIRST / "problems" / f"{name}.npz") as old, np.load(tmp_path / "again.npz") as new:
        assert sorted(old) == sorted(new)
        for field in old:
            np.testing.assert_array_equal(new[field], old[field], strict=True)


def send(problem, folder):
    """Give a problem to a program that keeps a copy of its folder."""
    program = (
        "import shutil, sys; shutil.copytree(sys.argv[2], sys.argv[1]); open(sys.argv[2] + '/C.csv', 'w').write('7')"
    )
    return Command([sys.executable, "-c", program, str(folder)])(problem)


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_program_is_sent_the_same_files(name, tmp_path):
    assert send(Problem(**PROBLEMS[name]), tmp_path / name) == 7
    sent, released = (
        {path.name: path.read_text() for path in (root / name).iterdir()} for root in (tmp_path, FIRST / "protocol")
    )
    assert sent == released


def assert_extends(new, old):
    """Fields may be added, and sentences reworded. Single words stay, and so do numbers but times and gaps."""
    assert type(new) is type(old)
    if isinstance(old, dict):
        for key in old.keys() - {"seconds", "gap"}:
            assert_extends(new[key], old[key])
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_extends(*pair)
    elif isinstance(old, float):
        assert new == pytest.approx(old, rel=1e-5, abs=1e-6)
    elif " " not in str(old):
        assert new == old


@pytest.mark.parametrize("name", LINES)
def test_json_output_keeps_its_fields(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(FIRST)
    words = [str(tmp_path / "D.npy") if word == "OUTPUT" else word for word in LINES[name].split()]
    main([*words, "--json"])
    assert_extends(json.loads(capsys.readouterr().out), json.loads(Path("json", f"{name}.json").read_text()))


SECOND = HERE / "b71e863"


@pytest.mark.parametrize("path", sorted(SECOND.glob("proofs/*.json")), ids=lambda path: path.stem)
def test_a_saved_proof_still_checks(path):
    assert check_proof.main([str(path)]) == (0 if json.loads(path.read_text())["claims"]["verdict"] == "pass" else 3)


@pytest.mark.parametrize("path", sorted(SECOND.glob("problems/*.npz")), ids=lambda path: path.stem)
def test_a_saved_problem_with_further_terms_opens_whole(path, tmp_path):
    Problem.load(path).save(tmp_path / "again.npz")
    with np.load(path) as old, np.load(tmp_path / "again.npz") as new:
        assert sorted(old) == sorted(new)
        for field in old:
            np.testing.assert_array_equal(new[field], old[field], strict=True)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("path", sorted(SECOND.glob("estimators/*.pickle")), ids=lambda path: path.stem)
def test_a_pickled_estimator_gives_what_it_gave(path):
    estimator, method, inputs, outputs = pickle.loads(path.read_bytes())
    np.testing.assert_allclose(getattr(estimator, method)(inputs), outputs, atol=1e-3)
