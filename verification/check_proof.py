"""Check every claim in a proof that `bgsc prove` wrote, in exact arithmetic and with the standard library only.

    python -I check_proof.py proof.json

The exit status is 0 for a proved pass, 3 for a valid proof of another verdict, and 1 if a claim is false or unreadable.
For each group of signals X, with the dictionary D, fit weights W and coefficients C, the problem is

    penalised (lam)    minimise ½‖√W∘(X − DC)‖² + Ω(C)
    otherwise          minimise Ω(C) subject to ‖√W∘(X − DC)‖ ≤ ε, where ε is max_residual or 0

The penalty is Ω(C) = Σ_k w_k‖L_k C‖ + ½Σ_j ρ_j‖c_j‖², where c_j is a row of C, and w and ρ include λ. The first sum has
a term for each block b: the entrywise p-norm of C_b, or of D_b C_b if reconstructed. It also has a term for each atom
with an ℓ1 penalty: the 1-norm of c_j. An intercept is one more atom, all ones and unpenalised. Rows of C may be
constrained to be 0 (an excluded block), or to be ≥ 0.

The proof holds witnesses: a feasible point bounds the optimum from above, and a dual point Θ bounds it from below.
Parts 1 to 3 of this file prove those bounds and the verdict, so read them first. bgsc's docs/proof-format.md has the
file format and the derivations.

A matrix is a list of rows of Fractions. A JSON number stands for the nearest double. Only roots and totals are rounded,
and always in the direction that keeps a bound true.
"""

import hashlib
import json
import math
import struct
import sys
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from fractions import Fraction
from operator import mul, sub, truediv
from typing import Any, NamedTuple

Matrix = list[list[Fraction]]
LOW, HIGH = 0, 1  # whether a result is a lower or an upper bound
ROOT_BITS = 512  # significant bits of a root
SLACK = Fraction(1, 2**500)  # A complex number is clipped this far inside its limit, as its modulus is rounded up.
LAST_PLACES = Fraction(4, 2**52)  # 4 ulps: the residual may exceed its bound by this times ‖X‖, beyond tol
# These limits only reject a file that would take too long. They play no part in proving a claim.
MAX_BYTES = 2**27
MAX_DIGITS = 2**17  # of an integer
MAX_ENTRIES = 2 * 10**6  # of a matrix
MAX_WORK = 10**9  # products of integers of up to 1024 bits
MAX_P_NUMERATOR = 16


def require(condition: Any, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)


# Part 1. Exact arithmetic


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


def cleared(vector: list[Fraction]) -> tuple[list[int], int]:
    """The vector as integers and a common denominator. Integers multiply far faster than Fractions."""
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


def root(value: Fraction, degree: int, side: int) -> Fraction:
    """A lower or an upper bound on value^(1/degree), to about ROOT_BITS bits."""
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
    """A bound with few digits on a quantity that is never negative, so that sums over groups stay short."""
    return root(max(value, Fraction(0)) ** 2, 2, side)


def norm(A: Matrix, side: int, p: Any = 2) -> Fraction:
    if p == 2:
        return root(inner(A, A), 2, side)
    if p == math.inf:
        return max(abs(entry) for row in A for entry in row)
    total = sum((root(abs(entry) ** p.numerator, p.denominator, side) for row in A for entry in row), Fraction(0))
    return root(total**p.denominator, p.numerator, side)


# Part 2. The problem, and what the witnesses prove of it


class Term(NamedTuple):
    """w‖LC‖_p, which reads these rows of C. L is the identity if it is None."""

    weight: Fraction
    p: Any
    atoms: list[int]
    L: Matrix | None = None


