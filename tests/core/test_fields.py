"""Give `Problem` one more field, and see that whatever copies, stores, sends or cuts a problem keeps it or refuses."""

import dataclasses
import inspect
import sys
from argparse import ArgumentParser

import numpy as np
import pytest

from bgsc import InputError, Problem, _fields
from bgsc._problem import take
from bgsc.cli._arguments import add_problem, read_problem
from bgsc.cli._output import require_writable
from bgsc.cli._reading import Reader
from bgsc.verification import Command
from bgsc.verification._checker._call._fault import Fault
from bgsc.verification._checker._explain._diagnosis import _probe
from bgsc.verification._checker._under_test import SolverUnderTest
from bgsc.verification._generate._subproblems import removable_parts, subproblems
from bgsc.verification._generate._symmetries import permuted, rotated, scaled


@pytest.fixture(params=["D", "X"])
def source(request):
    """The new field is a copy of this array, so that it is plain whether the two were cut alike."""
    return request.param


@pytest.fixture
def extended(monkeypatch, grouped, source):
    axes = {field.name: field.axes for field in _fields.FIELDS}[source]
    monkeypatch.setattr(_fields, "FIELDS", (*_fields.FIELDS, _fields.Field("new_term", "array", axes)))
    initialise = Problem.__init__

    def with_new_term(self, *arrays, new_term=None, **options):
        initialise(self, *arrays, **options)
        vars(self)["new_term"] = new_term

    monkeypatch.setattr(Problem, "__init__", with_new_term)
    return Problem(**{name: getattr(grouped, name) for name in _fields.names()[:-1]}, new_term=getattr(grouped, source))


def assert_kept(problem, source):
    np.testing.assert_array_equal(problem.new_term, getattr(problem, source), strict=True)


def test_the_table_lists_every_argument_and_attribute():
    attributes = [field.name for field in dataclasses.fields(Problem) if not field.name.startswith("_")]
    assert _fields.names() == list(inspect.signature(Problem).parameters)
    assert attributes == [*_fields.names(), "block_labels", "group_labels"]  # Those two come from blocks and groups.


def test_replace_save_and_load(extended, source, tmp_path):
    extended.replace(lam=2).save(tmp_path / "problem.npz")
    assert_kept(Problem.load(tmp_path / "problem.npz"), source)


def test_a_release_without_the_field_refuses_the_file(extended, tmp_path, monkeypatch):
    extended.save(tmp_path / "problem.npz")
    monkeypatch.undo()
    with pytest.raises(InputError, match="has the field 'new_term'"):
        Problem.load(tmp_path / "problem.npz")


def test_the_command_line(extended, source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("D", "X", "new_term"):
        np.save(name, getattr(extended, name))
    parser = ArgumentParser()
    add_problem(parser)
    args = parser.parse_args(["D.npy", "X.npy", "--blocks=3", "--groups=all", "--new-term=new_term.npy"])
    assert_kept(read_problem(Reader(args)), source)
    with pytest.raises(InputError, match="one of the inputs"):
        require_writable(args, "new_term.npy")
    with pytest.raises(InputError, match="leave out new_term"):
        read_problem(Reader(parser.parse_args(["--problem=problem.npz", "--new-term=new_term.npy"])))


def test_the_copy_for_a_solver(extended, source):
    with pytest.raises(Fault, match=r"modified its input, problem\.new_term"):
        SolverUnderTest(lambda problem: problem.new_term.fill(7), tol=1e-6).answer(extended)
    assert_kept(extended, source)


@pytest.mark.parametrize("part", removable_parts(frozenset()))
def test_shrinking(extended, source, part):
    smaller = list(subproblems(extended, part))
    assert smaller
    for problem in smaller:
        assert problem.D.size + problem.X.size < extended.D.size + extended.X.size
        assert_kept(problem, source)


def test_permuting(extended, source):
    changed, _ = permuted(extended)
    assert not np.array_equal(changed.new_term, extended.new_term)
    assert_kept(changed, source)


def test_the_probe(extended):
    np.testing.assert_array_equal(_probe(extended).new_term, extended.new_term[[0, 1, 2, 3, 4, 5, 0]])


@pytest.mark.parametrize(
    "use", [rotated, scaled, Command([sys.executable, "-c", ""])], ids=["rotated", "scaled", "sent"]
)
def test_what_cannot_carry_the_field_refuses_it(extended, use):
    with pytest.raises(InputError, match="does not take new_term"):
        use(extended)


def test_a_field_that_is_left_out_is_not_refused(extended):
    changed, _ = rotated(extended.replace(new_term=None))
    assert changed.new_term is None


def test_take_keeps_each_weight_with_its_block_and_the_precision(grouped):
    problem = grouped.replace(D=grouped.D.astype(np.float32))
    atoms = np.array([5, 2, 6])
    part = take(problem, atoms=atoms)
    assert (part.blocks.tolist(), part.weights.tolist()) == ([1, 0, 0], [2, 1])
    part = take(problem, atoms=atoms, blocks=np.array([3, 1]))
    assert (part.blocks.tolist(), part.weights.tolist()) == ([0, 1, 1], [1, 2])
    assert part._precision == np.finfo(np.float32).eps
