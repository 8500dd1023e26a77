"""The journal's format.

A value is one byte, the format version, and then a page in MessagePack, with every field by name. A partition's pages
are numbered from 0 without gaps, and page 0 starts from an empty ledger. The key is `entries` or `snapshot`.
"""

from collections.abc import Iterator, Mapping
from typing import Any, Final, TypeAlias

import msgspec

from stream_shield.engine.entries import Entry
from stream_shield.engine.events import AnyEvent, Event
from stream_shield.storage import format_1
from stream_shield.storage.formats import FORMAT, VERSION, split_format, unreadable
from stream_shield.version import __version__

ENTRIES_KEY: Final = b"entries"
SNAPSHOT_KEY: Final = b"snapshot"
PAGE_BYTES: Final = 1_000_000
PAGE_ENTRIES: Final = 2000
"""More would often pass `PAGE_BYTES`, and be encoded twice."""


class Numbered(msgspec.Struct, gc=False, forbid_unknown_fields=True, tag=True):
    """`snapshot_at` is the clock at the last snapshot begun on or before this page, or 0 before the first.

    `release` made the page, in `format`. A page of format 1 has been migrated, and has no events.
    """

    number: int
    partitions: int
    snapshot_at: int
    release: str
    format: int


class EntriesPage(Numbered):
    """Each event follows the entry that caused it, perhaps on the next page."""

    entries: list[Entry | AnyEvent]

    def inputs(self) -> list[Entry]:
        """What a replay applies: the entries without the events."""
        return [entry for entry in self.entries if not isinstance(entry, Event)]


class SnapshotPage(Numbered):
    """A part of the ledger as it stood after the entries before it, as the state topic's keys and values."""

    part: int
    parts: int
    records: dict[bytes, bytes | None]


Page: TypeAlias = EntriesPage | SnapshotPage

_pack: Final = msgspec.msgpack.Encoder().encode
_unpack: Final = msgspec.msgpack.Decoder(Page).decode


def encode_page(page: Page) -> bytes:
    return VERSION + _pack(page)


def decode_page(value: bytes | None) -> Page:
    version, body = split_format(value, "a journal page")
    try:
        page: Page = _unpack(body) if version == FORMAT else _migrated(msgspec.msgpack.decode(body))
    except (TypeError, ValueError) as error:
        raise unreadable("a journal page", error, "find what else writes to the journal") from None
    return page


def _migrated(row: Any) -> Page:
    match row:
        case [1, number, partitions, snapshot_at, rows]:
            return EntriesPage(number, partitions, snapshot_at, format_1.RELEASE, 1, [*map(format_1.read_entry, rows)])
        case [2, number, partitions, snapshot_at, part, parts, records]:
            return SnapshotPage(number, partitions, snapshot_at, format_1.RELEASE, 1, part, parts, records)
    raise ValueError("it is of no known kind")


def entry_pages(entries: list[Entry | AnyEvent], number: int, partitions: int, snapshot_at: int) -> list[bytes]:
    if len(entries) <= PAGE_ENTRIES:
        value = encode_page(EntriesPage(number, partitions, snapshot_at, __version__, FORMAT, entries))
        if len(value) <= PAGE_BYTES or len(entries) == 1:
            return [value]
    half = len(entries) // 2
    first = entry_pages(entries[:half], number, partitions, snapshot_at)
    return first + entry_pages(entries[half:], number + len(first), partitions, snapshot_at)


def snapshot_pages(records: Mapping[bytes, bytes | None], number: int, partitions: int, at: int) -> list[bytes]:
    parts = list(_parts(records))
    return [
        encode_page(
            SnapshotPage(number + n, partitions, at, __version__, FORMAT, part=n, parts=len(parts), records=part)
        )
        for n, part in enumerate(parts)
    ]


def _parts(records: Mapping[bytes, bytes | None]) -> Iterator[dict[bytes, bytes | None]]:
    part: dict[bytes, bytes | None] = {}
    size = 0
    for key, value in records.items():
        if size > PAGE_BYTES:
            yield part
            part, size = {}, 0
        part[key] = value
        size += len(key) + len(value or b"")
    yield part