class Problem(NamedTuple):
    """The problem, in real numbers. `parts` is 1 for real data and 2 for complex data.

    With complex data, each row of X, C and Θ becomes a real and an imaginary row, and each entry a + ib of D becomes
    [[a, −b], [b, a]]. So only `moduli` has to know that the data are complex.
    """

    D: Matrix  # The intercept's columns come last.
    X: Matrix  # It is 0 where W is.
    W: Matrix
    parts: int
    blocks: list[list[int]]  # the atoms of each block
    groups: list[list[int]]  # the signals of each group
    penalised: bool
    bound: Fraction  # ε
    block_terms: dict[int, Term]  # by block
    l1_terms: list[Term]
    ridge: list[Fraction]  # by atom, like the next two
    is_excluded: list[bool]
    is_nonnegative: list[bool]

    def atom_count(self) -> int:
        """The number of atoms, without the intercept."""
        return sum(map(len, self.blocks))

    def moduli(self, A: Matrix, side: int) -> Matrix:
        if self.parts == 1:
            return [list(map(abs, row)) for row in A]
        return entrywise(lambda real, imaginary: root(real**2 + imaginary**2, 2, side), A[0::2], A[1::2])

    def norm(self, A: Matrix, side: int, p: Any) -> Fraction:
        return norm(A if p == 2 else self.moduli(A, side), side, p)

    def norms(self, C: Matrix, side: int) -> Fraction:
        """Σ_k w_k‖L_k C‖."""
        total = Fraction(0)
        for weight, p, atoms, L in [*self.block_terms.values(), *self.l1_terms]:
            part = take(C, atoms)
            if L is None or is_zero(part):
                total += weight * self.norm(part, side, p)
            elif p == 2 and len(atoms) ** 2 <= len(L):  # ⟨C, LᵀLC⟩ takes far fewer long fractions.
                total += weight * root(inner(part, product(product(transpose(L), L), part)), 2, side)
            else:
                total += weight * self.norm(product(L, part), side, p)
        return total

    def ridges(self, C: Matrix) -> Fraction:
        return sum((rho * inner([row], [row]) / 2 for rho, row in zip(self.ridge, C, strict=True) if rho), Fraction(0))

    def means(self, A: Matrix, W: Matrix) -> Matrix:
        """The weighted mean of each column, with a row for each part. There are no rows without an intercept."""
        ones = [[Fraction(i % self.parts == part) for i in range(len(A))] for part in range(self.parts)]
        has_intercept = self.atom_count() < len(self.ridge)
        return entrywise(truediv, product(ones, entrywise(mul, W, A)), product(ones, W)) if has_intercept and A else []


class Group:
    """One group's signals X and fit weights W. `read(record, rows, uses)` reads a witness from the file."""

    def __init__(self, problem: Problem, signals: list[int], reader: "Reader") -> None:
        self.problem = problem
        self.X = take_columns(problem.X, signals)
        self.W = take_columns(problem.W, signals)
        self.read = lambda record, rows, uses: reader.witness(record, rows, len(signals), uses)

    def with_intercept(self, C: Matrix) -> Matrix:
        """C, with the best intercept below it if the problem has one."""
        missing = [[Fraction(0)] * len(C[0])] * (len(self.problem.ridge) - len(C))
        return C + self.problem.means(self.residual(C + missing), self.W) if missing else C

    def read_point(self, record: Any) -> Matrix:
        """Coefficients from the file, which must meet the constraints on C itself."""
        problem = self.problem
        C = self.with_intercept(self.read(record, problem.atom_count(), len(self.X)))
        require(not self.uses_excluded(C), "a point uses an excluded block")
        require(is_zero(self.negative_part(C)), "a point that should be feasible is negative")
        return C

    def residual(self, C: Matrix) -> Matrix:
        return minus(self.X, product(self.problem.D, C))

    def misfit(self, R: Matrix) -> Fraction:
        """‖√W∘R‖²."""
        return inner(entrywise(mul, self.W, R), R)

    def objective(self, C: Matrix, side: int) -> Fraction:
        misfit = self.misfit(self.residual(C)) if self.problem.penalised else Fraction(0)
        return misfit / 2 + self.problem.norms(C, side) + self.problem.ridges(C)

    def uses_excluded(self, C: Matrix) -> bool:
        return any(is_excluded and any(row) for is_excluded, row in zip(self.problem.is_excluded, C, strict=True))

    def negative_part(self, C: Matrix) -> Matrix:
        rows = zip(self.problem.is_nonnegative, C, strict=True)
        return [[entry for is_nonnegative, row in rows for entry in row if is_nonnegative and entry < 0]]

    def feasible(self, C: Matrix) -> Matrix:
        fits = self.problem.penalised or self.misfit(self.residual(C)) <= self.problem.bound**2
        require(fits and not self.uses_excluded(C), "a point that should be feasible is not")
        require(is_zero(self.negative_part(C)), "a point that should be feasible is negative")
        return C

    def read_dual(self, record: Any) -> tuple[Matrix, Fraction]:
        """Θ and ‖Θ/√W‖². Then ⟨Θ, R⟩ ≤ ‖Θ/√W‖‖√W∘R‖ for every R."""
        Theta = self.read(record, len(self.X), len(self.problem.ridge))
        R = entrywise(lambda theta, weight: theta / weight if weight else Fraction(0), Theta, self.W)
        require(entrywise(mul, self.W, R) == Theta, "the dual point is not 0 where the weight is")
        return Theta, inner(Theta, R)

    def violations(self, E: Matrix, j: int) -> list[Fraction]:
        """The entries of E's row j that could make ⟨E, C⟩ positive for an allowed C. Only a ridge can bound them."""
        problem = self.problem
        return [] if problem.is_excluded[j] else [e for e in E[j] if e > 0 or (e < 0 and not problem.is_nonnegative[j])]

    def split(self, E: Matrix, term: Term, record: Any) -> Fraction:
        """Subtract LᵀZ from E in place, require ‖Z‖_q ≤ w, and return ‖Z‖_q.

        Z is read from the file. If the file has none, Z is the term's rows of E, clipped at w when q = ∞.
        """
        problem = self.problem
        q = 1 if term.p == math.inf else math.inf if term.p == 1 else term.p / (term.p - 1)
        Z = take(E, term.atoms)
        if record is not None or term.L is not None:
            Z = self.read(record, len(term.L or Z), 1 if term.L is None else len(Z))
        elif q == math.inf:
            sizes = [row for row in problem.moduli(Z, HIGH) for _ in range(problem.parts)]
            limit = term.weight * (1 if problem.parts == 1 else 1 - SLACK)
            Z = entrywise(lambda z, size: z * limit / size if size > term.weight else z, Z, sizes)
        size = problem.norm(Z, HIGH, q)
        require(size <= term.weight, f"the dual point is not feasible for atom {term.atoms[0] // problem.parts}")
        for j, row in zip(term.atoms, Z if term.L is None else product(transpose(term.L), Z), strict=True):
            E[j] = list(map(sub, E[j], row))
        return size


