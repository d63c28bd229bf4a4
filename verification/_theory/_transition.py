"""The phase transition: how often planted blocks are recovered, against their number and the size of the group."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bgsc import InputError, Problem, fast
from bgsc._arguments import _inputs
from bgsc._arguments._partition import members
from bgsc._system._progress import progress
from bgsc.verification._certificates._arithmetic._norms import Groups
from bgsc.verification._theory._guarantee import guarantee

MAX_RECOVERY_ERROR = 1e-4  # relative, in the D_bC_b, where it can be the square root of the solver's gap
CONFIDENCE = 0.95


@dataclass(frozen=True, eq=False, kw_only=True)
class PhaseTransition:
    """The result of `phase_transition`: how often the exact form at p = 2 recovered the planted blocks.

    Attributes:
        ks: The numbers of planted blocks.
        group_sizes: The numbers of signals in a group.
        rates: The share of trials in which every D_bC_b was recovered, group sizes × ks.
        guaranteed: The largest k that `guarantee` allows. At p = 2 it is the same for every group size.
        trials: The number of independent trials behind each rate.
    """

    ks: np.ndarray
    group_sizes: np.ndarray
    rates: np.ndarray
    guaranteed: int
    trials: int | None = None

    def error_bars(self) -> np.ndarray:
        """The distances from each rate down and up to the ends of its 95% Wilson interval: group sizes × 2 × ks.

        `error_bars()[i]` is the `yerr` of `rates[i]` for Matplotlib. Unlike a standard error, it is not 0 at a rate of
        0 or 1.
        """
        from scipy.stats import binomtest  # slow to import, and needed only here

        trials = _inputs.count("trials", self.trials)
        bars = np.empty((len(self.group_sizes), 2, len(self.ks)))
        for (i, j), rate in np.ndenumerate(self.rates):
            low, high = binomtest(round(rate * trials), trials).proportion_ci(CONFIDENCE, method="wilson")
            bars[i, :, j] = rate - low, high - rate
        return bars


def phase_transition(
    D: Any,
    blocks: ArrayLike,
    *,
    ks: Iterable[int],
    group_sizes: Iterable[int] = (1,),
    reconstructed: bool = False,
    trials: int = 20,
    seed: int = 0,
) -> PhaseTransition:
    """Measure how often the exact form at p = 2 recovers a signal that is built from k random blocks.

    Each trial puts Gaussian coefficients C on k random blocks, and solves for X = DC. It succeeds if the error in every
    part D_bC_b is at most 1e-4 of the largest part. The coefficients are complex if D is.

    Args:
        D: The dictionary, rows × atoms.
        blocks: A block size, or one label for each atom.
        ks: The numbers of active blocks to try.
        group_sizes: The numbers of signals in a group to try.
        reconstructed: Whether the penalty is on D_bC_b, and not on C_b.
        trials: The number of trials for each k and group size.
        seed: The seed of the random blocks and coefficients.

    Returns:
        A `PhaseTransition`, whose `rates` are group sizes × ks.
    """
    base = Problem(D, np.zeros(np.shape(D)[:1]), blocks=blocks, reconstructed=reconstructed)
    ks = [_inputs.count("ks", k) for k in ks]
    sizes = [_inputs.count("group_sizes", s) for s in group_sizes]
    if max(ks, default=0) > len(base.weights):
        raise InputError(f"ks goes up to {max(ks)}, but there are only {len(base.weights)} blocks.")
    trials = _inputs.count("trials", trials)
    rng = np.random.default_rng(_inputs.count("seed", seed, least=0))
    rates = np.empty((len(sizes), len(ks)))
    with progress(rates.size, "cell") as advance:
        for i, j in np.ndindex(rates.shape):
            problem, planted = plant(base, ks[j], sizes[i], trials, rng)
            errors = recovery_errors(problem, fast.solve(problem).coef, planted)
            rates[i, j] = np.mean(errors <= MAX_RECOVERY_ERROR)
            advance(1)
    bound = guarantee(D, blocks, reconstructed=reconstructed).k
    return PhaseTransition(ks=np.array(ks), group_sizes=np.array(sizes), rates=rates, guaranteed=bound, trials=trials)


def plant(base: Problem, k: int, s: int, n_groups: int, rng: np.random.Generator) -> tuple[Problem, np.ndarray]:
    """Groups of s signals, each built from k blocks that are not excluded, and their coefficients."""
    allowed = np.flatnonzero(np.isfinite(base.weights))
    used = np.column_stack([np.isin(base.blocks, rng.choice(allowed, k, replace=False)) for _ in range(n_groups)])
    values = rng.normal(size=(len(used), n_groups * s))
    if base._is_complex:
        values = values + 1j * rng.normal(size=values.shape)
    C = np.repeat(used, s, axis=1) * values
    return base.replace(X=base.D @ C, groups=s), C


def recovery_errors(problem: Problem, C: np.ndarray, planted: np.ndarray) -> np.ndarray:
    """For each group, the largest error of a D_bC_b, relative to the largest planted one."""
    groups = Groups(problem.groups)

    def largest_part(M: np.ndarray) -> np.ndarray:
        parts = (problem.D[:, atoms] @ M[atoms] for atoms in members(problem.blocks))
        return np.max([groups.estimate(np.abs(part)) for part in parts], axis=0)

    error = largest_part(C - planted)
    size = largest_part(planted)
    return error / np.where(size > 0, size, 1)
