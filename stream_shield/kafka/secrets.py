"""The client properties that are secrets, and reading them from files."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stream_shield.errors import InputError
from stream_shield.files.text import read_text

SECRETS = frozenset(
    {
        "basic.auth.user.info",
        "bearer.auth.client.secret",
        "bearer.auth.token",
        "sasl.jaas.config",
        "sasl.oauthbearer.assertion.private.key.passphrase",
        "sasl.oauthbearer.assertion.private.key.pem",
        "sasl.oauthbearer.client.credentials.client.secret",
        "sasl.oauthbearer.client.secret",
        "sasl.oauthbearer.config",
        "sasl.password",
        "ssl.key.password",
        "ssl.key.pem",
        "ssl.keystore.password",
    }
)
FROM_FILES = SECRETS | {"sasl.username"}


def secrets_in(properties: Mapping[str, Any]) -> list[str]:
    """The secrets' values, with those in the headers for the OTLP collector."""
    headers = [value for name, value in os.environ.items() if name.startswith("OTEL_") and name.endswith("_HEADERS")]
    parts = [part.strip() for value in headers for part in value.split(",")]
    return [*parts, *(str(value) for name, value in properties.items() if name in SECRETS)]


def with_files_read(properties: Mapping[str, Any]) -> dict[str, Any]:
    """`sasl.password.file` becomes `sasl.password`, and likewise for every secret."""
    read = {}
    for name, value in properties.items():
        secret = name.removesuffix(".file")
        if secret == name or secret not in FROM_FILES:
            read[name] = value
        elif secret in properties:
            raise InputError(f"both {secret} and {name} are set: remove one")
        else:
            try:
                read[secret] = read_text(Path(str(value))).rstrip("\r\n")
            except (OSError, ValueError) as error:
                # Not the path: it may be the secret itself, put in the wrong variable.
                cause = error.strerror if isinstance(error, OSError) else "it is no small UTF-8 file"
                raise InputError(f"the file named by {name} cannot be read: {cause}") from None
    return read
