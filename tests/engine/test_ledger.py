from math import nan

import pytest

from stream_shield.engine.entries import RecordsLost, Unreadable
from stream_shield.engine.handlers.reports.executions import MAX_EXTERNAL_ORDERS
from stream_shield.engine.ledger.orders.registry import Orders
from stream_shield.engine.records import AccountRecord
from stream_shield.model.messages import Execution
from tests.engine.desk import Desk, alerts, cancels

MANY = [f"a{n}" for n in range(4999)]
"""With so many accounts, each remembers only 20 ended orders."""


def seen(desk):
    decision = desk.decide(0)
    return decision.position, decision.working_buy_qty, decision.episode_budget_left, decision.daily_budget_left


def test_fills_move_quantity_from_working_to_the_position_and_a_late_one_spends_again():
    desk = Desk(max_cumulative_qty=500, max_daily_qty=900).ready()
    desk.propose(100)
    desk.report(1, "PARTIALLY_FILLED", 30)
    assert seen(desk) == (30, 70, 400, 800)
    desk.report(1, "CANCELED", 30)
    assert seen(desk) == (30, 0, 470, 870)
    assert alerts(desk.report(1, "PARTIALLY_FILLED", 100)) == []
    assert seen(desk) == (100, 0, 400, 800)


def test_an_overfill_spends_all_that_it_filled():
    desk = Desk(max_cumulative_qty=500).ready()
    desk.propose(100)
    out = desk.report(1, "PARTIALLY_FILLED", 110) + desk.report(1, "FILLED", 110)
    assert (alerts(out), cancels(out)) == (["OVERFILL"], [])
    assert seen(desk)[:3] == (110, 0, 390)


def test_an_unfilled_rest_returns_to_its_own_episode_and_day_only():
    desk = Desk(max_cumulative_qty=500, max_daily_qty=900).ready()
    desk.propose(100, left=100)
    desk.report(1, "NEW")
    desk.wait(86_400)
    desk.quote()
    desk.propose(10, episode_id="e2")
    desk.report(1, "CANCELED")
    decision = desk.decide(0, episode_id="e2")
    assert (decision.episode_budget_left, decision.daily_budget_left) == (490, 890)


@pytest.mark.parametrize(
    "fields",
    [
        {"cum_qty": nan},
        {"cum_qty": -1.0},
        {"cum_qty": 1e16},
        {"status": "FILLED", "cum_qty": 0.0},
        {"avg_price": nan},
        {"avg_price": -5.0},
        {"side": "SELL"},
        {"symbol": "BBB"},
        {"order_id": "manual"},
        {"order_id": None},
        {"order_id": "x" * 300, "side": "BUY"},
        {"status": "POSITION"},
        {"status": "POSITION", "position": nan},
        {"status": "POSITION", "symbol": "*", "position": 5.0},
    ],
)
def test_a_senseless_report_books_nothing_and_halts_the_account(fields):
    desk = Desk().ready()
    desk.propose(100)
    out = desk.report(**({"order_id": 1, "status": "CANCELED", "cum_qty": 5.0} | fields))
    assert (alerts(out), cancels(out)) == (["UNREADABLE_RECORD"], [1])
    assert desk.propose(1) == (0, "HALTED")
    desk.command("RESUME", account="desk")
    assert seen(desk)[:2] == (0, 100)


def unreadable(desk, source, key):
    return desk.apply(Unreadable(desk.now, source, "topic", 0, 7, key, b"junk", "it is truncated"))


@pytest.mark.parametrize(
    ("source", "key", "halted"),
    [
        ("executions", "desk", {"desk"}),
        ("executions", None, {"desk", "other"}),
        ("executions", "garbled", {"desk", "other"}),
        ("control", None, {None}),
        ("proposals", "desk", set()),
        ("quotes", "desk", set()),
    ],
)
def test_what_could_have_been_a_fill_or_a_halt_fails_closed(source, key, halted):
    desk = Desk(accounts=["desk", "other"])
    assert alerts(unreadable(desk, source, key)) == ["UNREADABLE_RECORD"]
    assert {stop.account for stop in desk.ledger.stops.by_key.values()} == halted


