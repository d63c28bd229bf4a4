"""One group of many signals, and many signals over many atoms."""

import threading

import fast_methods as methods
import numpy as np
import pytest

from bgsc import Problem, fast
from bgsc.fast import _plan, _solve
from bgsc.fast._kernels import _team
from bgsc.fast._linalg import _signals
from bgsc.verification import certify


def one_group(rng, n, m, s, block=5, share=0.5):
    problem = Problem(rng.normal(size=(n, m)), rng.normal(size=(n, s)), blocks=block, groups="all", lam=1)
    return problem.replace(lam=share * fast.lam_max(problem))


@pytest.fixture(autouse=True)
def any_number_of_cores(monkeypatch):
    monkeypatch.setattr(_solve, "count_workers", lambda n_jobs: n_jobs if n_jobs > 0 else 2)


@pytest.mark.parametrize(("m", "block"), [(200, 1), (600, 10)])
def test_threads_change_no_bit_of_descent(m, block, rng, monkeypatch):
    problem = one_group(rng, 200, m, 101, block)
    alone = fast.solve(problem, n_jobs=1)
    served, serve = [], _team._serve
    monkeypatch.setattr(_team, "_serve", lambda mailbox: served.append(serve(mailbox)))
    n_threads = threading.active_count()
    np.testing.assert_array_equal(fast.solve(problem, n_jobs=3).coef, alone.coef)
    assert served
    assert threading.active_count() == n_threads


def test_descent_does_not_wait_for_a_thread_that_never_runs(rng, monkeypatch):
    problem = one_group(rng, 200, 200, 101)
    monkeypatch.setattr(_team, "_serve", lambda mailbox: None)
    np.testing.assert_array_equal(fast.solve(problem, n_jobs=2).coef, fast.solve(problem, n_jobs=1).coef)


def test_threads_change_no_bit_of_splitting(rng, monkeypatch):
    problem = one_group(rng, 20, 40, 29).replace(lam=None)
    monkeypatch.setattr(_signals, "SHARE_SIGNALS", 7)
    monkeypatch.setattr(_signals, "MIN_SHARE_MULTIPLICATIONS", 1)
    monkeypatch.setattr(_solve, "MIN_SHARE_SIGNALS", 7)
    threads, matmul = set(), np.matmul
    monkeypatch.setattr(np, "matmul", lambda *args, **out: threads.add(threading.get_ident()) or matmul(*args, **out))
    with methods.only("splitting"):
        alone = fast.solve(problem, n_jobs=1)
        assert len(threads) == 1
        np.testing.assert_array_equal(fast.solve(problem, n_jobs=3).coef, alone.coef)
    assert len(threads) > 1


@pytest.mark.parametrize("form", ["penalised", "reconstructed", "exact", "bounded", "two groups", "path"])
def test_no_method_sees_more_signals_than_rows(form, rng, monkeypatch):
    problem = one_group(rng, 8, 20, 40)
    changes = {
        "reconstructed": {"reconstructed": True, "lam": 3},
        "exact": {"lam": None},
        "bounded": {"lam": None, "max_residual": 5},
        "two groups": {"groups": 20, "lam": 20},
    }
    problem = problem.replace(**changes.get(form, {}))
    sizes = set()

    def watch(module, name, signals_of):
        function = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, **k: sizes.add(signals_of(*a).shape[1]) or function(*a, **k))

    for name in methods.METHODS:
        watch(_plan, name, lambda best: best.standard.fit.X)
    if form == "path":
        solution = fast.path(problem, problem.lam * np.array([1.5, 1.2, 1]))[-1]
    else:
        solution = fast.solve(problem, init=rng.normal(size=(20, 40)))
    assert sizes == {8}
    assert solution.coef.any()
    assert certify(problem, solution)


@pytest.mark.parametrize(("m", "n_signals", "way"), [(2400, 4, "atoms"), (600, 330, "gram"), (1200, 330, "atoms")])
def test_the_gram_matrix_is_formed_only_if_it_pays(m, n_signals, way, rng):
    problem = Problem(rng.normal(size=(150, m)), rng.normal(size=(150, n_signals)), blocks=5, groups=1, lam=42)
    with methods.only("block_descent") as ran:
        fast.solve(problem, n_jobs=1)
    assert ran == {"block_descent", way}
