"""The conic solvers behind CVXPY, and their settings."""

import warnings
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.reductions import Complex2Real

from bgsc._errors import InputError
from bgsc.reference._solver._compile import problem_data
from bgsc.reference._solver._log import count_iterations, note_failure
from bgsc.reference._solver._run import run, status_of


class Backend(NamedTuple):
    solver: str
    settings: dict[str, Any]
    approx: bool  # whether a fractional p goes through second-order cones, in place of power cones


_TIGHT = {"tol_gap_abs": 1e-11, "tol_gap_rel": 1e-11, "tol_feas": 1e-11, "tol_ktratio": 1e-9, "accept_unknown": True}
_CAREFUL = _TIGHT | {"max_step_fraction": 0.8, "equilibrate_enable": False, "static_regularization_constant": 1e-11}
_TIGHTEST = _TIGHT | {"tol_gap_abs": 1e-14, "tol_gap_rel": 1e-14, "tol_feas": 1e-14, "max_step_fraction": 0.9}
_SCS = {"eps_abs": 1e-11, "eps_rel": 1e-11, "max_iters": 20_000}
BRIEF_ITERATIONS = 4000

# Tried in turn, until the duality gap is small. Each fails on a few problems that a later one solves.
FALLBACKS = (
    Backend("CLARABEL", _TIGHT, approx=False),
    Backend("CLARABEL", _CAREFUL, approx=False),
    Backend("CLARABEL", _TIGHT, approx=True),
    Backend("SCS", _SCS, approx=False),
    Backend("CLARABEL", _CAREFUL, approx=True),
    Backend("CLARABEL", _TIGHTEST, approx=False),
    Backend("CLARABEL", _CAREFUL | _TIGHTEST | {"max_step_fraction": 0.5}, approx=False),
)


def backends_for(solver: str | None) -> list[Backend]:
    """The back ends to try in turn: all of them, or those of the named solver."""
    if solver is None:
        return list(FALLBACKS)
    if (name := str(solver).upper()) not in cp.installed_solvers():
        raise InputError(f"solver must be one of {', '.join(cp.installed_solvers())}, not {solver!r}.")
    # Twice at least, since the first answer sets the scale for the second.
    return 2 * ([backend for backend in FALLBACKS if backend.solver == name] or [Backend(name, {}, approx=True)])


def brief_scs(tol: float) -> Backend:
    """SCS, for a gap of `tol` where Clarabel would be slow. It gives up in about the time that Clarabel would take."""
    eps = max(tol / 30, _SCS["eps_abs"])
    return Backend("SCS", {"eps_abs": eps, "eps_rel": eps, "max_iters": BRIEF_ITERATIONS}, approx=False)


def attempt(program: cp.Problem, backend: Backend) -> bool:
    """Whether the solver left finite values. Its status only explains a failure: the caller checks the values.

    These are the three steps of `program.solve`, which raises one `SolverError` for whatever goes wrong in any of them.
    """
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        # CVXPY compiles a complex program far more slowly than the real one that it makes of it.
        to_real = Complex2Real()
        real, to_complex = to_real.apply(program) if to_real.accepts(program) else (program, None)
        data, chain, inverse = _compile(real, backend)
        result = None
        try:
            result = run(real, data, chain, backend.settings)
            real.unpack_results(result, chain, inverse)
        except cp.SolverError as error:
            note_failure(backend.solver, status_of(result) or str(error))
            return False
        if real is not program:
            program.unpack(to_real.invert(real.solution, to_complex))
    count_iterations(real.solver_stats.num_iters or 0)
    multipliers = [multiplier for constraint in program.constraints for multiplier in constraint.dual_variables]
    if all(leaf.value is not None and np.isfinite(leaf.value).all() for leaf in program.variables() + multipliers):
        return True
    note_failure(backend.solver, status_of(result) or program.status)
    return False


def _compile(program: cp.Problem, backend: Backend) -> tuple[Any, Any, Any]:
    try:
        return problem_data(program, backend.solver, solver_opts=dict(backend.settings))
    except cp.SolverError as error:
        raise InputError(
            f'solver={backend.solver!r} does not take the cones or the objective here. CVXPY says: "{error}" '
            "Leave solver out, or name CLARABEL or SCS."
        ) from error
