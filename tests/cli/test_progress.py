"""Progress on a terminal."""

import io
import sys
import threading

import numpy as np
import tqdm

from bgsc import fast
from bgsc._system import _progress
from bgsc._system._progress import is_shown, progress
from bgsc.cli import _terminal
from bgsc.cli._terminal import progress_bars
from bgsc.learning import ICSDictionaryLearning
from bgsc.verification import coherence, prove


def test_a_terminal_gets_the_bar_and_the_clock_and_has_them_cleared(monkeypatch):
    has_clock = threading.Event()

    class Terminal(io.StringIO):
        def isatty(self):
            return True

        def write(self, text):
            if "solve: 0 s" in text:
                has_clock.set()
            return super().write(text)

    monkeypatch.setattr(sys, "stderr", Terminal())
    for module in (_progress, _terminal):
        monkeypatch.setattr(module, "QUIET_SECONDS", 0)
    with progress_bars("solve"):
        assert has_clock.wait(60)
        with progress(3, "signal"):
            assert "0/3" in sys.stderr.getvalue()
    *_, blank, end = sys.stderr.getvalue().split("\r")
    assert (blank.strip(), end) == ("", "")


def test_each_stage_of_long_work_is_counted_to_its_end(small, rng, monkeypatch):
    ended = {}

    class Bar(tqdm.tqdm):
        def __exit__(self, *exception):
            if self.pos == 0:  # the outermost
                ended[self.desc or self.unit] = self.n == self.total
            super().__exit__(*exception)

    monkeypatch.setattr(tqdm, "tqdm", Bar)
    problem = small.replace(lam=0.1, max_residual=None)
    answer = fast.solve(problem)
    token = is_shown.set(True)
    try:
        ICSDictionaryLearning(n_blocks=2, block_size=2, max_iter=1).fit(rng.normal(size=(8, 4)), signal_groups=4)
        prove(problem, answer)
        coherence(np.eye(6), 2)
    finally:
        is_shown.reset(token)
    stages = ["warm-up", "iteration", "feasible points", "exact bounds", "supports", "bases", "subspace coherences"]
    assert ended == dict.fromkeys([*stages, "block coherence"], True)
