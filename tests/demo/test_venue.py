from math import nan

import pytest

from stream_shield.demo.paper_oms import PaperOms
from stream_shield.demo.venue import Venue
from stream_shield.model.messages import Order, Quote
from tests.rig import eventually

BOOK = "desk", "AAA"


def order(number=1, side="BUY", qty=100.0, price=100.5, time_in_force="IOC", action="NEW"):
    return Order(action, f"desk-{number}", number, *BOOK, side, qty, price, time_in_force, "rl", "e1", 1, 0, 0)


def venue_at(bid=100.0, ask=100.02, opening=0.0, **options):
    venue = Venue({BOOK: opening}, **({"late": 0, "partial": 0} | options))
    venue.see(Quote("AAA", 1, bid, ask, 0))
    return venue


def told(reports):
    return [report[1:] for report in reports]


def test_an_order_is_acknowledged_then_filled_at_the_touch():
    venue = venue_at()
    assert told(venue.take(order(), 0)) == [("NEW", 0, None)]
    assert told(venue.match(0)) == [("FILLED", 100, 100.02)]
    venue.take(order(2, "SELL", 250, 99.0), 0)
    assert told(venue.match(0)) == [("FILLED", 250, 100.0)]
    assert (venue.positions, venue.peaks) == ({BOOK: -150}, {BOOK: 150})


@pytest.mark.parametrize(("side", "price"), [("BUY", 100.01), ("SELL", 100.01)])
def test_an_ioc_order_short_of_the_touch_is_cancelled_unfilled(side, price):
    venue = venue_at()
    venue.take(order(side=side, price=price), 0)
    assert told(venue.match(0)) == [("CANCELED", 0, None)]
    assert venue.working == 0


def test_a_day_order_rests_through_bad_ticks_until_the_market_reaches_it():
    venue = venue_at()
    venue.take(order(price=99.0, time_in_force="DAY"), 0)
    for bid, ask in (0.0, 0.0), (100.0, 98.0), (nan, 98.0):
        venue.see(Quote("AAA", 2, bid, ask, 0))
        assert venue.match(0) == []
    venue.see(Quote("AAA", 3, 98.9, 98.95, 0))
    assert told(venue.match(0)) == [("FILLED", 100, 98.95)]


def test_parts_add_up_and_are_priced_at_their_average():
    venue = venue_at(partial=1, lot_size=0.1)
    venue.take(order(qty=0.2, time_in_force="DAY"), 0)
    assert told(venue.match(0)) == [("PARTIALLY_FILLED", 0.1, 100.02)]
    venue.see(Quote("AAA", 2, 100.0, 100.04, 0))
    assert told(venue.match(0)) == [("FILLED", 0.2, 100.03)]


def test_the_report_that_ends_an_order_carries_what_was_filled():
    venue = venue_at(partial=1)
    venue.take(order(1, qty=2), 0)
    assert told(venue.match(0)) == [("PARTIALLY_FILLED", 1, 100.02), ("CANCELED", 1, 100.02)]
    for number in 2, 3:
        venue.take(order(number, qty=2, time_in_force="DAY"), 0)
    venue.match(0)
    assert told(venue.take(order(2, action="CANCEL"), 0)) == [("CANCELED", 1, 100.02)]
    assert told(venue.close()) == [("EXPIRED", 1, 100.02)]
    assert venue.positions == {BOOK: 3}


def test_a_cancel_is_answered_for_an_order_of_an_earlier_run_but_not_for_one_that_filled():
    venue = venue_at()
    venue.take(order(5), 0)
    venue.match(0)
    assert venue.take(order(5, action="CANCEL"), 0) == []
    assert told(venue.take(order(4, action="CANCEL"), 0)) == [("CANCELED", 0, None)]


def test_late_fills_come_within_the_delay_and_a_seed_repeats_them():
    def fills(seed):
        venue = venue_at(seed=seed, late=1, max_delay_sec=1)
        for number in range(20):
            venue.take(order(number), 0)
        return [len(venue.match(now)) for now in (0, 250_000, 500_000, 750_000, 1_000_000)]

    assert (fills(1)[0], sum(fills(1))) == (0, 20)
    assert fills(1) == fills(1) != fills(2)


def test_the_shield_books_the_paper_oms_opening_position_and_fills(rig):
    rig.init(for_tests=True).start()
    rig.quote()
    with PaperOms(rig.settings, Venue({BOOK: 950.0}, late=1, partial=1)) as oms:
        eventually(lambda: rig.decide(0).position == 950)
        assert rig.decide(100, limit_price=100.02).safe_qty == 50
        eventually(lambda: rig.decide(0).position == 1000)
    assert oms.venue.positions == oms.venue.peaks == {BOOK: 1000}
    assert rig.read("alerts") == []
