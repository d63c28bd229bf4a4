from dataclasses import replace
from itertools import product

import hard_problems
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bgsc import Problem, reference
from bgsc.fast import _plan
from bgsc.verification._checker._results import Violation
from bgsc.verification._generate._symmetries import SYMMETRIES
from bgsc.verification._selfcheck import _properties, _verify
from bgsc.verification._selfcheck._formulations import formulations_agree, well_scaled_problems
from bgsc.verification._selfcheck._verify import PROPERTIES


@pytest.mark.parametrize("name", PROPERTIES)
@given(data=st.data())
def test_property(name, data):
    holds, problems = PROPERTIES[name]
    assert holds(data.draw(problems)) <= 1e-6


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("path", hard_problems.PATHS, ids=lambda path: path.stem)
def test_a_problem_that_once_broke_a_property(path, seed):
    assert hard_problems.error(path, seed) <= 1e-6


def test_formulate_is_checked_in_every_form_with_every_penalty():
    problems = list(well_scaled_problems(seed=1, repeats=1))
    assert len({(problem.form, problem.reconstructed, problem.p) for problem in problems}) == 12


@pytest.mark.parametrize("wrong_if_lifted", [False, True])
@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda pieces: replace(pieces, objective=1.0001 * pieces.objective), "optimum of formulate"),
        (lambda pieces: replace(pieces, coef=1.0001 * pieces.coef), "misses the fast optimum"),
        (lambda pieces: replace(pieces, coef=-pieces.coef), "exceeds its bound"),
    ],
)
def test_a_wrong_formulation_is_found(monkeypatch, wrong_if_lifted, mistake, message):
    right = reference.formulate

    def wrong(problem, lifted):
        pieces = right(problem, lifted=lifted)
        return mistake(pieces) if lifted == wrong_if_lifted else pieces

    monkeypatch.setattr(reference, "formulate", wrong)
    with pytest.raises(Violation, match=message):
        formulations_agree(next(well_scaled_problems(seed=0, repeats=1)))


def test_the_generated_problems_reach_every_method_of_the_fast_solver(monkeypatch):
    methods = {"block_descent", "sparse_descent", "newton", "splitting", "only_point", "interior_point"}
    methods |= {"box_interior_point"}
    reached = set()

    def recorded(name, method):
        return lambda *arguments, **options: reached.add(name) or method(*arguments, **options)

    for name in methods:
        monkeypatch.setattr(_plan, name, recorded(name, getattr(_plan, name)))
    for seed, name in product(range(5), ("fast = reference = lifted", _verify.WAYS)):
        if reached != methods:  # Which problems a seed gives depends on the version of Hypothesis.
            assert _verify.check_property(name, _verify.DEFAULT_CASES, seed=seed).passed
    assert reached == methods


@pytest.mark.parametrize("seed", range(3))
def test_a_symmetry_asks_nothing_of_an_optimum_that_is_only_rounding(seed):
    (path,) = (path for path in hard_problems.PATHS if path.stem == "an-optimum-that-is-only-rounding")
    problem = hard_problems.perturbed(Problem.load(path), seed)
    assert _properties.respects(SYMMETRIES["scaling"])(problem) <= _properties.AGREEMENT
