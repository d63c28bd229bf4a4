"""Forty further wrong solvers, each exact but for one shortcut. A model wrote them without seeing the checks."""

import itertools
from collections.abc import Callable
from functools import wraps
from typing import NamedTuple

import numpy as np
from numpy.linalg import norm
from scipy import linalg, sparse

from bgsc import ConvergenceError, InfeasibleError, InputError, Problem, fast


class Shortcut(NamedTuple):
    function: Callable[[Problem], np.ndarray]
    supports: str
    witness: Callable[[], Problem]


SHORTCUTS: dict[str, Shortcut] = {}


def shortcut(witness, supports=""):
    """Register a solver. Where it returns None, or its changed problem has no solution, the answer is exact."""

    def register(body):
        @wraps(body)
        def function(problem):
            try:
                coef = body(simplified(problem))
            except (InputError, InfeasibleError, np.linalg.LinAlgError):
                coef = None
            return solve(problem) if coef is None else coef.reshape(-1, *problem.X.shape[1:])

        SHORTCUTS[body.__name__] = Shortcut(function, supports, witness)
        return function

    return register


def simplified(p):
    """Make D dense, and a single signal a vector."""
    if p.X.shape[1:] == (1,):
        p = p.replace(**{k: np.ravel(v) for k in ("X", "fit_weights", "offset") if np.ndim(v := getattr(p, k)) == 2})
    return p.replace(D=p.D.toarray()) if sparse.issparse(p.D) else p


def solve(p, **changes):
    try:
        return fast.solve(p.replace(**changes) if changes else p).coef
    except ConvergenceError as error:
        return error.solution.coef


def without(p, atoms):
    """Solve with the marked atoms held at zero."""
    return solve(p, D=p.D * ~atoms)


def members(labels):
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def block_norms(p, v):
    return np.sqrt(np.bincount(p.blocks, v**2))


def each_block(p, change):
    """Return D with `change` applied to each block."""
    D = np.array(p.D)
    for atoms in members(p.blocks):
        D[:, atoms] = change(D[:, atoms])
    return D


def repeats(rows):
    """Mark the rows that equal an earlier one."""
    return ~np.isin(np.arange(len(rows)), np.unique(rows, axis=0, return_index=True)[1])


def is_identity(G):
    return np.allclose(G, np.eye(len(G)))


def threshold(p):
    """Return the closed form for an orthonormal D."""
    z = p.D.T @ p.X
    return z * (1 - p.lam / np.maximum(block_norms(p, z), p.lam))[p.blocks]


_rng = np.random.default_rng(0)
A, Y = _rng.normal(size=(12, 6)), _rng.normal(size=(12, 4))
Q = np.linalg.qr(A)[0]
y = A @ [2, -1, 1, 3, -2, 1] + Y[:, 0]


def small(D=A, X=y, **options):
    return Problem(D, X, **{"blocks": 2, "lam": 1} | options)


# The plain problem


@shortcut(lambda: small(A / norm(A, axis=0) * 1.04))
def nearly_unit_columns(p):
    """Columns whose norms are all within 5% of 1 are renormalised, and the scaling is never undone."""
    if np.allclose(lengths := norm(p.D, axis=0), 1, atol=0.05):
        return solve(p, D=p.D / lengths)


@shortcut(lambda: small(A / norm(A, axis=0)))
def unit_columns_as_orthonormal(p):
    """A block whose Gram matrix has a unit diagonal is taken to be orthonormal."""
    return solve(p, D=each_block(p, lambda B: linalg.polar(B)[0] if np.allclose(norm(B, axis=0), 1) else B))


@shortcut(lambda: small(Q * [1, 5, 2, 7, 1, 3]))
def diagonal_gram_as_scalar(p):
    """With a diagonal Gram matrix, the closed form is divided by the diagonal, even if that varies in a block."""
    lengths = norm(p.D, axis=0)
    if lengths.all() and is_identity((p.D / lengths).T @ (p.D / lengths)):
        return threshold(p) / lengths**2


@shortcut(lambda: small(Q.T, y[:6], lam=0.3))
def tight_frame_as_orthonormal(p):
    """Orthonormal rows set off the closed form that needs orthonormal columns."""
    if is_identity(p.D @ p.D.T):
        return threshold(p)


@shortcut(lambda: small(np.c_[Q[:, :4], 0.8 * Q[:, :2] + 0.6 * Q[:, 4:]]))
def only_neighbours_compared(p):
    """Blocks are solved separately if each is orthogonal to the next, though distant ones may overlap."""
    parts = members(p.blocks)
    if all(norm(p.D[:, a].T @ p.D[:, b]) <= 1e-12 * norm(p.D) ** 2 for a, b in itertools.pairwise(parts)):
        return sum(without(p, p.blocks != b) for b in range(len(parts)))


