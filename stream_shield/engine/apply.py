"""The one way in to a ledger, for live trading and replay alike."""

from stream_shield.engine.clearance import wake
from stream_shield.engine.codes import AlertKind
from stream_shield.engine.commands import obey
from stream_shield.engine.decisions import decide
from stream_shield.engine.entries import Commanded, Entry, Joined, Lost, Marked, Noticed, Reported, Unreadable, Woken
from stream_shield.engine.executions import book_report, distrust
from stream_shield.engine.ledger import Ledger
from stream_shield.engine.marks import mark
from stream_shield.engine.records import Stop
from stream_shield.engine.review import review
from stream_shield.engine.stops import impose
from stream_shield.model.messages import SHIELD

FIRM_REMEDY = "It may have been a halt, so the firm is halted: send it again, then `stream-shield resume --firm`."


def apply(ledger: Ledger, entry: Entry) -> None:
    """Outputs gather in `ledger.out`."""
    if isinstance(entry, Joined):
        decide(ledger, entry)
    elif isinstance(entry, Reported):
        book_report(ledger, entry.execution, entry.at)
    elif isinstance(entry, Marked):
        if (book := ledger.find(entry.account, entry.quote.symbol)) is not None:
            mark(ledger, book, entry.quote, entry.at)
    elif isinstance(entry, Woken):
        if (book := ledger.find(entry.account, entry.symbol)) is not None:
            wake(ledger, book, entry.latest, entry.at)
    elif isinstance(entry, Commanded):
        obey(ledger, entry.command, entry.at)
    elif isinstance(entry, Unreadable):
        _unreadable(ledger, entry)
    elif isinstance(entry, Noticed):
        ledger.alert_once(entry.at, entry.kind, None, entry.symbol, entry.message)
    else:
        _lost(ledger, entry)


def _unreadable(ledger: Ledger, entry: Unreadable) -> None:
    """What cannot be read may have been a fill or a halt, so those two fail closed."""
    account = entry.key if entry.key in ledger.accounts and entry.source in ("proposals", "executions") else None
    remedy = "It is skipped: fix its producer."
    if entry.source == "control":
        remedy = FIRM_REMEDY
        _halt_firm(ledger, AlertKind.UNREADABLE_RECORD, entry.at)
        if ledger.partition != 0:
            return
    elif entry.source == "executions":
        remedy = "It may have been a fill, so {} halted: reconcile positions, then `stream-shield resume --account`."
        remedy = remedy.format("the account is" if account else "this partition's accounts are")
        for name in [account] if account else sorted(ledger.accounts):
            if not ledger.accounts[name].limits.trusts_proposals:
                distrust(ledger, ledger.accounts[name], entry.at)
    message = f"Offset {entry.offset} of {entry.topic} [{entry.partition}] is unreadable: {entry.cause}. {remedy}"
    alert = ledger.alert(entry.at, AlertKind.UNREADABLE_RECORD, account, None, message)
    alert.topic, alert.partition, alert.offset = entry.topic, entry.partition, entry.offset
    alert.first_bytes = entry.first_bytes


def _lost(ledger: Ledger, entry: Lost) -> None:
    ledger.alert(entry.at, AlertKind.RECORDS_LOST, None, None, entry.message)
    if entry.source == "control":
        _halt_firm(ledger, AlertKind.RECORDS_LOST, entry.at)
    elif entry.source == "executions":
        for book in ledger.books():
            if not book.account.limits.trusts_proposals:
                book.account.flat_unless_reported = False
                book.known, book.lost = False, book.is_held
                book.account.doubted_at = max(book.account.doubted_at, entry.at)
                review(ledger, book, entry.at)


def _halt_firm(ledger: Ledger, cause: str, now: int) -> None:
    impose(ledger, Stop("HALT", None, None, None, SHIELD, str(cause), now), now)
