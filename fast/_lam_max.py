"""λ_max: the least λ at which the best fit by the unpenalised atoms alone is optimal."""

import numpy as np

from bgsc._arguments._precision import DOUBLE
from bgsc.fast._linalg._arrays import frobenius, per_group
from bgsc.fast._methods._dual_norm import largest_dual_norm
from bgsc.fast._model._dictionary import Dictionary
from bgsc.fast._model._implicit import ORTHOGONAL
from bgsc.fast._model._model import Model, Signals
from bgsc.fast._model._whole import whole_dictionary
from bgsc.fast._plan import batches_of
from bgsc.fast._presolve._feasibility import OUT_OF_RANGE
from bgsc.fast._routes._implicit_constraint import unpenalised_fit


def largest_lam_max(model: Model) -> tuple[float, bool]:
    """Over all groups. Also returns whether a rank was unclear."""
    penalty = model.penalty
    has_only_ridge = penalty.per_column(penalty.slopes == 0) & (penalty.rho > 0)
    projected = None
    if model.span.atoms.size and model.atoms.size and not model.is_implicit:  # An atom's mean would cost digits.
        projected = (model.projected(np.arange(len(model.atoms))) * model.scales[:, None]).T
    largest, unclear = 0.0, model.unclear
    for indices in batches_of(model) if model.atoms.size else ():
        signals = model.signals(indices)
        unclear |= signals.span.unclear
        whole = dictionary = whole_dictionary(model, signals.span)
        if projected is not None or (penalty.unpenalised.size and not model.is_implicit):
            columns = model.D[:, model.columns] * model.scales if projected is None else projected
            is_weighted = projected is not None and signals.span.is_shared
            dictionary = Dictionary(columns, None if is_weighted else signals.span)
        R = _least_residual(model, signals, dictionary)
        Z = dictionary.correlations(R)
        if has_only_ridge.any():
            rounding = ORTHOGONAL * np.linalg.norm(R, axis=2, keepdims=True) * whole.norms()
            if ((Z if penalty.nonnegative else np.abs(Z)) > rounding)[..., has_only_ridge].any():
                return np.inf, unclear
        largest = largest_dual_norm(penalty, Z, largest)
    return largest, unclear


def _least_residual(model: Model, signals: Signals, dictionary: Dictionary) -> np.ndarray:
    """What the unpenalised atoms leave, or zero if that is only rounding."""
    X, unpenalised = signals.remainder, model.penalty.unpenalised
    if not unpenalised.size:
        return X
    C = unpenalised_fit(model, signals) if model.is_implicit else dictionary.nonnegative_fit(X, unpenalised)
    R = X - dictionary.image(C)
    terms = frobenius(X) + np.linalg.norm(np.abs(C) @ dictionary.norms(), axis=1)
    return R * per_group(frobenius(R) > OUT_OF_RANGE * DOUBLE * terms)
