"""An episode: a stretch of a policy's trading in one book, with a budget and a deadline.

Each parent has one of its own too, for its steps, its anchor and its clearance.
"""

from collections.abc import Callable
from typing import Final

from stream_shield.engine.records import Anchor, EpisodeRecord
from stream_shield.model.exact import SECOND

DEADLINE_JITTER: Final = SECOND // 4
"""A policy that restates its deadline in every proposal moves it a little each time. So much in all is no change."""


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
        self.anchor = record.anchor
        self.deadline_set_to = record.deadline_set_to
        self.deadline_set_at = record.deadline_set_at
        """When a policy last set or shortened the deadline, and to what."""
        self.next_slice_at = record.next_slice_at
        """The shield tries no slice of its own before this."""
        self.slices = record.slices
        """How many orders the shield has made itself."""
        self.reserved_rate = record.reserved_rate
        """While it is being cleared, the orders a second that it has first call on. Otherwise None."""
        self.is_in_horizon = record.is_in_horizon
        self.has_expired = record.has_expired
        self.is_at_risk = record.is_at_risk
        """Whether risk has been told that it may not be cleared in time."""
        self.has_crossed = record.has_crossed
        """Whether a slice has gone through a wide spread."""
        self.is_abandoned = record.is_abandoned
        """Whether the shield has given up clearing it."""

    def record(self) -> EpisodeRecord:
        record = EpisodeRecord(
            episode_id=self.episode_id,
            number=self.number,
            deadline=self.deadline,
            steps=dict(self.steps),
            spent=self.spent,
            newest_proposal_at=self.newest_proposal_at,
            anchor=self.anchor,
            deadline_set_to=self.deadline_set_to,
            deadline_set_at=self.deadline_set_at,
            next_slice_at=self.next_slice_at,
            slices=self.slices,
            reserved_rate=self.reserved_rate,
        )
        record.has_expired, record.is_at_risk = self.has_expired, self.is_at_risk
        record.is_in_horizon = self.is_in_horizon
        record.has_crossed, record.is_abandoned = self.has_crossed, self.is_abandoned
        return record

    def time_left(self, now: int) -> int:
        """Until the deadline. Once the episode has expired, a clock that steps back does not reopen it."""
        left = self.deadline - now
        return 0 if left > 0 and self.has_expired else left

    def advance(self, now: int, is_in_horizon: bool, reserved_rate: int | None) -> None:
        has_expired = self.has_expired or now >= self.deadline
        if (has_expired, is_in_horizon, reserved_rate) != (self.has_expired, self.is_in_horizon, self.reserved_rate):
            self.has_expired, self.is_in_horizon, self.reserved_rate = has_expired, is_in_horizon, reserved_rate
            self._changed()

    def end_by(self, close: int) -> None:
        """No deadline outlasts the session's close."""
        if close < self.deadline:
            self.deadline = close
            self._changed()

    def restart_at(self, deadline: int) -> None:
        """For a parent's new revision."""
        self.deadline, self.has_expired, self.is_at_risk = deadline, False, False
        self._changed()

    def note_step(self, policy_id: str, step: int) -> None:
        self.steps[policy_id] = step
        self._changed()

    def accept(self, policy_id: str, step: int, sent_at: int, deadline: int, now: int) -> None:
        """An admitted proposal can bring the deadline forward, and never put it back."""
        self.steps[policy_id] = step
        if deadline < self.deadline or self.deadline_set_to is None:
            # Not into the past: that would skip the grace period, and let the next episode open on a full position.
            self.deadline = min(self.deadline, max(deadline, now))
            if self.deadline_set_to is None or self.deadline < self.deadline_set_to - DEADLINE_JITTER:
                self.deadline_set_to, self.deadline_set_at = self.deadline, now
        if sent_at > self.newest_proposal_at:
            self.newest_proposal_at = sent_at
        self._changed()

    def anchor_at(self, anchor: Anchor) -> None:
        self.anchor = anchor
        self._changed()

    def spend(self, qty: int) -> None:
        """A negative quantity comes back to the budget."""
        self.spent += qty
        self._changed()

    def put_off_slice(self, until: int) -> None:
        self.next_slice_at = until
        self._changed()

    def count_slice(self) -> None:
        self.slices += 1
        self._changed()

    def flag_at_risk(self) -> None:
        self.is_at_risk = True
        self._changed()

    def flag_crossed(self) -> None:
        self.has_crossed = True
        self._changed()

    def abandon(self) -> None:
        self.is_abandoned = True
        self._changed()
