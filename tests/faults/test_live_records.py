"""The manifest that ends each commit, against a model of the log."""

import random

from stream_shield.storage import live_records
from stream_shield.storage.live_records import PROGRESS_KEY, LiveRecords, checksum_of
from stream_shield.storage.progress import Progress


def latest(log):
    found = dict(record for record in log if record is not None)
    return {key: value for key, value in found.items() if value is not None and key != PROGRESS_KEY}


def test_the_span_holds_the_whole_state_and_stays_short_through_restarts(monkeypatch):
    monkeypatch.setattr(live_records, "LEAST_SPAN", 300)
    luck, log, state, progress = random.Random(1), [], {}, Progress(1, 0, None, 0)
    live, changed = LiveRecords({}), 0
    for commit in range(1500):
        keys = [b"%d" % luck.randrange(40 if commit else 200) for _ in range(luck.randrange(20) if commit else 300)]
        changes = {key: luck.choice([None, luck.randbytes(5), luck.randbytes(5)]) for key in keys}
        state, changed = latest([*state.items(), *changes.items()]), changed + len(changes) + 2
        log += [*live.seal(changes, progress).items(), None]
        manifest = progress.manifest
        assert latest(log[-manifest.span :]) == state
        assert (manifest.records, manifest.checksum) == (len(state), checksum_of(state))
        assert manifest.span < 1000
        if commit % 400 == 399:
            live = LiveRecords(state, manifest.span)
    assert len(log) < 1.3 * changed
