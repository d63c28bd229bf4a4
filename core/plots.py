"""Plots of coefficients, regularisation paths, cross-validation errors and coherences.

Each function draws on the Matplotlib axes `ax`, or on a new pyplot figure if `ax` is None, and returns the axes.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bgsc._arguments import _inputs
from bgsc._arguments._partition import Partition, labelled_partition
from bgsc._errors import InputError
from bgsc._problem import Problem, require_problem
from bgsc._solution import Solution

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["plot_coefficients", "plot_coherence", "plot_cross_validation", "plot_path"]

MAX_TICKS = 20
MAX_BORDERS = 60  # More lines between parts would hide what they separate.
MAX_NAMED_CURVES = 10  # as many as Matplotlib has colours


def plot_coefficients(
    problem: Problem | Any, coef: ArrayLike | Solution | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the coefficients, sorted by block: as bars for one signal, or as an image for several, sorted by group too.

    Args:
        problem: A `Problem`, or a fitted regressor of `bgsc.learning`.
        coef: The problem's coefficients or `Solution`. Leave it out for a regressor. Complex entries show as moduli.
    """
    if coef is None:
        C, blocks, groups = _of_regressor(problem)
    else:
        require_problem(problem)
        C = _coefficients(problem, coef)
        blocks = Partition(problem.blocks, problem.block_labels)
        groups = Partition(problem.groups, problem.group_labels)
    is_complex = np.iscomplexobj(C)
    C = np.abs(C) if is_complex else C
    C = C[np.ix_(blocks.parts.argsort(kind="stable"), groups.parts.argsort(kind="stable"))]
    quantity = "modulus of the coefficient" if is_complex else "coefficient"
    ax = _axes(ax)
    if C.shape[1] == 1:
        ax.stairs(C[:, 0], np.arange(len(C) + 1) - 0.5, fill=True)
        ax.axhline(0, color="0.3", linewidth=0.6)
        ax.set(xlabel="block", ylabel=quantity, xlim=(-0.5, len(C) - 0.5))
        _mark_parts(ax, "x", blocks)
        _name_features(ax, getattr(problem, "feature_names_in_", ()), blocks)
        _shade_unused(ax, C[:, 0], blocks)
        return ax
    largest = np.abs(C).max() or 1
    colours: dict[str, Any] = {"cmap": "Reds", "vmin": 0} if is_complex else {"cmap": "coolwarm", "vmin": -largest}
    image = ax.imshow(np.ma.masked_equal(C, 0), vmax=largest, aspect="auto", interpolation="nearest", **colours)
    ax.figure.colorbar(image, ax=ax, label=quantity)
    ax.set(xlabel="signal", ylabel="block")
    ax.locator_params(axis="x", integer=True)
    if len(groups.labels) > 1:
        ax.set_xlabel("group")
        _mark_parts(ax, "x", groups)
    _mark_parts(ax, "y", blocks)
    return ax


def plot_path(
    problem: Problem, lams: ArrayLike, solutions: Sequence[ArrayLike | Solution], *, ax: Axes | None = None
) -> Axes:
    """Draw each block's Euclidean norm ‖C_b‖ against λ. The legend names the ten largest blocks.

    Args:
        problem: The problem that was solved.
        lams: The values of λ.
        solutions: A `Solution` or an array of coefficients for each λ, as `fast.path` returns.
    """
    require_problem(problem)
    values = np.atleast_1d(_inputs.real_array("lams", lams))
    if values.shape != (len(solutions),):
        raise InputError(f"There must be one solution for each of the {values.size} lams, not {len(solutions)}.")
    order = values.argsort()
    squares = [(np.abs(_coefficients(problem, solutions[i])) ** 2).sum(axis=1) for i in order]
    norms = np.sqrt([np.bincount(problem.blocks, by_atom) for by_atom in squares])
    peaks = norms.max(axis=0)
    largest_first = np.argsort(-peaks, kind="stable")[: np.count_nonzero(peaks)]
    named, others = np.split(largest_first, [MAX_NAMED_CURVES])
    ax = _axes(ax)
    ax.plot(values[order], norms[:, others], color="0.8", linewidth=0.8)
    curves = ax.plot(values[order], norms[:, named])
    if curves:
        legend = ax.legend(curves, [""] * len(curves), title="block", loc="upper left", bbox_to_anchor=(1, 1))
        for curve, text, label in zip(curves, legend.get_texts(), problem.block_labels[named], strict=True):
            curve.set_label(str(label))
            text.set(text=str(label), parse_math=False)  # A $ in a label must not start mathematics.
    ax.set(xscale="log", xlabel="λ", ylabel="norm of the block")
    return ax


