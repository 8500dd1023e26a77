"""What spans and log lines say about a message."""

from typing import Any

from stream_shield.model.messages import Decision, Order, Proposal

_COMMON = ("account", "symbol", "policy_id", "episode_id", "step")
_FIELDS: dict[type, list[tuple[str, str]]] = {
    kind: [(f"shield.{name}", name) for name in (*_COMMON, *names)]
    for kind, names in {
        Proposal: ("proposed_qty",),
        Decision: ("proposed_qty", "safe_qty", "reason_codes", "order_id", "limits_version"),
        Order: ("order_id", "action", "side", "qty"),
    }.items()
}


def attributes_of(message: Proposal | Decision | Order) -> dict[str, Any]:
    return {key: value for key, name in _FIELDS[type(message)] if (value := getattr(message, name)) is not None}


def messaging(operation: str, topic: str, group: str | None = None) -> dict[str, Any]:
    """OpenTelemetry's messaging conventions."""
    return {
        "messaging.system": "kafka",
        "messaging.operation.name": operation,
        "messaging.operation.type": operation,
        "messaging.destination.name": topic,
    } | ({} if group is None else {"messaging.consumer.group.name": group})
