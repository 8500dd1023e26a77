import pytest
from confluent_kafka.admin import NewPartitions

from stream_shield.clients import OmsClient, PolicyClient, Quote, QuoteClient, ShieldError
from stream_shield.kafka.connection import now
from tests.rig import eventually, patient_limits


def test_a_policy_and_an_oms_trade_through_the_shield(rig):
    rig.init(partitions=3).start()
    with OmsClient(rig.settings) as oms, PolicyClient("desk", "rl", ["AAA"], rig.settings) as policy:
        oms.report_positions("desk", {"AAA": 950})
        rig.quote(symbol="BBB")
        rig.quote(99.0, 99.02)
        newest = rig.quote()
        eventually(lambda: policy.latest_quotes() == [newest])
        eventually(lambda: policy.propose(newest, 0, episode_id="e1", time_remaining_sec=3600).position == 950)
        assert policy.propose(newest, 80, episode_id="e1", time_remaining_sec=3600).safe_qty == 50
        oms.report(next(oms.orders()), "CANCELED", 20, 100.02)
        oms.flush()
        eventually(lambda: policy.propose(newest, 0, episode_id="e1", time_remaining_sec=3600).position == 970)


def test_an_oms_that_leaves_a_held_book_out_of_its_positions_stops_that_book(rig):
    rig.init(patient_limits(symbols=["AAA", "BBB"])).start()
    with OmsClient(rig.settings) as oms:
        oms.report_positions("desk", {"AAA": 7, "BBB": 950})
        oms.report_positions("desk", {"AAA": 7})
    (alert,) = rig.wait_for("alerts")
    assert (alert.kind, alert.symbol, "has 950" in alert.message) == ("POSITION_MISMATCH", "BBB", True)
    rig.quote(), rig.quote(symbol="BBB")
    assert (rig.decide(1).reason_codes, rig.decide(1, symbol="BBB").reason_codes) == ((), ("POSITION_UNKNOWN",))


def test_a_policy_that_restarts_in_mid_episode_finds_its_step_again(rig):
    rig.init().position(0)
    quote = rig.quote()
    rig.start()
    rig.decide(1, step=40)
    with PolicyClient("desk", "rl", ["AAA"], rig.settings) as policy:
        first, second = (policy.propose(quote, 1, episode_id="e1", time_remaining_sec=3600) for _ in range(2))
    assert (first.reason_codes, second.step, second.safe_qty) == (("DUPLICATE",), 41, 1)


def test_a_policy_is_told_when_no_shield_answers(rig):
    quote = rig.init().quote()
    with PolicyClient("desk", "rl", ["AAA"], rig.settings) as policy, pytest.raises(ShieldError, match="is running"):
        policy.decision_for(policy.send(quote, 1, episode_id="e1", time_remaining_sec=60), timeout=0.1)


def test_a_policy_is_told_when_its_symbol_has_no_quotes(rig, monkeypatch, caplog):
    quote = rig.init().quote()
    polls = iter([[], [], [quote]])
    with PolicyClient("desk", "rl", ["AAA"], rig.settings) as policy:
        monkeypatch.setattr(policy, "latest_quotes", lambda *_: next(polls))
        assert next(policy.quotes()) == quote
    assert caplog.text.count("no quote of AAA has come yet") == 1


def test_a_feed_s_numbers_rise_within_a_microsecond_and_across_its_restart(rig, monkeypatch):
    rig.init()
    monkeypatch.setattr("stream_shield.clients.quotes.now", iter([500, 500, 900, 901]).__next__)
    with QuoteClient(rig.settings) as feed:
        sent = [feed.publish("AAA", 99, 101), feed.publish("AAA", 99, 100)]
    with QuoteClient(rig.settings) as feed:
        sent += [feed.publish("AAA", 98, 99), feed.publish("AAA", 97, 96, seq=7, sent_at=890)]
    fields = [(500, 99, 101, 500), (501, 99, 100, 500), (900, 98, 99, 900), (7, 97, 96, 890)]
    assert rig.read("quotes") == sent == [Quote("AAA", *each) for each in fields]


def test_a_policy_follows_the_quotes_topic_onto_new_partitions(rig, monkeypatch):
    monkeypatch.setattr("stream_shield.kafka.tail.WIDEN_INTERVAL", 0.05)
    name = rig.init().settings.topic("quotes")
    with PolicyClient("desk", "rl", ["AAA"], rig.settings) as policy:
        rig.connection.admin.create_partitions([NewPartitions(name, 2)])[name].result()
        eventually(lambda: len(rig.publisher.producer.list_topics(name).topics[name].partitions) == 2)
        quote = Quote("AAA", 1, 100.0, 100.02, now())
        rig.send_bytes("quotes", rig.connection.codec("quotes").encode(quote), partition=1)
        assert eventually(policy.latest_quotes) == [quote]


def test_a_policy_is_told_of_the_shield_s_slices_apart_from_its_own_decisions(rig):
    rig.init(patient_limits(clearance_interval_sec=0.05, symbols=["AAA", "BBB"])).position(0)
    quote = rig.quote()
    rig.start()
    with (
        PolicyClient("desk", "rl", ["AAA"], rig.settings) as policy,
        PolicyClient("desk", "rl2", ["BBB"], rig.settings) as neighbour,
    ):
        policy.propose(quote, 30, episode_id="e1", time_remaining_sec=3600)
        rig.report(rig.wait_for("orders")[0], "FILLED", 30)
        eventually(lambda: policy.propose(quote, 0, episode_id="e1", time_remaining_sec=3600).position == 30)
        assert rig.decide(1, policy_id="shield").safe_qty == 0
        shortened = policy.send(quote, 0, episode_id="e1", time_remaining_sec=1)
        order = rig.wait_for("orders", 2)[1]
        if order.policy_id == "rl":  # The policy's last proposal became the first slice. It does not fill.
            rig.report(order, "CANCELED")
        (found,) = eventually(lambda: policy.clearance_slices(0.1))
        assert (found.policy_id, found.symbol, found.safe_qty) == ("shield", "AAA", -30)
        assert [each.step for each in policy.decisions(0)] == [shortened.step]
        assert policy.clearance_slices() == neighbour.clearance_slices(0.1) == []
