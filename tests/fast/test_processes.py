"""Threads, forks, interruptions and caches."""

import _thread
import multiprocessing
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fast_methods
import numpy as np
import pytest
from threadpoolctl import threadpool_info

from bgsc import Problem, fast
from bgsc.fast import _solve


@pytest.fixture
def many(rng):
    return Problem(rng.normal(size=(20, 60)), rng.normal(size=(20, 700)), blocks=5, groups=2, lam=4)


@pytest.mark.parametrize("form", [{}, {"lam": None, "max_residual": 2}])
def test_the_answer_does_not_depend_on_n_jobs(many, form):
    one, two, five = (fast.solve(many.replace(**form), n_jobs=n_jobs).coef for n_jobs in (1, 2, 5))
    assert (one == two).all()
    assert (one == five).all()


def test_calls_from_several_threads(many):
    before, alone = threadpool_info(), fast.solve(many).coef
    with ThreadPoolExecutor(4) as pool:
        assert all((solution.coef == alone).all() for solution in pool.map(fast.solve, [many] * 8))
    assert threadpool_info()[: len(before)] == before


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_calls_from_forked_workers(many):
    alone = fast.solve(many).coef
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert all((solution.coef == alone).all() for solution in pool.map_async(fast.solve, [many] * 2).get(120))


@pytest.fixture
def interruptible():
    """A job that a shell starts in the background ignores SIGINT, and then `interrupt_main` does nothing."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.usefixtures("interruptible")
def test_an_interruption_stops_the_workers(many, monkeypatch):
    calls, first, late_answers, solve_batch = [], threading.Lock(), queue.Queue(), _solve.solve_batch

    def interrupting(*task):
        limits = task[-1]
        calls.append(limits)
        time.sleep(0.05)  # Work this slow leaves the main thread time to notice, however busy the machine is.
        if len(calls) <= 8 or not first.acquire(blocking=False):
            return solve_batch(*task)
        _thread.interrupt_main()
        deadline = time.monotonic() + 30
        while not limits.stop and time.monotonic() < deadline:
            time.sleep(0.01)
        (restored,) = solve_batch(*task)
        late_answers.put(restored.answer)
        return [restored]

    monkeypatch.setattr(_solve, "solve_batch", interrupting)
    with pytest.raises(KeyboardInterrupt):
        fast.solve(many.replace(X=np.tile(many.X, 50)), n_jobs=2)
    late = late_answers.get(timeout=60)
    assert not late.iterations.any()
    assert late.gap.max() > 1e-3  # There was work to do.
    assert len(calls) < 200


def test_the_kernels_run_without_compilation():
    script = """
import inspect
import fast_methods as methods
import numpy as np
from bgsc import Problem, fast
from bgsc.fast._kernels._descent import descend
assert inspect.isfunction(descend)
rng = np.random.default_rng(0)
problem = Problem(rng.normal(size=(6, 9)), rng.normal(size=(6, 2)), blocks=3, groups="all", lam=1)
bounded = problem.replace(lam=None, max_residual=1)
for case, gram in [(problem, True), (problem, False), (bounded, True)]:
    with methods.only("block_descent" if case.lam else "splitting", gram=gram):
        print(fast.solve(case).objective)
"""
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    command = [sys.executable, "-W", "error::RuntimeWarning", "-c", script]
    folder = Path(fast_methods.__file__).parent
    run = subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    rng = np.random.default_rng(0)
    problem = Problem(rng.normal(size=(6, 9)), rng.normal(size=(6, 2)), blocks=3, groups="all", lam=1)
    expected = [fast.solve(case).objective for case in (problem, problem, problem.replace(lam=None, max_residual=1))]
    assert [float(line) for line in run.stdout.split()] == pytest.approx(expected, rel=1e-7)


def test_with_nowhere_to_cache_and_without_cvxpy():
    """Even root cannot be denied a folder by its permissions, so the script denies Numba its test file."""
    script = """
import sys, tempfile
def refuse(*args, **kwargs):
    raise PermissionError
tempfile.TemporaryFile = refuse
from bgsc import Problem, fast
from bgsc.fast._kernels._descent import descend
print(fast.solve(Problem([[1, 0], [0, 1]], [3, 4], blocks=2, lam=1)).objective.__round__(6))
print(descend.compiled.stats.cache_path, len(descend.compiled.signatures), "cvxpy" in sys.modules)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert run.stdout.split() == ["4.5", "None", "1", "False"]
