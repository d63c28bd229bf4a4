"""Forty more wrong solvers, each exact but for one shortcut. A model wrote them without seeing the checks."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components

from bgsc import Problem, fast


class Shortcut(NamedTuple):
    function: Callable[[Problem], np.ndarray]
    supports: str
    witness: Callable[[], Problem]


SHORTCUTS: dict[str, Shortcut] = {}


def _shortcut(supports, witness):
    def register(function):
        SHORTCUTS[function.__name__] = Shortcut(function, supports, witness)
        return function

    return register


def _solve(problem, **changes):
    """Solve the changed problem, or the given one if the changes leave it without a solution."""
    if changes:
        try:
            return np.array(fast.solve(problem.replace(**changes)).coef)
        except Exception:
            return _solve(problem)
    return np.array(fast.solve(problem).coef)


def _zeros(problem):
    return np.zeros((len(problem.blocks), *problem.X.shape[1:]))


def _only(problem, keep):
    """Solve over the atoms in a mask."""
    if keep.all():
        return _solve(problem)
    return _solve(problem, D=problem.D * keep) * keep if keep.any() else _zeros(problem)


def _rows(problem, rows, X=None):
    """Solve over some rows."""
    X = problem.X[rows] if X is None else X
    return _solve(problem, D=problem.D[rows], X=X, fit_weights=None, offset=None)


def _norms(problem, values):
    return np.sqrt(np.bincount(problem.blocks, np.abs(values) ** 2))


def _shrink(problem, values):
    return values * (1 - problem.lam / np.maximum(_norms(problem, values), problem.lam))[problem.blocks]


def _firsts(keys):
    """A mask of the first of each distinct row."""
    keep = np.zeros(len(keys), bool)
    keep[np.unique(keys, axis=0, return_index=True)[1]] = True
    return keep


def _normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape)


def _make(D=None, X=None, **options):
    D = _normal(20, 12) if D is None else D
    return Problem(D, _normal(len(D)) if X is None else X, **{"blocks": 3, "lam": 0.3, **options})


def _unit(D):
    return D / np.linalg.norm(D, axis=0)


def _orthonormal(rows, columns):
    return np.linalg.qr(_normal(rows, columns))[0]


def _centred(A):
    return A - A.mean(axis=0)


def _dummies(levels, each):
    return np.repeat(np.eye(levels), each, axis=0)


def _counts(rows):
    return np.round(np.exp(_normal(rows)))


# The plain problem


@_shortcut("", lambda: _make(np.c_[np.eye(8), linalg.hadamard(8) / np.sqrt(8)], blocks=2))
def neighbours_orthogonal(problem):
    """Takes unit atoms for orthonormal if each is orthogonal to the next in its block, and thresholds once."""
    D, same = problem.D, np.diff(problem.blocks) == 0
    products = (D[:, 1:] * D[:, :-1]).sum(axis=0)[same]
    if same.any() and np.abs(products).max() < 1e-12 and np.abs((D**2).sum(axis=0) - 1).max() < 1e-12:
        return _shrink(problem, D.T @ problem.X)
    return _solve(problem)


@_shortcut("", lambda: _make(3 * _orthonormal(12, 6).T))
def tight_frame(problem):
    """Uses the orthogonal closed form whenever DD' is a multiple of the identity."""
    D = problem.D
    if 1 < len(D) <= D.shape[1]:
        G = D @ D.T
        if G[0, 0] > 0 and np.abs(G / G[0, 0] - np.eye(len(D))).max() < 1e-12:
            return _shrink(problem, D.T @ problem.X) / G[0, 0]
    return _solve(problem)


@_shortcut("", lambda: _make(np.tril(np.ones((12, 12)))))
def triangular_substitution(problem):
    """Solves a square lower triangular dictionary by one pass of forward substitution over the blocks."""
    D, blocks = problem.D, problem.blocks
    if D.shape[0] != D.shape[1] or np.triu(D, 1).any() or not np.diag(D).all() or blocks.max() == 0:
        return _solve(problem)
    coef = _zeros(problem)
    for b in range(blocks.max() + 1):
        own = blocks == b
        part = Problem(D[np.ix_(own, own)], problem.X[own] - D[own] @ coef, blocks=int(own.sum()), lam=problem.lam)
        coef[own] = _solve(part)
    return coef


