"""The mistakes that solvers make, each as the problem that a solver with that mistake does solve."""

from collections.abc import Callable

import numpy as np

from bgsc import Problem, reference
from bgsc._objective import best_intercept, block_norms
from bgsc.verification._generate._further import without
from bgsc.verification._generate._spec import LOSSES

# From the problem that was given and the answer to it, to the problem that is solved and that answer in its terms.
Mistake = Callable[[Problem, np.ndarray], tuple[Problem, np.ndarray]]


def solving(**changes: Callable[[Problem], object]) -> Mistake:
    """The mistake of taking other values for some arguments."""
    return lambda q, C: (q.replace(**{name: change(q) for name, change in changes.items()}), C)


def lam_times(factor: Callable[[Problem], float]) -> Mistake:
    return solving(lam=lambda q: q.lam and q.lam * factor(q))


def _weights_times_size_to(power: float) -> Mistake:
    return solving(weights=lambda q: q.weights * np.bincount(q.blocks) ** power)


def _ignoring(word: str) -> Mistake:
    return lambda q, C: (without(q, word), C)


def _fitting_with(weights: Callable[[np.ndarray], np.ndarray]) -> Mistake:
    """The solver sees 0 where X was NaN."""
    return solving(X=lambda q: q.X, fit_weights=lambda q: weights(q.fit_weights))


def _missing_as_zeros(q: Problem, C: np.ndarray) -> tuple[Problem, np.ndarray]:
    W = q.fit_weights
    return q.replace(X=np.where(W.T == 0, 0, q.X.T).T, fit_weights=np.where(W == 0, 1, W)), C


def _centred(A: np.ndarray) -> np.ndarray:
    return A - A.mean(axis=0)


def _centred_signals(q: Problem) -> np.ndarray:
    return q.X - best_intercept(q, np.zeros((len(q.blocks), 1))).reshape(q.X.shape[1:])


def _centred_where_stored(q: Problem) -> np.ndarray:
    return np.where(q.D == 0, 0, q.D - q.D.mean(axis=0))


def _centring(**changes: Callable[[Problem], object]) -> Mistake:
    return solving(intercept=lambda q: False, **changes)


def _penalised_intercept(q: Problem, C: np.ndarray) -> tuple[Problem, np.ndarray]:
    """A column of ones is one more block, of weight 1. Its coefficients are the best ones beside C."""
    ones = np.ones((len(q.X), 1))
    offset = (q.offset.T + (q.D @ C).reshape(q.X.shape).T).T
    fit = {"X": q.X - offset, "offset": None} if q.loss == "squares" else {"offset": offset}
    alone = q.replace(D=ones, **fit, blocks=1, weights=None, l1=None, ridge=None, intercept=False, nonnegative=False)
    mu = reference.solve(alone).coef.reshape(1, -1)
    widened = q.replace(
        D=np.hstack([q.D, ones]),
        blocks=np.append(q.blocks, len(q.weights)),
        weights=np.append(q.weights, 1),
        l1=np.append(q.l1, 0),
        ridge=np.append(q.ridge, 0),
        intercept=False,
    )
    return widened, np.vstack([C, mu])


def _real_embedding(blocks_apart: bool) -> Mistake:
    """The real problem in (Re C, Im C), whose two halves of a block are one block or two."""

    def mistake(q: Problem, C: np.ndarray) -> tuple[Problem, np.ndarray]:
        X = q.X - best_intercept(q, C).reshape(q.X.shape[1:])
        halves = 2 if blocks_apart else 1
        embedded = q.replace(
            D=np.block([[q.D.real, -q.D.imag], [q.D.imag, q.D.real]]),
            X=np.concatenate([X.real, X.imag]),
            blocks=np.append(q.blocks, q.blocks + blocks_apart * len(q.weights)),
            weights=np.tile(q.weights, halves),
            l1=np.tile(q.l1, 2),
            ridge=np.tile(q.ridge, halves),
            intercept=False,
            fit_weights=np.concatenate([q.fit_weights, q.fit_weights]),
        )
        return embedded, np.vstack([C.real, C.imag])

    return mistake


def _without_constant_atoms(q: Problem, C: np.ndarray) -> tuple[Problem, np.ndarray]:
    return q.replace(D=q.D * (q.D[:1] != q.D).any(axis=0)), C


def _normalising(scales_back: bool) -> Mistake:
    def mistake(q: Problem, C: np.ndarray) -> tuple[Problem, np.ndarray]:
        norms = np.linalg.norm(q.D, axis=0)
        norms[norms == 0] = 1
        return q.replace(D=q.D / norms), C * norms[:, None] if scales_back else C

    return mistake


