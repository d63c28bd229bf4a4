"""The variants of examples/variants.py are the models that they claim to be, and are judged rightly at any scale."""

import numpy as np
import pytest
from shipped_variants import EXAMPLES, LAYOUTS, OBJECTIVES, case, outcome

from bgsc import InputError, Problem, reference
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
    # The edge pulls c₀ and −c₁ together by λγ each, and then each moves λ towards zero.
    "graph_guided": (identity([6, -3], params={"gamma": 0.5, "edges": [[0, 1]], "signs": [-1]}), [4.5, -2.5]),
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
NO_GRAPH = {"gamma": 1, "edges": np.zeros((0, 2), int), "signs": []}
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
    problem, variant = SHAPES[shape].replace(params=NO_GRAPH), EXAMPLES[name]
    assert certify(problem, reference.solve(problem, variant=variant).coef, variant=variant)


@pytest.mark.parametrize("name", OBJECTIVES)
def test_a_variant_keeps_an_excluded_block_at_zero(name):
    problem = identity([3, 2, 1], lam=0.1, weights=[np.inf, 1, 1], params=NO_GRAPH)
    problem = problem.replace(X=[1, 1, -1]) if name == "logistic" else problem
    C = reference.solve(problem, variant=EXAMPLES[name]).coef
    assert abs(C[0]) < 1e-8 < C[1]


@pytest.mark.parametrize("name", ["overlapping", "latent", "tree"])
def test_with_one_block_the_sets_give_the_plain_problem(name):
    problem = SHAPES["one block"]
    assert certify(problem, reference.solve(problem, variant=EXAMPLES[name]).coef)


_rng = np.random.default_rng(0)
_D, _X = _rng.normal(size=(8, 6)), np.array([1.0, 1, 1, -1, 1, -1, 1, 1])
_D[:, :2] = _X[:, None] * np.eye(2).repeat(4, axis=0) + _D[:, :2] / 10  # Each fits half of X, so both are in use,
_D[:, 2] -= 2 * _X  # and this one's coefficient is negative
TERMS = {
    "p": {"p": 1},
    "reconstructed": {"reconstructed": True},
    "weights": {"weights": [3, 0.5, 2]},
    "l1": {"l1": 0.5},
    "ridge": {"ridge": 2},
    "nonnegative": {"nonnegative": True},
    "intercept": {"intercept": True},
    "fit_weights": {"fit_weights": _rng.uniform(0.2, 3, 8)},
    "a missing entry": {"X": np.append(_X[:-1], 1e9), "fit_weights": [1] * 7 + [0]},
    "complex": {"D": _D + 1j * _D[::-1]},
    "bounded": {"lam": None, "max_residual": 2.8},
}


@pytest.mark.parametrize("term", TERMS)
@pytest.mark.parametrize("name", OBJECTIVES)
def test_each_term_changes_the_optimum_or_is_refused(name, term):
    plain = Problem(_D, _X, blocks=2, lam=0.2, params={"gamma": 0.5, "edges": [[0, 3]], "signs": [-1]})
    try:
        changed = reference.solve(plain.replace(**TERMS[term]), variant=EXAMPLES[name]).objective
    except InputError as error:
        changed = str(error)
    if isinstance(changed, str):
        assert "does not take" in changed
    elif term == "a missing entry":
        shorter = reference.solve(plain.replace(D=_D[:-1], X=_X[:-1]), variant=EXAMPLES[name]).objective
        assert changed == pytest.approx(shorter, rel=1e-7)
    elif (name, term) not in [("simplex", "nonnegative"), ("nonnegative_sparse_group", "nonnegative")]:
        assert changed != pytest.approx(reference.solve(plain, variant=EXAMPLES[name]).objective, rel=1e-6)


@pytest.mark.parametrize("labels", [[0, 1], [1, 2]])
def test_logistic_refuses_labels_of_one_sign(labels):
    with pytest.raises(InputError, match="must be −1 and 1"):
        reference.solve(identity(labels), variant=EXAMPLES["logistic"])


def test_the_intercept_of_logistic_is_the_log_odds():
    problem = Problem(np.ones((4, 1)), [1, 1, 1, -1], blocks=1, lam=1, intercept=True, fit_weights=[1, 1, 2, 1])
    assert reference.solve(problem, variant=EXAMPLES["logistic"]).intercept == pytest.approx(np.log(4), rel=1e-4)
