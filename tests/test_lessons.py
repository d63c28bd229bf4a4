"""Each lesson runs alone. Each exercise accepts right answers, and says what is wrong with the likely wrong ones."""

import contextlib
import io
import re
import runpy
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.linalg import norm, pinv
from scipy import sparse
from scipy.linalg import hadamard, null_space
from scipy.optimize import brentq
from scipy.special import kl_div
from scipy.stats import norm as gaussian

from bgsc import InputError, fast
from bgsc.verification import PhaseTransition, phase_transition

FOLDER = Path(__file__).parents[1] / "docs" / "lessons"
LESSONS = {path.stem.split("_")[1]: path for path in sorted(FOLDER.glob("[0-9]*.py"))}
answers = SimpleNamespace(**runpy.run_path(FOLDER / "answers.py"))
# A lesson has one exercise, named after the lesson, except for these. Each exercise comes with the name of its stub.
EXERCISES = {"solver": {"update": "attempt"}, "duality": {"duality": "attempt", "poisson": "poisson_attempt"}}


def by_block(factor):
    """Lesson 1's answer, with each block multiplied by `factor(block, lam)`."""
    return lambda X, lam: np.vstack([part * factor(part, lam) for part in np.split(X, len(X) // 2)])


def shrink_in_place(X, lam):
    for part in np.split(X, len(X) // 2):
        part *= 1 - lam / norm(part) if norm(part) > lam else 0
    return X


def two_bases(n):
    return np.hstack([np.eye(n), hadamard(n) / np.sqrt(n)])


def one_block_more(k):
    """An identity, and a flat block whose coherence with each of its blocks is √(2/n)."""
    n = 2 * (2 * k - 1) ** 2 + 2
    return np.hstack([np.eye(n), np.tile([[1, 1], [1, -1]], (n // 2, 1)) / np.sqrt(n)])


def shrunk_fit(factor, inverse=pinv):
    """Lesson 4's answer, with least squares multiplied by `factor(fit, R, lam)`."""
    return lambda A, R, lam: inverse(A) @ R * factor(A @ inverse(A) @ R, R, lam)


def shrinkage(fit, R, lam):
    return 1 - lam / max(norm(fit), lam)


def longest(D, theta):
    return norm((D.T @ theta).reshape(-1, 3), axis=1).max()


def poisson_dual(D, x, offset, c, lam, *, divisor=lambda s: max(s, 1), value=None):
    """Lesson 5's second answer, with the residual divided by `divisor(s)`, and `value(x, θ)` for each entry's term."""
    r = x - np.exp(D @ c + offset)
    theta = r / divisor(longest(D, r) / lam)
    return (value or poisson_value)(x, theta).sum() - theta @ offset


def poisson_value(x, theta):
    return kl_div(x, 1) - kl_div(x - theta, 1)  # kl_div(m, 1) is the conjugate, plus 1.


def prox(problem, v, threshold, divisor):
    return answers.prototyping(problem.replace(lam=threshold), v, 1) * 4 / divisor


def atom_by_bisection(nu, Phi, beta):
    e, V = np.linalg.eigh(beta * Phi)
    low, high = 0, norm(nu)
    for _ in range(60):
        d = V @ (V.T @ nu / (e + (sigma := (low + high) / 2)))
        low, high = (sigma, high) if norm(d) > 1 else (low, sigma)
    return d


def root_of(Phi):
    e, V = np.linalg.eigh(Phi)
    return V * np.sqrt(e.clip(0))


def unit(d):
    return d / norm(d)


def correlations(D, x):
    return (D.T @ (x - x.mean())).reshape(-1, 3)


def crossing(z, threshold):
    """The λ at which a block's ‖(z − threshold(λ))₊‖ is λ."""
    return brentq(lambda lam: norm(np.maximum(z - threshold(lam), 0)) - lam, 0, 2 * norm(z) + 1)


OTHER_ANSWERS = {
    "blocks": [shrink_in_place],
    "lift": [lambda D, s: sparse.hstack([sparse.kron(sparse.eye(s), atom[:, None]) for atom in D.T])],
    "recovery": [one_block_more, lambda k: 7 * answers.recovery(k)[::-1]],
    "update": [lambda A, R, lam: answers.update(A, R, lam) + null_space(A).sum(axis=1, keepdims=True)],
    "duality": [lambda D, x, theta: max(sign * x @ theta for sign in (1, -1)) / (longest(D, theta) or 1)],
    "poisson": [poisson_dual],
    "prototyping": [lambda p, v, t: prox(p, v / (1 + 3 * t), t * p.lam / (1 + 3 * t), 1)],
    "learning": [atom_by_bisection, lambda nu, Phi, beta: fast.atom_update(nu, 1, root_of(Phi), beta=beta)],
    "proofs": [lambda a, b, lam: a < lam**2 and lam**2 + a > b and 4 * lam**2 * a < (lam**2 + a - b) ** 2],
    "terms": [lambda D, x, tau: max(crossing(abs(z), lambda lam: lam * tau) for z in correlations(D, x))],
}

# For each exercise: words from an explanation, and a mistake that should get it. None stands for the lesson's stub.
MISTAKES = {
    "blocks": {
        "signals are shrunk by different": None,
        "two rows of a block": lambda X, lam: X * np.maximum(1 - lam / norm(X, axis=1, keepdims=True), 0),
        "past zero": by_block(lambda part, lam: 1 - lam / norm(part)),
        "all zeros": by_block(lambda part, lam: max(norm(part) - lam, 0) / norm(part)),
        "the same factor": lambda X, lam: X * max(1 - lam / norm(X), 0),
        "wrong length": by_block(lambda part, lam: max(1 - lam / norm(part, 2), 0)),
        "shape": lambda X, lam: answers.blocks(X, lam).ravel(),
    },
    "lift": {
        "columns are right": None,
        "rows are right": lambda D, s: np.kron(D, np.eye(s)),
        "another signal": lambda D, s: np.kron(D, np.ones((s, s))),
        "For s = 2 the shape": lambda D, s: answers.lift(D, 3),
        "one atom, unchanged": lambda D, s: answers.lift(D / norm(D, axis=0), s),
    },
    "recovery": {
        "too coherent for k = 4": None,
        "too coherent for k = 2": lambda k: two_bases(2 ** (2 * k * k).bit_length()),  # for kμ < 1
        "more atoms than rows": lambda k: np.eye(2 * k),
        "does not span a plane": lambda k: np.eye(2 * k, 2 * k + 2),
        "share a direction": lambda k: np.tile(np.eye(2 * k), 2),
        "orthonormal": lambda k: np.hstack([np.eye(256), hadamard(256)]),
    },
    "update": {
        "Doubling the atoms": None,
        "zero case": shrunk_fit(lambda fit, R, lam: 1 - lam / norm(fit)),
        "outside the block's span": shrunk_fit(lambda fit, R, lam: shrinkage(R, R, lam)),
        "dependent": shrunk_fit(shrinkage, lambda A: np.linalg.solve(A.T @ A, A.T)),
        "nothing to fit": shrunk_fit(lambda fit, R, lam: max(norm(fit) - lam, 0) / norm(fit)),
        "wrong way": shrunk_fit(lambda fit, R, lam: np.maximum(1 - lam / norm(fit, axis=0), 0)),
        "wrong length": shrunk_fit(lambda fit, R, lam: shrinkage(fit, R, lam / 2)),
    },
    "duality": {
        "Only a feasible θ": None,
        "may be longer": lambda D, x, theta: abs(x @ theta) / max(1, longest(D, theta)),
        "may be negative": lambda D, x, theta: x @ theta / longest(D, theta),
        "still breaks": lambda D, x, theta: abs(x @ theta) / abs(D.T @ theta).max(),
        "not the best": lambda D, x, theta: abs(x @ theta) / norm(D.T @ theta),
        "not finite": lambda D, x, theta: abs(x @ theta) / longest(D, theta),
    },
    "poisson": {
        "missing from the dual value": None,
        "wrong sign": lambda D, x, o, c, lam: poisson_dual(
            D, x, o, c, lam, value=lambda x, theta: poisson_value(x, theta) + 2 * theta * o
        ),
        "ignores the offset": lambda D, x, o, c, lam: poisson_dual(D, x, 0 * o, c, lam),
        "not scaled": partial(poisson_dual, divisor=lambda s: 1),
        "Never scale a residual up": partial(poisson_dual, divisor=lambda s: s),
        "constant A*(x)": partial(poisson_dual, value=lambda x, theta: 1 - kl_div(x - theta, 1)),
        "for squares": partial(poisson_dual, value=lambda x, theta: x * theta - theta**2 / 2),
        "a count is 0": partial(poisson_dual, value=lambda x, theta: poisson_value(x, theta) + 0 * np.log(x)),
        "one number": lambda D, x, o, c, lam: x,
        "but should be": partial(poisson_dual, divisor=lambda s: 2 * s),
    },
    "prototyping": {
        "not the threshold": None,
        "squared term is missing": lambda p, v, t: prox(p, v, t * p.lam, 1),
        "wrong factor": lambda p, v, t: prox(p, v, t * p.lam, 1 + 1.5 * t),
        "the step t": lambda p, v, t: prox(p, v, p.lam, 4),
        "depend on λ": lambda p, v, t: prox(p, v, t, 1 + 3 * t),
        "its direction": lambda p, v, t: (v - v.clip(-t * p.lam, t * p.lam)) / (1 + 3 * t),
        "past zero": lambda p, v, t: v * (1 - t * p.lam / np.bincount(p.blocks, v**2) ** 0.5)[p.blocks] / (1 + 3 * t),
    },
    "learning": {
        "not the minimum": None,
        "not an atom of length 1": lambda nu, Phi, beta: np.linalg.solve(np.eye(len(nu)) + beta * Phi, nu),
        "ν normalised": lambda nu, Phi, beta: unit(nu),
        "null space": lambda nu, Phi, beta: unit(pinv(beta * Phi, rtol=1e-9) @ nu),
        "factor β": lambda nu, Phi, beta: answers.learning(nu, Phi, 1),
        "points away": lambda nu, Phi, beta: answers.learning(-nu, Phi, beta),
    },
    "proofs": {
        "rounded": None,
        "forgets their signs": lambda a, b, lam: 4 * a * b < (lam**2 - a - b) ** 2,
        "Both terms count": lambda a, b, lam: a < lam**2,
        "cross term": lambda a, b, lam: a + b < lam**2,
        "a tie": lambda a, b, lam: a + b <= lam**2 and 4 * a * b <= (lam**2 - a - b) ** 2,
        "well below": lambda a, b, lam: a + b < lam,
    },
    "terms": {
        "Adding a constant": None,
        "depend on τ": lambda D, x, tau: answers.terms(D, x, 0),
        "Negating": lambda D, x, tau: max(crossing(z, lambda lam: lam * tau) for z in correlations(D, x)),
        "Doubling": lambda D, x, tau: max(crossing(abs(z), lambda lam: tau) for z in correlations(D, x)),
        "a smaller λ too": lambda D, x, tau: answers.terms(D, x, 0) / (1 + tau),
        "still active": lambda D, x, tau: abs(correlations(D, x)).max() / (1 + tau),
    },
}


def run(topic):
    """A lesson's names, what it printed and its figures, when it is run from an empty folder."""
    names, figures, output = {}, [], io.StringIO()
    plt.switch_backend("agg")
    with TemporaryDirectory() as folder, contextlib.chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(FOLDER)  # Python does this for a script, and Jupyter for a notebook.
        patch.setattr(plt, "show", lambda: (figures.append(plt.gcf()), plt.gcf().canvas.draw(), plt.close()))
        with contextlib.redirect_stdout(output):
            exec(compile(LESSONS[topic].read_text("utf-8"), LESSONS[topic], "exec"), names)
    return SimpleNamespace(**names, printed=output.getvalue(), figures=figures)


def numbers(lesson, pattern):
    """The numbers on each printed line that matches."""
    lines = [line for line in lesson.printed.splitlines() if re.search(pattern, line)]
    return np.array([re.findall(r"-?\d+(?:\.\d+)?(?:e[-+]\d+)?", line) for line in lines], dtype=float)


def blocks_shows(lesson):
    plain, reconstructed = numbers(lesson, "mixing")
    assert plain[0] != plain[1]
    assert reconstructed[0] == reconstructed[1]
    assert np.flatnonzero(lesson.fast.solve(lesson.coding).active_blocks).tolist() == [2, 3]


def lift_shows(lesson):
    kept, grown = numbers(lesson, "^(optimum|coherence)"), numbers(lesson, "p = +[12]")[:, 1:]
    assert [computed - theory for computed, theory in [*kept, *grown]] == [0] * 4


def recovery_shows(lesson):
    computed, theory = numbers(lesson, "μ =")
    assert computed.tolist() == theory.tolist()
    rates, bars = lesson.transition.rates, lesson.transition.error_bars()
    assert (rates[1] - bars[1, 0] > rates[0] + bars[0, 1]).any()  # Groups help by more than chance.
    assert round(1 - bars[0, 0, 0], 2) == 0.93
    assert lesson.solution.active_blocks.ravel().tolist() == [True, True, False]
    assert re.search("X is recovered.*\n.*not independent", lesson.printed)


def solver_shows(lesson):
    curve = lesson.total**-0.5
    assert (np.diff(curve) > 0).all()
    assert (np.diff(curve, 2) < 0).all()
    assert curve[0] < 1 < curve[-1]


def duality_shows(lesson):
    assert numbers(lesson, "^slope").tolist() == [[2, 2], [1, 1], [1, 1]]
    assert numbers(lesson, "Pass")[0, 0] > 1e-6
    assert re.search("Fail.*\nundecided", lesson.printed)
    conjugates, values, gaps = (numbers(lesson, words) for words in ("grid's maximum", ": bgsc", "our gap"))
    assert (len(conjugates), len(values), len(gaps)) == (3, 3, 6)
    assert (conjugates < [1e-6, 1e-13]).all()
    assert np.ptp(values, axis=1).max() < 2e-7
    _, excess, ours, certified = gaps.T
    assert (excess <= certified).all()
    improved = [0, 4]  # squares and Poisson, at the smaller error
    assert (ours[improved] > 1e-6).all()
    assert (certified[improved] < 2 * excess[improved]).all()
    np.testing.assert_allclose(np.delete(certified, improved), np.delete(ours, improved), rtol=0.1)
    assert re.findall("certify's gap .*, (.*)", lesson.printed) == ["pass", "fail"] * 3


def prototyping_shows(lesson):
    np.testing.assert_allclose(lesson.first_try(lesson.problem), lesson.truth.coef, atol=1e-5)
    assert lesson.caught.failures[0].problem.lam != 1
    assert len(np.unique(lesson.truth.coef.round(4))) < 8


def learning_shows(lesson):
    assert round(np.log10(lesson.fall), 1) == 1
    assert lesson.rise <= 0
    assert lesson.models[0].history_[-1]["coherence"] > 0.95


def proofs_shows(lesson):
    assert [side < lesson.lam for side in lesson.sides[3]] == lesson.proof.zero_blocks.ravel().tolist()
    assert not any(side < lesson.lam for side in lesson.sides[0])
    assert (lesson.proof.unique, lesson.second.verdict, lesson.second.unique) == (True, "pass", False)
    assert re.search("(?s)Every claim holds.*of coef\nREJECTED", lesson.printed)


def terms_shows(lesson):
    by_hand, solved = numbers(lesson, "^(three steps|CVXPY)")
    assert by_hand.tolist() == solved.tolist()
    assert ((lesson.left.max(axis=1) > lesson.lams) == (lesson.lams < lesson.lam_max)).all()
    assert [stated == reduced for stated, reduced in numbers(lesson, "reduced")] == [True] * 3 + [False] * 3
    assert [before == after for before, after in numbers(lesson, "^(ridge|sign)")] == [True, False]
    assert np.diff(numbers(lesson, "^l1")[0, 1:]) != 0


# One test for each lesson, so that no two of pytest's workers run the same one.
@pytest.mark.parametrize("topic", LESSONS)
def test_a_lesson_shows_what_it_says_and_marks_its_exercise(topic):
    lesson = run(topic)
    assert lesson.figures
    globals()[f"{topic}_shows"](lesson)
    for exercise, stub in EXERCISES.get(topic, {topic: "attempt"}).items():
        check, attempt = getattr(lesson, f"check_{exercise}"), getattr(lesson, stub)
        assert check.__module__ == "grading"
        marks_right_and_wrong_answers(exercise, check, attempt, lesson.printed)


def marks_right_and_wrong_answers(exercise, check, attempt, printed):
    for answer in [getattr(answers, exercise), *OTHER_ANSWERS[exercise]]:
        assert check(answer)
    explanations = set()
    for words, mistake in MISTAKES[exercise].items():
        with np.errstate(all="ignore"):
            mark = check(mistake or attempt)
        assert not mark, words
        assert words in str(mark)
        assert repr(mark) == str(mark)
        assert mistake or mark in printed
        explanations.add(str(mark))
    assert len(explanations) == len(MISTAKES[exercise]) > 3


def test_error_bars_end_where_the_score_test_starts_to_reject():
    rates = np.array([[0, 0.3, 1], [0.1, 0.5, 0.9]])
    fields = {"ks": np.arange(3), "group_sizes": np.arange(2), "rates": rates, "guaranteed": 0}
    bars = PhaseTransition(**fields, trials=10).error_bars()
    ends = rates[:, None] + bars * [[-1], [1]]
    np.testing.assert_allclose(bars, gaussian.ppf(0.975) * np.sqrt(ends * (1 - ends) / 10), atol=1e-12)
    assert (bars.sum(axis=1) > 0).all()
    assert phase_transition(np.eye(2), 1, ks=[1], trials=7).trials == 7
    with pytest.raises(InputError, match="trials"):
        PhaseTransition(**fields).error_bars()
