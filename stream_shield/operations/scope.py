"""What a stop covers: the firm, or any mix of account, symbol and policy."""

import shlex
from collections.abc import Collection
from typing import NamedTuple, Self

from stream_shield.engine.views import LedgerView
from stream_shield.limits.resolved import Limits
from stream_shield.model.messages import SHIELD, Command


class Scope(NamedTuple):
    """A part that is None covers every account, symbol or policy."""

    account: str | None = None
    symbol: str | None = None
    policy_id: str | None = None

    @classmethod
    def of(cls, command: Command) -> Self:
        return cls(command.account or None, command.symbol or None, command.policy_id or None)

    def __str__(self) -> str:
        """The flags that name it, ready to paste after `resume`."""
        named = zip(("account", "symbol", "policy"), self, strict=True)
        return " ".join(f"--{flag} {shlex.quote(name)}" for flag, name in named if name is not None) or "--firm"

    def overlaps(self, other: "Scope") -> bool:
        return all(mine is None or theirs is None or mine == theirs for mine, theirs in zip(self, other, strict=True))

    def is_in(self, limits: Limits) -> bool:
        return any(self._fits(name, limits.books[name], each.policies) for name, each in limits.accounts.items())

    def is_held_in(self, ledger: LedgerView) -> bool:
        """A book that left the limits while held still trades, so it can still be stopped."""
        retired = (book for book in ledger.books(self.account, self.symbol) if book.is_retired)
        return any(self._fits(book.account, [book.symbol], book.account_limits.policies) for book in retired)

    def _fits(self, account: str, symbols: Collection[str], policies: Collection[str]) -> bool:
        return (
            self.account in (None, account)
            and (self.symbol is None or self.symbol in symbols)
            and (self.policy_id in (None, SHIELD) or self.policy_id in policies)
        )
