"""What a book routes stays within `max_cumulative_qty` in an episode, and within `max_daily_qty` in a day."""

from typing import Final

from stream_shield.engine.controls.control import Control
from stream_shield.engine.controls.ticket import Code, Ticket
from stream_shield.engine.usage import Figures, Usage
from stream_shield.limits.resolved import AccountLimits, BookLimits
from stream_shield.model.exact import double

CUMULATIVE_BUDGET: Final = Code("CUMULATIVE_BUDGET", "the episode's budget was spent", counts_working=True)
DAILY_BUDGET: Final = Code("DAILY_BUDGET", "the day's budget was spent", counts_working=True)


class Budgets(Control):
    def check(self, t: Ticket) -> None:
        book = t.book
        # A parent's own quantity takes the place of the episode's budget.
        episode, limit = t.episode if t.parent is None else None, book.limits.max_cumulative_qty
        if limit is not None and episode is not None and episode.spent + t.size - t.released > limit:
            _clip(t, CUMULATIVE_BUDGET, limit, episode.spent - t.released)
        limit = book.limits.max_daily_qty
        if limit is not None and book.day.spent + t.size - t.released > limit:
            _clip(t, DAILY_BUDGET, limit, book.day.spent - t.released)

    def recheck(self, t: Ticket) -> None:
        self.check(t)

    def usage(self, figures: Figures, limits: BookLimits, account: AccountLimits) -> list[Usage]:
        found, size = [], abs(figures.qty)
        if limits.max_cumulative_qty is not None and figures.spent_in_episode is not None:
            found.append(Usage("max_cumulative_qty", figures.spent_in_episode + size, limits.max_cumulative_qty))
        if limits.max_daily_qty is not None and figures.spent_today is not None:
            found.append(Usage("max_daily_qty", figures.spent_today + size, limits.max_daily_qty))
        return found


def budget_left(budget: int | None, spent: int) -> float | None:
    """In plain units. None if the budget is off."""
    if budget is None:
        return None
    return double(budget - spent) if spent < budget else 0.0


def _clip(t: Ticket, code: Code, limit: int, spent: int) -> None:
    """A spent budget must not trap a position. So a trade that clearance, a stop or the cap demands always fits."""
    limits = t.book.limits
    demanded = t.room_to_flat - (limits.max_short if t.side > 0 else limits.max_long)
    if t.is_reduce_only or (t.is_slice and t.parent is None):
        demanded = t.room_to_exit
    t.clip(code, max(0, limit - spent, demanded), double(limit), double(spent + t.size))


BUDGETS: Final = Budgets("Budgets", CUMULATIVE_BUDGET, DAILY_BUDGET)
