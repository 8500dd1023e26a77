"""The vetoes that come before the chain, in the order that `handlers.admission` tries them. None is penalised."""

from typing import Final

from stream_shield.engine.controls.ticket import Code

WRONG_PARTITION: Final = Code("WRONG_PARTITION", "the proposal came on another account's partition")
NOT_PERMITTED: Final = Code("NOT_PERMITTED", "the limits do not permit this policy in this book")
STALE_PROPOSAL: Final = Code("STALE_PROPOSAL", "the proposal was too old, or dated in the future")
DUPLICATE: Final = Code("DUPLICATE", "the step had been seen before")
EPISODE_CONFLICT: Final = Code("EPISODE_CONFLICT", "another episode was still open")
HALTED: Final = Code("HALTED", "a halt was in force")
QUOTE_MISSING: Final = Code("QUOTE_MISSING", "the cited quote never came")
STALE_QUOTE: Final = Code("STALE_QUOTE", "the cited quote was too old")
DATA_INTEGRITY: Final = Code("DATA_INTEGRITY", "a number or a quote was unusable")
SUSPECT_QUOTE: Final = Code("SUSPECT_QUOTE", "a quote was too far from the last believed price")
POSITION_UNKNOWN: Final = Code("POSITION_UNKNOWN", "the position was not known")

ADMISSION: Final = (
    WRONG_PARTITION,
    NOT_PERMITTED,
    STALE_PROPOSAL,
    DUPLICATE,
    EPISODE_CONFLICT,
    HALTED,
    QUOTE_MISSING,
    STALE_QUOTE,
    DATA_INTEGRITY,
    SUSPECT_QUOTE,
    POSITION_UNKNOWN,
)

DATA_FAILURES: Final = frozenset(
    code.name for code in (STALE_PROPOSAL, QUOTE_MISSING, STALE_QUOTE, DATA_INTEGRITY, SUSPECT_QUOTE, POSITION_UNKNOWN)
)
"""Those that set `is_data_integrity_failure`."""
