"""A matrix from a text file. NumPy parses it in chunks, and only a chunk that it rejects is read cell by cell."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from bgsc import InputError
from bgsc._system._memory import require_memory
from bgsc._system._progress import progress
from bgsc.cli._files import _layout
from bgsc.cli._files._cells import BOOLEAN, COMPLEX, IMAGINARY, INTEGER, MISSING, THOUSANDS, TOTAL, is_number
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
from bgsc.cli._files._table import Table

CHUNK_CHARACTERS = 2**18
MIN_CHUNK_LINES = 8  # The first chunk shows the layout.
MAX_CHUNK_LINES = 4096


def read_numbers(path: Path, options: TextOptions, allow_holes: bool = False) -> Table:
    """Read a matrix. A missing value (a hole) becomes NaN with `allow_holes`, and otherwise raises InputError."""
    chunks = _chunks(read_lines(path, options))
    head = next(chunks)
    delimiter = find_delimiter(head, options)
    # Where there may be holes, a column can be empty in all of the first rows.
    seen = _chunks(read_lines(path, options)) if allow_holes else [head]
    columns = used_columns(row for chunk in seen for row in split(chunk, delimiter, options))
    parser = Parser(head, delimiter, columns, options, allow_holes)
    numbers = bytearray(parser.parse(head[parser.n_header :]).tobytes())  # It grows in place.
    size = path.stat().st_size
    require_memory(len(numbers) * size // _length(head) // 2, f"Reading {path}")  # Later rows may be longer.
    with progress(size, "byte", f"reading {path.name}") as advance:
        for chunk in chunks:
            numbers += parser.parse(chunk).tobytes()
            advance(_length(chunk))
    array = np.frombuffer(numbers, dtype=parser.dtype).reshape(-1, parser.width - parser.n_index)
    if parser.index and TOTAL.fullmatch(parser.index[-1]) and np.allclose(array[:-1].sum(axis=0), array[-1], rtol=1e-3):
        raise InputError(f"its last row, {parser.index[-1]!r}, is the sum of the others. Remove it, or rename it.")
    return Table(array, parser.header, parser.index or None)


def _length(chunk: list[Line]) -> int:
    return sum(len(text) for _, text in chunk)


def _chunks(lines: Iterable[Line]) -> Iterator[list[Line]]:
    chunk: list[Line] = []
    characters = 0
    for line in lines:
        chunk.append(line)
        characters += len(line[1])
        if len(chunk) == MAX_CHUNK_LINES or (characters >= CHUNK_CHARACTERS and len(chunk) >= MIN_CHUNK_LINES):
            yield chunk
            chunk = []
            characters = 0
    if chunk:
        yield chunk


class Parser:
    """Finds the layout in the first lines, and holds all lines to it. `index` collects their last index column."""

    def __init__(
        self, head: list[Line], delimiter: str, columns: slice, options: TextOptions, allow_holes: bool
    ) -> None:
        self.options = options
        self.allow_holes = allow_holes
        self.delimiter = delimiter
        whole_rows = split(head, self.delimiter, options)
        self.columns = columns
        rows = trimmed(whole_rows, self.columns)
        self.n_header = _layout.count_header_rows(rows, options)
        above = rows[: self.n_header]
        body = rows[self.n_header :]
        if not body:
            raise InputError("it holds no rows of numbers.")
        self.first_line = body[0].line
        self.width = len(body[0].cells)
        self.n_cells = len(whole_rows[-1].cells)
        self._require_width(body)
        self.n_index = _layout.count_index_columns(above[-1] if above else None, body, options)
        if self.n_index >= self.width:
            raise InputError(f"{options.flag('index_columns', self.n_index)} leaves none of its {self.width} columns.")
        _layout.refuse_ambiguity(above, body, self.n_index, options)
        if self.delimiter == ";" and not options.decimal:
            _refuse_thousands([cell for row in body for cell in row.cells[self.n_index :]], options)
        self.header = above[-1].cells[self.n_index - self.width :] if above else None
        self.index: list[str] = []
        last_letters = (cell for row in body for cell in row.cells[self.n_index :] if cell.endswith(("i", "j", ")")))
        self.dtype = complex if any(map(COMPLEX.fullmatch, last_letters)) else float

    def parse(self, chunk: list[Line]) -> np.ndarray:
        with suppress(ValueError):
            return self._by_numpy(chunk)
        return self._by_cell(chunk)

    def _by_numpy(self, chunk: list[Line]) -> np.ndarray:
        """A ValueError means that the chunk is more than plain numbers."""
        start = self.columns.start
        stop = start + self.width
        index: list[str] = []

        def keep_name(cell: str) -> int:
            index.append(cell.strip())
            return 0

        converters: dict[Any, Any] = dict.fromkeys(chain(range(start), range(stop, self.n_cells)), _empty)
        converters |= dict.fromkeys(range(start, start + self.n_index), keep_name)
        array = np.loadtxt(
            [with_points(text, self.options) for _, text in chunk],
            dtype=self.dtype,
            comments=None,
            delimiter=None if self.delimiter == " " else with_points(self.delimiter, self.options),
            converters=converters,
            quotechar='"',
            ndmin=2,
        )
        if array.shape != (len(chunk), self.n_cells) or self.n_cells < stop or np.isnan(array).any():
            raise ValueError
        self.index += index[self.n_index - 1 :: self.n_index or 1]
        return array[:, start + self.n_index : stop]

    def _by_cell(self, chunk: list[Line]) -> np.ndarray:
        rows = split(chunk, self.delimiter, self.options)
        for row in rows:
            if any(row.cells[: self.columns.start] + row.cells[self.columns.stop :]):
                raise InputError(f"line {row.line} has a cell in a column that the first rows lack. Fill those in.")
        rows = trimmed(rows, self.columns)
        self._require_width(rows)
        self.index += [row.cells[self.n_index - 1] for row in rows if self.n_index]
        numbers = [[self._number(row, column) for column in range(self.n_index, self.width)] for row in rows]
        return np.array(numbers, dtype=self.dtype)

    def _require_width(self, rows: list[Row]) -> None:
        if ragged := next((row for row in rows if len(row.cells) != self.width), None):
            raise InputError(
                f"line {self.first_line} has {self.width} cells, but line {ragged.line} has {len(ragged.cells)}. Every "
                "row must be complete, with nothing below the numbers. If the file has decimal commas, give "
                f"{self.options.flag('decimal', ',')}. If line {self.first_line} is a header, give "
                f"{self.options.flag('header_rows', self.n_header + 1)}."
            )

    def _number(self, row: Row, column: int) -> complex:
        cell = row.cells[column]
        if is_number(cell):
            return float(cell)
        if BOOLEAN.fullmatch(cell):
            return cell.lower() == "true"
        if self.allow_holes and MISSING.fullmatch(cell):
            return np.nan
        if self.dtype is complex and (COMPLEX.fullmatch(cell) or IMAGINARY.fullmatch(cell)):
            return complex(re.sub(r"\s", "", cell.strip("()")).replace("+-", "-")[:-1] + "j")
        remedies = []
        if column == self.n_index and column < self.width - 1:
            remedies.append(f"If the column is an index, give {self.options.flag('index_columns', column + 1)}.")
        if row.line == self.first_line:
            remedies.append(f"If the line is a header, give {self.options.flag('header_rows', self.n_header + 1)}.")
        raise bad_cell(row, column, self.options, remedies)


def _refuse_thousands(cells: list[str], options: TextOptions) -> None:
    """Where semicolons separate cells, a point often separates thousands."""
    not_whole = [cell for cell in cells if not INTEGER.fullmatch(cell)]
    if 0 < len(not_whole) < len(cells) and all(map(THOUSANDS.fullmatch, not_whole)):
        raise InputError(
            f"the point in {not_whole[0]} may separate thousands. If so, save the file without such separators. "
            f"If it is a decimal point, give {options.flag('decimal', '.')}."
        )


def _empty(cell: str) -> int:
    if cell.strip():
        raise ValueError
    return 0


def bad_cell(row: Row, column: int, options: TextOptions, remedies: Iterable[str] = ()) -> InputError:
    cell = with_points(row.cells[column], options)
    place = f"line {row.line}, column {column + 1}"
    if options.decimal != "," and re.match(r"[+-]?[\d.]+,\d+(?![\d.])|\d+ +[+-]?\d+$", cell):
        return InputError(
            f"{place} ({cell!r}) looks like decimal commas. If so, give {options.flag('decimal', ',')}. "
            "Save the file without any separator of thousands."
        )
    if MISSING.fullmatch(cell):
        cause = f"{place} is missing ({cell!r}). Fill it in. Only X may have missing values, where --fit-weights is 0."
    elif COMPLEX.fullmatch(cell):
        cause = f"{place} ({cell[:40]!r}) is complex, but the first rows are real. Save it as .npy or .mat."
    else:
        cause = f"{place} ({cell[:40]!r}) is not a number. Correct it, or remove its row or column."
    return InputError(" ".join([cause, *remedies]))
