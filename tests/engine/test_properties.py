"""Seeded trading days against the auditor in `world.py`."""

import random
from collections import Counter

import pytest

from stream_shield.engine.bookkeeper import Bookkeeper
from stream_shield.engine.controls.chain import CHAIN
from stream_shield.engine.events import Event
from stream_shield.engine.simulation import Simulation
from stream_shield.storage.journal import decode_page, entry_pages
from stream_shield.storage.state import decode_state, encode_state
from tests.engine.desk import Desk
from tests.engine.world import World

EVENTS = 5000
BOOK_CODES = {
    "TERMINAL_CLEARANCE", "SPREAD_VETO", "MARKET_MOVED", "MAX_ORDER_SIZE", "POSITION_CAP", "HORIZON_EXPIRED",
    "CUMULATIVE_BUDGET", "DAILY_BUDGET", "PRICE_COLLAR", "MAX_ORDER_VALUE", "MESSAGE_RATE",
    "STALE_PROPOSAL", "DUPLICATE", "QUOTE_MISSING", "DATA_INTEGRITY",
}  # fmt: skip
DAYS = {
    "executions": ({}, BOOK_CODES),
    "proposal": ({"source": "proposal"}, BOOK_CODES),
    "risk acts": ({"risk_acts": True}, {"HALTED", "REDUCE_ONLY", "POSITION_CAP", "CUMULATIVE_BUDGET"}),
    "portfolio": (
        {"portfolio": True, "risk_acts": True},
        {"GROSS_EXPOSURE", "LEVERAGE", "CONCENTRATION", "EXPECTED_SHORTFALL"},
    ),
}


def trade(seed, **options):
    world = World(seed, **options)
    simulation = Simulation(world.limits)
    for event in world.events(EVENTS):
        world.audit(simulation.step(event, world.now))
    world.audit(simulation.finish())
    assert world.decided == world.proposed, "each proposal gets exactly one decision"
    return world


def check_days(options, must_bind):
    worlds = [trade(seed, **options) for seed in range(4)]
    routed, proposed = sum(world.routed for world in worlds), sum(world.proposed.total() for world in worlds)
    assert routed >= proposed / 2, "half the proposals route"
    assert must_bind <= set(sum((world.codes for world in worlds), Counter()))
    assert all(world.slices for world in worlds)


@pytest.mark.parametrize("day", DAYS)
def test_no_limit_is_passed_while_half_the_proposals_route_and_each_limit_binds(day):
    check_days(*DAYS[day])


@pytest.mark.parametrize(
    "title",
    ["Spread", "Order size", "Position cap", "Budgets", "Reduce-only", "Order value", "Portfolio", "Message rate"],
)
def test_the_auditor_misses_no_control_that_is_taken_away(title):
    whole = CHAIN.copy()
    CHAIN[:] = [control for control in whole if control.title != title]
    try:
        with pytest.raises(AssertionError):
            for seed in range(4):
                trade(seed, risk_acts=True, portfolio=title == "Portfolio")
    finally:
        CHAIN[:] = whole


def test_vetoing_everything_fails(monkeypatch):
    limits = World.limits.fget
    monkeypatch.setattr(World, "limits", property(lambda world: limits(world).replace('"rl', '"nobody')))
    with pytest.raises(AssertionError, match="half the proposals route"):
        check_days({}, set())


@pytest.mark.parametrize("day", DAYS)
def test_restarting_from_the_saved_state_at_any_moment_changes_no_output(day):
    world, draw = World(11, **DAYS[day][0]), random.Random(1)
    steady, restarted = Simulation(world.limits), Desk(account=world.account, **world.book)
    for event in world.events(3000):
        restarted.now = world.now
        outputs = steady.step(event, world.now)
        assert repr(restarted.step(event)) == repr(outputs)
        world.audit(outputs)
        if draw.random() < 0.2:
            restarted.save()
        if draw.random() < 0.03:
            restarted.restart()


@pytest.mark.parametrize("day", DAYS)
def test_the_journal_alone_replays_every_output_from_the_start_or_a_snapshot(day):
    world = World(12, **DAYS[day][0])
    simulation = Simulation(world.limits)
    ledgers = [Bookkeeper(0, lambda account: True)]
    for entry in simulation.engine.journal:
        if not isinstance(entry, Event):
            ledgers[0].apply(entry)
    for number, event in enumerate(world.events(3000)):
        outputs = simulation.step(event, world.now)
        world.audit(outputs)
        (page,) = entry_pages(simulation.engine.journal, number, 1, 0)
        for ledger in ledgers:
            for entry in decode_page(page).inputs():
                ledger.apply(entry)
            assert repr(ledger.take_outputs()) == repr(outputs)
        if number % 1100 == 1000:
            stored = encode_state(simulation.engine.bookkeeper.snapshot())
            ledgers.append(Bookkeeper(0, lambda account: True, decode_state(stored)))
    assert len(ledgers) == 3
