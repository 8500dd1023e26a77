"""The engine with a hand on its clock, and a state store that it can be restarted from."""

from collections import Counter
from math import inf

from stream_shield.engine.bookkeeper import Bookkeeper
from stream_shield.engine.engine import Engine
from stream_shield.engine.entries import TimerFired
from stream_shield.engine.market.market import Market
from stream_shield.engine.records import WaitingProposal
from stream_shield.engine.simulation import Simulation
from stream_shield.model.messages import Alert, Command, Decision, Execution, Order, Proposal, Quote
from stream_shield.storage.state import decode_state, encode_state
from stream_shield.wire.avro import AvroCodec
from tests.limits import limits_text

START = 1_767_261_600_000_000
"""2026-01-01 10:00 UTC."""


CODECS = {kind: AvroCodec(kind) for kind in (Alert, Decision, Order)}
OF_THE_FIRM = {"FLOOD", "FUTURE_QUOTE", "LIMITS_LAPSED", "LIMITS_REFUSED", "RECORDS_LOST", "UNREADABLE_RECORD"}
OF_A_SYMBOL = {"FEED_RESETS", "PRICE_JUMP", "SUSPECT_QUOTE"}
OF_AN_ACCOUNT = {
    "CALENDAR_ENDING",
    "COMMAND_REFUSED",
    "DAILY_LOSS",
    "DRAWDOWN",
    "EXECUTION_THROTTLE",
    "POSITION_LOADED",
    "REJECT_THROTTLE",
    "UNKNOWN_ACCOUNT",
    "WRONG_PARTITION",
}


def check_sendable(message, now):
    """Whatever a test is about, its outputs fit their schemas, and an alert says whose it is."""
    CODECS[type(message)].encode(message)
    if isinstance(message, Alert):
        assert message.sent_at == now
        assert message.account or message.kind in OF_THE_FIRM | OF_A_SYMBOL
        assert message.symbol or message.kind in OF_THE_FIRM | OF_AN_ACCOUNT


def check_timers_rest(simulation):
    """A timer that has fired is not due again at the same moment, or it would fire without end."""
    journal = simulation.engine.journal
    if any(isinstance(entry, TimerFired) for entry in journal):
        length = len(journal)
        simulation.engine.tick(simulation.now)
        assert journal[length:] == []


def save(simulation, stored):
    """Write to `stored` the records that a transaction would write now, and return them."""
    changed = encode_state(simulation.engine.take_changes())
    stored.update(changed)
    for key in [key for key, value in changed.items() if value is None]:
        del stored[key]
    return changed


def restart(simulation, stored, now, is_cold=False):
    """The quotes stay, as they do for an instance that was standing by, unless it starts cold."""
    save(simulation, stored)
    old, records = simulation.engine, decode_state(dict(sorted(stored.items())))
    bookkeeper, market = Bookkeeper(0, old.bookkeeper.ledger.owns, records), Market() if is_cold else old.market
    if is_cold:
        market.follow(None, bookkeeper.view.symbols())
    simulation.engine = Engine(bookkeeper, market, [each for each in records if isinstance(each, WaitingProposal)])
    simulation.engine.start_marking(now)


class Desk:
    def __init__(self, now=START, **limits):
        self.simulation = Simulation(limits_text(**limits))
        self.now = now
        self.out = []
        self.stored = {}
        self.seqs = Counter()
        self.steps = 0

    @property
    def ledger(self):
        return self.simulation.engine.bookkeeper.ledger

    @property
    def causes(self):
        return [cause.reason for stop in self.ledger.stops.by_key.values() for cause in stop.causes]

    @property
    def profit(self):
        """At the marks that the journal has."""
        return self.simulation.engine.view.accounts()["desk"].profit

    def book(self, symbol="AAA"):
        return self.simulation.engine.view.accounts()["desk"].book(symbol)

    def step(self, event=None):
        out = self.simulation.step(event, self.now)
        for message in out:
            check_sendable(message, self.now)
        check_timers_rest(self.simulation)
        self.out += out
        return out

    def wait(self, seconds):
        self.now += round(seconds * 1e6)
        return self.step()

    def apply(self, entry):
        self.simulation.engine.apply(entry)
        return self.step()

    def save(self):
        return save(self.simulation, self.stored)

    def restart(self, is_cold=False):
        restart(self.simulation, self.stored, self.now, is_cold)

    def quote(self, bid=100.0, ask=100.02, symbol="AAA", seq=None, age=0, **fields):
        self.seqs[symbol] = self.seqs[symbol] + 1 if seq is None else seq
        return self.step(Quote(symbol, self.seqs[symbol], bid, ask, self.now - round(age * 1e6), **fields))

    def gap(self, bid, ask, symbol="AAA"):
        """Three quotes in a second, which is enough for any new level to be believed."""
        out = self.quote(bid, ask, symbol)
        for _ in range(2):
            self.now += 500_000
            out += self.quote(bid, ask, symbol)
        return out

    def position(self, position, symbol="AAA", account="desk", **fields):
        return self.step(Execution(account, symbol, "POSITION", self.now, position=position, **fields))

    def ready(self, position=0.0):
        self.position(position)
        self.position(0.0, "*")
        self.quote()
        return self

    def report(self, order_id, status, cum_qty=0.0, symbol="AAA", age=0, **fields):
        order_id = f"desk-{order_id}" if isinstance(order_id, int) else order_id
        sent_at = self.now - round(age * 1e6)
        return self.step(Execution("desk", symbol, status, sent_at, order_id, cum_qty=cum_qty, **fields))

    def command(self, kind, by="risk", reason="a test", **fields):
        return self.step(Command(kind, by, reason, self.now, **fields))

    def set_limits(self, based_on=None, approved_by="head of risk", **limits):
        fields = {"limits": limits_text(**limits), "based_on": based_on, "approved_by": approved_by}
        return self.command("SET_LIMITS", **fields)

    def offer(self, qty, symbol="AAA", left=3600.0, age=0, **fields):
        self.steps += 1
        usual = {"account": "desk", "policy_id": "rl", "episode_id": "e1", "step": self.steps}
        usual |= {"quote_seq": self.seqs[symbol], "sent_at": self.now - round(age * 1e6)}
        return self.step(Proposal(symbol=symbol, proposed_qty=float(qty), time_remaining_sec=left, **(usual | fields)))

    def decide(self, qty, **fields):
        (decision,) = [each for each in decisions(self.offer(qty, **fields)) if each.policy_id != "shield"]
        return decision

    def propose(self, qty, **fields):
        """The quantity routed, then the reason codes."""
        return outcome(self.decide(qty, **fields))


def holding(position, **limits):
    """A desk whose reported position is cleared, and whose first quote stays fresh."""
    return Desk(**{"clear_holdings": True, "max_quote_age_sec": 1000, "max_mark_age_sec": inf} | limits).ready(position)


def outcome(decision):
    return decision.safe_qty, *decision.reason_codes


def decisions(out):
    return [each for each in out if isinstance(each, Decision)]


def orders(out, action="NEW"):
    return [each for each in out if isinstance(each, Order) and each.action == action]


def cancels(out):
    return [each.order_no for each in orders(out, "CANCEL")]


def alerts(out):
    return [each.kind for each in out if isinstance(each, Alert)]
