"""Learn a dictionary of blocks, with intra-block coherence suppression (ICS-DL)."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import numpy as np

from bgsc import InputError
from bgsc._arguments import _inputs
from bgsc._arguments._partition import partition
from bgsc.cli._arguments import read_partition
from bgsc.cli._files._arrays import split
from bgsc.cli._output import require_writable, write_array
from bgsc.cli._reading import Reader, add_reading
from bgsc.cli._signals import termination_raises
from bgsc.cli._terminal import Outcome


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("X", help="the signals, as columns")
    parser.add_argument(
        "-o", "--output", required=True, metavar="D.npy", help="where to write the dictionary, after every iteration"
    )
    parser.add_argument("--n-blocks", type=int, required=True, metavar="N", help="how many blocks to learn")
    parser.add_argument("--block-size", type=int, required=True, metavar="K", help="how many atoms each block has")
    grouping = parser.add_mutually_exclusive_group()
    grouping.add_argument(
        "--groups", metavar="G", help="a group size, 'all', or an array with one label per signal (default 1)"
    )
    grouping.add_argument(
        "--labels", metavar="Y", help="an array with one class per signal; groups are drawn within each class"
    )
    parser.add_argument(
        "--group-size", type=int, metavar="S", help="with --labels, the most signals in a group (default 50)"
    )
    parser.add_argument(
        "--groups-per-class",
        type=int,
        metavar="N",
        help="with --labels, how many groups to draw from each class (default: split the class into groups)",
    )
    parser.add_argument("--lam", type=float, required=True, help="lambda, the weight of the sparsity penalty")
    parser.add_argument(
        "--final-lam",
        type=float,
        metavar="LAM",
        help="move lambda geometrically from --lam to this, over the iterations",
    )
    parser.add_argument(
        "--beta", type=float, default=1.0, help="the weight of the penalty on coherence within a block (default 1)"
    )
    parser.add_argument(
        "--gamma", type=float, help="the weight of a penalty on the atoms' norms (default: atoms have unit norm)"
    )
    parser.add_argument(
        "--reconstructed", action="store_true", help="penalise each block's fit D_b C_b in place of C_b"
    )
    parser.add_argument("--iterations", type=int, default=50, metavar="N", help="the most iterations (default 50)")
    parser.add_argument("--init", metavar="D.npy", help="a dictionary to start from, which may be the output file")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="the random seed (default 0)")
    add_reading(parser)


def run(args: Namespace) -> Outcome:
    require_writable(args, args.output)
    reader = Reader(args)
    X = _inputs.columns("X", reader.array("X"))
    iterations = _inputs.count("--iterations", args.iterations)
    schedule = _lam_schedule(args, iterations)
    _require_consistent(args)
    groups = _read_groups(reader, X)
    labels = args.labels and reader.labels("labels", "X", X.shape)

    from bgsc.learning import ICSDictionaryLearning

    saved = 0

    def save(model: Any) -> None:
        nonlocal saved
        write_array(args.output, D=model.components_.T)
        saved = model.n_iter_

    shared = ("n_blocks", "block_size", "beta", "gamma", "reconstructed", "group_size", "groups_per_class")
    model = ICSDictionaryLearning(
        lam=args.lam if args.final_lam is None else schedule,
        max_iter=iterations,
        dict_init=args.init and _inputs.columns("--init", reader.array("init")).T,
        callback=save,
        random_state=args.seed,
        **{name: getattr(args, name) for name in shared if getattr(args, name) is not None},
    )
    try:
        with termination_raises():
            model.fit(X.T, labels, groups)
    except KeyboardInterrupt as interruption:
        if 0 < saved < iterations:
            interruption.add_note(
                f"{args.output} holds the dictionary after iteration {saved}. To go on, run again with "
                f"--init {args.output} --iterations {iterations - saved} --lam {schedule[saved]:.6g}."
            )
        raise
    last = model.history_[-1]
    lines = [
        f"objective  {last['objective']:.10g}",
        f"coherence  {last['coherence']:.3g}, the largest cosine within a block",
        f"iterations {model.n_iter_}",
    ]
    fields = {"objective": last["objective"], "iterations": model.n_iter_, "history": model.history_}
    n_groups = None if groups is None else int(groups.max()) + 1
    return reader.reported(Outcome(True, "\n".join(lines), fields), X=(X.shape, n_groups, "group"))


def _lam_schedule(args: Namespace, iterations: int) -> np.ndarray:
    first = _inputs.amount("lam", args.lam)
    last = first if args.final_lam is None else _inputs.amount("lam", args.final_lam)
    return np.geomspace(first, last, iterations)


def _require_consistent(args: Namespace) -> None:
    if not 0 <= args.seed < 2**32:
        raise InputError(f"--seed must lie between 0 and 2^32 - 1, not {args.seed}.")
    if (args.group_size, args.groups_per_class) != (None, None) and not args.labels:
        raise InputError("--group-size and --groups-per-class draw groups within classes, so they need --labels.")
    if args.init:
        path, variable = split(args.init)
        if variable and path.resolve() == Path(args.output).resolve():
            raise InputError(f"Cannot write {args.output}: its other variables would be lost. Name another file.")


def _read_groups(reader: Reader, X: np.ndarray) -> np.ndarray | None:
    if reader.args.groups is None:
        return None
    given = X.shape[1] if reader.args.groups == "all" else read_partition(reader, "groups", "X", X)
    return partition("--groups", given, X.shape[1], "signal")
