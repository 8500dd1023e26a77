"""The market's rules, and the account's."""

from tests.stories.story import story


@story({"session": "XNYS"})
def test_a_book_is_flat_by_the_close_and_silent_after_it(d):
    d.wait(6 * 3600 - 300, every=1800)
    d.wait(3)
    d.build(300, left=3600)
    d.wait(295)
    assert d.position == 0
    d.wait(120)
    assert d.routes(100, episode="e2") == 0


@story({"session": "XNYS"})
def test_nothing_trades_on_a_holiday(d):
    d.wait(13 * 86_400, every=86_400)  # Martin Luther King Jr. Day.
    d.wait(3)
    assert d.routes(100) == 0
    d.wait(86_400, every=86_400)
    d.wait(3)
    assert d.routes(100, episode="e2") == 100


@story()
def test_nothing_is_sent_into_a_trading_halt(d):
    d.build(200, left=100)
    d.extra["AAA"] = {"status": "HALTED"}
    d.until(left=-5)
    assert len(d.orders) == 2 and d.alerted()
    d.extra["AAA"] = {"status": "TRADING"}
    d.wait(10)
    assert d.position == 0


@story({"max_short": 0}, sides=[1])
def test_a_long_only_book_stays_long(d):
    d.holds(50)
    assert (d.routes(-100), d.routes(-100), d.routes(100)) == (-50, 0, 100)


@story(sides=[1])
def test_an_order_says_how_much_of_it_is_a_short_sale(d):
    d.holds(130)
    d.build(-200)
    assert [order.get("short_qty") for order in d.orders] == [0, 70]


@story({"tick_size": [[0, 0.0001], [1, 0.01]], "price_collar_bps": 100}, prices={"AAA": (0.9912, 0.9934)}, sides=[1])
def test_a_tick_table_is_followed(d):
    d.propose(100, price=0.99135)
    d.move(1.01, 1.02)
    d.propose(-100, price=1.025)
    assert [order["limit_price"] for order in d.orders] == [0.9913, 1.03]


@story({"max_spread": 10, "max_spread_bps": 10})
def test_a_spread_can_be_limited_in_basis_points(d):
    assert d.routes(10) == 10
    d.move(100, 100.2)
    assert d.routes(10) == 0


@story({"min_order_value": 500, "max_inventory": 102})
def test_an_order_cut_below_the_venue_s_minimum_is_not_sent(d):
    assert (d.routes(100), d.routes(100)) == (100, 0)


@story(
    account={"currency": "USD"},
    symbols={"AAA": {"currency": "JPY", "max_order_value": 100, "max_spread": 5}},
    prices={"AAA": (3000, 3001), "USDJPY": (150, 150.01)},
    tables='[rates]\n"USD/JPY" = "USDJPY"\n',
)
def test_money_is_counted_in_the_account_s_currency(d):
    assert d.routes(100) == 4


@story(account={"max_daily_loss": 1000})
def test_a_day_s_loss_stops_the_day(d):
    d.build(500)
    d.slide(98.5)
    assert d.routes(100, symbol="BBB") == 100
    d.slide(97.5)
    assert d.routes(100, symbol="BBB") == 0 and d.alerted()
    assert d.routes(-100) == -100


@story(account={"max_daily_loss": 1000})
def test_yesterday_s_loss_is_not_today_s(d):
    for day in "e1", "e2":
        d.build(500, episode=day)
        d.slide(round(d.market["AAA"][0] - 1.5, 2))
        d.build(-500, episode=day)
        d.wait(86_400, every=86_400)
        d.wait(3)
    assert d.routes(100, episode="e3") == 100


@story(account={"mode": "observe"})
def test_an_observed_account_gets_decisions_and_no_orders(d):
    for _ in range(4):
        assert d.routes(100) == 100
        d.trade_by_hand(100)
        d.wait(3)
    d.trade_by_hand(60)
    assert d.routes(100) == 40
    d.until(left=3000)
    assert d.orders == [] and not d.alerted()


@story({"max_long": 0}, sides=[-1])
def test_a_short_only_book_stays_short(d):
    d.holds(50)
    assert (d.routes(-100), d.routes(-100), d.routes(100)) == (-50, 0, 100)
