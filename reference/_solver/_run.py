"""Run a solver on the data that CVXPY has compiled, so that Ctrl-C stops it."""

from types import SimpleNamespace
from typing import Any

import clarabel
import cvxpy as cp
import scs
from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import dims_to_solver_cones
from cvxpy.reductions.solvers.conic_solvers.scs_conif import dims_to_solver_dict
from scipy import sparse

from bgsc._system._interrupt import set_up_interruptibly, solve_interruptibly
from bgsc.reference._solver._log import note_failure


def run(program: cp.Problem, data: dict[str, Any], chain: Any, settings: dict[str, Any]) -> Any:
    """The solver's own result. Through CVXPY, Clarabel would run on after an interrupt, and SCS could lose one."""
    if chain.solver.name() == cp.CLARABEL:
        result = _run_clarabel(data, chain.solver.parse_solver_opts(False, settings))
    elif chain.solver.name() == cp.SCS:
        result = _run_scs(data, settings)
    else:
        result = chain.solve_via_data(program, data, solver_opts=dict(settings))
    if status_of(result) == "interrupted":  # SCS and OSQP take SIGINT from Python while they iterate.
        raise KeyboardInterrupt
    return result


def status_of(result: Any) -> str:
    """In the solver's own words, or empty if it is not one whose result is known here."""
    if not isinstance(result, dict):  # OSQP or Clarabel
        return str(getattr(getattr(result, "info", result), "status", ""))
    if isinstance(result.get("info"), dict):  # SCS
        return str(result["info"].get("status", ""))
    return str(result.get("model_status") or result.get("message", ""))  # HiGHS or SciPy


def _run_clarabel(data: dict[str, Any], settings: Any) -> Any:
    c = data["c"]
    P = sparse.triu(data.get("P", sparse.csc_array((len(c), len(c)))), format="csc")
    cones = dims_to_solver_cones(data["dims"])
    result = solve_interruptibly(clarabel.DefaultSolver(P, c, data["A"], data["b"], cones, settings))
    if status_of(result) != "NumericalError":
        return result
    # Clarabel can break down at the optimum. CVXPY would discard that iterate, but keeps one that has only stalled.
    note_failure(cp.CLARABEL, status_of(result))
    fields = {name: getattr(result, name) for name in ("x", "z", "obj_val", "iterations", "solve_time")}
    return SimpleNamespace(status="InsufficientProgress", **fields)


def _run_scs(data: dict[str, Any], settings: dict[str, Any]) -> Any:
    arrays = {name: data[name] for name in ("P", "c", "A", "b") if name in data}
    cones = dims_to_solver_dict(data["dims"])
    return set_up_interruptibly(lambda: scs.SCS(arrays, cones, verbose=False, **settings)).solve()
