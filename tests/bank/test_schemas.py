import io
import itertools
import json
import random
from decimal import Decimal

import fastavro
import pytest
from fastavro.read import SchemaResolutionError
from fastavro.utils import generate_many
from msgspec.structs import replace

from stream_shield.errors import InputError
from stream_shield.kafka.connection import KINDS, Connection
from stream_shield.kafka.publisher import Publisher
from stream_shield.kafka.settings import Settings
from stream_shield.model.messages import Command, Execution, Proposal, Quote
from stream_shield.wire import avro
from stream_shield.wire.codec import UnreadableError
from stream_shield.wire.schemas import plain_schema, released_texts, schema_text
from tests.bank.schemas import NEWER, OLDER, PROPOSAL, body, changed, record_of, single_object

EVERY_KIND = pytest.mark.parametrize("kind", list(dict.fromkeys(KINDS.values())))
MILLIS = {"type": "long", "logicalType": "timestamp-millis"}
PRICE = {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 4}
FEED = {"quote_fields": "symbol=ticker, seq=no, bid=top.bid, ask=top.ask, sent_at=time"}
QUOTE = Quote("AAA", 7, 100.01, 100.07, 1_700_000_000_123_000)


@pytest.fixture
def codec(tmp_path):
    def codec(topic, *schemas, **settings):
        for number, schema in enumerate(schemas):
            (tmp_path / f"{number}.avsc").write_text(json.dumps(schema))
        return Connection(Settings(bootstrap_servers="unused", writer_schemas=tmp_path, **settings)).codec(topic)

    return codec


def can_read(reader, writer):
    """By fastavro's own resolution, on records that reach every branch and symbol."""
    random.seed(1)
    try:
        for record in generate_many(writer, 100):
            fastavro.schemaless_reader(io.BytesIO(body(writer, record)), writer, reader)
    except SchemaResolutionError:
        return False
    return True


@EVERY_KIND
def test_each_schema_has_its_copy_among_the_released(kind):
    released = [plain_schema(text) for text in released_texts(kind)]
    remedy = f"copy it to schemas/released/{kind.__name__.lower()}-{len(released) + 1}.avsc, and keep the others"
    assert plain_schema(schema_text(kind)) in released, remedy


@EVERY_KIND
def test_a_schema_reads_every_released_version(kind):
    assert all(can_read(plain_schema(schema_text(kind)), plain_schema(text)) for text in released_texts(kind))


@pytest.mark.parametrize("kind", [kind for kind in dict.fromkeys(KINDS.values()) if kind not in (Execution, Command)])
def test_every_version_can_read_every_other_unless_only_the_shield_reads_it(kind):
    """The shield is upgraded before those who write executions and commands, so those two may gain enum symbols."""
    versions = [plain_schema(text) for text in (schema_text(kind), *released_texts(kind))]
    assert all(can_read(reader, writer) for reader, writer in itertools.permutations(versions, 2))


def test_the_compatibility_check_sees_a_breaking_change():
    own = changed(Execution)
    more_statuses = own["fields"][2]["type"] | {"symbols": [*own["fields"][2]["type"]["symbols"], "BUSTED"]}
    assert not can_read(changed(Execution, add=[{"name": "venue", "type": "string"}]), own)
    assert not can_read(own, changed(Execution, status=more_statuses))
    assert not can_read(own, changed(Execution, symbol="long"))


def test_a_released_schema_is_read_with_no_setting(monkeypatch):
    monkeypatch.setattr(avro, "released_texts", lambda kind: [json.dumps(OLDER)])
    assert avro.AvroCodec(Proposal).decode(single_object(OLDER, PROPOSAL)) == PROPOSAL


def test_older_newer_and_own_records_are_read_in_one_batch(codec):
    proposals = codec("proposals", OLDER, NEWER)
    priced = replace(PROPOSAL, limit_price=99.5)
    values = [proposals.encode(priced), single_object(OLDER, priced), single_object(NEWER, priced)]
    assert proposals.decode_all(values * 20) == [priced, PROPOSAL, priced] * 20


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        (changed(Proposal, drop=["proposed_qty"]), "no field proposed_qty"),
        (changed(Proposal) | {"name": "Suggestion"}, "no Proposal record"),
        (changed(Proposal, step=["null", "long"], sent_at=[MILLIS, "string"]), "unit of a value"),
        (changed(Proposal, step="int", sent_at={"type": "long", "logicalType": "local-timestamp-micros"}), "UTC"),
        (changed(Proposal, step={"type": "array", "items": "null"}), "takes no bytes"),
        (changed(Proposal, step={"type": "array", "items": record_of("Empty")}), "takes no bytes"),
        (changed(Proposal, base_reward=["null", "Proposal"]), "recursive"),
        (changed(Proposal, proposed_qty=PRICE | {"precision": 10**9, "scale": 10**9}), "scale"),
    ],
)
def test_a_schema_that_cannot_be_read_safely_is_refused_with_the_cause(codec, schema, cause):
    with pytest.raises(UnreadableError, match=cause):
        codec("proposals", schema).decode(avro.single_object_header(json.dumps(schema)) + b"\xfe" * 8 + b"\x7f")


