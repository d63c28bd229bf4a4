"""The questions that a solver is asked, by name.

Each kind of difficulty has its own check, so that a failure names its cause. Difficulties are not piled on one another,
as they are in `strategies`: an accelerated first-order method can finish every problem here.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

from bgsc import Problem
from bgsc.verification._generate._spec import NARROWING, Recipe

SMALL, LARGE, ANY = st.just(1e-8), st.just(1e8), st.sampled_from([1.0, 1e-8, 1e8, 1e-4, 1e4])
PLAIN = Recipe(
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
)


class Question(NamedTuple):
    recipe: Recipe
    share: float = 1  # of the cases: large problems are fewer


def _always(*features: str, **changes: object) -> Recipe:
    return PLAIN._replace(always=frozenset(features), **changes)  # type: ignore[arg-type]


def _with(*kinds: str, **changes: object) -> Recipe:
    return _always(kinds=(*kinds, "generic"), **changes)


QUESTIONS = {
    "plain problems": Question(PLAIN),
    "uneven blocks": Question(_always("uneven")),
    "scattered blocks": Question(_always("scattered", sizes=range(2, 6))),
    "groups of signals": Question(_always("groups", group_sizes=(2, 3, 7, 15))),
    "many groups": Question(
        _always("groups", n_groups=range(70, 90), group_sizes=(1, 2, 3), rows=range(6, 9), n_blocks=range(2, 4)), 0.1
    ),
    "weights far from 1": Question(
        _always("weights", weights=(0.02, 30, 0.05, 8, 100), lams=st.sampled_from([0.5, 0.2]))
    ),
    "weights": Question(_always("weights")),
    # With noise, and more rows than atoms, the optimum is never zero, which no iterative solver could reach.
    "zero and infinite weights": Question(
        _always(
            "weights",
            rows=range(16, 24),
            weights=(0, np.inf, 1, 2, 1, 0.5),
            n_blocks=range(2, 6),
            sizes=range(1, 4),
            signals=("noise", "planted and noise"),
        )
    ),
    "the reconstructed penalty": Question(_always("reconstructed")),
    "the exact form": Question(_always("exact")),
    "the bounded form": Question(_always("bounded", bounds=(0.3, 0.01, 0.9, 1.5))),
    "p = 1": Question(_always("p1")),
    "other p": Question(_always("any-p")),
    "lambda near lambda_max": Question(
        _always("penalised", lams=st.sampled_from([0.98, 1.02, 0.9, 0.995, 1.0, 2, 1e3]))
    ),
    "small lambda": Question(
        _always("penalised", rows=range(30, 40), n_blocks=range(2, 5), lams=st.sampled_from([1e-2, 1e-3, 1e-4]))
    ),
    "tiny problems": Question(_always(rows=range(1, 4), n_blocks=range(1, 4), sizes=range(1, 4))),
    "rank-deficient blocks": Question(_with("rank-deficient", sizes=range(2, 6))),
    "repeated blocks": Question(_with("repeated")),
    "zero atoms, blocks and signals": Question(_with("zero", "a zero atom", signals=("noise", "zero", "planted"))),
    "atoms of uneven size": Question(_with("uneven atoms", lams=st.sampled_from([0.1, 0.3, 0.6]))),
    "nearly parallel blocks": Question(_with("nearly parallel", lams=st.sampled_from([0.4, 0.7])), 0.5),
    "small signals": Question(_always(D_scales=ANY, X_scales=SMALL), 0.6),
    "large signals": Question(_always(D_scales=ANY, X_scales=LARGE), 0.6),
    "a small dictionary": Question(_always(D_scales=SMALL, X_scales=ANY), 0.6),
    "a large dictionary": Question(_always(D_scales=LARGE, X_scales=ANY), 0.6),
    "many blocks": Question(
        _always(
            rows=range(40, 60),
            n_blocks=range(310, 340),
            sizes=range(2, 4),
            signals=("noise",),
            lams=st.sampled_from([0.2, 0.3]),
        ),
        0.15,
    ),
    "large blocks": Question(
        _always(rows=range(110, 140), n_blocks=range(3, 6), sizes=range(35, 70), group_sizes=(2, 1)), 0.15
    ),
    "a coherent dictionary": Question(
        _always(
            rows=range(20, 40),
            n_blocks=range(10, 20),
            sizes=range(3, 7),
            kinds=("coherent",),
            lams=st.sampled_from([0.05, 0.02]),
        ),
        0.25,
    ),
}


def applies(features: frozenset[str] | set[str], supports: frozenset[str]) -> bool:
    """Whether a solver claims to take problems with all of these features."""
    unclaimed = {"uneven", "scattered"} if supports & NARROWING else set()
    claimed = supports | {"penalised", "uneven", "scattered"} | ({"blocks"} if "only-lasso" not in supports else set())
    return features <= claimed - unclaimed


def known_answers(supports: frozenset[str]) -> Iterator[tuple[Problem, list]]:
    """Problems that can be solved on paper, each with its only solution."""
    pair = Problem(np.eye(4), [3, 4, 0.3, 0.4], blocks=2, lam=1)
    lasso, overcomplete = pair.replace(blocks=1), {"D": np.hstack([np.eye(2), 2 * np.eye(2)]), "X": [3, 4]}
    table: list[tuple[set[str], Problem, list]] = [
        ({"blocks"}, pair, [2.4, 3.2, 0, 0]),
        ({"blocks"}, pair.replace(D=2 * np.eye(4)), [1.35, 1.8, 0, 0]),
        ({"blocks"}, pair.replace(X=[3, 4, 0, 0]), [2.4, 3.2, 0, 0]),
        ({"blocks"}, pair.replace(**overcomplete), [0, 0, 1.35, 1.8]),
        (set(), lasso.replace(X=[3, -4, 0.3, 0]), [2, -3, 0, 0]),
        (set(), lasso.replace(X=np.zeros(4)), [0, 0, 0, 0]),
        (set(), lasso.replace(lam=6), [0, 0, 0, 0]),
        ({"scattered"}, pair.replace(X=[3, 0.3, 4, 0.4], blocks=[7, 2, 7, 2]), [2.4, 0, 3.2, 0]),
        ({"uneven"}, pair.replace(X=[3, 0, 4, -2], blocks=[0, 0, 0, 1]), [2.4, 0, 3.2, -1]),
        ({"groups"}, Problem(np.eye(2), pair.X.reshape(2, 2), blocks=1, groups=2, lam=1), [[2.4, 3.2], [0, 0]]),
        ({"weights"}, lasso.replace(weights=[2, 0.5, 1, 0.1]), [1, 3.5, 0, 0.3]),
        ({"reconstructed"}, lasso.replace(D=2 * np.eye(4), reconstructed=True), [1, 1.5, 0, 0]),
        ({"p1", "blocks"}, pair.replace(p=1), [2, 3, 0, 0]),
        ({"exact"}, lasso.replace(**overcomplete, lam=None), [0, 0, 1.5, 2]),
        ({"bounded"}, lasso.replace(lam=None, max_residual=1.5), [2, 3, 0, 0]),
    ]
    return ((problem, answer) for features, problem, answer in table if applies(features, supports))
