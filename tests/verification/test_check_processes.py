"""Solvers in other processes: programs, and Python functions that have a timeout."""

import ctypes
import os
import subprocess
import sys
import threading
from contextlib import suppress
from unittest import SkipTest

import numpy as np
import psutil
import pytest

from bgsc import InputError
from bgsc.verification import Command, check_path, check_solver
from bgsc.verification._checker._check_solver import replay

FEW = ["known answers", "plain problems", "uneven blocks", "scattered blocks", "tiny problems"]
STAYS = """
import os, sys, time
os.chdir(sys.argv[1])
while True:
    assert not os.path.exists("C.csv")
    lam = float(open("lam.csv").read())
    print("lambda is", lam, flush=True)
    if lam == 4:
        sys.exit(1)
    open("C.csv", "w").write(str(os.getpid()))
    marker = {2: "bgsc-declined", 3: "bgsc-refused"}.get(lam, "bgsc-answered")
    open(marker, "w").close()
    while os.path.exists(marker):
        time.sleep(0.001)
"""


def program(source, **options):
    return Command([sys.executable, "-S", "-c", source], **options)


def is_running(pid):
    """A process that was killed along with its parent may take a moment to go."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        psutil.wait_procs([process], timeout=0.5)
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.fixture
def no_process_is_left():
    before = set(psutil.Process().children(recursive=True))
    yield
    assert set(psutil.Process().children(recursive=True)) <= before


@pytest.mark.parametrize(
    ("source", "error", "words", "kind"),
    [
        ("raise SystemExit('oh dear')", RuntimeError, "status 1.*oh dear", "crashed"),
        ("", RuntimeError, "no C.csv", "crashed"),
        ("raise SystemExit(77)", SkipTest, "declined", ""),
        ("print('no blocks'); raise SystemExit(65)", ValueError, "refused.*no blocks", "refused"),
        ("import sys; open(sys.argv[1] + '/C.csv', 'w').write('1 2')", ValueError, "convert", "wrong"),
    ],
)
def test_a_program_that_gives_no_answer(small, source, error, words, kind):
    with pytest.raises(error, match=words):
        program(source)(small)
    assert replay(program(source), small, 1e-6).checks[0].kind == kind


def test_a_program_stays_running_until_it_crashes(small, no_process_is_left):
    command = program(STAYS)
    first = command(small).item()
    with pytest.raises(SkipTest):
        command(small.replace(lam=2))
    with pytest.raises(ValueError, match=r"problem: lambda is 3\.0$"):
        command(small.replace(lam=3))
    assert command(small).item() == first
    with pytest.raises(RuntimeError, match="status 1"):
        command(small.replace(lam=4))
    assert command(small).item() != first
    del command


def test_a_check_ends_its_program(tmp_path, no_process_is_left):
    command = program(STAYS)
    assert not check_solver(command, checks=FEW, save_to=tmp_path)
    assert not command._waiting


def loops(problem):
    while True:
        pass


def holds_the_interpreter(problem):
    """As compiled code does, which no signal and no other thread can interrupt."""
    return sum(range(10**15))


@pytest.mark.parametrize("solve", [loops, holds_the_interpreter, program("import time; time.sleep(1000)")])
def test_a_solver_that_hangs(solve, tmp_path, no_process_is_left):
    report = check_solver(solve, timeout=0.2, save_to=tmp_path)
    assert [check.kind for check in report.checks[:3]] == ["too slow"] * 3
    assert {check.verdict for check in report.checks[3:]} == {"not run"}
    assert "did not finish in 0.2 s" in report.checks[0].detail
    assert isinstance(solve, Command) or f"in {solve.__name__}" in report.checks[0].detail


def test_what_a_solver_has_started_ends_with_it(small, tmp_path):
    def solve(problem):
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(1000)"])
        (tmp_path / "pid").write_text(str(child.pid))
        child.wait()

    assert replay(solve, small, 1e-6, timeout=0.5).checks[0].kind == "too slow"
    assert not is_running(int((tmp_path / "pid").read_text()))


@pytest.mark.parametrize(
    ("solve", "words"),
    [
        (lambda problem: ctypes.string_at(0), "Segmentation fault"),
        (lambda problem: os._exit(3), "status 3"),
        (lambda problem: 1 / 0, "in <lambda>"),
    ],
)
def test_a_crash_ends_only_the_call(small, solve, words, no_process_is_left):
    (check,) = replay(solve, small, 1e-6, timeout=30).checks
    assert check.kind == "crashed"
    assert words in check.detail


def soft_threshold(problem, lam):
    print("chatter")
    return np.sign(problem.X) * np.maximum(np.abs(problem.X) - lam, 0)


def test_a_solver_and_a_path_in_a_process_of_their_own(no_process_is_left):
    options = {"supports": {"only-identity", "only-lasso"}, "cases": 1, "timeout": 30}
    assert check_solver(lambda problem: soft_threshold(problem, problem.lam), **options)
    assert check_path(lambda problem, lams: (soft_threshold(problem, lam) for lam in lams), **options)


def test_a_solver_that_cannot_be_sent(no_process_is_left):
    lock = threading.Lock()
    with pytest.raises(InputError, match="leave timeout out"):
        check_solver(lambda problem: lock, timeout=1)
