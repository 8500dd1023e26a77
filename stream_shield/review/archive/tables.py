"""The committed decisions, orders and commands, as tables for auditors."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any, get_args, get_origin

import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import asdict, fields
from pyarrow import csv, parquet

from stream_shield.files.atomic_write import draft_of
from stream_shield.files.text import printable
from stream_shield.limits.resolved import BookLimits
from stream_shield.limits.stored import unpack_limits
from stream_shield.model.messages import Decision, Order
from stream_shield.review.archive.base import (
    KINDS,
    Archive,
    ControlRow,
    all_committed,
    control_before,
    narrowed,
    not_held,
)
from stream_shield.review.selection import Selection, trace_id
from stream_shield.wire.columns import Columns
from stream_shield.wire.json import dump_json

ROWS_AT_ONCE = 20_000
TIMES = ("decided_at", "sent_at", "send_by", "until")
FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def _arrow_type(annotation: Any) -> pa.DataType:
    if get_origin(annotation) is tuple:
        return pa.list_(_arrow_type(get_args(annotation)[0]))
    types = {bool: pa.bool_(), int: pa.int64(), float: pa.float64(), str: pa.string(), bytes: pa.string()}
    return _arrow_type(get_args(annotation)[0]) if get_args(annotation) else types[annotation]


CONTROL = pa.schema({field.name: _arrow_type(field.type) for field in fields(ControlRow)})


def write_tables(archive: Archive, selection: Selection, folder: Path, suffix: str) -> dict[Path, int]:
    """Writes `decisions`, `orders` and `control` as `csv` or `parquet`, and returns each file's number of rows."""
    selection = narrowed(archive, selection)
    tables = {topic: _messages(kind, all_committed(archive, topic, selection)) for topic, kind in KINDS.items()}
    control = _batches(map(_control_row, control_before(archive, selection)), 100)
    named = [*tables.items(), ("control", (pa.RecordBatch.from_pylist(rows, CONTROL) for rows in control))]
    folder.mkdir(parents=True, exist_ok=True)
    counts = {}
    with ExitStack() as drafts:
        for name, batches in named:
            path = folder / f"{name}.{suffix}"
            counts[path] = _write(batches, drafts.enter_context(draft_of(path)), suffix == "csv")
        if not sum([*counts.values()][: len(tables)]):
            raise not_held(archive, selection)
    return counts


def _control_row(row: ControlRow) -> dict[str, Any]:
    """The resolved limits become JSON, in which books that have the same limits share one item."""
    if not row.resolved_limits or row.refusal is not None:
        return asdict(row) | {"resolved_limits": None}
    limits = unpack_limits(row.resolved_limits, row.limits or "")
    sharing: dict[BookLimits, list[tuple[str, str]]] = {}
    for account, books in limits.books.items():
        for symbol, book in books.items():
            sharing.setdefault(book, []).append((account, symbol))
    resolved = {
        "accounts": {name: account.settings for name, account in limits.accounts.items()},
        "books": [{"books": books, "limits": book.settings} for book, books in sharing.items()],
    }
    return asdict(row) | {"resolved_limits": dump_json(resolved).decode()}


def _batches(rows: Iterator[Any], size: int) -> Iterator[list[Any]]:
    """The first batch is empty, so that a table with no rows still has its columns."""
    yield []
    while batch := list(islice(rows, size)):
        yield batch


def _messages(kind: type[Decision] | type[Order], messages: Iterator[Decision | Order]) -> Iterator[pa.RecordBatch]:
    columns: Columns[Any] = Columns(kind)
    for batch in _batches(messages, ROWS_AT_ONCE):
        table = columns.table(batch)
        yield table.append_column("trace_id", pa.array(map(trace_id, batch), pa.string()))


def _write(batches: Iterable[pa.RecordBatch], path: Path, as_text: bool) -> int:
    rows, writer = 0, None
    with ExitStack() as opened:
        for batch in batches:
            columns = {name: _column(name, batch.column(name)) for name in batch.schema.names}
            table = pa.table({name: _as_text(column) for name, column in columns.items()} if as_text else columns)
            if writer is None:
                writer = opened.enter_context((csv.CSVWriter if as_text else parquet.ParquetWriter)(path, table.schema))
            if len(table):
                writer.write_table(table)
            rows += len(table)
    return rows


def _column(name: str, column: pa.Array) -> pa.Array:
    return column.cast(pa.timestamp("us", "UTC")) if name in TIMES else column


def _as_text(column: pa.Array) -> pa.Array:
    if pa.types.is_list(column.type):
        if pa.types.is_string(column.type.value_type):
            return _as_text(pc.binary_join(column, " "))
        return pa.array([_as_json(checks) for checks in column.to_pylist()], pa.string())
    if not pa.types.is_string(column.type):
        return column
    distinct = column.dictionary_encode()
    return pa.array(map(_inert, distinct.dictionary.to_pylist()), pa.string()).take(distinct.indices)


def _as_json(checks: Sequence[object]) -> str:
    return dump_json(checks).decode() if checks else ""


def _inert(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula, and a terminal would obey an escape."""
    text = "\n".join(map(printable, text.replace("\r\n", "\n").split("\n")))
    return f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) else text
