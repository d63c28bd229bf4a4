"""Counts, lists and caveats, as they stand in a sentence."""

from collections.abc import Sequence

SHOWN_ITEMS = 6


def counted(count: int, noun: str) -> str:
    """Such as "1 block" and "2,000 blocks"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(texts: Sequence[str]) -> str:
    """The first few, with commas between them."""
    return ", ".join([*texts[:SHOWN_ITEMS], *["…"] * (len(texts) > SHOWN_ITEMS)])


def with_caveats(verdict: str, caveats: Sequence[str]) -> str:
    """A verdict is never shown without them."""
    return " Caveat: ".join([verdict, *caveats])