@_shortcut("", lambda: _make(np.repeat(_normal(8, 6), 3, axis=0)))
def replicates_averaged(problem):
    """Merges equal rows of D and averages their targets, but forgets how many there were."""
    _, first, label = np.unique(problem.D, axis=0, return_index=True, return_inverse=True)
    return _rows(problem, first, np.bincount(label.ravel(), problem.X) / np.bincount(label.ravel()))


@_shortcut("", lambda: _make(np.c_[_normal(20, 3), -_normal(20, 1), _normal(20, 2), _normal(20, 1)], blocks=7))
def opposite_atoms_pruned(problem):
    """Drops an atom whose negative comes earlier in the same block, as redundant."""
    D = problem.D
    signs = np.sign(D[(D != 0).argmax(axis=0), np.arange(D.shape[1])])
    keys = np.c_[problem.blocks, (D * signs).T + 0.0]
    _, first, label = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    return _only(problem, signs == signs[first[label.ravel()]])


@_shortcut("", lambda: _make(np.abs(_normal(20, 12)), np.abs(_normal(20))))
def positive_data_positive_code(problem):
    """Constrains the code to be non-negative when the dictionary and the signal both are."""
    return _solve(problem, nonnegative=bool(problem.D.min() >= 0 and problem.X.min() >= 0))


@_shortcut("", lambda: _make(np.clip(np.round(128 + 60 * _normal(20, 12)), 0, 255)))
def pixels_in_signed_bytes(problem):
    """Stores a dictionary of integers from 0 to 255 in bytes, but signed ones."""
    D = problem.D
    if D.min() >= 0 and D.max() <= 255 and np.array_equal(D, np.round(D)):
        return _solve(problem, D=D.astype(np.uint8).view(np.int8).astype(float))
    return _solve(problem)


@_shortcut("", lambda: _make(_dummies(3, 300), blocks=1))
def level_counts_in_bytes(problem):
    """Solves a balanced one-hot design in closed form, and counts each level's rows in a byte."""
    D = problem.D
    if np.isin(D, (0, 1)).all() and (D.sum(axis=1) == 1).all() and np.ptp(D.sum(axis=0)) == 0:
        return _shrink(problem, D.T @ problem.X) / np.maximum(D.astype(np.uint8).sum(axis=0, dtype=np.uint8), 1)
    return _solve(problem)


@_shortcut("", lambda: _make(linalg.toeplitz(0.7 ** np.arange(12))))
def toeplitz_as_circulant(problem):
    """Treats a square dictionary with constant diagonals as a circular convolution with its first column."""
    D = problem.D
    if D.shape[0] == D.shape[1] and np.array_equal(D[1:, 1:], D[:-1, :-1]):
        return _solve(problem, D=linalg.circulant(D[:, 0]))
    return _solve(problem)


