"""`params`: on a problem, in its file, in a solver check, and for a program."""

import pickle
import runpy
import shutil
import sys
from functools import partial
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import settings
from scipy import sparse

from bgsc import InputError, Problem, fast
from bgsc.cli import main
from bgsc.verification import Command, certify, check_solver
from bgsc.verification._checker._check_solver import replay

DEEP = settings().max_examples > 1000
EXAMPLES = Path(__file__).parents[2] / "examples"
MODEL = runpy.run_path(EXAMPLES / "variants.py")["graph_guided"]
ADMM = runpy.run_path(EXAMPLES / "graph_admm.py")
PARAMS = {"gamma": 0.3, "edges": np.array([[0, 1], [2, 3], [1, 2]]), "signs": [1, -1, 1], "none": np.zeros((0, 2), int)}


def test_they_keep_their_types_and_never_change(small):
    edges = np.array([[0, 1]])
    problem = small.replace(params={"gamma": np.float64(0.3), "edges": edges})
    edges[0, 0] = 9
    assert (type(problem.params["gamma"]), problem.params["edges"].dtype.kind) == (float, "i")
    assert problem.replace(lam=2).params == {"gamma": 0.3, "edges": [[0, 1]]}
    assert pickle.loads(pickle.dumps(problem)).params == problem.params
    assert not problem.params["edges"].flags.writeable
    assert "gamma=0.3, edges of shape (1, 2)" in repr(problem)
    assert certify(problem, fast.solve(problem)).objective == pytest.approx(4.625)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ([0.3], "must be a dict"),
        ({"a/b": 1}, "must be a letter"),
        ({"a": 1, "A": 2}, "only in their case"),
        ({"kind": "ring"}, "must be a number or an array"),
        ({"graph": sparse.eye_array(2)}, "sparse or masked"),
    ],
)
def test_bad_params_are_told_why(small, params, message):
    with pytest.raises(InputError, match=message):
        small.replace(params=params)


def test_they_are_saved_in_version_3_and_refused_in_an_earlier_one(small, tmp_path):
    small.replace(params=PARAMS).save(tmp_path / "p.npz")
    loaded = Problem.load(tmp_path / "p.npz").params
    assert loaded == PARAMS
    assert (type(loaded["gamma"]), loaded["none"].shape, loaded["edges"].dtype.kind) == (float, (0, 2), "i")
    with np.load(tmp_path / "p.npz") as archive:
        assert archive["format_version"] == 3
        np.savez(tmp_path / "q.npz", **dict(archive) | {"format_version": 2})
    with pytest.raises(InputError, match="param_gamma"):
        Problem.load(tmp_path / "q.npz")


def test_a_program_is_sent_them(small, tmp_path):
    source = (
        "import shutil, sys; shutil.copytree(sys.argv[2], sys.argv[1]); open(sys.argv[2] + '/C.csv', 'w').write('7')"
    )
    Command([sys.executable, "-c", source, str(tmp_path / "sent")])(small.replace(params=PARAMS))
    sent = {path.name: path.read_text() for path in (tmp_path / "sent").glob("param*")}
    assert sent == {
        "params.csv": "gamma,1,1\nedges,3,2\nsigns,3,1\nnone,0,2\n",
        "param_gamma.csv": "0.29999999999999999\n",
        "param_edges.csv": "0,1\n2,3\n1,2\n",
        "param_signs.csv": "1\n-1\n1\n",
        "param_none.csv": "",
    }


WRAPPERS = {
    "octave-cli": (
        "solve.m",
        "addpath('{}'); bgsc_serve(argv(){{end}}, @(p) "
        "[p.params.gamma; p.params.edges(2, 1); p.params.signs(2); size(p.params.none, 2)])",
    ),
    "Rscript": (
        "solve.R",
        "source('{}/bgsc_serve.R'); "
        "bgsc_serve(function(p) with(p$params, c(gamma, edges[2, 1], signs[2], ncol(none))))",
    ),
}


@pytest.mark.parametrize("program", WRAPPERS)
def test_the_wrappers_read_them(small, program, tmp_path):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    name, source = WRAPPERS[program]
    (tmp_path / name).write_text(source.format(EXAMPLES.as_posix()))
    assert Command([program, str(tmp_path / name)])(small.replace(params=PARAMS)).ravel().tolist() == [0.3, 2, -1, 2]


@pytest.mark.parametrize("seed", range(5 if DEEP else 1))
def test_the_graph_guided_admm_passes(seed):
    report = check_solver(ADMM["solve"], variant=MODEL, params=ADMM["draw"], seed=seed, cases=None if DEEP else 1)
    assert report, str(report)
    assert not any(check.skipped for check in report.checks)
    assert "small signals" not in report.left_out


