"""Which records of a long backlog are shed."""

import pytest
from confluent_kafka import TIMESTAMP_CREATE_TIME, Message

from stream_shield.limits.file import parse_limits
from stream_shield.model.exact import SECOND
from stream_shield.model.offset_runs import count_in
from stream_shield.service.inputs.shedding import STALE_PER_SECOND, Shedder
from tests.limits import limits_text

NOW = 1_800_000_000 * SECOND
COUNT = STALE_PER_SECOND + 500


def shed(keys, age_sec, **account):
    limits = parse_limits(limits_text(["desk", "other"], account=account, max_proposal_age_sec=5))
    stamp = TIMESTAMP_CREATE_TIME, round(NOW / 1000 - age_sec * 1000)
    records = [Message(topic="t", partition=0, offset=n, key=key, timestamp=stamp) for n, key in enumerate(keys)]
    kept, floods = Shedder(limits, ["desk", "other"]).sift(records, NOW)
    counts = {flood.account: count_in(flood.offsets) for flood in floods}
    assert len(kept) + sum(counts.values()) == len(records)
    return counts


@pytest.mark.parametrize(("age_sec", "expected"), [(-60, {}), (5.001, {}), (5.002, {"desk": 500})])
def test_only_a_record_that_is_stale_however_its_timestamp_was_rounded_is_shed(age_sec, expected):
    assert shed([b"desk"] * COUNT, age_sec) == expected


def test_each_account_has_its_own_allowance_and_keys_that_name_none_share_one():
    keys = [key for n in range(COUNT) for key in (b"desk", b"%d" % n)] + [b"other"] * STALE_PER_SECOND + [None]
    assert shed(keys, 60) == {"desk": 500, None: 501}


def test_an_account_may_propose_as_fast_as_it_may_route():
    assert shed([b"desk"] * COUNT, 60, max_orders_per_sec=COUNT - 1) == {"desk": 1}