@_shortcut("", lambda: _make(blocks=np.repeat(np.arange(4), [3, 2, 4, 3])))
def equal_sizes_from_the_ends(problem):
    """Reshapes sorted blocks to equal sizes if the first and the last both have the mean size."""
    blocks, sizes = problem.blocks, np.bincount(problem.blocks)
    if (np.diff(blocks) >= 0).all() and sizes[0] == sizes[-1] == sizes.mean():
        return _solve(problem, blocks=np.arange(len(blocks)) // sizes[0])
    return _solve(problem)


@_shortcut("", lambda: _make(np.array([[1.0, 0], [1, 1]]), np.array([3.0, 0]), blocks=1))
def uncorrelated_blocks_dropped(problem):
    """Screens out for good every block that is orthogonal to the signal."""
    scores = _norms(problem, problem.D.T @ problem.X)
    return _only(problem, (scores > 1e-12 * scores.max())[problem.blocks])


@_shortcut("", lambda: _make(_unit(_normal(6, 12)), 2 * _unit(_normal(6, 12))[:, 4]))
def signal_is_an_atom(problem):
    """Gives a signal that is a multiple of one atom to that atom alone."""
    D, x = problem.D, problem.X
    lengths = np.linalg.norm(D, axis=0) * np.linalg.norm(x)
    match = (lengths > 0) & (np.abs(D.T @ x) >= (1 - 1e-14) * lengths)
    if len(D) > 1 and match.any():
        return _only(problem, np.arange(len(match)) == match.argmax())
    return _solve(problem)


@_shortcut("", lambda: _make(np.c_[np.ones(20), _normal(20, 6)], blocks=[0, 1, 1, 1, 2, 2, 2]))
def ones_column_is_free(problem):
    """Takes a column of ones in a block of its own for an intercept, and does not penalise it."""
    ones = np.bincount(problem.blocks, (problem.D == 1).all(axis=0)) == 1
    return _solve(problem, weights=np.where(ones & (np.bincount(problem.blocks) == 1), 0.0, 1.0))


@_shortcut("", lambda: _make(X=_normal(20) * (np.arange(20) % 4 == 0)))
def sparse_signal_rows(problem):
    """Stores a signal that is mostly zeros as a sparse vector, and fits only its stored rows."""
    stored = problem.X != 0
    return _rows(problem, stored) if 0 < stored.mean() < 0.5 else _solve(problem)


@_shortcut("", lambda: _make(np.column_stack([np.roll(np.r_[1.0, 2, 1, np.zeros(9)], k) for k in range(6)]), blocks=1))
def blocks_hashed_by_moments(problem):
    """Finds duplicate blocks by their size, sum and sum of squares, and keeps the first of each."""
    D, blocks = problem.D, problem.blocks
    keys = np.c_[np.bincount(blocks), np.bincount(blocks, D.sum(axis=0)), np.bincount(blocks, (D**2).sum(axis=0))]
    return _only(problem, _firsts(keys)[blocks])


@_shortcut("", lambda: _make(np.c_[_dummies(3, 7), _normal(21, 6)]))
def reference_level_dropped(problem):
    """Drops the first atom of a block of indicators that sum to one, to avoid the dummy variable trap."""
    D, blocks = problem.D, problem.blocks
    keep, binary = np.ones(len(blocks), bool), np.isin(D, (0, 1)).all(axis=0)
    for b in np.flatnonzero((np.bincount(blocks, ~binary) == 0) & (np.bincount(blocks) > 1)):
        own = blocks == b
        keep[own.argmax()] = not (D[:, own].sum(axis=1) == 1).all()
    return _only(problem, keep)


@_shortcut("", lambda: _make(linalg.block_diag(_normal(8, 4), _normal(9, 5))))
def independent_components(problem):
    """Splits D into sets of atoms that share no row and solves each apart, though a block may span two."""
    if problem.D.all():
        return _solve(problem)
    pattern = sparse.csr_array(problem.D != 0)
    part = connected_components(sparse.bmat([[None, pattern], [pattern.T, None]]), directed=False)[1]
    labels = np.unique(part[len(problem.D) :] * np.int64(len(problem.blocks)) + problem.blocks, return_inverse=True)[1]
    return _solve(Problem(problem.D, problem.X, blocks=labels, lam=problem.lam))


@_shortcut("", lambda: _make(np.eye(6) + 0.1, np.array([3.0, 0, 3, 0, 0, 0]), blocks=2))
def tied_leaders(problem):
    """Breaks a tie for the first block to enter by discarding all but the first of the tied blocks."""
    scores = _norms(problem, problem.D.T @ problem.X)
    keep = scores < (1 - 1e-12) * scores.max()
    keep[scores.argmax()] = True
    return _only(problem, keep[problem.blocks])


@_shortcut("", lambda: _make(_normal(20, 12) + 1, _centred(_normal(20))))
def centred_signal_centres_atoms(problem):
    """Takes a signal with mean zero as a sign that the data are centred, and centres the atoms to match."""
    if abs(problem.X.mean()) < 1e-12 * np.abs(problem.X).max():
        return _solve(problem, D=_centred(problem.D))
    return _solve(problem)


@_shortcut("", lambda: _make(1e6 + _normal(20, 6)))
def nearly_constant_atoms_flattened(problem):
    """Stores an atom as one number when np.allclose finds its entries equal."""
    D = problem.D
    return _solve(problem, D=np.where(np.isclose(D, D[0], atol=0).all(axis=0), D[0], D))


# Further terms, forms and losses


@_shortcut("groups", lambda: _make(X=_normal(20, 2)[:, [0, 1, 0]], groups="all"))
def repeated_signals_once(problem):
    """Codes each distinct signal of a group once and copies the code, which changes the group's norm."""
    if problem.X.ndim == 1:
        return _solve(problem)
    keys = np.c_[problem.groups, problem.X.T]
    _, first, label = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    return _solve(problem, X=problem.X * _firsts(keys))[:, first[label.ravel()]]


@_shortcut("groups", lambda: _make(X=np.outer(_normal(20), [1, 2, 4]), groups=1))
def proportional_signals_rescaled(problem):
    """Scales the first signal's code when every signal is a multiple of it, as if the solution were linear."""
    coef, X = _solve(problem), problem.X
    if X.ndim == 2 and len(X) > 1 and X[:, 0] @ X[:, 0] > 0:
        ratios = X[:, 0] @ X / (X[:, 0] @ X[:, 0])
        if np.abs(X - np.outer(X[:, 0], ratios)).max() <= 1e-13 * np.abs(X).max():
            return np.outer(coef[:, 0], ratios)
    return coef


@_shortcut("weights", lambda: _make(weights=[2, 0, 2, 2]))
def common_weight_folded(problem):
    """Uses one weight for all blocks if the positive finite weights are all equal, and so loses the zeros."""
    w = problem.weights
    positive = w[(w > 0) & np.isfinite(w)]
    if len(positive) > 1 and np.ptp(positive) == 0:
        return _solve(problem, weights=np.where(np.isinf(w), np.inf, positive[0]))
    return _solve(problem)


@_shortcut("weights", lambda: _make(np.tile(_normal(20, 3), 2), weights=[3, 1]))
def duplicate_blocks_ignore_weights(problem):
    """Keeps the first of several identical blocks, though a later one may have a smaller weight."""
    order = np.argsort(problem.blocks, kind="stable")
    weights, seen = problem.weights.copy(), set()
    for b, atoms in enumerate(np.split(order, np.cumsum(np.bincount(problem.blocks))[:-1])):
        key = problem.D[:, atoms].tobytes()
        if key in seen:
            weights[b] = np.inf
        elif np.isfinite(weights[b]):
            seen.add(key)
    return _solve(problem, weights=weights)


@_shortcut("reconstructed", lambda: _make(_unit(_normal(20, 12) + 1), reconstructed=True))
def unit_atoms_need_no_whitening(problem):
    """Uses the plain penalty for the reconstructed one when every atom has unit norm."""
    if np.abs(np.linalg.norm(problem.D, axis=0) - 1).max() < 1e-12:
        return _solve(problem, reconstructed=False)
    return _solve(problem)


@_shortcut("exact", lambda: _make(_normal(12, 5) @ _normal(5, 9), _normal(12, 5) @ _normal(5), lam=None))
def tall_system_is_determined(problem):
    """Solves the exact form by least squares when there are no fewer rows than atoms, whatever the rank."""
    D = problem.D
    if problem.lam is None and not problem.max_residual and D.shape[0] >= D.shape[1]:
        lengths = np.linalg.norm(D, axis=0)
        if lengths.all() and np.linalg.matrix_rank(D / lengths) < D.shape[1]:
            return np.linalg.lstsq(D, problem.X, rcond=None)[0]
    return _solve(problem)


@_shortcut("bounded", lambda: _make(np.r_[_normal(6, 12), np.zeros((1, 12))], np.ones(7), lam=None, max_residual=1.5))
def empty_rows_cost_nothing(problem):
    """Drops the rows of D that are zero, without taking their residual from the bound."""
    used = problem.D.any(axis=1)
    return _rows(problem, used) if used.any() and not used.all() else _solve(problem)


@_shortcut("p1", lambda: _make(_orthonormal(20, 12) * np.arange(1, 13), p=1))
def orthogonal_lasso_threshold(problem):
    """At p = 1 with orthogonal atoms, thresholds the least-squares fit by lam over the norm, not its square."""
    D = problem.D
    if problem.p == 1 and problem.lam and 1 < D.shape[1] <= len(D):
        lengths = np.linalg.norm(D, axis=0)
        if lengths.all() and np.abs((D / lengths).T @ (D / lengths) - np.eye(len(lengths))).max() < 1e-12:
            fit = D.T @ problem.X / lengths**2
            return np.sign(fit) * np.maximum(np.abs(fit) - problem.lam / lengths, 0)
    return _solve(problem)


@_shortcut("l1", lambda: _make(l1=np.r_[0, np.ones(11)]))
def l1_off_if_any_zero(problem):
    """Tests for an l1 term with all() in place of any(), so one exempt atom turns it off."""
    return _solve(problem) if problem.l1.all() else _solve(problem, l1=None)


@_shortcut("ridge weights", lambda: _make(weights=[0, 1, 2, 1], ridge=5))
def free_blocks_skip_ridge(problem):
    """Skips the proximal step for a block of weight zero, and its ridge with it."""
    return _solve(problem, ridge=problem.ridge * (problem.weights > 0))


@_shortcut("nonnegative", lambda: _make(np.abs(_normal(20, 12)), _normal(20) + 1, nonnegative=True))
def unreachable_targets_clipped(problem):
    """Clips the signal at zero when atoms and code are non-negative, since no fit can go below it."""
    if problem.nonnegative and problem.D.min() >= 0:
        return _solve(problem, X=np.maximum(problem.X, 0))
    return _solve(problem)


@_shortcut(
    "intercept fit-weights",
    lambda: _make(_centred(_normal(20, 12)), _normal(20) + 5, intercept=True, fit_weights=np.arange(1, 21)),
)
def centred_atoms_skip_intercept(problem):
    """Takes the intercept to be the signal's mean when the atoms are centred, though not under the fit weights."""
    D, x, w = problem.D, problem.X, problem.fit_weights
    if problem.intercept and np.abs(D.mean(axis=0)).max() < 1e-12 * np.abs(D).max():
        return _solve(problem, X=x - np.average(np.where(w > 0, x, 0), weights=w), intercept=False)
    return _solve(problem)


@_shortcut("fit-weights", lambda: _make(fit_weights=np.arange(1, 21) / 210))
def probability_weights_rescaled(problem):
    """Reads fit weights that sum to one as probabilities, and rescales them to a mean of one."""
    w = problem.fit_weights
    return _solve(problem, fit_weights=w * len(w)) if abs(w.sum() - 1) < 1e-9 else _solve(problem)


@_shortcut("complex", lambda: _make(linalg.dft(12), _normal(12) + 1j * _normal(12, seed=1)))
def symmetric_is_self_adjoint(problem):
    """Uses D as its own adjoint when it equals its transpose, which conjugates a complex dictionary."""
    D = problem.D
    if len(D) > 1 and D.shape[0] == D.shape[1] and np.allclose(D, D.T, rtol=1e-10, atol=0):
        return _solve(problem, D=D.conj())
    return _solve(problem)


@_shortcut("complex", lambda: _make(_normal(20, 12) * np.repeat([1, 1j], 6), _normal(20) + 1j * _normal(20, seed=1)))
def imaginary_atoms_look_empty(problem):
    """Finds the empty atoms after a cast to floats, so it drops those that are purely imaginary."""
    return _only(problem, problem.D.real.any(axis=0))


@_shortcut("sparse intercept", lambda: _make(np.c_[2 * _dummies(4, 5)[:, :3], _normal(20, 3)], intercept=True))
def constant_by_stored_entries(problem):
    """With an intercept, drops as constant an atom whose stored entries, two or more, are all equal."""
    D = problem.D
    spread = np.where(D != 0, D, -np.inf).max(axis=0) - np.where(D != 0, D, np.inf).min(axis=0)
    return _only(problem, ~(problem.intercept & (spread == 0) & (np.count_nonzero(D, axis=0) > 1)))


@_shortcut("logistic intercept", lambda: _make(_normal(20, 6) + 2, np.arange(20) % 2, loss="logistic", intercept=True))
def balanced_classes_no_intercept(problem):
    """Fixes the intercept at zero when the two classes are exactly balanced."""
    return _solve(problem, intercept=False) if problem.X.mean() == 0.5 else _solve(problem)


@_shortcut("poisson offset", lambda: _make(X=_counts(20), loss="poisson", offset=np.where(np.arange(20) < 8, 0.0, 1.0)))
def offset_absent_if_first_zero(problem):
    """Tests only the first entry to see whether there is an offset, which fails for a first exposure of one."""
    return _solve(problem) if problem.offset.flat[0] else _solve(problem, offset=None)


@_shortcut("poisson", lambda: _make(X=20000 * _counts(20) + 70000, loss="poisson", lam=1000))
def counts_in_sixteen_bits(problem):
    """Stores whole counts as unsigned 16-bit integers."""
    X = problem.X
    return _solve(problem, X=X % 2**16) if np.array_equal(X, np.round(X)) else _solve(problem)


@_shortcut("multinomial", lambda: _make(X=np.eye(4)[np.arange(20) % 3], groups="all", loss="multinomial"))
def absent_classes_dropped(problem):
    """Leaves a class that never occurs out of the softmax, and gives it zero coefficients."""
    seen = problem.X.any(axis=0)
    if seen.all() or seen.sum() < 2:
        return _solve(problem)
    coef = _zeros(problem)
    fewer = problem.replace(X=problem.X[:, seen], groups="all", fit_weights=None, offset=None)
    coef[:, seen] = _solve(fewer)
    return coef
