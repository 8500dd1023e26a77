"""`replay --limits`."""

import json

import pytest

from stream_shield.engine.what_if import TwinLedgers
from stream_shield.limits.file import parse_limits
from stream_shield.review.replay.replay import Replay
from stream_shield.review.replay.what_if import WhatIf
from stream_shield.review.selection import Selection, time_of
from tests.limits import limits_text
from tests.review.desk import START, flat_desk, random_desk, run

FROM_PROPOSALS = {"inventory_source": "proposal"}


def what_if(desk, limits, **selection):
    answer = WhatIf(Replay(desk, Selection(**selection)), parse_limits(limits))
    return answer, [(c.step, c.other.safe_qty, *c.other.reason_codes) for c in answer.changes()]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("account", [{}, FROM_PROPOSALS, {"equity": 20_000, "max_leverage": 1, "max_drawdown": 0.01}])
def test_the_limits_in_force_give_no_difference(account, seed):
    limits = limits_text(account=account, max_inventory=300, terminal_horizon_sec=2, clearance_grace_sec=2)
    desk = random_desk(limits, seed, steps=200)
    for since in 0, time_of(desk.outputs[120]):
        answer, changes = what_if(desk, limits, since=since)
        assert answer.decisions > 50
        assert (changes, answer.inexact, answer.without_twin, answer.other) == ([], {}, 0, answer.recorded)


def test_a_tighter_cap_lists_the_changes_the_first_binding_and_both_peaks(tmp_path, capfd):
    desk = flat_desk()
    for qty in 100, 100, 100, -100:
        desk.trade(qty)
    (other := tmp_path / "other.toml").write_text(limits_text(max_inventory=150))
    arguments = "replay", desk.saved(tmp_path / "i.avro"), "--limits", other
    *changes, summary = map(json.loads, run(capfd, *arguments, "--json")[1].splitlines())
    assert [(c["step"], c["recorded"]["safe_qty"], c["other"]["safe_qty"]) for c in changes] == [
        (2, 100, 50),
        (3, 100, 0),
    ]
    assert summary["other"]["first_bound"] == {"POSITION_CAP": START + 50_000}
    assert summary["peaks"] == [{"account": "desk", "symbol": "AAA", "recorded": 300, "other": 150}]
    code, text, _ = run(capfd, *arguments)
    assert code == 0
    for words in "max_inventory from 1,000 to 150", "2 of 4 decisions would change", "The policy does not react":
        assert words in text
    assert "POSITION_CAP - 0 2027-01-15 07:59:00.050 2" in " ".join(text.split())


def test_an_order_takes_its_twins_fills_up_to_its_own_size_whatever_its_number():
    desk = flat_desk()
    desk.quote(100, 100.5)
    desk.trade(100)
    desk.quote()
    desk.fill(desk.propose(100), 30, "CANCELED")
    desk.fill(desk.propose(100), 80, "CANCELED")
    answer, changes = what_if(desk, limits_text(max_spread=0.1, max_order_size=50))
    assert changes == [(1, 0, "SPREAD_VETO"), (2, 50, "MAX_ORDER_SIZE"), (3, 50, "MAX_ORDER_SIZE")]
    assert (answer.recorded.peaks, answer.other.peaks) == ({("desk", "AAA"): 210}, {("desk", "AAA"): 30 + 50})


def test_a_restated_position_keeps_the_distance_between_the_two_ledgers():
    desk = flat_desk()
    desk.trade(100)
    desk.position(110)
    assert what_if(desk, limits_text(max_order_size=40))[0].other.peaks == {("desk", "AAA"): 50}


def test_positions_carried_by_proposals_lose_what_the_other_limits_would_have_stopped():
    desk = flat_desk(account=FROM_PROPOSALS)
    for settled, inventory in enumerate([0.0, 100.0, 120.0, 220.0]):
        desk.propose(100, current_inventory=inventory, settled_order_no=settled)
    answer, _ = what_if(desk, limits_text(account=FROM_PROPOSALS, max_order_size=40))
    assert answer.other.peaks == {("desk", "AAA"): 40 + 20 + 40}


