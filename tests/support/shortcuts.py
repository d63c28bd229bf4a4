"""Forty wrong solvers, each exact but for one shortcut. A model wrote them without seeing the checks."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components

from bgsc import Problem, fast


class Shortcut(NamedTuple):
    """A wrong solver, the words for what it takes, and a maker of a problem that it gets wrong."""

    function: Callable
    supports: str
    witness: Callable


SHORTCUTS = {}


def _shortcut(witness, supports=""):
    def register(function):
        SHORTCUTS[function.__name__] = Shortcut(function, supports, witness)
        return function

    return register


def _solve(problem, **changes):
    return fast.solve(problem.replace(**changes) if changes else problem).coef


def _members(labels):
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def _zeros(problem):
    return np.zeros(problem.D.shape[1:] + problem.X.shape[1:], np.result_type(problem.D, problem.X))


def _without(problem, drop):
    """Solve with the atoms in `drop` held at zero."""
    return _solve(problem, D=np.where(drop, 0, problem.D)) if drop.any() else _solve(problem)


def _first(rows):
    """A mask of the first copy of each row."""
    return np.isin(np.arange(len(rows)), np.unique(rows, axis=0, return_index=True)[1])


def _shrink(problem, z):
    norms = np.sqrt(np.bincount(problem.blocks, z**2))
    return z * (1 - problem.lam / np.maximum(norms, problem.lam))[problem.blocks]


def _normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def _problem(D=None, X=None, **terms):
    D = _normal(20, 12) if D is None else D
    X = 3 * _normal(len(D)) if X is None else X
    return Problem(D, X, **{"blocks": 3, "lam": 1} | terms)


def _with_atoms(where, values):
    D = _normal(20, 12)
    D[:, where] = values
    return D


def _orthonormal(rows, atoms):
    return np.linalg.qr(_normal(rows, atoms))[0]


# The plain group lasso


@_shortcut(lambda: _problem(_orthonormal(12, 6).T))
def tight_frame_as_basis(problem):
    """Soft-thresholds the correlations if the smaller of the two Gram matrices is the identity."""
    D = problem.D
    gram = D @ D.T if len(D) < D.shape[1] else D.T @ D
    return _shrink(problem, D.T @ problem.X) if np.allclose(gram, np.eye(len(gram))) else _solve(problem)


@_shortcut(lambda: _problem(np.eye(6)[[0, 0, 0, 0, 1, 2, 3, 3, 3, 4, 5]]))
def indicators_by_mean_count(problem):
    """Uses the closed form on a design of indicators, with one mean count for each block."""
    D, blocks = problem.D, problem.blocks
    if not (np.isin(D, (0, 1)).all() and (D.sum(axis=1) <= 1).all()):
        return _solve(problem)
    counts = np.bincount(blocks, D.sum(axis=0)) / np.bincount(blocks)
    return _shrink(problem, D.T @ problem.X) / np.where(counts > 0, counts, 1)[blocks]


@_shortcut(lambda: _problem(np.triu(_normal(12, 12))))
def triangular_read_as_symmetric(problem):
    """Takes a square matrix with an empty lower triangle for the stored half of a symmetric one."""
    D = problem.D
    if len(D) == D.shape[1] and not np.tril(D, -1).any():
        return _solve(problem, D=D + np.triu(D, 1).T)
    return _solve(problem)


@_shortcut(lambda: _problem(linalg.toeplitz(0.7 ** np.arange(12))))
def toeplitz_as_circulant(problem):
    """Applies a square matrix with constant diagonals as a circular convolution."""
    D = problem.D
    if len(D) == D.shape[1] and np.array_equal(D[1:, 1:], D[:-1, :-1]):
        return _solve(problem, D=linalg.circulant(D[:, 0]))
    return _solve(problem)


@_shortcut(lambda: _problem(np.minimum(np.round(100 * abs(_normal(20, 12))), 255)))
def pixels_in_signed_bytes(problem):
    """Stores a dictionary of whole numbers that fit in a byte as int8, which wraps those above 127."""
    D = problem.D
    if D.min() >= 0 and D.max() <= np.iinfo(np.uint8).max and (D % 1 == 0).all():
        return _solve(problem, D=D.astype(np.uint8).view(np.int8).astype(float))
    return _solve(problem)


@_shortcut(lambda: _problem(_normal(8, 12)[[0, 0, 0, 1, 2, 3, 3, 4, 5, 6, 7]]))
def replicates_averaged(problem):
    """Averages the signal over identical rows of D, and forgets how many there were."""
    rows, which, counts = np.unique(problem.D, axis=0, return_inverse=True, return_counts=True)
    if counts.max() == 1:
        return _solve(problem)
    X = np.bincount(which.ravel(), problem.X) / counts
    return _solve(Problem(rows, X, blocks=problem.blocks, lam=problem.lam))


@_shortcut(lambda: _problem(np.hstack([np.roll(_normal(20, 3), shift, axis=0) for shift in range(4)])))
def blocks_hashed_by_moments(problem):
    """Drops a block as a duplicate if its atoms have the same sums and norms as those of an earlier block."""
    sums, norms = problem.D.sum(axis=0), np.linalg.norm(problem.D, axis=0)
    seen, drop = set(), np.zeros(len(sums), bool)
    for atoms in _members(problem.blocks):
        key = tuple(f"{value:.10e}" for value in np.r_[sums[atoms], norms[atoms]])
        drop[atoms] = key in seen
        seen.add(key)
    return _without(problem, drop)


@_shortcut(lambda: _problem(_with_atoms([0, 3], 3 * _normal(20, 1))))
def shared_atom_kept_once(problem):
    """Keeps an atom that occurs in several blocks only in the first of them."""
    _, first, which = np.unique(problem.D.T, axis=0, return_index=True, return_inverse=True)
    return _without(problem, problem.blocks != problem.blocks[first[which.ravel()]])


@_shortcut(lambda: _problem(_with_atoms(0, 1), _normal(20) + 2, blocks=[0] + [1] * 5 + [2] * 6, lam=5))
def ones_left_unpenalised(problem):
    """Takes a block that is a single column of ones for the intercept, and does not penalise it."""
    ones = (problem.D == 1).all(axis=0) & (np.bincount(problem.blocks) == 1)[problem.blocks]
    return _solve(problem, weights=1.0 * (np.bincount(problem.blocks, ones) == 0))


@_shortcut(lambda: _problem(_normal(10, 300), blocks=[0] * 280 + [1] * 20))
def block_sizes_in_bytes(problem):
    """Keeps each block's size in a uint8, and so visits only the first atoms of a large block."""
    drop = np.zeros(len(problem.blocks), bool)
    sizes = np.bincount(problem.blocks).astype(np.uint8)
    for atoms, size in zip(_members(problem.blocks), sizes, strict=True):
        drop[atoms[size:]] = True
    return _without(problem, drop)


