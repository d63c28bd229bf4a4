"""From the same rough witnesses, the prover claims exactly what the checker can confirm, and neither claims more.

The two share no code, so a slip in either shows as a disagreement. No solver runs, which keeps this quick.
"""

import json
import sys
from fractions import Fraction
from functools import partial
from itertools import product

import numpy as np
import pytest
from flint import fmpq

from bgsc import Problem
from bgsc.verification import check_proof
from bgsc.verification._proofs import (
    RationalProblem,
    _block,
    _bounds,
    _decide,
    _group,
    _penalty,
    _prove,
    _rational,
    _support,
)
from bgsc.verification._proofs._rational import Enclosure
from bgsc.verification.check_proof import HIGH, LOW

NUDGE = Fraction(1, 10**12)  # relative: far above the rounding of a claim to a float
WIDE = 2**200  # an enclosure this wide spoils any claim that takes its wrong end
FORMS = {"penalised": {"lam": 1.5}, "exact": {}, "bounded": {"max_residual": 0.75}}
PENALTIES = [(2, False), (2, True), (1, False), (1, True), (3, False), (1.5, True), (np.inf, False), (np.inf, True)]
CASES = [(form, *penalty) for form, penalty in product(FORMS, PENALTIES)]


def planted(form, p, reconstructed, rng):
    """A problem with a free, an active, an idle and an excluded block, and a nearly optimal C and Θ."""
    blocks = np.array([1, 0, 2, 1, 3])
    weights = np.array([0, 1.25, rng.uniform(1, 9), np.inf])
    D = np.linalg.qr(rng.normal(size=(4, 4)))[0] * [0.5, 3, 0.75, 0.5]
    D = np.c_[D, np.ones(4)]
    D[:, 2] += D[:, 0] / 2
    C = 3 * rng.normal(size=(5, 2)) * (blocks < 2)[:, None]
    active = D[:, blocks == 1]
    part = active @ C[blocks == 1] if reconstructed else C[blocks == 1]
    gradient = np.sign(part) * (np.abs(part) / np.linalg.norm(part.ravel(), p)) ** (min(p, 1e6) - 1)
    correlation = active.T @ gradient if reconstructed else gradient
    Theta = np.linalg.pinv(active.T) @ correlation * weights[1] * FORMS[form].get("lam", 1)
    R = Theta * {"penalised": 1, "exact": 0, "bounded": 0.75 / np.linalg.norm(Theta)}[form]
    options = {"p": p, "reconstructed": reconstructed, "weights": weights, **FORMS[form]}
    return Problem(D, D @ C + R, blocks=blocks, groups="all", **options), C, Theta


def rough_proof(case, seed, monkeypatch):
    """The prover's bounds and file, from one dual and one primal point that are off by up to a tenth."""
    rng = np.random.default_rng([CASES.index(case), seed])
    problem, C, Theta = planted(*case, rng)

    def disturbed(M):
        return M + 10 ** rng.uniform(-3, -1) * rng.normal(size=M.shape)

    def tighten(bounds, *hints, **options):
        guesses = {label: _rational.exact(disturbed(Theta)) for label in (1, 2)}
        bounds.update_lower(_rational.exact(disturbed(Theta)), guesses if seed % 2 else None)
        bounds.update_upper(_rational.exact(disturbed(C)))
        return ()

    monkeypatch.setattr(_decide, "tighten", tighten)
    answer = disturbed(C) * (problem.blocks < 3)[:, None]
    decision = _decide.decide(RationalProblem.of(problem), answer, 0.5)
    return decision.bounds[0], json.loads(_prove._proof(problem, answer, 0.5, decision)._json())


def checked_group(file, bounds):
    """The checker's bounds, with the answer as their attribute C and their reader as another."""
    reader = check_proof.Reader(parts=1)
    witnesses = file["witnesses"][0] | {"repair": _prove._matrix(bounds.repair)}
    group = check_proof.Bounds(reader.problem(file["problem"]), [0, 1], reader, witnesses)
    group.C = [list(map(Fraction, row)) for row in file["coef"]]
    group.reader = reader
    return group


