"""One episode of the demo: the policies' steps, risk's halt, and the wait until all is decided and cleared."""

import time
from typing import Literal

from stream_shield.demo.participants import Participants
from stream_shield.demo.policies import ACCOUNTS, BAD_TICK, HALT, POLICIES, RESUME, ROGUE, STEPS, STORY
from stream_shield.demo.policy_runner import PolicyRunner
from stream_shield.demo.symbol_spec import CAP_LOTS, GRACE_SEC
from stream_shield.demo.views.narrator import Narrator
from stream_shield.demo.views.scorecard import PolicyScore, Scorecard
from stream_shield.kafka.connection import now
from stream_shield.model.messages import Command

SETTLE_SEC = 0.3
"""The books must stay cleared this long, so that an order still on its way is not missed."""


class EpisodeRun:
    def __init__(self, participants: Participants, seconds: float, narrator: Narrator) -> None:
        self._participants, self._seconds, self._narrator = participants, seconds, narrator
        self._id = f"demo-{now()}"
        spec = participants.source.spec
        scores = {policy.name: PolicyScore(holding=spec.lots(policy.holding_lots)) for policy in POLICIES}
        self._scorecard = Scorecard(spec.symbol, spec.lots(CAP_LOTS), scores, max_true_bid=spec.bad_tick_offset)
        self._runners = [
            PolicyRunner(
                policy, participants.clients[policy.name], spec, self._id, self._scorecard.policies[policy.name]
            )
            for policy in POLICIES
        ]

    def play(self) -> Scorecard:
        participants = self._participants
        participants.open_market()
        participants.oms.venue.forget_peaks()
        start = time.monotonic()
        deadline = start + self._seconds
        with self._narrator.following(self._scorecard):
            for step in range(STEPS):
                self._watch_until(start + self._seconds * step / STEPS)
                if step in STORY:
                    self._narrator.tell(STORY[step])
                if step == BAD_TICK.start:
                    participants.print_bad_ticks(self._seconds * len(BAD_TICK) / STEPS)
                if step in (HALT, RESUME):
                    self._command("HALT" if step == HALT else "RESUME")
                for policy, runner in zip(POLICIES, self._runners, strict=True):
                    runner.step(step, participants.latest_quote(policy.name), deadline - time.monotonic())
            was_done = False
            while time.monotonic() < deadline + GRACE_SEC + 1:
                self._watch_until(time.monotonic() + SETTLE_SEC)
                if was_done and self._is_done():
                    break
                was_done = self._is_done()
        return self._scorecard

    def _command(self, kind: Literal["HALT", "RESUME"]) -> None:
        # The scope names the policy as well as the account, so the resume never lifts someone else's stop.
        reason = "NaN proposals" if kind == "HALT" else "the policy was restarted"
        command = Command(kind, "demo", reason, now(), account=ROGUE.account, policy_id=ROGUE.name)
        self._participants.publisher.send("control", command)

    def _is_done(self) -> bool:
        scores = self._scorecard.policies.values()
        return not self._participants.oms.venue.working and all(
            score.decisions >= score.proposals and score.final_position == score.holding for score in scores
        )

    def _watch_until(self, moment: float) -> None:
        participants, scorecard, narrator = self._participants, self._scorecard, self._narrator
        while True:
            participants.check()
            for decision in participants.decisions.poll(max(0, min(0.05, moment - time.monotonic()))):
                if decision.episode_id == self._id:
                    scorecard.count(ACCOUNTS[decision.account], decision)
                    narrator.decision(ACCOUNTS[decision.account], decision)
            for order in participants.orders.poll(0):
                if order.action == "CANCEL" and order.account in ACCOUNTS:
                    scorecard.cancels += 1
                    narrator.cancel(ACCOUNTS[order.account], order)
            for alert in participants.alerts.poll(0):
                scorecard.alerts[alert.kind] = scorecard.alerts.get(alert.kind, 0) + 1
                narrator.alert(ACCOUNTS.get(alert.account or "", ""), alert)
            positions, peaks = participants.oms.venue.positions, participants.oms.venue.peaks
            for account, name in ACCOUNTS.items():
                score, book = scorecard.policies[name], (account, scorecard.symbol)
                score.final_position, score.peak_position = positions[book], peaks[book]
            if time.monotonic() >= moment:
                return
