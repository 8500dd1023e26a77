"""How far an OMS client has got with one partition of the orders topic, and which of its orders are not finished."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from stream_shield.clients.checkpoint import Checkpoint
from stream_shield.model.messages import Order

LOOK_BACK = 10_000
"""A new owner reads this many offsets below the checkpoint again, so that it knows a repeat that is written later."""


@dataclass(slots=True, weakref_slot=True, eq=False)
class TakenOrder:
    """An order or a cancel, from when the client takes it until it is finished."""

    order: Order
    offset: int
    is_expired: bool = False
    is_in_doubt: bool = False
    is_in_hand: bool = True
    """Until the OMS has been given it and asks for more, or the client has rejected it or asked about it."""
    awaits_report: bool = False


class OrderPartition:
    def __init__(self, committed: Checkpoint) -> None:
        self.committed = committed
        self.next_offset = committed.next_offset
        """The next to be taken. Those below it are never handed over as new orders again."""
        self.read_offset = 0
        self.waiting: deque[tuple[int, Order]] = deque()
        """Read and not yet taken, with their offsets."""
        self.unfinished: dict[int, TakenOrder] = {}
        """By offset, oldest first."""
        self.inherited = deque(sorted([*committed.handed_over, *committed.expired]))
        """The offsets that the last owner left unfinished, and that have yet to be read."""
        self._inherited_expired = frozenset(committed.expired)

    @property
    def is_recovering(self) -> bool:
        """Whether the committed checkpoint still holds something that this client's own would leave out."""
        return bool(self.inherited) or self.next_offset < self.committed.next_offset

    def first_needed(self) -> int:
        """The lowest offset that a reader must not skip."""
        look_back = max(0, self.next_offset - LOOK_BACK)
        return min(look_back, self.inherited[0]) if self.inherited else look_back

    def read_again(self) -> None:
        self.waiting.clear()
        self.read_offset = self.first_needed()

    def skip_to(self, offset: int) -> None:
        """The offsets that are passed hold transaction markers, aborted orders, or records that Kafka has deleted."""
        self.read_offset = max(self.read_offset, offset)
        while self.inherited and self.inherited[0] < offset:
            self.inherited.popleft()

    def read(self, offset: int, order: Order, is_repeat: bool) -> TakenOrder | None:
        """Returns the order if the last owner left it unfinished."""
        is_inherited = False
        if self.inherited:
            self.skip_to(offset)
            is_inherited = bool(self.inherited) and self.inherited[0] == offset
            self.skip_to(offset + 1)
        self.read_offset = offset + 1
        if is_repeat:
            return None
        if is_inherited:
            is_expired = offset in self._inherited_expired
            is_in_doubt = order.action == "NEW" and not is_expired
            taken = self.unfinished[offset] = TakenOrder(order, offset, is_expired, is_in_doubt)
            return taken
        if offset >= self.next_offset:
            self.waiting.append((offset, order))
        return None

    def take(self, now: int) -> TakenOrder:
        offset, order = self.waiting.popleft()
        self.next_offset = offset + 1
        # A commit that seemed to fail was stored after all. Another client may since have had this order in doubt, and
        # reported that the venue never saw it, so it must not be sent.
        was_listed = order.action == "NEW" and offset < self.committed.next_offset
        taken = self.unfinished[offset] = TakenOrder(order, offset, is_expired=was_listed or has_expired(order, now))
        return taken

    def give_back(self, first_offset: int) -> None:
        """Undo the taking of every order from that offset on. The partition must then be read again."""
        self.unfinished = {offset: taken for offset, taken in self.unfinished.items() if offset < first_offset}
        self.next_offset = first_offset

    def drop_finished(self, is_confirmed: Callable[[str], bool]) -> None:
        self.unfinished = {
            offset: taken
            for offset, taken in self.unfinished.items()
            if taken.is_in_hand or taken.awaits_report or not is_confirmed(taken.order.order_id)
        }

    def drop_unreported(self) -> list[TakenOrder]:
        """Make room: stop waiting for half of the missing reports. The oldest go first, and doubts last."""
        unreported = [taken for taken in self.unfinished.values() if not taken.is_in_hand]
        dropped = sorted(unreported, key=lambda taken: taken.is_in_doubt)[: (len(unreported) + 1) // 2]
        for taken in dropped:
            del self.unfinished[taken.offset]
        return dropped

    def checkpoint(self, client_id: str) -> Checkpoint:
        handed_over = [offset for offset, taken in self.unfinished.items() if not taken.is_expired]
        expired = [offset for offset, taken in self.unfinished.items() if taken.is_expired]
        return Checkpoint(self.next_offset, handed_over, expired, client_id)


def has_expired(order: Order, now: int) -> bool:
    return order.action == "NEW" and now > order.send_by
