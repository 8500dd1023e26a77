from math import nan

from stream_shield.engine.market.join import MAX_WAITING_IN_BOOK
from stream_shield.engine.market.market import MARKET_QUOTES, SHEET_QUOTES
from stream_shield.model.messages import Quote
from tests.engine.desk import Desk, alerts, decisions, outcome


def test_a_waiting_book_holds_up_no_other_and_its_wait_ends_on_time():
    desk = Desk().ready()
    desk.quote(symbol="BBB")
    assert desk.offer(1, quote_seq=9) == []
    assert desk.propose(2, symbol="BBB") == (2,)
    assert desk.wait(0.099999) == []
    assert [outcome(each) for each in desk.wait(0.000001)] == [(0, "QUOTE_MISSING")]


def test_a_proposal_that_goes_stale_while_it_waits_is_not_routed_late():
    desk = Desk(max_quote_wait_sec=10).ready()
    desk.offer(1, quote_seq=2)
    desk.now += 1_500_000
    assert [outcome(each) for each in desk.quote()] == [(0, "STALE_PROPOSAL")]


def test_a_stale_quote_is_no_answer_while_a_fresh_one_of_its_number_may_come():
    desk = Desk().ready()
    desk.wait(6)
    assert desk.offer(1) == []
    assert [outcome(each) for each in decisions(desk.quote(seq=1))] == [(1,)]


def test_of_a_shared_number_an_unusable_quote_is_widest_until_it_goes_stale():
    desk = Desk().ready()
    desk.quote(nan, 100.0, seq=7)
    desk.wait(3)
    desk.quote(99.0, 101.0, seq=7)
    desk.wait(1)
    desk.quote(seq=7)
    assert desk.propose(1) == (0, "DATA_INTEGRITY")
    desk.wait(1.5)
    assert desk.propose(1) == (0, "SPREAD_VETO")
    desk.wait(3)
    assert desk.propose(1) == (1,)


def test_a_quote_that_arrives_late_can_be_cited_but_is_not_the_latest():
    desk = Desk().ready()
    desk.quote(seq=10)
    desk.quote(90.0, 90.5, seq=9, age=0.1)
    decision = desk.decide(1)
    assert (decision.bid, decision.latest_bid) == (90.0, 100.0)


def test_a_straggler_from_before_a_reset_is_forgotten_too():
    desk = Desk(max_quote_wait_sec=0).ready()
    desk.quote(seq=900)
    desk.wait(1)
    desk.quote(seq=1)
    desk.quote(seq=901, age=0.5)
    assert desk.propose(1) == (0, "QUOTE_MISSING")


def test_quotes_from_the_future_are_dropped_with_one_alert():
    desk = Desk(max_quote_wait_sec=0).ready()
    assert alerts(desk.quote(age=-5.1) + desk.quote(age=-3600)) == ["FUTURE_QUOTE"]
    assert desk.propose(1) == (0, "QUOTE_MISSING")
    assert desk.propose(1, quote_seq=1) == (1,)


def test_one_proposal_too_many_ends_the_oldest_wait_with_a_decision():
    desk = Desk(max_quote_wait_sec=0.5).ready()
    assert not any(desk.offer(1, quote_seq=9) for _ in range(MAX_WAITING_IN_BOOK))
    assert [(each.step, *outcome(each)) for each in desk.offer(1, quote_seq=9)] == [(1, 0, "QUOTE_MISSING")]


def flood(desk, symbol, seqs, lagging_at=None):
    """A quote a microsecond, which all arrive a tenth of a second after the first."""
    quotes = [Quote(symbol, seq, 100.0, 100.02, desk.now + seq) for seq in seqs]
    return desk.simulation.engine.market.add(quotes, desk.now + 100_000, lagging_at)[0]


def test_a_flooding_symbol_drops_its_own_oldest_quotes_and_no_other_s():
    desk = Desk(max_quote_wait_sec=0).ready()
    flood(desk, "BBB", range(5 * SHEET_QUOTES))
    flood(desk, "unlisted", range(SHEET_QUOTES))
    assert desk.simulation.engine.market.count == 2 * SHEET_QUOTES + 1
    assert desk.propose(1, symbol="BBB", quote_seq=3 * SHEET_QUOTES - 1) == (0, "QUOTE_MISSING")
    assert desk.propose(1, symbol="BBB", quote_seq=3 * SHEET_QUOTES) == desk.propose(1) == (1,)


def test_a_full_buffer_takes_no_more_quotes_while_proposals_lag_behind_it():
    desk = Desk()
    assert flood(desk, "AAA", range(50_000), lagging_at=desk.now) == 2 * SHEET_QUOTES
    assert flood(desk, "AAA", range(20_000, 50_000), lagging_at=desk.now + 16_000) == SHEET_QUOTES


def test_many_busy_symbols_share_one_bound():
    symbols = [f"S{n}" for n in range(100)]
    desk = Desk(symbols=symbols)
    for start in range(0, 4000, 100):
        for symbol in symbols:
            flood(desk, symbol, range(start, start + 100))
        assert desk.simulation.engine.market.count <= 2 * MARKET_QUOTES


def test_a_proposal_that_grew_old_waiting_in_vain_is_told_that_its_quote_is_missing():
    desk = Desk().ready()
    desk.offer(1, quote_seq=9, age=0.5)
    (decision,) = desk.wait(3)
    assert [(check.code, check.limit, check.seen) for check in decision.checks] == [("QUOTE_MISSING", 0.1, 3)]
