"""A fault of Numba's cache costs a compilation, and never an answer."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import errno, os, sys
import numpy as np
from bgsc.fast._kernels._jacobi import rotate_blocks
def full_disk(*paths):
    raise OSError(errno.ENOSPC, "No space left on device")
if sys.argv[1:]:
    os.replace = full_disk
A = np.array([[1.0, 0], [1, 1]])
rotate_blocks(A, np.eye(2), np.array([0, 2]))
print(abs(A[0] @ A[1]) < 1e-6, len(rotate_blocks.compiled.stats.cache_hits))
"""


def is_read_from(cache, *arguments, **environment):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)} | environment
    run = subprocess.run([sys.executable, "-c", SCRIPT, *arguments], env=environment, capture_output=True, text=True)
    assert run.stdout.startswith("True"), run.stderr
    return run.stdout.split()[1] == "1"


def cut_short(cache, pattern):
    (path,) = cache.rglob(pattern)
    path.write_bytes(path.read_bytes()[:100])


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_file_that_is_cut_short_is_written_again(tmp_path, pattern):
    assert not is_read_from(tmp_path)
    cut_short(tmp_path, pattern)
    assert [is_read_from(tmp_path), is_read_from(tmp_path)] == [False, True]


def test_a_full_disk(tmp_path):
    assert [is_read_from(tmp_path, "full"), is_read_from(tmp_path)] == [False, False]
    cut_short(tmp_path, "*.nbi")
    assert not is_read_from(tmp_path, "full")


def test_two_kinds_of_cpu_share_no_file(tmp_path):
    assert [is_read_from(tmp_path), is_read_from(tmp_path, NUMBA_CPU_NAME="generic")] == [False, False]
    assert len(list(tmp_path.rglob("*.nbi"))) == 2
