"""Seeded days against the auditor. `WORLD_SEEDS=0:500 pytest tests/world -k no_rule` plays many more."""

import os
from collections import Counter
from dataclasses import replace
from functools import cache
from math import inf

import pytest

from stream_shield.engine.controls.chain import CHAIN
from tests.world import days, findings
from tests.world.auditor import ALERTS
from tests.world.world import World

SEEDS = range(*map(int, os.environ.get("WORLD_SEEDS", "0:12").split(":")))
MUST_BIND = {
    "TERMINAL_CLEARANCE", "SPREAD_VETO", "MAX_ORDER_SIZE", "POSITION_CAP", "CUMULATIVE_BUDGET", "DAILY_BUDGET",
    "REDUCE_ONLY", "OMS_SILENT", "PRICE_BAND", "PRICE_COLLAR", "MAX_ORDER_VALUE", "GROSS_EXPOSURE", "LEVERAGE",
    "CONCENTRATION", "EXPECTED_SHORTFALL", "MESSAGE_RATE", "HALTED", "STALE_PROPOSAL", "DUPLICATE", "QUOTE_MISSING",
    "DATA_INTEGRITY", "POSITION_UNKNOWN", "EPISODE_CONFLICT", "SUSPECT_QUOTE", "SELF_TRADE", "TERMINAL_HORIZON",
    "PARENT_SIDE", "PARENT_QTY", "PARENT_PRICE", "PARENT_INACTIVE", "PARTICIPATION", "REPLACE_TIMED_OUT",
}  # fmt: skip


def audit(seed, told=lambda terms: terms, until=None):
    return World(days.terms(seed), told=told).play(days.script(seed), until).auditor


audited = cache(audit)


def check_half_route(auditors):
    assert sum(each.routed for each in auditors) >= sum(each.proposed for each in auditors) / 2, "too few route"


@pytest.mark.parametrize("seed", SEEDS)
def test_no_rule_is_broken(seed, tmp_path):
    faults = audited(seed).faults
    assert not faults, findings.report(days.terms(seed), days.script(seed), next(iter(faults)), tmp_path)


def test_half_the_proposals_route_while_each_limit_binds_and_each_risk_arises():
    auditors = [*map(audited, SEEDS)]
    check_half_route(auditors)
    assert MUST_BIND - {code for auditor in auditors for code in auditor.codes} == set()
    judged = sum((auditor.judged for auditor in auditors), Counter())
    assert [risk for risk in ALERTS if not judged[f"alerted: {risk}"]] == []
    assert all(auditor.slices for auditor in auditors)


def test_vetoing_everything_fails():
    auditor = audit(0, lambda terms: replace(terms, account=terms.account | {"policies": ["nobody"]}))
    with pytest.raises(AssertionError, match="too few route"):
        check_half_route([auditor])


@pytest.mark.parametrize("title", [control.title for control in CHAIN])
def test_the_auditor_misses_no_control_that_is_taken_away(title):
    whole = CHAIN.copy()
    CHAIN[:] = [control for control in whole if control.title != title]
    # Few days leave an episode so undisturbed that the auditor can demand its clearance. Day 22 is the first.
    seeds = range(22, 40) if title == "Terminal clearance" else range(1, 12)
    try:
        assert any(audit(seed, until=bool).faults for seed in seeds)
    finally:
        CHAIN[:] = whole


@pytest.mark.parametrize(
    ("table", "key", "value", "rule"),
    [
        ("book", "clear_holdings", True, "the shield never touches a holding"),
        ("book", "max_jump_bps", inf, "no order on a suspect or unusable quote"),
        ("book", "max_mark_age_sec", inf, "alerted: unmarked position"),
        ("book", "price_band_bps", inf, "price_band_bps"),
        ("book", "price_collar_bps", 100, "price_collar_bps"),
        ("book", "terminal_horizon_sec", inf, "alerted: uncleared position"),
        ("account", "max_drawdown", inf, "alerted: loss"),
        ("account", "max_unacked_sec", inf, "a lost cancel is sent again"),
        ("account", "max_rejects_per_min", inf, "alerted: rejections"),
    ],
)
def test_the_auditor_misses_no_limit_that_the_shield_is_not_told_of(table, key, value, rule):
    def told(terms):
        return replace(terms, **{table: getattr(terms, table) | {key: value}})

    assert any(rule in audit(seed, told, until=lambda faults: rule in faults).faults for seed in range(1, 12))
