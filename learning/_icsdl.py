"""ICS-DL (§1.3): alternate between coding the groups and updating the atoms, to lower

    ½‖X − DC‖² + λΩ(C) + γ Σ_r ‖d_r‖ + (β/2) Σ_blocks Σ_(i<j) (d_iᵀd_j)²

Atoms and signals are columns, and blocks are consecutive and of one size. With no γ, atoms have unit norm.
"""

import numpy as np

from bgsc import ConvergenceError, Problem, fast
from bgsc._fields import PLAIN, require_known
from bgsc._system._progress import progress
from bgsc.fast._threads import unless_configured

CODING_TOL = 1e-3  # The dictionary is about to change, so better codes would be wasted.
WARM_UP_ITERATIONS = 20  # run before the first counted iteration
WARM_UP_LAM = 0.35  # their λ, as a fraction of the median ‖X‖ of a group
SIGNALS_PER_ATOM = 2  # a new block is fitted to this many, if its group has too few
VANISHED_NORM = 1e-40  # what is left of a vanishing atom would be too small for a problem to hold
COHERENCE_ROUNDING = 1e-14  # relative: a new block that is only so much more coherent than the old counts as no worse


class Learner:
    """`problem` holds the dictionary and the λ of the last iteration, and C its codes."""

    def __init__(self, problem: Problem, beta: float, gamma: float | None, n_jobs: int | None) -> None:
        require_known(problem, PLAIN, "ICS-DL", "Its atom update is for real data and the plain fit.")
        self.problem = problem
        self.beta = beta
        self.gamma = gamma
        self.n_jobs = unless_configured(n_jobs)
        self.n_blocks = len(problem.weights)
        self.C = np.zeros((problem.D.shape[1], problem.X.shape[1]))

    def iterate(self, lam: float, rng: np.random.RandomState) -> dict[str, float]:
        """One pass over the codes and one over the atoms. Returns its record."""
        self.problem = self.problem.replace(lam=lam)
        self._code()
        D = self._updated_atoms()
        reseeded = self._reseed(D, rng) if self.gamma is None else 0  # With γ, an unused block is meant to vanish.
        self.problem = self.problem.replace(D=D)
        objective = self._costs(self.C).sum() + self._dictionary_cost(D)
        return {
            "lam": lam,
            "objective": float(objective),
            "coherence": _coherence(D, self.n_blocks),
            "reseeded": reseeded,
        }

    def _dictionary_cost(self, D: np.ndarray) -> float:
        """The terms in β and γ."""
        stack = _stack(D, self.n_blocks)
        inner_products = np.triu(stack.mT @ stack, 1)
        return self.beta / 2 * np.sum(inner_products**2) + (self.gamma or 0) * np.linalg.norm(D, axis=0).sum()

    def _costs(self, C: np.ndarray) -> np.ndarray:
        """Each group's ½‖X − DC‖² + λΩ(C)."""
        problem = self.problem
        stack = _stack(problem.D, self.n_blocks)
        blocks = C.reshape(self.n_blocks, -1, C.shape[1])
        squares = np.einsum("bks,bks->bs", blocks, stack.mT @ stack @ blocks if problem.reconstructed else blocks)
        penalty = sum(np.sqrt(np.bincount(problem.groups, row).clip(0)) for row in squares)
        fit = np.bincount(problem.groups, np.sum((problem.X - problem.D @ C) ** 2, axis=0)) / 2
        return fit + (problem.lam or 0) * penalty

    def _code(self) -> None:
        """A group keeps its old codes unless the new ones are better, so the objective cannot rise by the tolerance."""
        try:
            new = fast.solve(self.problem, tol=CODING_TOL, init=self.C, n_jobs=self.n_jobs).coef
        except ConvergenceError as error:
            new = error.solution.coef
        self.C = np.where((self._costs(new) <= self._costs(self.C))[self.problem.groups], new, self.C)

    def _updated_atoms(self) -> np.ndarray:
        """Each atom in turn, by Eq. 11 or 12."""
        D = self.problem.D.copy()
        CCt = self.C @ self.C.T
        CXt = self.C @ self.problem.X.T
        for block in np.arange(D.shape[1]).reshape(self.n_blocks, -1):
            for r in block:
                t = CCt[r, r]
                if t > 0:
                    nu = CXt[r] - D @ CCt[r] + t * D[:, r]
                    others = D[:, block[block != r]]
                    D[:, r] = fast.atom_update(nu, t, others, beta=self.beta, gamma=self.gamma)
                elif self.gamma:
                    D[:, r] = 0
        if self.gamma:
            D[:, np.linalg.norm(D, axis=0) < VANISHED_NORM] = 0
        return D

    def _reseed(self, D: np.ndarray, rng: np.random.RandomState) -> int:
        """Refit each unused block to a group with a large objective. Its codes are zero, so the total cannot rise."""
        unused = np.flatnonzero(~self.C.reshape(self.n_blocks, -1).any(axis=1))
        if not unused.size:
            return 0
        stack = _stack(D, self.n_blocks)
        costliest = np.argsort(-self._costs(self.C))
        count = 0
        for b, group in zip(unused, costliest, strict=False):
            block = _fitted_block(self.problem.X, self.problem.groups == group, stack.shape[2], rng)
            if np.sum((block.T @ block) ** 2) <= np.sum((stack[b].T @ stack[b]) ** 2) * (1 + COHERENCE_ROUNDING):
                stack[b] = block
                count += 1
        return count