def test_a_second_cause_shows_on_the_stop_that_one_resume_would_lift():
    desk = Desk().ready()
    desk.command("HALT", account="desk", reason="a drill")
    unreadable(desk, "executions", "desk")
    unreadable(desk, "executions", "desk")
    desk.restart()
    assert desk.causes == ["a drill", "UNREADABLE_RECORD"]


def trade_and_end(desk, count):
    for _ in range(count):
        desk.report(desk.decide(1).order_id, "FILLED", 1)


@pytest.mark.slow
def test_a_fill_on_a_forgotten_order_is_neither_booked_again_nor_ignored():
    desk = Desk(accounts=["desk", *MANY], symbols=["AAA"]).ready()
    trade_and_end(desk, 21)
    assert desk.report(2, "FILLED", 1) == desk.report(1, "CANCELED") == []
    assert alerts(desk.report(1, "FILLED", 1) + desk.report(1, "FILLED", 1)) == ["FORGOTTEN_ORDER"]
    desk.position(0.0, "*")
    assert desk.propose(1) == (0, "POSITION_UNKNOWN")
    assert alerts(desk.position(5.0, as_of=desk.now - 1, by="ops")) == ["POSITION_REFUSED"]
    desk.position(21.0)
    assert seen(desk)[0] == 21


def test_ended_orders_leave_the_state_after_a_day():
    desk = Desk(max_episode_sec=1e6).ready()
    desk.report(desk.decide(1, left=1e6).order_id, "FILLED", 1)
    desk.report("manual", "FILLED", 3, side="SELL")
    desk.save()
    desk.wait(86_401)
    desk.quote()
    trade_and_end(desk, 1)
    desk.restart()
    assert [key for key in desk.stored if b"order" in key or b"external" in key] == [b'["order","desk","desk-2"]']
    assert alerts(desk.report("manual", "FILLED", 3, side="SELL", age=86_401)) == ["FORGOTTEN_ORDER"]


@pytest.mark.slow
def test_an_external_order_is_remembered_for_as_long_as_it_works_and_spends_no_budget():
    desk = Desk(accounts=["desk", *MANY], symbols=["AAA"], max_daily_qty=900).ready()
    desk.report("desk-99", "PARTIALLY_FILLED", 30, side="SELL")
    trade_and_end(desk, 25)
    assert desk.report("desk-99", "FILLED", 50) == []
    assert seen(desk) == (-25, 0, None, 875)


@pytest.mark.slow
def test_external_orders_that_never_end_are_bounded():
    desk = Desk(account={"max_fills_per_min": 1e9}).ready()
    desk.propose(0)
    for number in range(MAX_EXTERNAL_ORDERS + 1):
        out = desk.report(f"m{number}", "PARTIALLY_FILLED", 1, side="BUY")
    assert alerts(out) == ["FORGOTTEN_ORDER", "EXTERNAL_FILL"]
    assert "never reported as ended" in out[0].message
    assert len(desk.ledger.accounts["desk"].orders.external) == 1
    assert desk.propose(1) == (0, "POSITION_UNKNOWN")


def test_a_backlog_of_old_fills_is_not_a_burst():
    desk = Desk(account={"max_fills_per_min": 2}).ready()
    for number, age in enumerate([300, 250, 190, 131]):
        assert alerts(desk.report(f"m{number}", "FILLED", 1, side="BUY", age=age)) == ["EXTERNAL_FILL"]
    assert "EXECUTION_THROTTLE" in alerts(desk.report("m9", "FILLED", 1, side="BUY", age=130.5))


