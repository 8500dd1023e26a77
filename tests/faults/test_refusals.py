"""What is lost or laid out wrongly gets a refusal with the remedy, and never a fresh budget."""

import pytest
from confluent_kafka import KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import NewPartitions

from stream_shield.errors import ShieldError
from stream_shield.kafka.connection import partition_of
from stream_shield.kafka.scan import scan
from stream_shield.kafka.topics import TOPICS, create_topics, read_layout
from stream_shield.service.state.restore import take_over
from tests.faults.tampering import Tampered, delete_topic, outcome, refusal, serve, start_on
from tests.rig import eventually, patient_limits


@pytest.fixture
def owner(rig):
    rig.init().position(0)
    rig.quote()
    running = rig.start()
    rig.decide(10)
    return running


def state_records(rig):
    return [(record.key(), record.value()) for page in scan(rig.connection, "state", 0) for record in page]


def replace_state(rig, records):
    delete_topic(rig, "state")
    create_topics(rig.connection, None)
    producer = rig.connection.producer()
    for key, value in records:
        producer.produce(rig.settings.topic("state"), value, key)
    producer.flush()


def test_executions_deleted_unread_are_refused_until_an_operator_accepts_unknown_positions(rig, owner):
    owner.stop()
    rig.report(rig.wait_for("orders")[0], "FILLED", 10.0)
    (deleted,) = rig.connection.admin.delete_records([TopicPartition(rig.settings.topic("executions"), 0, 2)]).values()
    deleted.result()
    assert "was read up to 1 and now holds 2 to 2" in (message := refusal(rig.start()))
    assert "--skip-lost-records" in message
    rig.start(skip_lost=True)
    assert outcome(rig.decide(10)) == (0, "POSITION_UNKNOWN")
    assert [alert.kind for alert in rig.wait_for("alerts")] == ["RECORDS_LOST"]


def test_a_state_topic_that_is_replaced_empty_older_or_partial_is_refused(rig, owner):
    older = state_records(rig)
    rig.decide(10)
    whole = state_records(rig)
    replace_state(rig, [])
    assert "was deleted and made again" in refusal(owner)
    assert "is empty though the shield has run here" in refusal(rig.start())
    counters = [(key, value) for key, value in whole if key in (b'["progress"]', b'["ledger"]')]
    for records, why in (
        (older, "is older than the shield's last commit"),
        (counters, "is not the state that was committed"),
    ):
        replace_state(rig, records)
        with pytest.raises(ShieldError, match=why):
            take_over(rig.connection, 0, read_layout(rig.connection), False)
    replace_state(rig, whole)
    rig.start()
    assert rig.decide(10).order_id == "desk-3"


def test_proposals_partitioned_by_crc32_are_vetoed_and_the_alert_names_the_setting(rig):
    accounts = [f"a{n}" for n in range(6)]
    rig.init(patient_limits(accounts=accounts), partitions=2).quote()
    producer, went_to = Producer({"bootstrap.servers": rig.settings.bootstrap_servers}), {}
    for account in accounts:
        rig.position(0, account)
        value = rig.connection.codec("proposals").encode(rig.proposal(1, account))
        producer.produce(
            rig.settings.topic("proposals"),
            value,
            account,
            on_delivery=lambda _, record: went_to.update({record.key().decode(): record.partition()}),
        )
    producer.flush()
    strays = {account for account in accounts if went_to[account] != partition_of(account, 2)}
    assert 0 < len(strays) < 6
    rig.start()
    assert {d.account: outcome(d) for d in rig.wait_for("decisions", 6)} == {
        account: (0, "WRONG_PARTITION") if account in strays else (1,) for account in accounts
    }
    assert all("partitioner=murmur2_random" in alert.message for alert in rig.wait_for("alerts", len(strays)))


def test_added_partitions_stop_trading_and_the_new_ones_get_no_fresh_budget(rig, owner):
    def widen(topics):
        for done in rig.connection.admin.create_partitions(
            [NewPartitions(rig.settings.topic(t), 2) for t in topics]
        ).values():
            done.result()
        eventually(lambda: all(rig.connection.partitions(topic) == 2 for topic in topics))

    widen(["proposals"])
    assert "from 1 to 2 partitions, so accounts would move away" in refusal(owner)
    assert [alert.kind for alert in rig.wait_for("alerts")] == ["PARTITIONS_CHANGED"]
    with pytest.raises(ShieldError, match="has 1 partitions and must have 2"):
        rig.start()
    widen([topic for topic in TOPICS if topic not in ("proposals", "control")])
    create_topics(rig.connection, None)
    for partition in 0, 1:
        with pytest.raises(ShieldError, match="from 1 to 2 partitions"):
            take_over(rig.connection, partition, read_layout(rig.connection), False)


def test_a_login_that_may_not_commit_ends_the_instance_and_frees_its_partitions(rig):
    def deny(_):
        raise KafkaException(KafkaError(KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED))

    connection = Tampered(rig.init().settings)
    connection.on_commit = deny
    assert "check this login's ACLs" in refusal(start_on(rig, connection))


def test_a_deleted_executions_topic_does_not_hold_up_a_desk_that_no_longer_needs_it(rig):
    rig.init(patient_limits({"inventory_source": "proposal"})).quote()
    serve(rig).stop()
    delete_topic(rig, "executions")
    rig.start()
    assert outcome(rig.decide(5, current_inventory=0.0)) == (5,)
