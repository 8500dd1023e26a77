"""The engine on its own: one partition that owns every account, and a clock that the caller reads out."""

from stream_shield.engine.bookkeeper import Bookkeeper
from stream_shield.engine.engine import Engine
from stream_shield.engine.market.market import Market
from stream_shield.limits.file import parse_limits
from stream_shield.limits.versions import limits_command
from stream_shield.model.messages import Command, Execution, Output, Proposal, Quote


class Simulation:
    def __init__(self, limits: str) -> None:
        """`limits` is the text of a limits file."""
        self.engine = Engine(Bookkeeper(0, lambda account: True), Market())
        self.engine.start_marking(0)
        self.now = 0
        self.step(limits_command(parse_limits(limits), "simulate", "the first limits", 0, based_on=0), 0)

    def step(self, event: Quote | Proposal | Execution | Command | None, now: int) -> list[Output]:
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
        elif isinstance(event, Execution):
            engine.report(event, now)
        elif event is not None:
            engine.command(event, now)
            market.follow(None, engine.view.symbols())
        engine.tick(now)
        return engine.bookkeeper.take_outputs()

    def finish(self) -> list[Output]:
        """No more quotes will come, so the proposals that still wait are decided."""
        self.engine.join.release(self.now, everything=True)
        return self.engine.bookkeeper.take_outputs()
