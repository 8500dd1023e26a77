"""The shield trades only what an episode built, and no sooner than it must."""

from tests.stories.story import OMS_ONLY, story

LARGE = {"max_inventory": 10_000}


@story(LARGE, sources=OMS_ONLY)
def test_a_vetoed_proposal_sells_no_holding(d):
    d.holds(5000)
    d.propose(10, left=0, seq=10**6)
    d.wait(130)
    assert d.position == 5000
    assert d.routes(10, episode="e2") == 10


@story(LARGE, sources=OMS_ONLY)
def test_clearance_undoes_only_what_the_episode_built(d):
    d.holds(5000)
    d.build(200, left=120)
    d.wait(190)
    assert (d.position, min(d.path)) == (5000, 5000)


@story(LARGE, sources=OMS_ONLY)
def test_what_was_sold_of_a_holding_is_not_bought_back(d):
    d.holds(5000)
    d.build(-100, left=120)
    d.wait(190)
    assert d.position == 4900


@story(sources=OMS_ONLY)
def test_a_trade_by_hand_is_left_alone(d):
    d.build(100, left=120)
    d.trade_by_hand(400)
    d.wait(190)
    assert d.position == 400


@story(sources=OMS_ONLY)
def test_closing_by_hand_leaves_less_to_clear(d):
    d.build(500, left=120)
    d.trade_by_hand(-200)
    d.wait(190)
    assert (d.position, min(d.path)) == (0, 0)


@story(LARGE, sources=OMS_ONLY)
def test_a_deadline_of_zero_lifts_no_limit_on_a_holding(d):
    d.holds(9000)
    d.move(96, 104)
    for _ in range(90):
        d.propose(-100, left=0)
    assert d.position == 9000
    d.move(100)
    assert d.routes(-100, episode="e2") == -100


@story({"clear_holdings": True})
def test_risk_can_ask_for_a_holding_to_be_cleared(d):
    d.holds(500)
    d.propose(0, left=120)
    d.until(left=0)
    assert d.position == 0


@story({"clear_holdings": True})
def test_clearance_never_runs_without_a_band(d):
    d.holds(500)
    d.move(99.9, 100.1)
    d.propose(0, left=200)
    d.slide(50)
    d.until(left=-70)
    assert all(order["limit_price"] >= 94 for order in d.orders) and d.alerted()
    d.slide(100)
    d.propose(0, episode="e2", left=30)
    d.wait(30)
    assert d.position == 0


@story()
def test_nothing_opens_inside_the_horizon(d):
    d.build(100, left=100)
    d.until(left=55)
    for _ in range(50):
        d.propose(100)
        d.wait(1)
    assert (d.position, d.traded) == (0, 200)


@story()
def test_a_slow_policy_that_is_on_schedule_is_left_alone(d):
    d.build(500, left=120)
    for left in 50, 40, 30, 20, 10:
        d.until(left)
        assert d.routes(-100) == -100
    d.until(left=-5)
    assert (d.position, d.traded, d.own_orders) == (0, 1000, [])


@story(sources=OMS_ONLY)
def test_a_silent_policy_is_flat_by_its_deadline_on_half_fills(d):
    d.build(500, left=120)
    d.depth = 50
    d.until(left=0)
    assert d.position == 0


@story()
def test_a_passing_gap_is_not_crossed_with_time_to_spare(d):
    d.build(500, left=120)
    d.until(left=61)
    d.move(95.1, 104.9)
    for _ in range(8):
        d.wait(1)
        d.propose(0)
    d.move(100)
    d.until(left=0)
    assert d.position == 0 and d.cash > -50


@story()
def test_a_gap_that_stays_is_crossed_in_time_and_told(d):
    d.build(500, left=120)
    d.move(99, 101)
    d.until(left=0)
    assert d.position == 0 and d.alerted()


@story()
def test_a_policy_cannot_hurry_the_shield_into_a_gap(d):
    d.build(500)
    d.move(96, 104)
    for _ in range(10):
        d.propose(-100, left=0)
        d.wait(0.5)
    d.move(100)
    d.wait(20)
    assert d.position == 0 and d.cash > -50


@story()
def test_a_price_is_never_dropped_in_silence(d):
    d.build(100)
    decision = d.propose(-100, price=104, left=0)
    assert decision["reason_codes"] or d.orders[-1]["limit_price"] == 104
