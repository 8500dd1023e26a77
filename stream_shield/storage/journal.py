"""The journal's format.

A value is one byte, the format version, and then a page in MessagePack. A partition's pages are numbered from 0
without gaps, and page 0 starts from an empty ledger. The key is `entries` or `snapshot`.
"""

from collections.abc import Iterator, Mapping
from typing import Final, TypeAlias

import msgspec

from stream_shield.engine.entries import Entry
from stream_shield.errors import ShieldError
from stream_shield.storage.state import VERSION, payload

ENTRIES_KEY: Final = b"entries"
SNAPSHOT_KEY: Final = b"snapshot"
PAGE_BYTES: Final = 500_000
PAGE_ENTRIES: Final = 1500
"""More would often pass `PAGE_BYTES`, and be encoded twice."""


class Numbered(msgspec.Struct, array_like=True, gc=False):
    """`snapshot_at` is the clock at the last snapshot begun on or before this page, or 0 before the first."""

    number: int
    partitions: int
    snapshot_at: int


class EntriesPage(Numbered, tag=1):
    entries: list[Entry]


class SnapshotPage(Numbered, tag=2):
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
    try:
        page: Page = _unpack(payload(value, "a journal page"))
    except msgspec.DecodeError as error:
        raise ShieldError(f"a journal page is damaged: {error}") from None
    return page


def entry_pages(entries: list[Entry], number: int, partitions: int, snapshot_at: int) -> list[bytes]:
    if len(entries) <= PAGE_ENTRIES:
        value = encode_page(EntriesPage(number, partitions, snapshot_at, entries))
        if len(value) <= PAGE_BYTES or len(entries) == 1:
            return [value]
    half = len(entries) // 2
    first = entry_pages(entries[:half], number, partitions, snapshot_at)
    return first + entry_pages(entries[half:], number + len(first), partitions, snapshot_at)


def snapshot_pages(records: Mapping[bytes, bytes | None], number: int, partitions: int, at: int) -> list[bytes]:
    parts = list(_parts(records))
    return [encode_page(SnapshotPage(number + n, partitions, at, n, len(parts), part)) for n, part in enumerate(parts)]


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
