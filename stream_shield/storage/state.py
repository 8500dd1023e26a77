"""The state topic's format.

A key is a JSON array that starts with the record's kind. A value is one byte, the format version, and then the
record's fields as an array: in JSON, whose integers have no size limit, or in MessagePack where there may be a NaN.
"""

from collections.abc import Iterable, Mapping
from typing import Final

import msgspec

from stream_shield.engine import records
from stream_shield.engine.records import Record
from stream_shield.engine.saving import Keyed
from stream_shield.errors import ShieldError

VERSION: Final = b"\x01"


class Progress(Record):
    """How far a partition has read and written. It commits with the state that it describes."""

    partitions: int
    proposals: int
    executions: int | None
    control: int
    page_no: int = 0
    entries_since_snapshot: int = 0
    snapshot_at: int = 0
    snapshot_records: int = 0
    quote_faults: dict[int, int] = msgspec.field(default_factory=dict)


KINDS: Final[dict[str, type[Record]]] = {
    "progress": Progress,
    "ledger": records.LedgerRecord,
    "limits": records.LimitsRecord,
    "account": records.AccountRecord,
    "book": records.BookRecord,
    "order": records.Tracked,
    "external": records.Tracked,
    "window": records.WindowPage,
    "stop": records.Stop,
    "standing": records.Standing,
    "waiting": records.Waiting,
}
PACKED: Final = frozenset({"limits", "waiting"})

_json: Final = msgspec.json.Encoder().encode
_pack: Final = msgspec.msgpack.Encoder().encode
_readers: Final = {
    _json(name): (msgspec.msgpack.Decoder(kind) if name in PACKED else msgspec.json.Decoder(kind)).decode
    for name, kind in KINDS.items()
}


def encode_state(keyed: Iterable[Keyed]) -> dict[bytes, bytes | None]:
    return {
        _json(key): None if record is None else VERSION + (_pack(record) if key[0] in PACKED else _json(record))
        for key, record in keyed
    }


def decode_state(stored: Mapping[bytes, bytes | None]) -> list[Record]:
    return [_decode(key, value) for key, value in stored.items() if value is not None]


def payload(value: bytes | None, what: str) -> memoryview:
    """What follows the version byte."""
    if not value or value[:1] != VERSION:
        raise ShieldError(
            f"{what} has format version {value[0] if value else 'none'}, and this release reads {VERSION[0]}: "
            "upgrade stream-shield, or find what else writes to this topic"
        )
    return memoryview(value)[1:]


def _decode(key: bytes, value: bytes) -> Record:
    body = payload(value, "a state record")
    try:
        return _readers[key[1 : key.index(b'"', 2) + 1]](body)
    except (KeyError, ValueError) as error:
        raise ShieldError(f"state record {key!r:.200} is damaged ({error}): restore the state topic") from None