class Bounds(Group):
    """One group's optimum lies between `lower`, from the dual point Θ, and `upper`, from the feasible point `best`.

    Why `lower` is a lower bound. Write DᵀΘ = Σ_k L_kᵀZ_k + E, with each ‖Z_k‖_q ≤ w_k and 1/p + 1/q = 1. For any C:
    1. By Hölder's inequality, ⟨DᵀΘ, C⟩ ≤ Σ_k w_k‖L_k C‖ + ⟨E, C⟩.
    2. In row j, ⟨e_j, c_j⟩ ≤ ½ρ_j‖c_j‖² + ‖e_j‖²/2ρ_j. So ⟨DᵀΘ, C⟩ ≤ Ω(C) + Σ_j ‖e_j‖²/2ρ_j.
    3. With R = X − DC, ⟨Θ, R⟩ is at most ½‖√W∘R‖² + ½‖Θ/√W‖², and at most ε‖Θ/√W‖ if C is feasible for the bound ε.
    4. ⟨Θ, X⟩ = ⟨DᵀΘ, C⟩ + ⟨Θ, R⟩. So the objective is at least ⟨Θ, X⟩ − Σ_j ‖e_j‖²/2ρ_j, minus ½‖Θ/√W‖² if penalised,
       or else minus ε‖Θ/√W‖.
    """

    def __init__(self, problem: Problem, signals: list[int], reader: "Reader", witnesses: dict[str, Any]) -> None:
        super().__init__(problem, signals, reader)
        self.witnesses = witnesses
        self.best = self.feasible(self.read_point(witnesses["best"]))
        self.upper = self.objective(self.best, HIGH)

        Theta, squared_norm = self.read_dual(witnesses["dual"])
        E = product(transpose(problem.D), Theta)
        Z = listed(witnesses["Z"], len(problem.blocks))
        self.Z_norms = {b: self.split(E, term, Z[b]) for b, term in problem.block_terms.items()}
        self.before_l1 = list(E)
        for term in problem.l1_terms:
            self.split(E, term, None)
        self.E = E

        loss = squared_norm / 2 if problem.penalised else problem.bound * root(squared_norm, 2, HIGH)
        self.lower = inner(self.X, Theta) - loss
        for j, rho in enumerate(problem.ridge):
            if e := self.violations(E, j):
                require(rho, f"the dual point is not feasible for atom {j // problem.parts}")
                self.lower -= inner([e], [e]) / (2 * rho)