def plot_cross_validation(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the mean test error against λ, with a band of one standard error and a line at the chosen λ.

    `model` is a fitted `BlockSparseRegressorCV` or `BlockSparseLogisticRegressionCV`.
    """
    errors = getattr(model, "mse_path_", getattr(model, "deviance_path_", None))
    if errors is None or not hasattr(model, "lams_"):
        raise InputError(
            "model must be a BlockSparseRegressorCV or BlockSparseLogisticRegressionCV that has been fitted. "
            "If it is in a pipeline, give that step alone."
        )
    n_folds = errors.shape[1]
    weights = getattr(model, "fold_weights_", None)  # A pickle of 0.1.0 has none, and chose λ by the plain mean.
    mean = np.average(errors, axis=1, weights=weights)
    ax = _axes(ax)
    ax.plot(model.lams_, mean, marker=".", label="mean over the folds")
    if n_folds > 1:
        error = np.sqrt(np.average((errors.T - mean) ** 2, axis=0, weights=weights) / (n_folds - 1))
        ax.fill_between(model.lams_, mean - error, mean + error, alpha=0.2, label="± one standard error")
    ax.axvline(model.lam_, color="0.3", linestyle="--", label=f"chosen: λ = {model.lam_:.3g}")
    ax.set(
        xscale="log",
        xlabel="λ",
        ylabel="mean squared error" if getattr(model, "loss", "") == "squares" else "mean deviance",
    )
    ax.legend(framealpha=1)
    return ax


def plot_coherence(coherence: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the coherence μ_ij of every pair of blocks, from the result of `verification.coherence`, as an image."""
    if not hasattr(coherence, "pairwise"):
        raise InputError("coherence must be the result of verification.coherence(D, blocks).")
    blocks = np.arange(len(coherence.pairwise))
    labels = blocks if coherence.block_labels is None else coherence.block_labels
    ax = _axes(ax)
    image = ax.imshow(np.ma.masked_where(blocks[:, None] == blocks, coherence.pairwise), vmin=0, vmax=1)
    ax.figure.colorbar(image, ax=ax, label="largest cosine between the spans")
    ax.set(xlabel="block", ylabel="block")
    for axis in "xy":
        _mark_parts(ax, axis, Partition(blocks, labels))
    return ax


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=(6, 3.8), layout="constrained")[1]


def _coefficients(problem: Problem, coef: ArrayLike | Solution) -> np.ndarray:
    return _inputs.coefficients("coef", coef.coef if isinstance(coef, Solution) else coef, problem._D, problem.X)


def _of_regressor(model: Any) -> tuple[np.ndarray, Partition, Partition]:
    if not hasattr(model, "block_labels_"):
        raise InputError("Give a Problem and its coefficients, or a fitted linear model of bgsc.learning.")
    C = np.atleast_2d(model.coef_).T
    n_features, n_targets = C.shape
    groups = getattr(model, "target_groups", "all")  # A classifier's classes are one group.
    groups = n_targets if isinstance(groups, str) else groups
    return (
        C,
        labelled_partition("blocks", model.blocks, n_features, "feature"),
        labelled_partition("target_groups", groups, n_targets, "target"),
    )


def _name_features(ax: Axes, names: Sequence[str], blocks: Partition) -> None:
    if 0 < len(names) <= 2 * MAX_TICKS:
        in_order = [names[j] for j in blocks.parts.argsort(kind="stable")]
        ax.set_xticks(range(len(names)), in_order, rotation=90, parse_math=False)
        ax.set_xlabel("feature, by block")


def _shade_unused(ax: Axes, coef: np.ndarray, blocks: Partition) -> None:
    """Shade the blocks that are exactly zero, which would otherwise look like small ones."""
    is_used = np.bincount(np.sort(blocks.parts), coef != 0) > 0
    edges = np.append(0, np.cumsum(np.bincount(blocks.parts))) - 0.5
    ax.stairs(~is_used, edges, fill=True, color="0.93", zorder=0, transform=ax.get_xaxis_transform())


def _mark_parts(ax: Axes, axis: str, partition: Partition) -> None:
    """Name the blocks or groups at their middles, and draw lines between them."""
    sizes = np.bincount(partition.parts)
    ends = np.cumsum(sizes) - 0.5
    step = -(-len(sizes) // MAX_TICKS)
    names = [str(label) for label in partition.labels[::step]]
    is_crowded = axis == "x" and len(names) * max(map(len, names)) > 2 * MAX_TICKS
    ticks = ax.xaxis if axis == "x" else ax.yaxis
    ticks.set_ticks((ends - sizes / 2)[::step], names, rotation=90 * is_crowded, parse_math=False)
    if len(sizes) <= MAX_BORDERS and sizes.max() > 1:
        for end in ends[:-1]:
            (ax.axvline if axis == "x" else ax.axhline)(end, color="0.75", linewidth=0.6)
