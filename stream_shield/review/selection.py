"""Which part of the record a reviewer asks for."""

from dataclasses import dataclass
from datetime import UTC, tzinfo

from stream_shield.engine.book import Book
from stream_shield.engine.ledger import Ledger
from stream_shield.model.messages import Alert, Command, Decision, Order, Output
from stream_shield.review.times import iso
from stream_shield.wire.lines import LAST_MOMENT


@dataclass(frozen=True, slots=True)
class Selection:
    """From `since` up to but not including `until`, by the shield's clock. Times are shown in `zone`."""

    since: int = 0
    until: int = LAST_MOMENT
    account: str | None = None
    symbol: str | None = None
    policy: str | None = None
    episode: str | None = None
    zone: tzinfo = UTC

    @property
    def filters(self) -> dict[str, str]:
        named = {"account": self.account, "symbol": self.symbol, "policy": self.policy, "episode": self.episode}
        return {name: value for name, value in named.items() if value is not None}

    def __str__(self) -> str:
        words = [f"for {name} {value!r}" for name, value in self.filters.items()]
        words += [f"from {iso(self.since, self.zone)}"] * (self.since > 0)
        return " ".join(words + [f"before {iso(self.until, self.zone)}"] * (self.until < LAST_MOMENT)) or "at all"

    def covers(self, message: Decision | Order) -> bool:
        """An open end leaves out no time, however absurd: a forged record may have any."""
        at = time_of(message)
        return (
            (self.since <= at or not self.since)
            and (at < self.until or self.until == LAST_MOMENT)
            and (self.account is None or self.account == message.account)
            and (self.symbol is None or self.symbol == message.symbol)
            and (self.policy is None or self.policy == message.policy_id)
            and (self.episode is None or self.episode == message.episode_id)
        )

    def overlaps(self, account: str | None, symbol: str | None, policy: str | None = None) -> bool:
        """Whether a stop or an alert of this scope bears on the selection. None stands for all."""
        pairs = (self.account, account), (self.symbol, symbol), (self.policy, policy)
        return all(asked is None or not named or asked == named for asked, named in pairs)

    def covers_book(self, book: Book) -> bool:
        episode = book.episode
        return (
            (self.account is None or self.account == book.account.name)
            and (self.symbol is None or self.symbol == book.symbol)
            and (self.episode is None or (episode is not None and episode.episode_id == self.episode))
        )

    def covers_alert(self, alert: Alert, ledger: Ledger) -> bool:
        """An alert names no policy or episode, so it goes with those of the books that it is about."""
        if not (self.since <= alert.sent_at < self.until and self.overlaps(alert.account, alert.symbol)):
            return False
        return (self.policy is None and self.episode is None) or any(
            self.covers_book(book) and (self.policy is None or self.policy in book.account.limits.policies)
            for book in ledger.books(alert.account, alert.symbol)
        )


def time_of(message: Output | Command) -> int:
    return message.decided_at if isinstance(message, Decision) else message.sent_at


def trace_id(message: Decision | Order) -> str | None:
    parts = ((message.trace and message.trace.traceparent) or "").split("-")
    return parts[1] if len(parts) >= 4 else None
