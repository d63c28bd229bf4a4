"""Measure a dictionary's coherences, and say how many blocks are sure to be recovered."""

from argparse import ArgumentParser, Namespace

from bgsc.cli._arguments import add_penalty, read_penalty
from bgsc.cli._arrays import read_array
from bgsc.cli._terminal import Outcome, caveat_lines


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("D", help="the dictionary, with atoms as columns")
    add_penalty(parser)
    parser.add_argument("--group-size", type=int, default=1, metavar="S", help="signals in a group (default 1)")


def run(args: Namespace) -> Outcome:
    D = read_array(args.D)
    options = read_penalty(args, D)

    from bgsc.verification import coherence, guarantee

    measured, assured = coherence(D, options["blocks"]), guarantee(D, group_size=args.group_size, **options)
    figures = {
        "mutual": ("mutual subspace coherence", measured.mutual),
        "block": ("Eldar's block coherence", measured.block),
        "sub": ("Eldar's sub-coherence", measured.sub),
        "a": ("isometry bound a, at least", assured.a),
        "b": ("isometry bound b, at most", assured.b),
        "k": ("guaranteed blocks, k", assured.k),
    }
    lines = [f"{name:<28}{'not defined' if value is None else f'{value:.6g}'}" for name, value in figures.values()]
    fields = {key: value for key, (_, value) in figures.items()} | {"cumulative": assured.cumulative.tolist()}
    return Outcome(
        True,
        "\n".join([*lines, assured.reason, *caveat_lines(assured.caveats)]),
        fields | {"reason": assured.reason, "caveats": assured.caveats},
    )
