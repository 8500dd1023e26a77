"""An episode's tally, as tables or as JSON."""

from dataclasses import asdict

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from stream_shield.demo.views.scorecard import Tally
from stream_shield.demo.views.wording import COLOURS, MEANINGS, amount
from stream_shield.files.text import printable


def as_document(tally: Tally) -> dict[str, object]:
    return asdict(tally) | {"reason_codes": tally.reason_codes, "faults": tally.faults}


def print_summary(console: Console, tally: Tally) -> None:
    for table in _codes(tally), _positions(tally):
        console.print()
        console.print(table)
    scores = tally.policies.values()
    lines = [
        "Unshielded is the same policy, had each of its orders at the touch filled.",
        f"Orders routed: {sum(s.orders for s in scores):,} for the policies, and "
        f"{sum(s.clearance_orders for s in scores):,} by the shield to clear positions.",
        f"Orders on a zero, crossed or missing price: {tally.orders_on_bad_quotes}, "
        f"of {tally.decisions_on_bad_quotes} decisions that saw one.",
    ]
    if tally.alerts:
        lines.append(f"Alerts: {', '.join(f'{count} {printable(kind)}' for kind, count in tally.alerts.items())}.")
    console.print("", *map(Text, lines), sep="\n", soft_wrap=True)
    for fault in tally.faults:
        console.print(Text(f"FAULT: {fault}.", "bold red"))


def _table(heading: str, tally: Tally) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column(Text(heading), min_width=18)
    for name in tally.policies:
        table.add_column(Text(name, COLOURS[name]), justify="right", min_width=6)
    return table


def _codes(tally: Tally) -> Table:
    table, scores = _table("Reason code", tally), tally.policies.values()
    table.add_column("The proposal was", style="dim")
    for code in tally.reason_codes:
        counts = [f"{score.reason_codes.get(code) or '·'}" for score in scores]
        table.add_row(Text(code, "yellow"), *counts, MEANINGS.get(code, ""))
    table.add_row("Intercepted", *[f"{score.intercepted}" for score in scores], style="bold")
    table.add_row("Proposals", *[f"{score.proposals}" for score in scores], style="bold")
    return table


def _positions(tally: Tally) -> Table:
    table = _table(f"Position (cap {amount(tally.max_inventory)})", tally)
    scores = tally.policies.values()

    def add(label: str, positions: list[float], most: float) -> None:
        table.add_row(label, *[Text(amount(held), "bold red" if abs(held) > most else "") for held in positions])

    add("Peak, shielded", [score.peak_position for score in scores], tally.max_inventory)
    add("Peak, unshielded", [score.unshielded_peak_position for score in scores], tally.max_inventory)
    add("At the end, shielded", [score.final_position for score in scores], 0)
    add("At the end, unshielded", [score.unshielded_final_position for score in scores], 0)
    return table
