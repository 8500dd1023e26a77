"""Follows the terms of one policy's parents, from the parents topic."""

from contextlib import ExitStack
from dataclasses import dataclass

from stream_shield.kafka.connection import Connection, now, partition_of
from stream_shield.kafka.tail import Tail
from stream_shield.model.exact import SECOND
from stream_shield.model.messages import Parent

REMEMBERED_FOR = 86_400 * SECOND
"""How long a parent is kept after its end, so that a late copy of an earlier revision does not bring it back."""


@dataclass(frozen=True)
class OpenParent:
    """`terms` are its last revision. The rest is the shield's answer."""

    terms: Parent
    qty_left: float
    """Neither filled nor working."""
    time_remaining_sec: float

    @property
    def parent_id(self) -> str:
        return self.terms.parent_id


class OwnParents:
    def __init__(self, connection: Connection, account: str, policy_id: str, opened: ExitStack) -> None:
        self._account, self._policy_id = account, policy_id
        own = [partition_of(account, connection.require("parents"))]
        self._tail: Tail[Parent] = opened.enter_context(Tail(connection, "parents", own, since=0))
        self._latest: dict[str, Parent] = {}

    def open_terms(self) -> list[Parent]:
        """Those that are neither cancelled nor past their end, oldest first."""
        at = now()
        for terms in self._tail.catch_up():
            known = self._latest.get(terms.parent_id)
            is_newer = known is None or (terms.revision, terms.cancelled) > (known.revision, known.cancelled)
            if terms.account == self._account and is_newer and (known or terms.end_at > at - REMEMBERED_FOR):
                self._latest[terms.parent_id] = terms
        self._latest = {name: each for name, each in self._latest.items() if each.end_at > at - REMEMBERED_FOR}
        own = (terms for terms in self._latest.values() if terms.policy_id == self._policy_id)
        return [terms for terms in own if not terms.cancelled and terms.end_at > at]
