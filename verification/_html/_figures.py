"""The report's figures. They use Matplotlib's objects, never pyplot, so they need no display."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.linalg import hadamard

from bgsc import ConvergenceError, Problem, fast, reference
from bgsc._problem import take
from bgsc.verification._selfcheck._digits import digit_problem
from bgsc.verification._theory._coherence import coherence
from bgsc.verification._theory._transition import phase_transition

TRIALS = 10
MAX_ITERATIONS = 200
LAST_GAP = 1e-8  # relative: the fast solver's default, at which it stops
REFERENCE_GAP = 1e-10  # relative: a smaller error cannot be measured against the reference, and is not drawn


class FigureRow(NamedTuple):
    """Panels that belong side by side. Each is a figure of its own, so that on a narrow screen they can stack."""

    title: str
    caption: str
    panels: list[Figure]


def figure_rows(seed: int) -> Iterator[FigureRow]:
    rng = np.random.default_rng(seed)
    problem = Problem(rng.normal(size=(6, 8)), np.zeros((6, 3)), blocks=2, groups="all")
    lift = reference.lift(problem)
    yield FigureRow(
        "The lift",
        "A dictionary of four blocks, and its lift for three signals. Each atom appears once for each signal, in that "
        "signal's rows. Lines divide the blocks.",
        [_dictionary("D", problem.D), _dictionary("D′", lift.D.toarray())],
    )
    direct = coherence(problem.D, problem.blocks).pairwise
    lifted = coherence(lift.D, lift.blocks).pairwise
    yield FigureRow(
        "Subspace coherences",
        f"Measured on each of the two matrices above. They differ by at most {np.abs(direct - lifted).max():.0e}.",
        [_coherences("μ of D", direct), _coherences("μ of D′", lifted)],
    )
    digits = take(digit_problem(seed), signals=np.arange(4))
    yield FigureRow(
        "Convergence",
        "The fast solver on one group of handwritten digits. The duality gap is computed without knowing the optimum, "
        "and is always above the true error, which is measured against the reference.",
        [_convergence(digits.replace(reconstructed=flag)) for flag in (False, True)],
    )
    skew = np.kron(np.eye(64), [[1, 0.6], [0, 0.8]])
    yield FigureRow(
        "The phase transition",
        f"The share of {TRIALS} trials in which the exact form recovers k planted blocks, for 64 rows and 64 blocks "
        "that span pairs of columns of [I, Hadamard/8]. The two atoms of a block are 53° apart, which matters to P "
        "and not to P′. The bars are 95% Wilson intervals, set a little apart so that each shows. The shaded region is "
        "guaranteed by coherence.",
        [_transition(np.hstack([np.eye(64), hadamard(64) / 8]) @ skew, flag, seed) for flag in (False, True)],
    )


def _axes(title: str, xlabel: str, ylabel: str) -> Any:
    return Figure(figsize=(4.2, 3.3), layout="constrained").add_subplot(title=title, xlabel=xlabel, ylabel=ylabel)


def _dictionary(title: str, D: np.ndarray) -> Figure:
    n, m = D.shape
    axes = _axes(title, "atom", "row")
    axes.imshow(D, cmap="RdBu", vmin=-np.abs(D).max(), vmax=np.abs(D).max())
    axes.vlines(np.arange(1, 4) * m / 4 - 0.5, -0.5, n - 0.5, color="black")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    return axes.figure


def _coherences(title: str, pairwise: np.ndarray) -> Figure:
    axes = _axes(title, "block", "block")
    axes.imshow(pairwise, cmap="Blues", vmin=0, vmax=1)
    axes.set(xticks=range(len(pairwise)), yticks=range(len(pairwise)))
    for (i, j), value in np.ndenumerate(pairwise):
        axes.text(j, i, f"{value:.3f}", ha="center", va="center", color="white" if value > 0.6 else "black")
    return axes.figure


def _convergence(problem: Problem) -> Figure:
    optimum = reference.solve(problem, tol=REFERENCE_GAP).objective
    gaps = [1.0]
    errors: list[float] = []
    while gaps[-1] > LAST_GAP and len(errors) < MAX_ITERATIONS:
        try:
            solution = fast.solve(problem, max_iter=len(gaps))
        except ConvergenceError as error:
            solution = error.solution
        gaps.append(solution.gap)
        errors.append(1 - optimum / solution.objective)
    axes = _axes("R-BGSC" if problem.reconstructed else "BGSC", "iterations", "relative to the objective")
    axes.semilogy(range(1, len(gaps)), gaps[1:], label="duality gap")
    axes.semilogy(range(1, len(gaps)), np.where(np.greater(errors, REFERENCE_GAP), errors, np.nan), label="true error")
    axes.legend(frameon=False)
    return axes.figure


def _transition(D: np.ndarray, reconstructed: bool, seed: int) -> Figure:
    ks = (1, 3, 8, 12, 15, 18, 21, 24, 27, 30)
    result = phase_transition(D, 2, ks=ks, group_sizes=(1, 2, 8), reconstructed=reconstructed, trials=TRIALS, seed=seed)
    axes = _axes("P′" if reconstructed else "P", "planted blocks, k", "rate of recovery")
    curves = zip(result.group_sizes.tolist(), result.rates, result.error_bars(), "os^", (-0.35, 0, 0.35), strict=True)
    for s, rates, bars, marker, shift in curves:
        label = f"{s} signal{'s' * (s > 1)}"
        axes.errorbar(result.ks + shift, rates, bars, marker=marker, markersize=4, elinewidth=0.7, label=label)
    axes.axvspan(0, result.guaranteed, color="0.85", label=f"k ≤ {result.guaranteed}")
    axes.set_xlim(left=0)
    axes.legend(frameon=False, loc="lower left", bbox_to_anchor=(0.09, 0), fontsize=9, handlelength=1.2)
    return axes.figure
