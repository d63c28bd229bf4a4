"""Text files as people save them. The rules are stated in docs/files.md, and what they leave ambiguous is refused."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bgsc import InputError

MAX_BYTES = 2**28
NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.IGNORECASE | re.ASCII)
MISSING = re.compile(r"|[-?.]|[+-]?nan|<?na>?|n/a|null|none|#[a-z/0]+[!?]|#n/a", re.IGNORECASE)
INTEGER = re.compile(r"[+-]?\d+")
DECIMAL_COMMA = re.compile(r"[+-]?\d[\d.]*,\d+(e[+-]?\d+)?", re.IGNORECASE)
COMPLEX = re.compile(r"\(?[\d.e+\- ]*\d[ij]\)?", re.IGNORECASE)
COMMENT = re.compile(r"\s*[#%]+(\s|$)")
WORD = re.compile(r"\W*[^\W\d]")  # starts with a letter, perhaps after punctuation


class Row(NamedTuple):
    line: int
    cells: list[str]


def numbers(path: Path, allow_holes: bool = False) -> np.ndarray:
    """The matrix in a file, without its titles, header and index. A hole is refused, or else is NaN."""
    rows = _rows(_lines(path), spaces=True)
    header, body = _split_header(rows)
    width = len(body[0].cells)
    if ragged := next((row for row in body if len(row.cells) != width), None):
        raise InputError(
            f"line {body[0].line} has {width} cells, but line {ragged.line} has {len(ragged.cells)}. Every row must be "
            "complete, with nothing below the numbers, and with decimal points, not decimal commas."
        )
    indexed = _has_index(header, body)
    for row in body:
        if not all(map(NUMBER.fullmatch, row.cells[indexed:])):
            _fill_holes(row, int(indexed), allow_holes)
    if not indexed:
        _refuse_ambiguity(header, body)
    return np.array([row.cells[indexed:] for row in body], dtype=float)


def _fill_holes(row: Row, start: int, allow_holes: bool) -> None:
    """Refuse any other cell that is not a number."""
    for column, cell in enumerate(row.cells[start:], start):
        if allow_holes and MISSING.fullmatch(cell):
            row.cells[column] = "nan"
        elif not NUMBER.fullmatch(cell):
            _refuse_cell(row, column)


def labels(path: Path, count: int) -> np.ndarray:
    """One row or column of labels. Text labels look like a header, so the expected count tells them apart."""
    lines = _lines(path)
    _, last_line = lines[-1]
    spaces_separate = len(lines) < count or all(map(NUMBER.fullmatch, last_line.split()))
    rows = _rows(lines, spaces=spaces_separate)
    body = rows[-1:] if len(rows[-1].cells) >= count > 1 else rows[-count:]
    above = rows[: len(rows) - len(body)]
    header = above[-1].cells if above else None
    indexed = all(len(row.cells) == len(body[0].cells) for row in body) and _has_index(header, body)
    cells = [(row, j) for row in body for j in range(indexed, len(row.cells))]
    found = [row.cells[j] for row, j in cells]
    surplus = [row for row in above[: -1 if indexed else None] if not _is_title(row, 0) or row.cells[0] in found]
    if surplus or len(found) != count:
        shape = f"{len(rows)} rows, the last with {len(rows[-1].cells)} cells"
        raise InputError(f"it must hold {count} labels in one row or one column, but it has {shape}.")
    for row, j in cells:
        if MISSING.fullmatch(row.cells[j]) or DECIMAL_COMMA.fullmatch(row.cells[j]):
            _refuse_cell(row, j)
    return _label_array(found)


def _label_array(found: list[str]) -> np.ndarray:
    """Whole numbers, floats or text: the first of these that all of the labels are."""
    count = len(found)
    numeric = [bool(NUMBER.fullmatch(label)) for label in found]
    if not numeric[0] and all(numeric[1:]) and count > 2:
        raise InputError(f"it must hold {count} labels, but it has {count - 1} after the header {found[0]!r}.")
    if all(map(INTEGER.fullmatch, found)):
        return np.array([int(label) for label in found])  # Long identifiers would collide as floats.
    return np.array(found, dtype=float if all(numeric) else str)


def _lines(path: Path) -> list[tuple[int, str]]:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"it is past the limit of {MAX_BYTES // 2**20} MiB for text. Save it as .npy or .mat.")
    text = path.read_text(encoding="utf-8-sig", errors="surrogateescape")
    if "\0" in text:
        raise InputError("it is binary or UTF-16, not plain text. Save it as CSV in UTF-8.")
    lines = [
        (i, line) for i, line in enumerate(text.split("\n"), 1) if line.strip(' \t,;"\x1a') and not COMMENT.match(line)
    ]
    if not lines:
        raise InputError("it is empty.")
    return lines


def _rows(lines: list[tuple[int, str]], spaces: bool) -> list[Row]:
    """Split by the separator of the last line, and drop the empty columns on either side."""
    last = re.sub(r'"[^"]*"', "", lines[-1][1])
    separator = next((mark for mark in (";", "\t", ",") if mark in last), " " if spaces else ",")
    texts = (" ".join(line.split()) if separator == " " else line for _, line in lines)
    split = [next(csv.reader([text], delimiter=separator, skipinitialspace=True), []) for text in texts]
    split = [[cell.strip() for cell in cells] for cells in split]
    used = sorted({j for cells in split for j, cell in enumerate(cells) if cell}) or [0]
    return [Row(line, cells[used[0] : used[-1] + 1] or [""]) for (line, _), cells in zip(lines, split, strict=True)]


def _is_word(cell: str) -> bool:
    return bool(WORD.match(cell)) and not NUMBER.fullmatch(cell) and not MISSING.fullmatch(cell)


def _is_title(row: Row, width: int) -> bool:
    """Whether a row is text. If it has numbers too, it must start with a word and not fill the table's width."""
    if any(map(NUMBER.fullmatch, row.cells)):
        return _is_word(row.cells[0]) and sum(map(bool, row.cells)) != width
    return any(map(_is_word, row.cells))


