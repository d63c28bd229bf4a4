"""A call leaves BLAS's thread count as it found it, and follows the user's own limits and joblib configuration."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import joblib
import numpy as np
import pytest
import threadpoolctl
from threadpoolctl import ThreadpoolController, threadpool_limits

from bgsc import Problem, fast
from bgsc.fast import _solve, _threads
from bgsc.fast._model import _bases
from bgsc.learning import BlockSparseCoder

FOUND = 3  # threads, before each test
POOLS = ThreadpoolController().select(internal_api="openblas").select(threading_layer="pthreads")
has_pools = pytest.mark.skipif(not POOLS.lib_controllers, reason="needs a thread count that the process shares")
has_owners = pytest.mark.skipif(
    not hasattr(threadpoolctl.OpenBLASController, "clear_controlling_thread"), reason="needs limits that have an owner"
)


def counts():
    return {library.num_threads for library in POOLS.lib_controllers}


def set_counts(limits):
    """In a thread that ends, and so owns nothing afterwards."""
    thread = threading.Thread(target=lambda: POOLS.limit(limits=limits))
    thread.start()
    thread.join()


@pytest.fixture(autouse=True)
def _known_counts():
    with POOLS.limit():  # Another test may have left this thread the owner.
        before = POOLS.info()
    set_counts(FOUND)
    yield
    set_counts(before)


@pytest.fixture
def many(rng):
    return Problem(rng.normal(size=(6, 9)), rng.normal(size=(6, 330)), blocks=3, groups=1, lam=1)


@pytest.fixture
def start_call(many, monkeypatch):
    """Starts a solve in a thread that stays alive. It pauses in its first batch, until the result is called."""
    gates, solve_batch = {}, _solve.solve_batch

    def pausing(*args):
        reached, go = gates[threading.current_thread()]
        reached.set()
        assert go.wait(60)
        return solve_batch(*args)

    def start():
        reached, go = threading.Event(), threading.Event()

        def call():
            gates[threading.current_thread()] = reached, go
            fast.solve(many, n_jobs=1)

        future = pool.submit(call)
        assert reached.wait(60)
        return lambda: (go.set(), future.result())

    monkeypatch.setattr(_solve, "solve_batch", pausing)
    with ThreadPoolExecutor(2) as pool:
        yield start
        for _, go in gates.values():
            go.set()


@has_pools
@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_the_last_of_two_overlapping_calls_restores_the_count(start_call, order):
    finish = start_call(), start_call()
    finish[order[0]]()
    assert counts() == {1}
    finish[order[1]]()
    assert counts() == {FOUND}


@has_pools
def test_limits_work_in_another_thread_after_a_call(start_call):
    start_call()()
    with threadpool_limits(2):
        assert counts() == {2}
    assert counts() == {FOUND}


@has_pools
def test_limits_that_are_entered_and_left_during_a_call(start_call):
    finish = start_call()
    with threadpool_limits(2):
        assert counts() == {2}
    finish()
    assert counts() == {FOUND}


@has_pools
@pytest.mark.parametrize("limit", [1, 2])
def test_limits_that_are_left_during_a_call(start_call, limit):
    with threadpool_limits(limit):
        finish = start_call()
    finish()
    assert counts() == {FOUND}


@has_pools
@has_owners
@pytest.mark.parametrize("limit", [1, 2])
def test_limits_that_are_entered_during_a_call(start_call, limit):
    finish = start_call()
    with threadpool_limits(limit):
        finish()
        assert counts() == {limit}
    start_call()()
    assert counts() == {FOUND}


@has_pools
def test_a_call_inside_the_limits_of_its_own_thread(many):
    with threadpool_limits(2):
        fast.solve(many)
        assert counts() == {2}
    assert counts() == {FOUND}


@has_pools
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_that_is_forked_during_a_call_has_the_count_back(start_call):
    finish = start_call()
    if not (child := os.fork()):
        os._exit(max(counts()))
    finish()
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == FOUND


def test_a_count_that_each_thread_has_for_itself_is_restored_by_that_thread(start_call, monkeypatch):
    seen = {}

    class PerThread:
        internal_api = "mkl"
        num_threads = property(lambda _: seen.get(threading.get_ident(), FOUND))

        def set_num_threads(self, count):
            seen[threading.get_ident()] = count

    controller = POOLS.select()
    controller.lib_controllers = [PerThread()]
    monkeypatch.setattr(_threads, "_blas", lambda: controller)
    finish = start_call(), start_call()
    assert list(seen.values()) == [1, 1]
    for each in finish:
        each()
    assert list(seen.values()) == [FOUND, FOUND]


@has_pools
@pytest.mark.parametrize("call", [fast.solve, fast.lam_max, lambda problem: fast.path(problem, [1, 2])])
@pytest.mark.parametrize(("order", "expected"), [(7, 1), (6, FOUND)])
def test_only_a_large_dictionary_is_factored_on_several_threads(many, monkeypatch, call, order, expected):
    seen, truncate = set(), _bases.truncate_blocks
    monkeypatch.setattr(_threads, "MIN_THREADED_ORDER", order)
    monkeypatch.setattr(_bases, "truncate_blocks", lambda *args: seen.update(counts()) or truncate(*args))
    call(many.replace(X=many.X[:, 0], groups=1, reconstructed=True, p=1))
    assert seen == {expected}


@contextmanager
def workers_asked_for():
    asked, configure = [], joblib.Parallel._initialize_backend
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(joblib.Parallel, "_initialize_backend", lambda self: asked.append(self.n_jobs) or configure(self))
        yield asked


@pytest.mark.parametrize(
    ("config", "given", "expected"),
    [
        ({}, {}, -1),
        ({}, {"n_jobs": None}, 1),
        ({"backend": "threading"}, {}, -1),
        ({"prefer": "threads"}, {}, -1),
        ({"n_jobs": 1}, {}, 1),
        ({"n_jobs": 3, "require": "sharedmem"}, {}, 3),
        ({"n_jobs": 3}, {"n_jobs": None}, 3),
        ({"n_jobs": 3}, {"n_jobs": 2}, 2),
        ({"n_jobs": 3}, {"n_jobs": -1}, -1),
    ],
)
def test_n_jobs_is_the_callers_then_the_configurations_then_one_per_core(many, config, given, expected):
    with joblib.parallel_config(**config), workers_asked_for() as asked:
        fast.solve(many, **given)
        fast.path(many, [1], **given)
    assert set(asked) == {expected}


@pytest.mark.parametrize(("given", "expected"), [({}, 3), ({"n_jobs": 2}, 2)])
def test_an_estimator_follows_the_configuration(many, given, expected):
    with joblib.parallel_config(n_jobs=3), workers_asked_for() as asked:
        BlockSparseCoder(many.D.T, blocks=3, lam=1, **given).fit_transform(many.X.T)
    assert asked == [expected]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("backend", ["multiprocessing", "sequential"])
def test_a_backend_that_cannot_yield_its_results(many, backend):
    expected = fast.solve(many).coef
    with joblib.parallel_config(backend=backend, n_jobs=2):
        np.testing.assert_allclose(fast.solve(many).coef, expected, atol=1e-6)
