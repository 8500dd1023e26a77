"""Cancel and replace."""

from tests.stories.story import OMS_ONLY, story


@story()
def test_a_policy_can_cancel_whatever_the_market(d):
    order = d.propose(100, price=99.9)["order_id"]
    d.show(0, 0)
    assert d.propose(0, cancel_order_id=order, seq=10**6)["penalty_applied"] == 0
    assert (d.cancels, d.resting) == ([order], [])


@story()
def test_a_policy_cannot_cancel_another_s_order(d):
    order = d.propose(100, price=99.9)["order_id"]
    assert d.propose(0, cancel_order_id=order, policy="rl2")["reason_codes"] and d.resting


@story({"max_inventory": 100}, sources=OMS_ONLY)
def test_an_order_at_the_cap_can_be_repriced(d):
    d.propose(100, price=99.9)
    for price in 99.91, 99.92, 99.93:
        d.propose(100, price=price, cancel_order_id=d.resting[0]["order_id"])
        d.wait(0.25)
    assert [(order["qty"], order["limit_price"]) for order in d.resting] == [(100, 99.93)]
    assert not any(decision["penalty_applied"] for decision in d.decisions)


@story({"max_inventory": 100})
def test_a_replacement_never_works_beside_the_old_order_past_a_limit(d):
    order = d.propose(100, price=99.9)["order_id"]
    d.answers_cancels = False
    d.propose(100, price=99.95, cancel_order_id=order)
    d.wait(3)
    d.move(99.8)
    assert d.position == 100 and d.cancels
