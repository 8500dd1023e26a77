"""Finds a table in a file's first lines: its separator, its header if it has one, and the wanted columns."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, zip_longest
from pathlib import Path
from typing import Literal

from stream_shield.errors import InputError
from stream_shield.files.text import printable

HEAD_LINES = 200
MAX_HEADER_ROWS = 3

_SEPARATORS = "\t;|,"
"""The comma comes last: it may be a decimal mark in a file that uses any of the others."""

STARTS_LIKE_A_VALUE = re.compile(r"[-+−($€£¥.,\s]*\d|[-+]?(nan|inf|infinity)$", re.IGNORECASE)
_UNIT = re.compile(r"[(\[].*", re.DOTALL)
_NUMBER_OR_TIME = re.compile(r"^[\W\d]*\d[\W\d]*$|\d[-/:., ]+\d|\d[- /][a-z]{3}|[a-z]{3}[- /]\d", re.IGNORECASE)
"""Narrower, so that a heading such as `52w high` or `7203.T` is not taken for data."""


@dataclass(frozen=True)
class Column:
    """A wanted column. `name` is its word in `--columns`, and is tried in the header after the `usual` names.

    The first usual name that the header has wins. Case, spaces and punctuation do not count.
    """

    name: str
    usual: Sequence[str] = ()
    kind: Literal["text", "number", "integer", "time"] = "text"
    required: bool = True


@dataclass(frozen=True)
class Layout:
    """How one table is written. `places` gives each wanted column that it has, by name, as an index from 0."""

    header: list[str] | None
    width: int
    places: dict[str, int]
    separator: str = ","
    lines_before_data: int = 0
    stored_as_numbers: frozenset[int] = frozenset()
    """The columns that a Parquet file holds as numbers, so that their decimal mark is known."""


class HeaderError(InputError):
    """`problem` is the message without its advice, for a reader that has no `--columns` to offer."""

    def __init__(self, problem: str, advice: str) -> None:
        super().__init__(f"{problem}: {advice}")
        self.problem = problem


class NoHeaderError(HeaderError):
    """No row of the file has any of the known headings."""


class ColumnFinder:
    """Looks for the wanted columns in a header. `chosen` is `--columns`, as `TableOptions.columns` describes it."""

    def __init__(self, path: Path, columns: Sequence[Column], chosen: Mapping[str, str | None]) -> None:
        if unknown := sorted(set(chosen) - {column.name for column in columns}):
            raise InputError(f"--columns has no {unknown[0]!r}: it takes {', '.join(c.name for c in columns)}")
        if ignored := [c.name for c in columns if c.required and c.name in chosen and chosen[c.name] is None]:
            raise InputError(f"--columns cannot leave out {ignored[0]}: give it a heading or a number")
        self.path = path
        self._chosen = {name: place for name, place in chosen.items() if place is not None}
        self.columns = [c for c in columns if c.name in self._chosen or c.name not in chosen]
        self.needed = {c.name for c in self.columns if c.required or c.name in self._chosen}
        self.numbered = {name: int(at) - 1 for name, at in self._chosen.items() if at.isdecimal() and len(at) < 6}
        if -1 in self.numbered.values():
            raise InputError("--columns counts from 1")
        self._keys = {
            c.name: [*map(heading_key, [self._chosen[c.name]] if c.name in self._chosen else [*c.usual, c.name])]
            for c in self.columns
        }
        self._all_keys = {key for keys in self._keys.values() for key in keys if key}

    @property
    def needs_header(self) -> bool:
        return not self.needed <= self.numbered.keys()

    def matches(self, header: Sequence[str]) -> dict[str, list[int]]:
        """Where each column's first known name stands; failing that, with a unit such as `(USD)` taken off."""
        found: dict[str, list[int]] = {}
        whole = [*map(heading_key, header)]
        bare = [
            heading_key(_UNIT.sub("", cell)) if key not in self._all_keys and _UNIT.search(cell) else ""
            for cell, key in zip(header, whole, strict=True)
        ]
        for keys in whole, bare:
            if known := self._all_keys.intersection(keys):
                for name, names in self._keys.items():
                    if first := next((key for key in names if key in known), None):
                        found.setdefault(name, [place for place, key in enumerate(keys) if key == first])
        return found | {name: [place] for name, place in self.numbered.items()}

    def fits(self, header: Sequence[str]) -> bool:
        return self.needed <= self.matches(header).keys()

    def places(self, header: Sequence[str]) -> dict[str, int]:
        """Give each column one place. The user's choice comes first, and an optional column may go without."""
        matches = self.matches(header)
        if self.needed - matches.keys():
            raise self.missing_from(header)
        taken: dict[int, str] = {}
        for name in sorted(matches, key=lambda name: (name not in self._chosen, name not in self.needed)):
            first, *others = matches[name]
            if others:
                raise HeaderError(
                    f"{self.path}: columns {first + 1} and {others[0] + 1} could both be {name}",
                    f"choose one, as in --columns {name}={first + 1}",
                )
            if taken.setdefault(first, name) != name and name in self.needed:
                raise InputError(
                    f"{self.path}: column {first + 1} cannot be both {taken[first]} and {name}: check --columns"
                )
        return {name: place for place, name in taken.items()}

    def missing_from(self, header: Sequence[str]) -> InputError:
        found = self.matches(header)
        names = [column.name for column in self.columns if column.name in self.needed and column.name not in found]
        return HeaderError(
            f"{self.path} has no column for {', '.join(names)}; its header is {_shown(header)}",
            f"choose by name or number, with --columns {','.join(f'{name}=NUMBER' for name in names)}",
        )


