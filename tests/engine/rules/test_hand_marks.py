"""Marks that expire, marks given by hand, and splits."""

import pytest

from stream_shield.model.messages import Execution, Quote
from tests.engine.desk import alerts, orders
from tests.engine.rules.trading import Trading

GROSS = {"max_gross_exposure": 1e6}


def mark(desk, price, **fields):
    return desk.step(Execution("desk", "AAA", "MARK", desk.now, price=float(price), by="ann", reason="x", **fields))


def split(desk, ratio, position, **fields):
    fields |= {"split_ratio": float(ratio), "position": float(position), "by": "ann", "reason": "x"}
    return desk.step(Execution("desk", "AAA", "SPLIT", desk.now, **fields))


def buys_elsewhere(desk):
    desk.mid(100, symbol="BBB")
    return desk.decide(1, symbol="BBB")


def test_a_held_book_is_unmarked_after_300_seconds_and_named(side):
    desk = Trading(50 * side, account=GROSS)
    assert desk.wait(299.999) == []
    (alert,) = desk.wait(0.000001)
    assert (alert.kind, alert.symbol, desk.book().is_unmarked) == ("UNMARKED", "AAA", True)
    assert [(check.code, check.symbol) for check in buys_elsewhere(desk).checks] == [("PORTFOLIO_UNKNOWN", "AAA")]
    assert desk.wait(1000) == []


def test_suspect_and_unusable_quotes_keep_no_mark_alive_and_a_flat_book_needs_none(side):
    desk, flat = Trading(50 * side), Trading()
    for number in range(301):
        desk.wait(1)
        desk.quote(*[(10.0, 10.02), (500.0, 500.02), (0.0, 0.0)][number % 3])
    assert (alerts(desk.out), flat.wait(301)) == (["SUSPECT_QUOTE", "UNMARKED"], [])


def test_a_mark_by_hand_books_the_loss_and_stands_until_the_day_ends(side):
    desk = Trading(50 * side, account=GROSS)
    desk.wait(3599.999)
    assert alerts(mark(desk, 100 - 20 * side)) == ["MARKED_BY_HAND"]
    desk.restart(is_cold=True)
    assert (desk.profit, desk.book().is_marked_by_hand) == (-1000, True)
    # From 11:00 to midnight.
    assert (desk.wait(13 * 3600 - 0.000001), desk.book().is_unmarked) == ([], False)
    assert alerts(desk.wait(0.000001)) == ["UNMARKED"]


def test_a_mark_by_hand_lets_the_account_trade_and_gives_way_to_the_next_believed_quote(side):
    desk = Trading(50 * side, account=GROSS)
    desk.wait(400)
    mark(desk, 100 - 20 * side)
    assert buys_elsewhere(desk).safe_qty == 1
    desk.run(1, 100 - side)
    assert (desk.propose(side), desk.profit, desk.book().is_marked_by_hand) == ((side,), -50, False)


def test_a_mark_by_hand_can_trip_the_loss_stop(side):
    desk = Trading(50 * side, account={"equity": 10_000, "max_drawdown": 0.05})
    desk.wait(10)
    assert alerts(mark(desk, 100 - 10.01 * side)) == ["MARKED_BY_HAND", "DRAWDOWN"]


@pytest.mark.parametrize(("pause", "age", "price"), [(4.999, 0, 100), (5, 0, 80), (10, 11, 100), (400, 401, 80)])
def test_a_mark_by_hand_replaces_no_quote_that_is_fresh_or_newer_and_unexpired(pause, age, price):
    desk = Trading(50)
    desk.wait(pause)
    out = mark(desk, 80, as_of=desk.now - age * 1_000_000)
    assert (alerts(out), desk.book().mark) == (["MARKED_BY_HAND" if price == 80 else "POSITION_REFUSED"], price)


@pytest.mark.parametrize("ratio", [2, 0.1], ids=["2 for 1", "1 for 10"])
@pytest.mark.parametrize(
    "order", ["split feed", "feed split", "feed report split", "report feed split", "report split feed"]
)
@pytest.mark.parametrize("takeover", [False, True], ids=["", "takeovers"])
def test_a_split_leaves_no_profit_or_loss_whichever_comes_first(side, ratio, order, takeover):
    desk = Trading(100 * side, account={"equity": 1e6, "max_drawdown": 0.5})
    steps = {
        "split": lambda: split(desk, ratio, 100 * ratio * side),
        "feed": lambda: desk.jump(100 / ratio),
        "report": lambda: desk.position(100.0 * ratio * side),
    }
    for step in order.split():
        desk.wait(1)
        steps[step]()
        if takeover:
            desk.restart(is_cold=True)
    desk.mid(100 / ratio)
    assert (desk.propose(side), desk.book().position, desk.profit) == ((side,), 100 * ratio * side, 0)
    assert desk.simulation.engine.view.accounts()["desk"].valuation().fall == 0


