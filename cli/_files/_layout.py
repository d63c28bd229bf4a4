"""Tell a table's header and index from its data, or name the option that would."""

from itertools import pairwise

from bgsc import InputError
from bgsc.cli._files._cells import (
    BOOLEAN,
    DECIMAL_COMMA,
    MISSING,
    YES_OR_NO,
    are_counting,
    are_distinct_integers,
    are_integers,
    is_number,
    is_value,
    is_word,
)
from bgsc.cli._files._lines import Row, TextOptions

AROUND_CELLS = " \t\n,;"


def count_header_rows(rows: list[Row], options: TextOptions) -> int:
    """Count the title lines and the row of column names. Numeric names need quotes or an empty corner cell."""
    if options.header_rows is not None:
        return options.header_rows
    start = next((i for i in range(len(rows)) if not _is_above_the_data(rows, i)), len(rows))
    if start + 1 >= len(rows) or (start and _names_every_column(rows[start - 1], rows[-1])):
        return start
    first, *body = rows[start:]
    if _is_all_quoted(first) and _end_in_bare_numbers(body) and "," not in first.text.replace('","', ""):
        return start + 1  # R quotes names, and not numbers.
    corner, *names = first.cells
    if corner or not names or not (are_distinct_integers(names) or any(map(is_word, names))):
        return start
    if any(map(is_word, names)) or are_counting(names) or _may_be_header(names, body) or _may_be_index(body):
        return start + 1
    raise InputError(
        f"line {first.line} starts with an empty cell, which may be the corner of a header, or a missing value. If it "
        f"is a header, give {options.flag('header_rows', start + 1)}. Otherwise fill it in."
    )


def _is_above_the_data(rows: list[Row], i: int) -> bool:
    last = rows[-1]
    name, *cells = rows[i].cells
    if all(map(BOOLEAN.fullmatch, rows[i].cells)):
        return bool(cells) and not any(map(BOOLEAN.fullmatch, last.cells))
    is_like_last = is_word(name) and is_word(last.cells[0]) and len(cells) == len(last.cells) - 1 > 0
    if is_like_last and all(is_value(cell) or MISSING.fullmatch(cell) for cell in cells):  # a named row, with holes
        return not any(map(is_value, cells)) and not (i and _names_every_column(rows[i - 1], last))
    return is_title(rows[i], len(last.cells))


def _names_every_column(header: Row, row: Row) -> bool:
    """Whether the header has a name for every column of the row, except perhaps the first."""
    return len(header.cells) == len(row.cells) > 1 and all(header.cells[1:])


def is_title(row: Row, width: int) -> bool:
    """Whether a row is text. If it has numbers too, it must start with a word and not fill the table's width."""
    if any(map(is_number, row.cells)) or (row.cells[1:] and all(map(is_value, row.cells[1:]))):
        return is_word(row.cells[0]) and sum(map(bool, row.cells)) != width
    return any(map(is_word, row.cells))


def count_index_columns(header: Row | None, body: list[Row], options: TextOptions) -> int:
    if options.index_columns is not None:
        return options.index_columns
    width = len(body[0].cells)
    first = [row.cells[0] for row in body]
    n_names = len(header.cells) if header else 0
    if width == 1:
        return 0
    if header and n_names == width and not header.cells[0]:
        if not header.cells[1] and header.cells[-1]:  # pandas' index of several levels, or a title in the middle
            levels = next(j for j, cell in enumerate(header.cells) if cell)
            raise InputError(
                f"line {header.line} names none of the first {levels} columns. If they are an index, give "
                f"{options.flag('index_columns', levels)}. If they are data, give {options.flag('index_columns', 0)}."
            )
        if all(header.cells[1:]) or _may_be_index(body):
            return 1  # pandas, and R's write.csv
    if n_names == width - 1 and are_counting(first):
        return 1  # R's write.table
    if n_names != width and _has_quoted_index(header, body):
        return 1
    if not all(map(is_word, first)) or any(is_word(cell) for row in body for cell in row.cells[1:]):
        return 0
    if len(set(first)) < len(first) or all(map(YES_OR_NO.fullmatch, first)):
        raise InputError(
            f"its first column holds words such as {first[0]!r}, which may be an index or a feature. If it is an "
            f"index, give {options.flag('index_columns', 1)}. If it is a feature, code it as numbers."
        )
    return 1


