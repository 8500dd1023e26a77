"""Reads format 1, which releases 0.1.0 and 0.2.0 wrote, as today's records and entries.

Format 1 stored every record and message as an array. The names below give each position its meaning, and never change.
"""

from typing import Any, Final

import msgspec

from stream_shield.engine import entries, records
from stream_shield.limits.file import parse_limits
from stream_shield.limits.stored import pack_limits
from stream_shield.model.alert_kinds import AlertKind
from stream_shield.model.exact import FOREVER, double, exact
from stream_shield.model.messages import SHIELD, Command, Execution, Order, Proposal, Quote, Trace
from stream_shield.model.quotes import is_usable
from stream_shield.storage.progress import Progress

RELEASE: Final = "0.2.0 or earlier"

_LAYOUTS: Final = {
    "trace": "traceparent tracestate offset",
    "quote": "symbol seq bid ask sent_at",
    "proposal": "account symbol policy_id episode_id step quote_seq proposed_qty time_remaining_sec sent_at "
    "base_reward limit_price current_inventory settled_order_no trace",
    "execution": "account symbol status sent_at order_id side cum_qty avg_price position as_of by reason",
    "command": "kind by reason sent_at limits account symbol policy_id approved_by based_on",
    "message": "action order_id order_no account symbol side qty limit_price time_in_force policy_id episode_id step "
    "send_by sent_at trace",
    "progress": "partitions proposals executions control page_no entries_since_snapshot snapshot_at snapshot_records "
    "quote_faults",
    "account": "name order_no flat_unless_reported ended_no external_forgotten_until profit peak_profit drawn_down "
    "window_starts last_limits doubted_at",
    "book": "symbol position known lost moved_at settled_order_no episode newest_proposal_at day_ends_at spent_today "
    "mark mark_is_firm marked_at account last_limits spent_overtime stated_at",
    "episode": "episode_id number deadline steps spent arrival_mid active_at slices clearing expired at_risk abandoned",
    "order": "account symbol order_id side qty message episode_no day_ends_at is_slice acked cancelled filled paid "
    "reported_at ended_no ended_at saved",
    "window": "account window first times counts",
    "standing": "kind account symbol seen_at",
    "unreadable": "at source topic partition offset key first_bytes cause",
}
_NAMES: Final = {kind: names.split() for kind, names in _LAYOUTS.items()}
# A limit that was off was left out of `last_limits`. These are the ones that have another default.
_BOOK_KEYS_WITH_DEFAULTS: Final = (
    "price_collar_bps",
    "price_band_bps",
    "terminal_horizon_sec",
    "max_carry",
    "clearance_interval_sec",
    "clearance_grace_sec",
    "max_episode_sec",
    "max_proposal_age_sec",
    "max_quote_age_sec",
    "max_quote_wait_sec",
)
_ACCOUNT_KEYS_WITH_DEFAULTS: Final = ("max_orders_per_sec", "max_unacked_sec", "max_fills_per_min", "max_order_age_sec")


def read_record(kind: str, body: memoryview) -> records.Record:
    row = msgspec.msgpack.decode(body) if kind in ("limits", "waiting") else msgspec.json.decode(body)
    match kind:
        case "progress":
            return msgspec.convert(_named("progress", row), Progress, str_keys=True)
        case "ledger":
            return records.LedgerRecord(decision_no=row[0])
        case "limits":
            version, text = row
            return records.LimitsRecord(version, text, pack_limits(parse_limits(text, first_defaults=True)))
        case "account":
            return _account(_named("account", row))
        case "book":
            return _book(_named("book", row))
        case "order" | "external":
            return _order(_named("order", row))
        case "window":
            return msgspec.convert(_named("window", row), records.WindowPage)
        case "stop":
            return _stop(*row)
        case "standing":
            return msgspec.convert(_named("standing", row), records.AlertedCondition)
        case "waiting":
            number, arrived_at, proposal = row
            return records.WaitingProposal(number=number, arrived_at=arrived_at, proposal=_proposal(proposal))
    raise ValueError(f"format 1 has no {kind} records")


