from typing import get_args

import pytest

from stream_shield.clients import Execution, OmsClient
from stream_shield.clients.order_group import OrderGroup
from stream_shield.errors import InputError
from stream_shield.kafka.connection import now
from stream_shield.model.messages import OrderStatus
from tests.kafka.oms_rig import commit_as_0_2_0, doubts_of, order, publish, take
from tests.rig import eventually, patient_limits


def test_a_report_that_the_shield_could_not_read_or_would_misread_is_refused(rig):
    statuses = list(get_args(OrderStatus))
    with OmsClient(rig.init().settings) as oms:
        for status in "CANCELLED", "filled", "POSITION", "MARK", None:
            with pytest.raises(InputError, match="give one of PENDING_NEW, NEW, "):
                oms.report(order(1), status, 1)
        with pytest.raises(InputError, match="'REPLACED' is not a status"):
            oms.send(Execution("desk", "AAA", "REPLACED", now(), "desk-1"))
        for status in "CANCELED", "EXPIRED", "FILLED", "DONE_FOR_DAY", "CORRECTED":
            for cum_qty in None, -1, float("nan"):
                with pytest.raises(InputError, match="needs cum_qty"):
                    oms.report(order(1), status, cum_qty)
        for status in statuses:
            oms.report(order(1), status, 1)
    assert [report.status for report in rig.read("executions")] == statuses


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


def test_what_0_2_0_had_in_hand_at_a_crash_is_in_doubt_and_its_cancels_are_handed_over_again(rig):
    rig.init()
    publish(rig, order(1), order(2), order(1, "CANCEL"), order(3))
    commit_as_0_2_0(rig, claimed=3, done=0)
    doubts = []
    with OmsClient(rig.settings, on_doubt=doubts.append) as oms:
        assert take(oms, 2) == [(1, "CANCEL"), (3, "NEW")]
    assert [each.order_no for each in doubts] == [1, 2]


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


def test_a_cancel_that_is_sent_again_is_handed_over_again(rig):
    rig.init()
    publish(rig, order(1), *(order(1, "CANCEL", sent_at=at) for at in (5, 5, 6)), order(2))
    with OmsClient(rig.settings) as oms:
        assert take(oms, 4) == [(1, "NEW"), (1, "CANCEL"), (1, "CANCEL"), (2, "NEW")]


def test_a_doubt_stays_through_restarts_and_is_logged_until_it_is_answered(rig, monkeypatch, caplog):
    monkeypatch.setattr("stream_shield.clients.oms.REMINDER_SEC", 0)
    monkeypatch.setattr("stream_shield.clients.order_partition.LOOK_BACK", 10)
    rig.init()
    publish(rig, order(1), order(2))
    commit_as_0_2_0(rig, claimed=2, done=0)
    with OmsClient(rig.settings) as oms:
        assert doubts_of(oms) == doubts_of(oms) == [1, 2]
        assert caplog.text.count("desk-1, desk-2 may or may not have been sent") >= 2
        oms.report(order(2), "NEW")
        publish(rig, *map(order, range(3, 3000)))
        while (batch := oms.poll_batch()) == [] or batch[-1].order_no < 2999:
            for each in batch:
                oms.report(each, "NEW")
        for each in batch:
            oms.report(each, "NEW")
    asked = []
    with OmsClient(rig.settings, on_doubt=asked.append) as oms:
        assert doubts_of(oms) == [1]
        oms.send(Execution("desk", "AAA", "CANCELED", now(), "desk-1"))
    with OmsClient(rig.settings, on_doubt=asked.append) as oms:
        assert doubts_of(oms) == []
    assert asked == [order(1)]


def test_an_order_that_the_venue_had_yet_to_acknowledge_is_in_doubt_after_a_restart(rig):
    rig.init()
    publish(rig, order(1), order(2), order(3))
    with OmsClient(rig.settings) as oms:
        oms.report_positions("desk", {})
        take(oms, 3)
        oms.report(order(2), "NEW")
    with OmsClient(rig.settings) as oms:
        assert doubts_of(oms) == [1, 3]


