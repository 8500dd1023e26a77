"""An OMS that trades on paper: it carries the shield's orders and the market's quotes to a `Venue`, and reports back.

with PaperOms(settings, Venue({("desk", "AAA"): 0}, seed=1)) as oms:
    ...
    oms.check()
print(oms.venue.positions, oms.venue.peaks)
"""

import threading
from collections.abc import Iterable
from typing import Self

from stream_shield.clients.oms import OmsClient
from stream_shield.demo.background import Background
from stream_shield.demo.desk_marks import require_test_desk
from stream_shield.demo.venue import Report, Venue
from stream_shield.kafka.connection import Connection, now
from stream_shield.kafka.settings import Settings
from stream_shield.kafka.tail import Tail
from stream_shield.model.exact import SECOND
from stream_shield.model.messages import Order, Quote

POLL_SEC = 0.01
QUOTES_SINCE = 60 * SECOND


class PaperOms(Background):
    """Runs on a thread of its own. Entering returns once the venue's opening positions are on Kafka.

    Every other book of those accounts is reported flat. Leaving expires the orders that are still working.
    It refuses a desk that is not for tests, unless `allow_live_desk` is set.
    """

    def __init__(
        self, settings: Settings, venue: Venue, name: str = "paper-oms", *, allow_live_desk: bool = False
    ) -> None:
        if not allow_live_desk:
            require_test_desk(Connection(settings), ["executions"])
        super().__init__(name, self._serve)
        self.venue = venue
        self._settings, self._name = settings, name
        self._opened = threading.Event()
        self.is_ready = False
        """Whether the group has shared out the orders. Those sent sooner may pass their `send_by`."""

    def __enter__(self) -> Self:
        super().__enter__()
        while not self._opened.wait(0.05):
            self.check()
        return self

    def _serve(self, stopping: threading.Event) -> None:
        venue = self.venue

        def never_sent(order: Order) -> None:
            oms.report(order, "CANCELED", 0)  # The paper venue ended with the process that had this order in hand.

        def send(reports: Iterable[Report]) -> None:
            for report in reports:
                oms.report(*report)

        connection = Connection(self._settings)
        connection.codec("quotes").warm_up()  # Or the first burst would hold up every thread while Arrow loads.
        with (
            OmsClient(self._settings, self._name, never_sent) as oms,
            Tail[Quote](connection, "quotes", since=now() - QUOTES_SINCE) as quotes,
        ):
            opening = venue.positions
            for account in dict.fromkeys(account for account, _ in opening):
                oms.report_positions(account, {s: held for (a, s), held in opening.items() if a == account})
            oms.flush()
            self._opened.set()
            while not stopping.is_set():
                for order in oms.poll_batch(POLL_SEC):
                    send(venue.take(order, now()))
                self.is_ready = oms.is_ready
                for quote in quotes.poll(0):
                    venue.see(quote)
                if not quotes.has_more:
                    send(venue.match(now()))
            send(venue.close())
