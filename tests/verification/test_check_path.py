import numpy as np
import pytest

from bgsc import InputError, fast
from bgsc.verification import Command, check_path


@pytest.fixture
def check(tmp_path):
    return lambda path, **options: check_path(path, cases=2, save_to=tmp_path, **options)


def test_the_fast_path_passes(check):
    report = check(fast.path, supports={"groups", "weights"})
    assert report, str(report)
    assert not report.notes


def test_a_path_that_sorts_fails_only_where_the_order_matters(check):
    report = check(lambda problem, lams: fast.path(problem, np.sort(lams)[::-1]))
    assert [failure.name for failure in report.failures] == ["increasing lambda", "lambda in no order"]
    assert report.diagnosis == "Its answers are in the order of decreasing λ, and not in the order given."
    failure = report.failures[0]
    assert len(failure.lams) == 2
    assert failure.problem.lam in failure.lams


def in_place(problem, lams):
    C = np.zeros(len(problem.blocks))
    return [np.copyto(C, solution.coef) or C for solution in fast.path(problem, lams)]


@pytest.mark.parametrize(
    ("path", "words"),
    [
        (in_place, "one array is updated in place"),
        (lambda problem, lams: fast.path(problem, lams * len(problem.D)), "λ multiplied by n"),
        (lambda problem, lams: fast.path(problem, lams[1:]), "each of the 2 λ, not 1"),
        (lambda problem, lams: fast.solve(problem), "λ, not Solution"),
        (lambda problem, lams: lams.sort() or fast.path(problem, lams), "modified its input, lams"),
    ],
)
def test_a_wrong_path(check, path, words):
    assert words in str(check(path, checks=["plain problems", "uneven blocks"]))


def test_what_has_no_path(check):
    with pytest.raises(InputError, match="Leave exact out"):
        check(fast.path, supports="exact")
    with pytest.raises(InputError, match="one λ at a time"):
        check(Command("true"))
