"""The rate and the time left, on a clock that the tests move by hand."""

import io
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from numba.core import event

from bgsc import fast
from bgsc._system import _progress
from bgsc._system._progress import Task, WorkClock, current_tasks, progress
from bgsc.cli import _terminal
from bgsc.cli._terminal import progress_bar, progress_words
from bgsc.fast._kernels import _compile
from bgsc.learning import ICSDictionaryLearning
from bgsc.verification import coherence, prove


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(seconds=0.0)
    monkeypatch.setattr(_progress, "time", SimpleNamespace(monotonic=lambda: clock.seconds))
    work_clock = WorkClock()
    for module in (_progress, _terminal, _compile):
        monkeypatch.setattr(module, "work_clock", work_clock)
    return clock


def test_a_lump_of_work_counts_for_all_the_time_that_it_took(clock):
    task = Task(1000, "signal", "")
    for clock.seconds in (2, 4):
        task.advance(200)
    clock.seconds = 5
    assert progress_words([task]) == ["400/1,000 signals, 100/s, 00:05 left"]
    clock.seconds = 11
    assert progress_words([task]) == ["400/1,000 signals, 100/s"]


def test_compiling_is_shown_and_is_no_part_of_the_rate(clock):
    task = Task(10, "group", "")
    clock.seconds = 1
    with event.trigger_event("numba:compile"):
        clock.seconds = 4
        with event.trigger_event("numba:compile"):
            clock.seconds = 6
        clock.seconds = 8
        assert progress_words([task]) == ["0/10 groups", "compiling"]
    clock.seconds = 9
    task.advance(1)
    assert progress_words([task]) == ["1/10 groups, 2.0 s each, 00:18 left"]


def test_an_inner_task_is_shown_once_it_lasts(clock):
    tasks = [Task(20, "iteration", "warm-up"), Task(50, "signal", "")]
    assert progress_words(tasks) == ["warm-up: 0/20 iterations"]
    clock.seconds = 1
    assert progress_words(tasks) == ["warm-up: 0/20 iterations", "0/50 signals"]


def test_a_terminal_gets_the_line_and_has_it_cleared(monkeypatch):
    painted = threading.Event()

    class Terminal(io.StringIO):
        def isatty(self):
            return True

        def write(self, text):
            if "0/3 signals" in text:
                painted.set()
            return super().write(text)

    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(_terminal, "QUIET_SECONDS", 0)
    with progress_bar("solve"), progress(3, "signal"):
        assert painted.wait(60)
    *_, line, blank, end = sys.stderr.getvalue().split("\r")
    assert line.startswith("solve ")
    assert (blank.strip(), end) == ("", "")


def test_each_stage_of_long_work_is_counted_to_its_end(small, rng):
    ended = {}

    class Tasks(list):
        def remove(self, task):
            super().remove(task)
            if not self:
                ended[task.stage or task.unit] = task.done == task.total

    problem = small.replace(lam=0.1, max_residual=None)
    answer = fast.solve(problem)
    token = current_tasks.set(Tasks())
    try:
        ICSDictionaryLearning(n_blocks=2, block_size=2, max_iter=1).fit(rng.normal(size=(8, 4)), signal_groups=4)
        prove(problem, answer)
        coherence(np.eye(6), 2)
    finally:
        current_tasks.reset(token)
    stages = ["warm-up", "iteration", "feasible points", "exact bounds", "supports", "bases", "subspace coherences"]
    assert ended == dict.fromkeys([*stages, "block coherence"], True)
