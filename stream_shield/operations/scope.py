"""What a stop covers: the firm, or any mix of account, symbol and policy."""

import shlex
from collections.abc import Collection
from typing import NamedTuple, Self

from stream_shield.engine.views import LedgerView
from stream_shield.limits.resolved import Limits
from stream_shield.model.messages import SHIELD, Command

MOST_NAMED = 3


class Scope(NamedTuple):
    """A part that is None covers every account, symbol or policy."""

    account: str | None = None
    symbol: str | None = None
    policy_id: str | None = None

    def __str__(self) -> str:
        return str(Scopes(self.account, () if self.symbol is None else (self.symbol,), self.policy_id))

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


class Scopes(NamedTuple):
    """What one command names: a scope for each of `symbols`, or with none, one scope for all symbols."""

    account: str | None = None
    symbols: tuple[str, ...] = ()
    policy_id: str | None = None
    is_list: bool = False
    """Whether the symbols are a restricted list, which may name some that have no book yet."""

    @classmethod
    def of(cls, command: Command) -> Self:
        symbols = tuple(filter(None, (command.symbol, *command.symbols)))
        return cls(command.account or None, symbols, command.policy_id or None)

    def __str__(self) -> str:
        """The flags that name it, ready to paste after `resume`, unless the symbols are too many."""
        named = [("account", self.account), *(("symbol", each) for each in self.symbols[:MOST_NAMED])]
        flags = [f"--{flag} {shlex.quote(name)}" for flag, name in (*named, ("policy", self.policy_id)) if name]
        more = f" and {len(self.symbols) - MOST_NAMED:,} more symbols" * (len(self.symbols) > MOST_NAMED)
        return (" ".join(flags) or "--firm") + more

    def each(self) -> list[Scope]:
        return [Scope(self.account, symbol, self.policy_id) for symbol in self.symbols or [None]]

    def overlaps(self, other: Scope) -> bool:
        has_symbol = not self.symbols or other.symbol is None or other.symbol in self.symbols
        return has_symbol and Scope(self.account, None, self.policy_id).overlaps(other)
