"""Solvers' files, results that must not be lost, and what Windows does otherwise, as far as Linux can show it."""

import errno
import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from bgsc import Problem, fast
from bgsc.cli import _reports
from bgsc.verification._checker._call import _processes
from bgsc.verification._checker._call._command import _words_of
from bgsc.verification._checker._call._fault import Fault
from bgsc.verification._checker._call._worker import Worker

CP1252 = os.environ | {"PYTHONIOENCODING": "cp1252"}
RIGHT = "from bgsc import fast\ndef f(problem):\n    print('λ is', problem.lam)\n    return fast.solve(problem).coef\n"


@pytest.fixture
def replay(bgsc, small, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    small.replace(lam=1, max_residual=None).save("problem.npz")
    return "check-solver --problem problem.npz"


@pytest.mark.parametrize("name", ["my-solver.py", "01_solver.py", "solver.v2.py"])
def test_a_file_of_any_name(bgsc, replay, name):
    Path(name).write_text(RIGHT, encoding="utf-8")
    assert bgsc(f"{replay} {name}:f").status == 0


def test_a_second_check_keeps_the_failures_of_the_first(bgsc, replay):
    Path("zeros.py").write_text("def f(problem):\n    return 0 * problem.D.T @ problem.X\n")
    files = [bgsc("check-solver zeros.py:f --cases 1 --json --check", "known answers").json for _ in range(2)]
    files = [report["checks"][0]["file"] for report in files]
    assert files[0] != files[1]
    assert all(Problem.load(file).lam for file in files)


def test_the_text_is_printed_if_the_page_cannot_be_written(bgsc, replay, monkeypatch):
    def replace(*paths):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(_reports, "require_writable", lambda *arguments, **options: None)
    monkeypatch.setattr(Path, "replace", replace)
    result = bgsc(f"{replay} bgsc.fast:solve --report page.html")
    assert (result.status, "Passed" in result.out, "No space left" in result.err) == (2, True, True)
    assert sorted(os.listdir()) == ["D.npy", "problem.npz", "x.npy"]


def test_a_solver_that_prints_what_the_code_page_lacks(replay):
    Path("printing.py").write_text(RIGHT, encoding="utf-8")
    in_process = "import printing, bgsc.verification as v; assert v.check_solver(printing.f, checks=['known answers'])"
    for arguments in (["-m", "bgsc.cli", *replay.split(), "printing.py:f"], ["-c", in_process]):
        run = subprocess.run([sys.executable, *arguments], env=CP1252, capture_output=True)
        assert run.returncode == 0, run.stdout + run.stderr


def test_the_readme_on_a_windows_code_page(tmp_path):
    readme = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")
    script = "\n".join([*re.findall(r"```python\n(.*?)```", readme, re.DOTALL), "print(report, repr(report))"])
    run = subprocess.run([sys.executable, "-c", script], env=CP1252, cwd=tmp_path, capture_output=True)
    assert "with lambda multiplied by ||D||²" in run.stdout.decode("cp1252"), run.stderr


def test_the_backslashes_of_a_windows_path():
    command = r'"C:\Program Files\R\Rscript.exe" work\solve#1.R'
    assert _words_of(command, on_windows=True) == [r"C:\Program Files\R\Rscript.exe", r"work\solve#1.R"]
    assert _words_of(r"my\ program #1", on_windows=False) == ["my program", "#1"]


def test_a_dead_worker_as_windows_reports_it(small, monkeypatch):
    def write(message):
        raise OSError(errno.EINVAL, "Invalid argument")

    worker = Worker(fast.solve, timeout=60)
    worker.start()
    worker._process = SimpleNamespace(stdin=SimpleNamespace(write=write), wait=lambda seconds: 1, poll=lambda: 1)
    with pytest.raises(Fault, match="ended with status 1"):
        worker(small, None, False)


def test_descendants_are_ended_without_process_groups(monkeypatch):
    monkeypatch.delattr(os, "killpg", raising=False)
    child = "import subprocess as s, sys; c = s.Popen([sys.executable, '-c', 'import time; time.sleep(90)'])"
    with ExitStack() as resources:
        words = [sys.executable, "-c", f"{child}; print(c.pid, flush=True); c.wait()"]
        process = _processes.start(words, resources, stdout=subprocess.PIPE)
        grandchild = psutil.Process(int(process.stdout.readline()))
    for _ in range(300):  # It is a zombie until its new parent notices.
        if not psutil.wait_procs([grandchild], 0.1)[1] or grandchild.status() == psutil.STATUS_ZOMBIE:
            return
    pytest.fail("It is still running.")