def read_entry(row: list[Any]) -> entries.Entry:
    match row:
        case [1, at, proposal, cited, latest, waited]:
            return entries.Joined(at, _proposal(proposal), _quote(cited), _quote(latest), waited)
        case [2, at, execution]:
            return entries.Reported(at, Execution(**_named("execution", execution)))
        case [3, at, command]:
            return entries.Commanded(at, Command(**_named("command", command)))
        case [4, at, account, quote]:
            return _marked(at, account, Quote(**_named("quote", quote)))
        case [5, at, account, symbol, latest]:
            return entries.TimerFired(at, account, symbol, _quote(latest))
        case [6, *fields]:
            return entries.Unreadable(**_named("unreadable", fields))
        case [7, at, kind, symbol, message]:
            return entries.ConditionSeen(at, kind=kind, symbol=symbol, message=message)
        case [8, at, source, message]:
            return entries.RecordsLost(at, source, message)
    raise ValueError("an entry is of no known kind")


def with_marks(inputs: list[entries.Entry]) -> list[entries.Entry]:
    """For a replay. Format 1 held no references, so each quote that a decision or a timer saw stands in for one."""
    marked: list[entries.Entry] = []
    for entry in inputs:
        if isinstance(entry, entries.Joined | entries.TimerFired):
            account = entry.proposal.account if isinstance(entry, entries.Joined) else entry.account
            if entry.latest is not None and is_usable(entry.latest.bid, entry.latest.ask, False):
                marked.append(_marked(entry.at, account, entry.latest))
        marked.append(entry)
    return marked


def _marked(at: int, account: str, quote: Quote) -> entries.Marked:
    dated = min(at, quote.sent_at)
    return entries.Marked(at, account, {quote.symbol: entries.Reference((quote.bid + quote.ask) / 2, dated, dated)})


def _named(kind: str, row: list[Any]) -> dict[str, Any]:
    """Release 0.1.0 wrote fewer fields of some records."""
    if len(row) > len(_NAMES[kind]):
        raise ValueError(f"a {kind} has {len(row)} fields")
    fields = dict(zip(_NAMES[kind], row, strict=False))
    if fields.get("trace") is not None:
        fields["trace"] = Trace(**_named("trace", fields["trace"]))
    return fields


def _quote(row: list[Any] | None) -> Quote | None:
    return None if row is None else Quote(**_named("quote", row))


def _proposal(row: list[Any]) -> Proposal:
    return Proposal(**_named("proposal", row))


def _last_limits(stored: dict[str, Any] | None, keys: tuple[str, ...]) -> dict[str, Any] | None:
    return dict.fromkeys(keys) | stored if stored else stored


def _account(old: dict[str, Any]) -> records.AccountRecord:
    forgotten_until = old["external_forgotten_until"]
    return records.AccountRecord(
        name=old["name"],
        order_no=old["order_no"],
        ended_no=old["ended_no"],
        external_forgotten_until=None if forgotten_until == -FOREVER else forgotten_until,
        flat_unless_reported=old["flat_unless_reported"],
        doubted_at=old.get("doubted_at", 0),
        profit=old["profit"],
        peak_profit=old["peak_profit"],
        window_starts=dict(enumerate(old["window_starts"])),
        last_limits=_last_limits(old["last_limits"], _ACCOUNT_KEYS_WITH_DEFAULTS),
    )


def _book(old: dict[str, Any]) -> records.BookRecord:
    position = records.PositionRecord(
        knowledge="KNOWN" if old["known"] else "LOST" if old["lost"] else "UNREPORTED",
        qty=old["position"],
        moved_at=old["moved_at"],
        stated_at=old.get("stated_at") or None,
        settled_order_no=old["settled_order_no"],
        baseline=old["position"],
    )
    day = records.DayRecord(old["day_ends_at"], old["spent_today"], old.get("spent_overtime", 0))
    last_limits = _last_limits(old["last_limits"], _BOOK_KEYS_WITH_DEFAULTS)
    book = records.BookRecord(old["account"], old["symbol"], position, day, last_limits=last_limits)
    if old["episode"] is not None:
        episode = _named("episode", old["episode"])
        book.episode = _episode(episode, old["newest_proposal_at"])
        # A position in an episode that is still live counts as that episode's. Any other is a holding.
        if not episode["abandoned"] and (episode["clearing"] or not episode["expired"]):
            position.baseline = 0
    if old["mark"] is not None:
        dated = old["marked_at"]
        book.mark = records.MarkRecord(old["mark"], dated, dated if old["mark_is_firm"] else None)
        book.mark.predates_position = not dated
    return book


