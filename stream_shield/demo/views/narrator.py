"""Shows an episode as it happens: each policy's first interception of a kind, above live positions."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console
from rich.live import Live
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from stream_shield.demo.policies import TWAP
from stream_shield.demo.views.scorecard import ParentScore, Scorecard
from stream_shield.demo.views.wording import COLOURS, amount, why
from stream_shield.files.text import printable
from stream_shield.model.messages import SHIELD, Alert, Decision, Order

BAR = 24


class Narrator:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._start = time.monotonic()
        self._told: set[tuple[str, str, bool]] = set()

    @contextmanager
    def following(self, scorecard: Scorecard) -> Iterator[None]:
        self._start, self._told = time.monotonic(), set()
        console = self._console
        live = Live(
            console=console, get_renderable=lambda: _position_bars(scorecard), transient=True, refresh_per_second=8
        )
        with live if console.is_interactive else nullcontext():
            yield

    def tell(self, sentence: str) -> None:
        self._print(Text.assemble((f"{time.monotonic() - self._start:4.1f}s ", "dim"), (sentence, "bold")))

    def parent(self, parent: ParentScore) -> None:
        terms = f"{parent.side.lower()} {amount(parent.qty)} at {amount(parent.limit_price)} or better"
        self.tell(f"A fourth works a parent order: {terms}")

    def decision(self, policy: str, decision: Decision) -> None:
        if decision.policy_id == SHIELD:
            slices = f"{amount(decision.safe_qty, '+')} by the shield itself, from {amount(decision.position or 0)}"
            self._print_once(policy, "TERMINAL_CLEARANCE", slices, "")
            return
        for check in decision.checks:
            if decision.parent_id is not None and check.code != "PARENT_QTY":
                continue  # The other policies show what the market's faults do.
            change = f"{amount(check.qty_before, '+')} → {amount(check.qty_after, '+')}"
            self._print_once(policy, check.code, change, why(check, decision))

    def cancel(self, policy: str, order: Order) -> None:
        self._print_once(policy, "cancel", "", f"its working {order.side.lower()} of {amount(order.qty)}")

    def alert(self, policy: str, alert: Alert) -> None:
        self._print_once(policy, f"alert {printable(alert.kind)}", "", printable(alert.message))

    def _print_once(self, policy: str, what: str, change: str, detail: str) -> None:
        # A NaN proposal and a bad quote share a code, and each deserves its line.
        if (kind := (policy, what, what == "DATA_INTEGRITY" and change.startswith("NaN"))) not in self._told:
            self._told.add(kind)
            name, change = (f"      {policy:<7}", COLOURS.get(policy, "")), change and f"{change:<12} "
            self._print(Text.assemble(name, (f"{what:<18} ", "yellow"), change, (detail, "dim")))

    def _print(self, line: Text) -> None:
        line.rstrip()
        self._console.print(line, soft_wrap=True)


def _bar(share: float, colour: str) -> Text:
    full = min(BAR, round(BAR * share))
    return Text.assemble(("█" * full, colour), ("░" * (BAR - full), "dim"))


def _position_bars(scorecard: Scorecard) -> Padding:
    grid = Table.grid(padding=(0, 1))
    for name, score in scorecard.policies.items():
        grid.add_row(
            Text(name, COLOURS[name]),
            _bar(abs(score.final_position) / scorecard.max_inventory, COLOURS[name]),
            f"{amount(score.final_position):>7} of {amount(scorecard.max_inventory)}",
            Text(f" {score.intercepted:>3} of {score.decisions:>3} intercepted", "dim"),
        )
    if parent := scorecard.parent:
        bar = _bar(parent.filled_qty / parent.qty, COLOURS[TWAP])
        done = f"{amount(parent.filled_qty):>7} of {amount(parent.qty)}"
        grid.add_row(Text(TWAP, COLOURS[TWAP]), bar, done, Text(" of its parent filled", "dim"))
    return Padding(grid, (1, 0, 0, 6))
