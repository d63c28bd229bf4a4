"""The variants of examples/variants.py are the models that they claim to be, and are judged rightly at any scale."""

import numpy as np
import pytest
from shipped_variants import EXAMPLES, LAYOUTS, OBJECTIVES, case, outcome

from bgsc import Problem, reference
from bgsc.verification import certify


def shrink(v, threshold):
    return np.multiply(v, max(1 - threshold / np.linalg.norm(v), 0))


def identity(X, **arguments):
    return Problem(np.eye(len(X)), X, **{"blocks": 1, "lam": 1} | arguments)


ROTATION = np.array([[0.6, -0.8], [0.8, 0.6]])
CLOSED_FORMS = {
    # Take λ/2 from each entry, clip, and shrink each block.
    "nonnegative_sparse_group": (identity([3.5, -2, 4.5, 1, 0.2, -3], blocks=3), [2.4, 0, 3.2, 0, 0, 0]),
    # The middle block pays in both of its sets, or in only one of them.
    "overlapping": (identity([0, 0, 3, 4, 0, 0], blocks=2), [0, 0, 1.8, 2.4, 0, 0]),
    "latent": (identity([0, 0, 3, 4, 0, 0], blocks=2), [0, 0, 2.4, 3.2, 0, 0]),
    # Shrink from the leaves to the root.
    "tree": (identity([4, 5, -3, 0.5]), shrink([*shrink([3, 4], 1), *shrink([-2, 0], 1)], 1)),
    # Each run of two moves λ/2 towards the other, and then λ towards zero.
    "fused": (identity([6.1, 5.9, 2, 2]), [4.5, 4.5, 1.5, 1.5]),
    # Take λ from each singular value, and shrink the one block.
    "low_rank": (identity(ROTATION * [5, 4], blocks=2, groups="all"), ROTATION * [3.2, 2.4]),
    # ‖c‖₁ is constant on the simplex, which leaves the projection.
    "simplex": (identity([1, 0.6, -1]), [0.7, 0.3, 0]),
    # The fit's slope is at most δ = 2.5, so an atom whose λw is larger stays at zero.
    "huber": (identity([5, -5], weights=[2.4, 2.6]), [2.6, 0]),
    # The probability of the wrong label is λ.
    "logistic": (identity([1, -1], lam=0.2), [np.log(4), -np.log(4)]),
    # The threshold is λ‖r‖, and r = (1.5, 1, −1, 1, 1) has the norm 2.5.
    "square_root": (identity([10, 1, -1, 1, 1], lam=0.6), [8.5, 0, 0, 0, 0]),
}
SHAPES = {
    "one atom": Problem([[2.0]], [3.0], blocks=1, lam=0.5),
    "one block": Problem([[1, 2], [0, 1], [1, -1]], [[1, 2], [3, -1], [0, 1]], blocks=2, groups=1, lam=0.5),
}


def test_every_shipped_variant_is_tested():
    shipped = {name for name, value in EXAMPLES.items() if type(value) is type(shrink) and not name.startswith("_")}
    assert shipped == OBJECTIVES.keys() == CLOSED_FORMS.keys()


@pytest.mark.parametrize("name", CLOSED_FORMS)
def test_the_closed_form_at_the_identity_passes(name):
    problem, answer = CLOSED_FORMS[name]
    assert certify(problem, answer, variant=EXAMPLES[name])


@pytest.mark.parametrize("name", OBJECTIVES)
@pytest.mark.parametrize(("power", "layout"), list(zip([-6, -2, 2, 6], LAYOUTS, strict=True)))
def test_the_reference_passes_and_a_slightly_worse_answer_fails(name, power, layout):
    assert outcome(name, *case(name, power, layout)) == "right"


@pytest.mark.parametrize("name", OBJECTIVES)
@pytest.mark.parametrize("shape", SHAPES)
def test_a_variant_takes_a_problem_with_no_neighbouring_blocks(name, shape):
    problem, variant = SHAPES[shape], EXAMPLES[name]
    assert certify(problem, reference.solve(problem, variant=variant).coef, variant=variant)


@pytest.mark.parametrize("name", OBJECTIVES)
def test_a_variant_keeps_an_excluded_block_at_zero(name):
    problem = identity([3, 2, 1], lam=0.1, weights=[np.inf, 1, 1])
    C = reference.solve(problem, variant=EXAMPLES[name]).coef
    assert abs(C[0]) < 1e-8 < C[1]


@pytest.mark.parametrize("name", ["overlapping", "latent", "tree"])
def test_with_one_block_the_sets_give_the_plain_problem(name):
    problem = SHAPES["one block"]
    assert certify(problem, reference.solve(problem, variant=EXAMPLES[name]).coef)
