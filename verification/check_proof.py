"""Check every claim in a proof that `bgsc prove` wrote, in exact arithmetic and with the standard library only.

    python -I check_proof.py proof.json

It exits with 0 if they all hold, whichever verdict is claimed, and otherwise with 1. Each group of signals X is to

    penalised (lam)    minimise ½‖X − DC‖² + λΩ(C)
    otherwise          minimise Ω(C) subject to ‖X − DC‖ ≤ ε, where ε is max_residual or 0

with Ω(C) = Σ_b w_b‖C_b‖_p, or Σ_b w_b‖D_b C_b‖_p if reconstructed. Norms are entrywise, and w_b = inf forces C_b = 0.
A matrix is a list of rows of Fractions. A JSON number stands for the nearest double. Only roots and totals are rounded,
and to the safe side. bgsc's docs/proofs.md has the format and the derivations.
"""

import json
import math
import sys
from fractions import Fraction
from operator import mul
from typing import Any

Matrix = list[list[Fraction]]
LOW, HIGH = 0, 1  # the side from which a root is bounded
ROOT_BITS = 512  # significant bits of a root
PRIME = 3_141_592_653_589_793_239
# The limits only keep a file from taking too long. No claim rests on them.
MAX_BYTES = 2**27
MAX_DIGITS = 2**17  # of an integer
MAX_ENTRIES = 2 * 10**6  # of a matrix
MAX_WORK = 10**9  # products of integers of up to 1024 bits
MAX_P_NUMERATOR = 16
PROOF = "format_version claims problem coef witnesses infeasible"
PROBLEM = "D X blocks groups lam max_residual p reconstructed weights"
CLAIMS = "verdict tol lower upper zero_blocks nonzero_blocks unique radius"


def require(condition: Any, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)


def fields(record: Any, names: str) -> list[Any]:
    require(type(record) is dict and sorted(record) == sorted(names.split()), f"expected exactly the fields {names}")
    return [record[name] for name in names.split()]


def listed(values: Any, length: int, read: Any = lambda value: value) -> list[Any]:
    require(type(values) is list and len(values) == length, f"expected a list of length {length}")
    return [read(value) for value in values]


def table(values: Any, rows: int, columns: int, read: Any) -> list[list[Any]]:
    require(rows * columns <= MAX_ENTRIES, "a matrix is too large")
    return listed(values, rows, lambda row: listed(row, columns, read))


def number(value: Any) -> Fraction:
    require(type(value) in (int, float) and math.isfinite(value), "expected a finite number")
    return Fraction(float(value))


def flag(value: Any) -> bool:
    require(type(value) is bool, "expected true or false")
    return value


def integer(text: Any) -> int:
    require(type(text) is str and len(text) <= MAX_DIGITS, "expected a hexadecimal integer that is not too large")
    return int(text, 16)


def parts(labels: Any, length: int) -> list[list[int]]:
    """The indices that have each label 0, 1, …"""
    indices: dict[int, list[int]] = {}
    for index, label in enumerate(listed(labels, length)):
        indices.setdefault(label, []).append(index)
    require(all(type(label) is int and 0 <= label < len(indices) for label in labels), "labels must be 0, 1, …")
    return [indices[label] for label in range(len(indices))]


def transpose(A: Matrix) -> Matrix:
    return [list(column) for column in zip(*A, strict=True)]


def take(A: Matrix, rows: list[int]) -> Matrix:
    return [A[row] for row in rows]


def take_columns(A: Matrix, columns: list[int]) -> Matrix:
    return [[row[column] for column in columns] for row in A]


def minus(A: Matrix, B: Matrix) -> Matrix:
    return [[a - b for a, b in zip(*rows, strict=True)] for rows in zip(A, B, strict=True)]


