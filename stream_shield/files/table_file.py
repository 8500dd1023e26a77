"""From a file, compressed or not, to its lines and its CSV rows."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

from stream_shield.errors import InputError

MAX_LINE_CHARS = 100_000

_OPENERS: dict[str, Callable[[BinaryIO], Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


class TableFile:
    """One pass over a CSV file's rows, from below `after_line`. `line` is the line that was read last."""

    def __init__(self, path: Path, separator: str = ",", after_line: int = 0) -> None:
        self.path = path
        self._separator = separator
        self._after_line = after_line
        self.line = 0
        self.size = path.stat().st_size
        self._raw: BinaryIO | None = None
        if not path.is_file():
            raise InputError(f"{path} is not a regular file: give a CSV or Parquet file")

    @property
    def fraction_read(self) -> float:
        if self._raw is None:
            return 0
        return 1 if self._raw.closed else self._raw.tell() / max(self.size, 1)

    def error(self, message: str) -> InputError:
        return InputError(f"{self.path}, line {self.line}: {message}")

    def lines(self) -> Iterator[str]:
        with ExitStack() as stack:
            self._raw = stack.enter_context(self.path.open("rb"))
            try:
                content = stack.enter_context(self._unpacked(self._raw))
                read = stack.enter_context(io.TextIOWrapper(content, encoding="utf-8-sig", newline="")).readline
                while line := read(MAX_LINE_CHARS):
                    self.line += 1
                    if len(line) == MAX_LINE_CHARS:
                        raise self.error(f"it is over the limit of {MAX_LINE_CHARS:,} characters")
                    yield line
            except UnicodeDecodeError:
                raise InputError(
                    f"{self.path} is not UTF-8 text: save it as CSV UTF-8, "
                    "or end its name in .gz, .bz2, .xz, .zip or .parquet if it is one of those"
                ) from None
            except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
                raise InputError(f"{self.path} is damaged or not what its name says ({error})") from None

    def __iter__(self) -> Iterator[list[str]]:
        lines = self.lines()
        for _ in range(self._after_line):
            next(lines, None)
        try:
            yield from csv.reader(lines, delimiter=self._separator, skipinitialspace=True, strict=True)
        except csv.Error as error:
            raise self.error(f"a quotation mark here or above is not closed properly ({error})") from None

    def _unpacked(self, raw: BinaryIO) -> Any:
        suffix = self.path.suffix.lower()
        if suffix != ".zip":
            return _OPENERS[suffix](raw) if suffix in _OPENERS else raw
        archive = zipfile.ZipFile(raw)
        names = [n for n in archive.namelist() if not n.endswith(("/", ".DS_Store")) and not n.startswith("__MACOSX/")]
        if len(names) != 1:
            raise InputError(f"{self.path} holds {len(names)} files: unpack it and give the one to read")
        return archive.open(names[0])
