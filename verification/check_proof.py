"""Check every claim in a proof that `bgsc prove` wrote, in exact arithmetic and with the standard library only.

    python -I check_proof.py proof.json

It exits with 0 if they all hold, whichever verdict is claimed, and otherwise with 1. Each group of signals X is to

    penalised (lam)    minimise ½‖√W∘(X − DC − 1μᵀ)‖² + λΩ(C)
    otherwise          minimise Ω(C) subject to ‖√W∘(X − DC − 1μᵀ)‖ ≤ ε, where ε is max_residual or 0

with Ω(C) = Σ_b w_b‖C_b‖_p + Σ_j τ_j‖c_j‖₁ + ½Σ_b ρ_b‖C_b‖², and ‖D_b C_b‖_p in the first term if reconstructed. Norms
are entrywise, w_b = inf forces C_b = 0, μ = 0 without an intercept, and C ≥ 0 if nonnegative.

A matrix is a list of rows of Fractions. A JSON number stands for the nearest double. Only roots and totals are rounded,
and to the safe side. bgsc's docs/proofs.md has the format and the derivations.
"""

import json
import math
import sys
from fractions import Fraction
from operator import mul, sub, truediv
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
PLAIN = "D X blocks groups lam max_residual p reconstructed weights"
TERMS = "l1 ridge nonnegative intercept fit_weights complex"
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


def amount(value: Any) -> Fraction:
    require(number(value) >= 0, "a weight is negative")
    return number(value)


def flag(value: Any) -> bool:
    require(type(value) is bool, "expected true or false")
    return value


def integer(text: Any) -> int:
    require(type(text) is str and len(text) <= MAX_DIGITS, "expected a hexadecimal integer that is not too large")
    return int(text, 16)


def members(labels: Any, length: int) -> list[list[int]]:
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


def entrywise(function: Any, A: Matrix, B: Matrix) -> Matrix:
    return [[function(a, b) for a, b in zip(*rows, strict=True)] for rows in zip(A, B, strict=True)]


def minus(A: Matrix, B: Matrix) -> Matrix:
    return entrywise(sub, A, B)


def times_i(vector: list[Fraction]) -> list[Fraction]:
    """For real and imaginary parts in turn."""
    return [part for real, imaginary in zip(vector[0::2], vector[1::2], strict=True) for part in (-imaginary, real)]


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
    total = sum((root(abs(entry) ** p.numerator, p.denominator, side) for row in A for entry in row), Fraction(0))
    return root(total**p.denominator, p.numerator, side)


