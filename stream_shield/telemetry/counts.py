"""What has committed, added up batch by batch. Every label is a name from the limits or from a closed set."""

from collections import Counter
from collections.abc import Container, Sequence
from typing import NamedTuple, Self

from stream_shield.engine.entries import Entry, Joined
from stream_shield.engine.events import AnyEvent
from stream_shield.model.alert_kinds import AlertKind
from stream_shield.model.messages import Alert, Decision
from stream_shield.telemetry.histogram import Durations

OTHER = "(other)"
"""Stands for every account that the limits do not name."""


class BatchCounts(NamedTuple):
    """What one batch adds once it commits. Decisions are grouped by account, codes, and whether they sent no order."""

    decisions: list[tuple[tuple[str, tuple[str, ...], bool], int]]
    alerts: list[str]
    sent_at: list[int]
    waits: list[int]

    @classmethod
    def of(
        cls,
        accounts: Container[str],
        entries: Sequence[Entry | AnyEvent],
        decisions: Sequence[Decision],
        alerts: Sequence[Alert],
    ) -> Self:
        alike = Counter([(each.account, each.reason_codes, each.order_id is None) for each in decisions])
        joined = [entry for entry in entries if type(entry) is Joined]
        return cls(
            [((name if name in accounts else OTHER, codes, no), n) for (name, codes, no), n in alike.items()],
            [alert.kind for alert in alerts],
            [entry.proposal.sent_at for entry in joined],
            [entry.waited for entry in joined],
        )


class Counts:
    """Only the loop's thread adds to these. Other threads read with `Counter.copy`, which is atomic."""

    def __init__(self) -> None:
        self.decisions: Counter[tuple[str, str]] = Counter()
        self.reasons: Counter[tuple[str, str]] = Counter()
        # Every kind starts at 0. Prometheus sees no increase in a series that first appears at 1, and would not alert.
        self.alerts: Counter[str] = Counter({kind.value: 0 for kind in AlertKind})
        self.latency = Durations("shield.decision.latency", "From a proposal's sent_at to the commit of its decision.")
        self.join_wait = Durations("shield.join.wait", "How long a proposal waited for its quote.")

    def add(self, batch: BatchCounts, committed_at: int) -> None:
        for (account, codes, is_unrouted), count in batch.decisions:
            outcome = ("vetoed" if is_unrouted else "changed") if codes else "passed"
            self.decisions[account, outcome] += count
            for code in codes:
                self.reasons[account, str(code)] += count
        self.alerts.update(batch.alerts)
        if batch.waits:
            self.latency.add([committed_at - sent_at for sent_at in batch.sent_at])
            self.join_wait.add(batch.waits)
