"""`prove` against answers that are known by hand, and against the stand-alone checker on problems built to hurt."""

import dataclasses
import json
import pickle
from fractions import Fraction
from pathlib import Path

import hostile
import numpy as np
import pytest
from flint import fmpq, fmpq_mat

from bgsc import InputError, Problem, Solution, fast, reference
from bgsc.verification import check_proof, prove
from bgsc.verification._proofs import RationalProblem, _problem, decide, is_small, rational
from bgsc.verification._proofs._dictionary import Dictionary
from bgsc.verification._proofs._rational import exact, floats
from bgsc.verification._proofs._span import PRIME


def checked(problem, coef, **options):
    proof = prove(problem, coef, **options)
    assert check_proof.check(json.loads(proof._json())).startswith(proof.verdict.upper())
    return proof


def atoms(D, x, **options):
    return Problem(D, x, blocks=options.pop("blocks", 1), **options)


TWO_ROWS, YEAR = [[1, 0, 0], [0, 1, 2]], 2000 + np.arange(5000) % 21
OFFSET = atoms(np.eye(2), [1e8, 1], weights=[0, 1], lam=0.1)
EXACT_OFFSET = atoms(TWO_ROWS, [1e15, 1], weights=[0, 1, 1])
TREND = atoms(np.float32([YEAR**0, YEAR]).T, (YEAR - 2010) / 2, blocks=2, weights=[0], lam=1)
SIZES = atoms(np.float32(np.diag([1, 2e-7])), [1, 1], blocks=2, p=1, lam=1e-8)
SINGULAR = atoms([[1, 1], [0, 2**-52]], [1, 5 * 2**-52])
COPIES = atoms(np.repeat(np.eye(2), [2, 998], axis=1), [1, 1], weights=np.repeat([0, 1], [2, 998]))
WEAK = atoms(np.diag([1, 1e-9]), [1, 1e-9])
KNOWN = {
    "offset": (OFFSET, [1e8, 0.9], "pass"),
    "offset, dropped block": (OFFSET, [1e8, 0], "fail"),
    "offset, wrong sign": (OFFSET, [1e8, -0.9], "fail"),
    "exact offset": (EXACT_OFFSET, [1e15, 0, 0.5], "pass"),
    "exact offset, dearer atom": (EXACT_OFFSET, [1e15, 1, 0], "fail"),
    "exact offset, cheap but not feasible": (EXACT_OFFSET, [1e15, 0, 0], "undecided"),
    "exact offset, optimal objective by chance": (EXACT_OFFSET, [1e15, 0, -0.5], "fail"),
    "exact offset, repair is too dear": (EXACT_OFFSET, [1e15, 1e-4, 0.4999], "undecided"),
    "exact offset, just too cheap": (EXACT_OFFSET, [1e15, 0, 0.5 * (1 - 1.1e-6)], "undecided"),
    "singular modulo the prime": (atoms([[2**31, 1], [-PRIME % 2**31, PRIME // 2**31 + 1]], [0, 1]), [0, 0], "fail"),
    "tiny objective": (atoms(TWO_ROWS, [1, 1], weights=[0, 1, 1], lam=1e-17), [1, 11, -5], "fail"),
    "tall float32": (TREND, [-1005, 0.5], "pass"),
    "tall float32, no trend": (TREND, [0, 0], "fail"),
    "sizes": (SIZES, [1 - 1e-8, 0], "fail"),
    "sizes, optimum": (SIZES, [1 - 1e-8, 4.75e6], "pass"),
    "weak junk": (atoms(np.float32(np.diag([1, 1e-7])), [1, 0], blocks=2, reconstructed=True), [1, 1e9], "fail"),
    "no rank is cut": (atoms(np.float32([[1, 1], [0, 1e-7]]), [0, 1], weights=[0, 0], lam=1), [0, 0], "fail"),
    "nearly singular": (SINGULAR, [-4, 5], "pass"),
    "nearly singular, cheap": (SINGULAR, [1, 0], "undecided"),
    "nearly singular, optimal objective by chance": (SINGULAR, [5, -4], "undecided"),
    "one feasible point": (atoms([[1, 1], [1, 1 + 2**-38]], [1, 1 - 2**-38]), [2, -1], "pass"),
    "tiny atom": (atoms([[1e-16]], [1], lam=1e-17), [0], "fail"),
    "cancellation": (COPIES, np.pad([3e9 + 1.001, -3e9, 1], (0, 997)), "fail"),
    "null space": (atoms([[1, 1]], [1], weights=[0, 0], lam=1), [1e17, -1e17], "fail"),
    "underflow": (atoms([[1, 2]], [1e-30], lam=1e-300), [1e-30, 0], "fail"),
    "underflow, optimum": (atoms([[1, 2]], [1e-30], lam=1e-300), [0, 1e-30 / 2], "pass"),
    "radius past the floats": (OFFSET, [1.7e308, -1.7e308], "fail"),
    "zero atom": (atoms(np.diag([1, 0]), [1, 0]), [1, 0], "pass"),
    "overflow": (OFFSET, [1e308, -1e308], "fail"),
    "weak atom": (WEAK, [1, 1], "pass"),
    "weak atom, left out": (WEAK, [1, 0], "undecided"),
    "zero signal": (atoms(np.eye(2), [0, 0]), [0, 0], "pass"),
    "zero signal, not zero": (atoms(np.eye(2), [0, 0]), [1e-300, 0], "fail"),
    "zero dictionary": (atoms(np.zeros((2, 2)), [1, 2], lam=1, reconstructed=True), [5, 5], "pass"),
    "all excluded": (atoms(np.eye(2), [1, 2], lam=1, weights=[np.inf] * 2), [0, 0], "pass"),
    "uses an excluded block": (atoms(np.eye(2), [1, 2], lam=1, weights=[np.inf] * 2), [0, 1e-300], "fail"),
    "bound is the least residual": (atoms([[1], [0]], [3, 4], max_residual=4), [3], "pass"),
    "bound above the signal": (atoms([[1], [0]], [3, 4], max_residual=5), [1e-9], "fail"),
    "inside the bound": (atoms(np.eye(2), [3, 4], blocks=2, max_residual=1), [3, 4], "fail"),
    "just outside the bound": (atoms(np.eye(2), [3, 4], blocks=2, max_residual=1), [2.4 - 1e-7, 3.2], "pass"),
}


@pytest.mark.parametrize(("problem", "coef", "verdict"), KNOWN.values(), ids=KNOWN)
def test_known_verdicts(problem, coef, verdict):
    proof = checked(problem, coef)
    assert (proof.verdict, bool(proof)) == (verdict, verdict == "pass")
    assert proof.upper - proof.lower <= Fraction(1e-6) * proof.upper


def test_what_a_proof_says(small):
    proof = checked(small, [2.4, 3.2 + 1e-4, 0, 0])
    assert proof.lower <= Fraction(9, 2) + (Fraction(0.3) ** 2 + Fraction(0.4) ** 2) / 2 <= proof.upper
    assert proof.zero_blocks.tolist() == [[False], [True]]
    assert proof.nonzero_blocks.tolist() == [[True], [False]]
    assert proof.unique
    assert 1e-4 <= proof.radius < 1e-2
    assert pickle.loads(pickle.dumps(proof))._json() == proof._json()


@pytest.mark.parametrize(("excess", "verdict"), [(0.99e-6, "pass"), (1.01e-6, "fail")])
def test_the_verdict_turns_at_tol(excess, verdict):
    assert checked(atoms([[1]], [3], lam=1), [2 + np.sqrt(2 * 2.5 * excess)]).verdict == verdict


def test_nothing_is_claimed_of_optima_that_differ():
    copies = checked(atoms([[1, 1]], [3], lam=1), [2, 0])
    assert (copies.verdict, copies.unique, copies.radius) == ("pass", False, None)
    assert not (copies.zero_blocks | copies.nonzero_blocks).any()
    null_space = checked(
        atoms([[1, 1, 0], [0, 0, 1]], [0.1, 3], blocks=[0, 0, 1], lam=1, reconstructed=True), [0, 0, 2]
    )
    assert null_space
    assert not null_space.zero_blocks.any()


def test_each_group_has_its_own_claims():
    problem = Problem([[1, 1]], [[0.5, 3, 0.5]], blocks=1, groups=1, lam=1)
    proof = checked(problem, [[0, 2.5, 9], [0, 0, 0]])
    assert proof.reason.startswith("In group 1 the objective is 2.625")
    assert proof.upper - proof.lower <= 1e-6 * proof.upper
    assert proof.zero_blocks.tolist() == [[True, False, True]] * 2
    assert not proof.unique


def test_an_answer_that_cannot_pass_is_searched_until_it_fails():
    assert decide(RationalProblem.of(EXACT_OFFSET), np.array([[1e15], [0.6], [0]]), 1e-6).verdict == "fail"


def test_hints_are_tried_group_by_group():
    problem = RationalProblem.of(Problem([[1, 2]], [[2, 4]], blocks=1, groups=1))
    optimum = np.array([[0, 0], [1.0, 2]])
    duals = [np.array([0.5, 0.5])]
    assert decide(problem, optimum, 1e-6, duals, cone_program=False).verdict == "pass"
    primals = [np.array([[0, np.nan], [np.nan, 0]]), optimum]
    failed = decide(problem, np.array([[0, 0.8], [1, 1.6]]), 1e-6, duals, primals, cone_program=False)
    assert failed.better.tolist() == optimum.tolist()


def test_an_infeasible_decision_has_no_gap():
    decision = decide(RationalProblem.of(atoms([[0]], [1])), np.zeros((1, 1)), 1e-6)
    assert (decision.gap, decision.dual.tolist()) == (np.inf, [[0]])


def test_a_dual_point_with_slack_does_not_hide_a_small_block():
    problem = atoms(np.eye(2), [[0.2525] * 4, [3, 0, 0, 0]], groups="all", lam=1, p=np.inf)
    coef, dual = np.array([[0] * 4, [2, 0, 0, 0]]), np.array([[0.2] * 4, [1, 0, 0, 0]])
    proof = checked(problem, Solution(coef=coef, dual=dual, objective=0, gap=0, active_blocks=None), tol=0.01)
    assert proof
    assert not proof.zero_blocks.any()


@pytest.mark.parametrize("p", [1, 1.5, 2, 3, np.inf])
@pytest.mark.parametrize("reconstructed", [False, True])
@pytest.mark.parametrize("form", [{"lam": 1.5}, {"lam": None}, {"lam": None, "max_residual": 0.5}], ids=str)
def test_it_agrees_with_the_reference(grouped, form, reconstructed, p):
    problem = grouped.replace(
        D=grouped.D[:4], X=grouped.X[:4], weights=[1, 3, 0, np.inf], p=p, reconstructed=reconstructed, **form
    )
    solution = reference.solve(problem, tol=1e-7)
    proof = checked(problem, solution.coef)
    assert proof
    assert float(proof.lower) == pytest.approx(solution.objective, rel=2e-6)
    assert proof.zero_blocks[3].all()
    assert not (proof.zero_blocks & solution.active_blocks).any()
    assert not (proof.nonzero_blocks & ~solution.active_blocks).any()
    solution.coef[:, 1] += 10 * (problem.blocks == 0)
    assert checked(problem, solution.coef).reason.startswith("In group 0")
    assert prove(problem, solution).verdict == "fail"


@pytest.mark.parametrize("p", [1, 2, np.inf])
@pytest.mark.parametrize("reconstructed", [False, True])
def test_a_loose_gap_claims_only_what_a_tight_solution_has(rng, p, reconstructed):
    claimed = 0
    for lam in (1, 2, 4, 8):
        D, X = rng.normal(size=(10, 8)), rng.normal(size=(10, 2))
        problem = Problem(D, X, blocks=2, groups="all", lam=lam / (1 + 2 * reconstructed), p=p)
        problem = problem.replace(reconstructed=reconstructed)
        solution = reference.solve(problem)
        coef = solution.coef + 0.001 * rng.normal(size=(8, 2))
        proof = checked(problem, coef, tol=0.01)
        assert not (proof.zero_blocks & solution.active_blocks).any()
        assert not (proof.nonzero_blocks & ~solution.active_blocks).any()
        assert proof.radius >= np.linalg.norm(coef - solution.coef) - 1e-3
        claimed += proof.zero_blocks.sum() + proof.nonzero_blocks.sum()
    assert claimed


@pytest.mark.parametrize("kind", hostile.KINDS)
def test_hostile_optima_are_enclosed_tightly(kind):
    for seed in range(12):
        problem = hostile.problem(kind, np.random.default_rng(seed))
        start = np.zeros((problem.D.shape[1], problem.X.shape[1]))
        for bounds in decide(RationalProblem.of(problem), start, 1e-7, enclose=True).bounds:
            assert 0 <= bounds.optimum_gap() <= fmpq(1, 10**7)
            checked(problem, floats(bounds.best))


@pytest.mark.parametrize("path", sorted(Path(__file__).parent.glob("hard/*.npz")), ids=lambda path: path.stem)
def test_stored_hard_problems(path):
    problem = Problem.load(path)
    proof = checked(problem, np.zeros((problem.D.shape[1], *problem.X.shape[1:])))
    assert proof.lower is None or proof.upper - proof.lower <= Fraction(1e-6) * proof.upper


@pytest.mark.parametrize("form", [{"lam": 1}, {}, {"max_residual": 1}], ids=str)
def test_a_larger_problem_takes_witnesses_from_the_fast_solver(rng, form):
    problem = Problem(rng.normal(size=(16, 40)), rng.normal(size=16), blocks=4, **form)
    C = fast.solve(problem).coef[:, None]
    assert decide(RationalProblem.of(problem), C, 1e-6, cone_program=False).verdict == "pass"
    null_vector = np.linalg.svd(problem.D)[2][-1:].T
    assert decide(RationalProblem.of(problem), C + null_vector, 1e-6, cone_program=False).verdict == "fail"


@pytest.mark.parametrize("form", [{}, {"max_residual": 1e-17}], ids=str)
def test_a_problem_that_rounding_made_infeasible_is_undecided(form):
    proof = checked(atoms([[1], [3]], [0.7, 3 * 0.7], **form), [0.7])
    assert (proof.verdict, proof.lower, proof.upper, proof.unique) == ("undecided", None, None, False)
    assert "max_residual" in proof.reason


def test_decide_takes_any_rationals_and_returns_float_witnesses():
    problem = RationalProblem.of(Problem([[1.0]], [[0, 0, 0]], blocks=1, groups=[1, 2, 0]))
    problem = dataclasses.replace(problem, D=fmpq_mat([[fmpq(1, 3)]]), X=rational(np.array([[1, -2, 0.5]])))
    passed = decide(problem, np.array([[3, -6, 1.5]]), 1e-6, duals=[np.full((1, 3), np.nan), np.full((1, 3), 1e-308)])
    assert (passed.verdict, passed.better) == ("pass", None)
    assert 0 <= passed.gap <= 1e-6
    assert passed.dual == pytest.approx(np.array([[3, -3, 3]]))
    failed = decide(problem, np.array([[3, -7, 1.5]]), 1e-6)
    assert (failed.verdict, failed.better.tolist()) == ("fail", [[3, -6, 1.5]])
    assert failed.gap >= 1 / 7


def test_floats_are_converted_exactly():
    values = np.array([[5e-324, -1.7e308, 0.1], [0, -0.0, 3]])
    entries = [Fraction(int(entry.p), int(entry.q)) for entry in rational(values).entries()]
    assert entries == [Fraction(value) for value in values.ravel().tolist()]
    with pytest.raises(ValueError, match="infs or NaNs"):
        rational(np.array([[np.inf]]))


def test_a_field_that_prove_does_not_list_is_refused(small, monkeypatch):
    monkeypatch.setattr(_problem, "PROVABLE_FIELDS", set(_problem.PROVABLE_FIELDS) - {"reconstructed"})
    assert is_small(small)
    assert not is_small(small.replace(reconstructed=True))
    with pytest.raises(InputError, match=r"prove does not take reconstructed.*certify"):
        prove(small.replace(reconstructed=True), np.zeros(4))


def test_what_is_refused(small):
    assert is_small(small)
    wide, square = atoms(np.ones((2, 300_000)), [1, 1], lam=1), atoms(np.eye(600), np.ones(600))
    for problem, message in [(small.replace(p=1.1), "p = 1.1"), (wide, "600,000 entries"), (square, "seconds")]:
        assert not is_small(problem)
        with pytest.raises(InputError, match=f"{message}.*certify"):
            prove(problem, np.zeros(problem.D.shape[1]))
    for arguments, message in [((None, [0]), "problem"), ((small, [0]), "coef"), ((small, [np.nan] * 4), "NaN")]:
        with pytest.raises(InputError, match=message):
            prove(*arguments)
    with pytest.raises(InputError, match="tol"):
        prove(small, np.zeros(4), tol=0)


@pytest.mark.parametrize("terms", [{}, {"weights": [0, 2], "l1": [0, 1, 0, 3]}, {"reconstructed": True}])
def test_products_with_a_diagonal_scaling_are_those_with_its_matrix(rng, terms):
    problem = Problem(rng.normal(size=(3, 4)), np.ones(3), blocks=2, weights=[3, 2]).replace(**terms)
    for block in Dictionary(RationalProblem.of(problem)).penalty.blocks:
        T = block.unit_cost[0]
        Y = exact(rng.normal(size=(T.shape[1], 2)))
        assert (block.unit_cost_atoms == block.D @ T).all()
        assert (block.from_unit_cost(Y) == T @ Y).all()
