"""Keeps telemetry's cost bounded, however fast producers send."""

from time import monotonic


class Allowance:
    """A rate limit: it allows a fixed number of events in each second."""

    def __init__(self, per_second: int) -> None:
        self._per_second = self.left = per_second
        self._renews_at = 0.0

    def renew_if_due(self) -> None:
        if (now := monotonic()) >= self._renews_at:
            self.left, self._renews_at = self._per_second, now + 1

    def take(self) -> bool:
        if self.left <= 0:
            return False
        self.left -= 1
        return True