def gamma_squared(problem):
    return ADMM["solve"](problem.replace(params=dict(problem.params) | {"gamma": problem.params["gamma"] ** 2}))


def without_signs(problem):
    return ADMM["solve"](problem.replace(params=dict(problem.params) | {"signs": abs(problem.params["signs"])}))


@pytest.mark.parametrize("solve", [gamma_squared, without_signs])
def test_a_misused_param_is_caught_shown_shrunk_and_replayed(solve, tmp_path):
    report = check_solver(solve, variant=MODEL, params=ADMM["draw"], checks=["plain problems"], save_to=tmp_path)
    (failure,) = report.failures
    assert "params={'gamma': " in failure.detail
    saved = Problem.load(failure.file)
    assert len(saved.blocks) <= 6
    assert certify(saved, solve(saved), variant=MODEL).verdict == "fail"
    assert certify(saved, ADMM["solve"](saved), variant=MODEL)
    line = ["check-solver", f"{EXAMPLES}/graph_admm.py:solve", "--variant", f"{EXAMPLES}/variants.py:graph_guided"]
    assert main([*line, "--problem", failure.file]) == 0


def pulled(problem, pieces):
    pull = cp.sum(cp.multiply(problem.params["w"], cp.square(pieces.coef - 1))) / 2
    return cp.Problem(cp.Minimize(pieces.objective + pull), pieces.constraints)


def solve_pulled(problem, misread=lambda w: w):
    roots = np.sqrt(misread(problem.params["w"]))
    return fast.solve(problem.replace(D=np.vstack([problem.D, np.diag(roots)]), X=np.append(problem.X, roots))).coef


@pytest.mark.parametrize(("misread", "words"), [(np.square, "squared"), (np.ones_like, "replaced by 1")])
def test_a_misread_array_is_named_and_its_replay_guesses_nothing(misread, words, tmp_path):
    def draw(problem, rng):
        return {"w": rng.uniform(0.2, 3, len(problem.blocks))}

    wrong = partial(solve_pulled, misread=misread)
    report = check_solver(wrong, variant=pulled, params=draw, checks=["plain problems"], save_to=tmp_path)
    assert f"params['w'] {words}" in report.diagnosis
    saved = Problem.load(report.failures[0].file)
    replayed = replay(wrong, saved, 1e-6, pulled)
    assert (bool(replayed), "is not diagnosed" in replayed.diagnosis) == (False, True)
    assert "--variant" in replay(solve_pulled, saved, 1e-6).diagnosis


def test_a_forgotten_variant_or_params_is_pointed_out():
    def draw(problem, rng):
        return {"w": rng.uniform(0.2, 3, len(problem.blocks))}

    assert "variant=" in check_solver(solve_pulled, params=draw, checks=["plain problems"]).diagnosis
    with pytest.raises(InputError, match="give params="):
        check_solver(solve_pulled, variant=pulled)


def test_a_cache_that_forgets_the_params_is_caught():
    answers = {}

    def cached(problem):
        return answers.setdefault((problem.D.tobytes(), problem.X.tobytes(), problem.lam), ADMM["solve"](problem))

    checks = ["the input is unchanged, and calls are independent"]
    assert not check_solver(cached, variant=MODEL, params=ADMM["draw"], checks=checks)


def test_a_solver_that_changes_them_is_caught():
    def solve(problem):
        problem.params["scratch"][0] = 1
        return fast.solve(problem)

    report = check_solver(solve, params={"scratch": [0, 0]}, checks=["plain problems"], cases=1)
    assert "modified its input, problem.params" in report.failures[0].detail


def test_a_draw_that_always_raises_is_bad_input():
    with pytest.raises(InputError, match="drawing the params raised ZeroDivisionError"):
        check_solver(ADMM["solve"], variant=MODEL, params=lambda problem, rng: 1 / 0)


def test_on_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.savez("data.npz", D=np.eye(2), x=[6, -3])
    np.savez("graph.npz", edges=[[0, 1]], signs=[-1])
    line = ["solve", "data.npz:D", "data.npz:x", "--blocks", "1", "--lam", "1", "--params", "graph.npz"]
    line += ["--variant", f"{EXAMPLES}/variants.py:graph_guided"]
    assert main([*line, "--params", "gamma=0.5", "-o", "C.npy"]) == 0
    np.testing.assert_allclose(np.load("C.npy"), [4.5, -2.5], atol=1e-4)
    for more, message in [(["--params", "gamma=x"], "cannot read"), (["-o", "graph.npz"], "one of the inputs")]:
        assert main([*line, *more]) != 0
        assert message in capsys.readouterr().err
