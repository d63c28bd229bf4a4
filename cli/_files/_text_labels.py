"""One row or column of labels from a text file."""

import re
import unicodedata
from itertools import islice
from pathlib import Path

import numpy as np

from bgsc import InputError
from bgsc.cli._files._cells import DECIMAL_COMMA, MISSING, are_integers, is_number
from bgsc.cli._files._layout import count_index_columns, is_title
from bgsc.cli._files._lines import (
    Line,
    Row,
    TextOptions,
    find_delimiter,
    read_lines,
    split,
    trimmed,
    used_columns,
    with_points,
)
from bgsc.cli._files._text_numbers import bad_cell

MAX_TITLE_LINES = 10_000
QUOTED_AND_MORE = re.compile(r'\s*"[^"]*"\s+\S')
NO_DELIMITER = "\x1f"  # Each line is one label.


class WrongCount(InputError):
    """A file has more or fewer labels than there are columns."""


def read_text_labels(path: Path, count: int, options: TextOptions) -> np.ndarray:
    """Text labels look like a header, so the expected count tells them apart."""
    lines = list(islice(read_lines(path, options, are_labels=True), options.header_rows or 0, count + MAX_TITLE_LINES))
    if not lines:
        raise InputError("it holds nothing below its header.")
    delimiter = find_delimiter(
        lines, options, otherwise=" " if _spaces_separate(lines, count, options) else NO_DELIMITER
    )
    rows = split(lines, delimiter, options)
    rows = trimmed(rows, used_columns(rows))
    body = rows[-1:] if _is_one_row(rows, count, options) else rows[-count:]
    above = rows[: len(rows) - len(body)]
    is_rectangular = all(len(row.cells) == len(body[0].cells) for row in body)
    has_spare_cells = is_rectangular and len(body) * len(body[0].cells) > count
    n_index = count_index_columns(above[-1] if above else None, body, options) if has_spare_cells else 0
    cells = [(row, j) for row in body for j in range(n_index, len(row.cells))]
    found = [row.cells[j] for row, j in cells]
    titles = above[:-1] if n_index or (above and _is_header_of_one_row(above[-1].text, body)) else above
    if len(found) != count or any(not is_title(row, 0) or row.cells[0] in found for row in titles):
        raise WrongCount(
            f"it must hold {count} labels in one row or one column, but it has {len(rows)} rows, the last with "
            f"{len(rows[-1].cells)} cells. If it has a header, give {options.flag('header_rows', 1)}, and if it has "
            f"an index, {options.flag('index_columns', 1)}."
        )
    for row, j in cells:
        if MISSING.fullmatch(row.cells[j]) or DECIMAL_COMMA.fullmatch(row.cells[j]):
            raise bad_cell(row, j, options)
    if count > 2 and options.header_rows is None and not is_number(found[0]) and all(map(is_number, found[1:])):
        raise InputError(
            f"it must hold {count} labels, but it has {count - 1} after the header {found[0]!r}. "
            f"If that is a label, give {options.flag('header_rows', 0)}."
        )
    labels = label_array(found, options)
    spellings: dict[str, str] = {}
    for label in np.unique(labels).tolist() if labels.dtype.kind == "U" else ():
        other = spellings.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip("."), label)
        if other != label and len(label) > 1:  # Single letters may well differ only in their case.
            raise InputError(f"{other!a} and {label!a} may be one label or two. Spell them alike, or more differently.")
    return labels


def _spaces_separate(lines: list[Line], count: int, options: TextOptions) -> bool:
    """Otherwise a label may have spaces in it."""
    _, last = lines[-1]
    if len(lines) < count or all(map(is_number, last.split())) or QUOTED_AND_MORE.match(last):
        return True
    if options.index_columns is not None or find_delimiter(lines, options) != " ":
        return bool(options.index_columns)
    pairs = [text.split() for _, text in lines[-count:] if '"' not in text]
    if len(pairs) == count and all(len(pair) == 2 for pair in pairs):
        firsts, seconds = map(set, zip(*pairs, strict=True))
        if len(seconds) < len(firsts) == count:
            raise InputError(
                f"{last.strip()[:40]!r} may be one label, or an index and a label. Give "
                f"{options.flag('index_columns', 0)} for one, or {options.flag('index_columns', 1)} for an index."
            )
    return False


def _is_one_row(rows: list[Row], count: int, options: TextOptions) -> bool:
    """Two labels beside an index have as many cells in a row as two labels in one row."""
    if count == 1 or len(rows[-1].cells) - (options.index_columns or 0) < count:
        return False
    is_pair = count == 2 and len(rows) == 3 and len(rows[1].cells) == len(rows[2].cells) == 2
    return not (is_pair and (not rows[0].cells[0] or '"' in rows[0].text or not is_title(rows[1], 0)))


def _is_header_of_one_row(text: str, body: list[Row]) -> bool:
    return len(body) == 1 and text.lstrip().startswith('"') and '"' not in body[0].text


def label_array(found: list[str], options: TextOptions) -> np.ndarray:
    """Whole numbers, floats or text: the first of these that all of the labels are."""
    if are_integers(found):
        return np.array([int(label) for label in found])  # Long identifiers would collide as floats.
    if all(map(is_number, found)):
        return np.array(found, dtype=float)
    return np.array([unicodedata.normalize("NFC", with_points(label, options)) for label in found])
