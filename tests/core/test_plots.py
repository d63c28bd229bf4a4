import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from bgsc import InputError, Problem, fast, verification
from bgsc.learning import BlockSparseLogisticRegression, BlockSparseRegressor, BlockSparseRegressorCV
from bgsc.plots import plot_coefficients, plot_coherence, plot_cross_validation, plot_path

LABELS = ["_b", "$a_$", "_b", "$a_$"]  # Matplotlib would hide the first, and fail to parse the second.
SCATTERED = Problem(np.eye(4), [3, 0.3, 4, 0.4], blocks=LABELS, lam=1)


@pytest.fixture
def ax():
    axes = Figure().add_subplot()
    yield axes
    axes.figure.draw_without_rendering()


def texts(artists):
    return [artist.get_text() for artist in artists]


def test_one_signal_is_bars_by_block(ax):
    assert plot_coefficients(SCATTERED, fast.solve(SCATTERED), ax=ax) is ax
    np.testing.assert_allclose(ax.patches[0].get_data().values, [0, 0, 2.4, 3.2])
    assert ax.patches[1].get_data().values.tolist() == [True, False]  # which blocks are grey
    assert (texts(ax.get_xticklabels()), ax.get_xticks().tolist()) == (["$a_$", "_b"], [0.5, 2.5])


@pytest.mark.parametrize("unit", [1, 1j])
def test_several_are_an_image_by_block_and_group(ax, unit):
    problem = SCATTERED.replace(X=unit * np.ones((4, 3)), groups=["y", "x", "y"])
    plot_coefficients(problem, unit * np.arange(12).reshape(4, 3), ax=ax)
    assert ax.images[0].get_array().tolist() == [[4, 3, 5], [10, 9, 11], [1, None, 2], [7, 6, 8]]
    assert texts(ax.get_xticklabels()) == ["x", "y"]


def test_a_path_in_any_order(ax):
    lams = [0.25, 6, 1]
    plot_path(SCATTERED, lams, fast.path(SCATTERED, lams), ax=ax)
    assert texts(ax.get_legend().get_texts()) == ["_b", "$a_$"]
    np.testing.assert_allclose(ax.lines[0].get_xydata(), [[0.25, 4.75], [1, 4], [6, 0]])


def test_a_regressor(ax, rng):
    X = pd.DataFrame(rng.normal(size=(30, 4)), columns=list("pqrs"))
    y = X["p"] + rng.normal(size=30)
    model = BlockSparseRegressorCV(blocks=LABELS, lams=4, cv=3).fit(X, y)
    mean, chosen = plot_cross_validation(model, ax=ax).lines
    assert mean.get_xdata()[mean.get_ydata().argmin()] == chosen.get_xdata()[0] == model.lam_
    top = model.mse_path_.mean(axis=1) + model.mse_path_.std(axis=1, ddof=1) / np.sqrt(3)
    assert ax.collections[0].get_paths()[0].vertices[:, 1].max() == pytest.approx(top.max())
    bars = plot_coefficients(model, ax=Figure().add_subplot()).patches[0]
    np.testing.assert_array_equal(bars.get_data().values, model.coef_[[1, 3, 0, 2]])
    assert texts(bars.axes.get_xticklabels()) == list("qspr")
    assert verification.certify(model.problem(X, y), model.coef_)
    assert not verification.certify(model.problem(X, 2 * y), model.coef_)


def test_a_logistic_regression(ax, rng):
    X = rng.normal(size=(60, 4))
    model = BlockSparseLogisticRegression(blocks=2, lam=1).fit(X, X[:, 0] > 0)
    np.testing.assert_array_equal(plot_coefficients(model, ax=ax).patches[0].get_data().values, model.coef_[0])
    model.fit(X, X[:, :3].argmax(axis=1))
    assert plot_coefficients(model, ax=Figure().add_subplot()).images[0].get_array().size == model.coef_.size


def test_coherences_on_a_new_figure():
    plt.switch_backend("agg")
    ax = plot_coherence(verification.coherence([[1, 0.6], [0, 0.8]], ["u", "v"]))
    assert ax is plt.gca()
    plt.close()
    assert ax.images[0].get_array().round(9).tolist() == [[None, 0.6], [0.6, None]]
    assert texts(ax.get_yticklabels()) == ["u", "v"]


@pytest.mark.parametrize(
    ("plot", "arguments", "message"),
    [
        (plot_coefficients, [SCATTERED], "a Problem and its coefficients"),
        (plot_path, [SCATTERED, [1, 2], [np.ones(4)]], "each of the 2 lams"),
        (plot_cross_validation, [BlockSparseRegressor()], "RegressionCV that has been fitted"),
        (plot_coherence, [np.eye(2)], r"verification.coherence\(D, blocks\)"),
    ],
)
def test_wrong_arguments(plot, arguments, message):
    with pytest.raises(InputError, match=message):
        plot(*arguments)
