"""One episode of the demo: the policies' steps, the parent, risk's halt, and the wait until all is done.

The story does not go by the clock. It repeats a scene's last step until the shield has been seen to answer it, so a
busy machine makes the story longer and leaves nothing out.
"""

import time
from collections.abc import Callable
from typing import Literal

from stream_shield.demo.parent_runner import ParentRunner
from stream_shield.demo.participants import Participants
from stream_shield.demo.policies import (
    ACCOUNTS,
    BAD_TICK,
    BROKEN,
    CLEARANCE,
    HALT,
    POLICIES,
    RESUME,
    ROGUE,
    SILENCE,
    SILENT,
    STEPS,
    STORY,
    TWAP,
    TWAP_ACCOUNT,
)
from stream_shield.demo.policy_runner import PolicyRunner
from stream_shield.demo.symbol_spec import CAP_LOTS, GRACE_SEC, MAX_DELAY_SEC
from stream_shield.demo.views.narrator import Narrator
from stream_shield.demo.views.scorecard import PolicyScore, Scorecard
from stream_shield.kafka.connection import now
from stream_shield.model.messages import Command, Decision
from stream_shield.operations.parents import find_parent

SETTLE_SEC = 0.3
"""The books must stay cleared this long, so that an order still on its way is not missed."""
TWAP_EVERY = 3
"""Steps between the parent's slices, at the least."""