def critical_tolerances(group):
    """Just to either side of each tol at which a condition of docs/proof-format.md turns."""
    repair = group.read_point(group.witnesses["repair"])
    value = group.objective(group.C, LOW)
    highest = max(value, group.objective(repair, LOW))
    turns = [
        1 - min(group.lower, value) / highest,
        (group.problem.norms(check_proof.minus(repair, group.C), LOW) / highest) ** 2,
        1 - group.upper / value,
    ]
    if not group.problem.penalised:
        excess = check_proof.norm(group.residual(group.C), LOW) - group.problem.bound
        limit = excess / check_proof.root(check_proof.remainder(group), 2, LOW)
        turns += [limit * (1 - 100 * NUDGE), limit * (1 + 100 * NUDGE)]  # The last places of X lie between these.
    return [float(turn * (1 + side * NUDGE)) for turn in turns for side in (-1, 1) if 0 < turn < 1]


def verdicts(bounds, group):
    """The prover's verdict, and those that the checker confirms, at each critical tol."""
    for tol in critical_tolerances(group):
        bounds.tol = _rational.number(tol)
        tests = {"pass": check_proof.passes, "fail": check_proof.fails}
        yield bounds.verdict(), {name for name, test in tests.items() if test(group, group.C, Fraction(tol), 3)}


def holds(check, *arguments):
    try:
        check(*arguments)
    except ValueError:
        return False
    return True


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("case", CASES, ids=str)
def test_the_prover_and_the_checker_reach_the_same_claims(case, seed, monkeypatch):
    bounds, file = rough_proof(case, seed, monkeypatch)
    check_proof.check(file)
    group = checked_group(file, bounds)
    claims = file["claims"]
    lower, upper = (Fraction(*(int(part, 16) for part in claims[name].split("/"))) for name in ("lower", "upper"))
    assert group.lower <= lower * (1 + NUDGE)
    assert group.upper >= upper * (1 - NUDGE)
    zero = [b for b in range(4) if holds(check_proof.check_zero, group, b, group.reader)]
    assert zero == np.flatnonzero(claims["zero_blocks"]).tolist()
    assert claims["unique"] == (case[0] != "bounded")
    if claims["unique"]:
        radius = partial(check_proof.checked_radius, group, group.C, zero, reader=group.reader)
        assert claims["radius"] == pytest.approx(float(radius([])), rel=float(NUDGE))
        nonzero = [b for b in range(4) if holds(radius, [b])]
        assert nonzero == np.flatnonzero(claims["nonzero_blocks"]).tolist()
    for verdict, confirmed in verdicts(bounds, group):
        assert confirmed == {verdict} - {"undecided"}


@pytest.mark.parametrize(("p", "reconstructed"), PENALTIES)
def test_a_block_is_proved_zero_up_to_the_documented_radius(p, reconstructed, monkeypatch):
    bounds, file = rough_proof(("penalised", p, reconstructed), 0, monkeypatch)
    group = checked_group(file, bounds)
    for b, atoms in (1, [0, 3]), (2, [2]):
        entries = 2 * (4 if reconstructed else len(atoms))
        kappa = np.sqrt(entries) if p > 2 else 1.0
        size = 1.0 if reconstructed else np.linalg.norm(np.array(file["problem"]["D"])[:, atoms])
        critical = float(group.problem.block_terms[b].weight - group.Z_norms[b]) / (kappa * size)
        for radius in critical * (1 - NUDGE), critical * (1 + NUDGE):
            group.upper = group.lower + Fraction(radius) ** 2 / 2
            assert holds(check_proof.check_zero, group, b, group.reader) == (radius < critical)
            assert (b in bounds.group.penalty.screen(bounds.dual.splits, _rational.number(radius))) == (
                radius < critical
            )


COPIES = Problem([[1, 1]], [4], blocks=1)
OFFSET = Problem(np.eye(3), [2**60, 2, 2], blocks=1, weights=[0, 1, 1])


