"""How often a fault that repeats is alerted."""

from stream_shield.engine.entries import ProposalsShed, Unreadable
from stream_shield.model.messages import Alert
from stream_shield.model.offset_runs import count_in, runs_of
from tests.engine.desk import Desk, alerts, cancels
from tests.engine.rules.trading import Trading


def junk(desk, offsets, source="proposals", key="desk"):
    records = [Unreadable(0, source, source, 0, offset, key, b"junk", "it is truncated") for offset in offsets]
    desk.simulation.engine.skip(records, desk.now)
    return desk.step()


def counts(out):
    return [each.count for each in out if isinstance(each, Alert)]


def test_a_day_of_one_a_minute_and_restarts_gives_an_alert_every_ten_minutes_and_counts_each_record_once():
    desk = Desk()
    for offset in range(1440):
        junk(desk, [offset])
        desk.restart()
        desk.wait(60)
    desk.wait(600)
    assert (sum(counts(desk.out)), counts(desk.out)[:10], set(counts(desk.out)[25:-1])) == (1440, [1] * 10, {10})


def test_the_rest_of_a_short_storm_is_alerted_a_second_later_and_the_next_storm_starts_afresh():
    desk = Desk()
    assert counts(junk(desk, [*range(50), *range(60, 110)])) == [1] * 10
    assert desk.wait(0.9) == []
    (summary,) = desk.wait(0.1)
    assert (summary.count, summary.offset, summary.last_offset, summary.first_bytes) == (90, 10, 109, b"junk")
    assert "90 records, from offset 10 to 109" in summary.message
    desk.wait(600)
    assert counts(junk(desk, [200, 201])) == [1, 1]


def test_runs_keep_every_offset():
    assert runs_of([3, 4, 5, 9, 11, 12]) == ((3, 5), (9, 9), (11, 12))
    assert (count_in(runs_of([3, 4, 5, 9, 11, 12])), runs_of([7]), runs_of([])) == (6, ((7, 7),), ())


def test_one_accounts_storm_neither_hides_nor_stands_for_anothers_record():
    desk = Desk(accounts=["desk", "other", "third"])
    junk(desk, range(100), "executions")
    assert counts(junk(desk, [100], "executions", "other")) == [1]
    assert {stop.account for stop in desk.ledger.stops.by_key.values()} == {"desk", "other"}


def test_a_record_that_halts_a_resumed_account_again_is_alerted_at_once():
    desk = Desk()
    junk(desk, range(100), "executions")
    assert junk(desk, [100], "executions") == []
    desk.command("RESUME", account="desk")
    assert counts(junk(desk, [101], "executions")) == [92]
    assert desk.causes == ["UNREADABLE_RECORD"]


def test_senseless_reports_are_summed_up_too():
    desk = Desk().ready()
    for _ in range(100):
        desk.report("by-hand", "FILLED", float("nan"), side="BUY")
    desk.wait(1)
    assert (set(alerts(desk.out)), counts(desk.out)) == ({"UNREADABLE_RECORD"}, [*[1] * 10, 90])


def test_shedding_cancels_the_accounts_resting_orders_once_since_a_shed_record_may_have_been_a_cancel():
    desk = Trading()
    desk.rest(10, 99)
    desk.offer(10)
    for account, cancelled in (None, []), ("desk", [1]), ("desk", []):
        desk.simulation.engine.apply(ProposalsShed(desk.now, account, "proposals", 0, runs_of([7, 8])))
        assert cancels(desk.step()) == cancelled
