"""A Parquet file's rows as text, so that one set of rules reads them and CSV."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import repeat
from pathlib import Path
from typing import Any

from stream_shield.errors import InputError
from stream_shield.files.table_layout import ColumnFinder, Layout

BATCH_ROWS = 8192

_PANDAS_LEVELS = re.compile(r"\('([^']*)', .*\)")
"""pandas names a column with two header rows `('Close', 'AAA')`."""


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


class ParquetFile:
    """One pass over a file. Only the columns at `places` are read, by default all. `line` counts rows from 1."""

    def __init__(self, path: Path, places: Collection[int] | None = None) -> None:
        import pyarrow as pa

        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a regular file: give a CSV or Parquet file")
        self.path = path
        self.line = 0
        with self._opened() as file:
            self._fields, self._count = list(file.schema_arrow), int(file.metadata.num_rows)
        self._places = [n for n, f in enumerate(self._fields) if _is_words(f.type) or not pa.types.is_nested(f.type)]
        if places is not None:
            if unreadable := sorted(set(places) - set(self._places)):
                raise InputError(f"{path} has no column {unreadable[0] + 1} of single values: check --columns")
            self._places = sorted(places)
        self.header = [_heading(field) for field in self._fields]
        self.stored_as_numbers = frozenset(
            n for n, f in enumerate(self._fields) if pa.types.is_floating(f.type) or pa.types.is_decimal(f.type)
        )

    def layout(self, finder: ColumnFinder) -> Layout:
        places = finder.places(self.header)
        return Layout(self.header, len(self.header), places, stored_as_numbers=self.stored_as_numbers)

    @property
    def fraction_read(self) -> float:
        return self.line / max(self._count, 1)

    def error(self, message: str) -> InputError:
        return InputError(f"{self.path}, row {self.line}: {message}")

    def __iter__(self) -> Iterator[Sequence[str]]:
        names = [self._fields[place].name for place in self._places]
        with self._opened() as file:
            for batch in file.iter_batches(BATCH_ROWS, columns=names, use_threads=False):
                read = {place: _texts(batch.column(name)) for place, name in zip(self._places, names, strict=True)}
                columns = [read.get(place, repeat("", batch.num_rows)) for place in range(len(self._fields))]
                for row in zip(*columns, strict=True):
                    self.line += 1
                    yield row

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        import pyarrow as pa
        import pyarrow.parquet as pq

        with self.path.open("rb") as raw:
            try:
                yield pq.ParquetFile(raw)
            except (pa.ArrowException, OSError, KeyError, UnicodeDecodeError) as error:
                raise InputError(f"{self.path} is damaged or not what its name says ({error!s:.200})") from None


def _heading(field: Any) -> str:
    import pyarrow as pa

    if field.name == "__index_level_0__" and pa.types.is_temporal(field.type):
        return "time"  # A pandas index of times that was given no name.
    levels = _PANDAS_LEVELS.fullmatch(field.name)
    return str(levels[1] if levels else field.name)


def _is_words(kind: Any) -> bool:
    """A list of strings, which is read as one cell with spaces between them."""
    import pyarrow as pa

    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind)
    return is_list and kind.value_type in (pa.string(), pa.large_string())


def _texts(column: Any) -> list[str]:
    import pyarrow as pa

    if pa.types.is_float64(column.type):
        # Arrow would write a time in milliseconds as 1.7e+12, which is refused as a number that a spreadsheet rounded.
        return ["" if value is None else repr(value) for value in column.to_pylist()]
    if _is_words(column.type):
        return [" ".join(filter(None, words or ())) for words in column.to_pylist()]
    zone = ""
    if pa.types.is_timestamp(column.type) and column.type.tz:
        column, zone = column.cast(pa.timestamp(column.type.unit)), "Z"
    elif pa.types.is_binary(column.type) or pa.types.is_fixed_size_binary(column.type):
        return ["" if value is None else value.decode(errors="replace") for value in column.to_pylist()]
    return ["" if text is None else text + zone for text in column.cast(pa.string()).to_pylist()]
