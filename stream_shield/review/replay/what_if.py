"""The same proposals under other limits."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from stream_shield.engine.views import LedgerView
from stream_shield.engine.what_if import Outcome, TwinLedgers
from stream_shield.limits.resolved import Limits
from stream_shield.model.decisions import is_question
from stream_shield.review.limit_changes import LimitChange, limit_changes
from stream_shield.review.replay.filters import covers_book
from stream_shield.review.replay.replay import Replay

ASSUMPTION = (
    "The policy does not react: it makes the recorded proposals, whatever it is answered. "
    "An order takes its recorded twin's fills, up to its own size, "
    "and the shield tries slices of its own only where a recorded timer fired."
)


class Result(NamedTuple):
    safe_qty: float
    reason_codes: tuple[str, ...]
    limit_price: float | None


class Change(NamedTuple):
    """A result is None where the shield tried a slice of its own in one case alone."""

    decided_at: int
    account: str
    symbol: str
    policy_id: str
    episode_id: str
    step: int
    proposed_qty: float
    recorded: Result | None
    other: Result | None


@dataclass
class Totals:
    """How the window went under one set of limits."""

    first_bound: dict[str, int] = field(default_factory=dict)
    times_bound: dict[str, int] = field(default_factory=dict)
    peaks: dict[tuple[str, str], float] = field(default_factory=dict)
    """Each book's position furthest from flat."""


class WhatIf:
    """`limits` stand in for every version in the window. The summary is complete once `changes` has been read."""

    def __init__(self, replay: Replay, limits: Limits) -> None:
        self._replay = replay
        self._limits = limits
        self.selection = replay.selection
        self.decisions = self.changed = self.without_twin = 0
        self.recorded, self.other = Totals(), Totals()
        self.limit_changes: dict[int, list[LimitChange]] = {}
        """For each version that made a decision, how the other limits differ from it."""

    def changes(self) -> Iterator[Change]:
        twins_of: dict[int, TwinLedgers] = {}
        selection = self.selection
        for ledger, entries in self._replay.batches():
            if not entries:
                twins_of[ledger.view.partition] = TwinLedgers(ledger, self._limits, selection.since)
                self._note_positions(twins_of[ledger.view.partition], True)
            twins = twins_of[ledger.view.partition]
            for entry in entries:
                recorded, other = twins.apply(entry)
                self._note_positions(twins, selection.since <= entry.at < selection.until)
                decision = recorded[0] or other[0]
                if decision is None or is_question(decision) or not selection.covers(decision):
                    continue
                self._note_limits(ledger.view)
                self.decisions += recorded[0] is not None
                self.without_twin += other[1] is not None and (recorded[1] is None or recorded[1].side != other[1].side)
                before, after = _result(recorded, self.recorded), _result(other, self.other)
                if before != after:
                    self.changed += 1
                    d = decision
                    identity = d.account, d.symbol, d.policy_id, d.episode_id, d.step
                    yield Change(d.decided_at, *identity, d.proposed_qty, before, after)
        if not (self.decisions or self.changed):
            raise self._replay.nothing_found()

    def _note_positions(self, twins: TwinLedgers, in_window: bool) -> None:
        for is_recorded, book in twins.take_changed_books():
            if in_window and book.position is not None and covers_book(self.selection, book):
                key, peaks = (book.account, book.symbol), (self.recorded if is_recorded else self.other).peaks
                if abs(book.position) > abs(peaks.get(key, 0)):
                    peaks[key] = book.position

    def _note_limits(self, ledger: LedgerView) -> None:
        if ledger.limits_version not in self.limit_changes and ledger.limits is not None:
            changes = limit_changes(ledger.limits, self._limits)
            relevant = [change for change in changes if self.selection.overlaps(change.account, change.symbol)]
            self.limit_changes[ledger.limits_version] = relevant

    @property
    def other_releases(self) -> list[str]:
        """Those that made some of the journal. `recorded` is what this release makes of it all the same."""
        return sorted(self._replay.other_releases)

    @property
    def inexact(self) -> dict[str, str]:
        """The changed limits that the journal cannot evaluate exactly, each with the reason."""
        return {c.key: c.inexact for changes in self.limit_changes.values() for c in changes if c.inexact}


def _result(outcome: Outcome, totals: Totals) -> Result | None:
    decision, order = outcome
    if decision is None:
        return None
    for code in decision.reason_codes:
        totals.first_bound[code] = min(decision.decided_at, totals.first_bound.get(code, decision.decided_at))
        totals.times_bound[code] = totals.times_bound.get(code, 0) + 1
    return Result(decision.safe_qty, decision.reason_codes, None if order is None else order.limit_price)
