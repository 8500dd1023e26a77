"""An account's parents, and when those of each book next need its timer."""

from collections.abc import Callable, Iterator

from stream_shield.engine.ledger.parent import ParentOrder
from stream_shield.engine.records import AccountRecord, Key, Keyed, ParentRecord


class Parents:
    def __init__(self, record: AccountRecord, changed: Callable[[], None]) -> None:
        self._account = record.name
        self._changed = changed
        self.by_id: dict[str, ParentOrder] = {}
        self.doubted = record.doubted_parents
        """The ids of parents that had a senseless revision. While there is any, none of the account's is worked."""
        self._unsaved: set[ParentOrder] = set()
        self._deleted: list[str] = []

    def add(self, record: ParentRecord) -> ParentOrder:
        parent = self.by_id[record.terms.parent_id] = ParentOrder(record, self._note)
        return parent

    def forget(self, parent: ParentOrder) -> None:
        del self.by_id[parent.terms.parent_id]
        self._unsaved.discard(parent)
        self._deleted.append(parent.terms.parent_id)
        self._changed()

    def doubt(self, parent_id: str, is_doubted: bool) -> None:
        self.doubted = tuple(sorted({*self.doubted, parent_id} if is_doubted else set(self.doubted) - {parent_id}))
        self._changed()

    def take_changes(self) -> list[Keyed]:
        changes: list[Keyed] = [(self._key(parent_id), None) for parent_id in self._deleted]
        changes += [(self._key(parent.terms.parent_id), parent.record()) for parent in self._unsaved]
        self._deleted.clear()
        self._unsaved.clear()
        return changes

    def records(self) -> Iterator[Keyed]:
        return ((self._key(parent_id), parent.record()) for parent_id, parent in self.by_id.items())

    def _note(self, parent: ParentOrder) -> None:
        self._unsaved.add(parent)
        self._changed()

    def _key(self, parent_id: str) -> Key:
        return "parent", self._account, parent_id


class ParentTimers:
    """It keeps the earliest time, so that a book with many parents costs no more to ask than one with a single one."""

    def __init__(self, changed: Callable[[], None]) -> None:
        self._changed = changed
        self.due: dict[ParentOrder, int] = {}
        """Every parent of the book."""
        self.earliest: int | None = None

    def set(self, parent: ParentOrder, due: int | None) -> None:
        """None takes the parent away."""
        before = self.due.pop(parent, None)
        if due is not None:
            self.due[parent] = due
        if due != before:
            if before is not None and before == self.earliest:
                self.earliest = min(self.due.values()) if self.due else None
            elif due is not None and (self.earliest is None or due < self.earliest):
                self.earliest = due
            self._changed()

    def due_by(self, now: int) -> list[ParentOrder]:
        """By id, so that every instance acts on them in the same order."""
        if self.earliest is None or self.earliest > now:
            return []
        return sorted([parent for parent, due in self.due.items() if due <= now], key=lambda each: each.terms.parent_id)
