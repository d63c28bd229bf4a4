"""The lines of a text file, and their cells."""

import csv
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from bgsc import InputError

MAX_BYTES = 2**28
COMMENT = re.compile(r"\s*[#%]+(\s|$)")
CONTENT = re.compile(r'[^ \t\n,;"\x1a]')
QUOTED_DECIMAL = re.compile(r'"[+-]?\d+,\d')
OCTAVE_TYPE = re.compile(r".*(matrix|scalar|range|struct|cell|string|handle)|bool")
OCTAVE_TABLE = re.compile(r"(global )?(float |bool )?(matrix|scalar)|bool|u?int\d+ scalar")  # saved as they look
OCTAVE_LABELS = ("cell", "string", "sq_string")  # saved one to a line
POINT_FOR_COMMA = str.maketrans(",.", ".,")

Line = tuple[int, str]  # its number, and its text


class TextOptions(NamedTuple):
    """The reading options for one file, the argument `name`. An option that is None is detected from the file."""

    name: str = "NAME"
    encoding: str = "utf-8-sig"
    delimiter: str | None = None
    decimal: str | None = None
    header_rows: int | None = None
    index_columns: int | None = None

    def flag(self, option: str, value: object) -> str:
        """The option as it is typed for this file."""
        return f"--{option.replace('_', '-')} {self.name}={value}"


class Row(NamedTuple):
    line: int
    text: str
    cells: list[str]


def read_lines(path: Path, options: TextOptions, are_labels: bool = False) -> Iterator[Line]:
    """Yield the lines that are neither blank nor comments. Raises InputError if there is none."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"it is past the limit of {MAX_BYTES // 2**20} MiB for text. Save it as .npy or .mat.")
    declarations: list[str] = []
    is_empty = True
    with path.open(encoding=options.encoding, errors="surrogateescape") as file:
        for number, text in enumerate(file, 1):
            if "\0" in text:
                flag = options.flag("encoding", "utf-16")
                raise InputError(f"it is binary or UTF-16, not UTF-8. If it is UTF-16, give {flag}.")
            if text.startswith(("# name: ", "# type: ", "# ndims: ")):
                declarations.append(text[2:].strip())
                _require_plain_octave(declarations, are_labels)
            elif CONTENT.search(text) and not COMMENT.match(text):
                is_empty = False
                yield number, text
    if is_empty:
        raise InputError("it is empty.")


def _require_plain_octave(declarations: list[str], are_labels: bool) -> None:
    """Octave's own text format looks like a table, but is one only for a single full matrix. This judges the last."""
    if len(declarations) < 2 or not declarations[0].startswith("name: ") or "name: <cell-element>" in declarations[-2:]:
        return
    key, _, value = declarations[-1].partition(": ")
    is_plain = OCTAVE_TABLE.fullmatch(value) or (are_labels and value in OCTAVE_LABELS)
    if key != "type" or (OCTAVE_TYPE.fullmatch(value) and not is_plain):
        holds = {"name": "several variables", "ndims": "an array entry by entry", "type": f"a {value}"}[key]
        raise InputError(f"it is in Octave's own text format, and holds {holds}. Save it as .mat, with save -v7.")


def find_delimiter(lines: list[Line], options: TextOptions, otherwise: str = " ") -> str:
    """The delimiter of the last line, since the first may be a title. A space stands for any run of white space."""
    if options.delimiter:
        return options.delimiter
    has_decimal_commas = options.decimal == "," and not any(QUOTED_DECIMAL.search(text) for _, text in lines)
    marks = ";\t" if has_decimal_commas else ";\t,"
    unquoted = re.sub(r'"[^"]*"', "", lines[-1][1])
    return next((mark for mark in marks if mark in unquoted), otherwise)


def split(lines: Iterable[Line], delimiter: str, options: TextOptions) -> list[Row]:
    """With decimal commas, every cell has its commas and points exchanged."""
    rows = []
    for number, text in lines:
        spaced = " ".join(text.split()) if delimiter == " " else text
        cells = next(csv.reader([spaced], delimiter=delimiter, skipinitialspace=True), [])
        rows.append(Row(number, text, [with_points(cell.strip(), options) for cell in cells]))
    return rows


def with_points(text: str, options: TextOptions) -> str:
    """With decimal commas, exchange commas and points. Applying it twice restores the text."""
    return text.translate(POINT_FOR_COMMA) if options.decimal == "," else text


def used_columns(rows: Iterable[Row]) -> slice:
    """Without the empty columns on either side."""
    used = {j for row in rows for j, cell in enumerate(row.cells) if cell} or {0}
    return slice(min(used), max(used) + 1)


def trimmed(rows: list[Row], columns: slice) -> list[Row]:
    return [row._replace(cells=row.cells[columns] or [""]) for row in rows]
