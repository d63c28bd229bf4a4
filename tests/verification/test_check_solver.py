import re
import subprocess
import sys
from unittest import SkipTest

import numpy as np
import pytest

from bgsc import InputError, Problem, fast
from bgsc.verification import certify, check_solver, parametrize_with_checks
from bgsc.verification._checker._check_solver import replay, suite_for

ZEROS = "zero atoms, blocks and signals"


@pytest.fixture
def check(tmp_path):
    return lambda solve, **options: check_solver(solve, cases=2, save_to=tmp_path, **options)


def wrong_if_large(problem):
    return fast.solve(problem).coef * (0.9 if 300 < len(problem.weights) < 1000 else 1)


@parametrize_with_checks(wrong_if_large, cases=2, expected_failures={"many blocks": "planted"})
def test_as_a_parametrisation(check):
    check()


def test_a_failure_is_shrunk_saved_and_proved(check):
    def solve(problem):
        return fast.solve(problem.replace(lam=1.1 * problem.lam))

    failure = {failure.name: failure for failure in check(solve).failures}["many blocks"]
    problem = Problem.load(failure.file)
    assert problem.D.size <= 50
    assert certify(problem, solve(problem).coef).verdict == "fail"
    assert certify(problem, failure.better).objective < certify(problem, failure.answer).objective
    assert "a better point" in failure.detail


@pytest.mark.parametrize(
    ("solve", "words"),
    [
        (lambda problem: 1 / 0, "ZeroDivisionError"),
        (lambda problem: sys.exit(3), "SystemExit"),
        (lambda problem: None, "returned None"),
        (lambda problem: np.full(problem.D.shape[1], np.nan), "NaN"),
        (lambda problem: np.zeros(problem.D.shape[1] + 1), "shape"),
        (lambda problem: problem.weights.fill(7), "modified its input"),
    ],
)
def test_a_broken_solver_fails_every_check(check, solve, words):
    report = check(solve)
    assert len(report.failures) == len(report.checks) > 15
    assert all(words in failure.detail for failure in report.failures)


def test_expected_failures(check):
    assert check(wrong_if_large, expected_failures={"many blocks": "planted"})
    report = check(fast.solve, expected_failures={"many blocks": "planted"})
    assert [failure.verdict for failure in report.failures] == ["unexpected pass"]
    assert not check(lambda problem: 1 / 0, expected_failures={c.name: "all" for c in report.checks})
    with pytest.raises(InputError, match="known answers"):
        check(fast.solve, expected_failures={"typo": ""})


def test_skipped_cases_are_counted(check):
    def solve(problem, most=10):
        if len(problem.D) > most:
            raise SkipTest
        return fast.solve(problem)

    report = check(solve)
    assert report
    assert "skipped cases" in report.summary
    assert not check(lambda problem: solve(problem, most=0))
    assert not check(lambda problem: solve(problem, most=0 if problem.X.any() else 99))


def test_undecided_is_not_a_pass():
    report = replay(lambda problem: [1, 0], Problem(np.diag([1, 1e-9]), [1, 1e-9], blocks=1), tol=1e-6)
    assert not report
    assert "undecided (1 undecided)" in str(report)


@pytest.mark.parametrize("word", ["only-lasso", "only-equal-blocks"])
def test_narrowing_holds_while_shrinking(check, word):
    seen = []
    check(lambda problem: seen.append(problem) or np.ones(problem.D.shape[1]), supports={word})
    assert all((np.diff(problem.blocks) >= 0).all() and np.ptp(np.bincount(problem.blocks)) == 0 for problem in seen)
    assert (max(np.bincount(problem.blocks).max() for problem in seen) == 1) == (word == "only-lasso")


