"""Turns production decisions into (state, proposed action, shaped reward, next state, done) rows of Parquet."""

from collections.abc import Iterable, Iterator
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from stream_shield.files.atomic_write import draft_of
from stream_shield.model.decisions import is_cancel, is_question
from stream_shield.model.messages import SHIELD, Decision

ROWS_PER_GROUP = 20_000

STATE = (
    "bid",
    "ask",
    "position",
    "working_buy_qty",
    "working_sell_qty",
    "episode_budget_left",
    "daily_budget_left",
    "time_remaining_sec",
    "parent_qty_left",
)
_OF_THE_STEP = {
    **dict.fromkeys(("account", "symbol", "policy_id", "episode_id", "parent_id", "cancel_order_id"), pa.string()),
    **dict.fromkeys(("step", "quote_seq", "limits_version"), pa.int64()),
    "decided_at": pa.timestamp("us", "UTC"),
    **dict.fromkeys((*STATE, "proposed_qty", "shaped_reward", "penalty_applied"), pa.float64()),
    "reason_codes": pa.list_(pa.string()),
}
SCHEMA = pa.schema({**_OF_THE_STEP, **{f"next_{name}": pa.float64() for name in STATE}, "done": pa.bool_()})

Transition = tuple[Decision, Decision | None]
"""A step and the one after it, or None when it was the episode's last."""


def write_transitions(decisions: Iterable[Decision], path: Path) -> int:
    """Writes the file whole or not at all, and returns its number of rows. Each partition must come in order."""
    transitions = pair_steps(decisions)
    rows = 0
    with draft_of(path) as draft, pq.ParquetWriter(draft, SCHEMA) as writer:
        while batch := list(islice(transitions, ROWS_PER_GROUP)):
            writer.write_table(_table(batch))
            rows += len(batch)
    return rows


def pair_steps(decisions: Iterable[Decision]) -> Iterator[Transition]:
    """Pairs each trainable step with its policy's very next step. Each parent has its own steps."""
    waiting: dict[tuple[str, str, str | None], dict[str, Decision]] = {}
    clocks: dict[int, int] = {}
    for decision in decisions:
        clocks[decision.partition] = decision.decided_at
        if decision.policy_id == SHIELD or is_question(decision):
            continue
        key = (decision.account, decision.symbol, decision.parent_id)
        book = waiting.get(key, {})
        if is_cancel(decision) and not _follows(book.get(decision.policy_id), decision):
            # A cancel passes whatever its episode and step, so one that is out of turn says nothing of either.
            continue
        if not decision.is_trainable:
            # The waiting step's next state cannot be trusted, so drop that step. A repeated old step drops nothing.
            if _follows(book.get(decision.policy_id), decision):
                del book[decision.policy_id]
            continue
        # A book has one episode at a time, so a new one ends the old for all of its policies.
        if book and next(iter(book.values())).episode_id != decision.episode_id:
            yield from ((last, None) for last in book.values())
            book = {}
        last = book.get(decision.policy_id)
        if last and decision.step == last.step + 1:
            yield last, decision
        book[decision.policy_id] = decision
        waiting[key] = book
    # The input may end in mid-episode. A last step is `done` if its deadline has passed, and is otherwise left out.
    for book in waiting.values():
        yield from ((last, None) for last in book.values() if _is_past_deadline(last, clocks[last.partition]))


def _follows(last: Decision | None, decision: Decision) -> bool:
    return last is not None and last.episode_id == decision.episode_id and decision.step > last.step


def _is_past_deadline(decision: Decision, now: int) -> bool:
    left = decision.time_remaining_sec
    return left is not None and now - decision.decided_at >= left * 1_000_000


def _table(batch: list[Transition]) -> Any:
    steps, successors = zip(*batch, strict=True)
    columns = [list(map(attrgetter(name), steps)) for name in _OF_THE_STEP]
    columns += [[getattr(successor, name, None) for successor in successors] for name in STATE]
    return pa.table([*columns, [successor is None for successor in successors]], schema=SCHEMA)
