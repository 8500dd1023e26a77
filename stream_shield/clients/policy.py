"""A policy's side of the shield: read quotes, propose, get the decision."""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack

from stream_shield.clients.closing import Client
from stream_shield.errors import InputError, ShieldError
from stream_shield.kafka.connection import Connection, now, partition_of
from stream_shield.kafka.publisher import Publisher
from stream_shield.kafka.settings import Settings
from stream_shield.kafka.tail import Tail
from stream_shield.model.exact import SECOND
from stream_shield.model.messages import SHIELD, Decision, Proposal, Quote
from stream_shield.telemetry.client_spans import SendSpans

log = logging.getLogger(__name__)

QUOTES_SINCE = SECOND
FIRST_QUOTE_SEC = 5.0
MAX_QUOTES_BACK = 50_000
MAX_UNREAD_DECISIONS = 10_000
CLOSE_TIMEOUT_SEC = 2.0
"""Short, because a proposal that takes longer to arrive is stale."""


class PolicyClient(Client):
    """One policy trading for one account. Use it from one thread, as a context manager."""

    def __init__(self, account: str, policy_id: str, symbols: Iterable[str], settings: Settings | None = None) -> None:
        if isinstance(symbols, str):
            raise InputError(f"symbols must be a list, as in [{symbols!r}]")
        self.account, self.policy_id, self.symbols = account, policy_id, frozenset(symbols)
        connection = Connection(settings or Settings.load())
        # Kafka keeps a quota for each login and client id, so one account's flood does not use up another's.
        self._publisher = Publisher(connection, {"client.id": account}, perishable=True)
        self._spans = SendSpans(self._publisher.prepare("proposals"))
        self._steps: dict[str, tuple[str, int]] = {}
        self._newest: dict[str, tuple[int, int]] = {}
        self._unread: deque[Decision] = deque(maxlen=MAX_UNREAD_DECISIONS)
        self._slices: deque[Decision] = deque(maxlen=MAX_UNREAD_DECISIONS)
        own = [partition_of(account, connection.require("decisions"))]
        with ExitStack() as opened:
            self._decisions: Tail[Decision] = opened.enter_context(Tail(connection, "decisions", own))
            self._quotes: Tail[Quote] = opened.enter_context(
                Tail(connection, "quotes", since=now() - QUOTES_SINCE, most=MAX_QUOTES_BACK)
            )
            self._opened = opened.pop_all()
        super().__init__()

    def _finish_writing(self) -> None:
        self._publisher.flush(CLOSE_TIMEOUT_SEC)

    def _stop_reading(self, is_clean: bool) -> None:
        self._opened.close()

    def latest_quotes(self, timeout: float = 1.0) -> list[Quote]:
        """The newest quote of each symbol that has had one since the last call. Empty if none comes in time."""
        self._reading_thread = threading.current_thread()
        latest: dict[str, Quote] = {}
        deadline = time.monotonic() + timeout
        while True:
            quotes = self._quotes.poll(0 if latest else max(0, deadline - time.monotonic()))
            for quote in quotes:
                rank = quote.sent_at, quote.seq
                if quote.symbol in self.symbols and self._is_newer(quote.symbol, rank):
                    latest[quote.symbol], self._newest[quote.symbol] = quote, rank
            if (latest and not self._quotes.has_more) or (time.monotonic() >= deadline and not self._quotes.has_more):
                return list(latest.values())

    def _is_newer(self, symbol: str, rank: tuple[int, int]) -> bool:
        """One quote dated in the future must not hide all that follow it."""
        newest = self._newest.get(symbol)
        return newest is None or rank >= newest or newest[0] > now()

    def quotes(self) -> Iterator[Quote]:
        """Quotes without end. A slow policy skips those that have been overtaken."""
        if not (first := self.latest_quotes(FIRST_QUOTE_SEC)):
            log.warning("no quote of %s has come yet: check the feed and the spelling", ", ".join(sorted(self.symbols)))
        yield from first
        while True:
            yield from self.latest_quotes()

    def send(
        self,
        quote: Quote,
        qty: float,
        *,
        episode_id: str,
        time_remaining_sec: float,
        base_reward: float = 0.0,
        limit_price: float | None = None,
        current_inventory: float | None = None,
        settled_order_no: int = 0,
        step: int | None = None,
    ) -> Proposal:
        """Propose without waiting. Steps count from 1 in each episode, and the current span becomes the parent."""
        if step is None:
            episode, last = self._steps.get(quote.symbol, (episode_id, 0))
            step = last + 1 if episode == episode_id else 1
        self._steps[quote.symbol] = episode_id, step
        proposal = Proposal(
            self.account,
            quote.symbol,
            self.policy_id,
            episode_id,
            step,
            quote.seq,
            float(qty),
            float(time_remaining_sec),
            now(),
            float(base_reward),
            None if limit_price is None else float(limit_price),
            None if current_inventory is None else float(current_inventory),
            settled_order_no,
        )
        with self._spans.around(proposal) as headers:
            self._publisher.send("proposals", proposal, headers)
        return proposal

    def decisions(self, timeout: float = 1.0) -> list[Decision]:
        """This policy's decisions that have not been returned yet. Empty if none comes in time."""
        deadline = time.monotonic() + timeout
        found = [*self._unread, *self._poll(0)]
        self._unread.clear()
        while not found and time.monotonic() < deadline:
            found = self._poll(max(0, deadline - time.monotonic()))
        return found

    def clearance_slices(self, timeout: float = 0.0) -> list[Decision]:
        """The orders that the shield has made by itself in this policy's books, and that have not been returned yet.

        Each is a decision with the `policy_id` "shield". They answer no proposal, so `decisions` leaves them out.
        """
        deadline = time.monotonic() + timeout
        self._unread += self._poll(0)
        while not self._slices and time.monotonic() < deadline:
            self._unread += self._poll(max(0, deadline - time.monotonic()))
        slices = list(self._slices)
        self._slices.clear()
        return slices

    def decision_for(self, proposal: Proposal, timeout: float = 15.0) -> Decision:
        """Wait for the decision. The default outlasts a takeover; past it, the proposal can only be vetoed as stale."""
        wanted = proposal.symbol, proposal.episode_id, proposal.step, proposal.quote_seq
        deadline, found = time.monotonic() + timeout, list(self._unread)
        self._unread.clear()
        while True:
            for place, decision in enumerate(found):
                if (decision.symbol, decision.episode_id, decision.step, decision.quote_seq) == wanted:
                    self._unread += found[:place] + found[place + 1 :]
                    return decision
            self._unread += found
            if time.monotonic() >= deadline:
                raise ShieldError(f"no decision came in {timeout:g} s: {self._why_no_decision()}")
            if not (found := self._poll(min(1, max(0, deadline - time.monotonic())))):
                self._publisher.poll()  # Raises if Kafka has refused the proposal.

    def _why_no_decision(self) -> str:
        if self._publisher.wait(0):
            return "Kafka has not confirmed the proposal, which may still arrive and be decided. Check the brokers"
        return "check that `stream-shield run` is running, and the brokers"

    def propose(
        self,
        quote: Quote,
        qty: float,
        *,
        episode_id: str,
        time_remaining_sec: float,
        base_reward: float = 0.0,
        limit_price: float | None = None,
        current_inventory: float | None = None,
        settled_order_no: int = 0,
        step: int | None = None,
    ) -> Decision:
        """`send`, then `decision_for`."""
        proposal = self.send(
            quote,
            qty,
            episode_id=episode_id,
            time_remaining_sec=time_remaining_sec,
            base_reward=base_reward,
            limit_price=limit_price,
            current_inventory=current_inventory,
            settled_order_no=settled_order_no,
            step=step,
        )
        return self.decision_for(proposal)

    def _poll(self, timeout: float) -> list[Decision]:
        """Returns this policy's new decisions, and sets the shield's own aside."""
        self._reading_thread = threading.current_thread()
        decisions = [each for each in self._decisions.poll(timeout) if each.account == self.account]
        self._slices += (each for each in decisions if _is_slice(each) and each.symbol in self.symbols)
        own = [each for each in decisions if each.policy_id == self.policy_id]
        for decision in own:
            # A policy that restarts in mid-episode learns from its first veto where the steps had got to.
            if decision.reason_codes == ("DUPLICATE",):
                episode, last = self._steps.get(decision.symbol, ("", 0))
                if episode == decision.episode_id:
                    self._steps[decision.symbol] = episode, max(last, int(decision.checks[0].limit or 0))
        return own


def _is_slice(decision: Decision) -> bool:
    """A proposal that takes the shield's name is vetoed, so its decision has no order."""
    return decision.policy_id == SHIELD and decision.order_id is not None
