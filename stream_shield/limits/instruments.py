"""Reads a limits file from disk, and copies the instruments file that it names into its text.

This is the only code that opens a path named in limits. `file.parse_limits`, which reads what comes from the control
topic, takes instruments only as a table in the text.
"""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from stream_shield.errors import InputError, RLSafetyError
from stream_shield.files.statement_rows import TOTAL
from stream_shield.files.table_layout import HeaderError, heading_key
from stream_shield.files.table_numbers import AmbiguousNumberError
from stream_shield.files.tables import Column, Table
from stream_shield.files.text import MAX_TEXT_BYTES, printable, read_text
from stream_shield.files.toml import close_name, parse_toml
from stream_shield.limits.file import FIRM_CAP, instrument_faults, parse_limits
from stream_shield.limits.keys import BOOK_DEFAULTS, BookTable
from stream_shield.limits.resolved import Limits
from stream_shield.model.messages import MAX_BOOKS

MAX_FAULTS = 10_000

_OTHER_NAMES = {
    "symbol": ["ticker"],
    "tick_size": ["tick"],
    "lot_size": ["lot"],
    "currency": ["ccy"],
    "session": ["mic"],
    "lists": ["list"],
}
_TEXTS = ("symbol", "lists", "currency", "session")
_SWITCHES = [key for key, value in BOOK_DEFAULTS.items() if isinstance(value, bool)]
COLUMNS = [
    Column(
        key, [key, *_OTHER_NAMES.get(key, ())], "text" if key in (*_TEXTS, *_SWITCHES) else "number", key == "symbol"
    )
    for key in ("symbol", *BookTable.model_fields, FIRM_CAP, "lists")
]
DESCRIPTIONS = ("name", "description", "isin", "cusip", "sedol", "figi", "sector", "country", "notes", "comment")
"""Columns that are for people. Any other is refused unless its heading starts with #, as it may be meant as a limit."""

_TRUTH = dict.fromkeys(["true", "yes", "y", "1"], True) | dict.fromkeys(["false", "no", "n", "0"], False)
_NAMES_A_FILE = re.compile(r"""^[ \t]*["']?instruments["']?[ \t]*=[ \t]*(?=["'])""", re.MULTILINE)


def read_limits(path: Path) -> Limits:
    """Every command reads its limits file here. The result's `text` needs no other file."""
    text = read_text(path)
    try:
        return parse_limits(_with_instruments(text, path.parent))
    except InputError as error:
        raise RLSafetyError(f"{path}: {error}") from None


def _with_instruments(text: str, folder: Path) -> str:
    """The same text, with the line that names a file made a comment, and the file's rows added as `[instruments]`."""
    line = _NAMES_A_FILE.search(text)
    if line is None or not isinstance(name := parse_toml(text, "the limits file").get("instruments"), str):
        return text
    try:
        rows = _read_instruments(folder / name) if name.isprintable() else {}
    except OSError as error:
        raise InputError(f"instruments: cannot read {folder / name}: {error.strerror}") from None
    if not rows:
        raise InputError(f"instruments: there are none in {printable(str(folder / name))}")
    lines = [
        f"{text[: line.start()]}# {text[line.start() :].rstrip()}",
        "",
        f"# Copied from {name}. To use that file again, delete this table and remove the # before `instruments =`.",
        "[instruments]",
        *(f"{_toml(symbol)} = {_toml(row)}" for symbol, row in rows.items()),
        "",
    ]
    whole = ("\r\n" if "\r\n" in text else "\n").join(lines)
    if len(whole.encode()) > MAX_TEXT_BYTES:
        raise InputError(
            f"with its {len(rows):,} instruments it is over the limit of {MAX_TEXT_BYTES:,} bytes: "
            "move what most of them share to [defaults]"
        )
    return whole


def _read_instruments(path: Path) -> dict[str, dict[str, Any]]:
    """Each symbol's keys. An empty cell sets nothing."""
    try:
        table = Table(path, COLUMNS)
    except HeaderError as error:
        raise InputError(f"{error.problem}: the header must name symbol, and each key once") from None
    faults = _header_faults(table)
    symbol_at = table.layout.places["symbol"]
    readers = [(c.name, table.layout.places[c.name], _reader(table, c)) for c in COLUMNS[1:] if table.has(c.name)]
    rows: dict[str, dict[str, Any]] = {}
    first_lines: dict[str, int] = {}

    def note(fault: InputError) -> None:
        faults.append(str(fault))
        if len(faults) == MAX_FAULTS:
            raise _refusal([*faults, f"and the rest is not read, after {MAX_FAULTS:,} faults"])

    for cells in table.text_rows(note):
        symbol, row = cells[symbol_at].strip(), {}
        for key, place, read in readers:
            if text := cells[place].strip():
                try:
                    row[key] = read(text)
                except AmbiguousNumberError as fault:
                    note(table.error(f"{key}: {text!r} could be {fault.choices}: write it with no thousands mark"))
                except ValueError as fault:
                    note(table.error(f"{key}: {text!r:.60} {fault}"))
        for problem in instrument_faults(symbol, row):
            note(table.error(problem))
        if TOTAL.fullmatch(symbol) and not symbol.isupper():
            note(table.error(f"symbol: {symbol!r:.60} looks like a spreadsheet's total: remove the line"))
        if symbol and first_lines.setdefault(symbol, table.line) != table.line:
            note(table.error(f"symbol: {symbol!r:.60} is given twice, first at {first_lines[symbol]}"))
        rows[symbol] = row
        if len(rows) > MAX_BOOKS:
            raise table.error(f"the file is past the limit of {MAX_BOOKS:,} instruments")
    if faults:
        raise _refusal(faults)
    return rows


def _refusal(faults: list[str]) -> InputError:
    return InputError("\n  ".join(["the instruments are refused:", *map(printable, faults)]))


def _header_faults(table: Table) -> list[str]:
    """A heading with a unit, such as `max_order_value (millions)`, is refused too: the unit would not be applied."""
    read = {table.layout.places[c.name]: [*map(heading_key, c.usual)] for c in COLUMNS if table.has(c.name)}
    faults = []
    for place, heading in enumerate(table.layout.header or []):
        key = heading_key(heading)
        if key in read.get(place, DESCRIPTIONS) or (place not in read and heading.startswith(("#", "__index_level"))):
            continue
        if heading:
            nearest = close_name("_".join(heading.split()), [column.name for column in COLUMNS])
            advice = f"the nearest valid one is {nearest}" if nearest else "start it with # if it is only a note"
            faults.append(f"{table.path}, column {place + 1}: {heading!r:.60} is an unknown heading; {advice}")
    return faults


def _reader(table: Table, column: Column) -> Callable[[str], Any]:
    if column.name in _SWITCHES:
        return _switch
    if column.name == "lists":
        return lambda text: re.findall(r"[^\s,;|]+", text)
    read = table.reader(column)
    if column.name == "tick_size":
        return lambda text: _tick_table(text) if text.startswith("[") else read(text)
    return read


def _switch(text: str) -> bool:
    if text.lower() not in _TRUTH:
        raise ValueError("is neither true nor false")
    return _TRUTH[text.lower()]


def _tick_table(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise ValueError("is not a table such as [[0, 0.0001], [1, 0.01]]") from None


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {_toml(each)}' for key, each in value.items())} }}"
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    # JSON spells printable strings, booleans and lists of finite numbers as TOML does.
    return json.dumps(value, ensure_ascii=False)
