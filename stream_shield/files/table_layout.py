"""Finds a table in a file's first lines: its separator, its header if it has one, and the wanted columns."""

import csv
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from stream_shield.errors import InputError
from stream_shield.files.text import printable

HEAD_LINES = 200

_SEPARATORS = "\t;|,"
"""The comma comes last: it may be a decimal mark in a file that uses any of the others."""

_STARTS_LIKE_A_VALUE = re.compile(r"[-+−($€£¥.,\s]*\d|[-+]?(nan|inf|infinity)$", re.IGNORECASE)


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
    separator: str
    header: list[str] | None
    lines_before_data: int
    width: int
    places: dict[str, int]


def find_layout(path: Path, head: Sequence[str], columns: Sequence[Column], chosen: Mapping[str, str]) -> Layout:
    """`chosen` maps a column's name to a heading, or to a number from 1."""
    if unknown := sorted(set(chosen) - {column.name for column in columns}):
        raise InputError(f"--columns has no {unknown[0]!r}: it takes {', '.join(column.name for column in columns)}")
    if any("\0" in line for line in head):
        raise InputError(f"{path} is not UTF-8 text: save it as CSV UTF-8")
    split = {separator: [_cells(line, separator) for line in head] for separator in _SEPARATORS}
    separator = max(_SEPARATORS, key=lambda separator: _splits_most(split[separator]))
    if not any(map(any, split[separator])):
        raise InputError(f"{path} is empty")
    numbered = {name: int(place) - 1 for name, place in chosen.items() if place.isdecimal() and len(place) < 6}
    if -1 in numbered.values():
        raise InputError("--columns counts from 1")
    needed = {column.name for column in columns if column.required or column.name in chosen}

    def places_in(header: list[str]) -> dict[str, list[int]]:
        found = {
            c.name: _matches(header, [chosen[c.name]] if c.name in chosen else [*c.usual, c.name]) for c in columns
        }
        return {name: at for name, at in found.items() if at} | {name: [at] for name, at in numbered.items()}

    if needed - set(numbered):
        candidates = [(s, n, places_in(row)) for s in (separator, *_SEPARATORS) for n, row in enumerate(split[s])]
        separator, line, places = max(candidates, key=lambda c: (len(needed & set(c[2])), len(c[2])))
        if missing := needed - set(places):
            header = split[separator][line] if set(places) - set(numbered) else None
            raise _not_found(path, split[separator], header, [c for c in columns if c.name in needed], missing)
        header, start = split[separator][line], line + 1
    else:
        typed = [numbered[c.name] for c in columns if c.name in numbered and c.kind != "text"]
        header, start = _first_data(path, split[separator], typed, max(numbered.values(), default=0) + 1)
        places = places_in(header or [])
    width = len(header or split[separator][start])
    return Layout(separator, header, start, width, _one_each(path, places, set(chosen), needed))


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _splits_most(rows: list[list[str]]) -> tuple[bool, int]:
    filled = [row for row in rows if any(row)]
    split = sum(len(row) > 1 for row in filled)
    return (True, 0) if 2 * split > len(filled) else (False, split)


def _key(heading: str) -> str:
    return "".join(filter(str.isalnum, heading.casefold()))


def _matches(header: list[str], names: Sequence[str]) -> list[int]:
    """Where the first of the names stands; failing that, with a unit such as `(USD)` taken off the headings."""
    for keys in [_key(cell) for cell in header], [_key(re.split(r"[(\[]", cell)[0]) for cell in header]:
        for name in map(_key, names):
            if name and name in keys:
                return [place for place, key in enumerate(keys) if key == name]
    return []


def _first_data(path: Path, rows: list[list[str]], typed: list[int], width: int) -> tuple[list[str] | None, int]:
    """With columns given by number, the data starts at the first row that has a value in one of them."""
    header = None
    for line, row in enumerate(rows):
        if len(row) >= width and any(row):
            if not typed or any(_STARTS_LIKE_A_VALUE.match(row[place]) for place in typed):
                return header, line
            header = row
    raise InputError(f"{path} has no row with values in the columns given, up to column {width}: check --columns")


def _one_each(path: Path, places: dict[str, list[int]], chosen: set[str], needed: set[str]) -> dict[str, int]:
    """Give each column one place. The user's choice comes first, and an optional column may go without."""
    taken: dict[int, str] = {}
    for name in sorted(places, key=lambda name: (name not in chosen, name not in needed)):
        first, *others = places[name]
        if others:
            raise InputError(
                f"{path}: columns {first + 1} and {others[0] + 1} could both be {name}: "
                f"choose one, as in --columns {name}={first + 1}"
            )
        if taken.setdefault(first, name) != name and name in needed:
            raise InputError(f"{path}: column {first + 1} cannot be both {taken[first]} and {name}: check --columns")
    return {name: place for place, name in taken.items()}


def _not_found(
    path: Path, rows: list[list[str]], header: list[str] | None, needed: list[Column], missing: set[str]
) -> InputError:
    row = header or max(rows, key=len)
    shown = printable(", ".join(f"{n}={cell[:30]}" for n, cell in enumerate(row[:30], 1)))
    if header:
        names = [column.name for column in needed if column.name in missing]
        return InputError(
            f"{path} has no column for {', '.join(names)}; its header is {shown}. "
            f"Choose by name or number: --columns {','.join(f'{name}=NUMBER' for name in names)}"
        )
    return InputError(
        f"{path} has no header with known names; it starts {shown}. Say which column is which, by name or number, "
        f"such as: --columns {','.join(f'{column.name}={n}' for n, column in enumerate(needed, 1))}"
    )
