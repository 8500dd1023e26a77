"""`positions load` and `orders release`, on a real broker."""

from datetime import UTC, datetime

import pytest

from stream_shield.errors import InputError
from stream_shield.kafka.connection import now
from stream_shield.model.messages import Execution
from stream_shield.operations import reconciling
from stream_shield.operations.sending import submit_reports
from tests.rig import patient_limits

WHO = "--by", "ann", "--reason", "the broker says so"


def this_moment():
    return datetime.now(UTC).isoformat()


@pytest.fixture
def load(cli, saved):
    def run(rows, *flags, as_of=None):
        file = saved(f"account,symbol,position\n{rows}\n")
        return cli("positions", "load", file, "--as-of", as_of or this_moment(), *WHO, *flags)

    return run


def positions(cli):
    return [book["position"] for book in cli("status", "--json").json["books"]]


def fill(rig, symbol="AAA"):
    rig.send("executions", Execution("desk", symbol, "FILLED", now(), "by-hand", "BUY", 7.0))


def test_differences_come_first_and_unlisted_books_are_flattened_only_when_told(rig, cli, load, person):
    rig.init(patient_limits(accounts=["desk", "fx", "idle"]), partitions=3)
    rig.position(100), rig.position(30, symbol="BBB"), rig.position(9, account="idle")
    rig.start()
    rows = "Desk,aaa,120\nfx,AAA,(5)"
    unasked = load(rows)
    assert unasked.code == 2 and unasked.rows[1].startswith("desk AAA 100 120 20")
    assert load(rows, "--dry-run", "--yes").code == 0
    person("\n")
    assert load(rows).code == 1
    assert positions(cli) == [100, 30, None, None, 9, None]

    person("y\n")
    ran = load(rows)
    assert (ran.code, ran.rows[-1]) == (0, "Books: 2 loaded.")
    assert positions(cli) == [120, 30, -5, None, 9, None]
    assert "ann set the position to 120, from 100: the broker says so" in [a.message for a in rig.read("alerts")]
    assert load(rows, "--flatten-unlisted", "--yes").code == 0
    assert positions(cli) == [120, 0, -5, 0, 9, None]


def test_a_broker_s_export_is_loaded_and_what_was_passed_over_is_named(rig, cli, saved):
    rig.init().start()
    file = saved("Own\nSymbol,Qty\nAAA,120\nCash,5000\n\nJoint\nSymbol,Qty\nAAA,7\n")
    command = "positions", "load", file, "--account", "desk", "--as-of", this_moment(), "--yes", *WHO
    assert cli(*command).code == 2
    ran = cli(*command, "--table", "Own")
    assert (ran.code, ran.rows[1:4]) == (0, ["1 a title Own", "4 cash Cash", "7 to 8 another table Joint"])
    assert positions(cli) == [120, None]


def test_a_working_order_or_a_later_fill_that_is_not_yet_booked_refuses_every_row(rig, cli, load):
    rig.init().position(0, symbol="*")
    rig.quote()
    shield = rig.start()
    rig.decide(10)
    shield.stop()
    before = this_moment()
    fill(rig, "BBB")
    for rows, why in ("desk,AAA,1\ndesk,CCC,1", "working orders"), ("desk,CCC,1\ndesk,BBB,0", "has moved"):
        ran = load(rows, "--yes", "--other-symbols", "load", "--wait", 0, as_of=before)
        assert ran.code == 1 and why in ran.out and "nothing was loaded" in ran.err
    assert len(rig.read("executions")) == 2


def test_a_fill_while_the_operator_thinks_stops_the_load(rig, load, person):
    rig.init().position(0, symbol="*")
    person("y\n", lambda: fill(rig))
    assert "nothing was loaded" in load("desk,AAA,1\ndesk,BBB,1").err
    assert len(rig.read("executions")) == 2


