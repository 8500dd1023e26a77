"""The engine on its own: one partition that owns every account, and a clock that the caller reads out."""

from contextlib import suppress

from msgspec.structs import replace

from stream_shield.engine.bookkeeper import Bookkeeper
from stream_shield.engine.engine import Engine
from stream_shield.engine.market.market import Market
from stream_shield.errors import RLSafetyError
from stream_shield.limits.file import parse_limits
from stream_shield.limits.stored import pack_limits
from stream_shield.limits.versions import limits_command
from stream_shield.model.messages import Command, Execution, Output, Parent, Proposal, Quote


class Simulation:
    def __init__(self, limits: str) -> None:
        """`limits` is the text of a limits file."""
        self.engine = Engine(Bookkeeper(0, lambda account: True), Market())
        self.engine.start_marking(0)
        self.now = 0
        self.step(limits_command(parse_limits(limits), "simulate", "the first limits", 0, based_on=0), 0)

    def step(self, event: Quote | Proposal | Parent | Execution | Command | None, now: int) -> list[Output]:
        """Apply the event, if any, and then the waits and timers that are due. `engine.journal` holds this step's."""
        engine, market, self.now = self.engine, self.engine.market, now
        engine.journal.clear()
        if isinstance(event, Quote):
            news = market.add([event], now)[1]
            while market.notices:
                engine.apply(market.notices.pop(0))
            engine.see(news, now)
        elif isinstance(event, Proposal):
            engine.propose([event], now)
        elif isinstance(event, Parent):
            engine.take_parent(event, now)
        elif isinstance(event, Execution):
            engine.report(event, now)
        elif event is not None:
            engine.command(_as_published(event), now)
            market.follow(None, engine.view.symbols())
        engine.tick(now)
        return engine.bookkeeper.take_outputs()

    def finish(self) -> list[Output]:
        """No more quotes will come, so the proposals that still wait are decided."""
        self.engine.join.release(self.now, everything=True)
        return self.engine.bookkeeper.take_outputs()


def _as_published(command: Command) -> Command:
    """Limits given as text are resolved as `limits apply` would resolve them. The engine refuses those with faults."""
    if command.kind == "SET_LIMITS" and command.resolved_limits is None:
        with suppress(RLSafetyError):
            return replace(command, resolved_limits=pack_limits(parse_limits(command.limits or "")))
    return command
