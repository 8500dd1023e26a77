"""What other releases store. When a test of an earlier one fails, mend the reader: the files never change."""

import zlib
from pathlib import Path

import msgspec
import pytest

from stream_shield.engine.bookkeeper import Bookkeeper
from stream_shield.engine.engine import Engine
from stream_shield.engine.market.market import Market
from stream_shield.errors import NewerFormatError
from stream_shield.kafka.control_log import ControlLog
from stream_shield.limits.file import parse_limits
from stream_shield.limits.keys import BOOK_DEFAULTS
from stream_shield.limits.stored import pack_limits, unpack_limits
from stream_shield.limits.versions import limits_command
from stream_shield.model.exact import SCALE
from stream_shield.model.messages import Alert, Command, Decision, Quote
from stream_shield.review.archive.incident import IncidentFile
from stream_shield.review.replay.replay import Replay
from stream_shield.review.replay.what_if import WhatIf
from stream_shield.review.report.figures import ReportFigures
from stream_shield.review.selection import Selection, trace_id
from stream_shield.service.state.restore import rebuild
from stream_shield.storage.journal import EntriesPage, decode_page
from stream_shield.storage.state import decode_state, encode_state
from stream_shield.wire.avro import AvroCodec
from tests.limits import limits_text
from tests.review.desk import START, flat_desk, run

FOLDER = Path(__file__).parents[1] / "fixtures" / "format-1"
INCIDENT = FOLDER / "incident.avro"


@pytest.fixture
def records():
    return msgspec.msgpack.decode((FOLDER / "records.msgpack").read_bytes())


def test_the_stored_journal_has_every_kind_of_entry():
    pages = [page for page, _ in IncidentFile(INCIDENT).pages(0, 0) if isinstance(page, EntriesPage)]
    kinds = {type(entry).__name__ for page in pages for entry in page.entries}
    assert kinds == {
        "Joined",
        "Reported",
        "Commanded",
        "Marked",
        "TimerFired",
        "Unreadable",
        "ConditionSeen",
        "RecordsLost",
    }


def test_the_stored_incident_holds_its_committed_decisions():
    decisions = [decision for block in IncidentFile(INCIDENT).committed("decisions", 0, 0) for decision in block]
    assert [(d.policy_id, d.position, d.safe_qty, d.order_id, *d.reason_codes) for d in decisions] == [
        ("rl", 0, 100, "desk-1", "MAX_ORDER_SIZE"),
        ("rl", 100, 0, None, "DATA_INTEGRITY"),
        ("rl", 100, 30, "desk-2"),
        ("rl", 40, 0, None),
        ("shield", 40, -40, "desk-3", "TERMINAL_CLEARANCE"),
        ("rl2", 115, 0, None, "HALTED"),
    ]
    assert trace_id(decisions[0]) == "4bf92f3577b34da6a3ce929d0e0e4736"


def test_the_stored_incident_replays_by_todays_rules_and_says_why_it_differs(capfd):
    """0.2.0 sent a slice to clear a position that the OMS had reported, where today that holding is left alone."""
    outputs = [message for batch in Replay(IncidentFile(INCIDENT), Selection()).outputs() for message in batch]
    assert [message.safe_qty for message in outputs if isinstance(message, Decision)] == [100, 0, 30, 0, 0]
    alerts = {message.kind for message in outputs if isinstance(message, Alert)}
    assert alerts >= {"EXTERNAL_FILL", "POSITION_MISMATCH", "FUTURE_QUOTE", "UNREADABLE_RECORD", "RECORDS_LOST"}
    code, printed, warning = run(capfd, "replay", INCIDENT, "--verify")
    assert (code, "order desk-3 (NEW): desk BBB, policy shield" in printed) == (1, True)
    assert "Since 0.2.0, clearance leaves holdings alone" in warning


@pytest.mark.parametrize("name", ["scripted", "random", "random-window"])
def test_every_stored_proposal_is_decided_in_a_replay_and_a_what_if(name):
    file = IncidentFile(FOLDER.with_name("format-1-reports") / f"{name}.avro")
    committed = [d.step for block in file.committed("decisions", 0, 0) for d in block if d.policy_id == "rl"]
    outputs = [message for batch in Replay(file, Selection()).outputs() for message in batch]
    assert [m.step for m in outputs if isinstance(m, Decision) and m.policy_id == "rl"] == committed
    assert any(WhatIf(Replay(file, Selection()), parse_limits(limits_text(max_order_size=5))).changes())


def test_the_stored_snapshot_is_a_starting_point(capfd):
    since = START + 70_000
    assert next(IncidentFile(INCIDENT).pages(0, since)).page.number > 0
    printed = run(capfd, "replay", INCIDENT, "--verify", "--from", since, "--to", START + 10**6)[1]
    assert printed == "No difference in 2 decisions and 1 order.\n"


def test_the_stored_incident_gives_a_report_and_tables(tmp_path, capfd):
    assert "intercepted 3 of 5 proposals" in run(capfd, "report", INCIDENT, "-o", tmp_path / "r.html")[1]
    assert "control.parquet: 3 rows" in run(capfd, "export", INCIDENT, "--tables", tmp_path)[1]


