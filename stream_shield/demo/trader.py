"""Runs one policy for one episode: through the shield, and beside that as a twin with no shield."""

from math import isfinite

from stream_shield.clients.policy import PolicyClient
from stream_shield.demo.policies import Policy
from stream_shield.demo.terms import Terms
from stream_shield.demo.views.scorecard import Score
from stream_shield.model.messages import Quote

RESTING_BID = 0.97
"""Of the bid."""


class Trader:
    def __init__(self, policy: Policy, client: PolicyClient, terms: Terms, episode_id: str, score: Score) -> None:
        self._policy, self._client, self._terms, self._episode_id = policy, client, terms, episode_id
        self._score = score
        self._decided = self._twin = 0.0
        self._undecided: dict[int, float] = {}

    def step(self, step: int, quote: Quote, time_remaining_sec: float) -> None:
        """It does not wait for the decision, so that all three policies keep to one clock."""
        terms, score = self._terms, self._score
        for decision in self._client.decisions(0):
            if decision.episode_id != self._episode_id:
                continue
            self._undecided.pop(decision.step, None)
            if decision.position is not None:
                working = (decision.working_buy_qty or 0) - (decision.working_sell_qty or 0)
                self._decided = (decision.position + working + decision.safe_qty) / terms.lot_size
        if wish := self._policy.act(step, self._decided + sum(self._undecided.values())):
            proposal = self._client.send(
                quote,
                terms.lots(wish.lots),
                episode_id=self._episode_id,
                time_remaining_sec=time_remaining_sec,
                limit_price=quote.bid * RESTING_BID if wish.rests else None,
            )
            self._undecided[proposal.step] = wish.lots if isfinite(wish.lots) else 0
            score.proposals += 1
        if (wish := self._policy.act(step, self._twin)) and isfinite(wish.lots) and not wish.rests:
            self._twin += wish.lots
            score.unshielded_final_position = terms.lots(self._twin)
            score.unshielded_peak_position = max(score.unshielded_peak_position, terms.lots(abs(self._twin)))