def test_a_first_position_and_an_equal_one_are_no_mismatch():
    desk = Desk()
    assert desk.position(70.0) == desk.position(70.0) == desk.position(0.0, "*") == []
    desk.quote()
    assert seen(desk)[0] == 70


def test_a_statement_never_erases_a_working_order_or_a_later_fill():
    desk = Desk().ready()
    desk.propose(10)
    assert alerts(desk.position(50.0, as_of=desk.now, by="ops")) == ["POSITION_REFUSED"]
    desk.wait(1)
    desk.report(1, "FILLED", 10)
    assert alerts(desk.position(50.0, as_of=desk.now - 1, by="ops")) == ["POSITION_REFUSED"]
    assert alerts(desk.position(50.0, as_of=desk.now, by="ops")) == ["POSITION_LOADED"]
    assert seen(desk)[0] == 50


def test_a_released_order_s_fill_survives_a_proposal_that_has_not_heard_of_it():
    desk = Desk(account={"inventory_source": "proposal"})
    desk.quote()
    desk.propose(100, current_inventory=0.0)
    assert alerts(desk.report(1, "CANCELED", 40, by="ops")) == ["ORDER_RELEASED"]
    assert desk.decide(0, current_inventory=0.0).position == 40


def test_reports_on_an_unlisted_account_alert_once():
    desk = Desk()
    report = Execution("stranger", "AAA", "POSITION", desk.now, position=1.0)
    assert alerts(desk.step(report) + desk.step(report)) == ["UNKNOWN_ACCOUNT"]


def test_lost_executions_make_positions_unknown():
    desk = Desk().ready(5)
    assert alerts(desk.apply(RecordsLost(desk.now, "executions", "gone"))) == ["RECORDS_LOST"]
    desk.position(0.0, "*")
    assert desk.propose(1) == (0, "POSITION_UNKNOWN")


def test_the_bytes_saved_follow_what_changed():
    desk = Desk(symbols=["AAA", *(f"S{n}" for n in range(500))], account={"max_orders_per_sec": 1000}).ready()
    for _ in range(300):
        desk.wait(0.001)
        desk.propose(1)
    desk.save()
    desk.propose(1)
    assert set(desk.save()) == {
        b'["ledger"]',
        b'["account","desk"]',
        b'["book","desk","AAA"]',
        b'["order","desk","desk-301"]',
        b'["window","desk",0,9]',
    }
    desk.wait(2)
    desk.propose(1)
    desk.save()
    assert [key for key in desk.stored if b"window" in key] == [b'["window","desk",0,9]']


def test_a_statement_from_before_any_unreadable_report_or_a_fill_dated_in_milliseconds_is_refused():
    desk = Desk().ready()
    for _ in range(2):
        desk.wait(10)
        unreadable(desk, "executions", "desk")
    desk.restart()
    assert alerts(desk.position(5.0, as_of=desk.now - 1, by="ops")) == ["POSITION_REFUSED"]
    desk.wait(10)
    desk.report("manual", "FILLED", 1, side="BUY", age=desk.now * 0.999e-6)
    assert alerts(desk.position(5.0, as_of=desk.now - 1, by="ops")) == ["POSITION_REFUSED"]


@pytest.mark.slow
def test_a_pruned_external_fill_is_not_booked_again_when_the_oms_s_clock_is_ahead():
    desk = Desk(accounts=["desk", *MANY], symbols=["AAA"]).ready()
    desk.report("manual", "FILLED", 500, side="BUY", age=-0.05)
    trade_and_end(desk, 21)
    assert alerts(desk.report("manual", "FILLED", 500, side="BUY", age=-0.05)) == ["FORGOTTEN_ORDER"]


def test_an_order_that_ends_without_a_report_before_it_leaves_the_oms_not_silent():
    desk = Desk().ready()
    desk.propose(1)
    desk.set_limits(account={"inventory_source": "proposal"})
    desk.propose(0, current_inventory=1.0, settled_order_no=1)
    desk.set_limits()
    desk.wait(6)
    desk.ready(1.0)
    assert desk.propose(1) == (1,)


