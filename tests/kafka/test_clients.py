import time

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewPartitions

from stream_shield.clients import OmsClient, Order, PolicyClient, Quote, QuoteClient, ShieldError
from stream_shield.errors import InputError
from stream_shield.kafka.connection import now
from stream_shield.kafka.publisher import Publisher
from tests.rig import eventually, patient_limits


def order(number, action="NEW", send_by=2**60):
    return Order(action, f"desk-{number}", number, "desk", "AAA", "BUY", 10.0, 100.0, "IOC", "rl", "e1", 1, send_by, 0)


def publish(rig, *orders):
    for each in orders:
        rig.send_bytes("orders", rig.connection.codec("orders").encode(each))


def take(oms, count):
    taken, deadline = [], time.monotonic() + 90
    while len(taken) < count and time.monotonic() < deadline:
        for each in oms.poll(0.1):
            taken.append((each.order_no, each.action))
            if len(taken) == count:
                break
    return taken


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


def test_an_oms_cannot_end_an_order_without_saying_what_filled(rig):
    with OmsClient(rig.init().settings) as oms:
        for status in "CANCELED", "EXPIRED", "FILLED":
            with pytest.raises(InputError, match="needs cum_qty"):
                oms.report(order(1), status)
        oms.report(order(1), "CANCELED", 0)
    assert [(report.status, report.cum_qty) for report in rig.read("executions")] == [("CANCELED", 0)]


def test_an_oms_takes_each_order_once_across_repeats_and_its_own_restart(rig):
    rig.init()
    publish(rig, order(1), order(1), order(1, "CANCEL"), order(2), order(3))
    with OmsClient(rig.settings) as oms:
        assert take(oms, 3) == [(1, "NEW"), (1, "CANCEL"), (2, "NEW")]
    publish(rig, order(2), order(1, "CANCEL"), order(4))
    doubts = []
    with OmsClient(rig.settings, on_doubt=doubts.append) as oms:
        assert take(oms, 2) == [(3, "NEW"), (4, "NEW")]
    assert doubts == []


def test_an_order_in_hand_at_a_crash_is_in_doubt_and_not_handed_over_again(rig):
    rig.init()
    publish(rig, order(1), order(2), order(3))
    with pytest.raises(ZeroDivisionError), OmsClient(rig.settings) as oms:
        take(oms, 2)
        raise ZeroDivisionError
    doubts = []
    with OmsClient(rig.settings, on_doubt=doubts.append) as oms:
        assert take(oms, 1) == [(3, "NEW")]
    assert [each.order_no for each in doubts] == [2]


def test_a_new_order_past_send_by_is_rejected_and_never_handed_over(rig):
    rig.init()
    publish(rig, order(1, send_by=now() - 1), order(1, "CANCEL", send_by=0), order(2))
    with OmsClient(rig.settings) as oms:
        assert take(oms, 2) == [(1, "CANCEL"), (2, "NEW")]
    assert [(report.order_id, report.status) for report in rig.read("executions")] == [("desk-1", "REJECTED")]


def test_an_oms_never_sees_an_aborted_order(rig):
    rig.init()
    producer = rig.connection.producer({"transactional.id": f"{rig.settings.topic_prefix}aborting"})
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce(rig.settings.topic("orders"), rig.connection.codec("orders").encode(order(1)), b"desk")
    producer.flush()
    producer.abort_transaction()
    publish(rig, order(2))
    with OmsClient(rig.settings) as oms:
        assert take(oms, 1) == [(2, "NEW")]


def test_a_cancel_that_was_claimed_before_a_crash_is_handed_over_again(rig):
    rig.init()
    publish(rig, order(1), order(2), order(1, "CANCEL"), order(3))
    group = rig.connection.consumer({"group.id": rig.settings.topic_prefix + "oms"})
    group.commit(offsets=[TopicPartition(rig.settings.topic("orders"), 0, 3, "0")], asynchronous=False)
    group.close()
    doubts = []
    with OmsClient(rig.settings, on_doubt=doubts.append) as oms:
        assert take(oms, 2) == [(1, "CANCEL"), (3, "NEW")]
    assert [each.order_no for each in doubts] == [1, 2]


def test_a_report_that_fails_costs_no_order(rig, monkeypatch):
    rig.init()
    publish(rig, order(1), order(1, "CANCEL"))
    failures, flush = [ShieldError("not delivered")], Publisher.flush

    def failing_once(publisher):
        if failures:
            raise failures.pop()
        flush(publisher)

    monkeypatch.setattr(Publisher, "flush", failing_once)
    with OmsClient(rig.settings) as oms:
        with pytest.raises(ShieldError, match="not delivered"):
            take(oms, 1)
        assert take(oms, 2) == [(1, "NEW"), (1, "CANCEL")]


def test_a_client_under_a_new_name_does_not_release_an_order_that_is_working(rig):
    rig.init(patient_limits({"max_order_age_sec": 0}, max_inventory=100)).position(0)
    rig.quote()
    rig.start()
    rig.decide(100, limit_price=99.0)
    rig.report(rig.wait_for("orders")[0], "NEW")
    with OmsClient(rig.settings, name="another") as oms:
        eventually(lambda: list(oms.poll(0.1)) or len(rig.read("executions")) == 3)
    rig.position(1, symbol="BBB")
    rig.quote(symbol="BBB")
    eventually(lambda: rig.decide(0, symbol="BBB").position == 1)
    assert rig.decide(100).reason_codes == ("POSITION_CAP",)


def test_a_policy_follows_the_quotes_topic_onto_new_partitions(rig, monkeypatch):
    monkeypatch.setattr("stream_shield.kafka.tail.WIDEN_INTERVAL", 0.05)
    name = rig.init().settings.topic("quotes")
    with PolicyClient("desk", "rl", ["AAA"], rig.settings) as policy:
        rig.connection.admin.create_partitions([NewPartitions(name, 2)])[name].result()
        eventually(lambda: len(rig.publisher.producer.list_topics(name).topics[name].partitions) == 2)
        quote = Quote("AAA", 1, 100.0, 100.02, now())
        rig.send_bytes("quotes", rig.connection.codec("quotes").encode(quote), partition=1)
        assert eventually(policy.latest_quotes) == [quote]
