"""Which quotes are believed, and what the reference is worth across a takeover."""

from math import inf, nan

import pytest

from stream_shield.engine.entries import Marked
from tests.engine.desk import alerts, cancels
from tests.engine.rules.trading import Trading


def one_sided(side, touch, missing=0.0):
    """The bid and ask of a quote on which a position of this side can exit."""
    return (touch, missing) if side > 0 else (missing, touch)


def reference(desk):
    desk.propose(0)
    return desk.book().mark


@pytest.mark.parametrize(
    ("limits", "near_side", "is_suspect"),
    [
        ({}, 5, False),
        ({}, 5.000000001, True),
        ({"max_spread": 8}, 8, False),
        ({"max_spread": 8}, 8.000000001, True),
        ({"max_jump_bps": 200}, 2.01, True),
        ({"max_jump_bps": inf}, 90, False),
    ],
    ids=str,
)
def test_a_quote_is_suspect_when_all_of_it_is_past_both_the_jump_and_the_spread(side, limits, near_side, is_suspect):
    desk = Trading(**limits)
    mid = round(100 + side * (near_side + 0.5), 9)
    assert alerts(desk.mid(mid, 0.5)) == ["SUSPECT_QUOTE"] * is_suspect
    assert desk.propose(0) == ((0, "SUSPECT_QUOTE") if is_suspect else (0,))
    assert desk.book().mark == (100 if is_suspect else mid)


def test_a_proposal_that_cites_a_suspect_quote_or_meets_one_is_vetoed_without_blame(side):
    desk = Trading()
    desk.mid(100 + 20 * side)
    meets = desk.decide(side, quote_seq=1)
    desk.mid(100)
    for decision in meets, desk.decide(side, quote_seq=2):
        assert (decision.reason_codes, decision.penalty_applied) == (("SUSPECT_QUOTE",), 0)
        assert decision.is_data_integrity_failure
    assert desk.propose(side, quote_seq=1) == (side,)


@pytest.mark.parametrize(
    ("quotes", "is_believed"),
    [
        ([(0, 20), (0.5, 20), (0.5, 20)], True),
        ([(0, 20), (0.5, 20), (0.499999, 20)], False),
        ([(0, 20), (3, 20)], False),
        ([(0, 20), (0.5, 20), (0.1, 0), (0.5, 20)], False),
        ([(0, 20), (0.5, 40), (0.5, 20)], False),
    ],
    ids=["three in a second", "too quick", "only two", "interrupted", "two levels"],
)
def test_a_new_level_is_believed_once_three_quotes_in_a_row_have_held_it_for_a_second(side, quotes, is_believed):
    desk = Trading()
    for pause, move in quotes:
        desk.wait(pause)
        desk.mid(100 + move * side)
    assert alerts(desk.out) == ["SUSPECT_QUOTE", "PRICE_JUMP"][: 1 + is_believed]
    assert reference(desk) == 100 + 20 * side * is_believed


def test_a_wide_quote_pulls_the_reference_no_further_than_its_near_side(side):
    desk = Trading()
    desk.mid(100 + 9 * side, 10)
    assert reference(desk) == 100
    desk.mid(100 + 13 * side, 10)
    assert reference(desk) == 100 + 3 * side


def test_books_of_one_symbol_judge_its_quotes_each_by_its_own_limits():
    desk = Trading(accounts=["desk", "other"])
    text = desk.simulation.engine.view.limits.text + "max_jump_bps = 200\n"
    assert desk.command("SET_LIMITS", limits=text) == []
    desk.position(0.0, "*", "other")
    desk.mid(100, symbol="BBB")
    desk.mid(103, symbol="BBB")
    assert [desk.propose(1, symbol="BBB", account=name) for name in ("desk", "other")] == [(1,), (0, "SUSPECT_QUOTE")]


@pytest.mark.parametrize("held", [0, 50])
def test_a_bad_tick_is_suspect_though_it_is_the_first_quote_after_a_takeover(side, held):
    desk = Trading(held * side)
    desk.restart(is_cold=True)
    assert alerts(desk.mid(100 + 50 * side)) == ["SUSPECT_QUOTE"]
    assert (desk.propose(side), desk.profit) == ((0, "SUSPECT_QUOTE"), 0)
    desk.mid(100)
    assert desk.propose(side) == (side,)