def check_infeasible(group: Group, record: Any) -> None:
    """Require that Θ proves no C to be feasible.

    If ⟨Θ, DC⟩ ≤ 0 for every allowed C, a feasible C would give ⟨X, Θ⟩ ≤ ⟨X − DC, Θ⟩ ≤ ε‖Θ/√W‖. Θ must violate that.
    """
    Theta, squared_norm = group.read_dual(record)
    E = product(transpose(group.problem.D), Theta)
    separates = not any(group.violations(E, j) for j in range(len(E)))
    too_far = inner(group.X, Theta) > 0 and inner(group.X, Theta) ** 2 > group.problem.bound**2 * squared_norm
    require(separates and too_far, "the problem is not proved infeasible")


# Part 3. The verdict on an answer C


def remainder(group: Bounds) -> Fraction:
    """‖√W∘R₀‖², where R₀ is the residual of the best fit by the unpenalised atoms and the intercept alone.

    The witness "free" is that fit, and is checked here to be the best. If it is null, the fit is the intercept alone.
    """
    problem, record = group.problem, group.witnesses["free"]
    zeros = [[Fraction(0)] * len(group.X[0])] * problem.atom_count()
    C = group.with_intercept(zeros) if record is None else group.read_point(record)
    R = group.residual(C)
    gradient = product(transpose(problem.D), entrywise(mul, group.W, R))
    penalised = {j for term in [*problem.block_terms.values(), *problem.l1_terms] for j in term.atoms}
    for j, rho in enumerate(problem.ridge):
        is_best = not any(C[j]) if rho or j in penalised else not group.violations(gradient, j)
        require(is_best and inner([gradient[j]], [C[j]]) == 0, "the fit by the unpenalised atoms is not proved best")
    return group.misfit(R)


def breaks_constraint(group: Bounds, C: Matrix, tol: Fraction, side: int, version: int) -> bool:
    """Whether C exceeds a constraint by more than the allowance: surely if `side` is LOW, or possibly if it is HIGH."""
    problem = group.problem
    atoms = list(range(problem.atom_count()))
    negative = group.negative_part(C)
    is_negative = inner(negative, negative) > tol**2 * inner(take(C, atoms), take(C, atoms))
    if group.uses_excluded(C) or (problem.penalised and not is_negative):
        return group.uses_excluded(C)

    other_side = HIGH if side == LOW else LOW
    D = take_columns(problem.D, atoms)
    squared_fit = inner(negative, negative) * inner(D, D)  # at least ‖D·min(C, 0)‖²
    if version < 3:
        allowance = tol * root(group.misfit(group.X), 2, other_side)
        is_negative = is_negative and squared_fit > tol**2 * inner(group.X, group.X)
    else:
        allowance = tol * root(remainder(group), 2, other_side)
        allowance += LAST_PLACES * root(group.misfit(group.X), 2, other_side)
        is_negative = is_negative and squared_fit * max(map(max, group.W)) > allowance**2
    residual = 0 if problem.penalised else root(group.misfit(group.residual(C)), 2, side)
    return is_negative or residual > problem.bound + allowance


def fails(group: Bounds, C: Matrix, tol: Fraction, version: int) -> bool:
    """Whether a feasible point is better than C by more than tol, or C surely breaks a constraint."""
    return group.upper < (1 - tol) * group.objective(C, LOW) or breaks_constraint(group, C, tol, LOW, version)


def passes(group: Bounds, C: Matrix, tol: Fraction, version: int) -> bool:
    """C and a feasible point near it, its repair, must both be within tol of the lower bound."""
    problem, record = group.problem, group.witnesses["repair"]
    repair = group.feasible(
        group.with_intercept(C[: problem.atom_count()]) if record is None else group.read_point(record)
    )
    value = group.objective(C, LOW)
    highest = max(group.objective(C, HIGH), group.objective(repair, HIGH))
    scale = max(value, group.objective(repair, LOW))
    step = minus(repair, C)
    return (
        min(group.lower, value) >= (1 - tol) * highest
        and problem.norms(step, HIGH) ** 2 <= tol * scale**2
        and problem.ridges(step) <= tol * scale
        and not breaks_constraint(group, C, tol, HIGH, version)
    )


# Part 4. The claims on blocks and uniqueness. The verdict does not rest on them.

PRIME = 3_141_592_653_589_793_239


