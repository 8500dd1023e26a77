"""The topic configs that `run` refuses, their repair, and the settings that override them."""

import pytest

from stream_shield.errors import InputError, ShieldError
from stream_shield.kafka.connection import Connection
from stream_shield.kafka.settings import Settings
from stream_shield.kafka.topic_config import TopicConfig
from stream_shield.kafka.topics import check_topics
from tests.faults.tampering import configure

HERE = {"bootstrap_servers": "127.0.0.1:1"}


def faults(connection):
    with pytest.raises(ShieldError, match="stream-shield repair topics") as refused:
        check_topics(connection)
    return [line.strip().removeprefix(connection.settings.topic_prefix) for line in str(refused.value).splitlines()[1:]]


def test_every_config_that_could_lose_state_is_named_in_one_refusal_and_repaired(rig):
    rig.init()
    configure(rig, "state", {"cleanup.policy": "compact,delete", "delete.retention.ms": 120_000})
    configure(rig, "control", {"retention.ms": 10**9})
    configure(rig, "executions", {"cleanup.policy": "compact"})
    configure(rig, "orders", {"unclean.leader.election.enable": "true", "max.message.bytes": 1000})
    assert faults(rig.connection) == [
        "oms.executions must have cleanup.policy=delete, not compact",
        "shield.control must have retention.ms=-1, not 1000000000",
        "shield.orders must have unclean.leader.election.enable=false, not true",
        "shield.orders must have max.message.bytes of at least 1000000, not 1000",
        "shield.state must have cleanup.policy=compact, not compact,delete",
        "shield.state must have delete.retention.ms of at least 86400000, not 120000",
    ]
    done = rig.cli("repair", "topics")
    assert (done.returncode, len(done.stdout.splitlines())) == (0, 6)
    check_topics(rig.connection)


def test_a_weaker_value_is_accepted_only_where_the_settings_name_it(rig):
    rig.init()
    configure(rig, "state", {"delete.retention.ms": 3_600_000})

    def given(name, value):
        return Connection(rig.settings.model_copy(update={"topic_config": {name: value}}))

    check_topics(given("state.delete.retention.ms", 3_600_000))
    check_topics(given("state.delete.retention.ms", "any"))
    assert len(faults(given("state.delete.retention.ms", 7_200_000))) == 1
    assert len(faults(given("all.delete.retention.ms", 3_600_000))) == 1


def test_three_replicas_need_two_in_sync():
    def unmet(replicas):
        return list(TopicConfig(Settings(**HERE), "state", replicas).unmet({"min.insync.replicas": "1"}))

    assert (unmet(3), unmet(1)) == (["min.insync.replicas"], [])


def test_the_ways_in_which_services_report_a_safe_value_are_understood():
    assert not TopicConfig(Settings(**HERE), "state", 3).unmet(
        {"delete.retention.ms": "-1", "cleanup.policy": "Compact"}
    )


def test_configs_come_from_variables_and_must_name_a_topic(monkeypatch):
    monkeypatch.setenv("STREAM_SHIELD_TOPIC_CONFIG_STATE_SEGMENT_MS", "any")
    config = TopicConfig(Settings.load(**HERE), "state", 3)
    assert "segment.ms" not in config.required() | config.optional()
    with pytest.raises(InputError, match="must be one of all, proposals"):
        Settings.load(**HERE, topic_config={"segment.ms": 1})
