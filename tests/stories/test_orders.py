"""An order is watched for as long as it lives, and an exit stays open."""

from tests.stories.desk import SECOND
from tests.stories.story import story


@story()
def test_a_tighter_cap_cancels_what_no_longer_fits(d):
    d.build(500, price=99.9)
    d.change({"max_inventory": 200})
    d.move(99.8)
    assert 0 < d.position <= 200


@story()
def test_a_policy_that_is_removed_loses_its_orders(d):
    d.propose(100, price=99.9)
    d.propose(100, price=99.9, policy="rl2")
    d.change(account={"policies": ["rl2"]})
    assert [order["policy_id"] for order in d.resting] == ["rl2"]


@story()
def test_a_dead_feed_cancels_orders_that_add_risk(d):
    d.propose(100, price=99.9)
    d.wait(30)
    assert d.resting
    d.shown["AAA"] = None
    d.wait(15)
    assert not d.resting


@story()
def test_a_cancel_with_no_answer_is_sent_again_and_told(d):
    d.propose(100, price=99.9)
    d.answers_cancels = False
    d.command("HALT")
    d.wait(30)
    assert 2 <= len(d.cancels) <= 10 and d.alerted(d.orders[0]["order_id"])


@story()
def test_an_account_never_trades_with_itself(d):
    d.propose(100, price=100.01)
    d.answers_cancels = False
    assert (d.routes(-100, price=100.01, policy="rl2"), d.routes(-100, policy="rl2")) == (0, 0)
    assert d.routes(-100, price=100.02, policy="rl2") == -100


@story()
def test_a_resting_exit_gives_way_to_a_marketable_one(d):
    d.build(100)
    d.propose(-100, price=104)
    d.command("REDUCE_ONLY", account="desk")
    for _ in range(2):
        d.propose(-100)
        d.wait(0.5)
    assert (d.position, d.resting) == (0, [])


@story(account={"equity": 100_000, "max_drawdown": 0.01})
def test_lifting_a_halt_does_not_lift_a_loss_stop(d):
    d.build(500)
    d.command("HALT", account="desk")
    d.slide(97)
    d.command("RESUME", account="desk")
    assert (d.routes(100, symbol="BBB"), d.routes(-100)) == (0, -100)


@story({"lot_size": 100}, prices={"AAA": (248, 248.02)}, is_mirrored=False)
def test_one_lot_can_always_be_closed(d):
    d.build(-100 * d.side)
    d.slide(251)
    assert d.routes(100 * d.side) == 100 * d.side


@story(account={"max_orders_per_sec": 10})
def test_a_busy_neighbour_does_not_starve_clearance(d):
    d.build(500, left=100)
    d.until(left=65)
    while d.now < d.deadlines["AAA", "e1"] + SECOND:
        d.propose(1 if len(d.orders) % 2 else -1, "BBB", policy="rl2")
        d.wait(0.02)
    assert d.position == 0


@story(prices={"AAA": (0.04, 0.05)})
def test_a_short_can_be_covered_when_there_is_no_bid(d):
    d.build(-100)
    d.move(0, 0.05)
    d.wait(2)
    assert (d.routes(-100), d.routes(100)) == (0, 100)
