from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bgsc import Problem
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
