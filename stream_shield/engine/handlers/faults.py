"""Input that could not be read, or was lost. It may have been a fill or a halt, so those two topics fail closed."""

from typing import Final

from stream_shield.engine.entries import RecordsLost, Unreadable
from stream_shield.engine.handlers.executions import distrust
from stream_shield.engine.handlers.reassess import reassess, record_position
from stream_shield.engine.handlers.stops import halt_firm
from stream_shield.engine.ledger.ledger import Ledger
from stream_shield.model.alert_kinds import AlertKind
from stream_shield.model.messages import Alert

FIRM_REMEDY: Final = (
    "It may have been a halt, so the firm is halted: send it again, then `stream-shield resume --firm`."
)


def skip_unreadable(ledger: Ledger, entry: Unreadable) -> None:
    account = entry.key if entry.key in ledger.accounts and entry.source in ("proposals", "executions") else None
    remedy = "It is skipped: fix its producer."
    if entry.source == "control":
        remedy = FIRM_REMEDY
        halt_firm(ledger, AlertKind.UNREADABLE_RECORD, entry.at)
        # Every partition reads the same command, and one alert is enough.
        if ledger.partition != 0:
            return
    elif entry.source == "executions":
        remedy = "It may have been a fill, so {} halted: reconcile positions, then `stream-shield resume --account`."
        remedy = remedy.format("the account is" if account else "this partition's accounts are")
        for name in [account] if account else sorted(ledger.accounts):
            if not ledger.accounts[name].limits.trusts_proposals:
                distrust(ledger, ledger.accounts[name], entry.at)
    alert = Alert(
        kind=AlertKind.UNREADABLE_RECORD,
        message=f"Offset {entry.offset} of {entry.topic} [{entry.partition}] is unreadable: {entry.cause}. {remedy}",
        sent_at=entry.at,
        account=account,
        topic=entry.topic,
        partition=entry.partition,
        offset=entry.offset,
        first_bytes=entry.first_bytes,
    )
    ledger.alert(alert)


def skip_lost(ledger: Ledger, entry: RecordsLost) -> None:
    ledger.alert(Alert(AlertKind.RECORDS_LOST, entry.message, entry.at))
    if entry.source == "control":
        halt_firm(ledger, AlertKind.RECORDS_LOST, entry.at)
    elif entry.source == "executions":
        for book in ledger.books():
            if not book.account.limits.trusts_proposals:
                book.account.assume_unreported_flat(False)
                book.account.doubt(entry.at)
                book.position.await_report(is_lost=book.is_held)
                record_position(ledger, book, entry.at)
                reassess(ledger, book, entry.at)
