"""The checks of a solver on generated problems, by name.

Each kind of difficulty has its own check, so that a failure names its cause. Difficulties are not combined,
as they are in `strategies`: an accelerated first-order method can finish every problem here. The further
terms come only in the checks that name them, and in those that take `mixed` problems.
"""

from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

from bgsc.verification._generate._spec import FIT_SCALES, FURTHER, ProblemSpec
from bgsc.verification._generate._symmetries import SYMMETRIES

KNOWN_ANSWERS = "known answers"
SYMMETRY_CHECKS = {f"{name} the data": symmetry for name, symmetry in SYMMETRIES.items()}

SMALL = st.just(1e-8)
LARGE = st.just(1e8)
ANY = st.sampled_from([1.0, 1e-8, 1e8, 1e-4, 1e4])
PLAIN = ProblemSpec(
    rows=range(4, 13),
    n_blocks=range(3, 9),
    group_sizes=(3, 1, 2, 5),
    kinds=("generic", "generic", "orthonormal"),
    signals=("noise", "planted and noise", "planted"),
    weights=(2, 0.5, 1, 1.5),
    D_scales=st.sampled_from([1.0, 2.0, 0.5]),
    X_scales=st.sampled_from([1.0, 5.0]),
    lams=st.sampled_from([0.3, 0.1, 0.6, 0.05]),
    bounds=(0.3, 0.1, 0.6),
    terms=frozenset(),
    amounts=(0.5, 2, 0.1),
    offsets=(1, 10),
    fit_scales=st.sampled_from([1.0, 3.0]),
)
# With noise, and a few more rows, an intercept never fits all that is observed of a signal.
NOISY = PLAIN._replace(rows=range(6, 13), signals=("noise", "planted and noise"))
ANY_TERMS = {"terms": FURTHER, "has_term": st.sampled_from([True, True, False])}
TERM_SCALES = "further terms at other scales"


class CheckSpec(NamedTuple):
    problems: ProblemSpec
    share: float = 1  # of the cases: large problems are fewer
    least_terms: int = 0  # how many further words a solver must support, for the check to apply


def _always(*features: str, **changes: object) -> ProblemSpec:
    return PLAIN._replace(always=frozenset(features), **changes)  # type: ignore[arg-type]


def _with_blocks(*kinds: str, **changes: object) -> ProblemSpec:
    return _always(kinds=(*kinds, "generic"), **changes)


def _with_term(word: str, **changes: object) -> ProblemSpec:
    return NOISY._replace(always=frozenset({word}), terms=frozenset({word}), **changes)  # type: ignore[arg-type]


def _with_terms(*features: str, **changes: object) -> ProblemSpec:
    return NOISY._replace(always=frozenset(features), **ANY_TERMS, **changes)  # type: ignore[arg-type]


def mixed(supports: frozenset[str]) -> ProblemSpec:
    """Ordinary problems, with any of the further terms that a solver supports."""
    return _with_terms() if supports & FURTHER else PLAIN


CHECKS = {
    "plain problems": CheckSpec(PLAIN),
    "uneven blocks": CheckSpec(_always("uneven")),
    "scattered blocks": CheckSpec(_always("scattered", sizes=range(2, 6))),
    "groups of signals": CheckSpec(_always("groups", group_sizes=(2, 3, 7, 15))),
    "many groups": CheckSpec(
        _always("groups", n_groups=range(70, 90), group_sizes=(1, 2, 3), rows=range(6, 9), n_blocks=range(2, 4)), 0.1
    ),
    "weights far from 1": CheckSpec(
        _always("weights", weights=(0.02, 30, 0.05, 8, 100), lams=st.sampled_from([0.5, 0.2]))
    ),
    "weights": CheckSpec(_always("weights")),
    # With noise, and more rows than atoms, the optimum is never zero, which no iterative solver could reach.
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
    "lambda near lambda_max": CheckSpec(
        _always("penalised", lams=st.sampled_from([0.98, 1.02, 0.9, 0.995, 1.0, 2, 1e3]))
    ),
    "small lambda": CheckSpec(
        _always("penalised", rows=range(30, 40), n_blocks=range(2, 5), lams=st.sampled_from([1e-2, 1e-3, 1e-4]))
    ),
    "tiny problems": CheckSpec(_always(rows=range(1, 4), n_blocks=range(1, 4), sizes=range(1, 4))),
    "blocks wider than tall": CheckSpec(_always(rows=range(2, 4), n_blocks=range(2, 4), sizes=range(4, 7)), 0.25),
    "rank-deficient blocks": CheckSpec(_with_blocks("rank-deficient", sizes=range(2, 6))),
    "repeated blocks": CheckSpec(_with_blocks("repeated")),
    "zero atoms, blocks and signals": CheckSpec(
        _with_blocks("zero", "a zero atom", signals=("noise", "zero", "planted"))
    ),
    "atoms of uneven size": CheckSpec(_with_blocks("uneven atoms", lams=st.sampled_from([0.1, 0.3, 0.6]))),
    "nearly parallel blocks": CheckSpec(_with_blocks("nearly parallel", lams=st.sampled_from([0.4, 0.7])), 0.5),
    "small signals": CheckSpec(_always(D_scales=ANY, X_scales=SMALL), 0.6),
    "large signals": CheckSpec(_always(D_scales=ANY, X_scales=LARGE), 0.6),
    "a small dictionary": CheckSpec(_always(D_scales=SMALL, X_scales=ANY), 0.6),
    "a large dictionary": CheckSpec(_always(D_scales=LARGE, X_scales=ANY), 0.6),
    "many blocks": CheckSpec(
        _always(
            rows=range(40, 60),
            n_blocks=range(310, 340),
            sizes=range(2, 4),
            signals=("noise",),
            lams=st.sampled_from([0.2, 0.3]),
        ),
        0.15,
    ),
    "large blocks": CheckSpec(
        _always(rows=range(110, 140), n_blocks=range(3, 6), sizes=range(35, 70), group_sizes=(2, 1)), 0.15
    ),
    "a coherent dictionary": CheckSpec(
        _always(
            rows=range(20, 40),
            n_blocks=range(10, 20),
            sizes=range(3, 7),
            kinds=("coherent",),
            lams=st.sampled_from([0.05, 0.02]),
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
    "further terms together": CheckSpec(_with_terms(), least_terms=2),
    TERM_SCALES: CheckSpec(_with_terms(D_scales=ANY, X_scales=ANY, fit_scales=FIT_SCALES), 0.6, least_terms=1),
    "further terms with zero and infinite weights": CheckSpec(
        _with_terms(
            "weights", rows=range(24, 30), weights=(0, np.inf, 1, 2, 0), n_blocks=range(2, 6), sizes=range(1, 4)
        ),
        0.6,
        least_terms=1,
    ),
}