def _has_quoted_index(header: Row | None, body: list[Row]) -> bool:
    """As R writes row names: quoted, beside what is not quoted or below a quoted header that is one cell short."""
    if not all(row.text.lstrip(AROUND_CELLS).startswith('"') for row in body):
        return False
    first = [row.cells[0] for row in body]
    if len(set(first)) < len(first):
        return False
    if header and _is_all_quoted(header) and len(header.cells) == len(body[0].cells) - 1:
        return _end_in_bare_numbers(body) or not any(is_number(row.cells[-1]) for row in body)
    has_decimals = any(is_number(cell) and not are_integers([cell]) for cell in first)  # Their commas are quoted too.
    return _end_in_bare_numbers(body) and not has_decimals


def _is_all_quoted(row: Row) -> bool:
    return row.text.count('"') >= 2 * len(row.cells)


def _end_in_bare_numbers(rows: list[Row]) -> bool:
    is_any_quoted = any(row.text.rstrip(AROUND_CELLS).endswith('"') for row in rows)
    return not is_any_quoted and any(is_value(row.cells[-1]) for row in rows)


def _may_be_header(cells: list[str], below: list[Row]) -> bool:
    """Whole numbers that rise, such as wavelengths, above three rows or more in which none is whole."""
    if len(cells) < 3 or len(below) < 3 or not _are_rising(cells):
        return False
    return not any(are_integers([cell]) for row in below for cell in row.cells[-len(cells) :])


def _are_rising(cells: list[str]) -> bool:
    return are_integers(cells) and all(int(left) < int(right) for left, right in pairwise(cells))


def _may_be_index(body: list[Row]) -> bool:
    """A first column that counts, has no numbers, or has distinct whole numbers beside others that are not whole."""
    first = [row.cells[0] for row in body]
    has_no_numbers = not any(is_number(cell) or MISSING.fullmatch(cell) for cell in first)
    if has_no_numbers or (are_counting(first) and first != ["1"]):
        return True
    return len(body) > 1 and are_distinct_integers(first) and not all(are_integers(row.cells) for row in body)


def refuse_ambiguity(above: list[Row], body: list[Row], n_index: int, options: TextOptions) -> None:
    """Numbers that may not be data: a first row or column like a header or an index, or halves of decimal numbers."""
    width = len(body[0].cells)
    if len(body) == 1 or width == 1:  # A stray entry in a vector shows as a wrong length.
        return
    header = above[-1].cells if above else []
    is_named = sum(map(bool, header)) >= width - n_index
    may_be_halves = width == 2 and all(map(_may_be_one_number, body))
    if options.header_rows is None and not is_named:
        first = body[0].cells[n_index:]
        counts = first == ["0", "1"] if may_be_halves else len(first) > 1 and _counts_unlike_data(first, body, n_index)
        if counts or _may_be_header(first, body[1:]):
            raise _either(f"line {body[0].line}", first, "a header", "header_rows", len(above), options)
    if options.index_columns is None and not n_index:
        first = [row.cells[0] for row in body]
        lacks_name = (len(header) == width - 1 > 1 and _are_rising(first)) or header[:1] == [""]
        is_marked = (lacks_name and _may_be_index(body)) or _has_quoted_index(None, body)
        if _counts_unlike_data(first, body, 0) or is_marked or first == ["False", "True"]:
            raise _either("the first column", first, "an index", "index_columns", 0, options)
    is_settled = len(header) > 1 or options.index_columns or options.decimal or options.delimiter
    if may_be_halves and not is_settled:
        raise InputError(
            f"line {body[0].line} may be two whole numbers, or one number with a decimal comma. Give "
            f"{options.flag('decimal', '.')} for two, or {options.flag('decimal', ',')} for one."
        )


def _may_be_one_number(row: Row) -> bool:
    return bool(DECIMAL_COMMA.fullmatch(row.text.strip())) and "." not in row.text and row.cells[1] != "0"


def _counts_unlike_data(cells: list[str], body: list[Row], n_index: int) -> bool:
    """In a table of whole numbers, only 0, 1, 2, … is unlikely."""
    if not are_counting(cells):
        return False
    return (cells[0] == "0" and len(cells) > 2) or not all(are_integers(row.cells[n_index:]) for row in body)


def _either(where: str, cells: list[str], what: str, option: str, count: int, options: TextOptions) -> InputError:
    return InputError(
        f"{where} is {cells[0]}, {cells[1]}, …, which may be {what} or data. If it is {what}, give "
        f"{options.flag(option, count + 1)}. If it is data, give {options.flag(option, count)}."
    )