@_shortcut(lambda: _problem(X=_normal(20, 12)[:, 4], blocks=6, lam=0.25))
def signal_found_in_dictionary(problem):
    """Codes a signal that is one of the atoms with that atom alone."""
    match = (problem.X[:, None] == problem.D).all(axis=0)
    if not match.any():
        return _solve(problem)
    return _without(problem, np.arange(len(match)) != match.argmax())


@_shortcut(lambda: _problem(np.triu(_normal(12, 12)).T, 5 * np.eye(12)[0], lam=0.05))
def uncorrelated_blocks_screened(problem):
    """Discards for good every block whose correlation with the signal is exactly zero."""
    scores = np.bincount(problem.blocks, abs(problem.D.T @ problem.X))
    return _without(problem, (scores == 0)[problem.blocks])


@_shortcut(lambda: _problem(X=np.r_[3 * _normal(14), np.zeros(6)]))
def trailing_zeros_as_padding(problem):
    """Trims the zeros at the end of the signal as padding, together with their rows of D."""
    rows = max(len(np.trim_zeros(problem.X, "b")), 1)
    return _solve(Problem(problem.D[:rows], problem.X[:rows], blocks=problem.blocks, lam=problem.lam))


@_shortcut(lambda: _problem(blocks=np.arange(12) % 4))
def periodic_labels_reshaped(problem):
    """Handles labels that cycle 0, 1, 2, 0, 1, 2 by a reshape, in the wrong memory order."""
    blocks = problem.blocks
    count = blocks.max() + 1
    if len(blocks) % count == 0 and np.array_equal(blocks, np.arange(len(blocks)) % count):
        return _solve(problem, blocks=np.sort(blocks))
    return _solve(problem)