def test_so_is_one_that_the_new_owner_read_before_it_restored_the_book(side):
    desk, standby = Trading(50 * side), Trading()
    standby.simulation.engine.market.tapes.clear()
    standby.simulation.engine.market.follow(standby.simulation.engine.view.limits, [])
    standby.mid(100 + 50 * side, seq=2)
    desk.simulation.engine.market = desk.simulation.engine.join.market = standby.simulation.engine.market
    desk.restart()
    assert (desk.propose(side, quote_seq=2), desk.book().mark) == ((0, "SUSPECT_QUOTE"), 100)


def test_the_reference_that_a_takeover_finds_has_followed_the_market(side):
    desk = Trading()
    for step in range(1, 21):
        desk.run(1, 100 + step * side)
    desk.restart(is_cold=True)
    assert desk.mid(100 + 20 * side) == []
    assert desk.propose(side) == (side,)


def test_a_gap_during_a_takeover_is_booked_once_it_is_believed(side):
    desk = Trading(50 * side)
    desk.restart(is_cold=True)
    desk.jump(100 - 20 * side)
    assert (reference(desk), desk.profit) == (100 - 20 * side, -1000)


@pytest.mark.parametrize("missing", [0.0, nan, inf])
def test_an_exit_needs_only_its_own_side_of_the_quote(side, missing):
    desk = Trading().build(60 * side)
    desk.quote(*one_sided(-side, 100.0, missing))
    assert desk.propose(-10 * side) == (0, "DATA_INTEGRITY")
    desk.quote(*one_sided(side, 100.0, missing))
    assert desk.propose(10 * side) == (0, "DATA_INTEGRITY")
    decision = desk.decide(-100 * side)
    assert (decision.safe_qty, decision.reason_codes, decision.penalty_applied) == (-60 * side, ("ONE_SIDED_QUOTE",), 0)


def test_the_shield_clears_on_a_one_sided_quote(side):
    desk = Trading().build(60 * side)
    desk.propose(0, left=100)
    desk.now += 93_000_000
    decision, order = desk.quote(*one_sided(side, 100.0))
    assert (decision.safe_qty, order.limit_price) == (-60 * side, 100 - 0.5 * side)


def test_a_lone_stub_quote_is_no_price_to_exit_at(side):
    desk = Trading().build(60 * side)
    desk.quote(*one_sided(side, 100.0 - 99 * side))
    assert (desk.propose(-60 * side), desk.profit) == ((0, "PRICE_BAND"), 0)


@pytest.mark.parametrize(("pause", "expected"), [(30, ["FEED_RESETS"]), (30.000001, [])])
def test_numbers_that_start_again_three_times_in_a_minute_alert(pause, expected):
    desk = Trading()
    for _ in range(3):
        desk.mid(100, seq=1000)
        desk.wait(pause)
        desk.mid(100, seq=1)
    assert alerts(desk.out) == expected


def test_two_publishers_alert_once_and_a_reset_keeps_the_reference():
    desk = Trading()
    for number in range(500):
        desk.wait(0.5)
        desk.mid(100, seq=number + 10_000 * (number % 2))
    desk.wait(0.5)
    desk.mid(50, seq=1)
    assert alerts(desk.out) == ["FEED_RESETS", "SUSPECT_QUOTE"]


def test_quotes_dated_ahead_do_not_confirm_a_jump_before_the_time_has_passed(side):
    desk = Trading()
    for ahead in 0, 2, 4:
        desk.mid(100 + 20 * side, age=-ahead)
    assert reference(desk) == 100


@pytest.mark.parametrize("account", [{}, {"equity": 1e6, "max_leverage": 1, "max_drawdown": 0.1}], ids=str)
def test_a_held_book_at_a_thousand_quotes_a_second_journals_only_a_few_marks(side, account):
    desk, marks = Trading(account=account).build(100 * side), 0
    desk.rest(10 * side, 100 - side)
    for number in range(6000):
        desk.now += 1000
        desk.mid(100 + (number % 7 - 3) / 100)
        marks += sum(isinstance(entry, Marked) for entry in desk.simulation.engine.journal)
    # One at each of three new peaks of profit, and one when the resting order's five seconds are up.
    assert 1 <= marks <= 4
    assert cancels(desk.out) == []
