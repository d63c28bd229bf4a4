"""The exact reductions. Each restates a problem without one of its further terms, and has a way back.

Complex data become real, an intercept becomes an unpenalised atom or is centred away, and weights by row scale the
rows. What is left is either plain, or is for `_further/`.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from bgsc._fields import further
from bgsc._partition import members_by_size
from bgsc._problem import Problem
from bgsc._solution import Solution
from bgsc.fast._presolve._restate import restated

MAX_COMPLEX_GRAM_ATOMS = 2000  # With more, or with fewer signals than atoms, the plain route has more to offer.


class Reduction:
    """From the user's problem to a real one with no intercept, and back.

    Attributes:
        problem: The reduced problem. Its weights are by row if they can be. It is the user's if that is plain.
        parts: How many of its rows and atoms stand for one of the user's.
        parts_are_signals: Whether it has two signals for each complex one instead, which a real D allows.
        n_constant: How many atoms at its end stand for the intercept. C ≥ 0 does not bind them.
        is_plain: Whether no further term is left.
    """

    def __init__(self, user: Problem) -> None:
        self.user = user
        self.parts = 2 if user._is_complex else 1
        self.parts_are_signals = False
        self.n_constant = 0
        self.is_plain = True
        self.problem = user
        self.means: tuple[np.ndarray, np.ndarray] | None = None
        self.row_weights: np.ndarray | None = None
        if terms := further(user):
            self._reduce(set(terms))

    def _reduce(self, terms: set[str]) -> None:
        user = self.user
        W = user.fit_weights.reshape(len(user.X), -1)
        by_row = bool((W[:, :1] == W).all())
        X = np.where(W > 0, user.X.reshape(len(W), -1), 0)
        problem = restated(user, X=X, fit_weights=W[:, 0] if by_row else W, intercept=False)

        # At p = 1 a complex entry is a block of two at p = 2, which would tie the signals of a group together.
        ties_signals = self.parts == 2 and user.p == 1 and user.groups.max() + 1 < len(user.groups)
        # The plain kernel would not see that half of a complex Gram matrix repeats the other half.
        wants_complex_gram = (
            np.iscomplexobj(user._D)
            and (user.form, user.p, user.reconstructed) == ("penalised", 2, False)
            and user._D.shape[1] <= min(MAX_COMPLEX_GRAM_ATOMS, len(user.groups))
        )
        is_reducible = by_row and not ties_signals and not {"l1", "ridge", "nonnegative"} & terms
        self.is_plain = is_reducible and not wants_complex_gram
        # Centring is far cheaper than an unpenalised atom, but hides the sizes by which a rank is judged.
        has_no_rank = user.form == "penalised" and user.weights.all() and not user.reconstructed
        if user.intercept and self.is_plain and has_no_rank:
            problem, self.means = _centred(problem)
        elif user.intercept:
            problem = _with_constant_atom(problem)
        self.n_constant = self.parts * (problem._D.shape[1] - user._D.shape[1])
        self.parts_are_signals = self.parts == 2 and self.is_plain and user.p == 2 and np.isrealobj(user._D)
        if self.parts_are_signals:
            problem = restated(problem, X=_real_rows(problem.X.T).T, groups=np.repeat(problem.groups, 2))
            self.n_constant //= 2
        elif self.parts == 2:
            problem = _as_real(problem, pairs_as_blocks=self.is_plain and user.p == 1)
        self.row_weights = problem.fit_weights if self.is_plain else None
        self.problem = _with_scaled_rows(problem) if self.is_plain else problem

    def start(self, C: np.ndarray) -> np.ndarray:
        """The reduced problem's coefficients for the user's."""
        if self.problem is self.user:
            return C
        C = C.reshape(len(C), -1)
        if self.parts == 2:
            C = _real_rows(C.T).T if self.parts_are_signals else _real_rows(C)
        return np.pad(C, ((0, self.n_constant), (0, 0)))

    def restore(self, solution: Solution) -> Solution:
        """The user's solution for the reduced problem's."""
        user = self.user
        if self.problem is user:
            return solution
        m = user._D.shape[1]
        C, Theta = solution.coef, solution.dual
        if self.row_weights is not None and (self.row_weights != 1).any():
            Theta = np.zeros((len(self.row_weights), C.shape[1]))
            Theta[self.row_weights > 0] = solution.dual
            Theta *= np.sqrt(self.row_weights)[:, None]
        if self.parts_are_signals:
            C, Theta = _complex_rows(C.T).T, _complex_rows(Theta.T).T
        elif self.parts == 2:
            C, Theta = _complex_rows(C), _complex_rows(Theta)
        intercept: Any = 0.0
        if user.intercept:
            intercept = C[m] if self.means is None else self.means[1] - self.means[0] @ C
            intercept = intercept.reshape(user.X.shape[1:])[()]
        active = solution.active_blocks
        if self.problem.p != user.p:
            active = _by_block(active[:m], user.blocks)
        coef = C[:m].reshape(m, *user.X.shape[1:])
        dual = Theta.reshape(user.X.shape)
        return replace(
            solution,
            coef=coef,
            dual=dual,
            intercept=intercept,
            active_blocks=active[: len(user.weights)],
            block_labels=user.block_labels,
        )


def _centred(problem: Problem) -> tuple[Problem, tuple[np.ndarray, np.ndarray]]:
    """Also returns the weighted means of the atoms and of the signals."""
    D, atom_means = _less_mean(problem._D, problem.fit_weights)
    X, signal_means = _less_mean(problem.X, problem.fit_weights)
    return restated(problem, D=D, X=X), (atom_means, signal_means)


def _less_mean(columns: np.ndarray, W: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One entry is taken off first, so that a large offset costs no digits and a constant leaves exactly zero."""
    offset = columns[W.argmax()]
    shifted = columns - offset
    mean = W @ shifted / W.sum()
    shifted -= mean
    return shifted, offset + mean


def _with_constant_atom(problem: Problem) -> Problem:
    return restated(
        problem,
        D=np.column_stack([problem.D, np.ones(len(problem.D))]),
        blocks=np.append(problem.blocks, len(problem.weights)),
        **{name: np.append(getattr(problem, name), 0.0) for name in ("weights", "l1", "ridge")},
    )


def _as_real(problem: Problem, pairs_as_blocks: bool) -> Problem:
    """Each row and atom becomes two, and each entry a + ib of D becomes [[a, −b], [b, a]]."""
    n, m = problem._D.shape
    if pairs_as_blocks:
        problem = restated(problem, p=2.0, blocks=np.arange(m), weights=problem.weights[problem.blocks])
    return restated(
        problem,
        D=np.stack([_real_rows(problem.D), _real_rows(1j * problem.D)], axis=2).reshape(2 * n, 2 * m),
        X=_real_rows(problem.X),
        **{name: np.repeat(getattr(problem, name), 2, axis=0) for name in ("blocks", "l1", "fit_weights")},
    )


def _with_scaled_rows(problem: Problem) -> Problem:
    if (problem.fit_weights == 1).all():
        return problem
    rows = problem.fit_weights > 0
    roots = np.sqrt(problem.fit_weights[rows, None])
    return restated(problem, D=roots * problem.D[rows], X=roots * problem.X[rows], fit_weights=np.ones(len(roots)))


def _real_rows(columns: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(columns.T, dtype=complex).view(float).T


def _complex_rows(columns: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(columns.T).view(complex).T


def _by_block(active_atoms: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    active = np.empty((blocks.max() + 1, active_atoms.shape[1]), dtype=bool)
    for labels, atoms in members_by_size(blocks):
        active[labels] = active_atoms[atoms].any(axis=1)
    return active
