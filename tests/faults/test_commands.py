"""Every reader judges the control topic alike, and none goes past a command that it cannot honour."""

import pytest

from stream_shield.kafka.connection import now
from stream_shield.kafka.control_log import limits_in_force
from stream_shield.kafka.decoding import COMMAND_FORMAT, NewerCommandError
from stream_shield.kafka.scan import scan
from stream_shield.kafka.tail import Tail
from stream_shield.kafka.trimming import COMMAND_FORMAT_HEADER
from stream_shield.model.messages import Command
from stream_shield.operations.committed_offsets import CommittedOffsets
from tests.faults.tampering import outcome, refusal, serve
from tests.rig import eventually, patient_limits


@pytest.mark.parametrize("is_running", [False, True])
def test_limits_refused_for_their_base_do_not_configure_the_market(rig, is_running):
    rig.init().position(0)
    running = serve(rig) if is_running else None
    rig.command("SET_LIMITS", limits=patient_limits(symbols=["REFUSED"]), based_on=0)
    running = running or serve(rig)
    assert [alert.kind for alert in rig.wait_for("alerts")] == ["LIMITS_REFUSED"]
    assert "REFUSED" not in running.shield.quotes.market.tapes
    assert "AAA" in running.shield.quotes.market.tapes


@pytest.mark.slow
def test_a_command_of_a_newer_format_stops_every_reader_but_not_a_halt(rig):
    rig.init().position(0)
    rig.quote()
    running = rig.start()
    rig.decide(10)
    # In one batch, and the second as readable as the first: only the header says that it means more.
    producer, codec = rig.connection.producer({"linger.ms": 1000}), rig.connection.codec("control")
    for kind, written in ("HALT", COMMAND_FORMAT), ("RESUME", COMMAND_FORMAT + 1):
        value = codec.encode(Command(kind, "risk", "a test", now()))
        producer.produce(rig.settings.topic("control"), value, headers={COMMAND_FORMAT_HEADER: str(written)})
    producer.flush()

    said = f"offset 2 of {rig.settings.topic('control')} has format {COMMAND_FORMAT + 1}"
    assert said in refusal(running)
    assert [order.action for order in rig.wait_for("orders", 2)] == ["NEW", "CANCEL"]
    with CommittedOffsets(rig.connection, "control") as progress:
        eventually(lambda: progress.next_offsets([0]) == {0: 2})
    for command in "run", "status":
        result = rig.cli(command)
        assert (result.returncode, said in result.stderr, "upgrade" in result.stderr) == (1, True, True)
    with pytest.raises(NewerCommandError):
        limits_in_force(rig.connection)
    with Tail(rig.connection, "control", since=0) as tail, pytest.raises(NewerCommandError):
        eventually(lambda: tail.poll(0.1) and False)

    assert "Sent HALT" in rig.cli("halt", "--account", "desk", "--reason", "a drill", "--wait", 0).stderr
    *_, halt = (record for records in scan(rig.connection, "control", 0) for record in records)
    assert (halt.offset(), halt.headers()) == (3, [(COMMAND_FORMAT_HEADER, b"2")])


@pytest.mark.parametrize("headers", [None, {COMMAND_FORMAT_HEADER: "three"}])
def test_garbage_that_names_no_newer_format_halts_the_firm(rig, headers):
    rig.init().position(0)
    rig.quote()
    rig.send_bytes("control", b"halt please", headers=headers)
    rig.start()
    assert outcome(rig.decide(10)) == (0, "HALTED")
