"""Joins each proposal to the quote it cites. A book's proposals keep their order, and no book waits for another.

A cancel or a question waits for nothing. A replacement waits for its old order's end, and holds up only what its policy
sends later for the same parent or episode.
"""

from collections import deque
from collections.abc import Callable
from typing import Final, TypeAlias

from stream_shield.engine.entries import CancelRequested, Joined
from stream_shield.engine.handlers.proposals.admission import awaits_old_order
from stream_shield.engine.handlers.proposals.decide import is_cancel
from stream_shield.engine.ledger.book import Book
from stream_shield.engine.market.market import Market
from stream_shield.engine.records import Keyed, WaitingProposal
from stream_shield.model.messages import Proposal
from stream_shield.model.quotes import is_fresh

MAX_WAITING_IN_BOOK: Final = 10_000
MAX_WAITING: Final = 50_000
"""Past either bound, the oldest proposal of the book that adds one more stops waiting."""


QueueKey: TypeAlias = Book | tuple[Book, str, str | None]


class Join:
    def __init__(self, market: Market, apply: Callable[[Book | None, Joined | CancelRequested], None]) -> None:
        self.market = market
        self.apply = apply
        self.queues: dict[QueueKey, deque[WaitingProposal]] = {}
        self.count = 0
        self.number = 0
        self._unsaved: dict[int, WaitingProposal] = {}
        self._decided: list[int] = []

    def offer(self, book: Book | None, proposal: Proposal, now: int) -> None:
        order_id = proposal.cancel_order_id
        if book is None or (order_id is not None and is_cancel(proposal)):
            self.apply(book, Joined(now, proposal, None, None))
            return
        if proposal.asks_range:
            self.apply(book, self._question(book, proposal, now))
            return
        if order_id is not None:
            self.apply(book, CancelRequested(now, proposal.account, proposal.symbol, proposal.policy_id, order_id))
        key = self._key(book, proposal) if self.count or order_id is not None else book
        is_first = not self.count or (key not in self.queues and book not in self.queues)
        if is_first and (joined := self._joined(book, proposal, now, now, False)) is not None:
            self.apply(book, joined)
        else:
            waiting = self._unsaved[self.number + 1] = WaitingProposal(self.number + 1, now, proposal)
            self.hold(book, waiting)
            if self.count > MAX_WAITING or len(self.queues[key]) > MAX_WAITING_IN_BOOK:
                self._release(key, now, 1)

    def hold(self, book: Book, waiting: WaitingProposal) -> None:
        self.queues.setdefault(self._key(book, waiting.proposal), deque()).append(waiting)
        self.count += 1
        self.number = waiting.number

    def release(self, now: int, everything: bool = False) -> None:
        """Decide the proposals whose quote has come or whose wait is over."""
        for key in list(self.queues):
            self._release(key, now, self.count if everything else 0)

    def _key(self, book: Book, proposal: Proposal) -> QueueKey:
        own = book, proposal.policy_id, proposal.parent_id
        is_replacement = proposal.cancel_order_id is not None and book not in self.queues
        return own if is_replacement or own in self.queues else book

    def take_changes(self) -> list[Keyed]:
        decided, unsaved, self._decided, self._unsaved = self._decided, self._unsaved, [], {}
        changes: list[Keyed] = [(("waiting", number), None) for number in decided]
        return changes + [(("waiting", number), waiting) for number, waiting in unsaved.items()]

    def _release(self, key: QueueKey, now: int, forced: int) -> None:
        book, queue = key if isinstance(key, Book) else key[0], self.queues[key]
        while queue:
            head = queue[0]
            joined = self._joined(book, head.proposal, head.arrived_at, now, forced > 0)
            if joined is None:
                return
            queue.popleft()
            self.count -= 1
            forced -= 1
            if self._unsaved.pop(head.number, None) is None:
                self._decided.append(head.number)
            self.apply(book, joined)
        del self.queues[key]

    def _question(self, book: Book, proposal: Proposal, now: int) -> Joined:
        """If the quote that it cites has not come, it is answered on the latest."""
        tape = self.market.tapes.get(book.symbol)
        if tape is None:
            return Joined(now, proposal, None, None)
        return Joined(now, proposal, tape.cited(proposal.quote_seq, now, book.limits) or tape.latest, tape.latest)

    def _joined(self, book: Book, proposal: Proposal, arrived_at: int, now: int, forced: bool) -> Joined | None:
        """None while waiting could still change the answer."""
        limits, tape = book.limits, self.market.tapes.get(book.symbol)
        cited = None if tape is None else tape.cited(proposal.quote_seq, now, limits)
        lacks_input = (cited is None or not is_fresh(cited, now, limits.max_quote_age)) or (
            proposal.parent_id is not None and proposal.parent_id not in book.account.parents.by_id
        )
        if (
            (
                (lacks_input and abs(now - arrived_at) < limits.max_quote_wait)
                or (proposal.cancel_order_id is not None and awaits_old_order(book, proposal))
            )
            and not forced
            and abs(now - proposal.sent_at) <= limits.max_proposal_age
            and book.permits(proposal.policy_id)
            and book.stop("HALT", proposal.policy_id) is None
        ):
            return None
        return Joined(now, proposal, cited, None if tape is None else tape.latest, now - arrived_at)