def cleared(vector: list[Fraction]) -> tuple[list[int], int]:
    """Integers and their common denominator, which are far quicker to multiply than Fractions."""
    denominator = math.lcm(*{entry.denominator for entry in vector})
    return [entry.numerator * (denominator // entry.denominator) for entry in vector], denominator


def product(A: Matrix, B: Matrix) -> Matrix:
    columns = [cleared(column) for column in transpose(B)]
    return [[Fraction(sum(map(mul, row, column)), d * e) for column, e in columns] for row, d in map(cleared, A)]


def inner(A: Matrix, B: Matrix) -> Fraction:
    a, d = cleared([entry for row in A for entry in row])
    b, e = cleared([entry for row in B for entry in row])
    return Fraction(sum(map(mul, a, b)), d * e)


def is_zero(A: Matrix) -> bool:
    return not any(map(any, A))


def is_independent(A: Matrix) -> bool:
    """Gaussian elimination. Rows that are independent modulo a prime are independent."""
    rows = [[entry % PRIME for entry in cleared(row)[0]] for row in A]
    while rows and any(pivot := rows[0]):
        j = pivot.index(max(pivot))
        rows = [[(a * pivot[j] - b * row[j]) % PRIME for a, b in zip(row, pivot, strict=True)] for row in rows[1:]]
    return not rows


def root(value: Fraction, degree: int, side: int) -> Fraction:
    if degree == 1 or value == 0:
        return value
    unit = Fraction(2) ** ((value.numerator.bit_length() - value.denominator.bit_length()) // degree - ROOT_BITS)
    target = value // unit**degree
    guess = 2 ** (ROOT_BITS + 2)
    while guess**degree > target:  # Newton's method, which descends to the root's integer part
        guess = ((degree - 1) * guess + target // guess ** (degree - 1)) // degree
    while side == HIGH and (guess * unit) ** degree < value:
        guess += 1
    return guess * unit


def rounded(value: Fraction, side: int) -> Fraction:
    """A short bound on a quantity that is never negative, so that sums over groups stay short."""
    return root(max(value, Fraction(0)) ** 2, 2, side)


def norm(A: Matrix, side: int, p: Any = 2) -> Fraction:
    if p == 2:
        return root(inner(A, A), 2, side)
    if p == math.inf:
        return max(abs(entry) for row in A for entry in row)
    total = sum(root(abs(entry) ** p.numerator, p.denominator, side) for row in A for entry in row)
    return root(total**p.denominator, p.numerator, side)


class Problem:
    """D is n × m. `costs` holds λw_b, or w_b, for each block that is not excluded, and `bound` is ε."""

    def __init__(self, record: Any) -> None:
        D, X, blocks, groups, lam, bound, p, reconstructed, weights = fields(record, PROBLEM)
        self.n, self.m = len(D), len(D[0])
        self.signals = len(X[0])
        require(0 < self.n * self.m * self.signals <= MAX_WORK // 20, "the problem is empty or too large")
        self.D = table(D, self.n, self.m, number)
        self.Dt = transpose(self.D)
        self.X = table(X, self.n, self.signals, number)
        self.blocks = parts(blocks, self.m)
        self.groups = parts(groups, self.signals)
        self.penalised = lam is not None
        self.reconstructed = flag(reconstructed)
        self.bound = Fraction(0) if bound is None else number(bound)
        lam = number(lam) if self.penalised else 1
        require(lam > 0 and self.bound >= 0 and not (self.penalised and bound is not None), "bad lam or max_residual")
        self.p = math.inf if p == "inf" else number(p)
        require(p == "inf" or (p >= 1 and number(p).numerator <= MAX_P_NUMERATOR), "p is not covered")
        self.q = 1 if p == "inf" else math.inf if p == 1 else self.p / (self.p - 1)
        weights = listed(weights, len(self.blocks))
        self.costs = {b: lam * number(weight) for b, weight in enumerate(weights) if weight != "inf"}
        require(all(cost >= 0 for cost in self.costs.values()), "a weight is negative")
        self.excluded = [j for b, atoms in enumerate(self.blocks) if b not in self.costs for j in atoms]
        self.work = 0

    def spend(self, work: int) -> None:
        self.work += work
        require(self.work <= MAX_WORK, "the proof is too large")

    def witness(self, record: Any, rows: int, columns: int, uses: int) -> Matrix:
        """A matrix from the file. Each entry takes part in about `uses` products, which count towards the limit."""
        numerators, denominator = fields(record, "numerators denominator")
        numerators = table(numerators, rows, columns, integer)
        denominator = integer(denominator)
        length = 1 + max(entry.bit_length() for row in [[denominator], *numerators] for entry in row) // 1024
        self.spend(rows * columns * length**2 * (uses + 10))
        return [[Fraction(entry, denominator) for entry in row] for row in numerators]

    def penalty(self, C: Matrix, side: int) -> Fraction:
        total = Fraction(0)
        for b, cost in self.costs.items():
            part = take(C, self.blocks[b])
            if self.reconstructed and not is_zero(part):
                part = product(take_columns(self.D, self.blocks[b]), part)
            total += cost * norm(part, side, self.p)
        return total

    def least_singular_value(self, atoms: list[int], record: Any) -> Fraction:
        """If ‖I − YM‖ ≤ α < 1, then ‖Mc‖ ≥ (1 − α)‖c‖/‖Y‖ for every c."""
        require(len(atoms) <= self.n, "there are more atoms than rows")
        Y = self.witness(record, len(atoms), self.n, len(atoms))
        identity = [[Fraction(i == j) for j in atoms] for i in atoms]
        error = norm(minus(identity, product(Y, take_columns(self.D, atoms))), HIGH)
        require(error < 1, "a left inverse does not prove full column rank")
        return (1 - error) / norm(Y, HIGH) if atoms else Fraction(1)


class Group:
    """One group's answer C and witnesses. Its optimum lies between `lower` and `upper`."""

    def __init__(self, problem: Problem, signals: list[int], coef: Matrix, record: Any) -> None:
        dual, Z, best, self.repair, self.inverse = fields(record, "dual Z best repair inverse")
        self.problem = problem
        self.s = len(signals)
        self.X = take_columns(problem.X, signals)
        self.C = take_columns(coef, signals)
        self.best = self.feasible(problem.witness(best, problem.m, self.s, problem.n))
        self.upper = self.objective(self.best, HIGH)

        Theta = problem.witness(dual, problem.n, self.s, problem.m)
        correlations = product(problem.Dt, Theta)
        Z = listed(Z, len(problem.blocks))
        self.dual_norms = {b: self.dual_norm(b, take(correlations, problem.blocks[b]), Z[b]) for b in problem.costs}
        loss = inner(Theta, Theta) / 2 if problem.penalised else problem.bound * norm(Theta, HIGH)
        self.lower = inner(self.X, Theta) - loss  # weak duality

    def dual_norm(self, b: int, correlation: Matrix, record: Any) -> Fraction:
        """‖Z‖_q, which must be at most the cost. Z is D_bᵀΘ, or if reconstructed any solution of D_bᵀZ = D_bᵀΘ."""
        problem = self.problem
        Z = correlation
        if problem.reconstructed and problem.costs[b]:
            Z = problem.witness(record, problem.n, self.s, len(correlation))
            require(product(take(problem.Dt, problem.blocks[b]), Z) == correlation, f"Z is wrong in block {b}")
        size = norm(Z, HIGH, problem.q)
        require(size <= problem.costs[b], f"the dual point is not feasible in block {b}")
        return size

    def residual(self, C: Matrix) -> Matrix:
        return minus(self.X, product(self.problem.D, C))

    def objective(self, C: Matrix, side: int) -> Fraction:
        R = self.residual(C) if self.problem.penalised else []
        return inner(R, R) / 2 + self.problem.penalty(C, side)

    def feasible(self, C: Matrix) -> Matrix:
        R = [] if self.problem.penalised else self.residual(C)
        require(is_zero(take(C, self.problem.excluded)), "a point uses an excluded block")
        require(inner(R, R) <= self.problem.bound**2, "a point that should be feasible is not")
        return C

    def fails(self, tol: Fraction) -> bool:
        problem = self.problem
        if not problem.penalised and norm(self.residual(self.C), LOW) > problem.bound + tol * norm(self.X, HIGH):
            return True
        return not is_zero(take(self.C, problem.excluded)) or self.upper < (1 - tol) * self.objective(self.C, LOW)

    def passes(self, tol: Fraction) -> bool:
        problem = self.problem
        repair = self.C if self.repair is None else problem.witness(self.repair, problem.m, self.s, problem.n)
        value = self.objective(self.C, LOW)
        highest = max(self.objective(self.C, HIGH), self.objective(self.feasible(repair), HIGH))
        return (
            is_zero(take(self.C, problem.excluded))
            and (problem.penalised or norm(self.residual(self.C), HIGH) <= problem.bound + tol * norm(self.X, LOW))
            and min(self.lower, value) >= (1 - tol) * highest
            and problem.penalty(minus(repair, self.C), HIGH) ** 2 <= tol * max(value, self.objective(repair, LOW)) ** 2
        )

    def gap_radius(self) -> Fraction:
        """By strong convexity, ‖Θ − Θ*‖ and ‖D·best − DC*‖ are at most √(2·gap). In the exact form the fits agree."""
        return root(2 * (self.upper - self.lower), 2, HIGH) if self.problem.penalised else Fraction(0)

    def check_zero(self, b: int) -> None:
        """A block whose dual constraint is slack at Θ* has no penalty at any optimum."""
        problem = self.problem
        atoms = problem.blocks[b]
        if b not in problem.costs:
            return
        change = self.gap_radius() * (1 if problem.reconstructed else norm(take(problem.Dt, atoms), HIGH))
        if problem.q < 2:  # then ‖E‖_q ≤ √entries·‖E‖₂, and otherwise ‖E‖_q ≤ ‖E‖₂
            change *= root(Fraction(self.s * (problem.n if problem.reconstructed else len(atoms))), 2, HIGH)
        require(problem.penalised and self.dual_norms[b] + change < problem.costs[b], f"block {b} is not proved zero")
        if problem.reconstructed:  # so far only D_b C_b is zero
            problem.spend(problem.n * len(atoms) ** 2)
            require(is_independent(take(problem.Dt, atoms)), f"the atoms of block {b} are not proved independent")

    def radius(self, zero: list[int], nonzero: list[int]) -> Fraction:
        """The optimal fit is unique, so the optimum is too if the atoms outside the zero blocks are independent."""
        problem = self.problem
        dropped = {j for b in zero for j in problem.blocks[b]}
        require(problem.bound == 0, "uniqueness is not proved in the bounded form")
        sigma = problem.least_singular_value([j for j in range(problem.m) if j not in dropped], self.inverse)
        centre = [[Fraction(0)] * self.s if j in dropped else row for j, row in enumerate(self.best)]
        distance = (self.gap_radius() + norm(product(problem.D, minus(self.best, centre)), HIGH)) / sigma
        for b in nonzero:
            require(norm(take(centre, problem.blocks[b]), LOW) > distance, f"block {b} is not proved non-zero")
        return norm(minus(self.C, centre), HIGH) + distance


def check_infeasible(problem: Problem, record: Any) -> None:
    """If DᵀΘ = 0 outside the excluded blocks, then ⟨X,Θ⟩ = ⟨X − DC, Θ⟩ ≤ ε‖Θ‖ for every feasible C."""
    g, dual = fields(record, "group dual")
    require(type(g) is int and 0 <= g < len(problem.groups) and not problem.penalised, "no such group is constrained")
    X = take_columns(problem.X, problem.groups[g])
    Theta = problem.witness(dual, problem.n, len(X[0]), problem.m)
    correlations = product(problem.Dt, Theta)
    orthogonal = all(is_zero(take(correlations, problem.blocks[b])) for b in problem.costs)
    too_far = inner(X, Theta) ** 2 > problem.bound**2 * inner(Theta, Theta)
    require(orthogonal and too_far, "the problem is not proved infeasible")


def check(proof: Any) -> str:
    """What the proof establishes. Raises an error unless every claim holds."""
    require(proof["format_version"] == 1, "the format version is not 1")
    _, claims, record, coef, witnesses, infeasible = fields(proof, PROOF)
    verdict, tol, lower, upper, zero, nonzero, unique, radius = fields(claims, CLAIMS)
    require(verdict in ("pass", "fail", "undecided") and 0 < number(tol) < 1, "bad verdict or tol")
    problem = Problem(record)
    coef = table(coef, problem.m, problem.signals, number)
    zero, nonzero = (table(flags, len(problem.blocks), len(problem.groups), flag) for flags in (zero, nonzero))
    require(flag(unique) or radius is None, "a radius needs a unique optimum")
    if infeasible is not None:
        check_infeasible(problem, infeasible)
        silent = lower is None and upper is None and not unique and is_zero(zero + nonzero) and witnesses == []
        require(verdict == "undecided" and silent, "an infeasible problem has no verdict and no optimum")
        return "UNDECIDED: the problem is infeasible as given"

    witnesses = listed(witnesses, len(problem.groups))
    groups = [Group(problem, signals, coef, witnesses[g]) for g, signals in enumerate(problem.groups)]
    radii = []
    for g, group in enumerate(groups):
        zero_labels = [b for b, row in enumerate(zero) if row[g]]
        nonzero_labels = [b for b, row in enumerate(nonzero) if row[g]]
        for b in zero_labels:
            group.check_zero(b)
        if unique or nonzero_labels:
            radii.append(rounded(group.radius(zero_labels, nonzero_labels), HIGH))
    lower, upper = (Fraction(*listed(bound.split("/"), 2, integer)) for bound in (lower, upper))
    require(lower <= sum(rounded(group.lower, LOW) for group in groups), "the lower bound is not proved")
    require(upper >= sum(rounded(group.upper, HIGH) for group in groups), "the upper bound is not proved")
    require(radius is None or number(radius) >= norm([radii], HIGH), "the radius is not proved")
    require(verdict != "pass" or all(group.passes(number(tol)) for group in groups), "the pass is not proved")
    require(verdict != "fail" or any(group.fails(number(tol)) for group in groups), "the fail is not proved")
    return f"{verdict.upper()} at tol={tol}"


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    require(len(dict(pairs)) == len(pairs), "a field is repeated")
    return dict(pairs)


def main(arguments: list[str]) -> int:
    try:
        require(len(arguments) == 1, "usage: python -I check_proof.py proof.json")
        with open(arguments[0], "rb") as file:
            text = file.read(MAX_BYTES + 1)
        require(len(text) <= MAX_BYTES, "the file is too large")
        verdict = check(json.loads(text, object_pairs_hook=without_repeats))
    except Exception as error:  # whatever goes wrong, the proof is not accepted
        print(f"REJECTED: {error}" if type(error) is ValueError else f"REJECTED: cannot read the proof: {error!a}")
        return 1
    print(f"Every claim holds. The verdict on the answer is {verdict}.")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
