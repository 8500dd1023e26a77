"""What a journal page says of time, and where a replay can start."""

from collections.abc import Iterator

from stream_shield.review.archive.base import StoredPage
from stream_shield.storage.journal import EntriesPage, Page, SnapshotPage


def is_start(page: Page) -> bool:
    return page.number == 0 or (isinstance(page, SnapshotPage) and page.part == 0)


def find_start(pages: Iterator[StoredPage]) -> tuple[StoredPage | None, int]:
    """The first page that reading can start from, and the time from which the journal is complete (0 if all of it)."""
    held_from = 0
    for stored in pages:
        page = stored.page
        if is_start(page):
            return stored, begins_at(page) if page.number else 0
        held_from = ends_at(page) + 1
    return None, held_from


def begins_at(page: Page) -> int:
    """A snapshot includes the entries of the microsecond in which it was taken, so it begins one microsecond later."""
    return page.entries[0].at if isinstance(page, EntriesPage) else page.snapshot_at + 1


def ends_at(page: Page) -> int:
    return page.entries[-1].at if isinstance(page, EntriesPage) else page.snapshot_at