class Problem:
    """D is n × m. `costs` holds λw_b for each block that is not excluded, `l1` λτ, `ridge` λρ, and `bound` ε.

    Without lam, λ = 1. A complex number has 2 `parts`: each row of X, C and Θ becomes a real and an imaginary row, and
    each entry a + ib of D becomes [[a, −b], [b, a]]. Then only `moduli` has to know that the data are complex.
    """

    def __init__(self, record: Any) -> None:
        D, X, blocks, groups, lam, bound, p, reconstructed, weights, *_ = fields(record, f"{PLAIN} {TERMS}")
        self.parts = 1 + flag(record["complex"])
        self.n, self.m = self.parts * len(D), self.parts * len(D[0])
        self.signals = len(X[0])
        require(0 < self.n * self.m * self.signals <= MAX_WORK // 20, "the problem is empty or too large")
        self.Dt = transpose(self.numbers(D, self.n, len(D[0])))
        if self.parts == 2:
            self.Dt = [column for atom in self.Dt for column in (atom, times_i(atom))]
        self.D = transpose(self.Dt)
        self.X = self.numbers(X, self.n, self.signals)
        self.W = self.for_each_part(table(record["fit_weights"], len(D), self.signals, amount))
        require(all(map(any, transpose(self.W))), "a signal has no entry left")
        self.blocks = members(self.for_each_part(listed(blocks, len(D[0]))), self.m)
        self.groups = members(groups, self.signals)

        self.penalised = lam is not None
        self.bound = Fraction(0) if bound is None else number(bound)
        lam = number(lam) if self.penalised else 1
        require(lam > 0 and self.bound >= 0 and not (self.penalised and bound is not None), "bad lam or max_residual")
        self.p = math.inf if p == "inf" else number(p)
        require(p == "inf" or (p >= 1 and number(p).numerator <= MAX_P_NUMERATOR), "p is not covered")
        self.q = 1 if p == "inf" else math.inf if p == 1 else self.p / (self.p - 1)
        self.reconstructed = flag(reconstructed)
        self.intercept = flag(record["intercept"])
        self.nonnegative = flag(record["nonnegative"])
        require(self.parts == 1 or not self.nonnegative, "complex coefficients have no sign")
        self.costs = {b: lam * amount(w) for b, w in enumerate(listed(weights, len(self.blocks))) if w != "inf"}
        self.l1 = self.for_each_part([lam * amount(tau) for tau in listed(record["l1"], len(D[0]))])
        self.ridge = [lam * amount(rho) for rho in listed(record["ridge"], len(self.blocks))]
        self.excluded = [j for b, atoms in enumerate(self.blocks) if b not in self.costs for j in atoms]
        self.work = 0

    def for_each_part(self, values: list[Any]) -> list[Any]:
        return [value for value in values for _ in range(self.parts)]

    def numbers(self, values: Any, rows: int, columns: int) -> Matrix:
        """A matrix of data, in which a complex number is a pair."""
        if self.parts == 1:
            return table(values, rows, columns, number)
        pairs = table(values, rows // 2, columns, lambda pair: listed(pair, 2, number))
        return [part for row in pairs for part in transpose(row)]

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

    def moduli(self, A: Matrix, side: int) -> Matrix:
        if self.parts == 1:
            return [list(map(abs, row)) for row in A]
        return entrywise(lambda real, imaginary: root(real**2 + imaginary**2, 2, side), A[0::2], A[1::2])

    def norm(self, A: Matrix, side: int, p: Any) -> Fraction:
        return norm(A if p == 2 else self.moduli(A, side), side, p)

    def centred(self, A: Matrix, W: Matrix) -> Matrix:
        """What the best intercept leaves of A, if the problem has one: each column loses its weighted mean."""
        if not (self.intercept and A):
            return A
        return minus(A, entrywise(truediv, self.sums(entrywise(mul, W, A)), self.sums(W)) * (len(A) // self.parts))

    def sums(self, A: Matrix) -> Matrix:
        """1ᵀA, with a row for each part."""
        return [[sum(column, Fraction(0)) for column in transpose(A[part :: self.parts])] for part in range(self.parts)]

    def block_norm(self, atoms: list[int], part: Matrix, side: int) -> Fraction:
        """‖C_b‖_p, or ‖D_b C_b‖_p. For a narrow block, ⟨C_b, D_bᵀD_b C_b⟩ takes far fewer long fractions."""
        if not self.reconstructed or is_zero(part):
            return self.norm(part, side, self.p)
        block = take_columns(self.D, atoms)
        if self.p == 2 and len(atoms) ** 2 <= self.n:
            gram = product(transpose(block), block)
            return root(inner(part, product(gram, part)), 2, side)
        return self.norm(product(block, part), side, self.p)

    def norms(self, C: Matrix, side: int) -> Fraction:
        """λΩ(C) without its ridge."""
        total = Fraction(0)
        for b, cost in self.costs.items():
            atoms = self.blocks[b]
            total += cost * self.block_norm(atoms, take(C, atoms), side)
            total += self.norm([[self.l1[j] * entry for entry in C[j]] for j in atoms if self.l1[j]], side, 1)
        return total

    def ridges(self, C: Matrix) -> Fraction:
        parts = ((self.ridge[b], take(C, self.blocks[b])) for b in self.costs if self.ridge[b])
        return sum((ridge * inner(part, part) / 2 for ridge, part in parts), Fraction(0))

    def excess(self, b: int, E: Matrix, margin: Any = lambda j: 0) -> list[Fraction]:
        """Upper bounds on |E| + margin − λτ for the entries of a block. Under C ≥ 0, E takes the place of |E|."""
        sizes = E if self.nonnegative else self.moduli(E, HIGH)
        limits = [self.l1[j] - margin(j) for j in self.blocks[b][:: self.parts]]
        return [size - limit for row, limit in zip(sizes, limits, strict=True) for size in row]


class Fit:
    """One group's signals X and weights W."""

    def __init__(self, problem: Problem, signals: list[int]) -> None:
        self.problem = problem
        self.s = len(signals)
        self.W = take_columns(problem.W, signals)
        self.X = entrywise(lambda x, weight: x if weight else Fraction(0), take_columns(problem.X, signals), self.W)

    def residual(self, C: Matrix, mu: Matrix | None = None) -> Matrix:
        """X − DC − 1μᵀ, by default with the best μ."""
        R = minus(self.X, product(self.problem.D, C))
        return self.problem.centred(R, self.W) if mu is None else minus(R, mu * (len(R) // len(mu)))

    def misfit(self, R: Matrix) -> Fraction:
        """‖√W∘R‖²."""
        return inner(entrywise(mul, self.W, R), R)

    def read_dual(self, record: Any) -> tuple[Matrix, Fraction]:
        """Θ and ‖Θ/√W‖². Then ⟨Θ, X − DC⟩ = ⟨Θ, R⟩ ≤ ‖Θ/√W‖‖√W∘R‖ for the residual R with any intercept."""
        Theta = self.problem.witness(record, self.problem.n, self.s, self.problem.m)
        R = entrywise(lambda theta, weight: theta / weight if weight else Fraction(0), Theta, self.W)
        require(entrywise(mul, self.W, R) == Theta, "the dual point is not 0 where the weight is")
        require(not self.problem.intercept or is_zero(self.problem.sums(Theta)), "the dual point does not sum to 0")
        return Theta, inner(Theta, R)


class Group(Fit):
    """One group's answer C and μ, and its witnesses. Its optimum lies between `lower` and `upper`."""

    def __init__(self, problem: Problem, signals: list[int], coef: Matrix, mu: Matrix | None, record: Any) -> None:
        super().__init__(problem, signals)
        dual, Z, best, self.repair, self.inverse = fields(record, "dual Z best repair inverse")
        self.C = take_columns(coef, signals)
        self.mu = mu and take_columns(mu, signals)
        self.best = self.feasible(problem.witness(best, problem.m, self.s, problem.n))
        self.upper = self.objective(self.best, HIGH)

        Theta, squared_norm = self.read_dual(dual)
        correlations = product(problem.Dt, Theta)
        Z = listed(Z, len(problem.blocks))
        self.splits = {b: self.split(b, take(correlations, problem.blocks[b]), Z[b]) for b in problem.costs}
        loss = squared_norm / 2 if problem.penalised else problem.bound * root(squared_norm, 2, HIGH)
        self.lower = inner(self.X, Theta) - loss - sum(map(self.conjugate, problem.costs))  # weak duality

    def split(self, b: int, correlation: Matrix, record: Any) -> tuple[Fraction, Matrix]:
        """‖Z‖_q and E, for D_bᵀΘ = Z + E, or D_bᵀZ + E if reconstructed. Without a witness, E = 0 or else Z = 0."""
        problem = self.problem
        if not problem.costs[b]:
            return Fraction(0), correlation
        if problem.reconstructed:
            Z = problem.witness(record, problem.n, self.s, len(correlation))
            return problem.norm(Z, HIGH, problem.q), minus(correlation, product(take(problem.Dt, problem.blocks[b]), Z))
        Z = correlation if record is None else problem.witness(record, len(correlation), self.s, 1)
        return problem.norm(Z, HIGH, problem.q), minus(correlation, Z)

    def conjugate(self, b: int) -> Fraction:
        """At least ⟨D_bᵀΘ, C_b⟩ less the block's penalty, for every C_b.

        The block's norm pays for Z, and the ℓ1 term for E up to λτ. Only a ridge can pay for the rest.
        """
        problem = self.problem
        dual_norm, E = self.splits[b]
        rest = [[entry for entry in problem.excess(b, E) if entry > 0]]
        is_paid = dual_norm <= problem.costs[b] and (problem.ridge[b] or is_zero(rest))
        require(is_paid, f"the dual point is not feasible in block {b}")
        return inner(rest, rest) / (2 * problem.ridge[b]) if problem.ridge[b] else Fraction(0)

    def objective(self, C: Matrix, side: int, mu: Matrix | None = None) -> Fraction:
        misfit = self.misfit(self.residual(C, mu)) if self.problem.penalised else Fraction(0)
        return misfit / 2 + self.problem.norms(C, side) + self.problem.ridges(C)

    def negative_part(self, C: Matrix) -> Matrix:
        return [[entry for row in C for entry in row if self.problem.nonnegative and entry < 0]]

    def feasible(self, C: Matrix) -> Matrix:
        problem = self.problem
        require(is_zero(take(C, problem.excluded)), "a point uses an excluded block")
        require(is_zero(self.negative_part(C)), "a point that should be feasible is negative")
        fits = problem.penalised or self.misfit(self.residual(C)) <= problem.bound**2
        require(fits, "a point that should be feasible is not")
        return C

    def breaks_constraint(self, tol: Fraction, side: int) -> bool:
        """Whether the answer surely does so by more than tol, on the side LOW, or may do so, on the side HIGH."""
        problem = self.problem
        if not is_zero(take(self.C, problem.excluded)):
            return True
        negative = self.negative_part(self.C)
        scale = inner(negative, negative) / tol**2  # the square of the least scale at which that is within tol
        if scale > inner(self.C, self.C) and scale * inner(problem.D, problem.D) > inner(self.X, self.X):
            return True
        if problem.penalised:
            return False
        residual = root(self.misfit(self.residual(self.C, self.mu)), 2, side)
        return residual > problem.bound + tol * root(self.misfit(self.X), 2, HIGH if side == LOW else LOW)

    def fails(self, tol: Fraction) -> bool:
        return self.breaks_constraint(tol, LOW) or self.upper < (1 - tol) * self.objective(self.C, LOW, self.mu)

    def passes(self, tol: Fraction) -> bool:
        problem = self.problem
        repair = self.C if self.repair is None else problem.witness(self.repair, problem.m, self.s, problem.n)
        value = self.objective(self.C, LOW, self.mu)
        highest = max(self.objective(self.C, HIGH, self.mu), self.objective(self.feasible(repair), HIGH))
        scale = max(value, self.objective(repair, LOW))
        step = minus(repair, self.C)
        return (
            not self.breaks_constraint(tol, HIGH)
            and min(self.lower, value) >= (1 - tol) * highest
            and problem.norms(step, HIGH) ** 2 <= tol * scale**2
            and problem.ridges(step) <= tol * scale
        )

    def check_zero(self, b: int) -> None:
        """A block is zero at every optimum if at Θ* each bound on E is slack, or the bound on Z is."""
        problem = self.problem
        atoms = problem.blocks[b]
        if b not in problem.costs:
            return
        require(problem.penalised, f"block {b} is not proved zero")
        dual_norm, E = self.splits[b]
        radius = root(2 * (self.upper - self.lower) * max(map(max, self.W)), 2, HIGH)  # bounds ‖Θ − Θ*‖
        excess = max(problem.excess(b, E))
        if excess < 0 and max(problem.excess(b, E, lambda j: radius * norm([problem.Dt[j]], HIGH))) < 0:
            return
        change = radius * (1 if problem.reconstructed else norm(take(problem.Dt, atoms), HIGH))
        if problem.q < 2:  # then ‖·‖_q ≤ √entries·‖·‖₂, and otherwise ‖·‖_q ≤ ‖·‖₂
            change *= root(Fraction(self.s * (problem.n if problem.reconstructed else len(atoms))), 2, HIGH)
        require(excess <= 0 and dual_norm + change < problem.costs[b], f"block {b} is not proved zero")
        if problem.reconstructed:  # so far only D_b C_b is zero
            problem.spend(problem.n * len(atoms) ** 2)
            require(is_independent(take(problem.Dt, atoms)), f"the atoms of block {b} are not proved independent")

    def least_singular_value(self, atoms: list[int]) -> Fraction:
        """Of √V·M. M is the observed rows of D, centred, on those of I with a ridge, and V holds their least weights.

        If ‖I − YM‖ ≤ α < 1, then ‖√V·Mc‖ ≥ (1 − α)‖c‖/‖Y/√V‖ for every c.
        """
        problem = self.problem
        observed = [i for i, row in enumerate(self.W) if all(row)]
        V = [min(self.W[i]) for i in observed]
        M = problem.centred(take_columns(take(problem.D, observed), atoms), [[weight] * len(atoms) for weight in V])
        ridges = {j: problem.ridge[b] for b, block in enumerate(problem.blocks) for j in block}
        V += [ridges[j] for j in atoms if ridges[j]]
        require(len(atoms) <= len(V), "there are more atoms than rows")
        Y = problem.witness(self.inverse, len(atoms), len(V), len(atoms))
        identity = [[Fraction(i == j) for j in atoms] for i in atoms]
        M += [row for j, row in zip(atoms, identity, strict=True) if ridges[j]]
        error = norm(minus(identity, product(Y, M)), HIGH)
        require(error < 1, "a left inverse does not prove full column rank")
        return (1 - error) / root(inner(entrywise(truediv, Y, [V] * len(Y)), Y), 2, HIGH) if atoms else Fraction(1)

    def radius(self, zero: list[int], nonzero: list[int]) -> Fraction:
        """By strong convexity, ‖√V·M(best − C*)‖² ≤ 2·gap. In the exact form the fits agree, which leaves the ridge."""
        problem = self.problem
        dropped = {j for b in zero for j in problem.blocks[b]}
        require(problem.bound == 0, "uniqueness is not proved in the bounded form")
        sigma = self.least_singular_value([j for j in range(problem.m) if j not in dropped])
        is_curved = problem.penalised or any(problem.ridge[b] for b in problem.costs)
        gap_radius = root(2 * (self.upper - self.lower), 2, HIGH) if is_curved else 0
        centre = [[Fraction(0)] * self.s if j in dropped else row for j, row in enumerate(self.best)]
        distance = (gap_radius + root(self.misfit(product(problem.D, minus(self.best, centre))), 2, HIGH)) / sigma
        for b in nonzero:
            require(norm(take(centre, problem.blocks[b]), LOW) > distance, f"block {b} is not proved non-zero")
        return norm(minus(self.C, centre), HIGH) + distance


def check_infeasible(problem: Problem, record: Any) -> None:
    """If ⟨Θ, DC⟩ ≤ 0 for every C that is allowed, then ⟨X,Θ⟩ ≤ ⟨X − DC, Θ⟩ ≤ ε‖Θ/√W‖ for every feasible one."""
    g, dual = fields(record, "group dual")
    require(type(g) is int and 0 <= g < len(problem.groups) and not problem.penalised, "no such group is constrained")
    fit = Fit(problem, problem.groups[g])
    Theta, squared_norm = fit.read_dual(dual)
    correlations = take(product(problem.Dt, Theta), [j for b in problem.costs for j in problem.blocks[b]])
    separates = all(entry <= 0 if problem.nonnegative else entry == 0 for row in correlations for entry in row)
    too_far = inner(fit.X, Theta) > 0 and inner(fit.X, Theta) ** 2 > problem.bound**2 * squared_norm
    require(separates and too_far, "the problem is not proved infeasible")


def as_version_2(proof: Any) -> Any:
    """Version 1 is version 2 without the further terms."""
    require(proof["format_version"] in (1, 2), "the format version is not 1 or 2")
    if proof["format_version"] == 2:
        return proof
    fields(proof, PROOF)
    D, X, *_, weights = fields(proof["problem"], PLAIN)
    terms = {"l1": [0] * len(D[0]), "ridge": [0] * len(weights), "fit_weights": [[1] * len(X[0])] * len(D)}
    flags = {"nonnegative": False, "intercept": False, "complex": False}
    return proof | {"problem": proof["problem"] | terms | flags, "intercept": None}


def check(proof: Any) -> str:
    """What the proof establishes. Raises an error unless every claim holds."""
    _, claims, record, coef, witnesses, infeasible, mu = fields(as_version_2(proof), f"{PROOF} intercept")
    verdict, tol, lower, upper, zero, nonzero, unique, radius = fields(claims, CLAIMS)
    require(verdict in ("pass", "fail", "undecided") and 0 < number(tol) < 1, "bad verdict or tol")
    problem = Problem(record)
    coef = problem.numbers(coef, problem.m, problem.signals)
    require(mu is None or problem.intercept, "the answer has an intercept, and the problem has none")
    mu = None if mu is None else problem.numbers([mu], problem.parts, problem.signals)
    zero, nonzero = (table(flags, len(problem.blocks), len(problem.groups), flag) for flags in (zero, nonzero))
    require(flag(unique) or radius is None, "a radius needs a unique optimum")
    if infeasible is not None:
        check_infeasible(problem, infeasible)
        silent = lower is None and upper is None and not unique and is_zero(zero + nonzero) and witnesses == []
        require(verdict == "undecided" and silent, "an infeasible problem has no verdict and no optimum")
        return "UNDECIDED: the problem is infeasible as given"

    witnesses = listed(witnesses, len(problem.groups))
    groups = [Group(problem, signals, coef, mu, witnesses[g]) for g, signals in enumerate(problem.groups)]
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


def described(record: dict[str, Any]) -> str:
    """A problem that has been checked, so that a reader can tell whether it is the one that they expect."""
    D, X = record["D"], record["X"]
    sizes = f"D of {len(D)} x {len(D[0])} and X of {len(X)} x {len(X[0])}"
    options = [f"{name}={record[name]}" for name in ("lam", "max_residual", "p") if record[name] is not None]
    return f"{sizes}, with {', '.join(options)}. The file has the data and any other terms"


def main(arguments: list[str]) -> int:
    try:
        require(
            len(arguments) == 1 and arguments[0] not in ("-h", "--help"), "usage: python -I check_proof.py proof.json"
        )
        with open(arguments[0], "rb") as file:
            text = file.read(MAX_BYTES + 1)
        require(len(text) <= MAX_BYTES, "the file is too large")
        document = json.loads(text, object_pairs_hook=without_repeats)
        verdict = check(document)
    except MemoryError:
        print("REJECTED: checking this proof needs more memory than is available")
        return 1
    except Exception as error:  # whatever goes wrong, the proof is not accepted
        print(f"REJECTED: {error}" if type(error) is ValueError else f"REJECTED: cannot read the proof: {error!a}")
        return 1
    print(f"Every claim holds. The verdict on the answer is {verdict}.")
    print(f"It is about {described(document['problem'])}.")
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