@pytest.mark.parametrize(
    ("problem", "coef", "tol", "verdict"),
    [
        pytest.param(COPIES, [2, 0], 0.5, "pass", id="the residual and the gap are at their limits"),
        pytest.param(COPIES, [6, -2], 0.5, "undecided", id="a feasible point is better by exactly tol"),
        pytest.param(OFFSET, [2**60, 3, 1], 0.25, "pass", id="the repair is at its limit"),
        pytest.param(OFFSET, [2**60, 3, 1], 0.24, "undecided", id="the repair is too far"),
    ],
)
def test_a_tie_is_no_fail(problem, coef, tol, verdict):
    assert _prove.prove(problem, coef, tol=tol).verdict == verdict


def test_a_decision_reports_the_gap_of_its_worst_group():
    def gap(problem, *coef):
        return _decide.decide(RationalProblem.of(problem), np.array(coef), 1e-9, enclose=True).gap

    scalar = Problem([[1]], [[4, 2]], blocks=1, groups=1)
    assert gap(scalar.replace(lam=1), [3, 3]) == pytest.approx(1 - 1.5 / 3.5)
    assert gap(scalar.replace(max_residual=1), [3, 1.25]) == pytest.approx(0.2)
    assert gap(scalar.replace(max_residual=1, weights=[0]), [4, 0.5]) == 1  # The unpenalised atom leaves nothing.
    assert gap(scalar.replace(X=[[4, 0]]), [4, 1]) == 1
    assert gap(scalar.replace(lam=1, weights=[np.inf]), [0, 1]) == np.inf


@pytest.mark.parametrize("value", [fmpq(1, 3), fmpq(-1, 3), fmpq(1, 10), fmpq(7, 4), fmpq(1, 10**400)], ids=range(5))
def test_rounding_goes_the_way_it_says(value):
    assert _rational.round_down(value) <= value <= _rational.round_up(value)
    assert _rational.round_up(value) - _rational.round_down(value) <= abs(value) / 2**52
    above = _rational.float_above(value)
    assert _rational.number(np.nextafter(above, -1)) < value <= _rational.number(above)


def test_a_number_past_the_floats_keeps_its_sign():
    assert _rational.float_above(fmpq(10**400)) == np.inf
    assert _rational.to_float(fmpq(-(10**400))) == -np.inf


def test_a_left_inverse_bounds_the_least_singular_value_however_poor_it_is(monkeypatch):
    M = _rational.exact(np.array([[4.0]]))
    for estimate, sigma in (0.5, 4), (1.5, fmpq(4, 3)), (2.0, None), (2.5, None):
        monkeypatch.setattr(np.linalg, "pinv", lambda _, estimate=estimate: np.array([[estimate]]))
        assert getattr(_support.left_inverse(M, np.array([fmpq(1)])), "sigma", None) == sigma


def widen(monkeypatch, chosen):
    """Make the enclosure at one call in the source, or at "all", very wide. The list returned records the calls."""
    calls = []

    def widened(function):
        def enclose(*arguments):
            caller = sys._getframe(1)
            calls.append((caller.f_code.co_qualname, caller.f_lasti))
            low, high = function(*arguments)
            width = WIDE if chosen in (calls[-1], "all") else 1
            return Enclosure(low / width, high * width)

        return enclose

    for module, name in product([_block, _bounds, _group, _penalty, _prove, _support], ["norm", "root"]):
        if hasattr(module, name):
            monkeypatch.setattr(module, name, widened(getattr(_rational, name)))
    return calls


@pytest.mark.parametrize("case", [("penalised", 3, False), ("exact", 2, False), ("bounded", 2, False)], ids=str)
def test_the_prover_takes_the_safe_end_of_every_enclosure(case, monkeypatch):
    calls = widen(monkeypatch, None)
    rough_proof(case, 0, monkeypatch)
    assert len(set(calls)) >= 5
    for call in sorted(set(calls)):
        widen(monkeypatch, call)
        bounds, file = rough_proof(case, 0, monkeypatch)
        check_proof.check(file)
        for verdict, confirmed in verdicts(bounds, checked_group(file, bounds)):
            assert verdict in confirmed | {"undecided"}


def first_bounds(problem, coef, monkeypatch):
    """Before any search."""
    monkeypatch.setattr(_decide, "tighten", lambda *arguments, **options: ())
    return _decide.decide(RationalProblem.of(problem), np.array(coef, dtype=float)[:, None], 0.5).bounds[0]


