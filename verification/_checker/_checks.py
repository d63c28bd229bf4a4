"""The checks that `check_solver` and `check_path` run: for each name, the kind of problem to generate.

A `ProblemSpec` lists the choices for each part of a problem. To add a check, add an entry to `CHECKS`.

Most checks have one difficulty each, so that a failure names its cause, and an accelerated first-order method can solve
every problem. The last two entries of `CHECKS` instead draw many small problems that mix structures, terms and losses
at random. They catch shortcuts that a solver takes only in special cases.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from bgsc.verification._generate._dictionaries import ORDERS
from bgsc.verification._generate._spec import BOOLEANS, FIT_SCALES, FURTHER, ProblemSpec
from bgsc.verification._generate._structures import ENTRIES, FLAWS, LIGHT_STRUCTURES, REGULARITIES, STRUCTURES
from bgsc.verification._generate._symmetries import SYMMETRIES

KNOWN_ANSWERS = "known answers"
SYMMETRY_CHECKS = {f"{name} the data": name for name in SYMMETRIES}

SHORT_PATH = (2.0, 1.3, 1.0)
SMALL = (1e-8,)
LARGE = (1e8,)
ANY = (1.0, 1e-8, 1e8, 1e-4, 1e4)
PLAIN = ProblemSpec(
    rows=range(4, 13),
    n_blocks=range(3, 9),
    group_sizes=(3, 1, 2, 5),
    kinds=("generic", "generic", "orthonormal"),
    signals=("noise", "planted and noise", "planted"),
    weights=(2, 0.5, 1, 1.5),
    D_scales=(1.0, 2.0, 0.5),
    X_scales=(1.0, 5.0),
    lams=(0.3, 0.1, 0.6, 0.05),
    bounds=(0.3, 0.1, 0.6),
    terms=frozenset(),
    amounts=(0.5, 2, 0.1),
    offsets=(1, 10),
    fit_scales=(1.0, 3.0),
    strengths=(1, 2),
    rarities=(0,),
    trials=(1,),
    counts=(3, 1),
    any_shape=False,
)
# With noise and a few more rows, the intercept alone cannot fit a signal's observed entries, so the optimum is not 0.
NOISY = PLAIN._replace(rows=range(6, 13), signals=("noise", "planted and noise"))
ANY_TERMS = {"terms": FURTHER, "has_term": (True, True, False)}
FEW_SIGNALS = {"n_groups": range(1, 2), "group_sizes": (2, 1), "lams": (0.3, 0.2)}
# Solvers most often have a special case for orthogonal atoms, so those are drawn more often.
ANY_STRUCTURE = (*STRUCTURES, *["orthonormal"] * 4, "the identity", "orthogonal columns", "orthonormal parts")
MANY = 30  # The checks that mix structures run this many times as many cases as an ordinary check.
TERM_SCALES = "further terms at other scales"


class CheckSpec(NamedTuple):
    problems: ProblemSpec
    share: float = 1  # multiplies `cases`. It is below 1 for large problems.
    least_terms: int = 0  # The check runs only if `supports` names at least this many further terms.
    path: tuple[float, ...] = SHORT_PATH  # the λ that a path is asked for, as multiples of the problem's


def _always(*features: str, **changes: object) -> ProblemSpec:
    """Plain problems that always have these features."""
    return PLAIN._replace(always=frozenset(features), **changes)  # type: ignore[arg-type]


def _with_blocks(*kinds: str, **changes: object) -> ProblemSpec:
    return _always("any D", kinds=(*kinds, "generic"), **changes)


def _with_term(word: str, **changes: object) -> ProblemSpec:
    return NOISY._replace(always=frozenset({word}), terms=frozenset({word}), **changes)  # type: ignore[arg-type]


def _with_terms(*features: str, **changes: object) -> ProblemSpec:
    return NOISY._replace(always=frozenset(features), **ANY_TERMS, **changes)  # type: ignore[arg-type]


def _padded(*features: str) -> ProblemSpec:
    """Small problems, padded with so many atoms that an 8-bit or 16-bit index would overflow."""
    paddings = 2**8, 2**12, 2**14, 2**16
    shape = {"rows": range(5, 6), "n_blocks": range(4, 5), "sizes": range(1, 2), "signals": ("noise",)}
    return _always(
        "any D",
        *features,
        paddings=paddings,
        structures=("orthogonal columns",),
        **shape,
        **FEW_SIGNALS | {"lams": (0.05,)},
    )


def _coincidences(**changes: Any) -> ProblemSpec:
    """Problems that often have special structure, such as square D, equal weights or whole numbers."""
    return _always(
        "fair",
        kinds=("generic",),
        is_square=(False, False, True),
        orders=tuple(ORDERS),
        light_structures=("",) * len(LIGHT_STRUCTURES) + tuple(LIGHT_STRUCTURES),
        flaws=("",) * 2 * len(FLAWS) + tuple(FLAWS),
        regularities=("",) * len(REGULARITIES) + tuple(REGULARITIES),
        n_groups=range(1, 4),
        group_sizes=(2, 1, 3),
        signals=("noise",) * 5 + ("offset", "an atom", "planted"),
        weights=(1, 2, 0.5, 1, 3, 2, 0, np.inf),
        D_scales=(1.0, 1.0, 1.0, 2.0, 0.5),
        lams=(0.3, 0.1, 0.6, 0.05, 0.2, 0.85),
        terms=FURTHER,
        has_term=(True, True, False),
        amounts=(0.5, 1, 2, 0.1),
        offsets=(1, 0, 0, 10),
        trials=(1, 1, 2),
        counts=(3, 1, 0.3, 3, 300, 100_000),
    )._replace(**changes)


def mixed(supports: frozenset[str]) -> ProblemSpec:
    """Ordinary problems, with any of the further terms that a solver supports."""
    return _with_terms() if supports & FURTHER else PLAIN


CHECKS = {
    "plain problems": CheckSpec(PLAIN),
    "uneven blocks": CheckSpec(_always("uneven")),
    "scattered blocks": CheckSpec(_always("scattered", sizes=range(2, 6))),
    "groups of signals": CheckSpec(_always("groups", group_sizes=(2, 3, 7, 15))),
    "many groups": CheckSpec(
        _always("groups", n_groups=range(260, 280), group_sizes=(1, 2), rows=range(6, 9), n_blocks=range(2, 4)), 0.05
    ),
    "a large group": CheckSpec(_always("groups", n_groups=range(1, 2), group_sizes=(131, 270)), 0.1),
    "one signal as a vector": CheckSpec(_always("groups", "vector", n_groups=range(1, 2), group_sizes=(1,)), 0.15),
    "weights far from 1": CheckSpec(_always("weights", weights=(0.02, 30, 0.05, 8, 100), lams=(0.5, 0.2))),
    "weights": CheckSpec(_always("weights")),
    # Noise, and more rows than atoms, keep the optimum above 0. At 0 no iterative solver gets a small relative gap.
    "zero and infinite weights": CheckSpec(
        _always(
            "weights",
            rows=range(16, 24),
            weights=(0, np.inf, 1, 2, 1, 0.5),
            n_blocks=range(2, 6),
            sizes=range(1, 4),
            signals=("noise", "planted and noise"),
        )
    ),
    "the reconstructed penalty": CheckSpec(_always("reconstructed")),
    "the exact form": CheckSpec(_always("exact")),
    "the bounded form": CheckSpec(_always("bounded", bounds=(0.3, 0.01, 0.9, 1.5))),
    "p = 1": CheckSpec(_always("p1")),
    "other p": CheckSpec(_always("any-p")),
    "lambda near lambda_max": CheckSpec(_always("penalised", lams=(0.98, 1.02, 0.9, 0.995, 1.0, 2, 1e3))),
    "small lambda": CheckSpec(_always("penalised", rows=range(30, 40), n_blocks=range(2, 5), lams=(1e-2, 1e-3, 1e-4))),
    # Noise would make nearly all of the objective, and hide an error in so small a λ.
    "tiny lambda": CheckSpec(
        _always("penalised", rows=range(60, 80), n_blocks=range(2, 5), signals=("planted",), lams=(1e-5, 2e-6)), 0.2
    ),
    "tiny problems": CheckSpec(_always(rows=range(1, 4), n_blocks=range(1, 4), sizes=range(1, 4))),
    "blocks wider than tall": CheckSpec(
        _always("any D", rows=range(2, 4), n_blocks=range(2, 4), sizes=range(4, 7)), 0.25
    ),
    "rank-deficient blocks": CheckSpec(_with_blocks("rank-deficient", sizes=range(2, 6))),
    "repeated blocks": CheckSpec(_with_blocks("repeated")),
    "zero atoms, blocks and signals": CheckSpec(
        _always(kinds=("zero", "generic"), structures=("", "a zero column"), signals=("noise", "zero", "planted"))
    ),
    "atoms of uneven size": CheckSpec(_with_blocks("uneven atoms", lams=(0.1, 0.3, 0.6))),
    "nearly parallel blocks": CheckSpec(_with_blocks("nearly parallel", lams=(0.4, 0.7)), 0.5),
    "a constant atom": CheckSpec(
        _always("any D", structures=("a constant column",), signals=("offset", "noise"), lams=(0.1, 0.3, 0.05)), 0.3
    ),
    "indicators and small integers": CheckSpec(
        _always(
            "any D",
            rows=range(12, 25),
            n_blocks=range(2, 5),
            entries=("small integers",),
            structures=("indicators", ""),
            signals=("integers", "planted and noise"),
        ),
        0.5,
    ),
    "exact symmetries": CheckSpec(
        _always("any D", rows=range(8, 13), structures=("cosines and spikes", "equal parts")), 0.4
    ),
    "a block that screening would drop": CheckSpec(
        _always(
            "any D",
            "penalised",
            "hidden block",
            rows=range(12, 25),
            n_blocks=range(3, 30),
            n_groups=range(1, 2),
            group_sizes=(1, 2),
            kinds=("generic",),
            signals=("noise",),
            lams=(0.6, 0.55, 0.7, 0.2),
        ),
        0.3,
    ),
    "small signals": CheckSpec(_always(D_scales=ANY, X_scales=SMALL), 0.6),
    "large signals": CheckSpec(_always(D_scales=ANY, X_scales=LARGE), 0.6),
    "a small dictionary": CheckSpec(_always("any D", D_scales=SMALL, X_scales=ANY), 0.6),
    "a large dictionary": CheckSpec(_always("any D", D_scales=LARGE, X_scales=ANY), 0.6),
    "many blocks": CheckSpec(
        _always(
            rows=range(40, 60),
            n_blocks=range(310, 340),
            sizes=range(2, 4),
            signals=("noise",),
            lams=(0.2, 0.3),
        ),
        0.15,
    ),
    "over a thousand atoms": CheckSpec(
        _always(
            "any D",
            rows=range(30, 40),
            n_blocks=range(1030, 1100),
            sizes=range(2, 3),
            signals=("noise",),
            **FEW_SIGNALS,
        ),
        0.05,
    ),
    "a thousand rows": CheckSpec(
        _always("any D", rows=range(1031, 1300), signals=("planted and noise",), **FEW_SIGNALS), 0.15
    ),
    "ten thousand rows": CheckSpec(
        _always("any D", rows=range(10_007, 11_000), signals=("planted and noise",), **FEW_SIGNALS), 0.05
    ),
    "seventy thousand rows": CheckSpec(
        _always(
            "any D",
            rows=range(70_001, 70_100),
            n_blocks=range(2, 3),
            sizes=range(2, 3),
            entries=("0 and 1",),
            **FEW_SIGNALS,
        ),
        0.05,
    ),
    "hundreds of active blocks": CheckSpec(
        _always(rows=range(520, 540), n_blocks=range(290, 300), sizes=range(1, 2), **FEW_SIGNALS | {"lams": (0.01,)}),
        0.05,
    ),
    "labels past 8 and 16 bits": CheckSpec(_padded(), 0.2),
    "a block's size past 8 and 16 bits": CheckSpec(_padded("one block padded"), 0.2),
    "large blocks": CheckSpec(
        _always(rows=range(110, 140), n_blocks=range(3, 6), sizes=range(35, 70), group_sizes=(2, 1)), 0.15
    ),
    "a coherent dictionary": CheckSpec(
        _always(
            "any D",
            rows=range(20, 40),
            n_blocks=range(10, 20),
            sizes=range(3, 7),
            kinds=("coherent",),
            lams=(0.05, 0.02),
        ),
        0.25,
    ),
    "an l1 term": CheckSpec(_with_term("l1")),
    "a ridge term": CheckSpec(_with_term("ridge")),
    "non-negative coefficients": CheckSpec(_with_term("nonnegative")),
    "an intercept": CheckSpec(_with_term("intercept")),
    "fit weights": CheckSpec(_with_term("fit-weights", fit_weights=("uneven",))),
    "missing entries": CheckSpec(_with_term("fit-weights", fit_weights=("missing", "uneven and missing"))),
    "complex data": CheckSpec(_with_term("complex")),
    "a sparse dictionary": CheckSpec(_with_term("sparse", rows=range(10, 25))),
    "an offset": CheckSpec(NOISY._replace(always=frozenset({"offset"}))),
    "rare classes, nearly separated labels and large counts": CheckSpec(
        _always("a loss", rows=range(30, 50), strengths=(8, 2), rarities=(3, 0), counts=(100, 0.3), lams=(0.3, 0.1)),
        0.5,
    ),
    "further terms together": CheckSpec(_with_terms(), least_terms=2),
    TERM_SCALES: CheckSpec(_with_terms(D_scales=ANY, X_scales=ANY, fit_scales=FIT_SCALES), 0.6, least_terms=1),
    "further terms with zero and infinite weights": CheckSpec(
        _with_terms(
            "weights", rows=range(24, 30), weights=(0, np.inf, 1, 2, 0), n_blocks=range(2, 6), sizes=range(1, 4)
        ),
        0.6,
        least_terms=1,
    ),
    "small whole numbers": CheckSpec(
        _coincidences(
            rows=range(2, 7),
            n_blocks=range(1, 5),
            sizes=range(1, 4),
            entries=tuple(ENTRIES)[1:],
            structures=("",) * len(ANY_STRUCTURE) + ANY_STRUCTURE,
            has_round_lam=BOOLEANS,
            X_scales=(1.0, 1.0, 2.0, 3.0),
        ),
        MANY,
    ),
    "structured dictionaries": CheckSpec(
        _coincidences(rows=(*range(4, 17), 1440), n_blocks=range(2, 6), sizes=range(1, 4), structures=ANY_STRUCTURE),
        MANY,
    ),
}


def _path(parts: Iterable[float], share: float, *features: str, **changes: object) -> CheckSpec:
    """A check whose path has λ = part·λ_max for each of `parts`. The problem's own λ is the least of them."""
    parts = tuple(parts)
    problems = _always(*features, signals=("noise", "planted and noise"), lams=(min(parts),), **changes)
    return CheckSpec(problems, share, path=tuple(part / min(parts) for part in parts))


PATH_CHECKS = {
    "a fine path": _path(np.geomspace(1, 0.01, 25), 0.15),
    "a coarse path": _path([0.9, 0.1, 0.01], 0.4),
    "blocks that leave the path": _path(
        np.geomspace(1, 0.02, 15),
        0.3,
        "any D",
        rows=range(20, 30),
        n_blocks=range(60, 90),
        kinds=("coherent", "generic"),
    ),
    "a path that starts above lambda_max": _path([5, 2, 1.1, 1, 0.5], 0.2),
    "a path that nearly fits the signals": _path(np.geomspace(0.3, 1e-3, 10), 0.2, rows=range(30, 40)),
    "close values of lambda": _path([0.5, 0.4999, 0.498, 0.495, 0.49], 0.2),
    "increasing lambda": _path([0.05, 0.2, 0.6, 1.5], 0.2),
    "lambda in no order": _path([0.2, 1.2, 0.5, 0.05, 0.8], 0.2),
    "a repeated lambda": _path([0.6, 0.3, 0.3, 0.1], 0.2),
    "one lambda": _path([0.3], 0.2),
}
