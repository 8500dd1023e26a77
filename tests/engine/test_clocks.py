import datetime as dt
from zoneinfo import ZoneInfo

import pytest

from stream_shield.engine.ledger.rate_window import RateWindow
from stream_shield.engine.records import AccountRecord
from stream_shield.limits.resolved import AccountLimits
from tests.engine.desk import Desk, alerts, orders

DAY = 86_400


def new_york(*parts):
    return int(dt.datetime(*parts, tzinfo=ZoneInfo("America/New_York")).timestamp()) * 1_000_000


def spent(**more):
    desk = Desk(max_daily_qty=10, max_episode_sec=1e9, **more).ready()
    desk.propose(10, left=1e9)
    desk.report(1, "FILLED", 10)
    return desk


def left_after(desk, seconds):
    desk.wait(seconds)
    desk.restart()
    desk.quote()
    return desk.decide(0, left=1e9).daily_budget_left


def test_a_step_back_into_yesterday_and_forward_again_renews_no_budget():
    desk = spent()
    assert [left_after(desk, seconds) for seconds in (-DAY, DAY, 14 * 3600 - 1, 1)] == [0, 0, 0, 10]


def test_a_shield_whose_clock_alone_jumps_a_day_renews_no_budget():
    desk = spent()
    desk.wait(DAY)
    assert desk.propose(10, age=DAY) == (0, "STALE_PROPOSAL")
    assert left_after(desk, -DAY) == 0


def test_the_day_does_not_turn_on_a_clock_that_is_only_a_little_ahead():
    desk = spent()
    desk.wait(14 * 3600 + 0.2)
    desk.quote(age=0.5)
    assert desk.propose(10, left=1e9, age=0.5) == (0, "DAILY_BUDGET")


def test_a_step_back_does_not_reopen_an_expired_deadline():
    desk = Desk().ready()
    desk.propose(0, left=100)
    desk.wait(100)
    desk.wait(-90)
    desk.restart()
    desk.quote()
    assert desk.propose(10) == (0, "HORIZON_EXPIRED")


def test_after_a_step_back_orders_are_priced_on_the_new_quotes():
    desk = Desk().ready()
    desk.wait(-3600)
    desk.quote(98.0, 98.02)
    assert [order.limit_price for order in orders(desk.offer(1))] == [98.51]


def test_a_step_back_keeps_the_rate_window_for_one_second_and_no_longer():
    desk = Desk(account={"max_orders_per_sec": 1}).ready()
    desk.propose(1)
    desk.save()
    desk.wait(-3600)
    desk.quote()
    assert desk.propose(1) == (0, "MESSAGE_RATE")
    desk.restart()
    desk.wait(1)
    assert desk.propose(1) == (1,)


@pytest.mark.parametrize(("start", "hours"), [((2026, 3, 7, 17), 23), ((2026, 10, 31, 17), 25)])
def test_a_daylight_saving_day_has_one_budget(start, hours):
    desk = spent(now=new_york(*start), account={"timezone": "America/New_York", "day_starts_at": "17:00"})
    assert [left_after(desk, seconds) for seconds in (hours * 3600 - 1, 1)] == [0, 10]


def test_a_start_of_day_that_comes_twice_or_never_counts_once():
    twice = AccountLimits({"timezone": "America/New_York", "day_starts_at": "01:30"})
    assert twice.day_ends_after(new_york(2026, 11, 1, 1, 30)) == new_york(2026, 11, 2, 1, 30)
    never = AccountLimits({"timezone": "America/New_York", "day_starts_at": "02:30"})
    assert never.day_ends_after(new_york(2026, 3, 7, 2, 30)) == new_york(2026, 3, 8, 3, 30)


@pytest.mark.parametrize(("later", "left"), [(3600, 4), (DAY - 0.500001, 4), (DAY - 0.5, 10), (DAY, 10)])
def test_what_is_spent_while_the_clocks_disagree_about_the_day_counts_in_both(later, left):
    desk = Desk(max_daily_qty=10, max_episode_sec=1e9).ready()
    desk.propose(0, left=1e9)
    desk.wait(14 * 3600 + 0.5)
    desk.quote()
    desk.propose(2, left=1e9, age=0.6)
    desk.propose(4, left=1e9, age=0.6)
    assert left_after(desk, later) == left


@pytest.mark.parametrize("behind", ["shield", "policy", "feed"])
def test_the_day_waits_for_the_slowest_of_three_clocks(behind):
    desk = spent()
    lag = {"shield": (-0.4, -0.4), "policy": (0.4, 0), "feed": (0, 0.4)}[behind]
    desk.wait(14 * 3600 + (-0.2 if behind == "shield" else 0.2))
    desk.quote(age=lag[1])
    assert desk.propose(10, left=1e9, age=lag[0]) == (0, "DAILY_BUDGET")


def test_a_step_back_keeps_every_order_of_the_rate_window():
    desk = Desk(account={"max_orders_per_sec": 3}).ready()
    for _ in range(3):
        desk.wait(0.1)
        desk.propose(1)
    desk.wait(-0.25)
    assert desk.propose(1) == (0, "MESSAGE_RATE")


def test_an_order_at_the_stroke_of_the_new_day_from_a_policy_that_is_behind_counts_in_both():
    desk = Desk(max_daily_qty=10, max_episode_sec=1e9).ready()
    desk.propose(0, left=1e9)
    desk.wait(14 * 3600)
    desk.quote()
    desk.propose(4, left=1e9, age=0.5)
    assert left_after(desk, 1) == 6


def test_a_book_s_first_day_is_the_shield_s_though_the_policy_and_the_feed_are_in_the_next():
    desk = Desk(max_daily_qty=10)
    desk.wait(14 * 3600 - 0.2)
    desk.position(0.0)
    desk.quote(age=-0.4)
    assert desk.propose(10, age=-0.4) == (10,)
    assert left_after(desk, 1) == 10


def test_steps_back_over_an_empty_window_do_not_hold_a_later_event_in_it():
    window = RateWindow(0, 10, AccountRecord("desk"), lambda: None)
    window.add(100)
    for now in 110, 50, 20:
        window.advance(now)
        assert window.count(now) == 0
    window.add(20)
    assert [window.count(now) for now in (29, 30)] == [1, 0]


def test_a_simulation_may_start_its_clock_at_zero():
    desk = Desk(now=0, max_daily_qty=10, account={"inventory_source": "proposal", "max_gross_exposure": 1e6})
    assert alerts(desk.position(0.0, "BBB", as_of=0, by="ops")) == ["POSITION_LOADED"]
    desk.quote()
    assert desk.propose(4, current_inventory=0.0) == (4,)
    assert left_after(desk, 1) == 6
    assert alerts(Desk(now=1).report("manual", "FILLED", 1, side="BUY")) == ["EXTERNAL_FILL"]


def test_just_after_the_day_turns_the_view_shows_the_overtime_that_a_decision_would_count():
    desk = Desk(max_daily_qty=150, account={"day_starts_at": "10:01"}).ready()
    desk.propose(30)
    desk.report(1, "FILLED", 30)
    desk.wait(59.9)
    desk.quote()
    desk.wait(0.2)
    # The shield's clock has passed 10:01 and the quote's has not, so this counts in both days.
    desk.propose(100)
    desk.quote()
    assert desk.book().figures(desk.now).spent_today == 100 * 10**9
    assert desk.propose(100) == (50, "DAILY_BUDGET")