def is_independent(A: Matrix) -> bool:
    """Gaussian elimination. Rows that are independent modulo a prime are independent."""
    rows = [[entry % PRIME for entry in cleared(row)[0]] for row in A]
    while rows and any(pivot := rows[0]):
        j = pivot.index(max(pivot))
        rows = [[(a * pivot[j] - b * row[j]) % PRIME for a, b in zip(row, pivot, strict=True)] for row in rows[1:]]
    return not rows


def check_zero(group: Bounds, b: int, reader: "Reader") -> None:
    """Require that block b is zero at every optimum.

    By complementary slackness it is, if at the dual optimum Θ* either all of its ℓ1 and sign constraints are slack, or
    ‖Z‖_q < w. Θ* is unknown, but the duality gap bounds its distance from Θ.
    """
    problem = group.problem
    atoms = problem.blocks[b]
    if problem.is_excluded[atoms[0]]:
        return
    require(problem.penalised, f"block {b} is not proved zero")
    radius = root(2 * (group.upper - group.lower) * max(map(max, group.W)), 2, HIGH)  # bounds ‖Θ − Θ*‖
    Dt = transpose(take_columns(problem.D, atoms))
    l1 = {term.atoms[0]: term.weight for term in problem.l1_terms}
    E = take(group.before_l1, atoms)
    sizes = E if problem.is_nonnegative[atoms[0]] else problem.moduli(E, HIGH)
    slacks = [l1.get(j, 0) - max(row) for j, row in zip(atoms[:: problem.parts], sizes, strict=True)]
    columns = zip(slacks, Dt[:: problem.parts], strict=True)
    if min(slacks) > 0 and all(radius * norm([atom], HIGH) < slack for slack, atom in columns):
        return

    require(min(slacks) >= 0 and b in problem.block_terms, f"block {b} is not proved zero")
    weight, p, _, L = problem.block_terms[b]
    change = radius * (1 if L else norm(Dt, HIGH))
    if p > 2:  # then ‖·‖_q ≤ √entries·‖·‖₂, and otherwise ‖·‖_q ≤ ‖·‖₂
        change *= root(Fraction(len(E[0]) * len(L or atoms)), 2, HIGH)
    require(group.Z_norms[b] + change < weight, f"block {b} is not proved zero")
    if L:  # so far only D_b C_b is zero
        reader.spend(len(L) * len(atoms) ** 2)
        require(is_independent(Dt), f"the atoms of block {b} are not proved independent")