@pytest.mark.parametrize(("coef", "value", "highest", "distance"), [([2, 0], 2, 4, 2), ([8, 2], 10, 10, 6)])
def test_wide_norms_give_wide_objectives(coef, value, highest, distance, monkeypatch):
    widen(monkeypatch, "all")
    bounds = first_bounds(COPIES, coef, monkeypatch)
    assert bounds.value == (fmpq(value, WIDE), value * WIDE)
    assert bounds.highest == (fmpq(highest, WIDE), highest * WIDE)
    assert bounds.distance == distance * WIDE
    misfit = fmpq((4 - sum(coef)) ** 2, 2)
    penalised = first_bounds(COPIES.replace(lam=1), coef, monkeypatch)
    assert penalised.value == (misfit + bounds.value.low, misfit + bounds.value.high)


@pytest.mark.parametrize("name", ["value", "highest", "violation"])
def test_wide_enclosures_leave_the_verdict_open(name, monkeypatch):
    bounds = first_bounds(COPIES, [3, 0], monkeypatch)
    bounds.update_lower(_rational.exact(np.ones((1, 1))))
    assert bounds.verdict() == "pass"
    low, high = getattr(bounds, name)
    setattr(bounds, name, Enclosure(low / WIDE, high * WIDE))
    assert bounds.verdict() == "undecided"
    assert _decide._gap(bounds) > 0.99
    assert bounds.is_near_repair() == (name != "highest")


def test_wide_or_tight_dual_constraints_prove_no_block_zero(monkeypatch):
    penalty = first_bounds(COPIES.replace(lam=1), [3, 0], monkeypatch).group.penalty
    Z = {b: _block.Split(*_rational.exact(np.array([[size], [0]]))[:, None]) for b, size in enumerate([1, 0.5])}
    assert penalty.screen(Z, fmpq(0)) == [1]
    widen(monkeypatch, "all")
    assert penalty.screen(Z, fmpq(0)) == []


@pytest.mark.parametrize("reconstructed", [False, True])
def test_claims_hold_without_any_search(reconstructed, monkeypatch):
    monkeypatch.setattr(_decide, "tighten", lambda *arguments, **options: ())
    D = [[1, 1, 0], [0, 2, 0], [0, 0, 0.5]]
    problem = Problem(D, np.ones((3, 2)), blocks=[0, 0, 1], groups="all", lam=9, reconstructed=reconstructed)
    proof = _prove.prove(problem, [[0, 0], [0.25, 0], [0, 0]])
    assert proof.lower == 0
    check_proof.check(json.loads(proof._json()))


@pytest.mark.parametrize("form", [{}, {"max_residual": 2.5}], ids=str)
def test_a_repair_is_feasible_where_the_atoms_do_not_span(form):
    D = np.array([[1, 0, 1, 2], [1, 2, 3, 0], [0, 1, 1, -1], [0, 0, 0, 0]])
    problem = Problem(D, D @ [4, 3, 0, 0] + [0, 0, 0, 2 * bool(form)], blocks=1, weights=[0, 1, 2, 3], **form)
    proof = _prove.prove(problem, np.zeros(4))
    assert proof.upper - proof.lower < 1e-6 * proof.upper
    check_proof.check(json.loads(proof._json()))


@pytest.mark.parametrize("p", [Fraction(1), Fraction(3, 2), Fraction(2), Fraction(3), Fraction(16, 15)], ids=str)
def test_norms_are_enclosed_however_few_bits_a_root_has(p, rng, monkeypatch):
    monkeypatch.setattr(_rational, "ROOT_BITS", 4)
    monkeypatch.setattr(check_proof, "ROOT_BITS", 4)
    for _ in range(20):
        M = rng.normal(size=(2, 1)) * 10 ** rng.uniform(-6, 6)
        size = np.linalg.norm(M.ravel(), float(p))
        rows = [list(map(Fraction, row)) for row in M.tolist()]
        by_prover = map(_rational.to_fraction, _rational.norm(_rational.exact(M), p))
        by_checker = (check_proof.norm(rows, side, p) for side in (LOW, HIGH))
        for low, high in by_prover, by_checker:
            assert size * 0.7 <= low <= size * (1 + NUDGE)
            assert size * (1 - NUDGE) <= high <= size * 1.3
