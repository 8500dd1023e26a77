"""No single quote is the truth."""

from tests.stories.story import OMS_ONLY, story

LARGE = {"max_inventory": 10_000}


@story(account={"max_gross_exposure": 20_000}, is_mirrored=False)
def test_one_bad_tick_sizes_nothing_and_traps_nothing(d):
    d.show(10, 10.02)
    penalties = sum(d.propose(-100 * d.side)["penalty_applied"] for _ in range(5))
    assert (d.orders, penalties) == ([], 0)
    d.wait(2)
    assert (d.routes(-50 * d.side), d.routes(50 * d.side)) == (-50 * d.side, 50 * d.side)


@story(account={"equity": 100_000, "max_drawdown": 0.05, "max_concentration": 0.12}, is_mirrored=False)
def test_one_bad_tick_moves_no_equity(d):
    d.build(100 * d.side)
    d.show(1000, 1000.02)
    for _ in range(5):
        d.propose(100 * d.side, "BBB")
    d.wait(2)
    assert abs(d.held["BBB"]) <= 120 and not d.alerted("DRAWDOWN")
    assert d.routes(10 * d.side) == 10 * d.side


@story()
def test_a_quote_dated_ahead_does_not_outrank_later_ones(d):
    d.show(104, 104.02, sent_at=d.now + 4_900_000)
    d.wait(1)
    assert d.routes(100) == 100 and d.orders[-1]["limit_price"] < 100.6


@story()
def test_a_real_gap_is_believed(d):
    d.move(108)
    d.wait(3)
    assert d.routes(100) == 100


@story({"max_carry": 500})
def test_new_episodes_do_not_renew_the_band(d):
    for number in range(10):
        d.propose(10, episode=f"e{number}")
        d.slide(round(d.market["AAA"][0] * 1.04, 2))
    assert d.orders and max(order["limit_price"] for order in d.orders) < 106


@story()
def test_past_the_band_a_stop_loss_passes_and_averaging_down_does_not(d):
    d.build(100)
    d.slide(94)
    d.wait(2)
    assert (d.routes(100), d.routes(-100)) == (0, -100)


@story(prices={"AAA": (0.20, 0.25)})
def test_a_still_market_is_inside_the_band(d):
    assert (d.routes(10), d.routes(-10), d.position) == (10, -10, 0)


@story(account={"equity": 100_000, "max_drawdown": 0.05})
def test_a_loss_is_seen_in_a_wide_market(d):
    d.build(500)
    d.slide(60, spread=0.06)
    d.wait(5)
    assert d.alerted("DRAWDOWN") and d.routes(100, symbol="BBB") == 0


@story(account={"max_gross_exposure": 10**6})
def test_a_dead_feed_s_mark_expires_and_is_named(d):
    d.build(100)
    d.shown["AAA"] = None
    d.wait(600, every=2)
    assert d.routes(100, symbol="BBB") == 0 and d.alerted("AAA")
    del d.shown["AAA"]
    d.wait(2)
    assert d.routes(100, symbol="BBB") == 100


@story(sources=OMS_ONLY)
def test_a_stuck_feed_is_caught_by_its_fills(d):
    d.shown["AAA"] = (100, 100.02)
    d.move(70)
    for _ in range(5):
        d.propose(100)
    assert d.position == 100 and d.alerted()


@story(LARGE, {"equity": 100_000, "max_leverage": 1}, prices={"AAA": (10, 10.01)}, sources=OMS_ONLY, is_mirrored=False)
def test_a_reverse_split_is_no_profit_to_trade_on(d):
    d.holds(9000 * d.side)
    d.wait(2)
    d.move(100)
    d.wait(5)
    d.holds(900 * d.side)
    d.wait(2)
    for _ in range(10):
        d.propose(100, "BBB")
    # To a short the jump is a loss of all its equity, until the split is booked.
    assert 0 < d.held["BBB"] <= 100 if d.side > 0 else d.held["BBB"] == 0


@story()
def test_a_price_is_judged_for_blame_on_the_quote_that_was_cited(d):
    cited = d.seq["AAA"]
    d.move(99)
    assert d.propose(100, price=100.02, seq=cited)["penalty_applied"] == 0 and d.position == 100
