"""Everything that stands round the shield in the demo: the feed, the paper OMS, the policies' clients and a watch."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Self

from stream_shield.clients.pacing import paced
from stream_shield.clients.policy import PolicyClient
from stream_shield.demo.background import Background
from stream_shield.demo.market import Market
from stream_shield.demo.paper_oms import PaperOms
from stream_shield.demo.policies import POLICIES
from stream_shield.demo.venue import Venue
from stream_shield.errors import ShieldError
from stream_shield.kafka.connection import Connection
from stream_shield.kafka.publisher import Publisher
from stream_shield.kafka.tail import Tail
from stream_shield.model.messages import Alert, Decision, Order, Quote

START_TIMEOUT_SEC = 120


class Floor:
    """Entering returns once the OMS and a shield are ready. `check_shield` raises if the shield has ended."""

    def __init__(
        self, connection: Connection, market: Market, seconds: float, check_shield: Callable[[], None] = lambda: None
    ) -> None:
        self.market = market
        self._connection, self._check_shield = connection, check_shield
        self._latest: dict[str, Quote] = {}
        self._opening_bell = threading.Event()
        flat = {(policy.account, market.terms.symbol): 0.0 for policy in POLICIES}
        venue = Venue(flat, max_delay_sec=seconds / 80, lot_size=market.terms.lot_size)
        # `demo.topics` has made these topics, or checked whose they are.
        self.oms = PaperOms(connection.settings, venue, allow_live_desk=True)
        self._feed = Background("market", self._publish_quotes)

    def __enter__(self) -> Self:
        connection, symbols = self._connection, [self.market.terms.symbol]
        with ExitStack() as stack:
            enter = stack.enter_context
            enter(self.oms)
            enter(self._feed)
            self.publisher = Publisher(connection)
            self.publisher.prepare("control")
            self.clients = {
                p.name: enter(PolicyClient(p.account, p.name, symbols, connection.settings)) for p in POLICIES
            }
            self.decisions: Tail[Decision] = enter(Tail(connection, "decisions"))
            self.orders: Tail[Order] = enter(Tail(connection, "orders"))
            self.alerts: Tail[Alert] = enter(Tail(connection, "alerts"))
            self._await_shield()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    def open_market(self) -> None:
        """Returns once every policy has a quote. The market runs from then on, across episodes."""
        self._opening_bell.set()
        for policy in self.clients:
            while policy not in self._latest:
                self.check()
                self._read_quotes(policy, 0.1)

    def latest_quote(self, policy: str) -> Quote:
        self._read_quotes(policy, 0)
        return self._latest[policy]

    def _read_quotes(self, policy: str, timeout: float) -> None:
        for quote in self.clients[policy].latest_quotes(timeout):
            self._latest[policy] = quote

    def check(self) -> None:
        self._check_shield()
        self.oms.check()
        self._feed.check()

    def _await_shield(self) -> None:
        """A shield has served every partition once each has committed state."""
        connection, deadline = self._connection, time.monotonic() + START_TIMEOUT_SEC
        partitions = range(connection.require("state"))
        while not (self.oms.is_ready and all(connection.end_offset("state", p, stable=True) for p in partitions)):
            self.check()
            if time.monotonic() > deadline:
                raise ShieldError(f"no shield started in {START_TIMEOUT_SEC} s: check `stream-shield run`")
            time.sleep(0.05)

    def _publish_quotes(self, stopping: threading.Event) -> None:
        publisher, market = Publisher(self._connection), self.market
        publisher.prepare("quotes")
        while not self._opening_bell.wait(0.05):
            if stopping.is_set():
                return
        for batch in paced(market.quotes(), market.speed, market.max_gap_sec):
            if stopping.is_set():
                break
            publisher.send_all("quotes", batch)
        publisher.producer.flush(1)
