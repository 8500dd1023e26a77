"""The incident file's format, and writing it.

It is an Avro container whose blocks each hold one section of one partition. The last block is the `Summary`, with a
digest of every byte before it, since a container that is cut between blocks would otherwise look whole.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import filterfalse, islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO

import fastavro
from fastavro.write import Writer
from msgspec.structs import asdict

from stream_shield.files.atomic_write import draft_of
from stream_shield.model.messages import Decision, Order
from stream_shield.review.archive.base import Archive, Committed, ControlRow, committed_in, control_before
from stream_shield.review.archive.pages import is_start
from stream_shield.review.replay.replay import Replay
from stream_shield.review.selection import Selection
from stream_shield.storage.journal import EntriesPage, encode_page
from stream_shield.wire.schemas import plain_schema, schema_text

FORMAT_KEY, FORMAT = "stream_shield.incident", "1"
BLOCK_BYTES = 500_000
BLOCK_MESSAGES = 2500
SUMMARY = "partitions", "since", "until", "first_at", "last_at"
KINDS: dict[Committed, type[Decision] | type[Order]] = {"decisions": Decision, "orders": Order}


def _record(name: str, doc: str, **fields: Any) -> dict[str, Any]:
    listed = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "namespace": "stream_shield", "doc": doc, "fields": listed}


def _with_trace(kind: type[Decision] | type[Order]) -> dict[str, Any]:
    schema: dict[str, Any] = plain_schema(schema_text(kind))
    schema["fields"].append({"name": "traceparent", "type": ["null", "string"]})
    return schema


def _schema() -> Any:
    texts = {name: ["null", "string"] for name in ControlRow.__struct_fields__}
    control = texts | {"offset": "long", "sent_at": ["null", "long"], "kind": "string", "limits_version": "long"}
    window = dict.fromkeys(SUMMARY, "long")
    items = [
        _record(
            "Page", "A journal page. A replay can start after starts_at.", starts_at=["null", "long"], page="bytes"
        ),
        *map(_with_trace, KINDS.values()),
        _record("Control", "A record of the control topic.", **control),
        _record("Summary", "The window, and the digest of all the bytes before this block.", **window, sha256="string"),
    ]
    doc = "A part of a stream-shield incident. Times are microseconds since 1970."
    return fastavro.parse_schema(_record("Incident", doc, section="string", partition="int", item=items))


def digest(file: BinaryIO, size: int, summary: dict[str, Any]) -> str:
    """Of the summary's numbers, in decimal with spaces between, and then the file's first `size` bytes."""
    file.seek(0)
    sha256 = hashlib.sha256(" ".join(str(summary[name]) for name in SUMMARY).encode())
    while size and (chunk := file.read(min(size, 2**20))):
        sha256.update(chunk)
        size -= len(chunk)
    return sha256.hexdigest()


def write_incident(archive: Archive, window: Selection, path: Path) -> tuple[list[int], dict[str, int]]:
    """Every account's part of the window. Returns its first and last moments, and each section's count."""
    replay = Replay(archive, Selection(window.since, window.until, zone=window.zone))
    window = replay.selection
    with draft_of(path) as draft, draft.open("w+b") as file:
        writer = Writer(file, _schema(), "deflate", BLOCK_BYTES, metadata={FORMAT_KEY: FORMAT}, compression_level=3)
        counts = dict.fromkeys(("journal", *KINDS, "control", "summary"), 0)
        moments: list[int] = []

        def write(section: str, partition: int, name: str, items: Iterable[dict[str, Any]]) -> None:
            for item in items:
                if item.get("starts_at") is not None:
                    writer.flush()
                writer.write({"section": section, "partition": partition, "item": (f"stream_shield.{name}", item)})
                counts[section] += 1
            writer.flush()

        for partition in range(archive.partitions):
            write("journal", partition, "Page", _pages(replay, partition, moments))
        if not moments:
            raise replay.nothing_found()
        for topic in KINDS:
            for partition in range(archive.partitions):
                messages = filterfalse(archive.came_later, committed_in(archive, topic, partition, window))
                for block in _blocks(topic, partition, messages):
                    writer.write_block(block)
                    counts[topic] += block.num_records
        write("control", 0, "Control", map(asdict, control_before(archive, window)))
        summary = dict(zip(SUMMARY, (archive.partitions, window.since, window.until, *moments), strict=True))
        write("summary", 0, "Summary", [summary | {"sha256": digest(file, file.tell(), summary)}])
    return moments, counts


def _pages(replay: Replay, partition: int, moments: list[int]) -> Iterable[dict[str, Any]]:
    """`moments` is kept as the first and the last that lie in the window."""
    window = replay.selection
    for page in replay.pages(partition):
        if isinstance(page, EntriesPage):
            inside = [entry.at for entry in page.entries if window.since <= entry.at < window.until] + moments
            moments[:] = [min(inside), max(inside)] if inside else []
        yield {"starts_at": page.snapshot_at if is_start(page) else None, "page": encode_page(page)}


def _blocks(topic: Committed, partition: int, messages: Iterator[Decision | Order]) -> Iterator[Any]:
    """Blocks as fastavro copies them, encoded through Arrow.

    Avro writes a union as the branch's number and then its value, so an `Incident` has the bytes of one flat record.
    """
    import pyarrow as pa
    import pyruhvro

    from stream_shield.wire.columns import Columns

    kind, branch = KINDS[topic], 1 + [*KINDS].index(topic)
    columns: Columns[Any] = Columns(kind)
    flat = _record("Flat", "", section="string", of_partition="int", branch="int")
    flat["fields"] += _with_trace(kind)["fields"]
    while batch := list(islice(messages, BLOCK_MESSAGES)):
        place = [pa.repeat(value, len(batch)) for value in (topic, *pa.array([partition, branch], pa.int32()))]
        traces = pa.array([message.trace and message.trace.traceparent for message in batch], pa.string())
        table = pa.record_batch([*place, *columns.table(batch).columns, traces], [f["name"] for f in flat["fields"]])
        (records,) = pyruhvro.serialize_record_batch(table, json.dumps(flat), 1)
        yield SimpleNamespace(num_records=len(batch), bytes_=BytesIO(b"".join(records.to_pylist())))
