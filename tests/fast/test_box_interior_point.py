"""The interior point that takes many groups of the reconstructed penalty at p = 1 at once."""

import fast_methods as methods
import numpy as np
import pytest

from bgsc import ConvergenceError, Problem, fast
from bgsc.fast._methods import _box_interior_point
from bgsc.fast._methods._box_path import BoxPath
from bgsc.verification import certify

FORMS = [{"lam": 0.3}, {}, {"max_residual": 1}]
MAX_STEPS = 25


def draw(rng, form, signals=6):
    """Ragged blocks, of which one is unpenalised and one has a repeated atom."""
    D = rng.normal(size=(7, 14))
    D[:, 1] = D[:, 0]
    blocks = [0, 0, 0, 1, 2, 2, 3, 3, 3, 3, 4, 4, 5, 5]
    X = rng.normal(size=(7, signals))
    return Problem(D, X, blocks=blocks, groups=2, p=1, reconstructed=True, weights=[1, 0, 2, 1, 9, 0.5], **form)


@pytest.mark.parametrize("form", FORMS)
def test_it_finishes_alone_with_exact_zeros(rng, form):
    problem = draw(rng, form)
    with methods.only("box_interior_point"):
        solution = fast.solve(problem, max_iter=MAX_STEPS)
    with methods.only("interior_point"):
        expected = fast.solve(problem)
    assert certify(problem, solution)
    assert not solution.active_blocks.all()
    np.testing.assert_array_equal(solution.active_blocks, expected.active_blocks)


def test_a_dictionary_that_does_not_span_its_rows(rng):
    problem = Problem(rng.normal(size=(9, 4)), rng.normal(size=9), blocks=2, p=1, reconstructed=True, lam=0.1)
    with methods.only("box_interior_point"):
        assert certify(problem, fast.solve(problem))


@pytest.mark.parametrize("form", FORMS)
def test_the_groups_share_their_steps(rng, monkeypatch, form):
    steps, step = [], BoxPath.step
    monkeypatch.setattr(BoxPath, "step", lambda *args: steps.append(1) or step(*args))
    with methods.only("box_interior_point"):
        fast.solve(draw(rng, form, signals=60))
    assert len(steps) <= MAX_STEPS


def test_a_batch_that_is_too_large_goes_in_parts(rng, monkeypatch):
    problem = draw(rng, {"lam": 0.3})
    expected = fast.solve(problem).objective
    monkeypatch.setattr(_box_interior_point, "STACK_ENTRIES", 0)
    with methods.only("box_interior_point"):
        assert fast.solve(problem).objective == pytest.approx(expected, rel=1e-8)


def test_only_a_group_that_breaks_down_is_handed_over(rng, monkeypatch):
    problem = draw(rng, {"lam": 0.3})
    step = BoxPath.step

    def breaking(path, target):
        step(path, target)
        if len(target) == len(problem.groups):
            path.point.x[0] = np.nan

    monkeypatch.setattr(BoxPath, "step", breaking)
    with methods.only("box_interior_point"), pytest.raises(ConvergenceError) as caught:
        fast.solve(problem)
    finished = fast.solve(problem)
    np.testing.assert_allclose(caught.value.solution.coef[:, 1:], finished.coef[:, 1:])
    assert certify(problem, finished)


def test_max_iter_leaves_the_last_iterate(rng):
    with pytest.raises(ConvergenceError, match="Raise max_iter") as caught:
        fast.solve(draw(rng, {"lam": 0.3}), max_iter=6)
    assert caught.value.solution.gap < 0.1
