"""No single report is the truth."""

from tests.stories.story import OMS_ONLY, story


@story(sources=OMS_ONLY)
def test_a_snapshot_older_than_the_fills_frees_no_room(d):
    before = d.now
    d.build(500)
    d.execution("AAA", "POSITION", position=0, sent_at=before)
    for _ in range(5):
        d.propose(100)
    assert d.position == 500 and d.alerted()


@story(sources=OMS_ONLY)
def test_a_snapshot_ahead_of_its_fill_is_not_counted_twice(d):
    d.reports = False
    d.propose(100, left=120)
    d.execution("AAA", "POSITION", position=100)
    d.reports = True
    d.report(d.orders[0], "FILLED")
    d.wait(190)
    assert (d.position, min(d.path)) == (0, 0)


@story(sources=OMS_ONLY)
def test_an_ending_that_takes_a_fill_back_stops_the_book(d):
    d.build(100, left=120)
    d.held["AAA"] = 0
    d.wait(1)
    d.report(d.orders[0], "CANCELED", 0)
    d.wait(190)
    assert d.position == 0 and d.alerted()


@story(sources=OMS_ONLY)
def test_a_bust_is_booked(d):
    d.build(500)
    d.held["AAA"] = 440
    d.report(d.orders[0], "CORRECTED", 40)
    assert d.routes(100) == 60


@story({"max_inventory": 100}, sources=OMS_ONLY)
def test_an_order_that_trades_after_its_cancel_counts_again(d):
    d.propose(100, price=99.9)
    order, d.answers_cancels = d.orders[0], False
    d.report(order, "CANCELED")
    d.wait(1)
    d.fill(order, 10, 99.9)
    d.report(order, "PARTIALLY_FILLED")
    assert d.routes(90) == 0 and d.cancels and d.alerted()


@story({"max_inventory": 100}, sources=OMS_ONLY)
def test_filled_for_less_than_the_order_frees_no_room(d):
    d.reports = False
    d.propose(100)
    d.reports = True
    d.report(d.orders[0], "FILLED", 40)
    d.propose(100)
    assert d.position == 100 and d.alerted()


@story(sources=OMS_ONLY)
def test_a_fill_worse_than_its_limit_is_told(d):
    d.propose(100, price=99.9)
    d.report(d.orders[0], "FILLED", 100, avg_price=101)
    assert d.alerted()


@story(sources=OMS_ONLY)
def test_a_storm_of_rejections_stops_the_account(d):
    d.rejects = True
    for _ in range(500):
        d.propose(10)
        d.wait(0.04)
    assert 0 < len(d.orders) <= 150 and d.alerted()


@story(sources=OMS_ONLY)
def test_repeated_reports_stop_nothing(d):
    d.depth = 50
    d.propose(100, price=100.02)
    d.wait(1)
    for status, cum_qty in ("NEW", 0), ("PARTIALLY_FILLED", 50), ("FILLED", 100):
        d.report(d.orders[0], status, cum_qty)
    d.execution("AAA", "POSITION", position=100)
    assert d.routes(100) == 100 and not d.alerted()


@story(sources=OMS_ONLY)
def test_the_states_of_fix_are_understood(d):
    d.propose(100, price=99.9)
    for status in "PENDING_NEW", "NEW", "PENDING_CANCEL", "CANCEL_REJECTED":
        d.report(d.orders[0], status)
    d.build(400)
    assert d.routes(100) == 0
    d.resting.clear()
    d.report(d.orders[0], "DONE_FOR_DAY")
    assert d.routes(100) == 100
