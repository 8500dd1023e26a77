"""The one reader of users' CSV and Parquet files. It streams, and whatever it cannot read for sure is an `InputError`.

    COLUMNS = [
        Column("symbol", ["ticker", "instrument"]),
        Column("position", ["qty", "quantity"], "number"),
        Column("as_of", ["date", "time"], "time", required=False),
    ]
    table = Table(path, COLUMNS, options)
    for symbol, position, as_of in table:
        if position is None:
            raise table.error("the position is empty")

A row has one value for each `Column`, in their order: `str` for "text", `float` for "number" (NaN and infinity
included), `int` for "integer", and microseconds since the epoch for "time". The value is None where the cell is
empty, where a cell that is not text says `null`, `N/A` or the like, and where an optional column is absent.

The errors name the flags of `cli.options.tables`, so a command that reads a table must offer them.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

from stream_shield.errors import InputError
from stream_shield.files.table_file import TableFile
from stream_shield.files.table_layout import HEAD_LINES, Column, ColumnFinder, Layout, find_layout
from stream_shield.files.table_numbers import NO_VALUE, Numbers, marks_shown
from stream_shield.files.table_parquet import ParquetFile, is_parquet
from stream_shield.files.table_sections import Section, SectionRows
from stream_shield.files.table_times import Times

__all__ = ["Column", "Table", "TableOptions"]

LOOK_AHEAD_ROWS = 10_000
"""How many rows are searched for a number that shows the decimal mark."""


@dataclass(frozen=True)
class TableOptions:
    """What the user says about a file that does not speak for itself."""

    columns: Mapping[str, str | None] = field(default_factory=dict)
    """A column's name to its heading, or to its number from 1. None leaves an optional column unread."""
    decimal: str | None = None
    """`.` or `,`."""
    date_order: str | None = None
    """`dmy`, `mdy` or `ymd`."""
    time_unit: str | None = None
    """A key of `table_times.UNITS`."""


class Rows(Protocol):
    """One pass over a table's rows, as text."""

    line: int

    @property
    def fraction_read(self) -> float: ...

    def error(self, message: str) -> InputError: ...

    def __iter__(self) -> Iterator[Sequence[str]]: ...


class Table:
    """The wanted columns of a file, found at once. Each iteration reads the file from its start.

    `section` is the table to read, if the file holds several.
    """

    def __init__(
        self,
        path: Path,
        columns: Sequence[Column],
        options: TableOptions | None = None,
        *,
        section: Section | None = None,
    ) -> None:
        self.path = path
        self._columns = columns
        self._options = options or TableOptions()
        finder = ColumnFinder(path, columns, self._options.columns)
        self._open: Callable[[], Rows]
        if section is not None:
            self._layout = section.layout(finder)
            self._open = partial(SectionRows, path, section)
        elif is_parquet(path):
            self._layout = ParquetFile(path).layout(finder)
            self._open = partial(ParquetFile, path, self._layout.places.values())
        else:
            self._layout = find_layout(finder, [*islice(TableFile(path).lines(), HEAD_LINES)])
            self._open = partial(TableFile, path, self._layout.separator, self._layout.lines_before_data)
        self._file: Rows = self._open()

    @property
    def layout(self) -> Layout:
        return self._layout

    def has(self, name: str) -> bool:
        """Whether the file has this optional column."""
        return name in self._layout.places

    def heading(self, name: str) -> str | None:
        """What the file calls the column."""
        header, place = self._layout.header or [], self._layout.places.get(name)
        return header[place] if place is not None and place < len(header) else None

    @property
    def line(self) -> int:
        """The line, from 1, of the row that was yielded last."""
        return self._file.line

    @property
    def fraction_read(self) -> float:
        return self._file.fraction_read

    def error(self, message: str) -> InputError:
        """An error to raise about the row that was yielded last. It names the file and the line."""
        return self._file.error(message)

    def cells(self, name: str) -> Iterator[str]:
        """One column's text, in a pass of its own."""
        place = self._layout.places[name]
        return (row[place].strip() for row in self._rows(self._open(), _ignore))

    def __iter__(self) -> Iterator[list[Any]]:
        return self.rows(_raise)

    def rows(self, on_fault: Callable[[InputError], None]) -> Iterator[list[Any]]:
        """Goes on past a fault if `on_fault` returns. An unreadable cell is then None, and a ragged row left out."""
        places = self._layout.places
        readers = [(n, places[c.name], self.reader(c)) for n, c in enumerate(self._columns) if c.name in places]
        blank: list[Any] = [None] * len(self._columns)
        for row in self.text_rows(on_fault):
            values = blank.copy()
            for n, place, read in readers:
                if text := row[place].strip():
                    try:
                        values[n] = read(text)
                    except InputError:
                        raise
                    except ValueError as fault:
                        if text.lower() not in NO_VALUE:
                            on_fault(self.error(f"{self._columns[n].name} {text[:60]!r} {fault}"))
            yield values

    def text_rows(self, on_fault: Callable[[InputError], None]) -> Iterator[Sequence[str]]:
        """The rows as they are written, for a caller that reads the cells at `layout.places` itself."""
        self._file = self._open()
        return self._rows(self._file, on_fault)

    def _rows(self, file: Rows, on_fault: Callable[[InputError], None]) -> Iterator[Sequence[str]]:
        """The rows of data, each wide enough for the wanted columns."""
        layout = self._layout
        least = max(layout.places.values(), default=0) + 1
        header = layout.header or [""]
        for row in file:
            first = row[0].strip() if row else ""
            if not first and not "".join(row).strip():
                continue
            if first == header[0] and [cell.strip() for cell in row] == header:
                continue  # Files were joined end to end.
            if not least <= len(row) <= layout.width:
                if first.startswith("#"):
                    continue
                if len(row) < least or "".join(row[layout.width :]).strip():
                    advice = f"and put quotation marks round any value that holds {layout.separator!r}"
                    count = f"it has {len(row)} cells, not {layout.width}"
                    on_fault(file.error(f"{count}: remove the line if it is not data, {advice}"))
                    continue
            yield row

    def reader(self, column: Column) -> Callable[[str], Any]:
        """Reads one of the column's cells. It raises `ValueError` with the end of a sentence about the cell."""
        if column.kind == "text":
            return str
        mark = "." if self._layout.places[column.name] in self._layout.stored_as_numbers else self._options.decimal
        numbers = Numbers(mark, partial(self._decimal_mark, column.name))
        if column.kind == "time":
            options = self._options
            return Times(options.date_order, options.time_unit, numbers, partial(self.cells, column.name)).time
        return numbers.number if column.kind == "number" else numbers.integer

    def _decimal_mark(self, name: str) -> str | None:
        """The mark that the column shows; else the file's other columns; else a point, if commas separate."""
        marks = marks_shown(islice(self.cells(name), LOOK_AHEAD_ROWS))
        if not marks:
            texts = {self._layout.places.get(column.name) for column in self._columns if column.kind == "text"}
            rows = islice(self._rows(self._open(), _ignore), LOOK_AHEAD_ROWS)
            marks = marks_shown(cell for row in rows for place, cell in enumerate(row) if place not in texts)
        if not marks and self._layout.separator == ",":
            return "."
        return marks.pop() if len(marks) == 1 else None


def _raise(fault: InputError) -> None:
    raise fault from None


def _ignore(fault: InputError) -> None:
    """A pass that only looks ahead leaves a bad row for the main pass to report."""