def least_singular_value(group: Bounds, atoms: list[int], reader: "Reader") -> Fraction:
    """A lower bound on the least singular value of √V·M.

    M is these atoms on the observed rows, centred if there is an intercept, with a row of I added for each atom that
    has a ridge. V holds each row's least fit weight, or that ridge. The witness Y is a rough left inverse of M. If ‖I −
    YM‖ ≤ α < 1, then ‖√V·Mc‖ ≥ (1 − α)‖c‖/‖Y/√V‖ for every c.
    """
    problem = group.problem
    observed = [i for i, row in enumerate(group.W) if all(row)]
    V = [min(group.W[i]) for i in observed]
    M = take_columns(take(problem.D, observed), atoms)
    if means := problem.means(M, [[weight] * len(atoms) for weight in V]):
        M = minus(M, means * (len(M) // problem.parts))
    V += [problem.ridge[j] for j in atoms if problem.ridge[j]]
    require(len(atoms) <= len(V), "there are more atoms than rows")
    Y = reader.witness(group.witnesses["inverse"], len(atoms), len(V), len(atoms))
    identity = [[Fraction(i == j) for j in atoms] for i in atoms]
    M += [row for j, row in zip(atoms, identity, strict=True) if problem.ridge[j]]
    error = norm(minus(identity, product(Y, M)), HIGH)
    require(error < 1, "a left inverse does not prove full column rank")
    return (1 - error) / root(inner(entrywise(truediv, Y, [V] * len(Y)), Y), 2, HIGH) if atoms else Fraction(1)


def checked_radius(group: Bounds, C: Matrix, zero: list[int], nonzero: list[int], reader: "Reader") -> Fraction:
    """Require a unique optimum C* on which the `nonzero` blocks are not zero. Return a bound on ‖C − C*‖.

    By strong convexity, ‖√V·M(best − C*)‖² ≤ 2·gap, with V and M as in `least_singular_value`. In the exact form the
    two fits are equal, so only the ridge's rows count.
    """
    problem = group.problem
    atoms = range(problem.atom_count())
    dropped = {j for b in zero for j in problem.blocks[b]}
    require(problem.bound == 0, "uniqueness is not proved in the bounded form")
    sigma = least_singular_value(group, [j for j in atoms if j not in dropped], reader)
    gap_radius = root(2 * (group.upper - group.lower), 2, HIGH) if problem.penalised or any(problem.ridge) else 0
    centre = [[Fraction(0)] * len(row) if j in dropped else row for j, row in enumerate(group.best)]
    distance = (gap_radius + root(group.misfit(product(problem.D, minus(group.best, centre))), 2, HIGH)) / sigma
    for b in nonzero:
        require(norm(take(centre, problem.blocks[b]), LOW) > distance, f"block {b} is not proved non-zero")
    return norm(minus(C, centre)[: len(atoms)], HIGH) + distance


# Part 5. Reading the file, and comparing its claims with what is proved

PROOF = "format_version claims problem coef witnesses infeasible"
PLAIN = "D X blocks groups lam max_residual p reconstructed weights"
TERMS = "l1 ridge nonnegative intercept fit_weights complex"
CLAIMS = "verdict tol lower upper zero_blocks nonzero_blocks unique radius"
WITNESSES = "dual Z best repair inverse"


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


def times_i(vector: list[Fraction]) -> list[Fraction]:
    """For real and imaginary parts in turn."""
    return [part for real, imaginary in zip(vector[0::2], vector[1::2], strict=True) for part in (-imaginary, real)]


class Reader:
    """Reads matrices, and counts the work that they will cause."""

    def __init__(self, parts: int) -> None:
        self.parts = parts
        self.work = 0

    def spend(self, work: int) -> None:
        self.work += work
        require(self.work <= MAX_WORK, "the proof is too large")

    def for_each_part(self, values: list[Any]) -> list[Any]:
        return [value for value in values for _ in range(self.parts)]

    def numbers(self, values: Any, rows: int, columns: int) -> Matrix:
        """A matrix of data, in which a complex number is a pair."""
        if self.parts == 1:
            return table(values, rows, columns, number)
        pairs = table(values, rows, columns, lambda pair: listed(pair, 2, number))
        return [part for row in pairs for part in transpose(row)]

    def witness(self, record: Any, rows: int, columns: int, uses: int) -> Matrix:
        """A matrix from the file. Each entry takes part in about `uses` products, which count towards the limit."""
        numerators, denominator = fields(record, "numerators denominator")
        numerators = table(numerators, rows, columns, integer)
        denominator = integer(denominator)
        length = 1 + max(entry.bit_length() for row in [[denominator], *numerators] for entry in row) // 1024
        self.spend(rows * columns * length**2 * (uses + 10))
        return [[Fraction(entry, denominator) for entry in row] for row in numerators]

    def problem(self, record: Any) -> Problem:
        D, X, blocks, groups, lam, bound, p, reconstructed, weights, *_ = fields(record, f"{PLAIN} {TERMS}")
        n, m, signals = len(D), len(D[0]), len(X[0])
        require(0 < self.parts**2 * n * m * signals <= MAX_WORK // 20, "the problem is empty or too large")
        ones = [[Fraction(i % self.parts == 0) for i in range(self.parts * n)]] * flag(record["intercept"])
        atoms = transpose(self.numbers(D, n, m)) + ones
        D = transpose(atoms if self.parts == 1 else [column for atom in atoms for column in (atom, times_i(atom))])
        W = self.for_each_part(table(record["fit_weights"], n, signals, amount))
        require(all(map(any, transpose(W))), "a signal has no entry left")
        X = entrywise(lambda x, weight: x if weight else Fraction(0), self.numbers(X, n, signals), W)

        scale = 1 if lam is None else number(lam)
        require(scale > 0 and (bound is None or (lam is None and number(bound) >= 0)), "bad lam or max_residual")
        require(p == "inf" or (number(p) >= 1 and number(p).numerator <= MAX_P_NUMERATOR), "p is not covered")
        require(self.parts == 1 or not flag(record["nonnegative"]), "complex coefficients have no sign")
        labels = self.for_each_part(listed(blocks, m))
        blocks = members(labels, len(labels))
        costs = {b: scale * amount(w) for b, w in enumerate(listed(weights, len(blocks))) if w != "inf"}
        L = {b: take_columns(D, blocks[b]) for b in costs if flag(reconstructed)}
        p = math.inf if p == "inf" else number(p)
        l1 = zip(range(0, len(labels), self.parts), listed(record["l1"], m, amount), strict=True)
        ridge = listed(record["ridge"], len(blocks), amount)
        for_intercept = self.parts * len(ones)
        return Problem(
            D=D,
            X=X,
            W=W,
            parts=self.parts,
            blocks=blocks,
            groups=members(groups, signals),
            penalised=lam is not None,
            bound=Fraction(0) if bound is None else number(bound),
            block_terms={b: Term(cost, p, blocks[b], L.get(b)) for b, cost in costs.items() if cost},
            l1_terms=[
                Term(scale * tau, 1, list(range(j, j + self.parts))) for j, tau in l1 if tau and labels[j] in costs
            ],
            ridge=[scale * ridge[b] * (b in costs) for b in labels] + [Fraction(0)] * for_intercept,
            is_excluded=[b not in costs for b in labels] + [False] * for_intercept,
            is_nonnegative=[flag(record["nonnegative"])] * len(labels) + [False] * for_intercept,
        )


def with_every_field(proof: Any) -> Any:
    """Fill in the fields that format version 1 lacks: it has no further terms. Also check the witnesses' fields.

    Versions 1 and 2 have no witness "free", because their allowance does not use R₀.
    """
    version = proof["format_version"]
    require(type(version) is int and version in (1, 2, 3), "the format version is not 1, 2 or 3")
    if version == 1:
        fields(proof, PROOF)
        D, X, *_, weights = fields(proof["problem"], PLAIN)
        terms = {"l1": [0] * len(D[0]), "ridge": [0] * len(weights), "fit_weights": [[1] * len(X[0])] * len(D)}
        flags = {"nonnegative": False, "intercept": False, "complex": False}
        proof = proof | {"problem": proof["problem"] | terms | flags, "intercept": None}
    for record in proof["witnesses"]:
        fields(record, WITNESSES if version < 3 else f"{WITNESSES} free")
    return proof


def check(proof: Any) -> str:
    """Return the verdict in words. Raise an error unless every claim holds."""
    version, claims, record, coef, witnesses, infeasible, mu = fields(with_every_field(proof), f"{PROOF} intercept")
    verdict, tol, lower, upper, zero, nonzero, unique, radius = fields(claims, CLAIMS)
    require(verdict in ("pass", "fail", "undecided") and 0 < number(tol) < 1, "bad verdict or tol")
    fields(record, f"{PLAIN} {TERMS}")
    reader = Reader(parts=1 + flag(record["complex"]))
    problem = reader.problem(record)
    coef = reader.numbers(coef, len(record["D"][0]), len(problem.X[0]))
    require(mu is None or record["intercept"], "the answer has an intercept, and the problem has none")
    coef += [] if mu is None else reader.numbers([mu], 1, len(problem.X[0]))
    zero, nonzero = (table(flags, len(problem.blocks), len(problem.groups), flag) for flags in (zero, nonzero))
    require(flag(unique) or radius is None, "a radius needs a unique optimum")
    if infeasible is not None:
        g, dual = fields(infeasible, "group dual")
        require(
            type(g) is int and 0 <= g < len(problem.groups) and not problem.penalised, "no such group is constrained"
        )
        check_infeasible(Group(problem, problem.groups[g], reader), dual)
        silent = lower is None and upper is None and not unique and is_zero(zero + nonzero) and witnesses == []
        require(verdict == "undecided" and silent, "an infeasible problem has no verdict and no optimum")
        return "UNDECIDED: the problem is infeasible as given"

    answers, radii = [], []
    for g, (signals, own) in enumerate(zip(problem.groups, listed(witnesses, len(problem.groups)), strict=True)):
        group = Bounds(problem, signals, reader, own)
        answers.append((group, C := group.with_intercept(take_columns(coef, signals))))
        zero_labels, nonzero_labels = ([b for b, row in enumerate(flags) if row[g]] for flags in (zero, nonzero))
        for b in zero_labels:
            check_zero(group, b, reader)
        if unique or nonzero_labels:
            radii.append(rounded(checked_radius(group, C, zero_labels, nonzero_labels, reader), HIGH))
    require(rational(lower) <= sum(rounded(group.lower, LOW) for group, _ in answers), "the lower bound is not proved")
    require(rational(upper) >= sum(rounded(group.upper, HIGH) for group, _ in answers), "the upper bound is not proved")
    require(radius is None or number(radius) >= norm([radii], HIGH), "the radius is not proved")
    require(verdict != "pass" or all(passes(*each, number(tol), version) for each in answers), "the pass is not proved")
    require(verdict != "fail" or any(fails(*each, number(tol), version) for each in answers), "the fail is not proved")
    return f"{verdict.upper()} at tol={tol}"


def rational(text: Any) -> Fraction:
    return Fraction(*listed(text.split("/"), 2, integer))


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    require(len(dict(pairs)) == len(pairs), "a field is repeated")
    return dict(pairs)


# Part 6. Saying what was proved

MAX_LISTED = 12  # entries of an array. A longer one is given by its digest.


def flat(values: Any) -> list[Any]:
    return [entry for value in values for entry in flat(value)] if type(values) is list else [values]


def digest(values: Any) -> str:
    """It is hashlib.sha256(np.asarray(array, "<f8").tobytes()).hexdigest(), with "<c16" in a complex problem."""
    entries = [float(entry) for entry in flat(values)]
    return "sha256 " + hashlib.sha256(struct.pack(f"<{len(entries)}d", *entries)).hexdigest()


def shown(values: Any) -> str:
    entries = flat(values)
    if len(set(entries)) == 1 < len(entries):
        return f"all {entries[0]}"
    return " ".join(map(str, entries)) if len(entries) <= MAX_LISTED else digest(values)


def decimal(value: Fraction, rounding: str) -> str:
    return f"{Context(17, rounding).divide(value.numerator, value.denominator):g}"


def summary(proof: Any) -> dict[str, str]:
    """Describe a checked proof, so that a reader can tell whether it is about the problem that they expect."""
    record, claims = proof["problem"], proof["claims"]
    D, X = record["D"], record["X"]
    form = "exact" if record["max_residual"] is None else f"bounded, max_residual={record['max_residual']}"
    options = [form if record["lam"] is None else f"penalised, lam={record['lam']}", f"p={record['p']}"]
    options += [name for name in ("reconstructed", "nonnegative", "intercept", "complex") if record[name]]
    lines = {"problem": ", ".join(options)}
    lines |= {name: shown(record[name]) for name in ("blocks", "groups", "weights")}
    for name, neutral in ("l1", 0), ("ridge", 0), ("fit_weights", 1):
        lines |= {name: shown(record[name])} if set(flat(record[name])) != {neutral} else {}
    lines["D"] = f"{len(D)} x {len(D[0])}, {digest(D)}"
    lines["X"] = f"{len(X)} x {len(X[0])}, {digest(X)}"
    lines["coef"] = f"{len(D[0])} x {len(X[0])}, {digest(proof['coef'])}"
    if record["intercept"]:
        mu = proof["intercept"]
        lines["intercept"] = "the best for coef" if mu is None else digest(mu) if record["complex"] else shown(mu)
    if proof["format_version"] < 3:
        lines["allowance"] = f"tol times the norm of X, for a constraint, as in format {proof['format_version']}"
    if proof["infeasible"] is None:
        lower, upper = (
            decimal(rational(claims["lower"]), ROUND_FLOOR),
            decimal(rational(claims["upper"]), ROUND_CEILING),
        )
        zero, nonzero = flat(claims["zero_blocks"]), flat(claims["nonzero_blocks"])
        radius = "" if claims["radius"] is None else f", and within {claims['radius']} of coef"
        blocks, groups = len(claims["zero_blocks"]), len(claims["zero_blocks"][0])
        counted = f"{blocks} blocks" if groups == 1 else f"{blocks} blocks in each of {groups} groups"
        lines["optimum"] = f"between {lower} and {upper}"
        lines["support"] = f"of {counted}, {sum(zero)} are zero and {sum(nonzero)} non-zero at every optimum"
        lines["unique"] = f"yes{radius}" if claims["unique"] else "not proved"
    return lines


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
        lines = summary(with_every_field(document))
    except MemoryError:
        print("REJECTED: checking this proof needs more memory than is available")
        return 1
    except Exception as error:  # whatever goes wrong, the proof is not accepted
        print(f"REJECTED: {error}" if type(error) is ValueError else f"REJECTED: cannot read the proof: {error!a}")
        return 1
    print(f"Every claim holds. The verdict on the answer is {verdict}.")
    print(*(f"  {name + ':':<13}{line}" for name, line in lines.items()), sep="\n")
    return 0 if document["claims"]["verdict"] == "pass" else 3


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
