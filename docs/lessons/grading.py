"""The checks of the lessons' exercises. Each calls your function on several inputs, and says what is wrong with it.

You do not need to read this file, and it gives some answers away. Keep it in the same folder as the lessons.
"""

from fractions import Fraction
from functools import partial
from itertools import product
from math import isqrt

import numpy as np
from scipy import sparse
from scipy.special import xlogy

from bgsc import Problem, fast, reference, verification


class Mark(str):
    """The result of a check, as a sentence. It is true only for a right answer."""

    __repr__ = str.__str__

    def __bool__(self):
        return self == "Right."


def check_blocks(shrink):
    """Lesson 1: `shrink(X, lam)` returns the optimal C for one group, D = I and blocks of two rows."""
    X = 3 * np.random.default_rng(0).normal(size=(20, 8))
    zero_block = X * (np.arange(20) >= 2)[:, None]
    for Y, lam in [(X, 1), (X, 10), (X[:6, :1], 2), (X / 1e6, 1e-5), (X * 1e6, 1e7), (X, 1000), (zero_block, 10)]:
        C = np.asarray(shrink(Y.copy(), lam))
        best = fast.solve(Problem(np.eye(len(Y)), Y, blocks=2, groups="all", lam=lam)).coef
        if C.shape != Y.shape:
            return Mark(f"The answer has the shape {C.shape}, but X has {Y.shape}.")
        if not np.isfinite(C).all():
            return Mark("The answer is not finite. What happens to a block of X that is all zeros?")
        if np.allclose(C, best, rtol=0, atol=1e-6 * abs(Y).max()):
            continue
        if (C * Y < 0).any():
            return Mark("An entry has changed its sign: a block whose norm is below λ was shrunk past zero.")
        factors = np.divide(C, Y, out=np.zeros(Y.shape), where=Y != 0).reshape(len(Y) // 2, 2, -1)
        if np.ptp(factors, axis=1).max() > 1e-6:
            return Mark("The two rows of a block are shrunk by different factors, but they share one norm.")
        if np.ptp(factors, axis=2).max() > 1e-6:
            return Mark("The signals are shrunk by different factors, but a group shares one norm in each block.")
        if np.ptp(factors) < 1e-6 < abs(best).max():
            return Mark("Every block is shrunk by the same factor, but each has a norm of its own.")
        return Mark(f"At λ = {lam:g} a block has the wrong length. Its norm should fall by λ, over all of its entries.")
    return Mark("Right.")


def check_lift(lifted):
    """Lesson 2: `lifted(D, s)` returns D′, dense or sparse."""
    A = np.random.default_rng(1).normal(size=(5, 6))
    for D, s in [(A, 3), (A.T / 1e9, 2), (A[:, [0, 0, 1]] * [1, 1, 0], 4), (A, 1)]:
        answer = sparse.coo_array(lifted(D.copy(), s)).toarray()
        right = reference.lift(Problem(D, np.zeros((len(D), s)), blocks=1, groups="all")).D.toarray()
        if answer.shape != right.shape:
            return Mark(f"For s = {s} the shape is {answer.shape}, but x′ and c′ have {right.shape} entries.")
        if np.allclose(answer, right, atol=0):
            continue
        if sorted(answer.T.tolist()) == sorted(right.T.tolist()):
            return Mark("The columns are right, but not their order: c′ stacks the rows of C.")
        if sorted(answer.tolist()) == sorted(right.tolist()):
            return Mark("The rows are right, but not their order: x′ stacks the columns of X.")
        if np.count_nonzero(answer) > np.count_nonzero(right):
            return Mark("Too few entries are zero: a coefficient of one signal must not affect another signal.")
        return Mark("D′c′ is not x′. Each column should hold one atom, unchanged, in the rows of one signal.")
    return Mark("Right.")


def check_recovery(dictionary):
    """Lesson 3: `dictionary(k)` returns a wide dictionary for which the theorem guarantees k blocks."""
    for k in (1, 2, 4, 5):
        A = np.asarray(dictionary(k))
        if A.shape[1] <= len(A) or A.shape[1] % 2:
            return Mark(f"For k = {k} the shape is {A.shape}. The dictionary needs more atoms than rows, in pairs.")
        if (np.linalg.matrix_rank(A.T.reshape(-1, 2, len(A))) < 2).any():
            return Mark("A block does not span a plane: it has a zero atom, or two parallel ones.")
        found = verification.guarantee(A, 2)
        if found.k >= k:
            continue
        if found.cumulative[1] > 1 - 1e-9:
            return Mark("Two blocks share a direction, so the theorem does not guarantee even k = 1.")
        if (total := found.cumulative[:k][-1] + found.cumulative[: k + 1][-1]) >= 1 - 1e-9:
            return Mark(
                f"The blocks are too coherent for k = {k}: with {len(A)} rows, ζ_k + ζ_(k−1) is {total:.3g}, "
                "and it must be below 1."
            )
        return Mark(f"The coherences are small enough, but b/a is {found.b / found.a:.3g}. Are the blocks orthonormal?")
    return Mark("Right.")


def check_update(rule):
    """Lesson 4: `rule(block, R, lam)` returns a C_b that minimises ½‖R − D_b C_b‖² + λ‖D_b C_b‖."""
    block = np.random.default_rng(0).normal(size=(6, 3)) * [1, 0.5, 2]
    Y, dependent = np.random.default_rng(1).normal(size=(6, 4)), block[:, [0, 0, 1]] * [1, 1, 0]
    cases = [(block, Y[:, :1], 0.2), (block, Y, 1), (block, Y, 9), (1e3 * block, Y / 1e6, 1e-6), (block, 0 * Y, 1)]
    for A, R, lam in [*cases, (block.T, Y[:3], 1), (dependent, Y, 0.5)]:
        best = A @ fast.solve(Problem(A, R, blocks=A.shape[1], groups="all", lam=lam, reconstructed=True)).coef
        close = partial(np.allclose, rtol=0, atol=1e-6 * lam)
        try:
            fit = A @ rule(A.copy(), R.copy(), lam)
        except np.linalg.LinAlgError:
            fit = np.full(R.shape, np.nan)
        if fit.shape != R.shape:
            return Mark(f"D_b C_b has the shape {fit.shape}, but R has {R.shape}.")
        if close(fit, best):
            continue
        if np.linalg.matrix_rank(A) < A.shape[1]:
            return Mark("The update is right for independent atoms, but not for dependent ones. Is S invertible then?")
        if not np.isfinite(fit).all():
            return Mark("The answer is not finite. What happens when R is zero, and there is nothing to fit?")
        if not best.any():
            return Mark(f"The zero case is missing: at λ = {lam:g} the best fit D_b C_b is zero, and yours is not.")
        if not close(fit, 2 * A @ rule(2 * A, R.copy(), lam)):
            return Mark("Doubling the atoms changes your fit D_b C_b, but the best fit depends only on their span.")
        if not close(fit, A @ rule(A.copy(), A @ np.linalg.pinv(A) @ R, lam)):
            return Mark("The part of R outside the block's span changes your answer, but no C_b can fit that part.")
        if not close(fit * np.linalg.norm(best), best * np.linalg.norm(fit)):
            return Mark("The fit points the wrong way. Is one factor applied to all directions and all signals?")
        return Mark(f"The fit points the right way, but at λ = {lam:g} it has the wrong length.")
    return Mark("Right.")


def check_duality(lower_bound):
    """Lesson 5: `lower_bound(D, x, theta)` returns the best bound on the exact form from a multiple of θ."""
    rng = np.random.default_rng(0)
    D, x = rng.normal(size=(20, 30)), rng.normal(size=20)
    flat, up = D * (np.arange(20) > 0)[:, None], np.eye(20)[0]  # Every atom of `flat` is orthogonal to `up`.
    cases = [(D, x, x), (D, x, x / 1e3), (D, x, -x), (1e3 * D[:, :24], x / 1e3, x + D[:, 0]), (flat, flat[:, 0], up)]
    for A, y, theta in cases:
        bound = lower_bound(A.copy(), y.copy(), theta.copy())
        # Multiples of θ are the dual points of the one equation θᵀDc = θᵀx, so its optimum is their best bound.
        best = fast.solve(Problem([theta @ A], [theta @ y], blocks=3)).objective
        if not np.isfinite(bound):
            return Mark("The bound is not finite. What do the multiples of θ give if Dᵀθ = 0?")
        if np.isclose(bound, best, rtol=1e-6, atol=0):
            continue
        if bound <= 0 < best and y @ theta < 0:
            return Mark("When ⟨x, θ⟩ is negative your bound is useless. The multiple of θ may be negative too.")
        if np.isclose(bound, lower_bound(A.copy(), y.copy(), 2 * theta), atol=0):
            if bound > best:
                return Mark("The bound is too high: θ is scaled, but it still breaks some block's constraint.")
            return Mark("That is a bound, but not the best: θ is scaled so far that no block's constraint is tight.")
        if bound > best:
            return Mark("The bound is too high, and changes with the length of θ. Only a feasible θ gives a bound.")
        return Mark("That is a bound, but a short θ makes it weak. The best multiple may be longer than θ.")
    return Mark("Right.")


def check_poisson(lower_bound):
    """Lesson 5: `lower_bound(D, x, offset, c, lam)` returns the dual value at the scaled residual of c."""
    rng = np.random.default_rng(0)
    D, c, exposures = rng.normal(size=(20, 6)) / 2, rng.normal(size=6) / 2, rng.uniform(0.5, 4, size=20)
    counts = rng.poisson(exposures).astype(float)
    # Each case adds one difficulty: a residual that must be scaled, one that must not be, an offset, and zero counts.
    for x, offset, lam in product([counts + 1, counts], [np.zeros(20), np.log(exposures)], [2, 1000]):
        bound = lower_bound(D.copy(), x.copy(), offset.copy(), c.copy(), lam)
        if np.ndim(bound) or bound is None:
            return Mark("The answer should be one number: the dual value, summed over the entries of x.")
        if not np.isfinite(bound) and not x.all():
            return Mark("The bound is not finite when a count is 0. Take 0 log 0 as 0, as scipy.special.xlogy does.")

        def value(theta, x=x):
            return (xlogy(x, x) - xlogy(x - theta, x - theta) - theta).sum()

        def excess(r, lam=lam):
            return np.linalg.norm((D.T @ r).reshape(-1, 3), axis=1).max() / lam

        r, without_offset = x - np.exp(D @ c + offset), x - np.exp(D @ c)
        theta, other = r / max(1, excess(r)), without_offset / max(1, excess(without_offset))
        right = value(theta) - theta @ offset
        if np.isclose(bound, right):
            continue
        mistakes = {
            "The offset is missing from the dual value. Summed, −θη is −⟨θ, Dc⟩ and one more term.": [value(theta)],
            "The offset's term has the wrong sign.": [value(theta) + theta @ offset],
            "The residual ignores the offset. The mean is exp(Dc + offset).": [
                value(other),
                value(other) - other @ offset,
            ],
            "The residual is not scaled, so it breaks a block's constraint and gives no bound.": [value(r)],
            "The constant A*(x) is missing. It is part of the loss, so it is part of the bound.": [
                right - (xlogy(x, x) - x).sum()
            ],
            "That is the dual value for squares. Use the conjugate of exp.": [x @ theta - theta @ theta / 2],
        }
        for explanation, values in mistakes.items():
            if np.isclose(bound, values).any():
                return Mark(explanation)
        if excess(r) < 1:
            return Mark("The bound is wrong when the residual is already feasible. Never scale a residual up.")
        return Mark(f"The bound is {bound:.6g}, but should be {right:.6g}. Is θ the scaled x − exp(Dc + offset)?")
    return Mark("Right.")


def check_prototyping(prox):
    """Lesson 6: `prox(problem, v, t)` returns the proximal operator of the group elastic net."""
    w, blocks = np.array([3, -0.2, 4, 0.1, -12, 5, 1]), np.array([0, 1, 0, 1, 0, 2, 2])
    for v, lam, t in [(w, 1, 1), (w, 2, 0.2), (w, 0.3, 5), (w / 1e6, 1e-6, 2), (w, 99, 1), (w * (blocks > 0), 1, 1)]:
        case = Problem(np.eye(7), v, blocks=blocks, lam=lam)
        z, best = prox(case, v.copy(), t), fast.solve(case.replace(lam=t * lam, ridge=3 / lam)).coef
        if np.shape(z) != v.shape or not np.isfinite(z).all():
            return Mark("The answer is not a finite vector with the shape of v. What happens to a block of zeros?")
        if np.allclose(z, best, rtol=0, atol=1e-7 * abs(v).max()):
            continue
        if (z * v < 0).any():
            return Mark("An entry has changed its sign: a block with a small norm was shrunk past zero.")
        if not np.isclose(z[0] * v[2], z[2] * v[0], atol=0):
            return Mark("A block has changed its direction, but g depends only on the block's norm.")
        if np.array_equal(z, prox(case, v.copy(), t / 100)):
            return Mark("The answer does not depend on the step t.")
        if np.array_equal(z, prox(case.replace(lam=lam / 100), v.copy(), t)):
            return Mark("The answer does not depend on λ.")
        kept = prox(case, 1e12 * w, t)[0] / (1e12 * w[0])  # For so long a vector, only the squared term matters.
        if np.isclose(kept, 1):
            return Mark("A very long v comes back almost unchanged, so the squared term is missing.")
        if not np.isclose(kept, fast.solve(case.replace(X=1e12 * w, lam=t * lam, ridge=3 / lam)).coef[0] / 3e12):
            return Mark(f"At t = {t} a very long v is multiplied by {kept:.3g}: the squared term has the wrong factor.")
        return Mark("The squared term is right, but not the threshold. Below what norm of v_b should a block be zero?")
    return Mark("Right.")


def check_learning(update):
    """Lesson 7: `update(nu, Phi, beta)` returns the unit atom that minimises ½βdᵀΦd − νᵀd."""
    atoms = np.random.default_rng(0).random((7, 64))  # Positive entries make the atoms coherent, as images are.
    atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
    cases = [(5, [1, 2, 3], 2), (0.2, [4], 1), (5e3, [1, 1, 2], 3e4), (1e-3, [5, 6], 1e-3), (5, [1], 0), (5, [], 2)]
    for size, rows, beta in cases:
        nu, others = size * atoms[0], atoms[rows].T
        Phi = others @ others.T
        d = update(nu.copy(), Phi.copy(), beta)
        if np.shape(d) != nu.shape or not np.isclose(np.linalg.norm(d), 1, atol=1e-4):
            return Mark("The answer is not an atom of length 1.")
        if np.allclose(d, fast.atom_update(nu, 1, others, beta=beta), atol=1e-4):
            continue
        if d @ nu < 0:
            return Mark("The atom points away from ν, so its negative is better. Is σ positive?")
        if np.allclose(d, nu / size):
            return Mark("The atom is ν normalised, so the term in Φ has had no effect.")
        if np.allclose(d, Phi @ np.linalg.pinv(Phi, hermitian=True, rtol=1e-9) @ d):
            return Mark("The atom lies in the span of the others: the part of ν in Φ's null space was dropped.")
        if not np.allclose(d, update(nu.copy(), beta * Phi, 1), atol=1e-4):
            return Mark("Moving the factor β into Φ changes the answer, but only their product is in the objective.")
        return Mark("The atom has length 1, but is not the minimum. Does your σ give length 1 before you normalise?")
    return Mark("Right.")


def check_proofs(is_below):
    """Lesson 8: `is_below(a, b, lam)` says whether √a + √b < λ, exactly."""
    tiny, root = Fraction(1, 10**60), Fraction(isqrt(18 * 10**400), 10**200)  # √2 + √8 = √18, a little above `root`
    faults = {
        "The test rejects a sum that is well below λ.": [
            (1, 4, 9, True),
            (9, 16, 8, True),
            (0, 0, 1, True),
            (0, 4, 3, True),
        ],
        "The test accepts a √a that alone is above λ. Squaring both sides forgets their signs.": [(81, 1, 2, False)],
        "The test accepts a √b that alone is above λ. Both terms count, and so do signs.": [(1, 81, 2, False)],
        "The test accepts √9 + √16 < 6. The square of a sum has a cross term.": [(9, 16, 6, False)],
        "The test is wrong when the two sides are close, so something is rounded.": [
            (9, 16, 7 + tiny, True),
            (9, 16, 7 - tiny, False),
            (2, 8, root, False),
            (2, 8, root + Fraction(1, 10**200), True),
        ],
        "The test accepts a tie, but a block whose constraint is tight may be active.": [
            (9, 16, 7, False),
            (4, 0, 2, False),
        ],
    }
    for fault, cases in faults.items():
        for a, b, lam, truth in cases:
            for unit in (Fraction(1), Fraction(1, 1000), Fraction(1000, 7)):
                if bool(is_below(a * unit**2, b * unit**2, lam * unit)) != truth:
                    return Mark(fault)
    return Mark("Right.")


def check_terms(largest):
    """Lesson 9: `largest(D, x, tau)` returns λ_max for blocks of three, with an intercept and an ℓ1 term."""
    rng = np.random.default_rng(0)
    D = rng.normal(size=(20, 12)) + 1
    x = D[:, :6] @ [2, 0, -1, 0, 1, 0] + 0.3 * rng.normal(size=20)
    uneven, constant = D * [1, 0, 0.1, 1, 1, 1, 0, 0, 0, 1, 1, 1], np.full(20, 4.0)
    cases = [(D, x, 0.5), (D, -x, 3), (D, x, 0), (1e3 * D[:, 6:], x, 1), (D, x / 1e4, 0.2), (uneven, x, 2)]
    for A, y, tau in [*cases, (D, constant, 1)]:
        lam, right = largest(A.copy(), y.copy(), tau), fast.lam_max(Problem(A, y, blocks=3, l1=tau, intercept=True))
        close = partial(np.isclose, rtol=1e-5, atol=1e-10)
        if not np.isfinite(lam):
            return Mark("The answer is not finite. What if τ is 0, or D_bᵀr is zero for a block?")
        if close(lam, right):
            continue
        if not close(lam, largest(A.copy(), y + 5, tau)):
            return Mark("Adding a constant to x changes the answer, but the intercept absorbs any constant.")
        if not close(lam, largest(A.copy(), -y, tau)):
            return Mark("Negating x changes the answer, but the coefficients may have either sign.")
        if close(lam, largest(A.copy(), y.copy(), tau + 1)):
            return Mark("The answer does not depend on τ, but the ℓ1 term makes a block zero at a smaller λ.")
        if not close(2 * lam, largest(A.copy(), 2 * y, tau)):
            return Mark("Doubling x should double the answer. Does λ multiply every term of the penalty?")
        if lam > right:
            return Mark(f"Every block is zero at λ = {lam:.4g}, but at a smaller λ too. Where do the two sides cross?")
        return Mark(
            f"At λ = {lam:.4g} a block is still active. Take the largest crossing, with each block's full norm."
        )
    return Mark("Right.")
