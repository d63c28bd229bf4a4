from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import pytest

from bgsc import InputError
from bgsc.verification import Trace, _trace, plot_traces

RIGHT = np.array([2.4, 3.2, 0, 0])


def traced(problem, iterates, **options):
    trace = Trace(problem, **options)
    for C in iterates:
        trace(C)
    return trace


def test_the_suboptimality(small):
    trace = traced(small, [np.zeros(4), RIGHT * 1.0005, RIGHT, np.full(4, np.nan)])
    np.testing.assert_allclose(trace.suboptimality, [8 / 4.625, 2e-6 / 4.625, 0, np.inf], rtol=1e-6, atol=1e-13)
    assert trace.optimum == pytest.approx(4.625)


def test_an_iterate_that_breaks_the_constraint_is_not_optimal(small):
    trace = traced(small.replace(lam=None), [[3, 4, 0.3, 0.4], [4, 3, 0.3, 0.4]])
    np.testing.assert_allclose(trace.suboptimality, [0, np.sqrt(2 / 25.25)], atol=1e-12)


def at_most_one(problem, pieces):
    return cp.Problem(cp.Minimize(pieces.objective), [pieces.coef <= 1])


def with_a_variable(problem, pieces):
    slack = cp.Variable(nonneg=True)
    return cp.Problem(cp.Minimize(pieces.objective + slack), [pieces.coef <= 1])


@pytest.mark.parametrize("variant", [at_most_one, with_a_variable])
def test_a_variant(small, variant):
    trace = traced(small, [np.zeros(4), [1, 1, 0, 0], RIGHT], variant=variant)
    optimum = 6.625 + np.sqrt(2)
    np.testing.assert_allclose(trace.suboptimality[:2], [12.625 / optimum - 1, 0], atol=1e-7)
    assert trace.suboptimality[2] > 0.3


def test_its_own_time_is_left_out(small, monkeypatch):
    """The clock is read at the start, and on entering and leaving each call."""
    monkeypatch.setattr(_trace, "time", SimpleNamespace(perf_counter=iter([10, 11, 16, 18, 30]).__next__))
    np.testing.assert_array_equal(traced(small, [RIGHT, RIGHT]).seconds, [1, 3])


def test_the_plot(small, tmp_path):
    trace = traced(small, [np.zeros(4), RIGHT / 2])
    figure = plot_traces({"$a_{$": trace, "b": trace})
    figure.savefig(tmp_path / "traces.png")
    (axes,) = figure.axes
    np.testing.assert_array_equal(axes.lines[0].get_xydata().T, [trace.seconds, trace.suboptimality])
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["$a_{$", "b"]
    assert plot_traces({"c": trace}, ax=axes) is figure
    with pytest.raises(InputError, match="must map"):
        plot_traces([trace])
