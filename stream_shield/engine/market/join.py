"""Joins each proposal to the quote it cites. A book's proposals keep their order, and no book waits for another."""

from collections import deque
from collections.abc import Callable
from typing import Final

from stream_shield.engine.entries import Joined
from stream_shield.engine.ledger.book import Book
from stream_shield.engine.market.market import Market
from stream_shield.engine.records import Keyed, WaitingProposal
from stream_shield.model.messages import Proposal
from stream_shield.model.quotes import is_fresh

MAX_WAITING_IN_BOOK: Final = 10_000
MAX_WAITING: Final = 50_000
"""Past either bound, the oldest proposal of the book that adds one more stops waiting."""


class Join:
    def __init__(self, market: Market, decide: Callable[[Book | None, Joined], None]) -> None:
        self.market = market
        self.decide = decide
        self.queues: dict[Book, deque[WaitingProposal]] = {}
        self.count = 0
        self.number = 0
        self._unsaved: dict[int, WaitingProposal] = {}
        self._decided: list[int] = []

    def offer(self, book: Book | None, proposal: Proposal, now: int) -> None:
        if book is None:
            self.decide(None, Joined(now, proposal, None, None, 0))
        elif book not in self.queues and (joined := self._joined(book, proposal, now, now, False)) is not None:
            self.decide(book, joined)
        else:
            waiting = self._unsaved[self.number + 1] = WaitingProposal(self.number + 1, now, proposal)
            self.hold(book, waiting)
            if self.count > MAX_WAITING or len(self.queues[book]) > MAX_WAITING_IN_BOOK:
                self._release(book, now, 1)

    def hold(self, book: Book, waiting: WaitingProposal) -> None:
        self.queues.setdefault(book, deque()).append(waiting)
        self.count += 1
        self.number = waiting.number

    def release(self, now: int, everything: bool = False) -> None:
        """Decide the proposals whose quote has come or whose wait is over."""
        for book in list(self.queues):
            self._release(book, now, self.count if everything else 0)

    def take_changes(self) -> list[Keyed]:
        decided, unsaved, self._decided, self._unsaved = self._decided, self._unsaved, [], {}
        changes: list[Keyed] = [(("waiting", number), None) for number in decided]
        return changes + [(("waiting", number), waiting) for number, waiting in unsaved.items()]

    def _release(self, book: Book, now: int, forced: int) -> None:
        queue = self.queues[book]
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
            self.decide(book, joined)
        del self.queues[book]

    def _joined(self, book: Book, proposal: Proposal, arrived_at: int, now: int, forced: bool) -> Joined | None:
        """None while waiting could still change the answer."""
        limits, tape = book.limits, self.market.tapes.get(book.symbol)
        cited = None if tape is None else tape.cited(proposal.quote_seq, now, limits)
        if (
            (cited is None or not is_fresh(cited, now, limits.max_quote_age))
            and not forced
            and abs(now - arrived_at) < limits.max_quote_wait
            and abs(now - proposal.sent_at) <= limits.max_proposal_age
            and book.permits(proposal.policy_id)
            and book.stop("HALT", proposal.policy_id) is None
        ):
            return None
        return Joined(now, proposal, cited, None if tape is None else tape.latest, now - arrived_at)
