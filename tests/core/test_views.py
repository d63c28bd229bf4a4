"""How results read at a prompt, in a notebook, and under `help`."""

import pydoc
from dataclasses import replace

import numpy as np
import pytest

from bgsc import Problem, fast, verification


def test_a_problem_and_its_solution(small):
    assert repr(small) == "Problem(penalised, lam=1; D 4 × 4 in 2 blocks, X 4 × 1 in 1 group)"
    other = small.replace(lam=None, max_residual=0.5, blocks=4, p=1, reconstructed=True, ridge=1)
    assert repr(other).startswith("Problem(bounded, max_residual=0.5, p=1, reconstructed, ridge; D 4 × 4 in 1 block,")
    assert repr(fast.solve(small)).endswith(", 1 of 2 blocks active)")
    twice = fast.solve(small.replace(X=np.outer(small.X, [1, 10]), groups=1))
    assert repr(twice).endswith(", 1.5 of 2 blocks active, on average over 2 groups)")


@pytest.mark.parametrize(
    ("changes", "program"),
    [
        ({}, "minimise ½‖X − DC‖² + λ Σ_b ‖C_b‖_2<"),
        ({"lam": None, "reconstructed": True, "p": np.inf}, "minimise Σ_b ‖D_b C_b‖_∞ subject to X − DC = 0<"),
        ({"weights": [1, 2], "l1": 1, "intercept": True}, "DC − 1μᵀ‖² + λ (Σ_b w_b ‖C_b‖_2 + Σ_j τ_j ‖c_j‖_1)<"),
        ({"lam": None, "max_residual": 2, "fit_weights": range(4), "nonnegative": True}, "DC)‖ ≤ 2 and C ≥ 0<"),
    ],
)
def test_a_notebook_shows_the_program(small, changes, program):
    assert program in small.replace(**changes)._repr_html_()


def test_a_users_words_stay_text(small, tmp_path):
    def solver(problem):
        raise RuntimeError("<i>")

    problem = small.replace(blocks=["<i>", "<i>", "b", "b"])
    report = verification.check_solver(solver, checks=["known answers"], save_to=tmp_path)
    for result in (problem, fast.solve(problem), report):
        assert "&lt;i&gt;" in result._repr_html_()
        assert "<i>" not in result._repr_html_()
    assert repr(report).startswith("Report(FAILED")
    assert "\n" not in repr(report) + repr(report.checks[0])


@pytest.mark.parametrize("judge", [verification.certify, verification.prove])
@pytest.mark.parametrize(("coef", "verdict"), [([2.4, 3.2, 0, 0], "pass"), ([0, 0, 0, 0], "fail")])
def test_a_verdict_comes_first(small, judge, coef, verdict):
    result = judge(small, coef)
    assert repr(result) == f"{type(result).__name__}({verdict}: {result.reason})"
    assert f"{type(result).__name__}: {verdict}<" in result._repr_html_()


def test_a_caveat_is_never_hidden(small):
    for result in (verification.certify(small, small.X), verification.guarantee(small.D, 2)):
        qualified = replace(result, caveats=("D was cut.",))
        assert "D was cut." in repr(qualified)
        assert "D was cut." in qualified._repr_html_()


def test_help_fits_a_screen():
    lines = pydoc.render_doc(Problem, renderer=pydoc.plaintext).splitlines()
    assert len(lines) <= 60
    assert max(map(len, lines)) <= 3 * 80
    assert any("replace(self" in line for line in lines)
