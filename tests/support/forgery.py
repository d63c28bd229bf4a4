"""Change a saved proof, to see whether the stand-alone checker notices."""

import json
from fractions import Fraction
from functools import reduce
from itertools import count
from operator import getitem

import numpy as np
import pytest

from bgsc.verification import check_proof


def rational(*rows):
    """A witness with these rows. A number is a row of one."""
    rows = [[hex(int(Fraction(entry) * 2**80)) for entry in np.atleast_1d(row).tolist()] for row in rows]
    return {"numerators": rows, "denominator": hex(2**80)}


def bound(value):
    return "{:#x}/{:#x}".format(*value.as_integer_ratio())


def changed(text, changes):
    """The proof, with a new value at each path such as "witnesses.0.dual"."""
    proof = json.loads(text)
    for path, value in changes.items():
        *parents, last = (int(key) if key.isdigit() else key for key in path.split("."))
        reduce(getitem, parents, proof)[last] = value
    return proof


def assert_no_poor_root_lets_it_in(proof, complaint, monkeypatch):
    """Each root in turn errs hugely, to the side that was asked for. So the side asked for must be the safe one."""
    true_root = check_proof.root

    def root(value, degree, side):
        width = 2**200 if next(calls) == chosen else 1
        return true_root(value, degree, side) * Fraction(width) ** (1 if side == check_proof.HIGH else -1)

    monkeypatch.setattr(check_proof, "root", root)
    for chosen in count():
        calls = count()
        with pytest.raises(ValueError, match=f"{complaint}|not prove|not feasible"):
            check_proof.check(proof)
        if next(calls) <= chosen:
            break
