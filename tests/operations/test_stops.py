"""`halt`, `reduce-only` and `resume`, on a real broker."""

import threading

import pytest
from confluent_kafka import KafkaError, KafkaException

from stream_shield.errors import ShieldError
from stream_shield.kafka.connection import partition_of
from stream_shield.operations.committed_offsets import CommittedOffsets
from tests.rig import patient_limits

WHO = "--by", "ann", "--reason", "a drill"


def test_a_halt_cancels_and_vetoes_until_a_resume_of_its_own_scope(rig, cli):
    rig.init(partitions=2).position(50)
    rig.quote()
    rig.start()
    rig.decide(10)
    assert cli("halt", "--firm", *WHO).rows == ["HALT --firm is applied on partitions 0, 1."]
    assert [order.action for order in rig.wait_for("orders", 2)] == ["NEW", "CANCEL"]
    assert cli("reduce-only", "--account", "desk", "--policy", "rl", *WHO).code == 0

    narrower = cli("resume", "--account", "desk", *WHO)
    assert narrower.code == 1 and "no stop has the scope --account desk" in narrower.err
    assert "Still in force: HALT --firm, by ann" in narrower.out
    assert rig.decide(-10).reason_codes == ("HALTED",)

    resumed = cli("resume", "--firm", *WHO)
    assert resumed.code == 0 and "Still in force: REDUCE_ONLY --account desk --policy rl" in resumed.out
    assert [rig.decide(qty).safe_qty for qty in (10, -80)] == [0, -50]


def test_with_the_shield_down_a_halt_is_kept_and_names_the_partition_that_has_not_applied_it(rig, cli):
    rig.init(partitions=4).position(0)
    rig.quote()
    ran = cli("halt", "--account", "desk", "--wait", 0, *WHO)
    assert (ran.code, ran.out) == (1, "")
    assert f"NOT YET APPLIED on partition {partition_of('desk', 4)}." in ran.err
    rig.start()
    assert rig.decide(10).reason_codes == ("HALTED",)


def test_a_scope_that_is_missing_empty_doubled_or_mistyped_sends_nothing(rig, cli):
    rig.init(patient_limits() + '[accounts.fx]\npolicies = ["carry"]\n[accounts.fx.symbols.EUR]\n')
    for scope in (
        [],
        ["--account", ""],
        ["--firm", "--account", "desk"],
        ["--account", "desk", "--account", "fx"],
        ["--account", "desk", "--symbol", "EUR"],
        ["--symbol", "AAA", "--policy", "carry"],
    ):
        assert cli("halt", *scope, "--wait", 0, *WHO).code == 2, scope
    assert "the nearest name is desk" in cli("halt", "--account", "DSEK", *WHO).err
    assert len(rig.read("control")) == 1


@pytest.mark.parametrize("trouble", ["denied", "stuck"])
def test_a_halt_is_sent_although_the_limits_cannot_be_read(rig, cli, monkeypatch, trouble):
    rig.init()
    over = threading.Event()

    def unreadable(connection):
        if trouble == "stuck":
            over.wait()
        raise ShieldError("no")

    monkeypatch.setattr("stream_shield.operations.stops.limits_in_force", unreadable)
    monkeypatch.setattr("stream_shield.cli.operate.stop_options.CHECK_SECONDS", 0.05)
    ran = cli("halt", "--account", "desk", "--wait", 0, *WHO)
    over.set()
    assert "not checked for typos" in ran.err
    assert [(command.kind, command.account) for command in rig.read("control")[1:]] == [("HALT", "desk")]


def test_the_wait_outlasts_a_coordinator_that_is_loading(rig, cli, monkeypatch):
    failures = [KafkaException(KafkaError(KafkaError.COORDINATOR_LOAD_IN_PROGRESS))]

    next_offsets = CommittedOffsets.next_offsets

    def loading_at_first(*given):
        if failures:
            raise failures.pop()
        return next_offsets(*given)

    monkeypatch.setattr(CommittedOffsets, "next_offsets", loading_at_first)
    rig.init().start()
    assert (cli("halt", "--firm", *WHO).code, failures) == (0, [])


def test_a_stop_whose_scope_has_left_the_limits_can_be_lifted(rig, cli):
    rig.init().command("HALT", symbol="BBB")
    rig.command("SET_LIMITS", limits=patient_limits(symbols=["AAA"]))
    rig.start()
    assert cli("resume", "--symbol", "BBB", *WHO).code == 0
    assert cli("status", "--json").json["stops"] == []


def test_an_unreadable_command_halts_the_firm_and_the_alert_s_remedy_works(rig, cli):
    rig.init().position(0)
    rig.quote()
    rig.send_bytes("control", b"halt please")
    assert "UNREADABLE --firm 0 - it halts the firm" in cli("status").rows
    rig.start()
    assert rig.decide(10).reason_codes == ("HALTED",)
    assert "`stream-shield resume --firm`" in rig.wait_for("alerts")[0].message
    assert cli("resume", "--firm", *WHO).code == 0
    assert rig.decide(10).safe_qty == 10


def test_stops_and_limits_survive_a_restart(rig, cli, saved):
    rig.init().position(0, symbol="*")
    rig.quote(), rig.quote(symbol="BBB")
    first = rig.start()
    assert cli("halt", "--symbol", "BBB", *WHO).code == 0
    assert cli("limits", "apply", saved(patient_limits(max_order_size=40)), "--based-on", 1).code == 0
    first.stop()
    rig.start()
    assert rig.decide(100).safe_qty == 40
    assert rig.decide(100, symbol="BBB").reason_codes == ("HALTED",)
