"""A large problem is solved by a shorter way, or its cost is stated before it starts."""

import tracemalloc

import cvxpy as cp
import numpy as np
import pytest

from bgsc import CostWarning, Problem, reference
from bgsc._system import _memory
from bgsc.reference import _cost, _solve, _sparsest
from bgsc.reference._conic._cones import Cones
from bgsc.reference._solver import _backends, _working_set
from bgsc.verification import certify

pytestmark = pytest.mark.filterwarnings("error::bgsc.CostWarning")

PENALISED, EXACT, BOUNDED = {"lam": 1.0}, {}, {"max_residual": 0.5}


def planted(rows, atoms, signals, *, blocks=2, groups="all", **options):
    """The signals are made of the last six atoms."""
    rng = np.random.default_rng(0)
    D = rng.normal(size=(rows, atoms)) / np.sqrt(rows)
    X = D[:, -6:] @ rng.normal(size=(6, signals))
    return Problem(D, X, blocks=blocks, groups=groups, **options)


def unchanged(problem, pieces):
    return cp.Problem(cp.Minimize(pieces.objective), pieces.constraints)


@pytest.fixture
def programs(monkeypatch):
    """The solver and the number of atoms of each program that `solve` states."""
    seen = []
    solve = _solve.solve_scaled

    def noted(reduced, units, atoms, backend, lifted):
        seen.append((backend.solver, len(atoms)))
        return solve(reduced, units, atoms, backend, lifted)

    monkeypatch.setattr(_solve, "solve_scaled", noted)
    return seen


@pytest.fixture
def always_working_sets(monkeypatch):
    monkeypatch.setattr(_working_set, "LARGE", 0)
    monkeypatch.setattr(_working_set, "FIRST_BLOCKS", 1)
    monkeypatch.setattr(_working_set, "ATOMS_PER_ROW", 1)


@pytest.mark.usefixtures("always_working_sets")
@pytest.mark.parametrize(
    ("form", "penalty"),
    [
        *[(form, penalty) for form in (PENALISED, EXACT, BOUNDED) for penalty in ({}, {"reconstructed": True})],
        (PENALISED, {"p": 3}),
        (BOUNDED, {"p": 1}),
        (PENALISED, {"l1": 0.1, "ridge": 0.1, "intercept": True}),
        (PENALISED, {"nonnegative": True, "reconstructed": True}),
    ],
)
def test_working_sets_grow_to_the_optimum(programs, form, penalty):
    problem = planted(40, 500, 2, weights=[0, np.inf] + 248 * [1], **form, **penalty)
    assert certify(problem, reference.solve(problem, lifted=bool(penalty.get("p"))))
    assert max(atoms for _, atoms in programs) < 250


@pytest.mark.usefixtures("always_working_sets")
def test_the_whole_program_follows_if_most_blocks_are_active(programs):
    problem = planted(16, 20, 4, lam=1e-3).replace(X=np.random.default_rng(1).normal(size=(16, 4)))
    assert certify(problem, reference.solve(problem))
    assert [atoms for _, atoms in programs] == [2, 4, 8, 20]


def test_a_large_sparse_group_needs_only_a_few_blocks(programs):
    reference.solve(planted(100, 1000, 20, blocks=5, lam=1.5))
    assert max(atoms for _, atoms in programs) <= 100


@pytest.mark.parametrize(
    ("options", "solver", "first"), [({}, None, "SCS"), ({"p": 1}, None, "CLARABEL"), ({}, "CLARABEL", "CLARABEL")]
)
def test_scs_goes_first_where_the_factor_fills_in_unless_a_solver_is_named(
    monkeypatch, programs, options, solver, first
):
    monkeypatch.setattr(_working_set, "MAX_FACTORISATION", 100)
    reference.solve(planted(8, 12, 3, lam=0.5, **options), solver=solver)
    assert programs[0] == (first, 12)


