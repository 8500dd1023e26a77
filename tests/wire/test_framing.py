import io
import json
import random
from math import inf, nan

import fastavro
import pytest

from stream_shield.model.messages import Alert, Check, Command, Decision, Execution, Order, Proposal, Quote
from stream_shield.wire.avro import AvroCodec
from stream_shield.wire.codec import UnreadableError
from stream_shield.wire.json import JsonCodec
from stream_shield.wire.schemas import schema_text

CHECKS = Check("MAX_ORDER_SIZE", 100.0, 500.0, 500.0, 100.0), Check("HALTED", None, None, nan, 0.0)
MESSAGES = [
    Quote("ÄÖ", -(2**63), nan, inf, 1),
    Proposal("desk", "AAA", "rl", "e1", 2**63 - 1, 7, -0.5, 60.0, 2, 1.5, 99.5, None, 3),
    Execution("desk", "AAA", "EXPIRED", 3, "desk-1", "SELL", 4.0, 99.5, None, 8, "ops", "why"),
    Command("REDUCE_ONLY", "risk", "why", 4, None, "desk", None, "rl", "head of risk", 2),
    Order("CANCEL", "desk-1", 1, "desk", "AAA", "SELL", 4.0, 99.5, "DAY", "rl", "e1", 2, 9, 5),
    Decision("d", "A", "rl", "e", 1, 2, nan, 0.0, True, ("X", "Y"), CHECKS, False, True, 1.0, 2.0, -1.0, 1, 0, 3, 6),
    Alert("OVERFILL", "what", 7, "desk", None, "topic", 0, 5, b"\xff\xfe\x00"),
]
each_message = pytest.mark.parametrize("message", MESSAGES, ids=lambda message: type(message).__name__)


@each_message
@pytest.mark.parametrize("framing", [AvroCodec, JsonCodec])
def test_a_message_reads_back_alone_and_in_a_batch(message, framing):
    codec = framing(type(message))
    value = codec.encode(message)
    assert codec.encode_all([message] * 100) == [value] * 100
    assert {repr(each) for each in (codec.decode(value), *codec.decode_all([value] * 100))} == {repr(message)}


@each_message
def test_the_published_schema_has_every_field_documented_and_reads_the_record(message):
    schema = json.loads(schema_text(type(message)))
    assert all(field["doc"] for field in schema["fields"])
    value = AvroCodec(type(message)).encode(message)
    canonical = fastavro.schema.to_parsing_canonical_form(schema)
    assert value[:10] == b"\xc3\x01" + bytes.fromhex(fastavro.schema.fingerprint(canonical, "CRC-64-AVRO"))
    record = fastavro.schemaless_reader(io.BytesIO(value[10:]), schema)
    assert set(record) == set(message.__struct_fields__) - {"trace"}


@each_message
def test_json_is_strict(message):
    json.loads(JsonCodec(type(message)).encode(message), parse_constant=pytest.fail)


@pytest.mark.parametrize("message", MESSAGES[:3], ids=lambda message: type(message).__name__)
@pytest.mark.parametrize("framing", [AvroCodec, JsonCodec])
def test_a_damaged_record_reads_the_same_in_a_batch_as_alone_and_costs_no_other(message, framing):
    codec, draw = framing(type(message)), random.Random(1)
    good, refused = codec.encode(message), 0
    for _ in range(400):
        cut = draw.randrange(len(good) + 1)
        damaged = good[:cut] + draw.choice([b"", b"\xff" * 11, draw.randbytes(1)]) + good[cut + draw.randrange(3) :]
        (alone,), batch = codec.decode_all([damaged]), codec.decode_all([good] * 40 + [damaged, good])
        assert [repr(each) for each in batch[-2:]] == [repr(alone), repr(message)]
        refused += isinstance(alone, UnreadableError)
    assert refused > 150


@pytest.mark.parametrize(
    "change", [{"seq": 2**63}, {"seq": 1.5}, {"bid": True}, {"bid": None}, {"bid": 10**400}, {"symbol": "\ud800"}]
)
def test_json_that_avro_could_not_carry_is_unreadable(change):
    quote = {"symbol": "A", "seq": 1, "bid": 1, "ask": 2, "sent_at": 3} | change
    with pytest.raises(UnreadableError):
        JsonCodec(Quote).decode(json.dumps(quote).encode())