def first_dictionary(
    X: np.ndarray, groups: np.ndarray, n_blocks: int, size: int, rng: np.random.RandomState, n_jobs: int | None
) -> np.ndarray:
    """Seed the blocks, and run some iterations at a large λ. At a small λ, mixed blocks separate slowly."""
    problem = Problem(_seeded(X, groups, n_blocks, size, rng), X, blocks=size, groups=groups)
    lengths = np.sqrt(np.bincount(groups, np.sum(X**2, axis=0)))
    learner = Learner(problem, np.sum(X**2) / n_blocks, None, n_jobs)  # This β keeps each block near orthonormal.
    with progress(WARM_UP_ITERATIONS, "iteration", "warm-up") as advance:
        for _ in range(WARM_UP_ITERATIONS if lengths.any() else 0):
            learner.iterate(WARM_UP_LAM * np.median(lengths[lengths > 0]), rng)
            advance(1)
    return learner.problem.D


def _seeded(X: np.ndarray, groups: np.ndarray, n_blocks: int, size: int, rng: np.random.RandomState) -> np.ndarray:
    """As in k-means++, each block is fitted to a group that is drawn by how badly the blocks so far fit it."""
    squares = np.sum(X**2, axis=0)
    blocks = []
    misfit = np.bincount(groups, squares)
    for _ in range(n_blocks):
        odds = (misfit / misfit.max()) ** 4 if misfit.max() > 0 else np.ones(len(misfit))
        group = rng.choice(len(odds), p=odds / odds.sum())
        blocks.append(_fitted_block(X, groups == group, size, rng))
        explained = np.sum((blocks[-1].T @ X) ** 2, axis=0)
        misfit = np.minimum(misfit, np.bincount(groups, squares - explained)).clip(0)
    return np.hstack(blocks)


def _fitted_block(X: np.ndarray, chosen: np.ndarray, size: int, rng: np.random.RandomState) -> np.ndarray:
    """Unit atoms, orthogonal if they can be, that fit the chosen signals and, if those are few, their neighbours."""
    signals = X[:, chosen]
    if signals.shape[1] < size:
        nearness = np.linalg.norm(signals.T @ X, axis=0) / np.maximum(np.linalg.norm(X, axis=0), 1e-300)
        signals = X[:, np.argsort(-nearness, kind="stable")[: SIGNALS_PER_ATOM * size]]
    leading = np.linalg.svd(signals, full_matrices=False)[0][:, :size]
    basis = np.linalg.qr(np.hstack([leading, rng.normal(size=(len(X), size))])[:, :size])[0]
    rotation = np.linalg.qr(rng.normal(size=(size, basis.shape[1])))[0]
    block = basis @ rotation.T
    return block / np.linalg.norm(block, axis=0)


def _stack(D: np.ndarray, n_blocks: int) -> np.ndarray:
    """A view of D as blocks × rows × atoms."""
    return D.reshape(len(D), n_blocks, -1).swapaxes(0, 1)


def _coherence(D: np.ndarray, n_blocks: int) -> float:
    """The largest cosine between two atoms of one block."""
    stack = _stack(D / np.maximum(np.linalg.norm(D, axis=0), 1e-300), n_blocks)
    return float(np.abs(np.triu(stack.mT @ stack, 1)).max())
