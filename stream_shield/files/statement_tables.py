"""Picks the tables of positions from a statement. Where the file does not say which they are, the user must."""

import re
from collections.abc import Sequence

from stream_shield.errors import InputError
from stream_shield.files.table_layout import ColumnFinder, heading_key
from stream_shield.files.table_sections import Section
from stream_shield.files.text import printable

MAX_TABLES_LISTED = 20

_OPEN_POSITIONS = re.compile(r"(long |short )?open positions", re.IGNORECASE)
_POSITIONS = re.compile(r"\b(positions|holdings)\b", re.IGNORECASE)
_MOVEMENTS = re.compile(r"\b(trades|transactions|orders|executions|fills|transfers|(trade|order) history)\b", re.I)
_TRADE_HEADINGS = (
    "trade_date trade_time trade_price t_price trade_id transaction_id transaction_date transaction_type exec_id "
    "execution_id exec_time execution_time fill_price order_id order_type commission ib_commission comm_fee proceeds"
)
_TRADE_KEYS = frozenset(map(heading_key, _TRADE_HEADINGS.split()))
_TRADE_VERBS = re.compile(r"(you )?(buy|sell|bought|sold)( .*)?", re.IGNORECASE)
_SIDE_KEYS = frozenset({"side", "action", "type", "direction", "buysell", "bs", "transaction", "activity"})


def choose_tables(finder: ColumnFinder, sections: list[Section], wanted: Sequence[str]) -> list[Section]:
    """`wanted` is `--table`: numbers from 1, or titles."""
    if wanted:
        chosen = {section.line: section for name in wanted for section in _named(finder, sections, name)}
        return _without_trades(finder, [chosen[line] for line in sorted(chosen)])
    if sections[0].is_labelled:
        # Many of its tables have a symbol and a quantity, and only the title tells them apart.
        found = [section for section in sections if _OPEN_POSITIONS.fullmatch(section.title)]
        if not found:
            raise _must_choose(finder, sections, "has no table of open positions")
        if sum(section.title == "Statement" for section in sections) > 1:
            raise _must_choose(finder, sections, "holds several statements")
        return found
    fitting = [section for section in sections if _fits(finder, section)]
    found = [section for section in fitting if not _sign_of_trades(finder, section)]
    if len(found) > 1:
        raise _must_choose(finder, sections, "has several tables that could be the positions")
    return found or _without_trades(finder, fitting or sections[:1])


def describe(section: Section) -> str:
    """Its title, or else its first headings."""
    return printable(section.title or ", ".join(filter(None, section.header or ["no header"])))[:60]


def _fits(finder: ColumnFinder, section: Section) -> bool:
    header = section.header
    return header is None or (finder.fits(header) and max(finder.numbered.values(), default=0) < len(header))


def _named(finder: ColumnFinder, sections: list[Section], name: str) -> list[Section]:
    found = [s for number, s in enumerate(sections, 1) if name.casefold() in (str(number), s.title.casefold() or None)]
    if not found:
        raise _must_choose(finder, sections, f"has no table {name!r:.60}")
    return found


def _must_choose(finder: ColumnFinder, sections: list[Section], problem: str) -> InputError:
    listed = [
        f"\n  {number}: {describe(section)} (line {section.line})"
        for number, section in enumerate(sections, 1)
        if _fits(finder, section) and not _sign_of_trades(finder, section)
    ]
    if not listed:
        return InputError(f"{finder.path} {problem}: export the open positions")
    more = f"\n  and {len(listed) - MAX_TABLES_LISTED:,} more" * (len(listed) > MAX_TABLES_LISTED)
    shown = "".join(listed[:MAX_TABLES_LISTED]) + more
    return InputError(f"{finder.path} {problem}. Give --table NUMBER for each table to read:{shown}")


def _without_trades(finder: ColumnFinder, sections: list[Section]) -> list[Section]:
    for section in sections:
        if sign := _sign_of_trades(finder, section):
            raise InputError(
                f"{finder.path} is a list of trades, not of positions: {sign}. Export the open positions. "
                "If these are positions after all, change the heading of the quantity to Position"
            )
    return sections


def _sign_of_trades(finder: ColumnFinder, section: Section) -> str | None:
    """What shows that a table lists trades, whose quantities are changes in a position and not the position."""
    header = section.header or []
    keys = [heading_key(heading) for heading in header]
    quantity = "".join(keys[place] for place in finder.matches(header).get("position", []) if place < len(keys))
    is_titled_trades = _MOVEMENTS.search(section.title) is not None
    if "position" in quantity or (_POSITIONS.search(section.title) and not is_titled_trades):
        return None
    if is_titled_trades and not _POSITIONS.search(section.title):
        return f"its title is {section.title!r:.60}"
    for place, key in enumerate(keys):
        if key in _TRADE_KEYS:
            return f"it has the column {header[place]!r:.60}"
        if key in _SIDE_KEYS:
            for line, cells in section.rows:
                side = "".join(cells[place : place + 1])
                if _TRADE_VERBS.fullmatch(side) or side.upper() in ("B", "BOT", "SLD"):
                    return f"line {line} says {side!r:.60}"
    return None