def _split_header(rows: list[Row]) -> tuple[list[str] | None, list[Row]]:
    width = len(rows[-1].cells)
    start = next((i for i, row in enumerate(rows) if not _is_title(row, width)), None)
    if start is None:
        raise InputError("it holds no rows of numbers.")
    first, *others = rows[start].cells
    distinct_integers = all(map(INTEGER.fullmatch, others)) and len(set(others)) == len(others)
    if not first and others and distinct_integers and rows[start + 1 :]:
        start += 1  # the column numbers that pandas writes
    header = rows[start - 1].cells if start else None
    return header, rows[start:]


def _has_index(header: list[str] | None, body: list[Row]) -> bool:
    first = [row.cells[0] for row in body]
    width = len(body[0].cells)
    if width > 1 and header and len(header) == width and not header[0]:
        return True
    if width > 1 and header and len(header) == width - 1 and _counts(first):  # as R's write.table has it
        return True
    others = (cell for row in body for cell in row.cells[1:])
    return width > 1 and all(map(_is_word, first)) and all(map(NUMBER.fullmatch, others))


def _counts(cells: Sequence[str]) -> bool:
    """Whether the cells are 0, 1, 2, … or 1, 2, 3, …, written as whole numbers."""
    return cells[0] in ("0", "1") and all(cell == str(i) for i, cell in enumerate(cells, int(cells[0])))


def _refuse_cell(row: Row, column: int) -> None:
    cell = row.cells[column]
    place = f"line {row.line}, column {column + 1}"
    if MISSING.fullmatch(cell):
        raise InputError(f"{place} is a hole ({cell!r}). Fill it in. Only X may have holes, where --fit-weights are 0.")
    if COMPLEX.fullmatch(cell):
        raise InputError(f"{place} ({cell[:40]!r}) is complex, and text is read as real. Save it as .npy or .mat.")
    if DECIMAL_COMMA.fullmatch(cell) or re.fullmatch(r"\d+ +[+-]?\d+", cell):
        raise InputError(f"{place} ({cell!r}) looks like decimal commas. Save the file with decimal points.")
    raise InputError(f"{place} ({cell[:40]!r}) is not a number. Correct it, or remove its row or column.")


def _refuse_ambiguity(header: list[str] | None, body: list[Row]) -> None:
    """Numbers that may not be data: a running first row or column, or one column split at its decimal commas."""
    cells = [row.cells for row in body]
    if len(cells) == 1 or len(cells[0]) == 1:  # A stray entry in a vector shows as a wrong length.
        return
    whole = all(INTEGER.fullmatch(cell) for row in cells for cell in row)
    named = header is not None and sum(map(bool, header)) >= len(cells[0])
    for line, where, what in (
        ([] if named else cells[0], f"line {body[0].line}", "a header"),
        ([row[0] for row in cells], "the first column", "an index"),
    ):
        if line and _counts(line) and (not whole or (line[0] == "0" and len(line) > 2)):
            raise InputError(
                f"{where} is {line[0]}, {line[1]}, …, which may be {what} or data. If it is {what}, remove it. "
                f"If it is data, write its first number as {line[0]}.0."
            )
    if (
        len(cells[0]) == 2
        and not named
        and all(DECIMAL_COMMA.fullmatch(",".join(r)) and "." not in r[0] and r[1] != "0" for r in cells)
    ):
        raise InputError(
            f"line {body[0].line} may be two whole numbers, or one number with a decimal comma. "
            "Write the numbers with decimal points."
        )
