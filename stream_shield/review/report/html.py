"""One HTML file that opens offline."""

from datetime import timedelta, timezone
from pathlib import Path

from stream_shield.engine.codes import GUARDS
from stream_shield.files.atomic_write import draft_of
from stream_shield.model.messages import SHIELD
from stream_shield.pages.html import packed, write_page
from stream_shield.review.archive.base import Archive
from stream_shield.review.closeness import BANDS
from stream_shield.review.report.book_figures import BookFigures
from stream_shield.review.report.figures import ReportFigures
from stream_shield.review.report.page_data import plots_of, table_of
from stream_shield.review.report.summary import Opening
from stream_shield.review.selection import Selection
from stream_shield.review.times import as_datetime
from stream_shield.review.wording import counted, percent, quantity
from stream_shield.wire.json import dump_json

PLOTTED_BOOKS = 24
LISTED_BOOKS = 500
TEMPLATE = Path(__file__).with_name("page") / "report.html"


def write_report(archive: Archive, selection: Selection, path: Path) -> list[str]:
    """Returns the report's opening sentences."""
    with draft_of(path) as draft:
        figures = ReportFigures(archive, selection)
        # One offset for the whole report, so that its time axis neither jumps nor repeats when the clocks change.
        offset = as_datetime(figures.first_at, selection.zone).utcoffset() or timedelta()
        zone = timezone(offset)
        story = Opening(figures, zone)
        books = sorted(filter(_is_active, figures.books.values()), key=_interest)
        data = plots_of(figures, books[:PLOTTED_BOOKS]) | {
            "origin": figures.first_at + offset // timedelta(microseconds=1),
            "guards": [*GUARDS.items()],
        }
        table, shown = table_of(figures)
        write_page(
            TEMPLATE,
            draft,
            {"quantity": quantity, "percent": percent, "counted": counted},
            figures=figures,
            source=Path(archive.name).name,
            story=story,
            first=as_datetime(figures.first_at, zone),
            last=as_datetime(figures.last_at, zone),
            books=books,
            plotted=PLOTTED_BOOKS,
            listed=LISTED_BOOKS,
            policies={name: counts for name, counts in sorted(figures.policies.items()) if name != SHIELD},
            bands=BANDS,
            shown=shown,
            plots=packed(dump_json(data)),
            table=table,
        )
    return story.sentences()


def _is_active(book: BookFigures) -> bool:
    return bool(book.decisions or book.peak)


def _interest(book: BookFigures) -> tuple[bool, int, int, str]:
    return book.over_cap is None, -book.intercepted, -book.decisions, book.name
