"""The few sentences that open a report."""

from collections.abc import Iterator
from datetime import tzinfo

from stream_shield.engine.codes import MEANINGS
from stream_shield.model.messages import SHIELD
from stream_shield.review.report.book_figures import BookFigures
from stream_shield.review.report.figures import ReportFigures
from stream_shield.review.times import as_datetime
from stream_shield.review.wording import counted, percent, quantity

NEAR_WORTH_SAYING = 0.2
STOPS_TOLD = 3


class Opening:
    def __init__(self, figures: ReportFigures, zone: tzinfo) -> None:
        self._figures = figures
        self._zone = zone

    def clock(self, at: int) -> str:
        """The time of day, with its date unless the whole report lies in that one day."""
        days = {as_datetime(each, self._zone).date() for each in (at, self._figures.first_at, self._figures.last_at)}
        return as_datetime(at, self._zone).strftime("%H:%M:%S" if len(days) == 1 else "%Y-%m-%d %H:%M:%S")

    def sentences(self) -> list[str]:
        parts = (
            self._volume(),
            self._positions(),
            self._closeness(),
            self._stops(),
            self._alerts(),
            self._figures.omissions,
        )
        return [text for part in parts if (text := " ".join(part))]

    def _volume(self) -> Iterator[str]:
        figures = self._figures
        policies = [counts for name, counts in figures.policies.items() if name != SHIELD]
        proposals, intercepted = sum(p.decisions for p in policies), sum(p.intercepted for p in policies)
        vetoed = sum(policy.vetoed for policy in policies)
        if not proposals:
            yield "No policy made a proposal."
        elif not intercepted:
            yield f"The shield judged {counted(proposals, 'proposal')} and intercepted none."
        else:
            yield (
                f"The shield intercepted {intercepted:,} of {counted(proposals, 'proposal')} "
                f"({percent(intercepted, proposals)}): it vetoed {vetoed:,} and changed {intercepted - vetoed:,}."
            )
            ((code, count),) = figures.codes.most_common(1)
            if len(policies) > 1:
                name = max(figures.policies.keys() - {SHIELD}, key=lambda n: (figures.policies[n].intercepted, n))
                yield f"Policy {name} drew {figures.policies[name].intercepted:,} of those interceptions."
            meaning = MEANINGS.get(code, "the code was one that this release does not know")
            yield f"Most often {meaning} ({code}, {counted(count, 'time')})."
        if SHIELD in figures.policies:
            slices = counted(figures.policies[SHIELD].decisions, "order")
            yield f"The shield sent {slices} of its own, to clear a position or complete a parent."
        if figures.observed:
            orders = counted(figures.observed, "order")
            yield f"Observed accounts send nothing, so {orders} shown here as routed never left the shield."
        if figures.questions:
            yield f"Policies also asked {counted(figures.questions, 'time')} what they might trade, which is not shown."

    def _positions(self) -> Iterator[str]:
        books = [book for book in self._figures.books.values() if book.book.limits.settings]
        top = min(books, key=lambda book: (-_share_of_cap(book), book.peak_at, book.name), default=None)
        if over := sorted((*book.over_cap, book.name) for book in books if book.over_cap is not None):
            at, position, cap, name = over[0]
            yield f"At {self.clock(at)}, {name} held {quantity(position)}, which is above its cap of {quantity(cap)}."
            if over[1:]:
                yield f"Later {counted(len(over) - 1, 'other book')} also stood above the cap."
        elif top is not None and top.peak:
            yield (
                f"No position passed its cap. The closest was {top.name}, which held {quantity(top.peak)} "
                f"against a cap of {quantity(top.cap_at_peak)} at {self.clock(top.peak_at)}."
            )
        held = sum(bool(book.last) for book in self._figures.books.values())
        unknown = sum(book.last is None for book in books)
        if held or unknown:
            states = [f"{counted(held, 'book')} still held a position"] * bool(held)
            states += [f"{counted(unknown, 'book')} had no known position"] * bool(unknown)
            yield f"At the end {' and '.join(states)}."
        elif books:
            yield "Every book ended flat."

    def _closeness(self) -> Iterator[str]:
        policies = self._figures.policies
        name = max(policies, key=lambda name: policies[name].near / policies[name].decisions, default=None)
        if name is not None and (counts := policies[name]).near >= NEAR_WORTH_SAYING * counts.decisions:
            yield (
                f"Policy {name} runs close to its limits: {percent(counts.near, counts.decisions)} of its proposals "
                f"passed within a tenth of one, most often the {counts.nearest_limit()} limit."
            )

    def _stops(self) -> Iterator[str]:
        events = self._figures.timeline
        for event in [*events.stops_at_start.values()][:STOPS_TOLD]:
            yield f"In force from {self.clock(event.at)}: {_sentence(event.text)}"
        acts = events.interventions()
        for event in acts[:STOPS_TOLD]:
            yield f"At {self.clock(event.at)}, {_sentence(event.text.replace('The shield ', 'the shield ', 1))}"
        if acts[STOPS_TOLD:]:
            yield f"The list below has {len(acts) - STOPS_TOLD:,} more."

    def _alerts(self) -> Iterator[str]:
        if not self._figures.holds_alerts:
            yield "Whether the shield raised alerts is not known: an incident file of format 1 holds none."
            return
        kinds = [
            (kind, count) for (lane, kind), count in self._figures.timeline.counts.most_common() if lane == "alerts"
        ]
        listed = ", ".join(f"{kind} ({count:,})" for kind, count in kinds)
        total = counted(sum(count for _, count in kinds), "alert")
        yield f"The shield raised {total}: {listed}." if kinds else "No alert was raised."


def _share_of_cap(book: BookFigures) -> float:
    return abs(book.peak) / max(1e-9, book.cap_at_peak)


def _sentence(text: str) -> str:
    return f"{text[:300].rstrip('. ')}{'…' if text[300:] else '.'}"
