"""Splits a file that may hold several tables, such as a broker's statement, into its sections."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

from stream_shield.errors import InputError
from stream_shield.files.table_file import TableFile
from stream_shield.files.table_layout import (
    HEAD_LINES,
    STARTS_LIKE_A_VALUE,
    ColumnFinder,
    Layout,
    find_layout,
    find_separator,
)
from stream_shield.files.table_numbers import NO_VALUE
from stream_shield.files.table_parquet import ParquetFile, is_parquet

MAX_CELLS = 5_000_000
MAX_CHARS = 100_000_000


class NumberedRow(NamedTuple):
    line: int
    cells: list[str]

    @property
    def label(self) -> str:
        """What kind of row it is, if its section `is_labelled`."""
        return "".join(self.cells[1:2]).casefold()


@dataclass
class Section:
    """One table, with its rows in memory. `line` is where it starts."""

    line: int
    title: str
    header: list[str] | None
    rows: list[NumberedRow] = field(default_factory=list)
    separator: str = ","
    stored_as_numbers: frozenset[int] = frozenset()
    title_row: NumberedRow | None = None
    is_labelled: bool = False
    """Each row starts with the table's title and `Header`, `Data` or `Total`, as Interactive Brokers writes them."""

    def layout(self, finder: ColumnFinder) -> Layout:
        width = len(self.header or (self.rows[0].cells if self.rows else ()))
        places = finder.places(self.header or [])
        return Layout(self.header, width, places, self.separator, stored_as_numbers=self.stored_as_numbers)


class SectionRows:
    """One pass over a section's rows."""

    def __init__(self, path: Path, section: Section) -> None:
        self._place = f"{path}, {'row' if is_parquet(path) else 'line'}"
        self._rows = section.rows
        self.line = section.line

    @property
    def fraction_read(self) -> float:
        return self.line / self._rows[-1].line if self._rows else 1

    def error(self, message: str) -> InputError:
        return InputError(f"{self._place} {self.line}: {message}")

    def __iter__(self) -> Iterator[list[str]]:
        for row in self._rows:
            self.line = row.line
            yield row.cells


def read_sections(finder: ColumnFinder) -> tuple[list[NumberedRow], list[Section]]:
    """The rows above the first table, and the tables. Raises `InputError` if no table has the wanted columns."""
    path = finder.path
    if is_parquet(path):
        file = ParquetFile(path)
        return [], [Section(0, "", file.header, _held(file), stored_as_numbers=file.layout(finder).stored_as_numbers)]
    head = [*islice(TableFile(path).lines(), HEAD_LINES)]
    separator = find_separator(finder, head)
    rows = _held(TableFile(path, separator))
    if any(_starts_labelled_table(*pair) for pair in pairwise(rows[:HEAD_LINES])):
        above, sections = _labelled(rows)
    elif finder.needs_header:
        above, sections = _stacked(finder, rows, None)
    else:
        layout = find_layout(finder, head)
        start = layout.lines_before_data
        first = Section(start + (layout.header is None), "", layout.header)
        _, sections = _stacked(finder, [row for row in rows if row.line > start], first)
        above = [row for row in rows if row.line <= start and row.cells != layout.header]
    if not sections:
        raise finder.missing_from(find_layout(finder, head).header or [])
    for section in sections:
        section.separator = separator
    return above, sections


def _held(file: TableFile | ParquetFile) -> list[NumberedRow]:
    """The rows that are not empty."""
    rows, cells, chars = [], 0, 0
    for row in file:
        text = "".join(row)
        cells, chars = cells + len(row) + 1, chars + len(text)
        if cells > MAX_CELLS or chars > MAX_CHARS:
            raise file.error(f"the file is past the limit of {MAX_CELLS:,} cells or {MAX_CHARS:,} characters")
        if text.strip():
            rows.append(NumberedRow(file.line, [cell.strip() for cell in row]))
    return rows


def _starts_labelled_table(row: NumberedRow, below: NumberedRow) -> bool:
    return row.label == "header" and below.label == "data"


def _labelled(rows: Iterable[NumberedRow]) -> tuple[list[NumberedRow], list[Section]]:
    above: list[NumberedRow] = []
    sections: list[Section] = []
    for row in rows:
        if row.label == "header":
            sections.append(Section(row.line, row.cells[0], row.cells, is_labelled=True))
        else:
            (sections[-1].rows if sections else above).append(row)
    return above, sections


def _stacked(
    finder: ColumnFinder, rows: Iterable[NumberedRow], first: Section | None
) -> tuple[list[NumberedRow], list[Section]]:
    """Tables one below another. A row of one cell just above a header is that table's title.

    The same header again continues its table, as when files are joined. Below anything but data or the same title it
    starts a new one, which may well be another account's.
    """
    above: list[NumberedRow] = []
    sections = [first] if first else []
    number_at = _number_place(finder, first.header or []) if first else None
    for row in rows:
        cells, current = row.cells, sections[-1] if sections else None
        earlier = current.rows if current else above
        if _has_number(cells, number_at):
            earlier.append(row)
            continue
        title = _only_cell(earlier[-1].cells) if earlier else ""
        follows_data = not earlier or (not title and _has_number(earlier[-1].cells, number_at))
        if current and cells == current.header and (follows_data or (title and title == current.title)):
            if title:
                earlier.pop()
            continue
        follows_gap = bool(earlier) and row.line > earlier[-1].line + 1
        is_set_apart = current and (title or (follows_gap and len(cells) != len(current.header or earlier[0].cells)))
        if (finder.needs_header and finder.fits(cells)) or (is_set_apart and _is_all_headings(cells)):
            sections.append(Section(row.line, title, cells, title_row=earlier.pop() if title else None))
            number_at = _number_place(finder, cells)
        else:
            earlier.append(row)
    return above, sections


def _number_place(finder: ColumnFinder, header: list[str]) -> int | None:
    """A column in which every row of data has a number, and a header has none."""
    found = finder.matches(header)
    return next((found[c.name][0] for c in finder.columns if c.kind == "number" and c.name in found), None)


def _has_number(cells: list[str], place: int | None) -> bool:
    return place is not None and place < len(cells) and STARTS_LIKE_A_VALUE.match(cells[place]) is not None


def _only_cell(cells: Sequence[str]) -> str:
    filled = [cell for cell in cells if cell]
    return filled[0] if len(filled) == 1 else ""


def _is_all_headings(cells: list[str]) -> bool:
    """Whether a row is two or more words side by side. A row of data has a number, or a hole where one is missing."""
    filled = [place for place, cell in enumerate(cells) if cell]
    words = cells[filled[0] : filled[-1] + 1]
    return len(words) > 1 and not any(word.lower() in NO_VALUE or STARTS_LIKE_A_VALUE.match(word) for word in words)