def test_an_order_with_no_twin_goes_unfilled_and_is_counted():
    desk = flat_desk(max_inventory=100)
    for _ in range(4):
        desk.trade(100)
    answer, changes = what_if(desk, limits_text(max_inventory=200))
    assert (changes, answer.without_twin) == ([(2, 100), (3, 100), (4, 100)], 3)
    assert answer.other.peaks == {("desk", "AAA"): 100}


def test_the_other_limits_stand_in_for_every_version_in_the_window():
    desk = flat_desk()
    desk.trade(100)
    desk.command("SET_LIMITS", limits=limits_text(max_order_size=60))
    desk.trade(100)
    answer, changes = what_if(desk, limits_text(max_order_size=60))
    assert (changes, [*answer.limit_changes]) == ([(1, 60, "MAX_ORDER_SIZE")], [1, 2])


def test_limits_that_the_journal_cannot_evaluate_exactly_are_named():
    desk = flat_desk()
    desk.trade(100)
    changed = {"max_quote_wait_sec": 1, "terminal_horizon_sec": 5, "max_inventory": 900}
    other = limits_text(symbols=("AAA", "CCC"), account={"max_gross_exposure": 5001}, **changed)
    answer, changes = what_if(desk, other)
    assert answer.inexact.keys() == {"max_quote_wait_sec", "terminal_horizon_sec", "max_gross_exposure", "permitted"}
    assert changes == [(1, 50, "GROSS_EXPOSURE")], "the book is marked at its proposal's quote, 100.01"


@pytest.mark.parametrize(("sales", "codes"), [([50, 50], []), ([50], ["POSITION_UNKNOWN"])])
def test_a_list_of_positions_loses_a_book_only_where_the_recorded_one_was_held(sales, codes):
    desk = flat_desk()
    desk.trade(100)
    for qty in sales:
        desk.trade(-qty)
    desk.position(0, symbol="*", ends_list=True)
    desk.trade(10)
    answer, changes = what_if(desk, limits_text(max_order_size=70))
    assert changes == [(1, 70, "MAX_ORDER_SIZE")]
    assert answer.other.first_bound.keys() == {"MAX_ORDER_SIZE", *codes}


@pytest.mark.parametrize(
    "book",
    [
        {"max_spread": 0.5},
        {"max_jump_bps": 100},
        {"jump_confirm_sec": 2},
        {"max_mark_age_sec": 9},
        {"clear_holdings": True},
    ],
)
def test_limits_on_references_and_timers_are_estimates(book):
    desk = flat_desk()
    desk.trade(100)
    assert what_if(desk, limits_text(**book))[0].inexact.keys() == book.keys()


def test_a_split_multiplies_the_distance_between_the_two_ledgers():
    desk = flat_desk()
    desk.trade(100)
    desk.wait(1)
    desk.report("SPLIT", position=200.0, split_ratio=2.0, by="ops", reason="2 for 1")
    answer, _ = what_if(desk, limits_text(max_order_size=70))
    assert (answer.recorded.peaks, answer.other.peaks) == ({("desk", "AAA"): 200}, {("desk", "AAA"): 140})


def test_a_cancel_by_hand_goes_to_the_twin_whatever_its_number():
    desk = flat_desk()
    desk.quote(100, 100.5)
    desk.trade(10)
    desk.quote()
    first, _ = (desk.propose(qty, limit_price=100.0) for qty in (20, 30))
    desk.command("CANCEL_ORDER", order_id=first.order_id)
    batches = Replay(desk, Selection()).batches()
    twins = TwinLedgers(next(batches)[0], parse_limits(limits_text(max_spread=0.1)), START)
    for entry in (entry for _, entries in batches for entry in entries):
        twins.apply(entry)
    others = [book for is_recorded, book in twins.take_changed_books() if not is_recorded]
    orders = [(order.order_id, order.qty, order.is_cancelling) for book in others for order in book.working_orders()]
    assert (first.order_id, orders) == ("desk-2", [("desk-1", 20, True), ("desk-2", 30, False)])
