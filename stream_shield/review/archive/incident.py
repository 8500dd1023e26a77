"""The archive in an incident file."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import fastavro
from fastavro.schema import SchemaParseException

from stream_shield.errors import InputError
from stream_shield.model.messages import Decision, Order, Trace
from stream_shield.review.archive.base import Committed, ControlRow
from stream_shield.review.archive.incident_format import FORMAT, FORMAT_KEY, digest
from stream_shield.storage.journal import Page, decode_page
from stream_shield.wire.json import from_fields

_DAMAGE = (EOFError, ValueError, LookupError, TypeError, OverflowError, MemoryError, StopIteration, zlib.error)


class IncidentFile:
    """The whole file is checked on opening, so that nothing is shown from one that is cut short or damaged."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.name = str(path)
        # Each section's blocks: the offset, and the moment after which a replay can start there.
        self._blocks: defaultdict[tuple[str, int], list[tuple[int, int | None]]] = defaultdict(list)
        try:
            summary = self._index()
        except InputError:
            raise
        except (*_DAMAGE, SchemaParseException):
            summary = None
        if summary is None:
            raise InputError(f"{path} is truncated or damaged: copy it again, or export the window again")
        self.partitions: int = summary["partitions"]
        self.since: int = summary["since"]
        self.until: int = summary["until"]
        self._span: tuple[int, int] = summary["first_at"], summary["last_at"]

    def _index(self) -> dict[str, Any] | None:
        with self._path.open("rb") as file:
            foreign = InputError(
                f"{self._path} is not an incident file: make one with `stream-shield export --incident`"
            )
            if not b"Obj\x01".startswith(file.read(4)):
                raise foreign
            file.seek(0)
            blocks = fastavro.block_reader(file)
            if "stream_shield.Incident" not in blocks.metadata["avro.schema"]:
                raise foreign
            if (version := blocks.metadata[FORMAT_KEY]) != FORMAT:
                raise InputError(
                    f"{self._path} has format {version!r:.20}, and this release reads {FORMAT}: upgrade it"
                )
            first: Any = None
            for block in blocks:
                first, offset = next(iter(block)), block.offset
                self._blocks[first["section"], first["partition"]].append((offset, first["item"].get("starts_at")))
            summary = first["item"] if first and first["section"] == "summary" else None
            return summary if summary and summary["sha256"] == digest(file, offset, summary) else None

    def _items(self, blocks: list[tuple[int, int | None]]) -> Iterator[list[Any]]:
        with self._path.open("rb") as file:
            reader: Any = fastavro.block_reader(file)
            for offset, _ in blocks:
                file.seek(offset)
                yield [record["item"] for record in next(reader)]

    def pages(self, partition: int, since: int) -> Iterator[Page]:
        blocks = self._blocks["journal", partition]
        start = max((n for n, (_, at) in enumerate(blocks) if at is not None and at < since), default=0)
        return (decode_page(item["page"]) for items in self._items(blocks[start:]) for item in items)

    def committed(self, topic: Committed, partition: int, since: int) -> Iterator[Sequence[Decision | Order]]:
        for items in self._items(self._blocks[topic, partition]):
            yield [_message(topic, item) for item in items]

    def came_later(self, message: Decision | Order) -> bool:
        return False

    def control(self) -> Iterator[ControlRow]:
        return (ControlRow(**item) for items in self._items(self._blocks["control", 0]) for item in items)

    def span(self) -> tuple[int, int]:
        return self._span


def _message(topic: Committed, item: dict[str, Any]) -> Decision | Order:
    message = from_fields(Decision, item) if topic == "decisions" else from_fields(Order, item)
    message.trace = item["traceparent"] and Trace(item["traceparent"])
    return message
