"""Tables, sentences and JSON for the terminal. Users' text stays text in all of them."""

import argparse
import json
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from math import inf, isfinite
from typing import Any, TextIO

from stream_shield.files.text import printable

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")


def say(sentence: str, file: TextIO | None = None) -> None:
    print(printable(sentence), file=file, flush=True)


def warn(sentence: str) -> None:
    say(sentence, sys.stderr)


def cell(value: object) -> str:
    """None is a dash, and a number has thousands separators and no needless zeros."""
    if isinstance(value, str):
        return printable(value)
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float):
        return f"{value:,.15g}"
    return ", ".join(map(cell, value)) if isinstance(value, list | tuple) else printable(str(value))


def some_of(names: Sequence[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def moment(micros: int) -> str:
    """A time in UTC, to the second. Another program's clock may be out of any calendar's range."""
    try:
        return f"{_EPOCH + timedelta(microseconds=micros):%Y-%m-%d %H:%M:%S}Z"
    except OverflowError:
        return f"{micros} µs"


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], file: TextIO | None = None, figures_from: float = inf
) -> None:
    """A line for each row, never wrapped or cut, so that `grep` works. Columns with numbers align right.

    So do all from index `figures_from` on, for figures that are already written as text.
    """
    columns: list[list[str]] = []
    for values in zip(headings, *rows, strict=True):
        texts = list(map(cell, values))
        widths = list(map(len if all(map(str.isascii, texts)) else _width, texts))
        most, right = max(widths), len(columns) >= figures_from or not {int, float}.isdisjoint(map(type, values))
        pad = str.rjust if right else str.ljust
        columns.append([pad(text, most + len(text) - width) for text, width in zip(texts, widths, strict=True)])
    print("\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True)), file=file, flush=True)


def _width(text: str) -> int:
    from rich.cells import cell_len

    return cell_len(text)


def print_json(document: object) -> None:
    """One line of strict JSON. Structs and dataclasses become objects; infinity and NaN become strings."""
    import msgspec

    plain = msgspec.to_builtins(document)
    try:
        print(json.dumps(plain, allow_nan=False))
    except ValueError:
        print(json.dumps(_finite(plain)))


def _finite(value: Any) -> Any:
    if isinstance(value, float):
        return value if isfinite(value) else str(value)
    if isinstance(value, dict):
        return {key: _finite(each) for key, each in value.items()}
    return list(map(_finite, value)) if isinstance(value, list | tuple) else value
