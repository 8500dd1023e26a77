"""Which part of the record a reviewer asks for."""

from dataclasses import dataclass
from datetime import UTC, tzinfo
from typing import TYPE_CHECKING

from stream_shield.model.messages import Command, Decision, Order, Output
from stream_shield.review.times import iso
from stream_shield.wire.lines import LAST_MOMENT

if TYPE_CHECKING:
    from stream_shield.review.archive.base import ControlRow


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

    def spans(self, message: Output) -> bool:
        """Whether its time is in the window. An open end excludes no time, since a forged record may have any."""
        at = time_of(message)
        return (self.since <= at or not self.since) and (at < self.until or self.until == LAST_MOMENT)

    def covers(self, message: Decision | Order) -> bool:
        return (
            self.spans(message)
            and (self.account is None or self.account == message.account)
            and (self.symbol is None or self.symbol == message.symbol)
            and (self.policy is None or self.policy == message.policy_id)
            and (self.episode is None or self.episode == message.episode_id)
        )

    def overlaps(self, account: str | None, symbol: str | None, policy: str | None = None) -> bool:
        """Whether a stop or an alert of this scope bears on the selection. None stands for all."""
        pairs = (self.account, account), (self.symbol, symbol), (self.policy, policy)
        return all(asked is None or not named or asked == named for asked, named in pairs)

    def covers_command(self, command: "Command | ControlRow") -> bool:
        # A cancel may name only its order, whose id is `ACCOUNT-NUMBER`.
        account = command.order_id.rpartition("-")[0] if command.order_id else command.account
        symbols = [*filter(None, (command.symbol, *command.symbols))]
        return any(self.overlaps(account, symbol, command.policy_id) for symbol in symbols or [""])

    def covers_book(self, account: str, symbol: str, episode: str | None) -> bool:
        """Whether a book is selected while it is in this episode."""
        return (
            (self.account is None or self.account == account)
            and (self.symbol is None or self.symbol == symbol)
            and (self.episode is None or self.episode == episode)
        )


def time_of(message: Output | Command) -> int:
    return message.decided_at if isinstance(message, Decision) else message.sent_at


def trace_id(message: Decision | Order) -> str | None:
    parts = ((message.trace and message.trace.traceparent) or "").split("-")
    return parts[1] if len(parts) >= 4 else None
