from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bgsc import Problem, reference
from bgsc.verification._checker._results import Violation
from bgsc.verification._selfcheck._formulations import formulations_agree, well_scaled_problems
from bgsc.verification._selfcheck._properties import optimality_conditions, routes_agree
from bgsc.verification._selfcheck._verify import PROPERTIES


@pytest.mark.parametrize("name", PROPERTIES)
@given(data=st.data())
def test_property(name, data):
    holds, problems = PROPERTIES[name]
    assert holds(data.draw(problems)) <= 1e-6


@pytest.mark.parametrize("path", sorted(Path(__file__).with_name("hard").glob("*.npz")), ids=lambda path: path.stem)
def test_a_problem_that_once_broke_a_property(path):
    problem = Problem.load(path)
    assert routes_agree(problem) <= 1e-6
    if problem.p in (1, 2):
        assert optimality_conditions(problem) <= 1e-6


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parent.glob("hard-with-terms/*.npz")), ids=lambda path: path.stem
)
def test_a_problem_with_further_terms_that_once_broke_a_property(path):
    assert routes_agree(Problem.load(path)) <= 1e-6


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
