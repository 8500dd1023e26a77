"""The partitions that an instance owns: taking them over, starting again after a failure, and handing them on."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from confluent_kafka import KafkaException

from stream_shield.errors import ShieldError
from stream_shield.kafka.connection import UnreachableError
from stream_shield.kafka.scan import DENIED
from stream_shield.service.session import Instance, Owner

log = logging.getLogger(__name__)

RETRY_AFTER = 0.25
HANDOVER_WAIT = 5.0


class Owners(dict[int, Owner]):
    def __init__(self) -> None:
        super().__init__()
        self._retry_at: dict[int, float] = {}

    def start(self, instance: Instance, assigned: set[int], clock: Callable[[], int]) -> bool:
        """Begin taking over the assigned partitions that have no owner. True if any has just been restored."""
        for number in assigned - self.keys():
            if time.monotonic() >= self._retry_at.get(number, 0) and number < instance.layout.proposals:
                self[number] = Owner(instance, number)
        restored = False
        for owner in [owner for owner in self.values() if owner.partition is None]:
            with self.retrying(owner):
                restored |= owner.start_if_restored(clock())
        return restored

    @contextmanager
    def retrying(self, owner: Owner) -> Iterator[None]:
        """Whatever went wrong with Kafka, the stored state says what committed: start again from it."""
        try:
            yield
        except (KafkaException, UnreachableError) as error:
            self.pop(owner.number).close()
            if isinstance(error, KafkaException) and (cause := error.args[0]).code() in DENIED:
                # Trying again would keep the partition from an instance that may write.
                raise ShieldError(f"Kafka refuses a transaction ({cause.str()}): check this login's ACLs") from None
            log.warning("partition %d starts again from its stored state: %s", owner.number, error)
            self._retry_at[owner.number] = time.monotonic() + RETRY_AFTER
        except ShieldError:
            # A batch may be half sealed, and saving what is left of it would lose the rest.
            self.pop(owner.number).close()
            raise

    def give_up(self, numbers: list[int], lost: bool, clock: Callable[[], int]) -> None:
        leaving = [self[number] for number in numbers if number in self]
        deadline = time.monotonic() + HANDOVER_WAIT
        for owner in [] if lost else leaving:
            with self.retrying(owner):
                owner.save(clock())
        for owner in leaving:
            if not lost and owner.number in self:
                with self.retrying(owner):
                    owner.finish(max(0, deadline - time.monotonic()))
            if self.pop(owner.number, None) is not None:
                owner.close()
                log.info("partition %d is %s", owner.number, "lost" if lost else "handed over")