def test_a_damaged_record_of_another_schema_is_unreadable_and_raises_nothing_else(codec):
    proposals, good, dice = codec("proposals", NEWER), single_object(NEWER, PROPOSAL), random.Random(1)
    cut = [good[:size] for size in range(len(good))]
    assert {type(each) for each in proposals.decode_all([*cut, good + b"\0"])} == {UnreadableError}
    noisy = [good[:place] + dice.randbytes(9) + good[place + 9 :] for place in range(10, len(good)) for _ in range(40)]
    assert {type(each) for each in proposals.decode_all(noisy)} == {Proposal, UnreadableError}


def test_a_file_that_is_no_schema_is_named(codec):
    with pytest.raises(InputError, match=r"0\.avsc is no self-contained Avro schema"):
        codec("proposals", {"type": "record"})


def test_a_desks_avro_quotes_are_mapped_with_decimal_prices_and_milliseconds(codec):
    top = record_of("Top", bid=["null", PRICE], ask=PRICE)
    schema = record_of("Tick", venue="string", ticker="string", no="int", top=top, time=MILLIS)
    prices = {"bid": Decimal("100.0100"), "ask": Decimal("100.0700")}
    tick = {"venue": "X", "ticker": "AAA", "no": 7, "top": prices, "time": 1_700_000_000_123}
    quotes = codec("quotes", schema, **FEED)
    assert quotes.decode(single_object(schema, tick)) == QUOTE
    with pytest.raises(UnreadableError, match="bid"):
        quotes.decode(single_object(schema, tick | {"top": prices | {"bid": None}}))
    with pytest.raises(UnreadableError, match="no field symbol: name the feed's own in the quote_fields"):
        codec("quotes", schema).decode(single_object(schema, tick))


def test_a_schema_that_differs_only_in_its_unit_of_time_is_read_in_that_unit(codec):
    schema = changed(Quote, sent_at=MILLIS)
    value = single_object(schema, replace(QUOTE, sent_at=1_700_000_000_123))
    assert codec("quotes", schema).decode_all([value] * 40) == [QUOTE] * 40


@pytest.mark.parametrize(
    ("bid", "ask", "time", "settings"),
    [
        (100.01, 100.07, 1_700_000_000_123_000, {}),
        ("100.01", "100.0700", "2023-11-14T23:13:20.123+01:00", {}),
        (1_000_100, 1_000_700, 1_700_000_000_123_000_999, {"quote_price_scale": 4, "quote_time_unit": "ns"}),
        (100.01, 100.07, 1_700_000_000.123, {"quote_time_unit": "s"}),
        (100.01, 100.07, "1700000000123", {"quote_time_unit": "ms"}),
    ],
)
def test_a_desks_json_quotes_are_mapped(codec, bid, ask, time, settings):
    tick = {"ticker": "AAA", "no": 7, "top": {"bid": bid, "ask": ask}, "time": time}
    assert codec("quotes", json_topics="quotes", **FEED, **settings).decode(json.dumps(tick).encode()) == QUOTE


@pytest.mark.parametrize("time", ["2023-11-14T22:13:20", True, None, 1e400, 10**30, "²", [1], "9" * 5000])
def test_a_time_that_is_no_moment_is_unreadable(codec, time):
    tick = {"ticker": "AAA", "no": 7, "top": {"bid": 1, "ask": 2}, "time": time}
    with pytest.raises(UnreadableError, match="sent_at"):
        codec("quotes", json_topics="quotes", **FEED).decode(json.dumps(tick).encode())


def test_nothing_is_published_to_a_mapped_feed():
    with pytest.raises(InputError, match="someone else's feed"):
        Publisher(Connection(Settings(bootstrap_servers="127.0.0.1:1", **FEED))).send("quotes", QUOTE)