def _excluding(blocks: Callable[[Problem, np.ndarray], np.ndarray]) -> Mistake:
    return lambda q, C: (q.replace(weights=np.where(blocks(q, C), np.inf, q.weights)), C)


COMMON_MISTAKES: dict[str, Mistake] = {
    "λ multiplied by n, the number of rows: its loss is divided by n, as in scikit-learn": lam_times(
        lambda q: len(q.X)
    ),
    "λ divided by n, the number of rows": lam_times(lambda q: 1 / len(q.X)),
    "λ multiplied by the number of entries of X: its loss is a mean": lam_times(lambda q: q.X.size),
    "λ halved: its loss is ‖X − DC‖², without the ½": lam_times(lambda q: 0.5),
    "λ doubled": lam_times(lambda q: 2),
    "λ squared": lam_times(lambda q: q.lam or 1),
    "λ multiplied by ‖D‖²: its threshold lacks the step 1/‖D‖²": lam_times(lambda q: np.linalg.norm(q.D, 2) ** 2),
    "each weight multiplied by √(block size)": _weights_times_size_to(0.5),
    "each weight divided by √(block size)": _weights_times_size_to(-0.5),
    "each weight multiplied by the block size": _weights_times_size_to(1),
    "the weights ignored": solving(weights=lambda q: None),
    "the weights squared": solving(weights=lambda q: q.weights**2),
    "the signals coded separately, and not as groups": solving(groups=lambda q: 1),
    "all signals coded as one group": solving(groups=lambda q: "all"),
    "the other penalty: the reconstructed ‖D_bC_b‖ in place of ‖C_b‖": solving(reconstructed=lambda q: True),
    "the other penalty: ‖C_b‖ in place of the reconstructed ‖D_bC_b‖": solving(reconstructed=lambda q: False),
    "p = 1, which is the lasso": solving(p=lambda q: 1),
    "p = 2": solving(p=lambda q: 2),
    "the blocks taken to be consecutive": solving(blocks=lambda q: np.sort(q.blocks)),
    "the groups taken to be consecutive": solving(groups=lambda q: np.sort(q.groups)),
    "the constant atoms left out": _without_constant_atoms,
    "the atoms scaled to unit norm, and the answer scaled back": _normalising(scales_back=True),
    "the atoms scaled to unit norm": _normalising(scales_back=False),
    "the last block left out": _excluding(lambda q, C: np.arange(len(q.weights)) == len(q.weights) - 1),
    "max_residual bounding the squared residual": solving(
        max_residual=lambda q: q.max_residual and q.max_residual**0.5
    ),
}
SCREENING: dict[str, Mistake] = {
    "some blocks left out that should be in, as by a strong rule or an active set that is not checked afterwards": (
        _excluding(lambda q, C: block_norms(q, C).sum(axis=1) == 0)
    )
}


def param_mistakes(problem: Problem) -> dict[str, Mistake]:
    """The common ones, for each of its params that they would change."""

    def changed(name: str, change: Callable) -> Mistake:
        return solving(params=lambda q: {**q.params, name: change(q.params[name])})

    mistakes = {}
    for name, value in problem.params.items():
        if np.ndim(value) == 0 or value.dtype.kind == "f":  # An array of integers may hold indices.
            mistakes[f"params[{name!r}] squared"] = changed(name, np.square)
        if np.ndim(value) and value.dtype.kind == "f" and (value > 0).all():
            mistakes[f"params[{name!r}] replaced by 1"] = changed(name, np.ones_like)
        elif np.ndim(value) and np.isrealobj(value) and (value < 0).any():
            mistakes[f"the signs of params[{name!r}] ignored"] = changed(name, np.abs)
            mistakes[f"the signs of params[{name!r}] reversed"] = changed(name, np.negative)
    return mistakes


# From the λ that a path was asked for, to those that it answers.
PATH_MISTAKES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "in the order of decreasing λ, and not in the order given": lambda lams: np.sort(lams)[::-1],
    "in the order of increasing λ, and not in the order given": np.sort,
    "all for the last λ, as when one array is updated in place": lambda lams: np.full(len(lams), lams[-1]),
    "all for the least λ, as when one array is updated in place": lambda lams: np.full(len(lams), lams.min()),
    "all for the first λ": lambda lams: np.full(len(lams), lams[0]),
    "each for the λ before its own": lambda lams: np.append(lams[0], lams[:-1]),
    "each for the λ after its own": lambda lams: np.append(lams[1:], lams[-1]),
    "in reverse order": lambda lams: lams[::-1],
    "sorted by λ and then permuted again, where that should be undone": lambda lams: np.sort(lams)[::-1][
        np.argsort(-lams, kind="stable")
    ],
}
UNASKED_TERMS: dict[str, Mistake] = {
    "an intercept, which was not asked for": solving(intercept=lambda q: True),
    "C ≥ 0, which was not asked for": lambda q, C: (q.replace(nonnegative=True) if (C >= 0).all() else q, C),
}

