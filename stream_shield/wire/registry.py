"""The Schema Registry, through Confluent's client, with its errors sorted into outages and refusals."""

import logging
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, SchemaRegistryError

from stream_shield.errors import InputError, ShieldError
from stream_shield.files.text import printable
from stream_shield.wire.codec import RegistryDownError, UnreadableError

PROPERTIES = {"timeout": 3, "max.retries": 0}
NUMBERS = ("cache.capacity", "cache.latest.ttl.sec", "timeout", "max.retries", "retries.wait.ms", "retries.max.wait.ms")
NO_SUCH_SUBJECT = 40401
MAX_VERSIONS = 100
MAX_REFERENCES = 20

# At INFO, the HTTP client logs every request.
logging.getLogger("httpx").setLevel(logging.WARNING)
logging.getLogger("httpx2").setLevel(logging.WARNING)


class RefusedError(ShieldError):
    """The registry is up, and says no."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code


def prefix_of(schema_id: int | None) -> bytes:
    return b"\0" + (schema_id or 0).to_bytes(4)


def name_of(prefix: bytes) -> str:
    return f"id {int.from_bytes(prefix[1:])}" if prefix[0] == 0 else f"GUID {uuid.UUID(bytes=prefix[1:])}"


class Registry:
    """Every call blocks, and raises `RegistryDownError` or `RefusedError`."""

    def __init__(self, properties: Mapping[str, Any]) -> None:
        self.url = properties["url"]
        try:
            numbers = {name: float(properties[name]) for name in NUMBERS if name in properties}
            self._client = SchemaRegistryClient(PROPERTIES | dict(properties) | numbers)
        except (ValueError, TypeError, OSError) as error:
            raise InputError(f"the Schema Registry's client refuses the schema_registry settings: {error}") from None

    def id_for(self, subject: str, text: str) -> bytes:
        """A login that may not register can still use a schema that has been registered for it."""
        schema = Schema(text, "AVRO")
        try:
            with self._asking(f"look up a schema of {subject}"):
                return prefix_of(self._client.lookup_schema(subject, schema).schema_id)
        except RefusedError:
            with self._asking(f"register this release's schema under {subject}"):
                return prefix_of(self._client.register_schema(subject, schema))

    def versions(self, subject: str) -> list[int]:
        try:
            with self._asking(f"list the versions of {subject}"):
                return sorted(self._client.get_versions(subject))[-MAX_VERSIONS:]
        except RefusedError as error:
            if error.code == NO_SUCH_SUBJECT:
                return []
            raise

    def version(self, subject: str, number: int) -> tuple[list[bytes], Schema]:
        """The prefixes that stand for that version, and its schema."""
        with self._asking(f"give version {number} of {subject}"):
            found = self._client.get_version(subject, number)
            guids = [b"\1" + uuid.UUID(found.guid).bytes] if found.guid else []
            return [prefix_of(found.schema_id), *guids], found.schema

    def schema(self, prefix: bytes) -> Schema:
        with self._asking(f"give the schema with {name_of(prefix)}"):
            if prefix[0] == 0:
                return self._client.get_schema(int.from_bytes(prefix[1:]))
            return self._client.get_schema_by_guid(str(uuid.UUID(bytes=prefix[1:])))

    def references(self, schema: Schema) -> list[str]:
        """The texts of the schemas that it builds on, each after those that it builds on itself."""
        texts: list[str] = []
        seen: set[tuple[str, int]] = set()

        def visit(parent: Schema) -> None:
            for reference in parent.references or ():
                if (key := (reference.subject or "", reference.version or 0)) not in seen:
                    seen.add(key)
                    if len(seen) > MAX_REFERENCES:
                        raise UnreadableError(f"its schema refers to over {MAX_REFERENCES} others")
                    visit(child := self.version(*key)[1])
                    texts.append(child.schema_str or "")

        visit(schema)
        return texts

    @contextmanager
    def _asking(self, what: str) -> Iterator[None]:
        try:
            yield
        except SchemaRegistryError as error:
            status = error.http_status_code
            if 400 <= status < 500 and status not in (408, 429):
                remedy = "its compatibility rule" if status == 409 else "its address and this login's rights"
                message = f"the Schema Registry at {self.url} will not {what} (HTTP {status}): check {remedy}"
                raise RefusedError(message, error.error_code) from None
            raise self._down(f"HTTP {status}") from None
        except Exception as error:
            # The client passes on the errors of its HTTP, TLS, OAuth and JSON libraries as they come.
            # Only a failure to connect is quoted: the others' texts could contain an HTTP header, and so a token.
            name = type(error).__name__
            raise self._down(printable(str(error)[:200]) if name == "ConnectError" else name) from None
        finally:
            # The client's cache has no bound, and any producer can make us look up new ids.
            self._client.clear_caches()  # type: ignore[no-untyped-call]

    def _down(self, cause: str) -> RegistryDownError:
        return RegistryDownError(f"no answer from the Schema Registry at {self.url} ({cause}): check that it is up")