def test_the_summary_counts_the_failures_by_kind(check):
    def solve(problem):
        if len(problem.D) > 10_000:
            raise ValueError("There are too many rows.")
        return [fast.solve(problem)][len(problem.D) // 1000]

    report = check(solve, checks=["plain problems", "a thousand rows", "ten thousand rows"])
    assert report.summary == "FAILED: 2 of 3 checks failed (1 crashed, 1 refused), with seed 0."
    assert [each["kind"] for each in report.as_dict()["checks"]] == ["", "crashed", "refused"]


def refuses(problem):
    raise NotImplementedError("Blocks are not supported.")


@pytest.mark.parametrize(
    ("solve", "kind"),
    [
        (refuses, "refused"),
        (lambda problem: fast.solve(problem.replace(p=3)), "refused"),
        (lambda problem: np.ones(2) + np.ones(3), "crashed"),
        (lambda problem: np.stack([np.ones(2), np.ones(3)]), "crashed"),
        (lambda problem: np.linalg.inv(np.zeros((2, 2))), "crashed"),
        (lambda problem: None, "wrong"),
    ],
)
def test_a_refusal_is_not_a_crash(small, solve, kind):
    assert replay(solve, small, 1e-6).checks[0].kind == kind


def test_a_repeated_exception_is_shown_once_with_its_traceback(check):
    text = str(check(refuses))
    assert text.count("Blocks are not supported.") == 2  # as the message, and as the line that raised it
    assert text.count("in refuses") == 1
    assert "Likewise: plain problems; uneven blocks" in text


def test_a_failure_is_written_out_in_round_numbers(check):
    report = check(lambda problem: fast.solve(problem).coef * 1.02, checks="small signals")
    (failure,) = report.failures
    (call,) = re.findall(r"on (Problem\(.*\))", failure.detail)
    np.testing.assert_array_equal(eval(call).D, failure.problem.D)
    assert eval(call).lam == failure.problem.lam
    assert not re.search(r"\d{4}|e-", call)


def test_an_error_is_measured_and_shown_at_its_own_size(small):
    """The objective is 1e-24 times 4.625, and the answer's is higher by 0.0008 times as much."""
    tiny = small.replace(X=1e-12 * small.X, lam=1e-12)
    (failure,) = replay(lambda problem: [2.424e-12, 3.232e-12, 0, 0], tiny, 1e-6).failures
    assert failure.worst_error == pytest.approx(0.0008 / 4.6258, rel=1e-3)
    assert "(2.424e-12, 3.232e-12, 0, 0)" in failure.detail
    assert "(2.4e-12, 3.2e-12, 0, 0)" in failure.detail


def test_checks_are_chosen_by_name_and_report_as_they_end(check, capsys):
    report = check(fast.solve, checks=["tiny problems", "known answers"], verbose=True)
    assert [each.name for each in report.checks] == ["known answers", "tiny problems"]
    assert capsys.readouterr().err == "1/2 known answers: pass\n2/2 tiny problems: pass\n"
    for names in (["typo"], []):
        with pytest.raises(InputError, match="the checks are: known answers"):
            check(fast.solve, checks=names)


def asked(**options):
    """Each check's problems."""
    problems = {}

    def declines(problem):
        problems.setdefault(name, []).append(problem)
        raise SkipTest

    suite = suite_for(declines, **options)
    for name in suite.runs:
        suite.runs[name]()
    return problems


@pytest.mark.parametrize(("supports", "ndim"), [((), 1), ("groups", 2)])
def test_each_difficulty_stays_in_its_own_check(supports, ndim):
    problems = asked(supports=supports)
    del problems["small whole numbers"], problems["structured dictionaries"]  # Here they meet on purpose.
    assert {name for name, own in problems.items() if any(not q.X.any(axis=0).all() for q in own)} == {ZEROS}
    assert {name for name, own in problems.items() if any(not q.D.any(axis=0).all() for q in own)} == {ZEROS}
    problems.pop("one signal as a vector", None)
    assert {q.X.ndim for own in problems.values() for q in own} == {ndim}


@pytest.mark.parametrize("form", ["bounded", "exact"])
def test_a_solver_with_no_penalised_form(check, form):
    def solve(problem):
        assert problem.form == form
        return fast.solve(problem)

    report = check(solve, supports={"no-penalised", form})
    assert report, str(report)
    assert len(report.checks) > 20
    assert not any(each.skipped for each in report.checks)
    with pytest.raises(InputError, match="exact, bounded, or both"):
        check(solve, supports="no-penalised")


@pytest.mark.parametrize("factor", [1, 1.5])
def test_a_proximal_operator_gets_only_the_identity(check, factor):
    """Also while a failure is shrunk and diagnosed."""
    dictionaries = []

    def prox(problem):
        dictionaries.append(problem.D)
        X = problem.X.reshape(len(problem.X), -1)
        norms = np.sqrt(np.bincount(problem.blocks, (X**2).sum(axis=1)))[problem.blocks, None]
        return X * (1 - factor * problem.lam / np.maximum(norms, factor * problem.lam))

    report = check(prox, supports="only-identity")
    assert all(np.array_equal(D, np.eye(len(D))) for D in dictionaries)
    assert report.passed == (factor == 1)
    assert ("λ multiplied by 1.5" in report.diagnosis) == (factor > 1)


SEEDED = """
import hashlib
from unittest import SkipTest
from bgsc.verification import check_solver
CONSTANTS = {}
digest = hashlib.sha1()
def solve(problem):
    digest.update(problem.D.tobytes() + problem.X.tobytes())
    raise SkipTest
check_solver(solve, supports=["groups", "weights"], seed=3, cases=5)
print(digest.hexdigest())
"""


def test_a_seed_means_one_set_of_problems(tmp_path):
    digests = set()
    for name, constants in {"here": "1, 2", "there": "5, 7, 0.25, 4000"}.items():
        (folder := tmp_path / name).mkdir()
        (folder / "mine.py").write_text(SEEDED.format(constants))
        digests.add(subprocess.check_output([sys.executable, "-B", "mine.py"], cwd=folder))
        assert [path.name for path in folder.iterdir()] == ["mine.py"]
    assert len(digests) == 1
    first, second = (asked(seed=seed, checks="plain problems")["plain problems"][0] for seed in (0, 1))
    assert not np.array_equal(first.D, second.D)


def test_no_check_asks_for_an_optimum_of_zero():
    """Only an answer that is right to its last bits would pass there, and an iterative solver's never is."""
    report = check_solver(lambda problem: fast.solve(problem).coef * (1 + 1e-12), supports={"weights"}, cases=25)
    assert report, str(report)
