"""Places the demo's parent order, and works it with a policy that keeps to an even schedule."""

from stream_shield.clients.parents import ParentClient
from stream_shield.clients.policy import PolicyClient
from stream_shield.demo.symbol_spec import SymbolSpec
from stream_shield.demo.views.scorecard import ParentScore
from stream_shield.kafka.connection import now
from stream_shield.model.exact import micros
from stream_shield.model.messages import Quote, Side

PARENT_LOTS = 600
SLICE_LOTS = 35
"""The policy never counts out its last slice, so it is the shield that keeps the parent from being overdone."""


class ParentRunner:
    def __init__(self, client: PolicyClient, spec: SymbolSpec, parent_id: str, side: Side) -> None:
        self._client, self._spec = client, spec
        limit_price = spec.highest_price if side == "BUY" else spec.lowest_price
        self.score = ParentScore(parent_id, side, spec.lots(PARENT_LOTS), limit_price)
        self._qty_left = self.score.qty

    def place(self, manager: ParentClient, seconds: float) -> None:
        client, score = self._client, self.score
        manager.place(
            client.account,
            self._spec.symbol,
            score.side,
            score.qty,
            policy_id=client.policy_id,
            end_at=now() + micros(seconds),
            parent_id=score.parent_id,
            limit_price=score.limit_price,
        )

    def step(self, share_due: float, quote: Quote) -> None:
        """Propose a slice if less than that share has been routed. Like the other policies, it does not wait."""
        score = self.score
        for decision in self._client.decisions(0):
            if decision.parent_id == score.parent_id and decision.parent_qty_left is not None:
                self._qty_left = decision.parent_qty_left
        if 1 - self._qty_left / score.qty < share_due and score.filled_qty < score.qty:
            lots = SLICE_LOTS if score.side == "BUY" else -SLICE_LOTS
            self._client.send(quote, self._spec.lots(lots), parent_id=score.parent_id)