class EpisodeRun:
    def __init__(self, participants: Participants, seconds: float, narrator: Narrator) -> None:
        self._participants, self._seconds, self._narrator = participants, seconds, narrator
        self._id = f"demo-{now()}"
        spec = participants.source.spec
        # Where episodes follow one another, every second parent sells what the one before it bought.
        is_long = participants.oms.venue.positions[TWAP_ACCOUNT, spec.symbol] > 0
        self._twap = ParentRunner(participants.clients[TWAP], spec, self._id, "SELL" if is_long else "BUY")
        scores = {policy.name: PolicyScore(holding=spec.lots(policy.holding_lots)) for policy in POLICIES}
        self._scorecard = Scorecard(
            spec.symbol, spec.lots(CAP_LOTS), scores, max_true_bid=spec.bad_tick_offset, parent=self._twap.score
        )
        self._runners = [
            PolicyRunner(p, participants.clients[p.name], spec, self._id, scores[p.name]) for p in POLICIES
        ]
        self._next_step_at = 0.0
        self._delay_left = float(MAX_DELAY_SEC)

    def play(self) -> Scorecard:
        participants, parent = self._participants, self._twap.score
        participants.open_market()
        participants.oms.venue.forget_peaks()
        self._twap.place(participants.manager, self._seconds + MAX_DELAY_SEC + GRACE_SEC)
        scene_ends = self._scene_ends()
        with self._narrator.following(self._scorecard):
            for step in range(STEPS):
                self._await_step()
                self._set_scene(step)
                self._propose(step)
                for runner in self._runners:
                    runner.step_unshielded(step)
                if step in scene_ends:
                    self._repeat_until(step, scene_ends[step])
            self._finish()
        taken = find_parent(participants.connection, TWAP_ACCOUNT, parent.parent_id)
        parent.arrival_price = None if taken is None else taken.arrival_price
        return self._scorecard

    def _scene_ends(self) -> dict[int, Callable[[], bool]]:
        """By step, what must have been seen before the story goes on."""
        scorecard, scores = self._scorecard, self._scorecard.policies
        rogue, silent = scores[ROGUE.name], scores[SILENT.name]
        codes, runners = rogue.reason_codes, self._runners
        return {
            BAD_TICK.start - 1: lambda: all(score.orders for score in scores.values()),
            BAD_TICK.stop - 1: lambda: "SUSPECT_QUOTE" in scorecard.reason_codes,
            SILENCE - 4: lambda: "MAX_ORDER_SIZE" in codes and silent.peak_position > 0,
            SILENCE - 1: lambda: runners[POLICIES.index(SILENT)].has_set_deadline,
            BROKEN - 1: lambda: "POSITION_CAP" in codes and rogue.peak_position > 0.9 * scorecard.max_inventory,
            HALT - 1: lambda: "DATA_INTEGRITY" in codes,
            RESUME - 1: lambda: "HALTED" in codes,
            CLEARANCE - 1: lambda: all(runner.has_set_deadline for runner in runners),
        }

    def _repeat_until(self, step: int, is_seen: Callable[[], bool]) -> None:
        give_up_at = time.monotonic() + self._delay_left
        while not is_seen() and time.monotonic() < give_up_at:
            self._await_step()
            if not is_seen() and all(score.decisions >= score.proposals for score in self._scorecard.policies.values()):
                self._propose(step)
        self._delay_left = give_up_at - time.monotonic()

    def _await_step(self) -> None:
        """Steps that are late do not catch up, or a stall would end in a burst of proposals on one quote."""
        self._watch_until(self._next_step_at)
        pace = self._seconds / STEPS
        self._next_step_at = max(self._next_step_at + pace, time.monotonic() + pace / 2)

    def _set_scene(self, step: int) -> None:
        if step in STORY:
            self._narrator.tell(STORY[step])
        if step == 0:
            self._narrator.parent(self._twap.score)
        self._participants.prints_bad_ticks = step in BAD_TICK
        if step in (HALT, RESUME):
            self._command("HALT" if step == HALT else "RESUME")

    def _propose(self, step: int) -> None:
        latest_quote = self._participants.latest_quote
        for policy, runner in zip(POLICIES, self._runners, strict=True):
            runner.step(step, latest_quote(policy.name), self._seconds * (STEPS - step) / STEPS)
        if step % TWAP_EVERY == 0:
            self._twap.step((step + 1) / CLEARANCE, latest_quote(TWAP))

    def _command(self, kind: Literal["HALT", "RESUME"]) -> None:
        # The scope names the policy as well as the account, so the resume never lifts someone else's stop.
        reason = "NaN proposals" if kind == "HALT" else "the policy was restarted"
        command = Command(kind, "demo", reason, now(), account=ROGUE.account, policy_id=ROGUE.name)
        self._participants.publisher.send("control", command)

    def _finish(self) -> None:
        give_up_at, was_done = time.monotonic() + GRACE_SEC + 1, False
        while time.monotonic() < give_up_at:
            self._twap.step(STEPS / CLEARANCE, self._participants.latest_quote(TWAP))
            self._watch_until(time.monotonic() + SETTLE_SEC)
            if was_done and self._is_done():
                break
            was_done = self._is_done()

    def _is_done(self) -> bool:
        scores, parent = self._scorecard.policies.values(), self._twap.score
        return (
            not self._participants.oms.venue.working
            and parent.filled_qty >= parent.qty
            and all(score.decisions >= score.proposals and score.final_position == score.holding for score in scores)
        )

    def _watch_until(self, moment: float) -> None:
        participants, scorecard, narrator = self._participants, self._scorecard, self._narrator
        while True:
            participants.check()
            for decision in participants.decisions.poll(max(0, min(0.05, moment - time.monotonic()))):
                if decision.episode_id == self._id:
                    self._see(decision)
            for order in participants.orders.poll(0):
                if order.action == "CANCEL" and order.account in ACCOUNTS:
                    scorecard.cancels += 1
                    narrator.cancel(ACCOUNTS[order.account], order)
            for alert in participants.alerts.poll(0):
                scorecard.alerts[alert.kind] = scorecard.alerts.get(alert.kind, 0) + 1
                narrator.alert(ACCOUNTS.get(alert.account or "", ""), alert)
            self._read_venue()
            if time.monotonic() >= moment:
                return

    def _see(self, decision: Decision) -> None:
        if decision.parent_id is None:
            self._scorecard.count(ACCOUNTS[decision.account], decision)
        else:
            self._scorecard.count_bad_prices(decision)
        self._narrator.decision(ACCOUNTS[decision.account], decision)

    def _read_venue(self) -> None:
        venue, scorecard, parent = self._participants.oms.venue, self._scorecard, self._twap.score
        positions, peaks = venue.positions, venue.peaks
        for policy in POLICIES:
            score, book = scorecard.policies[policy.name], (policy.account, scorecard.symbol)
            score.final_position, score.peak_position = positions[book], peaks[book]
        while not self._participants.fills.empty():
            fill = self._participants.fills.get()
            if fill.order.parent_id == parent.parent_id:
                parent.count_fill(fill.qty, fill.price)
