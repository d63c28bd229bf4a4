"""Ordinary bugs in ADMM, planted in its source. The diagnosis says what the answers really solve."""

import runpy
import time
from functools import partial
from pathlib import Path

import pytest

from bgsc import fast
from bgsc.verification import check_solver
from bgsc.verification._checker import _suite

ROOT = Path(__file__).parents[2]
VARIANTS = runpy.run_path(ROOT / "examples" / "variants.py")
SIGNED, GRAPH = "examples/nonnegative_admm.py", "examples/graph_admm.py"
NO_RHO = "λ multiplied by a factor that depends on the problem"
ENTRY_STEP = "np.maximum(V - threshold / 2, 0)"
EDGE_STEP = "clip(-gamma * threshold, gamma * threshold)"
BLOCK_STEP = "threshold / np.maximum(block_norms, threshold)"
BUGS = {  # the file, the right code, the wrong code, and the words of the diagnosis
    "plain, no ρ": (None, "problem.lam / rho", "problem.lam", NO_RHO),
    "plain, halved": (None, "problem.lam / rho", "problem.lam / rho / 2", "λ halved"),
    "plain, a third": (None, "problem.lam / rho", "problem.lam / rho / 3", "λ multiplied by 0.333"),
    "signed, no ρ": (SIGNED, "problem.lam / rho", "problem.lam", NO_RHO),
    "signed, entries halved": (SIGNED, "threshold / 2", "threshold / 4", "abs(C"),
    "signed, no entries": (SIGNED, "V - threshold / 2", "V", "the variant with its term"),
    "signed, no sign": (SIGNED, ENTRY_STEP, "V - V.clip(-threshold / 2, threshold / 2)", "without its constraint 1"),
    "graph, no ρ": (GRAPH, "problem.lam / rho", "problem.lam", NO_RHO),
    "graph, edges halved": (GRAPH, EDGE_STEP, EDGE_STEP.replace("gamma", "gamma / 2"), "['gamma'] multiplied by 0.5"),
    "graph, blocks halved": (
        GRAPH,
        BLOCK_STEP,
        BLOCK_STEP.replace("threshold", "threshold / 2"),
        "norms multiplied by",
    ),
    "graph, no signs": (GRAPH, "signs[:, None] * np", "np", "the signs of params['signs'] ignored"),
}


@pytest.mark.parametrize("bug", BUGS)
def test_a_bug_in_admm_is_named(bug, tmp_path, monkeypatch):
    monkeypatch.setattr(_suite, "SHRINKING_SECONDS", (0, 0))
    file, right, wrong, words = BUGS[bug]
    source = (ROOT / (file or SIGNED)).read_text("utf-8")
    assert right in source
    names = {}
    exec(source.replace(right, wrong).replace(ENTRY_STEP, ENTRY_STEP if file else "V"), names)
    variant = {SIGNED: VARIANTS["nonnegative_sparse_group"], GRAPH: VARIANTS["graph_guided"], None: None}[file]
    checks = ["plain problems", "uneven blocks", "a coherent dictionary"] + ["small signals"] * (file is None)
    solve = partial(names["solve"], max_iter=3000)
    report = check_solver(solve, variant=variant, params=names.get("draw"), checks=checks, cases=3, save_to=tmp_path)
    assert words in report.diagnosis


def test_a_scaled_term_is_named_with_its_factor(tmp_path):
    def solve(problem):
        return fast.solve(problem.replace(l1=0.7 * problem.l1))

    report = check_solver(solve, supports="l1", checks="an l1 term", save_to=tmp_path)
    assert report.diagnosis == "It solves the problem with the ℓ1 term multiplied by 0.7."


def test_shrinking_stops_when_its_time_is_spent(tmp_path, monkeypatch):
    calls = []

    def solve(problem):
        calls.append(problem)
        return 2 * fast.solve(problem).coef

    monkeypatch.setattr(time, "perf_counter", lambda: 2.0 * len(calls))
    monkeypatch.setattr(_suite, "diagnose", lambda *_: "")
    assert not check_solver(solve, checks="large blocks", save_to=tmp_path)
    assert len(calls) == 1 + 3