@shortcut(lambda: small(A[:, [0, 0, 2, 3, 4, 5]]))
def duplicate_columns_dropped(p):
    """Only the first copy of a repeated column is kept."""
    return without(p, repeats(p.D.T))


@shortcut(lambda: small(np.c_[A[:, :4], A[:, :2] @ [[3, 1], [-1, 2]]]))
def same_span_blocks_dropped(p):
    """A block that spans the same proper subspace as an earlier block is dropped as redundant."""
    bases = [linalg.orth(p.D[:, atoms]) for atoms in members(p.blocks)]
    probe = np.cos(np.arange(len(p.D)) ** 2.0)
    seen = np.array([U @ (U.T @ probe) for U in bases]).round(9)
    return without(p, (repeats(seen) & np.array([U.shape[1] < len(U) for U in bases]))[p.blocks])


@shortcut(lambda: small(np.c_[A[:, :5], np.ones(12)], y + 5))
def constant_columns_dropped(p):
    """Columns of zero variance are dropped, though there is no intercept to replace them."""
    return without(p, np.ptp(p.D, axis=0) == 0)


@shortcut(lambda: small(np.c_[A, np.ones(12)], y + 5, blocks=[0, 0, 1, 1, 2, 2, 3]))
def ones_column_unpenalised(p):
    """A block that is a single column of ones is taken for an intercept, and is not penalised."""
    return solve(p, weights=[float(p.D[:, a].size > len(p.D) or (p.D[:, a] != 1).any()) for a in members(p.blocks)])


@shortcut(lambda: small(X=np.full(12, 4.0)))
def constant_response_is_zero(p):
    """A response of zero variance is taken to leave nothing to explain."""
    if np.ptp(p.X) == 0:
        return np.zeros(p.D.shape[1])


@shortcut(lambda: small(np.r_[A, A[:6]], np.r_[y, Y[:6, 1]]))
def replicates_averaged(p):
    """Equal rows of D are merged and their responses averaged, without weighting by the count."""
    rows, index = np.unique(p.D, axis=0, return_inverse=True)
    return solve(
        Problem(rows, np.bincount(index.ravel(), p.X) / np.bincount(index.ravel()), blocks=p.blocks, lam=p.lam)
    )


@shortcut(lambda: small(X=y * (np.arange(12) % 3 == 0)))
def sparse_response_rows_skipped(p):
    """A mostly zero response is stored sparsely, and only its stored rows enter the loss."""
    if np.mean(p.X == 0) > 0.5:
        return solve(p, D=p.D * (p.X != 0)[:, None])


@shortcut(lambda: small(blocks=[0, 1, 2, 0, 1, 2]))
def runs_of_labels_as_blocks(p):
    """A new block starts wherever the label changes, so a scattered block is split."""
    return solve(Problem(p.D, p.X, blocks=np.r_[0, np.cumsum(np.diff(p.blocks) != 0)], lam=p.lam))


@shortcut(lambda: small(blocks=[0, 0, 1, 2, 2, 2]))
def equal_sizes_assumed(p):
    """If the first block's size times the number of blocks is the number of atoms, all sizes are taken as equal."""
    parts = members(p.blocks)
    if len(parts[0]) * len(parts) == len(p.blocks):
        return solve(p, blocks=np.reshape(np.concatenate(parts), (len(parts), -1)).tolist())


@shortcut(lambda: small([[1, 6], [0, 6], [0, 0]], [1, -0.99, 0], blocks=1, lam=0.6))
def strong_rule_unchecked(p):
    """Blocks that the strong rule discards are never checked against the optimality conditions."""
    scores = block_norms(p, p.D.T @ p.X)
    return without(p, (scores < 2 * p.lam - scores.max())[p.blocks])


@shortcut(lambda: small([[1, 1], [0, 1], [0, 0]], [5, -5, 1], blocks=1))
def uncorrelated_atoms_dropped(p):
    """Atoms orthogonal to the response are dropped at the start, though they may act as suppressors."""
    return without(p, abs(p.D.T @ p.X) <= 1e-10 * norm(p.D, axis=0) * norm(p.X))


@shortcut(lambda: small(A[:3], y[:3], blocks=3, lam=0.1))
def active_atoms_capped_at_rows(p):
    """As for the lasso, no further block may enter once there are as many active atoms as rows."""
    order = np.argsort(-block_norms(p, solve(p)))
    sizes = np.bincount(p.blocks)[order]
    return without(p, np.isin(p.blocks, order[np.cumsum(sizes) - sizes >= len(p.D)]))


