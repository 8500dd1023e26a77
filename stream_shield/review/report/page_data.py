"""The data that the report's script draws. Times are milliseconds from the report's first moment."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from stream_shield.model.messages import SHIELD, Decision
from stream_shield.pages.html import packed
from stream_shield.review.report.book_figures import HOLDINGS, STEPS, BookFigures
from stream_shield.review.report.figures import SLICES_A_BOOK, TABLE_ROWS, ReportFigures
from stream_shield.review.report.thinning import Series
from stream_shield.review.selection import trace_id
from stream_shield.wire.json import dump_json
from stream_shield.wire.schemas import wire_names

SLICES_ON_THE_PAGE = 6000
TABLE_BYTES = 5_000_000
TABLE_TEXT_BYTES = 40_000_000


def plots_of(figures: ReportFigures, books: list[BookFigures]) -> dict[str, Any]:
    origin = figures.first_at
    for book in books:
        book.thin(min(SLICES_A_BOOK, SLICES_ON_THE_PAGE // len(books)))
    return {
        "books": [
            {
                "name": book.name,
                "holdings": _columns(book.holdings, HOLDINGS, origin),
                "steps": _columns(book.steps, STEPS, origin),
                "vetoes": _columns(book.vetoes, ("at", "proposed"), origin),
                "thinned": book.holdings.is_thinned or book.steps.is_thinned or book.vetoes.is_thinned,
            }
            for book in books
        ],
        "events": [((event.at - origin) / 1000, *event[1:]) for event in figures.timeline.in_order()],
        "span": (figures.last_at - origin) / 1000,
        **_bars(figures),
    }


def _columns(series: Series, names: tuple[str, ...], origin: int) -> dict[str, list[float | None]]:
    rows = series.rows.copy()
    rows[:, 0] = (rows[:, 0] - origin) / 1000
    # Nine places, as in the engine, hide the noise of subtracting doubles.
    small = np.abs(rows) < 1e6
    rows[small] = rows[small].round(9)
    return {name: np.where(np.isnan(c), np.array(None), c).tolist() for name, c in zip(names, rows.T, strict=True)}


def _bars(figures: ReportFigures) -> dict[str, Any]:
    """For each policy and slice of time: its decisions, those intercepted, those close to a limit, and each code."""
    counts: defaultdict[str, defaultdict[int, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for (at, (policy, codes, is_near)), count in figures.bars.counts.items():
        names = ["all", *codes, *["intercepted"] * bool(codes), *["near"] * is_near]
        counts[policy][at].update(dict.fromkeys(names, count))
    policies = [
        {
            "name": name,
            "own": name == SHIELD,
            "slices": [((at - figures.first_at) / 1000, slices[at]) for at in sorted(slices)],
        }
        for name, slices in sorted(counts.items())
    ]
    return {
        "policies": policies,
        "width": figures.bars.width / 1000,
        "codes": [c for c, _ in figures.codes.most_common()],
    }


def table_of(figures: ReportFigures) -> tuple[str, dict[str, tuple[int, int]]]:
    """The packed rows, and for each outcome how many of how many they hold. Long names make for fewer rows."""
    most = TABLE_ROWS
    while True:
        rows, room = [*figures.firsts], max(0, most - len(figures.firsts))
        samples = sorted(figures.rows.values(), key=lambda sample: sample.count)
        for left, sample in zip(range(len(samples), 0, -1), samples, strict=True):
            taken = sample.take(room // left)
            rows += taken
            room -= len(taken)
        rows.sort(key=lambda row: (row.decided_at, row.partition, row.decision_no))
        text = dump_json(_table_columns(rows, figures))
        if len(text) <= TABLE_TEXT_BYTES and len(table := packed(text)) <= TABLE_BYTES:
            break
        most = len(rows) * 2 // 3
        del figures.firsts[most:]
    policies, shown = figures.policies.values(), Counter(map(_outcome, rows))
    decisions, intercepted = sum(p.decisions for p in policies), sum(p.intercepted for p in policies)
    vetoed = sum(policy.vetoed for policy in policies)
    totals = {"vetoed": vetoed, "changed": intercepted - vetoed, "passed": decisions - intercepted}
    return table, {outcome: (shown[outcome], total) for outcome, total in totals.items()}


def _outcome(decision: Decision) -> str:
    return "passed" if not decision.is_intercepted else "changed" if decision.safe_qty else "vetoed"


def _table_columns(decisions: list[Decision], figures: ReportFigures) -> dict[str, list[Any]]:
    origin, orders = figures.first_at, [figures.orders.get(decision.order_id or "") for decision in decisions]
    names = wire_names(type(decisions[0])) if decisions else ()
    columns = {name: [getattr(decision, name) for decision in decisions] for name in names}
    return columns | {
        # These go as text, since JavaScript rounds integers above 2**53.
        **{name: [*map(str, columns.get(name, ()))] for name in ("step", "quote_seq")},
        "decided_at": [(decision.decided_at - origin) / 1000 for decision in decisions],
        "checks": [
            [(c.code, c.limit, c.seen, c.qty_before, c.qty_after, c.symbol) for c in d.checks] for d in decisions
        ],
        "outcome": [*map(_outcome, decisions)],
        "trace_id": [*map(trace_id, decisions)],
        "price": [order and order.limit_price for order in orders],
        "time_in_force": [order and order.time_in_force for order in orders],
    }
