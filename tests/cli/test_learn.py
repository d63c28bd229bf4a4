import re
from pathlib import Path

import numpy as np
import pytest

from bgsc.learning._icsdl import WARM_UP_ITERATIONS, Learner

LEARN = "learn X.npy --n-blocks 3 --block-size 2 --lam 0.5 -o learned.npy"


@pytest.fixture(autouse=True)
def signals(bgsc, rng):
    np.save("X.npy", rng.normal(size=(5, 12)))
    Path("y.csv").write_text("cat\ndog\n" * 6)


@pytest.mark.parametrize("options", ["", "--groups 3 --gamma 0.1", "--labels y.csv --group-size 3 --reconstructed"])
def test_learn(bgsc, options):
    outcome = bgsc(f"{LEARN} {options} --final-lam 2 --iterations 3 --json")
    assert [step["lam"] for step in outcome.json["history"]] == pytest.approx([0.5, 1, 2])
    assert np.load("learned.npy").shape == (5, 6)


def test_an_interrupted_run_can_go_on(bgsc, monkeypatch):
    bgsc(f"{LEARN} --iterations 2")
    second, whole, iterate, calls = np.load("learned.npy"), bgsc(f"{LEARN} --iterations 5 --json"), Learner.iterate, []

    def interrupted(*arguments):
        calls.append(iterate(*arguments))
        if len(calls) == WARM_UP_ITERATIONS + 3:
            raise KeyboardInterrupt
        return calls[-1]

    monkeypatch.setattr(Learner, "iterate", interrupted)
    stopped = bgsc(f"{LEARN} --iterations 5")
    assert stopped.status == 130
    assert (np.load("learned.npy") == second).all()
    resumed = bgsc(f"{LEARN} {re.search(r'again with (.*)[.]', stopped.err)[1]} --json")
    assert resumed.json["objective"] == pytest.approx(whole.json["objective"], rel=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o nowhere/D.npy", "Cannot write"),
        ("--init D.npy", "needs 3 × 2 atoms"),
        ("--beta -1", "beta"),
        ("--group-size 3", "need --labels"),
        ("--init many.mat:D -o many.mat", "other variables"),
        ("--groups 5", "divide"),
    ],
)
def test_bad_input(bgsc, options, message):
    outcome = bgsc(f"{LEARN} {options}")
    assert (outcome.status, message in outcome.err, Path("learned.npy").exists()) == (2, True, False)