def test_a_fill_that_slips_in_after_the_check_is_kept_and_reported(rig, cli, load, monkeypatch):
    rig.init().position(0, symbol="*")
    rig.start()
    monkeypatch.setattr(reconciling, "submit_reports", lambda *given: fill(rig) or submit_reports(*given))
    ran = load("desk,AAA,1", "--yes", "--json")
    assert (ran.code, ran.json["books"][0]["outcome"]) == (1, "refused")
    assert positions(cli) == [7, 0]


def test_a_write_that_fails_halfway_leaves_no_row(rig, monkeypatch):
    def one_then_fail(publisher, topic, reports):
        send_all(publisher, topic, reports[:1])
        publisher.flush()
        raise InputError("the second is bad")

    send_all = type(rig.init().publisher).send_all
    monkeypatch.setattr(type(rig.publisher), "send_all", one_then_fail)
    with pytest.raises(InputError):
        submit_reports(rig.connection, [Execution("desk", s, "POSITION", now(), position=1.0) for s in "AB"], 0)
    assert rig.connection.end_offset("executions", 0) > 0
    assert rig.read("executions") == []


def test_names_that_the_limits_do_not_know_need_a_choice(rig, cli, load):
    rig.init()
    for rows, message in (
        ("U123,AAA,1", "line 2: account 'U123' is not in the limits"),
        ("desk,AAA,1\ndesk,ZZZ,1", "line 3: desk has no book in 'ZZZ'"),
        ("desk,AAA,1\ndesk,aaa,2", "lines 2 and 3 both give desk/AAA"),
        ("", "no rows"),
    ):
        ran = load(rows, "--yes", "--flatten-unlisted", "--wait", 0)
        assert ran.code == 2 and message in ran.err
    flags = "--account", "desk", "--broker-account", "U123", "--other-symbols", "skip", "--yes", "--wait", 0, "--json"
    ran = load("U123,AAA,1\nU123,ZZZ,2\nU9,AAA,3", *flags)
    assert (ran.code, [book["outcome"] for book in ran.json["books"]]) == (1, ["pending", "skipped", "kept"])
    assert positions(cli) == [1, None]


@pytest.mark.parametrize("source", ["executions", "proposal"])
def test_a_release_books_what_filled_and_frees_the_rest(rig, cli, source):
    rig.init(patient_limits({"inventory_source": source}, max_daily_qty=500)).position(0)
    rig.quote()
    rig.start()
    rig.decide(100, current_inventory=0.0)
    ran = cli("orders", "release", "desk-1", "--filled", 40, "--yes", *WHO)
    assert ran.rows[1:] == ["desk-1 AAA BUY 100 0 40 0 to 40", "Released desk-1."]
    assert ("current_inventory" in ran.err) == (source == "proposal")
    after = rig.decide(0)
    assert (after.position, after.working_buy_qty, after.daily_budget_left) == (40, 0, 460)
    assert rig.read("alerts")[0].message == "ann released desk-1 with 40 filled: the broker says so"
    assert "already ended, with 40 filled" in cli("orders", "release", "desk-1", "--filled", 0, "--yes", *WHO).err


def test_a_release_must_fit_the_order_and_gives_way_to_the_oms(rig, cli, person):
    rig.init().position(0)
    rig.quote()
    rig.start()
    rig.decide(100)
    (order,) = rig.wait_for("orders")
    rig.report(order, "PARTIALLY_FILLED", 30.0)
    for wrong in ["desk-1"], ["desk-2", "--filled", 0], *(["desk-1", "--filled", qty] for qty in (29, 101, "nan")):
        assert cli("orders", "release", *wrong, "--yes", *WHO).code == 2
    person("y\n", lambda: rig.report(order, "FILLED", 100.0))
    ran = cli("orders", "release", "desk-1", "--filled", 30, "--json", *WHO)
    assert (ran.code, ran.json["outcome"], positions(cli)[0]) == (1, "ended", 100)
