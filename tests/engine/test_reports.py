"""The edges of what the OMS and operators may report, and what their alerts and stops say."""

import pytest

from stream_shield.engine.handlers.reports.checks import fault_in
from stream_shield.model.messages import Execution
from tests.engine.desk import START, Desk, alerts

SECOND = 1_000_000
DAY = 86_400


def stop_reasons(desk):
    return desk.causes


def test_a_buy_reported_on_a_sell_order_halts_and_names_the_order_and_its_book():
    desk = Desk().ready()
    desk.propose(-10)
    _cancel, alert = desk.report(1, "FILLED", 10, side="BUY")
    assert (alert.kind, alert.symbol, "report on desk-1 " in alert.message) == ("UNREADABLE_RECORD", "AAA", True)


def test_names_of_256_characters_are_booked():
    assert alerts(Desk().report("x" * 256, "FILLED", 1, symbol="y" * 256, side="BUY")) == ["EXTERNAL_FILL"]


def test_an_account_with_200_000_books_takes_reports_on_those_and_on_no_more():
    account = Desk().ledger.accounts["desk"]
    account.books = dict.fromkeys(map(str, range(200_000)), account.books["AAA"])
    known, new = (fault_in(account, Execution("desk", name, "POSITION", START, position=1.0)) for name in ("7", "A"))
    assert (known, "one too many" in new) == (None, True)


def test_a_negative_price_is_believed_in_a_symbol_that_has_no_limits():
    desk = Desk()
    for order_id in "m1", "m2":
        assert alerts(desk.report(order_id, "FILLED", 1, symbol="OIL", side="BUY", avg_price=-5.0)) == ["EXTERNAL_FILL"]


def test_an_overfill_says_by_how_much_and_is_the_reason_of_its_halt():
    desk = Desk().ready()
    desk.propose(100)
    (alert,) = desk.report(1, "FILLED", 110)
    assert ("desk-1 was for 100 and filled 110" in alert.message, stop_reasons(desk)) == (True, ["OVERFILL"])


@pytest.mark.parametrize(("pause", "reasons"), [(59.999999, ["EXECUTION_THROTTLE"]), (60, [])])
def test_the_fill_throttle_looks_back_exactly_a_minute_and_alerts_once(pause, reasons):
    desk = Desk(account={"max_fills_per_min": 2}).ready()
    desk.propose(10)
    for filled, wait in enumerate([0, 0, pause, 0], 1):
        desk.wait(wait)
        desk.report(1, "PARTIALLY_FILLED", filled)
    assert alerts(desk.out) == stop_reasons(desk) == reasons


@pytest.mark.parametrize(("pause", "expected"), [(DAY, []), (DAY + 0.000001, ["FORGOTTEN_ORDER"])])
def test_an_ended_order_is_remembered_for_exactly_a_day(pause, expected):
    desk = Desk(max_carry=1, max_mark_age_sec=1e6).ready()
    desk.propose(1)
    desk.report(1, "CANCELED")
    desk.wait(pause)
    desk.report("manual", "FILLED", 1, symbol="BBB", side="BUY")
    out = desk.report(1, "CANCELED", 1)
    assert alerts(out) == expected
    assert all("desk-1" in alert.message for alert in out)


@pytest.mark.parametrize("since", ["an order that ended unfilled", "an older statement", "a year-old fill"])
def test_a_statement_is_loaded_if_nothing_has_moved_the_position_since_its_time(since):
    desk = Desk().ready()
    desk.wait(20)
    if since == "an older statement":
        desk.position(3.0, as_of=desk.now - 10 * SECOND, by="ops")
    elif since == "a year-old fill":
        desk.report("manual", "FILLED", 1, side="BUY", age=365 * DAY)
    else:
        desk.quote()
        desk.report(desk.decide(1).order_id, "EXPIRED")
    assert alerts(desk.position(5.0, as_of=desk.now - 5 * SECOND, by="ops")) == ["POSITION_LOADED"]


def test_a_statement_as_of_the_moment_of_a_senseless_report_is_loaded():
    desk = Desk()
    desk.report(None, "FILLED", 1)
    assert alerts(desk.position(5.0, as_of=desk.now, by="ops")) == ["POSITION_LOADED"]


def test_a_loaded_position_records_who_changed_it_from_what():
    desk = Desk()
    out = desk.position(5.0, by="ops", reason="opening") + desk.position(7.0, by="ops", reason="a bust")
    assert [alert.message for alert in out] == [
        "ops set the position to 5, from unknown: opening",
        "ops set the position to 7, from 5: a bust",
    ]


@pytest.mark.parametrize("newer", ["a proposal without an inventory", "a statement"])
def test_an_inventory_older_than_the_book_s_last_news_is_passed_over(newer):
    desk = Desk(account={"inventory_source": "proposal"}).ready()
    desk.propose(0, current_inventory=3.0)
    desk.wait(0.5)
    if newer == "a statement":
        desk.position(4.0, by="ops")
    else:
        desk.propose(0)
    assert desk.decide(0, current_inventory=9.0, age=0.1).position == (4 if newer == "a statement" else 3)


def test_a_partition_answers_for_its_own_accounts_whether_or_not_they_are_listed():
    desk = Desk().ready()
    desk.ledger.owns = lambda account: account in ("desk", "unlisted")
    assert desk.propose(1, account="unlisted") == (0, "NOT_PERMITTED")
    assert alerts(desk.position(1.0, account="unlisted")) == ["UNKNOWN_ACCOUNT"]
    desk.command("HALT", account="desk")
    assert desk.propose(1) == (0, "HALTED")


def test_an_external_fill_dated_zero_is_booked():
    desk = Desk().ready()
    assert alerts(desk.step(Execution("desk", "AAA", "FILLED", 0, "manual", "BUY", 7.0))) == ["EXTERNAL_FILL"]
    assert desk.decide(0).position == 7
