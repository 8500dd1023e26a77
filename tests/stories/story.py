"""Makes a test of a story. Each stands for a kind of fault, so it is played long and short, and with either source."""

import pytest

from tests.stories.desk import Desk

OMS_ONLY = ("executions",)
"""For a story about holdings or reports, which mean nothing where the policy states its own inventory."""


def story(limits=None, account=None, sources=("executions", "proposal"), is_mirrored=True, sides=(1, -1), **setting):
    """`limits` go under [defaults] and `account` under [accounts.desk].

    A story whose prices have no mirror image sets `is_mirrored=False`, and takes its direction from `d.side`.
    """

    def make_test(play):
        @pytest.mark.parametrize("source", sources)
        @pytest.mark.parametrize("side", sides, ids=lambda side: "as told" if side > 0 else "mirrored")
        def test(side, source):
            desk = Desk(limits or {}, {"inventory_source": source} | (account or {}), side, is_mirrored, **setting)
            play(desk)
            desk.shield.check_replay()
            desk.shield.check_restarts()

        return test

    return make_test
