"""Tells a statement's positions from its cash, totals and notes."""

import re
from dataclasses import replace
from typing import NamedTuple

from stream_shield.files.table_layout import STARTS_LIKE_A_VALUE
from stream_shield.files.table_sections import NumberedRow, Section

TOTAL = re.compile(r"((\w+ )?|sub-?)totals?:?|(sub-?)?totals? (of|for|in|\().*", re.IGNORECASE)
_CASH = re.compile(r"(\w{3} |total |core )?cash( (&|and|balances?|\(?\w{3}\)?)( .*)?)?:?", re.IGNORECASE)
_MONEY_MARKET = re.compile(r"money market", re.IGNORECASE)


class PassedOver(NamedTuple):
    """Lines of a statement that were not read as positions. `text` says which they are, in the file's own words."""

    first_line: int
    last_line: int
    why: str
    text: str


def passed_over(row: NumberedRow, why: str) -> PassedOver:
    return PassedOver(row.line, row.line, why, next(cell for cell in row.cells if cell)[:128])


def sift(section: Section, symbol_at: int, quantity_at: int) -> tuple[Section, list[PassedOver]]:
    """The table with only the rows that are, or might be, positions; and the others."""
    kept, others = [], []
    for row in section.rows:
        if section.is_labelled and row.cells[1:2] != ["Data"]:
            why = "a total" if TOTAL.fullmatch("".join(row.cells[1:2])) else "a note"
            others.append(passed_over(row, why)._replace(text=", ".join(filter(None, row.cells[:2]))[:128]))
        elif reason := _why_no_position(row.cells, symbol_at, quantity_at):
            others.append(passed_over(row, reason))
            if symbol := "".join(row.cells[symbol_at : symbol_at + 1]):
                others[-1] = others[-1]._replace(text=symbol[:128])
        else:
            kept.append(row)
    return replace(section, rows=kept), others


def _why_no_position(cells: list[str], symbol_at: int, quantity_at: int) -> str | None:
    """A row that could be a position with a slip in it is kept, so that it is refused. CASH and TOTAL are tickers."""
    symbol = cells[symbol_at] if symbol_at < len(cells) else ""
    has_quantity = quantity_at < len(cells) and STARTS_LIKE_A_VALUE.match(cells[quantity_at]) is not None
    is_ticker = symbol.isupper() and " " not in symbol
    if is_ticker and has_quantity:
        return None
    is_unnamed = not symbol.strip("-–—")
    labels = cells if is_unnamed else [symbol]
    if any(map(_CASH.fullmatch, labels)) or (not has_quantity and any(map(_MONEY_MARKET.search, cells))):
        return "cash"
    if any(map(TOTAL.fullmatch, labels)):
        return "a total"
    is_prose = " " in symbol and not symbol.isupper()
    is_comment = cells[0].startswith("#") and not has_quantity
    return "a note" if is_comment or (not has_quantity and (is_unnamed or is_prose)) else None