def _episode(old: dict[str, Any], newest_proposal_at: int) -> records.EpisodeRecord:
    mid = old["arrival_mid"]
    return records.EpisodeRecord(
        episode_id=old["episode_id"],
        number=old["number"],
        deadline=old["deadline"],
        steps=old["steps"],
        spent=old["spent"],
        newest_proposal_at=newest_proposal_at,
        anchor=None if mid is None else records.Anchor(mid, mid, old["active_at"]),
        deadline_set_to=old["deadline"],
        slices=old["slices"],
        has_expired=old["expired"],
        is_at_risk=old["at_risk"],
        is_abandoned=old["abandoned"],
    )


def _order(old: dict[str, Any]) -> records.OrderRecord:
    """A `qty` of 0 marked an order that was not the shield's, and a `paid` of 0 an unknown price."""
    state: records.OrderState
    if old["ended_no"]:
        state = "ENDED"
    elif old["cancelled"]:
        state = "CANCELLING" if old["acked"] else "SENT_AND_CANCELLING"
    else:
        state = "WORKING" if old["acked"] else "SENT"
    order = records.OrderRecord(
        account=old["account"],
        symbol=old["symbol"],
        order_id=old["order_id"],
        side=old["side"],
        state=state,
        message=None if old["message"] is None else Order(**_named("message", old["message"])),
        is_slice=old["is_slice"],
        filled=old["filled"],
        paid=None if old["filled"] and not old["paid"] else old["paid"],
        reported_at=old["reported_at"],
    )
    if old["qty"]:
        order.qty, order.episode_no, order.day_ends_at = old["qty"], old["episode_no"], old["day_ends_at"]
        if order.message is None:
            order.message = _ended_message(order, old["qty"])
        else:
            order.limit_price = exact(order.message.limit_price)
            order.cancel_sent_at = order.message.sent_at if old["cancelled"] else None
    if state == "ENDED":
        order.ended_no, order.ended_at = old["ended_no"], old["ended_at"]
        order.ending = records.Ending(old["reported_at"], old["filled"])
    # Format 1 did not keep the date of an order's last fill. Its last report was no earlier.
    order.filled_at = old["reported_at"] if old["filled"] else None
    return order


def _ended_message(order: records.OrderRecord, qty: int) -> Order:
    """Format 1 dropped an ended order's message. This is enough of it to send a cancel, should the order revive."""
    return Order(
        action="NEW",
        order_id=order.order_id,
        order_no=int(order.order_id.rpartition("-")[2]),
        account=order.account,
        symbol=order.symbol,
        side="BUY" if order.side > 0 else "SELL",
        qty=double(qty),
        limit_price=0.0,
        time_in_force="DAY",
        policy_id=SHIELD,
        episode_id="",
        step=0,
        send_by=order.reported_at,
        sent_at=order.reported_at,
    )


def _stop(
    kind: records.StopKind, account: str | None, symbol: str | None, policy: str | None, by: str, text: str, since: int
) -> records.Stop:
    """Each later cause was appended to the first one's reason, as "; also NAME: REASON"."""
    first, *later = text.split("; also ")
    stated = [(by, first), *(each.partition(": ")[::2] for each in later)]
    causes = [
        records.Cause(name, reason, since, reason if name == SHIELD and reason in AlertKind.__members__ else None)
        for name, reason in stated
    ]
    return records.Stop(kind, account, symbol, policy, causes)
