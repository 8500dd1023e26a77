"""Finds the schemas of one topic's records on a thread of its own, so that no reader waits on the registry.

Each round first fetches the versions of the topic's subject. That resolves nearly every valid id, however many invalid
ones are waiting. It also proves that the registry is up, so no id is ever given up because of an outage.
An id that the subject does not list is a *stray*, and is fetched on its own.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Generic, TypeVar

from confluent_kafka.schema_registry import Schema

from stream_shield.errors import ShieldError
from stream_shield.wire.codec import UnreadableError
from stream_shield.wire.registry import RefusedError, Registry, name_of

log = logging.getLogger(__name__)

T = TypeVar("T")

MAX_WANTED = 10_000
MAX_LISTED = 400
MAX_STRAYS = 100
"""How many schemas from outside the subject are cached."""
STRAYS_IN_A_ROUND = 8
FLOOD = 100
"""With more strays than this, most are given up without a request. Fetching all would stall their partition."""
REFUSALS, FAILURES = 2, 100
"""After how many rounds an id is given up: when the registry denies that it exists, and when the request fails.

One denial is not enough, because a replica of the registry may not have a new schema yet.
"""
PAUSE, OUTAGE_PAUSE = 0.1, 0.5
GIVEN_UP_FOR = 2.0
"""Seconds until an id that was given up may be looked up again, since it may have been registered by then."""


class Lookups(Generic[T]):
    def __init__(self, registry: Registry, subject: str, prepare: Callable[[str, list[str]], T]) -> None:
        """`prepare(text, references)` makes what `get` returns, or raises `UnreadableError`."""
        self._registry, self._subject, self._prepare = registry, subject, prepare
        self._versions: set[int] = set()
        self._listed: dict[bytes, T | str] = {}
        self._strays: dict[bytes, T | str] = {}
        self._given_up: dict[bytes, float] = {}
        self._wanted: dict[bytes, int] = {}
        self._changed = threading.Condition()
        self._is_running = False
        self.trouble: ShieldError | None = None

    def get(self, prefix: bytes) -> T | str | None:
        """What was prepared; or why its records cannot be read; or None, until it has been looked up."""
        found = self._listed.get(prefix) or self._strays.get(prefix)
        if found is None and time.monotonic() < self._given_up.get(prefix, 0):
            return f"the Schema Registry gives no schema for its {name_of(prefix)}"
        return found

    def want(self, prefixes: Iterable[bytes]) -> None:
        with self._changed:
            for prefix in prefixes:
                if len(self._wanted) < MAX_WANTED and self.get(prefix) is None:
                    self._wanted.setdefault(prefix, 0)
            if self._wanted and not self._is_running:
                self._is_running = True
                threading.Thread(target=self._run, name=f"schemas of {self._subject}", daemon=True).start()

    def wait(self, seconds: float) -> None:
        """Wait up to `seconds` for the current round to end. Returns at once if nothing is being looked up."""
        with self._changed:
            if self._wanted:
                self._changed.wait(seconds)

    def list_subject(self) -> None:
        """Fetch the subject's new versions. Deleted versions stay cached, since an id never changes its meaning."""
        numbers = self._registry.versions(self._subject)
        self._versions &= set(numbers)
        for number in numbers:
            if number not in self._versions:
                # A version may be deleted just after it was listed.
                with suppress(RefusedError):
                    prefixes, schema = self._registry.version(self._subject, number)
                    found = dict.fromkeys(prefixes, self._prepared(schema))
                    self._listed = dict([*(self._listed | found).items()][-MAX_LISTED:])
                    self._versions.add(number)

    def _prepared(self, schema: Schema) -> T | str:
        if schema.schema_type not in (None, "AVRO"):
            return "its schema is not an Avro one"
        try:
            return self._prepare(schema.schema_str or "", self._registry.references(schema))
        except UnreadableError as error:
            return str(error)

    def _run(self) -> None:
        while True:
            with self._changed:
                wanted = dict(self._wanted)
            try:
                self.list_subject()
            except ShieldError as error:
                if self.trouble is None:
                    log.warning("records of %s with a new schema wait: %s", self._subject, error)
                self.trouble, settled = error, []
            else:
                if self.trouble is not None:
                    log.info("the Schema Registry answers for %s again", self._subject)
                self.trouble, settled = None, self._settle(wanted)
            with self._changed:
                self._wanted |= wanted
                for prefix in settled:
                    del self._wanted[prefix]
                self._changed.notify_all()
                if not self._wanted:
                    self._is_running = False
                    return
            time.sleep(PAUSE if self.trouble is None else OUTAGE_PAUSE)

    def _settle(self, wanted: dict[bytes, int]) -> list[bytes]:
        """Fetch strays, counting each one's rounds in `wanted`. Returns the prefixes now resolved or given up."""
        given_up = []
        strays = sorted([prefix for prefix in wanted if prefix not in self._listed], key=wanted.__getitem__)
        for place, prefix in enumerate(strays if len(strays) > FLOOD else strays[:STRAYS_IN_A_ROUND]):
            wanted[prefix] += 1
            if wanted[prefix] >= (self._fetch(prefix) if place < STRAYS_IN_A_ROUND else REFUSALS):
                given_up.append(prefix)
        now = time.monotonic()
        lasting = {prefix: until for prefix, until in self._given_up.items() if until > now}
        self._given_up = lasting | dict.fromkeys(given_up, now + GIVEN_UP_FOR)
        return [prefix for prefix in wanted if self.get(prefix) is not None]

    def _fetch(self, prefix: bytes) -> int:
        """Try to fetch one stray. Returns the number of rounds after which to give it up, if it is still missing."""
        try:
            self._strays[prefix] = self._prepared(self._registry.schema(prefix))
        except RefusedError:
            return REFUSALS
        except ShieldError:
            return FAILURES
        if len(self._strays) > MAX_STRAYS:
            del self._strays[next(iter(self._strays))]
        return FAILURES
