"""Parent orders."""

from tests.stories.desk import SECOND
from tests.stories.story import story

LARGE = {"max_inventory": 10_000}


@story(LARGE)
def test_a_bought_parent_stays_bought_and_is_never_overdone(d):
    d.parent("p1", 2550, lasts=300)
    for _ in range(30):
        d.propose(100, parent_id="p1")
        d.wait(1)
    d.wait(400)
    assert (d.position, d.traded, d.own_orders) == (2550, 2550, [])


@story(LARGE)
def test_a_sell_parent_leaves_the_rest_of_the_holding(d):
    d.holds(4000)
    d.parent("p1", -1000, lasts=120)
    for _ in range(15):
        d.propose(-100, parent_id="p1")
    d.wait(200)
    assert d.position == 3000


@story()
def test_a_parent_keeps_its_side_its_price_and_its_policy(d):
    d.parent("p1", 400, lasts=300, limit_price=100.10)
    assert (d.routes(-100, parent_id="p1"), d.routes(100, parent_id="p1", policy="rl2")) == (0, 0)
    assert d.routes(100, parent_id="p1") == 100
    d.move(100.2)
    d.propose(100, parent_id="p1")
    assert d.position == 100 and max(order["limit_price"] for order in d.orders) <= 100.10


@story()
def test_a_parent_s_times_are_not_the_policy_s_to_move(d):
    d.parent("p1", 400, lasts=300, start_at=d.now + 10 * SECOND)
    assert d.routes(100, parent_id="p1") == 0
    d.wait(11)
    assert (d.routes(100, parent_id="p1", left=0), d.routes(100, parent_id="p1", price=99.9)) == (100, 100)
    d.wait(280)
    assert d.routes(100, parent_id="p1") == 100
    d.wait(15)
    assert (d.routes(100, parent_id="p1", left=3600), d.position, d.resting) == (0, 200, []) and d.alerted("p1")


@story()
def test_the_shield_finishes_a_parent_that_must_complete(d):
    d.parent("p1", 450, lasts=120, must_complete=True)
    d.propose(100, parent_id="p1")
    d.wait(120)
    assert d.position == 450
    d.wait(100)
    assert d.traded == 450


@story()
def test_completion_stops_at_the_parent_s_price(d):
    d.parent("p1", 400, lasts=120, must_complete=True, limit_price=100.10)
    d.propose(100, parent_id="p1")
    d.move(100.2)
    d.wait(200)
    assert d.position == 100 and d.alerted("p1")


@story()
def test_two_parents_share_a_book_and_its_cap(d):
    d.parent("p1", 300, lasts=30)
    d.parent("p2", 300, lasts=300, policy="rl2")
    d.build(300, parent_id="p1")
    assert d.routes(100, parent_id="p2", policy="rl2", price=99.9) == 100
    d.wait(60)
    assert d.resting
    assert [d.routes(100, parent_id="p2", policy="rl2") for _ in range(2)] == [100, 0]


@story()
def test_an_episode_beside_a_parent_clears_only_itself(d):
    d.build(100, left=120, policy="rl2", episode="free")
    d.parent("p1", 300, lasts=300)
    d.build(300, parent_id="p1")
    d.wait(200)
    assert d.position == 300


@story(account={"parents_only": True})
def test_no_parent_no_order(d):
    d.propose(100)
    d.propose(100, parent_id="p1")
    d.wait(2)
    assert d.orders == []
    d.parent("p1", 100, lasts=300)
    assert d.routes(100, parent_id="p1") == 100


@story()
def test_a_parent_can_be_cut_and_cancelled_and_a_repeat_changes_nothing(d):
    d.parent("p1", 500, lasts=300)
    d.build(100, parent_id="p1")
    d.build(300, parent_id="p1", price=99.9)
    d.parent("p1", 200, lasts=300, revision=2)
    d.parent("p1", 500, lasts=300, revision=1)
    assert sum(order["qty"] for order in d.resting) <= 100
    d.parent("p1", 200, lasts=300, revision=3, cancelled=True)
    assert (d.routes(100, parent_id="p1"), d.resting, d.position) == (0, [], 100)


@story()
def test_a_parent_keeps_to_its_share_of_the_volume(d):
    d.parent("blind", 500, lasts=300, max_participation=0.1)
    assert d.routes(100, parent_id="blind") == 0
    d.extra["AAA"] = {"volume": 50_000}
    d.wait(1)
    d.parent("p1", 500, lasts=300, max_participation=0.1)
    d.wait(1)
    d.extra["AAA"] = {"volume": 51_500}
    d.wait(1)
    assert [d.routes(100, parent_id="p1") for _ in range(3)] == [100, 50, 0]
