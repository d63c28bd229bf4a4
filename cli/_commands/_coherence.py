"""Measure a dictionary's coherences, and how many active blocks are guaranteed to be recovered."""

from argparse import ArgumentParser, Namespace

from bgsc import _fields
from bgsc._arguments._partition import labelled_partition
from bgsc.cli._arguments import add_option, read_options
from bgsc.cli._reading import Reader, add_reading
from bgsc.cli._terminal import Outcome, caveat_lines

OPTIONS = ("blocks", "p", "reconstructed", "weights")  # the fields of a problem that `guarantee` takes


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("D", help="the dictionary, with atoms as columns")
    for field in _fields.FIELDS:
        if field.name in OPTIONS:
            add_option(parser, field)
    parser.add_argument(
        "--group-size", type=int, default=1, metavar="S", help="the number of signals in a group (default 1)"
    )
    add_reading(parser)


def run(args: Namespace) -> Outcome:
    reader = Reader(args)
    D = reader.array("D")
    options = read_options(reader, D)

    from bgsc.verification import coherence, guarantee
    from bgsc.verification._theory._dictionary import Dictionary

    dictionary = Dictionary(D, options["blocks"])  # so that the two share one table of all pairs
    guaranteed = guarantee(dictionary, group_size=args.group_size, **options)
    measured = coherence(dictionary, options["blocks"])
    figures = {
        "mutual": ("mutual subspace coherence", measured.mutual),
        "block": ("Eldar's block coherence", measured.block),
        "sub": ("Eldar's sub-coherence", measured.sub),
        "a": ("isometry bound a, at least", guaranteed.a),
        "b": ("isometry bound b, at most", guaranteed.b),
        "k": ("guaranteed blocks, k", guaranteed.k),
    }
    lines = [f"{name:<28}{'not defined' if value is None else f'{value:.6g}'}" for name, value in figures.values()]
    lines += [guaranteed.reason, *caveat_lines(guaranteed.caveats)]
    fields: dict[str, object] = {key: value for key, (_, value) in figures.items()}
    fields |= {"cumulative": guaranteed.cumulative.tolist(), "reason": guaranteed.reason, "caveats": guaranteed.caveats}
    blocks = labelled_partition("blocks", options["blocks"], D.shape[1], "atom")
    return reader.reported(Outcome(True, "\n".join(lines), fields), D=(D.shape, len(blocks.labels), "block"))
