"""What every control offers."""

from stream_shield.engine.controls.ticket import Code, Ticket
from stream_shield.engine.usage import Figures, Usage
from stream_shield.limits.resolved import AccountLimits, BookLimits


class Control:
    def __init__(self, title: str, *codes: Code) -> None:
        """`title` names it in a report, and `codes` are those that `check` can record, in order."""
        self.title = title
        self.codes = codes

    def check(self, t: Ticket) -> None:
        """Shrink or price the order, and record why."""
        raise NotImplementedError

    def recheck(self, t: Ticket) -> None:
        """Shrink the rest of a working order if it would now be refused. The order is then cancelled."""

    def usage(self, figures: Figures, limits: BookLimits, account: AccountLimits) -> list[Usage]:
        """How much of each of its limits is in use, counting the order in `figures` if there is one."""
        return []
