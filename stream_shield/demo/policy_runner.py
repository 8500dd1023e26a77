"""Runs one policy for one episode: through the shield, and again on paper with no shield, to compare."""

from math import isfinite

from stream_shield.clients.policy import PolicyClient
from stream_shield.demo.policies import Policy
from stream_shield.demo.symbol_spec import SymbolSpec
from stream_shield.demo.views.scorecard import PolicyScore
from stream_shield.model.messages import Quote

RESTING_BID = 0.97
"""A resting bid's price, as a share of the market's bid."""


class PolicyRunner:
    def __init__(
        self, policy: Policy, client: PolicyClient, spec: SymbolSpec, episode_id: str, score: PolicyScore
    ) -> None:
        self._policy, self._client, self._spec, self._episode_id = policy, client, spec, episode_id
        self._score = score
        # What the policy has built, in lots: by the last decision, with no shield, and by the proposals that wait.
        self._decided = self._unshielded = 0.0
        self._undecided: dict[int, float] = {}

    def step(self, step: int, quote: Quote, time_remaining_sec: float) -> None:
        """It does not wait for the decision, so that all three policies keep to one clock."""
        spec, score = self._spec, self._score
        for decision in self._client.decisions(0):
            if decision.episode_id != self._episode_id:
                continue
            self._undecided.pop(decision.step, None)
            if decision.position is not None:
                working = (decision.working_buy_qty or 0) - (decision.working_sell_qty or 0)
                self._decided = (decision.position - score.holding + working + decision.safe_qty) / spec.lot_size
        if intent := self._policy.act(step, self._decided + sum(self._undecided.values())):
            proposal = self._client.send(
                quote,
                spec.lots(intent.lots),
                episode_id=self._episode_id,
                time_remaining_sec=time_remaining_sec,
                limit_price=quote.bid * RESTING_BID if intent.rests else None,
            )
            self._undecided[proposal.step] = intent.lots if isfinite(intent.lots) else 0
            score.proposals += 1
        if (intent := self._policy.act(step, self._unshielded)) and isfinite(intent.lots) and not intent.rests:
            self._unshielded += intent.lots
            held = score.unshielded_final_position = spec.lots(self._policy.holding_lots + self._unshielded)
            score.unshielded_peak_position = max(score.unshielded_peak_position, abs(held))