@_shortcut(lambda: _problem(np.hstack([_normal(20, 6), -_normal(20, 6)])))
def mirrored_atoms_as_split(problem):
    """Takes a dictionary [A, -A] for a split into positive and negative parts, and keeps the code non-negative."""
    half = problem.D.shape[1] // 2
    return _solve(problem, nonnegative=np.array_equal(problem.D[:, :half], -problem.D[:, half:]))


@_shortcut(lambda: _problem(_with_atoms(slice(3), np.eye(3)[np.arange(20) % 3]), _normal(20) + 3))
def reference_level_dropped(problem):
    """Drops the first level of a block that is a full one-hot coding, as unpenalised regression does."""
    drop = np.zeros(len(problem.blocks), bool)
    for atoms in _members(problem.blocks):
        part = problem.D[:, atoms]
        drop[atoms[0]] = len(atoms) > 1 and np.isin(part, (0, 1)).all() and (part.sum(axis=1) == 1).all()
    return _without(problem, drop)


@_shortcut(lambda: _problem(linalg.block_diag(_normal(10, 5), _normal(10, 7))))
def components_solved_apart(problem):
    """Solves each connected component of D's pattern apart, even where a block straddles two."""
    pattern = sparse.csr_array(problem.D != 0)
    labels = connected_components(sparse.bmat([[None, pattern.T], [pattern, None]]), directed=False)[1]
    pairs = np.c_[problem.blocks, labels[: len(problem.blocks)]]
    blocks = np.unique(pairs, axis=0, return_inverse=True)[1].ravel()
    return _solve(Problem(problem.D, problem.X, blocks=blocks, lam=problem.lam))


@_shortcut(lambda: _problem(np.hstack([_orthonormal(20, 6), _orthonormal(20, 6)[:, :3] @ _orthonormal(3, 3)])))
def neighbours_tested_for_orthogonality(problem):
    """Uses the orthonormal closed form after testing each block only against itself and the next."""
    parts = _members(problem.blocks)
    for atoms, after in zip(parts, [*parts[1:], parts[0][:0]], strict=True):
        pair = problem.D[:, np.r_[atoms, after]]
        if pair.shape[1] > len(pair) or not np.allclose(pair.T @ pair, np.eye(pair.shape[1])):
            return _solve(problem)
    return _shrink(problem, problem.D.T @ problem.X)


@_shortcut(lambda: _problem(1e6 + _normal(20, 3), lam=0.1))
def nearly_constant_atoms_flattened(problem):
    """Stores an atom as one number if np.allclose finds it constant, which loses variation about a large mean."""
    D = problem.D
    return _solve(problem, D=np.where(np.isclose(D, D[0], atol=0).all(axis=0), D.mean(axis=0), D))


@_shortcut(lambda: _problem(_with_atoms(slice(3, 6), 2 * _normal(20, 12)[:, :3])))
def parallel_blocks_keep_first(problem):
    """De-duplicates blocks after scaling them to unit norm, and keeps the first copy, not the longest."""
    seen, drop = set(), np.zeros(len(problem.blocks), bool)
    for atoms in _members(problem.blocks):
        part = problem.D[:, atoms]
        key = (np.round(part / (np.linalg.norm(part) or 1), 12) + 0.0).tobytes()
        drop[atoms] = key in seen
        seen.add(key)
    return _without(problem, drop)


# Further terms, forms and losses


@_shortcut(lambda: _problem(X=_normal(20, 1) * [3, -3], groups="all"), "groups")
def silent_groups_by_their_mean(problem):
    """Skips a group as silent if its mean signal is zero."""
    coef = _solve(problem).copy()
    X, C = problem.X.reshape(len(problem.X), -1), coef.reshape(len(coef), -1)
    for signals in _members(problem.groups):
        if abs(X[:, signals].mean(axis=1)).max() <= 1e-12 * abs(X[:, signals]).max():
            C[:, signals] = 0
    return C.reshape(coef.shape)


@_shortcut(lambda: _problem(X=_normal(20, 3)[:, [0, 1, 0, 2]], groups=2, lam=3), "groups")
def codes_cached_by_signal(problem):
    """Reuses the code of a signal that it has seen before, even in another group."""
    coef = _solve(problem)
    if coef.ndim == 1:
        return coef
    _, first, which = np.unique(problem.X.T, axis=0, return_index=True, return_inverse=True)
    return coef[:, first[which.ravel()]]