def test_the_stored_state_has_every_kind_of_record_and_trades_on(records):
    kinds = {msgspec.json.decode(key)[0] for key in records["state"]}
    assert " ".join(sorted(kinds)) == "account book external ledger limits order progress standing stop waiting window"
    restored = rebuild(decode_state(records["state"]), 0, 1)
    ledger, progress = restored.bookkeeper.ledger, restored.progress
    account, book = ledger.accounts["desk"], ledger.find("desk", "AAA")
    assert (progress.proposals, progress.executions, progress.control, progress.quote_faults) == (8, 5, 3, {0: 4})
    assert (book.position.qty, book.working.buying, book.mark.price) == (115 * SCALE, 20 * SCALE, 101_010_000_000)
    assert (sorted(account.orders.own), [*account.orders.external], account.fill_rate.count(0)) == (
        ["desk-1", "desk-2", "desk-3"],
        ["manual-1"],
        3,
    )
    assert [(stop.kind, stop.policy_id, stop.causes[0].reason) for stop in ledger.stops.by_key.values()] == [
        ("HALT", "rl2", "a bad model")
    ]
    assert [key for key, _ in ledger.alerted.records()] == [("standing", "FUTURE_QUOTE", None, "AAA")]

    market, now = Market(), restored.waiting[0].arrived_at
    market.follow(None, restored.bookkeeper.view.symbols())
    market.add([Quote("AAA", 99, 101.0, 101.02, now)], now)
    Engine(restored.bookkeeper, market, restored.waiting).tick(now)
    decision, _ = restored.bookkeeper.take_outputs()
    assert (decision.decision_no, decision.limits_version, decision.order_id) == (7, 2, "desk-4")
    assert (decision.proposed_qty, decision.safe_qty, decision.episode_budget_left) == (70, 60, 1000 - 100 - 30)


def test_the_stored_commands_open(records):
    limits, halt = map(AvroCodec(Command).decode, records["control"])
    assert (limits.kind, limits.approved_by, limits.based_on) == ("SET_LIMITS", "head", 0)
    assert "max_order_size = 100" in limits.limits
    assert halt == Command("HALT", "risk", "a bad model", START + 1, policy_id="rl2")


def stored_now():
    """A state record of a book, and a page with a proposal, as this release stores them."""
    desk = flat_desk()
    desk.propose(1)
    state = encode_state(desk.engine.bookkeeper.snapshot())
    key = next(key for key in state if key.startswith(b'["book"'))
    return key, state[key], desk.journal[-1]


def test_a_state_record_of_a_later_release_is_refused():
    key, value, _ = stored_now()
    assert len(decode_state({key: value})) == 1
    for later, fault in (
        ({key: b"\x03" + value[1:]}, "format version 3"),
        ({key: value[:-1] + b',"weather":1}'}, "unknown field `weather`"),
        ({key: value.replace(b'"KNOWN"', b'"RUMOURED"')}, "RUMOURED"),
        ({b'["weather"]': value}, "unknown kind 'weather'"),
    ):
        with pytest.raises(NewerFormatError, match=f"{fault}.*upgrade"):
            decode_state(later)


@pytest.mark.parametrize(
    "change",
    [
        lambda page: page.update(weather=1),
        lambda page: page["entries"][0].update(weather=1),
        lambda page: page["entries"][0]["proposal"].update(weather=1),
        lambda page: page["entries"].append({"type": "weather", "at": START}),
    ],
)
def test_a_journal_page_of_a_later_release_is_refused(change):
    value = stored_now()[2]
    change(page := msgspec.msgpack.decode(value[1:]))
    with pytest.raises(NewerFormatError, match=r"weather.*upgrade"):
        decode_page(value[:1] + msgspec.msgpack.encode(page))
    with pytest.raises(NewerFormatError, match="format version 3"):
        decode_page(b"\x03" + value[1:])


def test_stored_limits_with_a_key_of_a_later_release_are_refused():
    stored = msgspec.msgpack.decode(zlib.decompress(pack_limits(parse_limits(limits_text()))))
    stored["book_settings"][0]["max_weather"] = 1.0
    with pytest.raises(NewerFormatError, match=r"max_weather.*upgrade"):
        unpack_limits(zlib.compress(msgspec.msgpack.encode(stored)), "")


def test_a_changed_default_changes_no_stored_limits(records, monkeypatch):
    desk = flat_desk()
    published = limits_command(parse_limits(limits_text()), "risk", "", START, None)
    desk.command("SET_LIMITS", limits=published.limits, resolved_limits=published.resolved_limits)
    states = records["state"], encode_state(desk.engine.bookkeeper.snapshot())
    monkeypatch.setitem(BOOK_DEFAULTS, "penalty_lambda", 99.0)
    for cached in parse_limits, unpack_limits:
        cached.cache_clear()
    assert parse_limits(limits_text(max_order_size=3)).books["desk"]["AAA"].penalty_lambda == 99

    found = [Bookkeeper(0, lambda _: True, decode_state(state)).view.limits for state in states]
    for command in AvroCodec(Command).decode(records["control"][0]), published:
        found.append(ControlLog().add(0, command).limits)
    in_books = [limits.books["desk"]["AAA"] for limits in found]
    for journal in IncidentFile(INCIDENT), desk:
        in_books += [book.limits for book in ReportFigures(journal, Selection(symbol="AAA")).books]
    assert [book.penalty_lambda for book in in_books] == [10] * 6