def test_a_real_gap_of_long_ago_is_not_taken_for_the_split(side):
    desk = Trading(100 * side)
    desk.jump(50)
    desk.wait(8 * 86_400)
    desk.mid(50)
    split(desk, 2, 200 * side)
    assert (desk.book().mark, desk.profit) == (25, -5000 * side)


def test_old_prices_after_a_split_is_booked_neither_mark_nor_trade(side):
    desk = Trading(100 * side)
    split(desk, 2, 200 * side)
    desk.run(5)
    assert (desk.propose(side), desk.book().mark, desk.profit) == ((0, "SUSPECT_QUOTE"), 50, 0)


@pytest.mark.parametrize("is_restated_first", [False, True])
def test_a_real_move_between_the_feed_s_split_and_its_booking_counts_on_the_new_quantity(side, is_restated_first):
    desk = Trading(100 * side)
    if is_restated_first:
        desk.position(200.0 * side)
    desk.jump(50)
    desk.run(1, 51)
    split(desk, 2, 200 * side)
    assert desk.profit == 200 * side


@pytest.mark.parametrize("feed_first", [False, True])
def test_a_split_scales_the_episode_s_part_and_its_anchor(side, feed_first):
    desk = Trading(300 * side).build(50 * side)
    if feed_first:
        desk.jump(50)
    split(desk, 2, 700 * side)
    desk.jump(50)
    desk.propose(0, left=100)
    assert desk.run(100, 50) == [(93, -100 * side)]


def test_a_split_that_the_feed_showed_while_the_book_was_flat_is_not_applied_twice(side):
    desk = Trading()
    desk.jump(50)
    desk.run(2, 50)
    desk.position(100.0 * side)
    desk.wait(1)
    split(desk, 2, 200 * side)
    desk.mid(50)
    assert (desk.propose(side), desk.profit) == ((side,), 0)


def test_a_split_is_refused_while_orders_work_and_when_it_is_repeated(side):
    desk = Trading(100 * side)
    desk.rest(side, 100 - side)
    assert alerts(split(desk, 2, 200 * side)) == ["POSITION_REFUSED"]
    desk.report(1, "CANCELED")
    as_of = desk.now
    assert alerts(split(desk, 2, 200 * side, as_of=as_of) + desk.wait(1) + split(desk, 2, 200 * side, as_of=as_of)) == [
        "SPLIT_BOOKED",
        "POSITION_REFUSED",
    ]
    assert (desk.book().position, desk.book().mark, len(orders(desk.out))) == (200 * side, 50, 1)


def test_profit_is_kept_without_portfolio_limits_and_loosens_none_that_come_later(side):
    desk = Trading(50 * side, max_order_size=1000)
    desk.mid(100 + 4 * side)
    desk.position(0.0)
    assert desk.profit == 200
    desk.set_limits(max_order_size=1000, account={"equity": 10_000, "max_leverage": 1})
    desk.mid(100)
    assert desk.propose(1000 * side) == (100 * side, "LEVERAGE")


@pytest.mark.parametrize(("hedge_price", "expected"), [(120, []), (140, ["DRAWDOWN"])])
def test_a_statement_s_marks_are_judged_together(side, hedge_price, expected):
    desk = Trading(100 * side, account={"equity": 10_000, "max_drawdown": 0.1})
    desk.mid(100, symbol="BBB")
    desk.position(-100.0 * side, "BBB")
    desk.wait(10)
    out = []
    for symbol, price in ("AAA", 120), ("BBB", hedge_price):
        fields = {"price": 100.0 + side * (price - 100), "by": "ann", "reason": "x", "statement_rows": 2}
        out += desk.step(Execution("desk", symbol, "MARK", desk.now, **fields))
        desk.restart()
    assert alerts(out) == ["POSITION_LOADED", *expected]


@pytest.mark.parametrize("is_tick_read_first", [False, True])
def test_after_a_cold_start_the_first_quote_is_judged_against_a_mark_by_hand(side, is_tick_read_first):
    desk = Trading(100 * side, account={"max_daily_loss": 100})
    desk.wait(10)
    mark(desk, 100)
    desk.wait(1)
    desk.restart(is_cold=True)
    if is_tick_read_first:
        desk.simulation.engine.market.tapes["AAA"].watches.clear()
        desk.simulation.engine.market.follow(None, desk.simulation.engine.view.symbols())
        desk.simulation.engine.market.add([Quote("AAA", 9, 99.99 - 50 * side, 100.01 - 50 * side, desk.now)], desk.now)
        desk.restart()
    desk.mid(100 - 50 * side, seq=10)
    assert (desk.propose(side), desk.profit) == ((0, "SUSPECT_QUOTE"), 0)
    desk.mid(100)
    assert desk.propose(side) == (side,)


def test_a_split_that_the_feed_showed_yesterday_is_no_profit_or_loss_today(side):
    desk = Trading(100 * side, account={"max_daily_loss": 100, "day_starts_at": "10:01"})
    desk.jump(50)
    desk.run(60, 50)
    assert alerts(split(desk, 2, 200 * side)) == ["SPLIT_BOOKED"]
    assert alerts(desk.mid(50 - side)) == ["DAILY_LOSS"]