def find_layout(finder: ColumnFinder, head: Sequence[str]) -> Layout:
    """The layout of a CSV file that holds one table, from its first lines."""
    separator = find_separator(finder, head)
    rows = [_cells(line, separator) for line in head]
    if finder.needs_header:
        header, start = _find_header(finder, rows)
        return Layout(header, len(header), finder.places(header), separator, start)
    typed = [finder.numbered[c.name] for c in finder.columns if c.name in finder.numbered and c.kind != "text"]
    above, start = _first_data(finder.path, rows, typed, max(finder.numbered.values(), default=0) + 1)
    return Layout(above, len(above or rows[start]), finder.places(above or []), separator, start)


def find_separator(finder: ColumnFinder, head: Sequence[str]) -> str:
    """The one that splits most lines, unless another reveals more of the wanted headings."""
    if any("\0" in line for line in head):
        raise InputError(f"{finder.path} is not UTF-8 text: save it as CSV UTF-8")
    text = "".join(head)
    split = {s: [_cells(line, s) for line in head] for s in _SEPARATORS if s in text or s == _SEPARATORS[0]}
    usual = max(split, key=lambda separator: _splits_most(split[separator]))
    if not any(map(any, split[usual])):
        raise InputError(f"{finder.path} is empty")
    if not finder.needs_header or any(map(finder.fits, split[usual])):
        return usual
    return max((usual, *split), key=lambda separator: max(_score(finder, row) for row in split[separator]))


def heading_key(heading: str) -> str:
    """A heading without its case, spaces and punctuation."""
    return "".join(filter(str.isalnum, heading.casefold()))


def _score(finder: ColumnFinder, row: list[str]) -> tuple[int, int]:
    found = finder.matches(row)
    return len(finder.needed & found.keys()), len(found)


def _find_header(finder: ColumnFinder, rows: list[list[str]]) -> tuple[list[str], int]:
    """The header, and the number of lines before the data."""
    fitting = [line for line, row in enumerate(rows) if finder.fits(row)]
    if others := [line for line in fitting if rows[line] != rows[fitting[0]]]:
        if any(map(_has_values, rows[fitting[0] + 1 : others[0]])):
            raise InputError(
                f"{finder.path} holds several tables, with headers on lines {fitting[0] + 1} and {others[0] + 1}: "
                "save the one to read in a file of its own"
            )
        fitting = others
    # Every row of a time series has a number or a time, so rows of words above the first are all header.
    if {"time", "number"} <= {column.kind for column in finder.columns if column.required}:
        for lines in _runs_of_words(rows):
            if fitting and fitting[0] not in lines[:-1]:
                continue
            if header := next(filter(finder.fits, _merged_headers([rows[line] for line in lines])), None):
                return header, lines[-1] + 1
    if fitting:
        return rows[fitting[0]], fitting[0] + 1
    nearest = max(rows, key=lambda row: _score(finder, row))
    if finder.matches(nearest).keys() - finder.numbered.keys():
        raise finder.missing_from(nearest)
    needed = [column.name for column in finder.columns if column.name in finder.needed]
    raise NoHeaderError(
        f"{finder.path} has no header with known names; it starts {_shown(max(rows, key=len))}",
        "say which column is which, by name or number, such as "
        f"--columns {','.join(f'{name}={n}' for n, name in enumerate(needed, 1))}",
    )


def _has_values(row: list[str]) -> bool:
    return any(map(_NUMBER_OR_TIME.search, row))


def _runs_of_words(rows: list[list[str]]) -> Iterator[list[int]]:
    """The indexes of each run of two or more rows that could be one header. Empty rows do not count."""
    filled = (line for line, row in enumerate(rows) if any(row))
    for has_values, run in groupby(filled, key=lambda line: _has_values(rows[line])):
        if not has_values and len(lines := list(run)) > 1:
            yield lines[-MAX_HEADER_ROWS:]


def _merged_headers(block: list[list[str]]) -> Iterator[list[str]]:
    """The ways to read several header rows as one: `Bid` over `Price` as `Bid Price`, then each row by itself.

    A heading covers the empty cells to its right, as a spreadsheet's merged cell does. The first column takes its
    lowest heading, because pandas puts the names of the header rows above it.
    """
    rows = [list(row) for row in zip(*zip_longest(*block, fillvalue=""), strict=True)]
    for upper in rows[:-1]:
        for place in range(2, len(upper)):
            if not upper[place] and rows[-1][place]:
                upper[place] = upper[place - 1]
    first = next((row[0] for row in reversed(rows) if row[0]), "")
    joined = [[" ".join(cells).strip() for cells in zip(*rows[top:], strict=True)] for top in range(len(rows) - 1)]
    for header in *joined, *rows:
        yield [first, *header[1:]]
    yield from rows


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _splits_most(rows: list[list[str]]) -> tuple[bool, int]:
    filled = [row for row in rows if any(row)]
    split = sum(len(row) > 1 for row in filled)
    return (True, 0) if 2 * split > len(filled) else (False, split)


def _first_data(path: Path, rows: list[list[str]], typed: list[int], width: int) -> tuple[list[str] | None, int]:
    """With columns given by number, the data starts at the first row that has a value in one of them."""
    header = None
    for line, row in enumerate(rows):
        if len(row) >= width and any(row):
            if not typed or any(STARTS_LIKE_A_VALUE.match(row[place]) for place in typed):
                return header, line
            header = row
    raise InputError(f"{path} has no row with values in the columns given, up to column {width}: check --columns")


def _shown(row: Sequence[str]) -> str:
    return printable(", ".join(f"{n}={cell[:30]}" for n, cell in enumerate(row[:30], 1)))
