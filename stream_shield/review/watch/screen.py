"""The live picture, drawn for a terminal."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from datetime import tzinfo
from itertools import islice

from rich.console import Console, ConsoleOptions, RenderableType
from rich.table import Table
from rich.text import Text

from stream_shield.engine.usage import Figures
from stream_shield.engine.views import usage
from stream_shield.files.text import printable
from stream_shield.limits.resolved import AccountLimits, BookLimits, Limits
from stream_shield.model.decisions import is_question
from stream_shield.model.exact import SCALE, exact
from stream_shield.model.messages import Alert, Command, Decision
from stream_shield.review.closeness import PolicyCounts, counts_of, usage_of
from stream_shield.review.timeline import TimelineItem, alert_item, command_item
from stream_shield.review.times import as_datetime
from stream_shield.review.wording import counted, percent

MOST_ROWS = 100
MAX_BOOKS = 10_000
STYLES = {"alerts": "yellow", "stops": "bold red", "limits": "cyan"}


class Screen:
    """Give it messages with `add`, and print it with rich. It fills the terminal's height and no more."""

    def __init__(self, limits: Callable[[int], Limits | None], zone: tzinfo) -> None:
        self._limits = limits
        self._zone = zone
        self._books: dict[tuple[str, str], tuple[Decision, BookLimits, AccountLimits]] = {}
        self._policies: dict[str, PolicyCounts] = {}
        self._codes: Counter[str] = Counter()
        self._interceptions: deque[Decision] = deque(maxlen=MOST_ROWS)
        self._events: deque[TimelineItem] = deque(maxlen=MOST_ROWS)

    def add(self, message: Decision | Alert | Command) -> None:
        if isinstance(message, Decision):
            if not is_question(message):
                self._add_decision(message)
        elif isinstance(message, Alert):
            self._events.appendleft(alert_item(message))
        else:
            self._events.appendleft(command_item(message.sent_at, message))

    def _add_decision(self, decision: Decision) -> None:
        limits, usages = self._limits(decision.limits_version), []
        book = None if limits is None else limits.books.get(decision.account, {}).get(decision.symbol)
        if limits is not None and book is not None:
            account, key = limits.accounts[decision.account], (decision.account, decision.symbol)
            usages = usage_of(decision, book, account)
            if key in self._books or len(self._books) < MAX_BOOKS:
                self._books[key] = decision, book, account
        counts_of(self._policies, decision.policy_id)[1].add(decision, usages)
        if decision.is_intercepted:
            self._codes.update(decision.reason_codes)
            self._interceptions.appendleft(decision)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        decisions = sum(policy.decisions for policy in self._policies.values())
        intercepted = sum(policy.intercepted for policy in self._policies.values())
        total = f"{counted(decisions, 'decision')}, {percent(intercepted, decisions)} intercepted"
        yield _line(f"{total}. Times are {self._zone}. Ctrl-C ends.", "bold")
        yield _line("  ".join(f"{code} {count:,}" for code, count in self._codes.most_common()), "yellow")
        room = max(4, options.size.height - 11)
        books, policies = min(len(self._books), max(1, room // 3)), min(len(self._policies), max(1, room // 4))
        events = min(len(self._events), max(1, (room - books - policies) // 2))
        heading = "book" if books == len(self._books) else f"book ({books} of {len(self._books):,})"
        yield _table(
            (heading, "position", "working", "of cap", "spread/limit", "budget", "last"), self._book_rows(), books
        )
        yield _table(("policy", "decisions", "intercepted", "just inside", "mostly"), self._policy_rows(), policies)
        headings = "time", "book", "policy", "quantity", "intercepted for"
        yield _table(headings, self._interception_rows(), max(1, room - books - policies - events))
        yield _line("")
        for event in islice(self._events, events):
            yield _line(f"{self._clock(event.at)} {event.kind} {event.text}", STYLES[event.lane])

    def _book_rows(self) -> Iterator[tuple[str, ...]]:
        """As each book's last decision saw it, nearest to its cap first."""
        for d, limits, account in sorted(self._books.values(), key=lambda last: -_share_of_cap(*last)):
            spread = None if d.bid is None or d.ask is None else round(d.ask - d.bid, 9)
            budgets = [left for left in (d.episode_budget_left, d.daily_budget_left) if left is not None]
            yield (
                f"{d.account} {d.symbol}",
                _number(d.position),
                f"+{_number(d.working_buy_qty)} -{_number(d.working_sell_qty)}",
                f"{_share_of_cap(d, limits, account):.0%}",
                f"{_number(spread)}/{_number(limits.max_spread / SCALE)}",
                _number(min(budgets)) if budgets else "off",
                _routing(d),
            )

    def _policy_rows(self) -> Iterator[tuple[str, ...]]:
        for name, each in sorted(self._policies.items(), key=lambda item: -item[1].intercepted):
            shares = percent(each.intercepted, each.decisions), percent(each.near, each.decisions)
            yield name, f"{each.decisions:,}", *shares, each.nearest_limit() or ""

    def _interception_rows(self) -> Iterator[tuple[str, ...]]:
        for d in self._interceptions:
            yield (
                self._clock(d.decided_at),
                f"{d.account} {d.symbol}",
                d.policy_id,
                _routing(d),
                " ".join(d.reason_codes),
            )

    def _clock(self, at: int) -> str:
        return f"{as_datetime(at, self._zone):%H:%M:%S}"


def _share_of_cap(d: Decision, limits: BookLimits, account: AccountLimits) -> float:
    """On the side that is nearer to it. Any holding at all uses the whole of a cap of 0."""
    position, buying, selling = (exact(qty or 0.0) for qty in (d.position, d.working_buy_qty, d.working_sell_qty))
    sides = (each for each in usage(Figures(position, buying, selling), limits, account) if each.side is not None)
    return max(float(side.used > 0) if side.share is None else side.share for side in sides)


def _routing(decision: Decision) -> str:
    return f"{_number(decision.proposed_qty)} → {_number(decision.safe_qty)}"


def _number(value: float | None) -> str:
    return "?" if value is None else f"{value:,.9g}"


def _line(text: str, style: str = "") -> Text:
    """Users' text goes in a `Text`, which rich does not read as markup."""
    return Text(printable(text[:500]), style, no_wrap=True, overflow="ellipsis")


def _table(headings: tuple[str, ...], rows: Iterable[tuple[str, ...]], most: int) -> Table:
    table = Table(*headings, box=None, pad_edge=False, title=" ", header_style="bold underline")
    for column in table.columns:
        column.no_wrap = True
    for row in islice(rows, most):
        table.add_row(*(_line(cell if len(cell) <= 48 else f"{cell[:47]}…") for cell in row))
    return table
