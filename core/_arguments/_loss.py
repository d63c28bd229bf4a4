"""Validate a problem's loss: the values of X, the other arguments, and whether an optimum exists."""

from typing import Any

import numpy as np
from scipy import sparse

from bgsc._arguments import _inputs
from bgsc._arguments._partition import members
from bgsc._errors import InputError
from bgsc._losses import observed

LOSSES = ("squares", "logistic", "multinomial", "poisson")
SUM_ROUNDING = 4  # A multinomial row's sum may differ from 1 by this many machine epsilons per class.
SEPARATION = 1e-6  # the least margin, relative to an atom's largest entry. Less is within the LP solver's tolerance.


def loss(value: Any) -> str:
    if not isinstance(value, str) or value not in LOSSES:
        raise InputError(f"loss must be one of {', '.join(LOSSES)}, not {value!r}.")
    return str(value)


def offset(value: Any, shape: tuple[int, ...]) -> np.ndarray:
    """The validated offset, with one entry per row or with `shape`, the shape of X."""
    array = np.zeros(()) if value is None else _inputs.real_array("offset", value)
    if array.shape != shape and array.shape in ((), (shape[0], 1)):
        array = np.full(shape[0], array.ravel())
    if array.shape not in (shape, shape[:1]):
        raise InputError(f"offset must have one entry per row of X, or its shape {shape}, but has {array.shape}.")
    _inputs.require_finite("offset", array, " If it is the logarithm of an exposure of 0, leave that row out.")
    return _inputs.read_only(array)


def require_fitting_data(problem: Any) -> None:
    """Raise InputError unless the form, X and the fit weights suit the logistic, multinomial or Poisson loss."""
    subject = f"The {problem.loss} loss"
    if problem.max_residual is not None or problem.lam is None:
        raise InputError(f"{subject} has only the penalised form, and not the {problem.form} one. Give lam.")
    if problem._is_complex:
        raise InputError(f"{subject} needs real data, but D or X is complex.")
    X, W = observed(problem)
    if problem.loss == "poisson" and X.min() < 0:
        raise InputError(f"{subject} needs counts or rates of at least 0, but X has a negative one, {X.min():g}.")
    if problem.loss != "poisson" and (X.min() < 0 or X.max() > 1):
        entry = X.min() if X.min() < 0 else X.max()
        advice = "Turn labels of −1 and 1 into 0 and 1." if entry == -1 else "Give each class a column of 0 and 1."
        raise InputError(f"{subject} needs labels of 0 and 1, or proportions, but X has {entry:g}. {advice}")
    for classes in members(problem.groups) if problem.loss == "multinomial" else ():
        if len(classes) == 1:
            raise InputError(f"{subject} needs a signal for each class, all in one group. Give groups='all'.")
        if (W[:, classes] != W[:, classes[:1]]).any():
            raise InputError(f"{subject} needs equal fit_weights for all the classes of a row. Give one per row.")
        sums = np.where(W[:, classes[0]] > 0, X[:, classes].sum(axis=1), 1)
        row = np.abs(sums - 1).argmax()
        if abs(sums[row] - 1) > SUM_ROUNDING * len(classes) * problem._signal_precision:
            raise InputError(f"{subject} needs rows that sum to 1, but row {row} sums to {sums[row]:.17g}. Rescale it.")


def require_attained(problem: Any) -> None:
    """Raise InputError if the loss keeps falling as the intercept or the unpenalised coefficients go to infinity.

    This happens when a class is absent, when all counts are 0, or when the unpenalised atoms separate the data.
    """
    if problem.loss == "squares":
        return
    X, W = observed(problem)
    is_unpenalised = (problem.weights + problem.ridge)[problem.blocks] + problem.l1 == 0
    unpenalised = problem._D[:, is_unpenalised].toarray() if problem._is_operator else problem._D[:, is_unpenalised]
    for own in members(problem.groups) if problem.loss == "multinomial" else np.arange(X.shape[1])[:, None]:
        rows = np.flatnonzero(W[:, own[0]])
        x = X[np.ix_(rows, own)]
        is_absent = ~x.any(axis=0) | (problem.loss == "logistic" and (x == 1).all())
        if problem.intercept and is_absent.any():
            what = "every count is 0" if problem.loss == "poisson" else "a class is absent"
            raise InputError(
                f"In signal {own[is_absent.argmax()]} of X {what}, so the intercept goes to infinity, and no optimum "
                "is attained. Leave that signal out, or fit without an intercept."
            )
        if is_unpenalised.any() and _separate(problem, sparse.csc_array(unpenalised[rows]), x):
            raise InputError(
                f"The unpenalised atoms separate the {'zero counts' if problem.loss == 'poisson' else 'labels'} of "
                f"signal {own[0]}, so their coefficients go to infinity, and no optimum is attained. Give those atoms "
                "a positive weight or a ridge."
            )


def _separate(problem: Any, atoms: sparse.csc_array, X: np.ndarray) -> bool:
    """Whether `atoms`, with any intercept, separate the data. A linear program decides.

    It looks for a direction of η along which no entry's loss rises, and some entry's loss falls for ever. An entry's
    margin is its rate of progress along that direction.
    """
    from scipy.optimize import linprog  # slow to import

    n, s = X.shape
    if problem.intercept:  # Shift each dense atom by its first entry: a large mean would hide its variation.
        is_full = np.diff(atoms.indptr) == n
        atoms = atoms - sparse.csc_array(np.ones((n, 1))) @ sparse.csc_array(atoms[[0]].toarray() * is_full)
    sizes = abs(atoms).max(axis=0).toarray().ravel()
    A = sparse.hstack(
        [atoms @ sparse.diags_array(1 / np.where(sizes > 0, sizes, 1)), np.ones((n, int(problem.intercept)))]
    )
    margins = -sparse.csr_array(sparse.kron(A, sparse.eye_array(s)))  # The loss of x = 0 falls as η falls.
    is_open = (X == 0).ravel()
    if problem.loss == "logistic":  # The loss of a label of 1 falls as η rises.
        margins = sparse.diags_array(np.where(X == 1, -1.0, 1).ravel()) @ margins
        is_open |= (X == 1).ravel()
    elif problem.loss == "multinomial":  # A row's loss falls as an absent class's η falls below the present ones'.
        margins = margins - margins[(s * np.arange(n) + X.argmax(axis=1)).repeat(s)]
    least = -float(not problem.nonnegative or problem.loss == "multinomial")
    bounds = [(least, 1)] * (s * len(sizes)) + [(-1, 1)] * (s * problem.intercept)
    gains, ties = margins[is_open], margins[~is_open]
    if not gains.nnz:
        return False
    found = linprog(-gains.sum(axis=0), -gains, np.zeros(gains.shape[0]), ties, np.zeros(ties.shape[0]), bounds)
    if not found.success:
        return False
    worst = max(-(gains @ found.x).min(), np.abs(ties @ found.x).max(initial=0))
    return bool((gains @ found.x).max() > SEPARATION * max(1, worst / SEPARATION**2))
