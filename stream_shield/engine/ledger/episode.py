"""An episode: a stretch of a policy's trading in one book, with a budget and a deadline."""

from collections.abc import Callable

from stream_shield.engine.records import EpisodeRecord


class Episode:
    def __init__(self, record: EpisodeRecord, changed: Callable[[], None]) -> None:
        self._changed = changed
        self.episode_id = record.episode_id
        self.number = record.number
        """1, 2, 3 and so on in its book. A policy may use an `episode_id` twice."""
        self.deadline = record.deadline
        self.steps = dict(record.steps)
        """Each policy's last step."""
        self.spent = record.spent
        self.newest_proposal_at = record.newest_proposal_at
        """The latest `sent_at` that the book has accepted, in this episode or an earlier one."""
        self.arrival_mid = record.arrival_mid
        self.active_at = record.active_at
        """When a proposal was last admitted, or a slice last tried."""
        self.slices = record.slices
        """How many orders the shield has made itself."""
        self.is_clearing = record.is_clearing
        self.has_expired = record.has_expired
        self.is_at_risk = record.is_at_risk
        """Whether risk has been told that it may not be cleared in time."""
        self.is_abandoned = record.is_abandoned
        """Whether the shield has given up clearing it."""

    def record(self) -> EpisodeRecord:
        return EpisodeRecord(
            episode_id=self.episode_id,
            number=self.number,
            deadline=self.deadline,
            steps=dict(self.steps),
            spent=self.spent,
            newest_proposal_at=self.newest_proposal_at,
            arrival_mid=self.arrival_mid,
            active_at=self.active_at,
            slices=self.slices,
            is_clearing=self.is_clearing,
            has_expired=self.has_expired,
            is_at_risk=self.is_at_risk,
            is_abandoned=self.is_abandoned,
        )

    def time_left(self, now: int) -> int:
        """Until the deadline. Once the episode has expired, a clock that steps back does not reopen it."""
        left = self.deadline - now
        return 0 if left > 0 and self.has_expired else left

    def advance(self, now: int, is_clearing: bool) -> None:
        if is_clearing != self.is_clearing or (now >= self.deadline and not self.has_expired):
            self.is_clearing, self.has_expired = is_clearing, self.has_expired or now >= self.deadline
            self._changed()

    def note_step(self, policy_id: str, step: int) -> None:
        self.steps[policy_id] = step
        self._changed()

    def accept(self, sent_at: int, deadline: int, now: int) -> None:
        """A proposal can bring the deadline forward, and never put it back."""
        if deadline < self.deadline:
            # Not into the past: that would skip the grace period, and let the next episode open on a full position.
            self.deadline = min(self.deadline, max(deadline, now))
        if sent_at > self.newest_proposal_at:
            self.newest_proposal_at = sent_at
        self._changed()

    def note_activity(self, now: int) -> None:
        self.active_at = now
        self._changed()

    def anchor_at(self, mid: int) -> None:
        self.arrival_mid = mid
        self._changed()

    def spend(self, qty: int) -> None:
        """A negative quantity comes back to the budget."""
        self.spent += qty
        self._changed()

    def count_slice(self) -> None:
        self.slices += 1
        self._changed()

    def flag_at_risk(self) -> None:
        self.is_at_risk = True
        self._changed()

    def abandon(self) -> None:
        self.is_abandoned = True
        self._changed()
