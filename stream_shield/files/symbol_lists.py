"""A list of symbols, such as a restricted list: one on each line, or a table with a symbol column."""

from pathlib import Path

from stream_shield.errors import InputError
from stream_shield.files.statements import COLUMNS
from stream_shield.files.tables import Table, TableOptions
from stream_shield.model.messages import MAX_BOOKS, MAX_NAME


def read_symbols(path: Path, options: TableOptions) -> list[str]:
    table = Table(path, COLUMNS[:1], options)
    symbols: dict[str, None] = {}
    for (symbol,) in table:
        if not symbol or len(symbol) > MAX_NAME or not symbol.isprintable():
            raise table.error(f"a symbol must have 1 to {MAX_NAME} printable characters")
        symbols[symbol] = None
        if len(symbols) > MAX_BOOKS:
            raise table.error(f"a list may have {MAX_BOOKS:,} symbols at most")
    if not symbols:
        raise InputError(f"{path} lists no symbol")
    return list(symbols)