@_shortcut(lambda: _problem(X=np.c_[_normal(20, 2), np.full(20, 4.0)], groups="all"), "groups")
def flat_signals_skipped(problem):
    """Gives a zero code to a constant signal among several, as though there were an intercept."""
    X = problem.X
    if X.ndim == 1 or len(X) == 1:
        return _solve(problem)
    return _solve(problem, X=np.where(np.ptp(X, axis=0) == 0, 0, X))


@_shortcut(lambda: _problem(blocks=[0] * 2 + [1] * 3 + [2] * 7, weights=3 * np.sqrt([2, 3, 7])), "weights")
def root_size_weights_as_flag(problem):
    """Reduces weights that are proportional to the root of the block size to a flag, and loses the factor."""
    roots = np.sqrt(np.bincount(problem.blocks))
    ratios = problem.weights / roots
    if np.ptp(roots) > 0 and 0 < ratios[0] < np.inf and np.allclose(ratios, ratios[0], atol=0):
        return _solve(problem, weights=roots)
    return _solve(problem)


@_shortcut(lambda: _problem(_with_atoms(slice(3, 6), _normal(20, 12)[:, :3]), weights=[3, 1, 1, 1]), "weights")
def duplicate_blocks_ignore_weights(problem):
    """Keeps the first of identical blocks, whether or not it has the least weight."""
    weights, seen = problem.weights.copy(), set()
    for block, atoms in enumerate(_members(problem.blocks)):
        key = problem.D[:, atoms].tobytes()
        if key in seen:
            weights[block] = np.inf
        seen.add(key)
    return _solve(problem, weights=weights)


@_shortcut(
    lambda: _problem(_normal(20, 12) / np.linalg.norm(_normal(20, 12), axis=0), reconstructed=True), "reconstructed"
)
def unit_atoms_as_orthonormal(problem):
    """Skips orthonormalising the blocks if all atoms already have unit norm."""
    if np.allclose(np.linalg.norm(problem.D, axis=0), 1):
        return _solve(problem, reconstructed=False)
    return _solve(problem)


@_shortcut(lambda: _problem(np.hstack([np.eye(6), 3 * _normal(6, 6)]), lam=None), "exact")
def identity_part_as_answer(problem):
    """Meets DC = X with the signal itself if the dictionary starts with an identity matrix."""
    rows = len(problem.D)
    if problem.lam is not None or problem.max_residual or not np.array_equal(problem.D[:, :rows], np.eye(rows)):
        return _solve(problem)
    coef = _zeros(problem)
    coef[:rows] = problem.X
    return coef


@_shortcut(
    lambda: _problem(np.vstack([_normal(6, 12), np.zeros(12)]), np.r_[3 * _normal(6), 0.8], lam=None, max_residual=1),
    "bounded",
)
def empty_rows_leave_budget(problem):
    """Removes the empty rows of D, without taking their residual out of the bound."""
    return _solve(problem, X=np.where(problem.D.any(axis=1), problem.X, 0))


@_shortcut(lambda: _problem(_orthonormal(20, 12), p=1, weights=[0.5, 1, 2, 3]), "p1 weights")
def orthonormal_lasso_forgets_weights(problem):
    """Soft-thresholds at p = 1 on an orthonormal dictionary, with one threshold for all penalised blocks."""
    D = problem.D
    if problem.p != 1 or D.shape[1] > len(D) or not np.allclose(D.T @ D, np.eye(D.shape[1])):
        return _solve(problem)
    z, weights = D.T @ problem.X, problem.weights[problem.blocks]
    threshold = np.where(np.isinf(weights), np.inf, problem.lam * (weights > 0))
    return np.sign(z) * np.maximum(abs(z) - threshold, 0)


@_shortcut(lambda: _problem(l1=np.tile([0, 2, 2], 4)), "l1")
def l1_switched_by_first_atom(problem):
    """Skips the entrywise threshold in a block whose first atom has no l1 penalty."""
    first = np.unique(problem.blocks, return_index=True)[1]
    return _solve(problem, l1=problem.l1 * (problem.l1[first] > 0)[problem.blocks])


@_shortcut(lambda: _problem(_with_atoms([0, 1], _normal(20, 1)), blocks=1, ridge=5), "ridge")
def twin_atoms_merged_under_ridge(problem):
    """Keeps one of several identical single-atom blocks, which is harmless only without a ridge."""
    single = np.flatnonzero((np.bincount(problem.blocks) == 1)[problem.blocks])
    drop = np.zeros(len(problem.blocks), bool)
    if len(single):
        drop[single] = ~_first(problem.D.T[single])
    return _without(problem, drop)