def test_a_repeated_report_is_no_fill_for_the_throttle():
    desk = Desk(account={"max_fills_per_min": 1}).ready()
    desk.propose(10)
    assert desk.report(1, "NEW") + desk.report(1, "FILLED", 10) + desk.report(1, "FILLED", 10) == []


def test_an_execution_on_another_account_s_partition_alerts_and_names_the_partitioner():
    desk = Desk()
    desk.ledger.owns = lambda account: account == "desk"
    (alert,) = desk.position(1.0, account="far")
    assert (alert.kind, alert.account, "murmur2_random" in alert.message) == ("WRONG_PARTITION", "far", True)
    desk.command("HALT", account="far")
    assert desk.causes == []


def test_the_newest_order_of_an_account_with_a_hyphen_is_known_as_the_shield_s():
    orders = Orders(AccountRecord("fx-desk", order_no=7), lambda: None)
    ids = "fx-desk-7", "fx-desk-1", "fx-desk-8", "fx-desk-0", "desk-7", "fx-desk-٧", "fx-desk-"
    assert [orders.has_issued(order_id) for order_id in ids] == [True, True, False, False, False, False, False]


def test_every_order_placed_filled_cancelled_or_forgotten_in_one_transaction_is_saved():
    desk = Desk().ready()
    for _ in range(3):
        desk.propose(10)
    desk.restart()
    desk.report(1, "PARTIALLY_FILLED", 1)
    desk.report(2, "PARTIALLY_FILLED", 2)
    desk.restart()
    assert seen(desk)[:2] == (3, 27)
    desk.command("HALT")
    desk.restart()
    assert desk.command("HALT", account="desk") == []

    settled = Desk(account={"inventory_source": "proposal"}).ready()
    settled.propose(10, current_inventory=0.0)
    settled.propose(0, current_inventory=10.0, settled_order_no=1)
    assert not [key for key in settled.save() if b"order" in key]


def test_a_client_that_finds_an_order_too_old_releases_it_only_if_nobody_has_sent_it():
    desk = Desk().ready()
    desk.propose(100)
    desk.propose(30)
    desk.report(1, "NEW")
    for number in 1, 2:
        desk.report(number, "REJECTED", reason="past send_by")
    assert seen(desk)[1] == 100


def test_a_star_flattens_only_its_own_account():
    desk = Desk(accounts=["desk", "other"]).ready()
    assert desk.propose(1, account="other") == (0, "POSITION_UNKNOWN")


@pytest.mark.parametrize(("as_of", "kind"), [(-11, "POSITION_REFUSED"), (-10, "POSITION_LOADED")])
@pytest.mark.parametrize("moved_by", ["a first report", "a correction", "a fill read late"])
def test_a_statement_is_held_against_the_oms_s_date_for_the_last_move(moved_by, as_of, kind):
    desk = Desk()
    if moved_by != "a first report":
        desk.position(0.0)
    desk.wait(100)
    if moved_by == "a fill read late":
        desk.wait(10)
        desk.report("manual", "FILLED", 1, side="BUY", age=10)
    else:
        desk.position(3.0 * (moved_by == "a correction"))
        desk.wait(10)
        desk.position(3.0 * (moved_by == "a correction"))
    desk.restart()
    assert alerts(desk.position(5.0, as_of=desk.now + as_of * 10**6, by="ops")) == [kind]


@pytest.mark.parametrize("symbol", ["", "x" * 257])
def test_a_position_in_a_symbol_that_cannot_be_one_opens_no_book(symbol):
    desk = Desk()
    (alert,) = desk.position(1.0, symbol)
    assert (alert.kind, alert.account, len(desk.ledger.books())) == ("UNREADABLE_RECORD", "desk", 2)
