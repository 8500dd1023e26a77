"""An OMS's side of the shield: take each committed order once, and report executions and positions."""

import logging
from collections.abc import Callable, Iterator, Mapping
from typing import Literal, Self, TypeAlias

from stream_shield.clients.handover import Claims
from stream_shield.errors import InputError
from stream_shield.kafka.connection import Connection, now
from stream_shield.kafka.publisher import Publisher
from stream_shield.kafka.settings import Settings
from stream_shield.model.messages import Execution, Order
from stream_shield.telemetry.client_spans import ProcessSpans
from stream_shield.telemetry.headers import headers_of

log = logging.getLogger(__name__)

OrderStatus: TypeAlias = Literal["NEW", "PARTIALLY_FILLED", "FILLED", "CANCELED", "REJECTED", "EXPIRED"]


def _warn(order: Order) -> None:
    log.warning("%s %s may or may not have been sent: ask the venue, and report it", order.action, order.order_id)


class OmsClient:
    """Clients of the same `name` share the orders between them. Use each from one thread, as a context manager.

    An order is recorded as taken before it is handed over, so no restart hands it over again. After a crash, the
    new orders that were in hand go to `on_doubt` instead: only the venue knows whether they were sent.
    """

    def __init__(
        self, settings: Settings | None = None, name: str = "oms", on_doubt: Callable[[Order], None] = _warn
    ) -> None:
        connection = Connection(settings or Settings.load())
        # A request for every report would cost as much as all the rest. `flush` does not wait for this.
        self._publisher = Publisher(connection, {"linger.ms": 1})
        self._takes_reports = bool(connection.partitions("executions"))
        if self._takes_reports:
            self._publisher.prepare("executions")
        self._spans = ProcessSpans(connection.settings.topic("orders"), connection.settings.topic_prefix + name)
        self._claims = Claims(connection, name, on_doubt, self._publisher.flush)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self._claims.close(last_is_done=error is None)

    def close(self) -> None:
        self._claims.close(last_is_done=True)

    @property
    def is_ready(self) -> bool:
        """Whether the group has shared out the orders. `poll` brings that about."""
        return self._claims.has_joined

    def poll(self, timeout: float = 1.0) -> Iterator[Order]:
        """The orders that have come, waiting that long at most for a first. A new one past `send_by` is rejected."""
        for order in self._claims.take(timeout):
            with self._spans.around(order):
                if order.action == "CANCEL" or now() <= order.send_by:
                    yield order
                else:
                    self._reject(order)

    def _reject(self, order: Order) -> None:
        log.warning("%s is past its send_by time, and is not sent", order.order_id)
        if self._takes_reports:
            report = Execution(
                order.account, order.symbol, "REJECTED", now(), order.order_id, order.side, never_sent=True
            )
            self._publisher.send("executions", report, headers_of(order.trace))

    def orders(self) -> Iterator[Order]:
        """Orders and cancels without end."""
        while True:
            yield from self.poll()

    def report(
        self, order: Order, status: OrderStatus, cum_qty: float | None = None, avg_price: float | None = None
    ) -> None:
        """`cum_qty` is the total filled so far, in every report on the order: also in the one that ends it."""
        if cum_qty is None and status in ("CANCELED", "EXPIRED"):
            # Taking it for 0 would free the whole order, and hide what had filled from the limits.
            raise InputError(f"a {status} report needs cum_qty, the total filled: give 0 if nothing filled")
        filled = float(cum_qty or 0)
        if not filled > 0 and status in ("PARTIALLY_FILLED", "FILLED"):
            raise InputError(f"a {status} report needs cum_qty, the total filled so far")
        price = None if avg_price is None else float(avg_price)
        report = Execution(order.account, order.symbol, status, now(), order.order_id, order.side, filled, price)
        self._publisher.send("executions", report, headers_of(order.trace))

    def report_position(self, account: str, symbol: str, position: float) -> None:
        """The position after every report sent so far."""
        self.send(Execution(account, symbol, "POSITION", now(), position=float(position)))

    def report_positions(self, account: str, positions: Mapping[str, float]) -> None:
        """All of the account's positions. A book that is left out is flat.

        If the shield believes such a book to be held, it alerts, and trades nothing there until it is reported by name.
        """
        at = now()
        for symbol, position in positions.items():
            self.send(Execution(account, symbol, "POSITION", at, position=float(position)))
        self.send(Execution(account, "*", "POSITION", at, position=0.0, ends_list=True))

    def send(self, execution: Execution) -> None:
        """Any report, such as a fill on an order that is not the shield's."""
        self._publisher.send("executions", execution)

    def flush(self) -> None:
        """Return once Kafka has every report."""
        self._publisher.flush()
