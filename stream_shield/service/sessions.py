"""The partitions that an instance owns: taking them over, starting again after a failure, and handing them on."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import KafkaException

from stream_shield.errors import ShieldError
from stream_shield.kafka.connection import UnreachableError
from stream_shield.kafka.scan import DENIED
from stream_shield.service.runtime import Clock
from stream_shield.service.session import Session, SessionContext

log = logging.getLogger(__name__)

RETRY_AFTER = 0.25
HANDOVER_WAIT = 5.0


class Sessions(dict[int, Session]):
    def __init__(self, clock: Clock) -> None:
        super().__init__()
        self._clock = clock
        self._retry_at: dict[int, float] = {}

    def start(self, context: SessionContext, assigned: set[int]) -> bool:
        """Begin taking over the assigned partitions that have no session. True if any has just been restored."""
        for number in assigned - self.keys():
            if self._clock.monotonic() >= self._retry_at.get(number, 0) and number < context.layout.proposals:
                self[number] = Session(context, number)
        restored = False
        for session in [session for session in self.values() if session.partition is None]:
            with self.retrying(session):
                restored |= session.start_if_restored(self._clock.now())
        return restored

    @contextmanager
    def retrying(self, session: Session) -> Iterator[None]:
        """Whatever went wrong with Kafka, the stored state says what committed: start again from it."""
        try:
            yield
        except (KafkaException, UnreachableError) as error:
            self.pop(session.number).close()
            if isinstance(error, KafkaException) and (cause := error.args[0]).code() in DENIED:
                # Trying again would keep the partition from an instance that may write.
                raise ShieldError(f"Kafka refuses a transaction ({cause.str()}): check this login's ACLs") from None
            log.warning("partition %d starts again from its stored state: %s", session.number, error)
            self._retry_at[session.number] = self._clock.monotonic() + RETRY_AFTER
        except ShieldError:
            # A batch may be half sealed, and saving what is left of it would lose the rest.
            self.pop(session.number).close()
            raise

    def give_up(self, numbers: list[int], lost: bool) -> None:
        leaving = [self[number] for number in numbers if number in self]
        deadline = self._clock.monotonic() + HANDOVER_WAIT
        for session in [] if lost else leaving:
            with self.retrying(session):
                session.save(self._clock.now())
        for session in leaving:
            if not lost and session.number in self:
                with self.retrying(session):
                    session.finish(max(0, deadline - self._clock.monotonic()))
            if self.pop(session.number, None) is not None:
                session.close()
                log.info("partition %d is %s", session.number, "lost" if lost else "handed over")
