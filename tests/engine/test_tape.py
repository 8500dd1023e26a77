"""Which quote a number stands for, however the feed orders and repeats them."""

from itertools import permutations

import pytest

from stream_shield.engine.market.tape import Sheet
from stream_shield.model.messages import Quote
from tests.engine.desk import START, Desk

LOWEST, HIGHEST = -(2**63), 2**63 - 1


def sheet_of(quotes):
    sheet = Sheet("AAA")
    for quote in quotes:
        sheet.add(quote.seq, quote.bid, quote.ask, quote.sent_at)
    return sheet


def found(sheet, seq):
    quotes = []
    sheet.find(seq, quotes)
    return quotes


@pytest.mark.parametrize(
    ("seqs", "absent"),
    [
        ((3, 4, 6, 9), (0, 2, 5, 10)),
        ((-9, -6, -4, -3), (-10, -5, -2, 0)),
        ((-2, 0, 1, 2), (-3, -1, 3)),
        ((LOWEST, -1, 0, HIGHEST), (LOWEST + 1, 1, HIGHEST - 1)),
    ],
)
def test_a_sheet_finds_each_number_and_no_neighbour_in_any_order_of_arrival(seqs, absent):
    quotes = [Quote("AAA", seq, 10.0 + place, 10.5 + place, START) for place, seq in enumerate(seqs)]
    for arrivals in permutations(quotes):
        sheet = sheet_of(arrivals)
        assert [found(sheet, seq) for seq in seqs] == [[quote] for quote in quotes]
        assert not any(found(sheet, seq) for seq in absent)


def test_an_empty_sheet_has_no_quote_numbered_zero():
    assert found(Sheet("AAA"), 0) == []


@pytest.mark.parametrize("seq", [1, 2, 3])
@pytest.mark.parametrize(("bid", "ask"), [(100.0, 100.5), (-2.0, -1.5)])
def test_a_quote_that_is_sent_again_and_again_is_kept_once(seq, bid, ask):
    quotes = [Quote("AAA", number, bid, ask, START) for number in (1, 2, 3)]
    sheet = sheet_of(quotes + [quotes[seq - 1]] * 5)
    assert [found(sheet, number) for number in (1, 2, 3)] == [[quote] for quote in quotes]


def cited_bid(desk, seq):
    return desk.decide(0, quote_seq=seq).bid


@pytest.mark.parametrize("seq", [LOWEST, -1, 0, 7, HIGHEST])
@pytest.mark.parametrize("next_sheet", [False, True], ids=["one sheet", "two sheets"])
@pytest.mark.parametrize(
    ("first", "second", "nonpositive", "bid"),
    [
        ((99.0, 101.0), (100.0, 100.5), False, 99.0),
        ((100.0, 100.5), (99.0, 101.0), False, 99.0),
        ((99.0, 99.5), (100.0, 100.5), False, 100.0),
        ((-1.0, -0.5), (99.0, 101.0), False, -1.0),
        ((99.0, 101.0), (-1.0, -0.5), True, 99.0),
    ],
    ids=["wide first", "wide last", "the later of equals", "unusable", "negative and allowed"],
)
def test_of_a_repeated_number_the_widest_counts(seq, next_sheet, first, second, nonpositive, bid):
    desk = Desk(allow_nonpositive_prices=nonpositive)
    desk.quote(seq=LOWEST)
    # A sheet is turned after twice max_quote_age_sec.
    desk.wait(9)
    desk.quote(*first, seq=seq)
    desk.wait(2 if next_sheet else 0)
    desk.quote(*second, seq=seq)
    assert cited_bid(desk, seq) == bid


def test_a_wide_repeat_that_is_dated_earlier_does_not_hide_the_quote_that_outlives_it():
    desk = Desk()
    desk.quote(100.0, 100.5, seq=7)
    desk.quote(99.0, 101.0, seq=7, age=4)
    assert cited_bid(desk, 7) == 99.0
    desk.wait(2)
    assert cited_bid(desk, 7) == 100.0


def test_when_every_quote_of_a_number_is_stale_the_last_is_reported():
    desk = Desk(max_quote_wait_sec=0)
    desk.quote(99.0, 101.0, seq=7, age=8)
    desk.quote(100.0, 100.5, seq=7, age=6)
    assert [(check.code, check.seen) for check in desk.decide(1).checks] == [("STALE_QUOTE", 6)]


def test_late_quotes_are_found_on_either_sheet_when_the_sheets_numbers_overlap():
    desk = Desk(max_quote_wait_sec=0)
    desk.quote(seq=-3)
    for pause, seqs in (9, (4, -2, 0)), (2, (5, -1, 2)):
        desk.wait(pause)
        for seq in seqs:
            desk.quote(50.0 + seq, 50.5 + seq, seq=seq)
    assert [cited_bid(desk, seq) for seq in range(-4, 7)] == [None, 100, 48, 49, 50, None, 52, None, 54, 55, None]


def test_a_quote_dated_before_1970_is_stale_and_not_missing():
    desk = Desk(now=0, max_quote_wait_sec=0)
    desk.quote(age=60)
    assert desk.propose(1) == (0, "STALE_QUOTE")


def test_of_equally_wide_quotes_with_one_number_the_last_to_arrive_is_cited():
    desk = Desk()
    for bid, ask, age in (100.0, 100.5, 0), (101.0, 101.5, 1), (102.0, 102.25, 0):
        desk.quote(bid, ask, seq=7, age=age)
    assert cited_bid(desk, 7) == 101.0
