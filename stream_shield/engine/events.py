"""What entries did to the ledger, where no decision, order or alert tells it. Each follows its entry in the journal.

A review reads these, and so needs none of the engine's rules. A replay passes over them. Amounts are in plain units.
"""

from typing import TypeAlias

from stream_shield.engine.entries import Timed
from stream_shield.engine.records import LimitsRecord, ParentState, Stop
from stream_shield.model.messages import Parent


class Event(Timed):
    """What tells an event from an entry, in a page that holds both."""


class PositionChanged(Event):
    """A book after a report changed it. None is a position that is unknown, or a budget that is off."""

    account: str
    symbol: str
    position: float | None
    working_buy_qty: float
    working_sell_qty: float
    episode_budget_left: float | None = None
    daily_budget_left: float | None = None


class ParentChanged(Event):
    """A parent after a revision, a fill, its start or its end."""

    terms: Parent
    state: ParentState
    filled_qty: float
    avg_price: float | None
    arrival_price: float | None


class LimitsSet(Event):
    limits: LimitsRecord


class StopImposed(Event):
    """`stop` holds the one cause that is new."""

    stop: Stop


class StopLifted(Event):
    """`stop` holds the causes that were lifted."""

    stop: Stop


class AccountValued(Event):
    """An account with portfolio limits, just after the decision of that number. `exposure` is the decided book's.

    `equity` is what the ratios are taken of: the limits' `equity`, less any loss.
    """

    decision_no: int
    equity: float
    gross_exposure: float
    exposure: float
    expected_shortfall: float


AnyEvent: TypeAlias = PositionChanged | ParentChanged | LimitsSet | StopImposed | StopLifted | AccountValued