@_shortcut(
    lambda: _problem(np.array([[1.0, 0], [2, -1]]), np.array([3.0, 1]), blocks=1, lam=0.1, nonnegative=True),
    "nonnegative",
)
def negative_atoms_screened(problem):
    """Discards the atoms with no positive entry if both the signal and the code are non-negative."""
    return _without(problem, (problem.D <= 0).all(axis=0) & problem.nonnegative & (problem.X >= 0).all())


@_shortcut(
    lambda: _problem(
        _normal(20, 12) - _normal(20, 12).mean(axis=0), intercept=True, fit_weights=np.arange(1, 21) ** 2 / 100
    ),
    "intercept fit-weights",
)
def centred_atoms_not_recentred(problem):
    """Centres only the signal if the atoms have zero mean, though their weighted means may not be zero."""
    D, W = problem.D, problem.fit_weights
    if not problem.intercept or abs(D.mean(axis=0)).max() > 1e-12 * abs(D).max():
        return _solve(problem)
    X = np.where(W > 0, problem.X, 0)
    return _solve(problem, X=X - np.average(X, weights=W), intercept=False)


@_shortcut(lambda: _problem(fit_weights=np.arange(1, 21) / 210, lam=0.3), "fit-weights")
def probability_weights_rescaled(problem):
    """Takes fit weights that sum to 1 for probabilities, and rescales them to sum to the number of rows."""
    W = problem.fit_weights
    return _solve(problem, fit_weights=W * len(W)) if np.isclose(W.sum(), 1) else _solve(problem)


@_shortcut(lambda: _problem(linalg.dft(12, scale="sqrtn")), "complex")
def symmetric_as_hermitian(problem):
    """Skips the adjoint in the closed form for a unitary dictionary that equals its transpose."""
    D = problem.D
    if not (len(D) == D.shape[1] and np.allclose(D, D.T) and np.allclose(D.conj().T @ D, np.eye(len(D)))):
        return _solve(problem)
    return _solve(problem, D=np.eye(len(D)), X=D @ problem.X)


@_shortcut(lambda: _problem(np.sign(_normal(20, 12)) * (abs(_normal(20, 12)) > 1)), "sparse")
def signs_lost_in_pattern(problem):
    """Stores only the pattern of a mostly empty dictionary whose other entries all have magnitude 1."""
    D = problem.D
    if 2 * np.count_nonzero(D) < D.size and np.isin(D, (-1, 0, 1)).all():
        return _solve(problem, D=abs(D))
    return _solve(problem)


@_shortcut(lambda: _problem(X=np.arange(20) % 4, loss="poisson", offset=np.r_[0, _normal(18), 0]), "poisson offset")
def offset_probed_at_its_ends(problem):
    """Takes the offset for a constant if its first and last entries are equal."""
    offset = problem.offset
    return _solve(problem, offset=offset[0]) if offset[0] == offset[-1] else _solve(problem)


@_shortcut(
    lambda: _problem(_normal(20, 12) + 1, np.arange(20) % 2, loss="logistic", intercept=True), "logistic intercept"
)
def balanced_classes_skip_intercept(problem):
    """Leaves the intercept at zero if the two classes are exactly balanced."""
    return _solve(problem, intercept=False) if problem.X.mean() == 0.5 else _solve(problem)


@_shortcut(lambda: _problem(X=np.round(60_000 * np.exp(_normal(20) / 2)), loss="poisson", lam=100), "poisson")
def counts_in_sixteen_bits(problem):
    """Stores whole counts as uint16, saturating at the top."""
    X = problem.X
    return _solve(problem, X=np.minimum(X, np.iinfo(np.uint16).max)) if (X % 1 == 0).all() else _solve(problem)


@_shortcut(lambda: _problem(X=np.eye(4)[np.arange(20) % 3], groups="all", loss="multinomial"), "multinomial")
def absent_classes_dropped(problem):
    """Fits only the classes that occur, and gives the others zero coefficients."""
    present = problem.X.any(axis=0)
    if present.all() or present.sum() < 2:
        return _solve(problem)
    coef = _zeros(problem)
    terms = {"blocks": problem.blocks, "groups": "all", "lam": problem.lam, "loss": "multinomial"}
    coef[:, present] = _solve(Problem(problem.D, problem.X[:, present], **terms))
    return coef
