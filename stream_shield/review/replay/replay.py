"""Runs the journal through the engine again."""

import heapq
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

from stream_shield.engine.bookkeeper import Bookkeeper
from stream_shield.engine.entries import Entry
from stream_shield.errors import ShieldError
from stream_shield.kafka.connection import owns
from stream_shield.model.messages import Alert, Output
from stream_shield.review.archive.base import CLOCK_SLACK, Archive, narrowed, not_held
from stream_shield.review.archive.pages import begins_at, ends_at, find_start
from stream_shield.review.replay.filters import covers_alert
from stream_shield.review.selection import Selection
from stream_shield.review.times import iso
from stream_shield.storage.journal import EntriesPage, Page
from stream_shield.storage.state import decode_state


class Replay:
    """One pass over a window, by one of `pages`, `batches` and `outputs`.

    Every partition is read, even for one account: a proposal on the wrong partition is decided there.
    """

    def __init__(self, archive: Archive, selection: Selection) -> None:
        self.archive = archive
        self.selection = narrowed(archive, selection)
        self._pages: dict[int, Iterator[Page]] = {}
        held_from = 0
        for partition in range(archive.partitions):
            pages = archive.pages(partition, self.selection.since)
            start, whole_from = find_start(pages)
            held_from = max(held_from, whole_from)
            if start is not None:
                self._pages[partition] = chain([start], pages)
        self.has_expired = held_from > self.selection.since
        """Whether the window was open at its start, and begins where the oldest pages have gone."""
        if self.has_expired:
            if selection.since or held_from >= selection.until:
                raise not_held(archive, selection, "has expired for some of the window")
            self.selection = replace(self.selection, since=held_from)

    def pages(self, partition: int) -> Iterator[Page]:
        """From the partition's starting point to the end of the window, with no page missing."""
        before: Page | None = None
        for page in self._pages.pop(partition, ()):
            if before is not None and page.number != before.number + 1:
                if ends_at(before) >= self.selection.until:
                    return
                raise self._gap(partition, before, page)
            yield page
            if isinstance(page, EntriesPage) and ends_at(page) >= self.selection.until + CLOCK_SLACK:
                return
            before = page

    def _gap(self, partition: int, before: Page, after: Page) -> ShieldError:
        since, until = (iso(at, self.selection.zone) for at in (ends_at(before), begins_at(after)))
        return ShieldError(
            f"{self.archive.name} [{partition}] has a gap: page {after.number} follows page {before.number}, "
            f"between {since} and {until}. Replay up to it, or from a later snapshot"
        )

    def batches(self) -> Iterator[tuple[Bookkeeper, list[Entry]]]:
        """Entries for the caller to apply, with their partition's ledger. A few may lie outside the window.

        Each ledger comes first with no entries, as it stood at the window's start.
        """
        partitions = [self._batches(partition) for partition in list(self._pages)]
        return iter(heapq.merge(*partitions, key=lambda batch: batch[1][0].at if batch[1] else 0))

    def _batches(self, partition: int) -> Iterator[tuple[Bookkeeper, list[Entry]]]:
        pages = self.pages(partition)
        stored: dict[bytes, bytes | None] = {}
        entries: list[Entry] = []
        for page in pages:
            if isinstance(page, EntriesPage):
                entries = page.inputs()
                break
            stored |= page.records
        ledger = Bookkeeper(partition, partial(owns, partition, page.partitions), decode_state(stored))
        later = (page.inputs() for page in pages if isinstance(page, EntriesPage))
        entries = next(filter(None, (self._lead_in(ledger, each) for each in chain([entries], later))), [])
        yield ledger, []
        yield from ((ledger, each) for each in chain([entries], later) if each)

    def _lead_in(self, ledger: Bookkeeper, entries: list[Entry]) -> list[Entry]:
        """Apply the entries before the window, and return the rest."""
        for place, entry in enumerate(entries):
            if entry.at >= self.selection.since:
                return entries[place:]
            ledger.apply(entry)
            ledger.take_outputs()
        return []

    def outputs(self) -> Iterator[list[Output]]:
        """The selected decisions, orders and alerts, in batches that are never empty."""
        selection = self.selection
        for ledger, entries in self.batches():
            for entry in entries:
                ledger.apply(entry)
            selected = [
                message
                for message in ledger.take_outputs()
                if (
                    covers_alert(selection, message, ledger.view)
                    if isinstance(message, Alert)
                    else selection.covers(message)
                )
            ]
            if selected:
                yield selected

    def nothing_found(self) -> ShieldError:
        return not_held(self.archive, self.selection)
