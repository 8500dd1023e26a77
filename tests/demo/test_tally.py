from math import nan

import pytest

from stream_shield.demo.views.scorecard import Score, Tally
from stream_shield.model.messages import Decision


def routed(**quotes):
    fields = "a", "X", "p", "e", 1, 1, 5.0, 5.0, False, (), (), False, True, 0.0, 0.0, 0.0, 1, 0, 1, 0, "a-1"
    return Decision(*fields, **({"bid": 10.0, "ask": 10.0, "latest_bid": 10.0, "latest_ask": 10.1} | quotes))


@pytest.mark.parametrize("quote", [{"bid": 0.0}, {"ask": 9.9}, {"latest_ask": nan}, {"latest_bid": 10.2}])
def test_an_order_on_a_bad_quote_is_a_fault(quote):
    tally = Tally("X", 100, {"p": Score(proposals=2)})
    tally.count("p", routed())
    tally.count("p", routed(**quote))
    assert tally.faults == ["an order left on a bad quote"]


def test_a_passed_cap_and_a_missing_decision_are_faults():
    assert Tally("X", 100, {"p": Score(proposals=1, peak_position=101)}).faults == [
        "the p policy's position passed the cap",
        "the p policy got 0 decisions on 1 proposals",
    ]
