"""Counts, lists and caveats, as they stand in a sentence."""

import sys
from collections.abc import Sequence

SHOWN_ITEMS = 6
SPELLINGS = {"λ": "lambda", "ρ": "rho", "τ": "tau", "ℓ": "l", "‖": "||", "≤": "<=", "≥": ">=", "−": "-", "√": "sqrt "}


def counted(count: int, noun: str) -> str:
    """Such as "1 block" and "2,000 blocks"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(texts: Sequence[str]) -> str:
    """The first few, with commas between them."""
    return ", ".join([*texts[:SHOWN_ITEMS], *["…"] * (len(texts) > SHOWN_ITEMS)])


def printable(text: str) -> str:
    """Spell out the symbols that standard output cannot encode, such as λ in a Windows code page."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    spelled = "".join(sign if sign.encode(encoding, "ignore") else SPELLINGS.get(sign, sign) for sign in text)
    return spelled.encode(encoding, "backslashreplace").decode(encoding)


class Text(str):
    """A string that can be printed anywhere."""

    def __str__(self) -> str:
        return printable(self)


def with_caveats(verdict: str, caveats: Sequence[str]) -> str:
    """Append the caveats to a verdict, which must never be shown without them."""
    return " Caveat: ".join([verdict, *caveats])
