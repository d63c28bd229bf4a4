"""Work that cannot fit is refused with its size. The system's figures are stand-ins, so nothing is measured."""

import sys
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from scipy import sparse

from bgsc import InputError, Problem, fast
from bgsc._system import _memory
from bgsc._system._memory import GB, require_memory
from bgsc.verification import certify, coherence, restricted_isometry


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit on the address space")
@pytest.mark.parametrize(("limit", "available"), [(None, 5), (9, 5), (3, 2)])
def test_swap_counts_and_so_does_the_limit_of_the_process(monkeypatch, limit, available):
    soft = psutil.RLIM_INFINITY if limit is None else limit * GB
    process = SimpleNamespace(rlimit=lambda _: (soft, soft), memory_info=lambda: SimpleNamespace(vms=GB))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=4 * GB))
    monkeypatch.setattr(psutil, "swap_memory", lambda: SimpleNamespace(free=GB))
    monkeypatch.setattr(psutil, "Process", lambda: process)
    monkeypatch.setattr(_memory, "CGROUP_FILES", [])
    require_memory(available * GB, "This")
    with pytest.raises(MemoryError, match=f"This needs at least 6.00 GB of memory, and {available}.00 GB are"):
        require_memory(6 * GB, "This")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has control groups")
@pytest.mark.parametrize("files", _memory.CGROUP_FILES, ids=["version 2", "version 1"])
@pytest.mark.parametrize(("limit", "available"), [(3 * GB, 2), ("max", 4), (2**63, 4)])
def test_the_limit_of_a_container(monkeypatch, tmp_path, files, limit, available):
    *names, cache = files
    (tmp_path / "memory").mkdir()
    for name, content in zip(names, [limit, 2 * GB, f"anon 7\n{cache} {GB}"], strict=True):
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(_memory, "CGROUP", tmp_path)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=4 * GB))
    monkeypatch.setattr(psutil, "swap_memory", lambda: SimpleNamespace(free=0))
    assert _memory.available_bytes() == available * GB


def test_small_work_does_not_ask_the_system(monkeypatch):
    monkeypatch.setattr(_memory, "available_bytes", pytest.fail)
    require_memory(10**6, "This")


def load(problem):
    problem.save("problem.npz")
    return Problem.load("problem.npz")


@pytest.mark.parametrize(
    ("module", "call", "subject"),
    [
        ("_arguments._terms", lambda problem: problem.D, "As an array, the sparse D"),
        ("_problem_file", load, "problem.npz: it"),
        ("fast._presolve._pattern", lambda problem: fast.solve(problem.replace(lam=None)), "Factoring D"),
        ("fast._assemble", fast.solve, "The solution for 4 atoms and 2 signals"),
        ("verification._certificates._penalty", lambda problem: certify(problem, np.eye(4, 2)), "Certifying"),
        ("verification._theory._pairs", lambda problem: coherence(problem.D, 2), "all pairs of 2 blocks"),
        ("verification._theory._dictionary", lambda problem: coherence(problem.D, 2), "a block of 4 × 2"),
        ("verification._theory._isometry", lambda problem: restricted_isometry(problem.D, 2, 2), "of 4 atoms"),
    ],
)
def test_large_work_says_what_it_needs(monkeypatch, tmp_path, module, call, subject):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(_memory, "available_bytes", lambda: 0)
    monkeypatch.setattr(f"bgsc.{module}.require_memory", lambda n_bytes, what: require_memory(n_bytes * GB, what))
    problem = Problem(sparse.eye_array(4), np.ones((4, 2)), blocks=2, groups=1, lam=0.1, reconstructed=True)
    with pytest.raises((MemoryError, InputError), match=f"{subject}.* needs at least"):
        call(problem)


def test_certify_does_without_a_solver_that_lacks_memory(monkeypatch):
    def solve(problem, tol):
        raise MemoryError

    monkeypatch.setattr(fast, "solve", solve)
    assert certify(Problem(np.eye(2), [1, 0], blocks=1, lam=0.1), [0, 0]).verdict == "fail"
