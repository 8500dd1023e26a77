from math import nan

import pytest
from rich.console import Console

from stream_shield.demo.views.scorecard import ParentScore, PolicyScore, Scorecard
from stream_shield.demo.views.summary import print_summary
from stream_shield.model.messages import Decision


def routed(**quotes):
    fields = "a", "X", "p", "e", 1, 1, 5.0, 5.0, False, (), (), False, True, 0.0, 0.0, 0.0, 1, 0, 1, 0, "a-1"
    return Decision(*fields, **({"bid": 10.0, "ask": 10.0, "latest_bid": 10.0, "latest_ask": 10.1} | quotes))


@pytest.mark.parametrize("quote", [{"bid": 0.0}, {"ask": 9.9}, {"latest_ask": nan}, {"latest_bid": 10.2}])
def test_an_order_on_a_bad_quote_is_a_fault(quote):
    scorecard = Scorecard("X", 100, {"p": PolicyScore(proposals=2)})
    scorecard.count("p", routed())
    scorecard.count("p", routed(**quote))
    assert scorecard.faults == ["an order left on a bad quote"]


@pytest.mark.parametrize(
    ("quote", "is_fault"),
    [({"bid": 0.0}, False), ({"latest_bid": nan}, False), ({"ask": nan}, True), ({"ask": 9.9}, True)],
)
def test_covering_a_short_needs_only_an_ask(quote, is_fault):
    scorecard = Scorecard("X", 100, {"p": PolicyScore(proposals=1)})
    scorecard.count("p", routed(position=-5.0, **quote))
    assert bool(scorecard.faults) == is_fault


def test_an_order_on_a_bad_tick_and_a_sold_holding_are_faults():
    scorecard = Scorecard("X", 100, {"p": PolicyScore(holding=50, final_position=49, proposals=1)}, max_true_bid=90)
    scorecard.count("p", routed(latest_bid=100.0, latest_ask=100.1))
    assert scorecard.faults == ["an order left on a bad tick", "part of the holding in the p policy's account was sold"]


def test_a_passed_cap_and_a_missing_decision_are_faults():
    assert Scorecard("X", 100, {"p": PolicyScore(proposals=1, peak_position=101)}).faults == [
        "the p policy's position passed the cap",
        "the p policy got 0 decisions on 1 proposals",
    ]


@pytest.mark.parametrize(("holding", "final_position"), [(0, 1), (0, -1), (50, 51)])
def test_a_position_left_uncleared_is_a_fault(holding, final_position):
    scorecard = Scorecard("X", 100, {"p": PolicyScore(holding=holding, final_position=final_position)})
    assert scorecard.faults == ["the p policy's position was left uncleared"]


def with_parent(side, *fills):
    parent = ParentScore("p1", side, qty=100, limit_price=10.1, arrival_price=10.0)
    for qty, price in fills:
        parent.count_fill(qty, price)
    return Scorecard("X", 100, {}, parent=parent)


@pytest.mark.parametrize(
    ("side", "fills", "fault"),
    [
        ("BUY", [(60, 10), (41, 10)], "was overdone"),
        ("BUY", [(99, 10)], "was left unfinished"),
        ("BUY", [(99, 10), (1, 10.11)], "had a fill beyond its limit price"),
        ("SELL", [(-99, 11), (-1, 10.09)], "had a fill beyond its limit price"),
        ("BUY", [(60, 10), (-40, 10)], "had a fill on the other side"),
    ],
)
def test_a_parent_that_is_not_filled_on_its_terms_is_a_fault(side, fills, fault):
    assert with_parent(side, *fills).faults == [f"the parent {fault}"]


@pytest.mark.parametrize(
    ("side", "fills", "line"),
    [
        ("BUY", [(75, 10), (25, 10.1)], "bought 100 of 100 at an average of 10.025, 25.0 bps worse"),
        ("SELL", [(-50, 10.1), (-50, 10.2)], "sold 100 of 100 at an average of 10.15, 150.0 bps better"),
    ],
)
def test_the_summary_ends_on_the_parents_average_price(side, fills, line, capsys):
    print_summary(Console(), with_parent(side, *fills))
    assert capsys.readouterr().out.splitlines()[-1] == f"Parent: {line} than 10 at arrival."
