"""Generated problems with further terms are feasible, varied, and scaled so that the terms matter."""

import numpy as np
import pytest

from bgsc.verification import strategies
from bgsc.verification._checker._results import Results
from bgsc.verification._checker._search import add_generated
from bgsc.verification._generate._further import words_of
from bgsc.verification._generate._spec import FURTHER, WIDENING


def generated(strategy, count):
    found = []
    add_generated(Results(found.append), strategy, count, "0", 0)
    return found


@pytest.fixture(scope="module")
def mixed():
    return generated(strategies.problems(WIDENING | FURTHER), 400)


@pytest.mark.parametrize("word", sorted(FURTHER))
def test_a_word_brings_its_term_and_no_other(word):
    assert set().union(*map(words_of, generated(strategies.problems({word}), 10))) == {word}


def test_each_term_comes_in_every_shape(mixed):
    complex_parts = {(np.iscomplexobj(q.D), np.iscomplexobj(q.X)) for q in mixed}
    assert len(complex_parts) == 4
    assert {q.fit_weights.ndim for q in mixed} == {1, 2}
    assert {q._is_nan is None for q in mixed if not q.fit_weights.all()} == {True, False}
    assert {q.l1.all() for q in mixed if q.l1.any()} == {q.ridge.all() for q in mixed if q.ridge.any()} == {True, False}
    assert max(len(words_of(q)) for q in mixed) >= 5


def test_an_exact_problem_has_no_dust_in_a_row_that_no_atom_reaches():
    problems = generated(strategies.problems({"exact", "no-penalised", "sparse", "complex"}), 300)
    unreached = [q.X[~q.D.any(axis=1)] for q in problems if q.form == "exact" and not q.D.any(axis=1).all()]
    assert unreached
    assert not any(rows.any() for rows in unreached)
