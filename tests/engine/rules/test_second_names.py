"""The engine itself demands a second name to lift a loss stop or loosen a limit."""

import pytest

from tests.engine.desk import alerts
from tests.engine.rules.trading import Trading

NOT_A_SECOND_NAME = [None, "", " ", "risk", "RISK", "R.i.s.k ", "rísk"]


def stopped_out(side):
    desk = Trading(100 * side, account={"equity": 10_000, "max_drawdown": 0.01})
    desk.command("REDUCE_ONLY", account="desk")
    desk.command("HALT", account="desk")
    desk.mid(100 - 2 * side)
    desk.restart()
    return desk


@pytest.mark.parametrize("approver", NOT_A_SECOND_NAME, ids=repr)
def test_a_resume_without_one_lifts_every_cause_but_the_loss(side, approver):
    desk = stopped_out(side)
    assert alerts(desk.command("RESUME", account="desk", approved_by=approver)) == ["COMMAND_REFUSED"]
    assert (desk.causes, desk.propose(side), desk.propose(-side)) == (["DRAWDOWN"], (0, "REDUCE_ONLY"), (-side,))


def test_an_approver_alone_is_one_name():
    desk = stopped_out(1)
    desk.command("RESUME", by="", account="desk", approved_by="bob")
    assert desk.causes == ["DRAWDOWN"]


def test_a_resume_with_one_lifts_the_loss_stop_and_counts_the_next_loss_from_there(side):
    desk = stopped_out(side)
    assert desk.command("RESUME", account="desk", approved_by="bob") == []
    # 1% of the 9,800 that is left is 98.
    assert (desk.causes, desk.mid(100 - 2.98 * side)) == ([], [])
    assert alerts(desk.mid(100 - 2.99 * side)) == ["DRAWDOWN"]


def test_dropping_the_limit_does_not_lift_its_stop():
    desk = stopped_out(1)
    desk.set_limits()
    desk.command("RESUME", account="desk")
    assert desk.causes == ["DRAWDOWN"]


@pytest.mark.parametrize(
    "change",
    [
        {"max_inventory": 1001},
        {"max_inventory": 10, "max_order_size": 101},
        {"clear_holdings": True},
        {"max_jump_bps": 501},
        {"jump_confirm_sec": 0},
        {"symbols": ["AAA", "BBB", "CCC"]},
        {"accounts": ["desk", "other"]},
        {"account": {"policies": ["rl", "rl3"]}},
        {"account": {"inventory_source": "proposal"}},
        {"account": {"max_rejects_per_min": 101}},
    ],
    ids=str,
)
def test_limits_that_do_more_than_tighten_need_one(change):
    desk = Trading()
    desk.restart()
    for approver in NOT_A_SECOND_NAME:
        assert alerts(desk.set_limits(approved_by=approver, **change)) == ["LIMITS_REFUSED"]
    assert desk.set_limits(**change) == []
    assert desk.simulation.engine.view.limits_version == 2


def test_tighter_limits_need_none():
    desk = Trading()
    assert desk.set_limits(approved_by=None, max_order_size=10, symbols=["AAA"]) == []
    assert desk.propose(100) == (10, "MAX_ORDER_SIZE")


@pytest.mark.parametrize("key", ["max_spread", "tick_size", "lot_size", "max_carry", "max_order_size", "multiplier"])
def test_a_limit_finer_than_nine_places_is_refused_by_name(key):
    desk = Trading()
    (alert,) = desk.set_limits(**{key: 1.0000000001})
    assert (alert.kind, key in alert.message, "nine" in alert.message) == ("LIMITS_REFUSED", True, True)
    assert desk.set_limits(**{key: 1.000000001}) == []
