"""The wrappers for Octave and R, and the example solvers that stand on them."""

import shutil
from pathlib import Path
from unittest import SkipTest

import numpy as np
import pytest

from bgsc import Problem, verification

EXAMPLES = Path(__file__).parents[2] / "examples"
COMMANDS = {"m": "octave-cli -q", "R": "Rscript"}
needs_octave = pytest.mark.skipif(not shutil.which("octave-cli"), reason="needs Octave")
needs_r = pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")


@pytest.fixture(params=[pytest.param("m", marks=needs_octave), pytest.param("R", marks=needs_r)])
def serve(request, tmp_path, monkeypatch):
    """Make a command of a solver, which is given as an expression in `p` for each language."""
    monkeypatch.chdir(tmp_path)
    language = request.param
    shutil.copy(EXAMPLES / f"bgsc_serve.{language}", ".")
    script = {"m": "bgsc_serve(argv(){{end}}, @(p) {m});", "R": 'source("bgsc_serve.R"); bgsc_serve(function(p) {R})'}

    def command(**expressions):
        Path(f"mine.{language}").write_text(script[language].format(**expressions) + "\n")
        return verification.Command(f"{COMMANDS[language]} mine.{language}")

    return command


def check_the_example(bgsc, language, right, wrong):
    run, example = COMMANDS[language], EXAMPLES / f"group_lasso.{language}"
    shutil.copy(EXAMPLES / f"bgsc_serve.{language}", ".")
    Path(f"wrong.{language}").write_text(example.read_text().replace(right, wrong))
    assert bgsc("check-solver --supports groups --cases 1 --command", f"{run} '{example}'").status == 0
    failed = bgsc("check-solver --cases 1 --json --command", f"{run} wrong.{language}")
    file, *_ = [check["file"] for check in failed.json["checks"] if check["file"]]
    assert bgsc(f"check-solver --problem {file} --command", f"{run} wrong.{language}").status == 1
    assert bgsc(f"check-solver --problem {file} --command", f"{run} '{example}'").status == 0


@needs_octave
def test_the_octave_example(bgsc):
    check_the_example(bgsc, "m", "p.lam)", "p.lam * (1 + (rows(p.D) > 100)))")


@needs_r
def test_the_r_example(bgsc):
    check_the_example(bgsc, "R", "p$lam)", "p$lam * (1 + (nrow(p$D) > 100)))")


def test_one_process_answers_both_versions_with_every_digit(serve):
    command = serve(
        m="struct('coef', p.D * p.X, 'intercept', [getpid(), p.blocks(1)])",
        R="list(coef = p$D %*% p$X, intercept = c(Sys.getpid(), p$blocks[1]))",
    )
    X = np.random.default_rng(0).normal(size=(3, 2))
    plain = Problem(np.eye(3, k=1), X, blocks=1, groups="all", lam=1, weights=[1, np.inf, 0])
    further = plain.replace(X=X + 1j * X[::-1], intercept=True)
    first, between, last = command(further), command(plain), command(further)
    assert np.array_equal(first.coef, further.D @ further.X)
    assert np.array_equal(getattr(between, "coef", between), plain.D @ X)
    assert np.array_equal(first.intercept, last.intercept)
    assert first.intercept.ravel()[1] == 1


def test_a_loss_and_an_offset_arrive(serve):
    command = serve(m="p.X + p.offset * strcmp(p.loss, 'poisson')", R='p$X + p$offset * (p$loss == "poisson")')
    answer = command(Problem(np.eye(2), [1, 2], blocks=1, lam=1, loss="poisson", offset=[0.5, -1]))
    assert np.ravel(answer).tolist() == [1.5, 1]


def test_a_solver_can_decline(serve):
    command = serve(m="error('bgsc:declined', 'not today')", R='bgsc_decline("not today")')
    with pytest.raises(SkipTest):
        command(Problem(np.eye(2), [1, 2], blocks=1, lam=1))


@pytest.mark.parametrize(
    ("kind", "expressions"),
    [
        ("refused", {"m": "error('bgsc:refused', 'too few rows')", "R": 'bgsc_refuse("too few rows")'}),
        ("crashed", {"m": "error('too few rows')", "R": 'stop("too few rows")'}),
    ],
)
def test_a_refusal_is_told_from_a_crash(serve, kind, expressions):
    report = verification.check_solver(serve(**expressions), checks=["known answers"], save_to="failures")
    assert [check.kind for check in report.checks] == [kind]
    assert "too few rows" in str(report)
