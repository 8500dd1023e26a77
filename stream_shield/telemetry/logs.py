"""Logs on standard error, as text or as JSON lines. A reader that stalls loses lines, and delays nothing."""

import datetime as dt
import logging
import os
import queue
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from typing import Any

from stream_shield.files.text import printable
from stream_shield.model.messages import Alert, Decision
from stream_shield.telemetry.allowance import Allowance
from stream_shield.telemetry.attributes import attributes_of
from stream_shield.telemetry.headers import ids_of
from stream_shield.wire.json import dump_json

log = logging.getLogger(__name__)

MAX_QUEUED = 10_000
LINES_PER_SEC = 20
LAST_WRITE_SECONDS = 1.0


class _Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return f"{self.formatTime(record)} {record.levelname} {printable(record.message)}"


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, Any] = {
            "time": dt.datetime.fromtimestamp(record.created, dt.UTC).isoformat(timespec="microseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": printable(record.getMessage()),
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return dump_json(line | getattr(record, "fields", {})).decode()


class _Queued(logging.Handler):
    def __init__(self, secrets: Iterable[str]) -> None:
        super().__init__()
        self._secrets = sorted(filter(None, secrets), key=len, reverse=True)
        self._records: queue.Queue[logging.LogRecord | None] = queue.Queue(MAX_QUEUED)
        self._writer = threading.Thread(target=self._write, name="log", daemon=True)
        self._writer.start()

    def emit(self, record: logging.LogRecord) -> None:
        # Queue only text. A queued exception would keep its traceback alive, and the Kafka clients in it.
        record.msg, record.args = record.getMessage(), None
        with suppress(queue.Full):
            self._records.put_nowait(record)

    def _write(self) -> None:
        while (record := self._records.get()) is not None:
            # A library's log line may quote its settings, secrets included.
            for secret in self._secrets:
                record.msg = record.msg.replace(secret, "***")
            # Bypass `sys.stderr`: a blocked write would hold its lock, and Python could then not exit.
            with suppress(OSError, ValueError):
                os.write(sys.stderr.fileno(), f"{self.format(record)}\n".encode(errors="replace"))

    def close(self) -> None:
        with suppress(queue.Full):
            self._records.put_nowait(None)
        self._writer.join(LAST_WRITE_SECONDS)
        super().close()


@contextmanager
def logging_to_stderr(is_json: bool, level: str, secrets: Iterable[str]) -> Iterator[None]:
    handler, root = _Queued(secrets), logging.getLogger()
    handler.setFormatter(_Json() if is_json else _Text())
    root.addHandler(handler)
    # At the debug level, HTTP libraries would log their requests.
    root.setLevel(logging.ERROR if level == "error" else logging.WARNING)
    logging.getLogger("stream_shield").setLevel(level.upper())
    try:
        yield
    finally:
        root.removeHandler(handler)
        handler.close()


class EventLog:
    """A line for each committed alert and interception, up to a rate. Their topics hold them all."""

    def __init__(self) -> None:
        self._alerts, self._interceptions = Allowance(LINES_PER_SEC), Allowance(LINES_PER_SEC)

    def note(self, decisions: Sequence[Decision], alerts: Sequence[Alert]) -> Callable[[], None]:
        """Returns the function that logs them. Call it once their transaction has committed."""
        intercepted = (decision for decision in decisions if decision.is_intercepted)
        return partial(self._write, list(islice(intercepted, LINES_PER_SEC)), alerts[:LINES_PER_SEC])

    def _write(self, interceptions: Sequence[Decision], alerts: Sequence[Alert]) -> None:
        self._alerts.renew_if_due()
        self._interceptions.renew_if_due()
        for alert in alerts[: self._alerts.left]:
            self._alerts.take()
            fields = {"shield.alert": alert.kind, "shield.account": alert.account, "shield.symbol": alert.symbol}
            log.warning("%s: %s", alert.kind, alert.message, extra={"fields": fields})
        for decision in interceptions:
            if self._interceptions.take():
                ids = ids_of(decision.trace)
                trace = {} if ids is None else {"trace_id": ids.trace_id, "span_id": ids.span_id}
                codes = ", ".join(decision.reason_codes)
                log.info("intercepted: %s", codes, extra={"fields": trace | attributes_of(decision)})
