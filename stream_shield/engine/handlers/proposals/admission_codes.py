"""The vetoes that come before the chain, in the order that admission tries them. None is penalised."""

from typing import Final

from stream_shield.engine.controls.ticket import Code

WRONG_PARTITION: Final = Code("WRONG_PARTITION", "the proposal came on another account's partition")
NOT_PERMITTED: Final = Code("NOT_PERMITTED", "the limits do not permit this policy in this book")
NOT_OWN_ORDER: Final = Code("NOT_OWN_ORDER", "the order to cancel was not one of this policy's")
ORDER_ENDED: Final = Code("ORDER_ENDED", "the order to cancel had ended already")
STALE_PROPOSAL: Final = Code("STALE_PROPOSAL", "the proposal was too old, or dated in the future")
PARENT_REQUIRED: Final = Code("PARENT_REQUIRED", "the account trades only parents, and none was named")
PARENT_UNKNOWN: Final = Code("PARENT_UNKNOWN", "this policy has no such parent in this book")
PARENT_INACTIVE: Final = Code("PARENT_INACTIVE", "the parent had not started, had ended, or was stopped")
DUPLICATE: Final = Code("DUPLICATE", "the step had been seen before")
EPISODE_CONFLICT: Final = Code("EPISODE_CONFLICT", "another episode was still open")
HALTED: Final = Code("HALTED", "a halt was in force")
SESSION_CLOSED: Final = Code("SESSION_CLOSED", "the book's session was closed")
REPLACE_TIMED_OUT: Final = Code("REPLACE_TIMED_OUT", "the order to replace had not ended in time")
QUOTE_MISSING: Final = Code("QUOTE_MISSING", "the cited quote never came")
STALE_QUOTE: Final = Code("STALE_QUOTE", "the cited quote was too old")
NOT_TRADING: Final = Code("NOT_TRADING", "the market was halted or in an auction")
DATA_INTEGRITY: Final = Code("DATA_INTEGRITY", "a number or a quote was unusable")
SUSPECT_QUOTE: Final = Code("SUSPECT_QUOTE", "a quote was too far from the last believed price")
POSITION_UNKNOWN: Final = Code("POSITION_UNKNOWN", "the position was not known")

ADMISSION: Final = (
    WRONG_PARTITION,
    NOT_PERMITTED,
    NOT_OWN_ORDER,
    ORDER_ENDED,
    STALE_PROPOSAL,
    PARENT_REQUIRED,
    PARENT_UNKNOWN,
    PARENT_INACTIVE,
    DUPLICATE,
    EPISODE_CONFLICT,
    HALTED,
    SESSION_CLOSED,
    REPLACE_TIMED_OUT,
    QUOTE_MISSING,
    STALE_QUOTE,
    NOT_TRADING,
    DATA_INTEGRITY,
    SUSPECT_QUOTE,
    POSITION_UNKNOWN,
)

DATA_FAILURES: Final = frozenset(
    code.name for code in (STALE_PROPOSAL, QUOTE_MISSING, STALE_QUOTE, DATA_INTEGRITY, SUSPECT_QUOTE, POSITION_UNKNOWN)
)
"""Those that set `is_data_integrity_failure`."""
