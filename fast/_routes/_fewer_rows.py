"""A path of one group over a tall dictionary, which is followed on a square one with the same Gram matrix.

That only proposes the coefficients. Their gaps are measured in the user's rows, for many λ in one product.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from itertools import islice

import numpy as np
from scipy.linalg.lapack import dpstrf

from bgsc.fast._gap._gap import measure
from bgsc.fast._linalg._arrays import per_group, reciprocal
from bgsc.fast._model._model import Model, Signals
from bgsc.fast._model._span import Span
from bgsc.fast._model._standard import Answer, Limits, Scaling, Standard
from bgsc.fast._model._whole import whole_dictionary
from bgsc.fast._routes._path import follow_path
from bgsc.fast._routes._working_set import WorkingSet
from bgsc.fast._threads import blas_threads_for

SLAB_ENTRIES, MIN_SLAB_ROWS = 2**21, 1000
MEASURED_ENTRIES = 2**22  # of the residuals that are formed at once
TOL_SHARE = 0.9  # The rest is left for the rounding of the Gram matrix.


def path_on_fewer_rows(
    model: Model, signals: Signals, lams: Sequence[float], limits: Limits, start: np.ndarray | None
) -> Iterator[Answer]:
    square, own_signals = _with_fewer_rows(model, signals)
    proposals = follow_path(WorkingSet(square), own_signals, lams, limits._replace(tol=TOL_SHARE * limits.tol), start)
    working_set = WorkingSet(model)
    count = max(MEASURED_ENTRIES // signals.X.size, 1)
    for first in range(0, len(lams), count):
        lam = np.array(lams[first : first + count])
        proposed = list(islice(proposals, count))
        answers = _measured(model, signals, lam, np.concatenate([each.C for each in proposed]))
        answers = answers._replace(iterations=np.concatenate([each.iterations for each in proposed]))
        for i in range(len(lam)):
            answer = answers.take(slice(i, i + 1))
            if not answer.gap[0] <= limits.tol and answer.iterations[0] < limits.max_iter:
                again = working_set.solve(signals, lam[[i]], limits.left_after(answer.iterations), answer.C)
                answer.improve(np.zeros(1, int), again)
            yield answer


def _with_fewer_rows(model: Model, signals: Signals) -> tuple[Model, Signals]:
    """The atoms and the signals become the columns of a Cholesky factor of their joint Gram matrix."""
    m, gram = len(model.atoms), _joint_gram(model, signals)
    norms = np.sqrt(gram.diagonal())
    with blas_threads_for(gram.shape):
        factor, pivots, rank, _ = dpstrf(gram * np.outer(reciprocal(norms), reciprocal(norms)))
    F = np.triu(factor)[: max(rank, 1), np.argsort(pivots)] * norms

    square = copy(model)
    square.data = copy(model.data)
    square.D, square.data.X = np.asfortranarray(F[:, :m]), F[:, m:]
    square.atoms, square.columns, square.bases = np.arange(m), slice(m), None
    square.cache, square.atoms_cache = {}, {}
    square.span = Span(np.empty((len(F), 0)), np.ones(len(F)), model.problem._precision)
    X = np.ascontiguousarray(F[:, m:].T)[None]
    return square, Signals(signals.indices, X, square.span, X)


def _joint_gram(model: Model, signals: Signals) -> np.ndarray:
    """Of the weighted and projected atoms, and of the signals. It is summed over slabs of rows, to save memory."""
    m, (_, s, n) = len(model.atoms), signals.X.shape
    roots, basis = signals.span.roots[0, 0], signals.span.basis[0, 0]
    coordinates = model.coordinates(np.arange(m)) / model.scales[:, None]
    gram = np.zeros((m + s, m + s))
    height = max(SLAB_ENTRIES // (m + s), MIN_SLAB_ROWS)
    for first in range(0, n, height):
        rows = slice(first, first + height)
        slab = np.empty((m + s, len(roots[rows])))
        np.multiply(model.D[rows, model.columns].T, roots[rows], out=slab[:m])
        slab[:m] -= coordinates * basis[0, rows] if len(basis) == 1 else coordinates @ basis[:, rows]
        slab[m:] = signals.remainder[0, :, rows]
        gram += slab @ slab.T
    return gram


def _measured(model: Model, signals: Signals, lam: np.ndarray, C: np.ndarray) -> Answer:
    """Each λ is as one more group."""
    scaling = Scaling(signals.remainder, lam, 0.0, 1.0)
    _, mu, eps, ridge = scaling.fit
    fit = scaling.fit._replace(eps=eps.repeat(len(mu)), ridge=ridge.repeat(len(mu)))
    standard = Standard(model.penalty, whole_dictionary(model, signals.span), fit)
    point = measure(standard, scaling.start(C), counts_rounding=True)
    point.Theta[...] *= per_group(lam)
    objective = point.primal * scaling.norms * lam
    return Answer(C, point.Theta, objective, point.gap, *np.zeros((3, len(lam)), bool))
