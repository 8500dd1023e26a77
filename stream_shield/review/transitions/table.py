"""Writes transitions as rows of Parquet."""

from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from stream_shield.files.atomic_write import draft_of
from stream_shield.model.messages import Decision
from stream_shield.review.archive.base import Archive
from stream_shield.review.archive.journal_window import JournalWindow
from stream_shield.review.selection import Selection
from stream_shield.review.transitions.pairing import Pairing
from stream_shield.review.transitions.steps import Transition

ROWS_PER_GROUP = 20_000

_STATE_AS_DECIDED = (
    "bid",
    "ask",
    "position",
    "working_buy_qty",
    "working_sell_qty",
    "episode_budget_left",
    "daily_budget_left",
    "time_remaining_sec",
)
_AS_DECIDED = {
    **dict.fromkeys(("account", "symbol", "policy_id", "episode_id", "parent_id"), pa.string()),
    **dict.fromkeys(("order_id", "cancel_order_id"), pa.string()),
    **dict.fromkeys(("step", "quote_seq", "limits_version"), pa.int64()),
    "decided_at": pa.timestamp("us", "UTC"),
    **dict.fromkeys((*_STATE_AS_DECIDED, "proposed_qty", "penalty_applied"), pa.float64()),
    "reason_codes": pa.list_(pa.string()),
}
_WORKED_OUT = (
    "parent_qty_left",
    *(f"{whose}{name}" for whose in ("", "shield_") for name in ("routed_qty", "filled_qty", "paid")),
    "fill_reward",
    "shaped_reward",
    "base_reward",
    *(f"next_{name}" for name in (*_STATE_AS_DECIDED, "parent_qty_left")),
)
SCHEMA = pa.schema({**_AS_DECIDED, **dict.fromkeys(_WORKED_OUT, pa.float64()), "done": pa.bool_()})


def write_transitions(archive: Archive, selection: Selection, path: Path) -> int:
    """Writes the file whole or not at all, and returns its number of rows."""
    transitions = Pairing(JournalWindow(archive, selection)).transitions()
    rows = 0
    with draft_of(path) as draft, pq.ParquetWriter(draft, SCHEMA) as writer:
        while batch := [_row(each) for each in islice(transitions, ROWS_PER_GROUP)]:
            writer.write_table(pa.Table.from_pylist(batch, schema=SCHEMA))
            rows += len(batch)
    return rows


def _row(transition: Transition) -> dict[str, Any]:
    """A column that is left out is null."""
    step, following, reward = transition
    decision = step.decision
    row = {name: getattr(decision, name) for name in _AS_DECIDED}
    row.update(parent_qty_left=_parent_qty_before(decision), done=following is None)
    row.update(routed_qty=step.own.routed_qty, shield_routed_qty=step.shield.routed_qty)
    if step.sees_fills:
        row.update(filled_qty=step.own.filled_qty, paid=step.own.paid)
        row.update(shield_filled_qty=step.shield.filled_qty, shield_paid=step.shield.paid)
    if reward is not None:
        row.update(fill_reward=reward, shaped_reward=reward - decision.penalty_applied)
    if following is not None:
        row.update({f"next_{name}": getattr(following, name) for name in _STATE_AS_DECIDED})
        # A policy learns a step's outcome only afterwards, so it sends that reward with its next proposal.
        row.update(next_parent_qty_left=_parent_qty_before(following), base_reward=following.base_reward)
    return row


def _parent_qty_before(decision: Decision) -> float | None:
    """A decision states what is left after its own order. As a state, that would give the action away."""
    if decision.parent_qty_left is None or decision.order_id is None:
        return decision.parent_qty_left
    return decision.parent_qty_left + abs(decision.safe_qty)
