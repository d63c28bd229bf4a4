"""What one cell of a text file may hold."""

import re
from collections.abc import Sequence

DIGITS = r"(\d+\.?\d*|\.\d+)(e[+-]?\d+)?"
NUMBER = re.compile(rf"[+-]?({DIGITS}|inf|infinity)", re.IGNORECASE | re.ASCII)
INTEGER = re.compile(r"[+-]?\d+")
BOOLEAN = re.compile(r"true|false", re.IGNORECASE)
YES_OR_NO = re.compile(r"yes|no|on|off|[yntf]", re.IGNORECASE)
TOTAL = re.compile(r"(grand )?(totals?|sum|all):?", re.IGNORECASE)
COMPLEX = re.compile(rf"\(?\s*[+-]?{DIGITS}\s*[+-][\s-]*{DIGITS}[ij]\)?", re.IGNORECASE | re.ASCII)
IMAGINARY = re.compile(rf"[+-]?{DIGITS}[ij]", re.IGNORECASE | re.ASCII)
MISSING = re.compile(r"|[-?.]|[+-]?nan|<?na>?|n/a|null|none|#[a-z/0]+[!?]|#n/a", re.IGNORECASE)
DECIMAL_COMMA = re.compile(r"[+-]?\d[\d.]*,\d+(e[+-]?\d+)?", re.IGNORECASE)
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")
WORD = re.compile(r"\W*[^\W\d]")  # starts with a letter, perhaps after punctuation


def is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell))


def is_value(cell: str) -> bool:
    return any(kind.fullmatch(cell) for kind in (NUMBER, BOOLEAN, COMPLEX))


def is_word(cell: str) -> bool:
    return bool(WORD.match(cell)) and not is_value(cell) and not MISSING.fullmatch(cell)


def are_integers(cells: Sequence[str]) -> bool:
    return all(map(INTEGER.fullmatch, cells))


def are_distinct_integers(cells: Sequence[str]) -> bool:
    return are_integers(cells) and len(set(cells)) == len(cells)


def are_counting(cells: Sequence[str]) -> bool:
    """Whether the cells are 0, 1, 2, … or 1, 2, 3, …, written as whole numbers."""
    return cells[0] in ("0", "1") and all(cell == str(i) for i, cell in enumerate(cells, int(cells[0])))
