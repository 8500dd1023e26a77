"""Tells a statement's positions from its cash, totals and notes."""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from stream_shield.errors import InputError
from stream_shield.files.table_layout import STARTS_LIKE_A_VALUE
from stream_shield.files.table_sections import NumberedRow, Section
from stream_shield.model.messages import MAX_NAME

TOTAL = re.compile(r"((\w+ )?|sub-?)totals?:?|(sub-?)?totals? (of|for|in|\().*", re.IGNORECASE)
_CASH = re.compile(r"(\w{3} |total |core )?cash( (&|and|balances?|\(?\w{3}\)?)( .*)?)?:?", re.IGNORECASE)
_MONEY_MARKET = re.compile(r"money market", re.IGNORECASE)


class PassedOver(NamedTuple):
    """Lines of a statement that were not read as positions. `text` says which they are, in the file's own words."""

    first_line: int
    last_line: int
    why: str
    text: str


def passed_over(row: NumberedRow, why: str, text: str = "") -> PassedOver:
    return PassedOver(row.line, row.line, why, (text or next(filter(None, row.cells)))[:MAX_NAME])


def sift(path: Path, section: Section, symbol_at: int, quantity_at: int) -> tuple[Section, list[PassedOver]]:
    """The table with only the rows that are, or might be, positions; and the others."""
    kept, others = [], []
    subheading: NumberedRow | None = None
    for row in section.rows:
        if section.is_labelled and row.label in ("total", "subtotal", "notes"):
            why = "a note" if row.label == "notes" else "a total"
            others.append(passed_over(row, why, ", ".join(filter(None, row.cells[:2]))))
        elif reason := _why_no_position(row.cells, symbol_at, quantity_at):
            others.append(passed_over(row, reason, "".join(row.cells[symbol_at : symbol_at + 1])))
            is_units = row is section.rows[0] and not row.cells[0]
            is_short = sum(map(bool, row.cells)) <= 2 and not row.cells[0].startswith("#")
            if reason == "a note" and is_short and not is_units:
                subheading = subheading or row
        elif subheading:
            raise InputError(
                f"{path}, line {subheading.line}: {next(filter(None, subheading.cells))!r:.60} divides the table, and "
                "may mean that the rows below are short, or another account's: remove the line if it does not"
            )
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