_OF_ANY_LOSS: dict[str, Mistake] = {
    "squares in place of its loss": solving(loss=lambda q: "squares"),
    "λ halved: its loss is the whole deviance, and not half of it": lam_times(lambda q: 0.5),
}

# Under the word in `supports`. They are tried only on problems that have that term.
TERM_MISTAKES: dict[str, dict[str, Mistake]] = dict.fromkeys(LOSSES, _OF_ANY_LOSS) | {
    "l1": {
        "the ℓ1 term ignored": _ignoring("l1"),
        "τ, the weight of the ℓ1 term, not multiplied by λ": solving(l1=lambda q: q.l1 / (q.lam or 1)),
        "the first τ taken for every atom": solving(l1=lambda q: q.l1[0]),
        "τ multiplied by the weight of its block": solving(
            l1=lambda q: q.l1 * np.nan_to_num(q.weights, posinf=1)[q.blocks]
        ),
        "each block's weight multiplied by 1 − τ, as when τ is a mixing ratio": solving(
            weights=lambda q: q.weights * (1 - q.l1.mean())
        ),
    },
    "ridge": {
        "the ridge term ignored": _ignoring("ridge"),
        "ρ, the weight of the ridge term, not multiplied by λ": solving(ridge=lambda q: q.ridge / (q.lam or 1)),
        "ρ doubled: its ridge term is ρ‖C_b‖², without the ½": solving(ridge=lambda q: 2 * q.ridge),
        "ρ halved": solving(ridge=lambda q: q.ridge / 2),
        "λρ squared, as when λρ·I is stacked under D, and not its root": solving(
            ridge=lambda q: (q.lam or 1) * q.ridge**2
        ),
        "the first ρ taken for every block": solving(ridge=lambda q: q.ridge[0]),
    },
    "nonnegative": {"the constraint C ≥ 0 ignored": _ignoring("nonnegative")},
    "intercept": {
        "the intercept ignored": _ignoring("intercept"),
        "only X centred, and not D": _centring(X=_centred_signals),
        "D and X centred by their plain means, without the fit weights": _centring(
            D=lambda q: _centred(q.D), X=lambda q: _centred(q.X)
        ),
        "only the non-zero entries of D centred": _centring(D=_centred_where_stored, X=_centred_signals),
        "D centred in the reconstructed penalty too": solving(D=lambda q: _centred(q.D) if q.reconstructed else q.D),
        "the intercept penalised, as one more block": _penalised_intercept,
    },
    "fit-weights": {
        "the fit weights ignored": _fitting_with(np.ones_like),
        "the missing entries taken as zeros": _missing_as_zeros,
        "the fit weights squared: the residual is multiplied by W, and not by √W": _fitting_with(np.square),
        "the roots of the fit weights": _fitting_with(np.sqrt),
        "the fit weights taken only to mark what is missing": _fitting_with(np.sign),
        "the fit weights scaled to a mean of 1, as in scikit-learn": _fitting_with(lambda W: W / W.mean(axis=0)),
        "the first signal's fit weights taken for every signal": _fitting_with(lambda W: W.reshape(len(W), -1)[:, 0]),
    },
    "complex": {
        "the imaginary parts ignored": solving(D=lambda q: q.D.real, X=lambda q: q.X.real + 0j),
        "the imaginary part of D ignored": solving(D=lambda q: q.D.real + 0j),
        "D conjugated, as when Dᵀ is taken for Dᴴ": solving(D=lambda q: q.D.conj()),
        "X conjugated": solving(X=lambda q: q.X.conj()),
        "D and X conjugated, and so the answer": solving(D=lambda q: q.D.conj(), X=lambda q: q.X.conj()),
        "the real and imaginary parts penalised apart": _real_embedding(blocks_apart=True),
        "the real and imaginary parts as two entries, where their modulus is meant": _real_embedding(
            blocks_apart=False
        ),
    },
    "offset": {"the offset ignored": _ignoring("offset"), "the offset subtracted": solving(offset=lambda q: -q.offset)},
    "logistic": _OF_ANY_LOSS | {"the labels exchanged": solving(X=lambda q: 1 - q.X)},
    "multinomial": _OF_ANY_LOSS | {"a logistic fit of each class against the rest": solving(loss=lambda q: "logistic")},
    "sparse": {"only the pattern of D, with 1 for each stored entry": solving(D=lambda q: q.D != 0)},
}
