"""The options for reading files, and what a command says that it read. The plain answer is (2.4, 3.2, 0, 0)."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

D = pd.DataFrame([[1.5, 0.5, 0.5, 2.5], [0.5, 1.5, -0.5, 0.5], [0.5, 0.5, 2.5, 1.5], [3.5, -1.5, 0.5, 0.5]])
X = pd.Series([3, 4, 0.3, 0.4])


@pytest.mark.parametrize(
    ("name", "text", "option"),
    [
        ("D", D.to_csv(index=False), "--header-rows D=1"),
        ("D", "Title\n" + D.set_axis([400, 450, 500, 550], axis=1).to_csv(index=False), "--header-rows D=2"),
        ("D", D.set_axis(list("abcd")).rename_axis("id").to_csv(), "--header-rows D=1"),
        ("D", D.add_prefix("c").rename_axis("id").to_csv(), "--index-columns D=1"),
        ("D", D.add_prefix("c").set_axis(pd.date_range("2020", periods=4, name="day")).to_csv(), "--index-columns D=1"),
        ("D", D.add_prefix("c").set_axis([6, 7, 8, 9]).to_csv(sep=" ").lstrip(), "--index-columns D=1"),
        ("D", D.to_csv(sep=";", decimal=","), "--decimal D=,"),
        ("D", D.to_csv(decimal=","), "--decimal D=,"),
        ("D", D.to_csv(sep="\t").encode("utf-16"), "--encoding D=utf-16"),
        ("X", X.to_csv(index=False), "--header-rows X=1"),
        ("X", "3\n4\n0,3\n0,4\n", "--decimal X=,"),
    ],
)
def test_a_refusal_names_an_option_that_works(bgsc, name, text, option):
    np.save("D.npy", D)
    expected = bgsc("solve D.npy x.npy --blocks 2 --lam 1 --json").json["objective"]
    Path("file.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    line = f"solve {'file.csv x.npy' if name == 'D' else 'D.npy file.csv'} --blocks 2 --lam 1 --json"
    refused = bgsc(line)
    assert (refused.status, option in refused.err) == (2, True)
    for given in (option, option.replace(f"{name}=", "")):
        assert bgsc(f"{line} {given}").json["objective"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "options", "shape"),
    [
        ("0,1,2\n1.5,2,3\n", "--header-rows 0", [2, 3]),
        ("1,0.5\n2,0.25\n", "--index-columns 0", [2, 2]),
        ("1,5\n2,25\n", "--decimal .", [2, 2]),
        ("1,5\n2,25\n", "--decimal ,", [2, 1]),
        ("12;5\n4;1.500\n", "--decimal .", [2, 2]),
        ("1.5|2\n3|4\n", "--delimiter |", [2, 2]),
        ("a,7,1.5,2\nb,8,3,4\n", "--index-columns 2", [2, 2]),
    ],
)
def test_options_overrule_the_rules(bgsc, text, options, shape):
    Path("D.csv").write_text(text)
    assert bgsc(f"coherence D.csv --blocks 1 --json {options}").json["read"]["D"] == shape


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--transpose C", "--transpose names C, but here it applies to D, X"),
        ("--decimal weights=,", "names weights"),
        ("--encoding hex", "--encoding cannot be 'hex'"),
        ("--header-rows -1", "--header-rows cannot be"),
    ],
)
def test_bad_options(bgsc, options, message):
    assert message in bgsc(f"solve D.npy x.npy --blocks 2 {options}").err


@pytest.mark.parametrize("kind", [np.uint8, np.float32, sparse.csc_array])
def test_samples_as_rows(bgsc, kind):
    atoms = kind(np.array([[9, 0, 0, 0], [0, 7, 0, 0], [0, 0, 200, 0], [0, 0, 0, 1], [0, 0, 0, 0]], dtype=float))
    io.savemat("data.mat", {"fea": atoms, "gnd": [[5], [5], [8], [8], [8]], "test": [X, X, X]})
    line = "solve data.mat:fea data.mat:test --blocks data.mat:gnd --groups 1 --lam 1"
    assert "--transpose D,X" in bgsc(line).err
    assert "--transpose D" in bgsc("coherence data.mat:fea --blocks data.mat:gnd").err
    solved = bgsc(f"{line} --transpose D,X --normalise D -o C.npy")
    np.testing.assert_allclose(np.load("C.npy")[:, 0], [2.4, 3.2, 0, 0, 0])
    read = "D 4 x 5 in 2 blocks (transposed, normalised), X 4 x 3 in 3 groups (transposed)"
    assert solved.out.endswith(f"read      {read}\n")


@pytest.mark.parametrize("weights", [",0\nlow,1\nhigh,0\n", "low,high\n1,0\n", '"x"\n"1" 0\n"2" 1\n', "0\n1\n"])
def test_weights_beside_their_labels(bgsc, weights):
    Path("blocks.txt").write_text('"x"\n"1" "low"\n"2" "low"\n"3" "high"\n"4" "high"\n')
    Path("w.csv").write_text(weights)
    solved = bgsc("solve D.npy x.npy --blocks blocks.txt --weights w.csv --lam 1 -o C.npy")
    np.testing.assert_allclose(np.load("C.npy"), [2.4, 3.2, 0.3, 0.4])
    assert "2 of 2 blocks: high, low" in solved.out


def test_weights_beside_other_names(bgsc):
    Path("blocks.txt").write_text("low low high high")
    line = "solve D.npy x.npy --blocks blocks.txt --weights w.csv --lam 1 -o C.npy"
    Path("w.csv").write_text(",block,w\n0,low,1\n1,high,0\n")
    assert bgsc(f"{line} --index-columns weights=2").err == ""
    np.testing.assert_allclose(np.load("C.npy"), [2.4, 3.2, 0.3, 0.4])
    Path("w.csv").write_text("Low,1\nHigh,0\n")
    refused = bgsc(line)
    assert (refused.status, "but lacks 'high', 'low'. You gave only 'Low', 'High'" in refused.err) == (2, True)


def test_rows_in_another_order(bgsc):
    D.to_csv("D.csv")
    X[::-1].to_csv("x.csv")
    refused = bgsc("solve D.csv x.csv --blocks 2 --lam 1")
    assert refused.status == 2
    assert re.fullmatch(r"bgsc solve: D and X label their rows alike[^\n]*\n", refused.err)
    X.to_csv("x.csv")
    assert "X 4 x 1 in 1 group (header dropped, index dropped)" in bgsc("solve D.csv x.csv --blocks 2 --lam 1").out
