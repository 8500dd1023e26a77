"""One episode of the demo: the policies' steps, risk's halt, and the wait until all is decided and flat."""

import time
from typing import Literal

from stream_shield.demo.floor import Floor
from stream_shield.demo.policies import ACCOUNTS, HALT, POLICIES, RESUME, ROGUE, STEPS, STORY
from stream_shield.demo.terms import CAP_LOTS, GRACE_SEC
from stream_shield.demo.trader import Trader
from stream_shield.demo.views.narrator import Narrator
from stream_shield.demo.views.scorecard import Score, Tally
from stream_shield.kafka.connection import now
from stream_shield.model.messages import Command

SETTLE_SEC = 0.3
"""The books must stay flat this long, so that an order still on its way is not missed."""


class Episode:
    def __init__(self, floor: Floor, seconds: float, narrator: Narrator) -> None:
        self._floor, self._seconds, self._narrator = floor, seconds, narrator
        self._id = f"demo-{now()}"
        terms = floor.market.terms
        self._tally = Tally(terms.symbol, terms.lots(CAP_LOTS), {policy.name: Score() for policy in POLICIES})
        self._traders = [
            Trader(policy, floor.clients[policy.name], terms, self._id, self._tally.policies[policy.name])
            for policy in POLICIES
        ]

    def play(self) -> Tally:
        floor = self._floor
        floor.open_market()
        floor.oms.venue.forget_peaks()
        start = time.monotonic()
        deadline = start + self._seconds
        with self._narrator.following(self._tally):
            for step in range(STEPS):
                self._watch_until(start + self._seconds * step / STEPS)
                if step in STORY:
                    self._narrator.tell(STORY[step])
                if step in (HALT, RESUME):
                    self._command("HALT" if step == HALT else "RESUME")
                for policy, trader in zip(POLICIES, self._traders, strict=True):
                    trader.step(step, floor.latest_quote(policy.name), deadline - time.monotonic())
            was_done = False
            while time.monotonic() < deadline + GRACE_SEC + 1:
                self._watch_until(time.monotonic() + SETTLE_SEC)
                if was_done and self._is_done():
                    break
                was_done = self._is_done()
        return self._tally

    def _command(self, kind: Literal["HALT", "RESUME"]) -> None:
        # By the policy's name too, so that the resume never lifts a stop that someone has put on the account.
        reason = "NaN proposals" if kind == "HALT" else "the policy was restarted"
        command = Command(kind, "demo", reason, now(), account=ROGUE.account, policy_id=ROGUE.name)
        self._floor.publisher.send("control", command)

    def _is_done(self) -> bool:
        scores = self._tally.policies.values()
        return not self._floor.oms.venue.working and all(
            score.decisions >= score.proposals and not score.final_position for score in scores
        )

    def _watch_until(self, moment: float) -> None:
        floor, tally, narrator = self._floor, self._tally, self._narrator
        while True:
            floor.check()
            for decision in floor.decisions.poll(max(0, min(0.05, moment - time.monotonic()))):
                if decision.episode_id == self._id:
                    tally.count(ACCOUNTS[decision.account], decision)
                    narrator.decision(ACCOUNTS[decision.account], decision)
            for order in floor.orders.poll(0):
                if order.action == "CANCEL" and order.account in ACCOUNTS:
                    tally.cancels += 1
                    narrator.cancel(ACCOUNTS[order.account], order)
            for alert in floor.alerts.poll(0):
                tally.alerts[alert.kind] = tally.alerts.get(alert.kind, 0) + 1
                narrator.alert(ACCOUNTS.get(alert.account or "", ""), alert)
            positions, peaks = floor.oms.venue.positions, floor.oms.venue.peaks
            for account, name in ACCOUNTS.items():
                score, book = tally.policies[name], (account, tally.symbol)
                score.final_position, score.peak_position = positions[book], peaks[book]
            if time.monotonic() >= moment:
                return
