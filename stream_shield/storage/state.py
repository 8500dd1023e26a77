"""The state topic's format.

A key is a JSON array that starts with the record's kind. A value is one byte, the format version, and then the
record's fields by name: in JSON, whose integers have no size limit, or in MessagePack where there may be a NaN.
"""

from collections.abc import Iterable, Mapping
from typing import Final

import msgspec

from stream_shield.engine import records
from stream_shield.engine.records import Keyed, Record
from stream_shield.errors import NewerFormatError
from stream_shield.storage import format_1
from stream_shield.storage.formats import FORMAT, VERSION, split_format, unreadable
from stream_shield.storage.progress import Progress

KINDS: Final[dict[str, type[Record]]] = {
    "progress": Progress,
    "ledger": records.LedgerRecord,
    "limits": records.LimitsRecord,
    "account": records.AccountRecord,
    "book": records.BookRecord,
    "order": records.OrderRecord,
    "external": records.OrderRecord,
    "parent": records.ParentRecord,
    "window": records.WindowPage,
    "stop": records.Stop,
    "standing": records.AlertedCondition,
    "storm": records.Storm,
    "waiting": records.WaitingProposal,
}
PACKED: Final = frozenset({"limits", "waiting"})

_json: Final = msgspec.json.Encoder().encode
_pack: Final = msgspec.msgpack.Encoder().encode
_readers: Final = {
    name: (msgspec.msgpack.Decoder(kind) if name in PACKED else msgspec.json.Decoder(kind)).decode
    for name, kind in KINDS.items()
}


def encode_state(keyed: Iterable[Keyed]) -> dict[bytes, bytes | None]:
    return {
        _json(key): None if record is None else VERSION + (_pack(record) if key[0] in PACKED else _json(record))
        for key, record in keyed
    }


def decode_state(stored: Mapping[bytes, bytes | None]) -> list[Record]:
    """Records of an older format come back migrated. A topic may hold both, since only what changes is rewritten."""
    return [_decode(key, value) for key, value in stored.items() if value is not None]


def _decode(key: bytes, value: bytes) -> Record:
    version, body = split_format(value, "a state record")
    try:
        kind = key[2 : key.index(b'"', 2)].decode()
        if kind not in KINDS:
            raise NewerFormatError(f"the state has a record of the unknown kind {kind!r:.50}: upgrade stream-shield")
        record: Record = _readers[kind](body) if version == FORMAT else format_1.read_record(kind, body)
    except (KeyError, TypeError, ValueError) as error:
        raise unreadable(f"state record {key!r:.200}", error, "run `stream-shield repair state`") from None
    return record
