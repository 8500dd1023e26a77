import json
import signal
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext

from stream_shield.clients import OmsClient, PolicyClient, Settings
from stream_shield.demo.broker.server_properties import free_ports
from stream_shield.kafka.connection import now, partition_of
from stream_shield.kafka.scan import scan
from stream_shield.operations.sending import await_command
from tests.bank.programs import apicurio, http
from tests.bank.schemas import NEWER, OLDER, confluent, record_of
from tests.rig import Rig, eventually, patient_limits

pytestmark = pytest.mark.programs


@pytest.fixture(scope="module")
def registry():
    with apicurio() as started:
        yield started


class Desk(Rig):
    def __init__(self, settings, url):
        super().__init__(Settings(**settings.model_dump(), schema_registry={"url": url}))
        self.url, self.client = url, SchemaRegistryClient({"url": url})

    def register(self, topic, schema):
        return self.client.register_schema(f"{self.settings.topic(topic)}-value", Schema(json.dumps(schema), "AVRO"))


@pytest.fixture
def desk(settings, registry):
    with Desk(settings, registry[1]) as desk:
        yield desk


def test_a_desk_trades_in_confluent_framing_on_its_own_quotes(desk, tmp_path):
    price = {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 4}
    millis = {"type": "long", "logicalType": "timestamp-millis"}
    tick = record_of("Tick", ticker="string", seq="int", bid=price, ask=price, time=millis)
    fields = {"ticker": "AAA", "seq": 9, "bid": Decimal("100.01"), "ask": Decimal("100.03"), "time": now() // 1000}
    mapping = {"symbol": "ticker", "sent_at": "time"}
    desk.init().spawn(env={"STREAM_SHIELD_QUOTE_FIELDS": "symbol=ticker,sent_at=time"})
    mapped = desk.settings.model_copy(update={"quote_fields": mapping})
    with OmsClient(desk.settings) as oms, PolicyClient("desk", "rl", ["AAA"], mapped) as policy:
        oms.report_positions("desk", {"AAA": 0})
        oms.flush()
        desk.send_bytes("quotes", confluent(desk.register("quotes", tick), tick, fields))
        decision = policy.propose(next(policy.quotes()), 150, episode_id="e1", time_remaining_sec=3600)
        assert (decision.safe_qty, decision.bid, decision.ask) == (100, 100.01, 100.03)
        assert next(oms.orders()).qty == 100
    for topic, field in ("orders", "qty"), ("interceptions", "safe_qty"):
        ((record,),) = scan(desk.connection, topic, 0)
        read = AvroDeserializer(desk.client, conf={"subject.name.strategy.type": "TOPIC"})
        assert read(record.value(), SerializationContext(record.topic(), MessageField.VALUE))[field] == 100
    assert desk.client.get_versions(f"{desk.settings.topic('quotes')}-value") == [1]
    assert desk.cli("replay", "--verify").returncode == 0


def test_an_outage_is_waited_out_while_known_schemas_and_halts_go_on(desk, registry):
    desk.init(patient_limits(accounts=("desk", "bank")), partitions=2)
    for account in "desk", "bank":
        desk.position(0, account)
    desk.quote()
    older = desk.register("proposals", OLDER)
    (port,) = free_ports(1)
    desk.spawn(env={"STREAM_SHIELD_HTTP_PORT": str(port)})
    desk.send_bytes("proposals", b"\0\0\1\2\3" + b"no such id")
    desk.send_bytes("proposals", confluent(older, OLDER, desk.proposal(1)))
    desk.propose(2, account="bank")
    assert {(each.safe_qty, each.partition) for each in desk.wait_for("decisions", 2)} == {(1, 0), (2, 1)}
    assert "no schema for its id 66051" in desk.wait_for("alerts")[0].message
    newer = desk.register("proposals", NEWER)
    registry[0].send_signal(signal.SIGSTOP)
    try:
        desk.send_bytes("proposals", confluent(older, OLDER, desk.proposal(3)))
        desk.send_bytes("proposals", confluent(newer, NEWER, desk.proposal(4)))
        eventually(lambda: http(f"http://127.0.0.1:{port}/readyz")[0] == 503)
        assert desk.decide(5, account="bank").safe_qty == 5
        halted = desk.cli("halt", "--account", "bank", "--reason", "a drill", "--wait", 0)
        assert "Sent HALT" in halted.stderr
        control = desk.connection.end_offset("control", 0) - 1
        assert await_command(desk.connection, control, [partition_of("bank", 2)], 90) == []
        assert desk.decide(6, account="bank").reason_codes == ("HALTED",)
        assert sorted(decision.proposed_qty for decision in desk.read("decisions")) == [1, 2, 3, 5, 6]
    finally:
        registry[0].send_signal(signal.SIGCONT)
    assert desk.wait_for("decisions", where=lambda decision: decision.proposed_qty == 4)[0].safe_qty == 4
    assert len(desk.read("alerts")) == 1
