"""Everything in the demo but the shield: the feed, the paper OMS, the clients, and readers of the outputs."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from queue import SimpleQueue
from typing import Any, Self

from stream_shield.clients.pacing import paced
from stream_shield.clients.parents import ParentClient
from stream_shield.clients.policy import PolicyClient
from stream_shield.demo.background import Background
from stream_shield.demo.paper_oms import PaperOms
from stream_shield.demo.policies import ACCOUNTS, POLICIES, TWAP_ACCOUNT
from stream_shield.demo.quote_source import QuoteSource
from stream_shield.demo.venue import Venue
from stream_shield.errors import ShieldError
from stream_shield.kafka.connection import Connection
from stream_shield.kafka.publisher import Publisher
from stream_shield.kafka.tail import Tail
from stream_shield.model.messages import Alert, Decision, Order, Quote
from stream_shield.model.quotes import is_usable
from stream_shield.operations.committed_offsets import CommittedOffsets
from stream_shield.training.venue import Fill

START_TIMEOUT_SEC = 120


class Participants:
    """Entering returns once the OMS and a shield are ready. `check_shield` raises if the shield has ended."""

    def __init__(
        self,
        connection: Connection,
        source: QuoteSource,
        seconds: float,
        check_shield: Callable[[], None] = lambda: None,
    ) -> None:
        self.source = source
        self.connection, self._check_shield = connection, check_shield
        self._latest: dict[str, Quote] = {}
        self._market_is_open = threading.Event()
        self.prints_bad_ticks = False
        """While it is set, the feed's prices are far too high. The venue goes on trading at the last true ones."""
        spec = source.spec
        holdings = {(policy.account, spec.symbol): spec.lots(policy.holding_lots) for policy in POLICIES}
        holdings[TWAP_ACCOUNT, spec.symbol] = 0.0
        self.fills: SimpleQueue[Fill] = SimpleQueue()
        """The venue's, from the OMS's thread."""
        venue = Venue(
            holdings,
            max_delay_sec=seconds / 80,
            lot_size=spec.lot_size,
            max_bid=spec.bad_tick_offset,
            on_fill=self.fills.put,
        )
        # `demo.topics` has made these topics, or checked whose they are.
        self.oms = PaperOms(connection.settings, venue, allow_live_desk=True)
        self._feed = Background("market", self._publish_quotes)

    def __enter__(self) -> Self:
        connection, symbols = self.connection, [self.source.spec.symbol]
        with ExitStack() as stack:
            enter = stack.enter_context
            enter(self.oms)
            enter(self._feed)
            self.publisher = Publisher(connection)
            self.publisher.prepare("control")
            self.clients = {
                policy: enter(PolicyClient(account, policy, symbols, connection.settings))
                for account, policy in ACCOUNTS.items()
            }
            self.manager = enter(ParentClient("demo", connection.settings))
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
        self._market_is_open.set()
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
        """A shield serves a partition once it has committed the first command there, which is the limits."""
        connection, deadline = self.connection, time.monotonic() + START_TIMEOUT_SEC
        first_command = dict.fromkeys(range(connection.require("proposals")), 0)
        with CommittedOffsets(connection, "control") as progress:
            while not self.oms.is_ready or progress.wait_past(first_command, 0):
                self.check()
                if time.monotonic() > deadline:
                    raise ShieldError(f"no shield started in {START_TIMEOUT_SEC} s: check `stream-shield run`")
                time.sleep(0.05)

    def _publish_quotes(self, stopping: threading.Event) -> None:
        publisher, source = Publisher(self.connection), self.source
        publisher.prepare("quotes")
        while not self._market_is_open.wait(0.05):
            if stopping.is_set():
                return
        for batch in paced(source.quotes(), source.speed, source.max_gap_sec):
            if stopping.is_set():
                break
            if self.prints_bad_ticks:
                offset = source.spec.bad_tick_offset
                for quote in batch:
                    if is_usable(quote.bid, quote.ask, False):
                        quote.bid, quote.ask = round(quote.bid + offset, 9), round(quote.ask + offset, 9)
            publisher.send_all("quotes", batch)
        publisher.producer.flush(1)