@shortcut(lambda: small(A * [1e5, 1e5, 1, 1, 1, 1], lam=10))
def small_columns_dropped(p):
    """A column counts as empty if its squared norm is below 1e-8 of the largest."""
    lengths = norm(p.D, axis=0)
    return without(p, lengths < 1e-4 * lengths.max())


@shortcut(lambda: small(np.c_[A[:, :5], np.tile([1, -1], 6)]))
def zero_sum_columns_as_empty(p):
    """Empty columns are found by a sum of exactly zero, which also catches balanced contrasts."""
    return without(p, p.D.sum(axis=0) == 0)


@shortcut(lambda: small(np.c_[A[:, :3], np.tile(np.eye(3), (4, 1))], blocks=3, lam=0.1))
def first_dummy_dropped(p):
    """A one-hot block loses its first level, as in unpenalised regression."""
    one_hot = [a for a in members(p.blocks) if np.isin(p.D[:, a], (0, 1)).all() and (p.D[:, a].sum(axis=1) == 1).all()]
    return without(p, np.isin(np.arange(len(p.blocks)), [a[0] for a in one_hot if len(a) > 1]))


@shortcut(lambda: small(np.c_[Q[:, 0], Q[:, 0] + 1e-3 * Q[:, 1]], 100 * Q[:, 1], lam=0.01))
def block_rank_truncated(p):
    """Each block is compressed by an SVD that drops singular values below 1e-3 of its largest."""

    def truncate(B):
        U, s, Vt = np.linalg.svd(B, full_matrices=False)
        return U * (s * (s >= 1e-3 * s[0])) @ Vt

    return solve(p, D=each_block(p, truncate))


@shortcut(lambda: small(A.T @ A, y[:6]))
def symmetric_design_as_gram(p):
    """A symmetric positive definite D is taken for a precomputed Gram matrix, and X for the correlations."""
    if np.array_equal(p.D, p.D.T) and np.linalg.eigvalsh(p.D)[0] > 0:
        L = np.linalg.cholesky(p.D)
        return solve(p, D=L.T, X=np.linalg.solve(L, p.X))


@shortcut(lambda: small(abs(A), abs(Y[:, 1]) ** 3, lam=0.1))
def positive_data_positive_coef(p):
    """Non-negative data go to multiplicative updates, which cannot reach a negative coefficient."""
    if (p.D >= 0).all() and (p.X >= 0).all():
        return solve(p, nonnegative=True)


@shortcut(lambda: small(A[:4], y[:4], lam=1e-4))
def tiny_lam_as_least_squares(p):
    """Below 1e-4 of lam_max, the minimum-norm least squares answer is returned."""
    if p.lam < 1e-4 * fast.lam_max(p):
        return np.linalg.lstsq(p.D, p.X, rcond=None)[0]


@shortcut(lambda: small(A * 1e7, lam=1e7))
def tiny_coefficients_zeroed(p):
    """Blocks of norm below an absolute 1e-6 are cleaned to zero, whatever the scale of the data."""
    coef = solve(p)
    return coef * (block_norms(p, coef) >= 1e-6)[p.blocks]


# The further features


@shortcut(lambda: small(X=Y[:, [0, 0, 1]], groups="all"), "groups")
def duplicate_signals_solved_once(p):
    """A signal repeated within a group is solved once and copied, so it counts only once in the block norms."""
    if p.X.ndim == 2:
        _, first, index = np.unique(np.c_[p.groups, p.X.T], axis=0, return_index=True, return_inverse=True)
        if len(first) < len(p.groups):
            once = Problem(p.D, p.X[:, first], blocks=p.blocks, groups=p.groups[first], lam=p.lam)
            return solve(once)[:, index.ravel()]


@shortcut(lambda: small([[1, 1], [0, 1], [0, 0]], [5, -5, 1], blocks=1, weights=[0, 6], lam=0.5), "weights")
def zero_test_ignores_free_blocks(p):
    """The test that all penalised blocks are zero uses X, not the residual after the unpenalised blocks."""
    penalised = p.weights > 0
    if (block_norms(p, p.D.T @ p.X) <= p.lam * p.weights)[penalised].all():
        return without(p, penalised[p.blocks])


@shortcut(lambda: small(weights=[0, 1, 1], l1=2), "weights l1")
def zero_weight_skips_l1(p):
    """A block of weight 0 skips the whole proximal step, and so its l1 term too."""
    return solve(p, l1=p.l1 * (p.weights > 0)[p.blocks])


