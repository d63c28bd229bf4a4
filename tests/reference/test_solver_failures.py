"""An interrupt, a solver that cannot take the program and a numerical failure are three different errors."""

import ctypes
import signal
import sys
import threading
from types import SimpleNamespace

import clarabel
import cvxpy as cp
import numpy as np
import osqp
import pytest
import scs

from bgsc import ConvergenceError, InputError, reference
from bgsc.verification import prove

TERMS = pytest.mark.parametrize("terms", [{}, {"nonnegative": True}], ids=["plain", "further"])


@pytest.fixture(autouse=True)
def python_s_own_handler():
    """A test run in the background inherits SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def unchanged(problem, pieces):
    return cp.Problem(cp.Minimize(pieces.objective), pieces.constraints)


def end_scs_with(monkeypatch, status, status_val):
    solve = scs.SCS.solve

    def ended(solver):
        result = solve(solver)
        result["info"].update(status=status, status_val=status_val)
        return result

    monkeypatch.setattr(scs.SCS, "solve", ended)


@TERMS
@pytest.mark.parametrize("solver", ["OSQP", "HIGHS", "SCIPY"])
def test_a_solver_without_cones_is_refused_with_cvxpy_s_reason(grouped, solver, terms):
    with pytest.raises(InputError, match=f"does not take the cones.*CVXPY says.*{solver}"):
        reference.solve(grouped.replace(**terms), solver=solver)


@pytest.mark.parametrize(("solver", "form"), [("OSQP", {}), ("HIGHS", {"lam": None}), ("SCIPY", {"lam": None})])
def test_such_a_solver_takes_p_1(grouped, solver, form):
    assert reference.solve(grouped.replace(p=1, **form), solver=solver, tol=1e-3).gap <= 1e-3


@TERMS
def test_an_interrupt_in_scs_ends_the_solve(monkeypatch, grouped, terms):
    end_scs_with(monkeypatch, "interrupted", scs.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        reference.solve(grouped.replace(**terms), solver="SCS")


@pytest.mark.skipif(sys.platform == "win32", reason="It calls the C library")
def test_so_does_one_in_its_set_up(monkeypatch, grouped):
    set_up = scs.SCS
    reclaimed = threading.Event()
    install = signal.signal

    def deaf(*data, **settings):
        """It ignores SIGINT, behind Python's back, as SCS does."""
        ctypes.CDLL(None).signal(signal.SIGINT, ctypes.c_void_p(int(signal.SIG_IGN)))
        for _ in range(2):  # The first may have been under way already.
            reclaimed.clear()
            reclaimed.wait(timeout=5)
        signal.raise_signal(signal.SIGINT)
        return set_up(*data, **settings)

    monkeypatch.setattr(scs, "SCS", deaf)
    monkeypatch.setattr(signal, "signal", lambda *arguments: (install(*arguments), reclaimed.set()))
    with pytest.raises(KeyboardInterrupt):
        reference.solve(grouped.replace(groups="all"), solver="SCS")


def test_an_interrupt_in_osqp_ends_the_solve(monkeypatch, grouped):
    result = SimpleNamespace(info=SimpleNamespace(status="interrupted", status_val=10))
    monkeypatch.setattr(osqp.OSQP, "solve", lambda *arguments, **settings: result)
    with pytest.raises(KeyboardInterrupt):
        reference.solve(grouped.replace(p=1), solver="OSQP")


@pytest.mark.parametrize(
    "call",
    [
        reference.solve,
        lambda problem: reference.solve(problem, variant=unchanged),
        lambda problem: prove(problem.replace(p=3), np.ones((problem.D.shape[1], problem.X.shape[1]))),
    ],
    ids=["plain", "variant", "proof"],
)
def test_an_interrupt_stops_clarabel_at_once(monkeypatch, grouped, call):
    statuses = []
    build = clarabel.DefaultSolver

    def interrupted(*data):
        solver = build(*data)

        def solve():
            signal.raise_signal(signal.SIGINT)
            statuses.append(str(solver.solve().status))

        return SimpleNamespace(solve=solve, set_termination_callback=solver.set_termination_callback)

    monkeypatch.setattr(clarabel, "DefaultSolver", interrupted)
    with pytest.raises(KeyboardInterrupt):
        call(grouped)
    assert statuses == ["CallbackTerminated"]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@TERMS
def test_a_numerical_failure_is_named(monkeypatch, grouped, terms):
    end_scs_with(monkeypatch, "failure", scs.FAILED)
    with pytest.raises(ConvergenceError, match=r"With SCS.*SCS failed with the status 'failure'") as caught:
        reference.solve(grouped.replace(groups="all", **terms), solver="SCS")
    assert caught.value.solution.gap > 1e-3


def test_so_is_clarabel_s_on_a_variant(monkeypatch, grouped):
    monkeypatch.setitem(reference._conic._clarabel.ALWAYS, "max_iter", 0)
    monkeypatch.setitem(reference._conic._clarabel.SLOW, "max_iter", 0)
    with pytest.raises(ConvergenceError, match="CLARABEL failed with the status 'MaxIterations'"):
        reference.solve(grouped, variant=unchanged)


def test_and_that_of_an_atom_s_update(monkeypatch):
    end_scs_with(monkeypatch, "failure", scs.FAILED)
    monkeypatch.setattr(reference._atoms, "FALLBACKS", reference._solver._backends.backends_for("SCS"))
    with pytest.raises(ConvergenceError, match=r"No solver gave an atom\. SCS failed"):
        reference.atom_update(np.ones(3), 1.0, np.eye(3), beta=1.0)
