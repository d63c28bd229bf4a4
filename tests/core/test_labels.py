"""Labelled data. The plain problem has the answer (2.4, 3.2, 0, 0)."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from bgsc import InputError, Problem, fast, reference
from bgsc.learning import BlockSparseCoder, BlockSparseRegressor
from bgsc.verification import guarantee

NAMES = ["low", "low", "high", "high"]
X = [3, 4, 0.3, 0.4]
PLAIN = [2.4, 3.2, 0, 0]
HIGH_IS_FREE = [2.4, 3.2, 0.3, 0.4]
BY_LABEL = {"low": 1, "high": 0}


def stated(**changes):
    return Problem(**{"D": np.eye(4), "X": X, "blocks": NAMES, "lam": 1} | changes)


@pytest.mark.parametrize(
    ("blocks", "weights"),
    [
        (NAMES, BY_LABEL),
        (NAMES, BY_LABEL | {"unused": 5}),
        (NAMES, pd.Series(BY_LABEL)),
        (NAMES, pd.Series(BY_LABEL).to_frame()),
        (NAMES, pd.DataFrame([BY_LABEL])),
        (NAMES, pl.DataFrame(BY_LABEL)),
        (pl.Series(NAMES), pl.Series([0, 1])),
        (pl.Series(NAMES, dtype=pl.Categorical), [0, 1]),
        (pd.Series(NAMES), pd.Series([0, 1])),  # An index that only counts says nothing.
        (pd.Categorical(NAMES, categories=["low", "high"]), BY_LABEL),
        ([2, 2, 1, 1], pd.Series({2: 1, 1: 0})),
        ([2, 2, 1, 1], pd.Series([0, 1])),
        ([0, 0, 1, 1], pd.Series(BY_LABEL)),  # as from pandas.factorize
        ([2, 2, 1, 1], pd.Series({"2": 1, "1": 0})),
        (NAMES, pd.Series([1, 0], pd.MultiIndex.from_arrays([["low", "high"]]))),
        ({("b", 1): [0, 1], ("a", 2): [2, 3]}, {("b", 1): 1, ("a", 2): 0}),
        (2, pd.Series({1: 0, 0: 1})),
        (2, pd.Series({5: 1, 3: 0})),
        ([[2, 3], [0, 1]], [0, 1]),
        ({"low": [0, 1], "high": range(2, 4)}, BY_LABEL),
    ],
)
def test_weights_reach_their_blocks(blocks, weights):
    np.testing.assert_allclose(fast.solve(stated(blocks=blocks, weights=weights)).coef, HIGH_IS_FREE)


def test_everything_by_block_goes_by_label():
    assert stated(ridge=pd.Series({"low": 3, "high": 2})).ridge.tolist() == [2, 3]
    options = {"blocks": NAMES, "weights": pd.Series(BY_LABEL), "lam": 1}
    regressor = BlockSparseRegressor(fit_intercept=False, **options).fit(np.eye(4), X)
    np.testing.assert_allclose(regressor.coef_, HIGH_IS_FREE)
    np.testing.assert_allclose(BlockSparseCoder(np.eye(4), **options).transform([X])[0], HIGH_IS_FREE)
    bounds = guarantee(np.diag([1, 1, 4, 4]), NAMES, weights={"low": 1, "high": 4})
    assert (bounds.a, bounds.b) == pytest.approx((1, 1))


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"low": 1}, "but lacks 'high'"),
        (pd.Series({"low": 1, "High": 0}), "but lacks 'high'. You gave only 'low', 'High'"),
        (pl.DataFrame({"low": 1, "High": 0}), "but lacks 'high'"),
        (pd.Series({5: 1, 3: 0}), "but lacks 'high'"),
        (pd.Series([1, 0, 2], ["low", "high", "low"]), "more than once"),
    ],
)
def test_weights_with_other_labels(weights, message):
    with pytest.raises(InputError, match=message):
        stated(weights=weights)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda order: pd.Categorical(NAMES, categories=order),
        lambda order: pd.Series(pd.Categorical(NAMES, categories=order)),
        lambda order: pl.Series(NAMES, dtype=pl.Enum(order)),
        lambda order: {name: {"low": [0, 1], "high": [2, 3]}[name] for name in order[:2]},
    ],
)
def test_a_list_beside_categories_in_their_own_order_is_refused(wrap):
    with pytest.raises(InputError, match=r"sorted labels \('high', 'low'\). Give a dict"):
        stated(blocks=wrap(["low", "high"]), weights=[1, 0])
    assert stated(blocks=wrap(["low", "high"]), weights=[2, 2], ridge=1).weights.tolist() == [2, 2]
    assert stated(blocks=wrap(["high", "low", "a"]), weights=[1, 0]).weights.tolist() == [1, 0]


@pytest.mark.parametrize(
    "D",
    [
        pd.DataFrame(np.eye(4)).astype({0: bool, 1: int}),
        pd.DataFrame(np.eye(4)).astype({0: bool, 1: int}).to_numpy(),
        pd.DataFrame(np.eye(4)).astype({0: "boolean", 1: "Int8", 2: "Float64", 3: object}),
        pl.DataFrame(np.eye(4)).cast({"column_0": pl.Boolean, "column_1": pl.Int8}),
        pd.get_dummies(pd.DataFrame({"a": [1.0, 0, 0, 0], "b": list("wxyz")}), drop_first=True),
        pd.get_dummies(pd.DataFrame({"toarray": [1.0, 0, 0, 0], "b": list("wxyz")}), drop_first=True, sparse=True),
    ],
)
def test_mixed_and_nullable_frames(D):
    np.testing.assert_allclose(fast.solve(stated(D=D, X=pd.Series(X, dtype="Float64"))).coef, PLAIN)


def test_a_frame_keeps_its_precision_and_its_holes():
    assert stated(D=pd.DataFrame(np.eye(4), dtype="Float32").astype({0: bool}))._precision == np.finfo("f").eps
    assert stated(D=pd.DataFrame(np.eye(4), dtype="Int8"))._precision == np.finfo("d").eps
    holed = pd.Series([3, 4, None, 1], dtype="Int64")
    assert stated(X=holed, fit_weights=holed.notna()).X.tolist() == [3, 4, 0, 1]
    with pytest.raises(InputError, match=r"NaN or infinity, first at index \(2,\)"):
        stated(X=holed)
    with pytest.raises(InputError, match=r"column 'kind' holds.*get_dummies"):
        stated(D=pd.DataFrame({"size": X, "kind": NAMES}))


@pytest.mark.parametrize(
    ("name", "value", "axis"),
    [("X", X, "rows"), ("fit_weights", [1] * 4, "rows"), ("blocks", NAMES, "atoms"), ("l1", [0] * 4, "atoms")],
)
def test_labels_in_another_order(name, value, axis):
    D = pd.DataFrame(np.eye(4), list("abcd"), list("abcd"))
    with pytest.raises(InputError, match=f"D and {name} label their {axis} alike.*reindex.*drop the labels"):
        stated(D=D, **{name: pd.Series(value, list("dcba"))})
    for index in ("abcd", "bcde"):  # The second is a window that has moved on by one.
        np.testing.assert_allclose(fast.solve(stated(D=D, **{name: pd.Series(value, list(index))})).coef, PLAIN)


def test_frames_of_other_libraries():
    holed = pl.Series([3, 4, None, 1])
    assert stated(X=holed, fit_weights=holed.is_not_null()).X.tolist() == [3, 4, 0, 1]
    assert stated(D=pl.DataFrame(np.eye(4, dtype="f")))._precision == np.finfo("f").eps
    with pytest.raises(InputError, match="column 'day' holds Date"):
        stated(D=pl.DataFrame({"size": np.array(X), "day": pl.Series(range(4)).cast(pl.Date)}))
    with pytest.raises(InputError, match="D and l1 label their atoms alike"):
        stated(D=pl.DataFrame(np.eye(4), list("abcd")), l1=pl.DataFrame(dict(zip("dcba", X, strict=True))))


def test_a_masked_entry_is_missing():
    holed = np.ma.masked_equal([3, 4, -999, 1], -999)
    assert stated(X=holed, fit_weights=~holed.mask).X.tolist() == [3, 4, 0, 1]
    with pytest.raises(InputError, match=r"D holds NaN.*\(0, 2\).*not masked"):
        stated(D=[holed] * 4)


@pytest.mark.parametrize("layout", ["coo", "csr", "csc"])
def test_repeated_entries_of_a_sparse_array_mean_what_toarray_gives(layout):
    D = sparse.coo_array(([True] * 3, ([0, 0, 1], [0, 0, 1])))
    if layout != "coo":
        D = getattr(sparse, f"{layout}_array")(([True] * 3, [0, 0, 1], [0, 2, 3]))
    np.testing.assert_allclose(fast.solve(Problem(D, [3, 3], blocks=1, lam=1)).coef, [2, 2])
    model = BlockSparseRegressor(fit_intercept=False).fit(D, [3, 3])
    np.testing.assert_allclose([model.coef_, model.predict(D)], 2)
    assert D.nnz == 3


@pytest.mark.parametrize(
    "blocks",
    [
        ["a", "a", np.nan, np.nan],
        ["a", "a", None, None],
        [1, 1, np.nan, np.nan],
        pd.Series(["a", "a", None, None], dtype="string"),
        pd.Series([1, 1, None, None], dtype="Int64"),
        pd.Categorical(["a", "a", None, None]),
        pd.to_datetime(["2020-01-01", "2020-01-01", None, None]),
        np.ma.masked_equal([1, 1, 2, 2], 2),
    ],
)
def test_a_missing_label(blocks):
    with pytest.raises(InputError, match="Every atom needs a label"):
        stated(blocks=blocks)


@pytest.mark.parametrize(
    ("blocks", "parts"),
    [
        ([[0, 1], [2, 3]], [0, 0, 1, 1]),
        (np.array([[3, 1], [0, 2]]), [1, 0, 1, 0]),
        ([[3], range(3)], [1, 1, 1, 0]),
        ([{0, 2}, {1, 3}], [0, 1, 0, 1]),
        ([[0, 1, 2, 3]], [0, 1, 2, 3]),  # one row of labels
        ([[1], [0], [2], [3]], [1, 0, 2, 3]),
        (["nan", "nan", "x", "x"], [0, 0, 1, 1]),
    ],
)
def test_lists_of_indices(blocks, parts):
    assert stated(blocks=blocks).blocks.tolist() == parts


@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        ([[0, 1, 2], [2, 3]], "atom 2 more than once.*variant="),
        ([[0, 1], [3]], "leaves out atom 2"),
        ([[1, 2], [3, 4]], "count from 0 to 3"),
        ([[0, 1], [-2, -1]], "count from 0 to 3"),
        ([[0, 1, 2, 3], []], "none of them empty"),
    ],
)
def test_lists_that_are_no_partition(blocks, message):
    with pytest.raises(InputError, match=message):
        stated(blocks=blocks)


@pytest.mark.parametrize("solve", [fast.solve, reference.solve])
@pytest.mark.parametrize(
    "changes",
    [{}, {"ridge": 0.1}, {"l1": 0.1}, {"D": sparse.eye_array(4)}, {"X": np.outer(X, [1, 1]), "groups": ["p", "q"]}],
)
def test_a_solution_names_its_blocks(solve, changes):
    solution = solve(stated(**changes))
    assert solution.block_labels.tolist() == ["high", "low"]
    assert solution.active_labels == ["low"]


def test_weights_follow_their_labels_to_other_blocks():
    problem = stated(weights=BY_LABEL | {"top": 7}).replace(lam=2)
    assert problem.replace(blocks=["low", "low", "top", "top"]).weights.tolist() == [1, 7]
    with pytest.raises(InputError, match="but lacks 'new'"):
        problem.replace(blocks=["low", "low", "new", "new"])
    with pytest.raises(InputError, match="but lacks 'high'"):
        stated(ridge=pd.Series({"low": 1}))


def test_labels_outlast_replacing_and_saving(tmp_path):
    stated(blocks=pd.Series(NAMES), groups=["only"]).replace(lam=2).save(tmp_path / "problem.npz")
    loaded = Problem.load(tmp_path / "problem.npz").replace(weights=BY_LABEL)
    assert (loaded.weights.tolist(), loaded.group_labels.tolist()) == ([0, 1], ["only"])
    stated(blocks=pd.cut([3, 4, 1, 2], 2)).save(tmp_path / "intervals.npz")
    assert Problem.load(tmp_path / "intervals.npz").blocks.tolist() == [1, 1, 0, 0]
