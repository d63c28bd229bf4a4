"""A command that is terminated, or has nowhere to print."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="It needs signals and /dev/full.")
BGSC = [sys.executable, "-m", "bgsc.cli"]


def test_termination_during_a_solve_leaves_nothing(bgsc):
    Path("stop.py").write_text("import os\ndef variant(*arguments): os.kill(os.getpid(), 15)")
    line = "solve D.npy x.npy --blocks 2 --variant stop.py:variant -o C.npy"
    ended = subprocess.run([*BGSC, *line.split()], env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"})
    assert ended.returncode == -signal.SIGTERM
    assert sorted(os.listdir()) == ["D.npy", "stop.py", "x.npy"]


def test_termination_during_a_write_keeps_the_old_file(bgsc, monkeypatch):
    Path("C.npy").write_text("old")
    monkeypatch.setattr(np, "save", lambda file, array: signal.raise_signal(signal.SIGTERM))
    ended = bgsc("solve D.npy x.npy --blocks 2 -o C.npy")
    assert (ended.status, ended.err) == (143, "bgsc solve: Terminated.\n")
    assert (sorted(os.listdir()), Path("C.npy").read_text()) == (["C.npy", "D.npy", "x.npy"], "old")
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_termination_ends_the_program_under_test(bgsc, tmp_path):
    Path("program.sh").write_text(f"echo $$ > {tmp_path}/pid; kill {os.getpid()}; exec sleep 60")
    assert bgsc("check-solver --report page.html --command", f"sh {tmp_path}/program.sh").status == 143
    assert not psutil.pid_exists(int(Path("pid").read_text()))
    assert sorted(os.listdir()) == ["D.npy", "pid", "program.sh", "x.npy"]


@pytest.mark.parametrize("line", ["--help >/dev/full", "coherence D.npy --blocks 2 >/dev/full", "verify >&-"])
def test_a_full_or_closed_output(bgsc, line, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)  # What is buffered fails again at the exit.
    ended = subprocess.run(["sh", "-c", f'"$@" {line}', "sh", *BGSC], capture_output=True, text=True)
    assert ended.returncode == 2
    assert ended.stderr.startswith("bgsc: Cannot write the result")
    assert ended.stderr.count("\n") == 1
