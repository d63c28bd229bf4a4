"""The arguments that state a problem, which several commands share."""

from argparse import ArgumentParser, Namespace
from contextlib import suppress
from typing import Any

import numpy as np

from bgsc import InputError, Problem
from bgsc.cli._arrays import read_array, read_labels

ARRAYS = "An array is a file (.npy, .csv, .tsv, .txt) or a variable in one (data.mat:D, data.npz:X)."


def add_penalty(parser: ArgumentParser) -> None:
    parser.epilog = ARRAYS
    parser.add_argument("--blocks", metavar="B", help="a block size, or an array with one label per atom")
    parser.add_argument("--p", "-p", type=float, help="the norm within a block, from 1 to inf (default 2)")
    parser.add_argument("--reconstructed", action="store_true", default=None, help="penalise D_b C_b in place of C_b")
    parser.add_argument("--weights", metavar="W", help="an array with one weight per block")


def add_problem(parser: ArgumentParser) -> None:
    parser.add_argument("D", nargs="?", help="the dictionary, with atoms as columns")
    parser.add_argument("X", nargs="?", help="the signals, as columns")
    parser.add_argument("--problem", metavar="FILE.npz", help="a saved problem, in place of D, X and their options")
    add_penalty(parser)
    parser.add_argument("--groups", metavar="G", help="a group size, 'all', or an array with one label per signal")
    parser.add_argument("--lam", type=float, help="lambda, for the penalised form")
    parser.add_argument("--max-residual", type=float, help="for the bounded form; with neither, the form is exact")


def read_penalty(args: Namespace, D: Any) -> dict[str, Any]:
    """The arguments of `add_penalty`, as keywords."""
    if args.blocks is None:
        raise InputError("--blocks is required: a block size, or an array with one label per atom.")
    return {
        "blocks": read_partition(args.blocks, D),
        "p": 2 if args.p is None else args.p,
        "reconstructed": bool(args.reconstructed),
        "weights": args.weights and read_array(args.weights),
    }


def read_problem(args: Namespace) -> Problem:
    if args.problem:
        stated = ("D", "X", "blocks", "groups", "lam", "max_residual", "p", "reconstructed", "weights")
        if extra := [name for name in stated if getattr(args, name) is not None]:
            raise InputError(f"--problem states the whole problem, so leave out {extra[0]}.")
        return Problem.load(args.problem)
    if args.X is None:
        raise InputError("Give the arrays D and X, or a saved problem with --problem.")
    D = read_array(args.D)
    X = read_array(args.X, vector=D.shape[0] if D.ndim else None)
    groups = args.groups if args.groups in (None, "all") else read_partition(args.groups, X)
    return Problem(D, X, groups=groups, lam=args.lam, max_residual=args.max_residual, **read_penalty(args, D))


def read_partition(argument: str, columns: Any) -> float | np.ndarray:
    """A size, or the labels of the columns."""
    with suppress(ValueError):
        return int(argument) if argument.isdecimal() else float(argument)
    return read_labels(argument, columns.shape[1] if columns.ndim > 1 else 1)
