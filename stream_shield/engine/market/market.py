"""Recent quotes by symbol and sequence number. One market serves every partition of an instance."""

from collections.abc import Iterable, Sequence
from typing import Final

from stream_shield.engine.entries import ConditionSeen
from stream_shield.engine.market.tape import Sheet, Tape
from stream_shield.limits.resolved import BookLimits, Limits
from stream_shield.model.alert_kinds import AlertKind
from stream_shield.model.exact import FOREVER, SECOND
from stream_shield.model.messages import Quote

SHEET_QUOTES: Final = 10_000
"""A symbol keeps this many quotes at least, and twice as many at most, while they are fresh."""
MARKET_QUOTES: Final = 100_000
"""With more than this in all, a symbol keeps only its even share."""


class Market:
    def __init__(self) -> None:
        self.tapes: dict[str, Tape] = {}
        self.count = 0
        self._even_share = SHEET_QUOTES
        self.notices: list[ConditionSeen] = []

    def follow(self, limits: Limits | None, others: Iterable[tuple[str, BookLimits]]) -> None:
        """Keep quotes for the books of these limits and for these other symbols, and for no more."""
        books = {pair for books in limits.books.values() for pair in books.items()} if limits else set()
        books |= set(others)
        self.tapes = {symbol: self.tapes.get(symbol) or Tape(symbol) for symbol, _ in books}
        self.count = sum(tape.young.count + tape.old.count for tape in self.tapes.values())
        self._even_share = min(SHEET_QUOTES, max(2, MARKET_QUOTES // (2 * len(self.tapes) or 1)))
        for tape in self.tapes.values():
            tape.kept_for, tape.future_allowed, tape.cited_within = 0, FOREVER, 0
        for symbol, book in books:
            tape = self.tapes[symbol]
            tape.kept_for = max(tape.kept_for, book.max_quote_age)
            tape.future_allowed = min(tape.future_allowed, book.max_quote_age)
            tape.cited_within = max(tape.cited_within, min(book.max_quote_age, book.max_proposal_age))

    def latest(self, symbol: str) -> Quote | None:
        tape = self.tapes.get(symbol)
        return None if tape is None else tape.latest

    def add(self, quotes: Sequence[Quote], now: int, lagging_at: int | None = None) -> tuple[int, list[Quote]]:
        """How many quotes were taken, and those that became their symbol's latest.

        `lagging_at` is the date that a backlog of proposals has been read up to. To make room, old quotes are dropped;
        but if those proposals may still cite them, it stops short instead, and the caller offers the rest again later.
        """
        news: list[Quote] = []
        for taken, quote in enumerate(quotes):
            tape = self.tapes.get(quote.symbol)
            if tape is None:
                continue
            seq, sent_at, latest, sheet = quote.seq, quote.sent_at, tape.latest, tape.young
            if sent_at - now > tape.future_allowed:
                self._from_the_future(tape, quote, now)
                continue
            is_full = sheet.count >= (self._even_share if self.count > MARKET_QUOTES else SHEET_QUOTES)
            if is_full or now - tape.turned_at > 2 * tape.kept_for:
                if lagging_at is not None and _still_needed(tape, lagging_at, now):
                    return taken, news
                sheet = self._turn(tape, now)
            if latest is None or sent_at > latest.sent_at or (sent_at == latest.sent_at and seq >= latest.seq):
                is_reset, is_latest = latest is not None and seq < latest.seq, True
            else:
                # A latest quote from the future means that the clocks have stepped back.
                is_reset = is_latest = latest.sent_at - now > tape.future_allowed
            if is_reset:
                self._turn(tape, now)
                sheet, tape.reset_at = self._turn(tape, now), sent_at
            elif sent_at < tape.reset_at:
                continue
            if is_latest:
                tape.latest, tape.in_future, sheet.newest = quote, False, sent_at
                news.append(quote)
            sheet.add(seq, quote.bid, quote.ask, sent_at)
            self.count += 1
        return len(quotes), news

    def _turn(self, tape: Tape, now: int) -> Sheet:
        self.count -= tape.old.count
        tape.old, tape.young, tape.turned_at = tape.young, Sheet(tape.young.symbol), now
        return tape.young

    def _from_the_future(self, tape: Tape, quote: Quote, now: int) -> None:
        if not tape.in_future:
            tape.in_future = True
            message = (
                f"Quotes dated {(quote.sent_at - now) / SECOND:,.1f} s ahead of the shield's clock are being dropped. "
                "Check the clocks of the feed and the shield, and that sent_at is in microseconds."
            )
            self.notices.append(ConditionSeen(now, AlertKind.FUTURE_QUOTE.value, quote.symbol, message))


def _still_needed(tape: Tape, lagging_at: int, now: int) -> bool:
    """Whether the old sheet may still be cited.

    A proposal cites a quote a little older than itself, so the proposals must be halfway through the young sheet first.
    """
    halfway = (tape.old.newest + tape.young.newest) // 2
    return bool(tape.old.count) and max(lagging_at, now - tape.cited_within) < halfway