def test_a_doubt_whose_callback_fails_is_asked_about_again(rig):
    rig.init()
    publish(rig, order(1), order(2))
    commit_as_0_2_0(rig, claimed=1, done=0)
    divisors = [1, 0]
    with OmsClient(rig.settings, on_doubt=lambda _: 1 / divisors.pop()) as oms:
        with pytest.raises(ZeroDivisionError):
            take(oms, 1)
        assert (take(oms, 1), divisors) == ([(2, "NEW")], [])


def test_more_unreported_orders_than_a_checkpoint_holds_are_named_and_stop_nothing(rig, caplog):
    rig.init()
    publish(rig, *map(order, range(1, 2501)))
    taken = []
    with OmsClient(rig.settings) as oms:
        oms.report_positions("desk", {})
        eventually(lambda: taken.extend(oms.poll_batch(0.1)) or len(taken) == 2500)
    with OmsClient(rig.settings) as oms:
        doubts = [f"desk-{number}" for number in doubts_of(oms)]
    named = [name for line in caplog.messages if "will not ask" in line for name in line.split("about ")[1].split(", ")]
    assert named and named + doubts == [each.order_id for each in taken]


def test_a_commit_that_is_stored_but_seems_to_fail_leaves_no_doubt_and_sends_nothing_twice(rig, monkeypatch):
    rig.init()
    publish(rig, order(1), order(2))
    commit, failures = OrderGroup.commit, [True]

    def losing_its_answer(group, checkpoints):
        is_stored = commit(group, checkpoints)
        if checkpoints[0].handed_over and failures and failures.pop():
            group.positioned.clear()
            return False
        return is_stored

    monkeypatch.setattr(OrderGroup, "commit", losing_its_answer)
    with OmsClient(rig.settings) as oms:
        assert (take(oms, 1), oms.doubts) == ([(2, "NEW")], [])
    assert [(report.order_id, report.status) for report in rig.read("executions")] == [("desk-1", "REJECTED")]


def test_an_oms_can_be_closed_before_its_first_poll_and_twice(rig):
    rig.init()
    publish(rig, order(1))
    oms = OmsClient(rig.settings)
    group = rig.settings.topic_prefix + "oms"

    def has_been_assigned():
        found = rig.connection.admin.describe_consumer_groups([group])[group]
        return found.exception() is None and any(each.assignment.topic_partitions for each in found.result().members)

    eventually(has_been_assigned)
    oms.close()
    oms.close()
    with OmsClient(rig.settings) as oms:
        assert take(oms, 1) == [(1, "NEW")]


NEVER_CLOSED = """
from stream_shield.clients import OmsClient, PolicyClient, QuoteClient
never_polled = OmsClient(name="idle")
oms, policy, feed = OmsClient(), PolicyClient("desk", "rl", ["AAA"]), QuoteClient()
order = next(oms.orders())
policy.send(feed.publish("AAA", 99, 100), 1, episode_id="e1", time_remaining_sec=60)
oms.report(order, "FILLED", 10, 100)
"""
STILL_POLLING = """
import threading, time
from stream_shield.clients import OmsClient
oms = OmsClient(name="busy")
threading.Thread(target=lambda: list(oms.orders()), daemon=True).start()
while not oms.is_ready:
    time.sleep(0.1)
"""


@pytest.mark.slow
def test_a_program_that_never_closes_its_clients_exits_and_loses_nothing(rig):
    rig.init()
    publish(rig, order(1))
    programs = [rig.spawn("-c", program) for program in (NEVER_CLOSED, STILL_POLLING)]
    assert [program.wait(60) for program in programs] == [0, 0]
    assert [len(rig.read(topic)) for topic in ("executions", "proposals", "quotes")] == [1, 1, 1]
