"""The journal's entries: all that moves a ledger, each with the clock reading and the quotes that it saw.

Applying the same entries to the same state gives the same outputs. Tags and field positions are a stored format.
"""

from typing import Literal, TypeAlias

from msgspec import Struct

from stream_shield.model.messages import Command, Execution, Proposal, Quote

Source: TypeAlias = Literal["proposals", "quotes", "executions", "control"]


class Timed(Struct, array_like=True, gc=False):
    at: int


class Joined(Timed, tag=1):
    """A proposal whose wait is over, with the quote that it cited and the latest of its symbol."""

    proposal: Proposal
    cited: Quote | None
    latest: Quote | None
    waited: int


class Reported(Timed, tag=2):
    execution: Execution


class Commanded(Timed, tag=3):
    command: Command


class Marked(Timed, tag=4):
    account: str
    quote: Quote


class Woken(Timed, tag=5):
    """A book's timer came due."""

    account: str
    symbol: str
    latest: Quote | None


class Unreadable(Timed, tag=6):
    source: Source
    topic: str
    partition: int
    offset: int
    key: str | None
    first_bytes: bytes
    cause: str


class Noticed(Timed, tag=7):
    """A standing condition outside the ledger, such as quotes from the future."""

    kind: str
    symbol: str | None
    message: str


class Lost(Timed, tag=8):
    """Records were deleted before they were read, and an operator chose to go on."""

    source: Source
    message: str


Entry: TypeAlias = Joined | Reported | Commanded | Marked | Woken | Unreadable | Noticed | Lost
