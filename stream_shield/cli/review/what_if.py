"""Prints the answer of `replay --limits`."""

from collections import deque
from itertools import islice
from typing import Any

from stream_shield.cli.output import cell, print_json, print_table, say
from stream_shield.review.limit_changes import described
from stream_shield.review.replay.what_if import ASSUMPTION, Result, WhatIf
from stream_shield.review.times import as_datetime
from stream_shield.review.wording import counted

LISTED = 50


def print_what_if(what_if: WhatIf, as_json: bool) -> None:
    if as_json:
        _print_lines(what_if)
        return
    changes = what_if.changes()
    listed = [*islice(changes, LISTED)]
    deque(changes, maxlen=0)
    zone, recorded, other = what_if.selection.zone, what_if.recorded, what_if.other

    def clock(at: int | None) -> str | None:
        return None if at is None else f"{as_datetime(at, zone):%Y-%m-%d %H:%M:%S.%f}"[:-3]

    for version, differences in what_if.limit_changes.items():
        say(f"Against limits version {version}: {'; '.join(described(differences)) or 'the same limits'}.")
    say(f"{what_if.changed:,} of {counted(what_if.decisions, 'decision')} would change. Times are {zone}.")
    say(ASSUMPTION)
    if what_if.without_twin:
        say(f"{counted(what_if.without_twin, 'order')} had no twin and went unfilled, so peaks may be too low.")
    for key, why in what_if.inexact.items():
        say(f"Not exact for {key}: {why}.")
    if listed:
        say("")
        rows = [(clock(c.decided_at), *c[1:7], _told(c.recorded), _told(c.other)) for c in listed]
        print_table(("time", "account", "symbol", "policy", "episode", "step", "proposed", "recorded", "what if"), rows)
        if what_if.changed > LISTED:
            say(f"and {what_if.changed - LISTED:,} more, which --json lists")
    if codes := sorted({**recorded.first_bound, **other.first_bound}.items(), key=lambda item: item[1]):
        say("")
        print_table(
            ("limit", "recorded: first binds", "times", "what if: first binds", "times"),
            [
                (
                    code,
                    *(
                        v
                        for c in (recorded, other)
                        for v in (clock(c.first_bound.get(code)), c.times_bound.get(code, 0))
                    ),
                )
                for code, _ in codes
            ],
        )
    if peaks := _peaks(what_if):
        say("")
        print_table(("account", "symbol", "recorded: peak position", "what if: peak position"), peaks)


def _told(result: Result | None) -> str:
    if result is None:
        return "no slice"
    price = "" if result.limit_price is None else f" at {cell(result.limit_price)}"
    return " ".join([f"{cell(result.safe_qty)}{price}", *result.reason_codes])


def _peaks(what_if: WhatIf) -> list[tuple[str, str, float, float]]:
    recorded, other = what_if.recorded.peaks, what_if.other.peaks
    return [(*book, recorded.get(book, 0.0), other.get(book, 0.0)) for book in sorted(recorded.keys() | other.keys())]


def _print_lines(what_if: WhatIf) -> None:
    for change in what_if.changes():
        results = {
            name: result and result._asdict() for name in ("recorded", "other") for result in [getattr(change, name)]
        }
        print_json({"type": "change"} | change._asdict() | results)
    summary: dict[str, Any] = {"type": "summary", "decisions": what_if.decisions, "changed": what_if.changed}
    summary |= {"assumption": ASSUMPTION, "without_twin": what_if.without_twin, "inexact": what_if.inexact}
    summary["other_releases"] = what_if.other_releases
    for name, totals in ("recorded", what_if.recorded), ("other", what_if.other):
        summary[name] = {"first_bound": totals.first_bound, "times_bound": totals.times_bound}
    summary["peaks"] = [
        dict(zip(("account", "symbol", "recorded", "other"), row, strict=True)) for row in _peaks(what_if)
    ]
    print_json(summary)
