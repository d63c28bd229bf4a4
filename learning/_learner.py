"""ICS-DL as a scikit-learn estimator."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted, check_random_state

from bgsc import InputError, Problem
from bgsc._arguments import _inputs
from bgsc._arguments._partition import members, partition
from bgsc._system._progress import progress
from bgsc.learning._coders import Coder
from bgsc.learning._codes import codes
from bgsc.learning._data import checked_samples, numbers, require_features_alike, require_rows_alike
from bgsc.learning._icsdl import Learner, first_dictionary
from bgsc.learning._solve import TOL


class ICSDictionaryLearning(Coder):
    """Learn a dictionary of blocks, with intra-block coherence suppression (ICS-DL).

    X has samples as rows, and the dictionary D has atoms d_r as rows. `fit` alternates between C and D to reduce

    ½‖X − CD‖² + λΩ(C) + γ Σ_r ‖d_r‖ + (β/2) Σ_blocks Σ_(i<j) (d_i·d_j)²,

    where Ω(C) is the sum of the norms of each group's blocks. At a fixed λ this objective never rises, unless
    `reconstructed=True`, for which the atom update is a heuristic. It is not convex, so the result depends on the seed.

    Args:
        n_blocks: How many blocks to learn.
        block_size: How many atoms each block has.
        lam: λ > 0, or a list with one λ per iteration. After the list ends, its last value is used.
        beta: β ≥ 0, the weight of the penalty on coherence within a block.
        gamma: γ > 0, which shrinks atoms and sets those of little use to zero. By default there is no such term: atoms
            have unit norm, and an unused block is reseeded from one of the groups with the largest objective.
        reconstructed: Whether to penalise each block's fit C_bD_b in place of C_b.
        group_size: The most samples in a group, when `fit` draws the groups from the classes in `y`.
        groups_per_class: How many groups to draw from each class. They may overlap. By default each class is split into
            disjoint groups.
        transform_lam: The λ that `transform` uses, for groups of any size. By default it is the last λ of `fit`.
        max_iter: The most iterations, even if the list in `lam` is longer.
        tol: Stop when an iteration changes the objective by less than this fraction, once the list in `lam` has ended.
        dict_init: The starting dictionary, atoms × features. By default each block is fitted to a random group, and
            then refined by some iterations at a large λ.
        callback: A function that is called with the estimator after each iteration.
        n_jobs: How many joblib workers share the groups of samples. −1 means the number set by
            `joblib.parallel_config`, or else one per core.
        random_state: The seed for drawing the groups and the starting blocks.

    Attributes:
        components_: The dictionary, atoms × features. Each block is `block_size` consecutive rows.
        history_: One dict per iteration, with the keys "lam", "objective" (after the iteration), "coherence" (the
            largest cosine between two atoms of one block) and "reseeded" (how many blocks were).
        n_iter_: How many iterations were run.
    """

    def __init__(
        self,
        *,
        n_blocks: int = 10,
        block_size: int = 5,
        lam: float | ArrayLike = 0.1,
        beta: float = 1.0,
        gamma: float | None = None,
        reconstructed: bool = False,
        group_size: int = 50,
        groups_per_class: int | None = None,
        transform_lam: float | None = None,
        max_iter: int = 50,
        tol: float = 1e-5,
        dict_init: ArrayLike | None = None,
        callback: Callable[[Any], object] | None = None,
        n_jobs: int | None = -1,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_blocks = n_blocks
        self.block_size = block_size
        self.lam = lam
        self.beta = beta
        self.gamma = gamma
        self.reconstructed = reconstructed
        self.group_size = group_size
        self.groups_per_class = groups_per_class
        self.transform_lam = transform_lam
        self.max_iter = max_iter
        self.tol = tol
        self.dict_init = dict_init
        self.callback = callback
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike | None = None, signal_groups: ArrayLike | None = None) -> Self:
        """Learn the dictionary from X, samples × features. Returns self.

        `signal_groups` says which samples are coded jointly: one label per sample, or a group size. Without it, groups
        are drawn at random within each class of `y`. Without either, each sample is coded alone.
        """
        lams = [_inputs.amount("lam", lam) for lam in np.atleast_1d(_inputs.real_array("lam", self.lam))]
        beta = _inputs.amount("beta", self.beta, zero=True)
        tol = _inputs.amount("tol", self.tol, zero=True)
        gamma = None if self.gamma is None else _inputs.amount("gamma", self.gamma)
        max_iter = _inputs.count("max_iter", self.max_iter)
        if self.transform_lam is not None:
            _inputs.amount("transform_lam", self.transform_lam)
        rng = check_random_state(self.random_state)

        require_rows_alike(X, y=y, signal_groups=signal_groups)
        require_features_alike(X, dict_init=self.dict_init)
        signals, groups = self._grouped(checked_samples(self, X, reset=True, dtype=np.float64), y, signal_groups, rng)
        D = self._start(signals, groups, rng)
        self._penalty: dict[str, Any] = {"blocks": self.block_size, "reconstructed": self.reconstructed}
        learner = Learner(Problem(D, signals, groups=groups, **self._penalty), beta, gamma, self.n_jobs)
        self.history_: list[dict[str, float]] = []
        with progress(max_iter, "iteration") as advance:
            for iteration in range(max_iter):
                lam = lams[min(iteration, len(lams) - 1)]
                self.history_.append(learner.iterate(lam, rng))
                self.components_ = learner.problem.D.T.copy()
                self.n_iter_ = iteration + 1
                if self.callback:
                    self.callback(self)
                advance(1)
                if iteration >= len(lams) and self._has_converged(tol):
                    break
        if signals.any() and not (learner.C.any() and self.components_.any()):
            warnings.warn("Every code is zero, so nothing was learned. Lower lam, or gamma.", stacklevel=2)
        return self

    def transform(self, X: ArrayLike, *, groups: ArrayLike | None = None) -> np.ndarray:
        """Return the codes, samples × atoms, of X, samples × features.

        `groups` says which samples are coded jointly and share their blocks: one label per sample, a group size, or
        "all". By default each sample is coded alone.
        """
        check_is_fitted(self)
        lam = self.history_[-1]["lam"] if self.transform_lam is None else self.transform_lam
        require_rows_alike(X, groups=groups)
        samples = checked_samples(self, X, reset=False)
        C = codes(self.components_, samples, groups, lam=lam, tol=TOL, n_jobs=self.n_jobs, **self._penalty)
        if samples.any() and not C.any():
            message = "Every code is zero. A single sample needs a smaller λ than a group: set transform_lam lower."
            warnings.warn(message, stacklevel=2)
        return C

    def _has_converged(self, tol: float) -> bool:
        before, now = self.history_[-2:]
        has_new_blocks = now["reseeded"] > before["reseeded"]
        return abs(before["objective"] - now["objective"]) < tol * before["objective"] and not has_new_blocks

    def _grouped(
        self, X: np.ndarray, y: Any, signal_groups: Any, rng: np.random.RandomState
    ) -> tuple[np.ndarray, np.ndarray]:
        """The signals, as columns, and their groups."""
        if signal_groups is not None or y is None:
            return X.T, partition("signal_groups", 1 if signal_groups is None else signal_groups, len(X), "sample")
        size = _inputs.count("group_size", self.group_size)
        y = np.atleast_1d(np.asarray(y))
        classes = np.unique(y, axis=0, return_inverse=True)[1] if y.size > len(y) == len(X) else y  # several targets
        drawn = []
        for samples in members(partition("y", classes, len(X), "sample")):
            if self.groups_per_class is None:
                drawn += np.array_split(rng.permutation(samples), -(-len(samples) // size))
            else:
                count = _inputs.count("groups_per_class", self.groups_per_class)
                drawn += [rng.permutation(samples)[:size] for _ in range(count)]
        return X[np.concatenate(drawn)].T, np.repeat(np.arange(len(drawn)), [len(group) for group in drawn])

    def _start(self, signals: np.ndarray, groups: np.ndarray, rng: np.random.RandomState) -> np.ndarray:
        n_blocks = _inputs.count("n_blocks", self.n_blocks)
        size = _inputs.count("block_size", self.block_size)
        if self.dict_init is None:
            return first_dictionary(signals, groups, n_blocks, size, rng, self.n_jobs)
        D = numbers("dict_init", self.dict_init, dtype=np.float64).T
        if D.shape != (len(signals), n_blocks * size):
            raise InputError(
                f"The starting dictionary has {D.shape[1]} atoms of length {len(D)}, "
                f"but needs {n_blocks} × {size} atoms of length {len(signals)}."
            )
        if self.gamma is not None:
            return D
        D = np.where(D.any(axis=0), D, rng.normal(size=D.shape))
        return D / np.linalg.norm(D, axis=0)
