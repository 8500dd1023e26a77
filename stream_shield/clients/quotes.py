"""A feed's side of the shield: publish the best bid and offer."""

from stream_shield.clients.closing import Client
from stream_shield.kafka.connection import Connection, now
from stream_shield.kafka.publisher import Publisher
from stream_shield.kafka.settings import Settings
from stream_shield.model.doubles import as_double, as_double_or_none
from stream_shield.model.messages import Quote, QuoteStatus

CLOSE_TIMEOUT_SEC = 10.0


class QuoteClient(Client):
    """Give each symbol one client. Use it from one thread, as a context manager.

    It outlives an outage. Quotes that Kafka has not confirmed in 30 s are given up, and the log says how many.
    """

    def __init__(self, settings: Settings | None = None) -> None:
        self._publisher = Publisher(Connection(settings or Settings.load()), perishable=True)
        self._publisher.prepare("quotes")
        self._last_seq = 0
        super().__init__()

    def _finish_writing(self) -> None:
        self._publisher.flush(CLOSE_TIMEOUT_SEC)

    def _stop_reading(self, is_clean: bool) -> None:
        """A feed reads nothing."""

    def publish(
        self,
        symbol: str,
        bid: float,
        ask: float,
        *,
        seq: int | None = None,
        sent_at: int | None = None,
        volume: float | None = None,
        status: QuoteStatus | None = None,
    ) -> Quote:
        """Send a quote as it is, without waiting. `sent_at` is in microseconds since 1970, and by default now.

        `volume` is the day's running total.
        """
        moment = now()
        if seq is None:
            # Counted from the clock, so that after a restart no number stands for two quotes.
            seq = self._last_seq = max(moment, self._last_seq + 1)
        quote = Quote(symbol, seq, as_double(bid), as_double(ask), moment if sent_at is None else sent_at)
        quote.volume, quote.status = as_double_or_none(volume), status
        self._publisher.send("quotes", quote)
        return quote

    def flush(self) -> None:
        """Return once Kafka has every quote."""
        self._publisher.flush()