def test_clarabel_takes_over_from_scs(monkeypatch, programs):
    monkeypatch.setattr(_working_set, "MAX_FACTORISATION", 100)
    monkeypatch.setattr(_backends, "BRIEF_ITERATIONS", 2)
    assert reference.solve(planted(8, 12, 3, lam=0.5)).gap <= 1e-8
    assert programs == [("SCS", 12), ("CLARABEL", 12)]


@pytest.mark.parametrize(
    ("call", "shape", "options"),
    [
        (reference.solve, (100, 1000, 200), {}),
        (reference.solve, (4, 6, 20_000), {"groups": 1}),
        (lambda problem: reference.solve(problem, variant=unchanged), (100, 1000, 20), {}),
        (reference.formulate, (4, 6, 100_000), {"groups": 1}),
        (reference.sparsest, (4, 6, 20_000), {"groups": 1}),
    ],
)
def test_a_slow_call_says_so_before_it_starts(monkeypatch, call, shape, options):
    for module, name in [(_solve, "_solve"), (reference._program, "Truncated"), (_sparsest, "Search")]:
        monkeypatch.setattr(module, name, None)
    with pytest.raises(CostWarning, match="may take minutes"):  # Warnings are errors here.
        call(planted(*shape, **options))


def test_so_does_certifying_a_large_variant():
    with pytest.raises(CostWarning, match="Certifying a variant"):
        certify(planted(100, 1000, 20), np.zeros((1000, 20)), variant=lambda problem, pieces: None)


def test_a_quick_call_warns_if_memory_is_tight(monkeypatch):
    monkeypatch.setattr(_cost, "available_bytes", lambda: 10**9)
    with pytest.raises(CostWarning, match=r"of 1\.0 GB available"):
        reference.solve(planted(100, 1000, 20, lam=1.5))


@pytest.mark.parametrize(
    ("terms", "options"), [({}, {}), ({}, {"lifted": True}), ({"ridge": 1}, {}), ({}, {"variant": unchanged})]
)
def test_a_program_that_cannot_fit_is_refused(monkeypatch, terms, options):
    monkeypatch.setattr(_memory, "available_bytes", lambda: 10**8)
    monkeypatch.setattr(_solve, "announce", lambda *arguments, **options: None)
    with pytest.raises(MemoryError, match="entries, needs at least"):
        reference.solve(planted(100, 100, 200, blocks=100, lam=1.0, **terms), **options)


def test_so_is_a_cone_program_that_compiles_but_cannot_be_solved(monkeypatch):
    monkeypatch.setattr(_memory, "available_bytes", lambda: 10**8)
    monkeypatch.setattr(_solve, "announce", lambda *arguments, **options: None)
    with pytest.raises(MemoryError, match="A cone program with"):
        reference.solve(planted(100, 100, 50, blocks=100, lam=1.0), variant=unchanged)


def test_so_is_a_large_semidefinite_cone(monkeypatch):
    def nuclear(problem, pieces):
        return cp.Problem(cp.Minimize(pieces.objective + cp.normNuc(pieces.coef)))

    monkeypatch.setattr(_memory, "available_bytes", lambda: 10**8)
    with pytest.warns(CostWarning, match="semidefinite"), pytest.raises(MemoryError, match="semidefinite"):
        reference.solve(planted(4, 100, 4, lam=1.0), variant=nuclear)


def test_a_program_with_many_variables_goes_to_the_compiler_of_linear_memory(monkeypatch):
    compilers = []
    compile_ = cp.Problem.get_problem_data

    def noted(program, solver, **options):
        compilers.append(options["canon_backend"])
        return compile_(program, solver, **options)

    monkeypatch.setattr(cp.Problem, "get_problem_data", noted)
    reference.solve(planted(2, 6, 500, blocks=6, lam=1.0))
    assert set(compilers) == {"COO"}


def test_a_large_cone_is_scaled_in_linear_memory():
    cones = Cones(0, 0, (3000,), np.zeros(1, bool), (), 0, ())
    tracemalloc.start()
    try:
        assert cones.scalings.nnz == 3000
        assert tracemalloc.get_traced_memory()[1] < 1000 * 3000
    finally:
        tracemalloc.stop()