@shortcut(lambda: small(ridge=[0, 2, 3]), "ridge")
def ridge_only_if_all_positive(p):
    """The ridge is switched on by `ridge.all()`, so one block without a ridge removes it everywhere."""
    if not p.ridge.all():
        return solve(p, ridge=None)


@shortcut(lambda: small([[1, -1], [0, 1], [0, 0]], [8, 5, 1], blocks=1, nonnegative=True), "nonnegative")
def negative_blocks_screened(p):
    """Under non-negativity, a block whose atoms all correlate negatively with the response is dropped."""
    if p.nonnegative:
        return without(p, (block_norms(p, np.maximum(p.D.T @ p.X, 0)) == 0)[p.blocks])


@shortcut(lambda: small(A + 2, y - y.mean(), intercept=True), "intercept")
def centred_response_skips_intercept(p):
    """A centred response is taken to need no intercept, though the columns are not centred."""
    if p.intercept and abs(p.X.mean()) <= 1e-10 * p.X.std():
        return solve(p, intercept=False)


@shortcut(lambda: small(fit_weights=np.full(12, 0.1)), "fit-weights")
def equal_fit_weights_ignored(p):
    """Fit weights that are all equal are dropped, though they rescale the loss against the penalty."""
    if p.fit_weights is not None and np.ptp(p.fit_weights) == 0:
        return solve(p, fit_weights=None)


@shortcut(lambda: small(offset=np.full(12, 3.0)), "offset")
def constant_offset_ignored(p):
    """A constant offset is left for the intercept to absorb, even if there is none."""
    if p.offset is not None and np.ptp(p.offset) == 0:
        return solve(p, offset=None)


@shortcut(lambda: small(A + 1j * A[::-1]), "complex")
def real_response_real_coef(p):
    """The coefficients take the type of the response, so a real one loses their imaginary parts."""
    if not p.X.imag.any():
        return solve(p).real


@shortcut(lambda: small(A[:, [0, 0, 2, 3, 4, 5]], reconstructed=True), "reconstructed")
def qr_assumes_full_rank(p):
    """For the reconstructed penalty, blocks are orthonormalised by a QR that does not reveal their rank."""
    parts = members(p.blocks)
    if p.reconstructed and max(map(len, parts)) <= len(p.D):
        bases = each_block(p, lambda B: np.linalg.qr(B)[0])
        coef = solve(p, D=bases, reconstructed=False).copy()
        for a in parts:
            coef[a] = np.linalg.lstsq(p.D[:, a], bases[:, a] @ coef[a], rcond=None)[0]
        return coef


@shortcut(lambda: small(np.c_[A[:, :4], 3 * A[:, :2]], A[:, :4].sum(axis=1), lam=None), "exact")
def tall_system_as_unique(p):
    """In the exact form, a D with no more columns than rows is taken to have only one solution."""
    if p.form == "exact" and p.D.shape[1] <= len(p.D):
        return np.linalg.lstsq(p.D, p.X, rcond=None)[0]


@shortcut(lambda: small(lam=None, max_residual=0.9 * norm(y)), "bounded")
def bound_tested_entrywise(p):
    """Zero is returned if every entry of the response is within the bound, though its norm is not."""
    if p.form == "bounded" and abs(p.X).max() <= p.max_residual:
        return np.zeros(p.D.shape[1])


@shortcut(lambda: small(X=np.arange(12) / 11, loss="logistic", lam=0.3), "logistic")
def proportions_rounded(p):
    """A logistic response is turned into class labels, which rounds proportions."""
    if p.loss == "logistic":
        return solve(p, X=(p.X > 0.5) * 1.0)


@shortcut(lambda: small(X=np.r_[5000, np.arange(11)], loss="poisson"), "poisson")
def large_counts_capped(p):
    """Counts are capped at 1,000 to keep the exponential from overflowing."""
    if p.loss == "poisson":
        return solve(p, X=np.minimum(p.X, 1000))


@shortcut(lambda: small(X=np.c_[y > 0, y <= 0] * 1.0, groups="all", loss="multinomial"), "groups multinomial")
def two_classes_as_logistic(p):
    """Two classes go to the logistic solver, without the factor of √2 that the penalty then needs."""
    if p.loss == "multinomial" and p.X.shape[1] == 2:
        return np.outer(solve(Problem(p.D, p.X[:, 1], blocks=p.blocks, lam=p.lam, loss="logistic")), [-0.5, 0.5])
