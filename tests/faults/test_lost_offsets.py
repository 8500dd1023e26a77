"""What `status` and `repair state` make of an input whose stored offset is gone, or no longer in the topic."""

import pytest

from stream_shield.errors import ShieldError
from stream_shield.operations.projection import read_projections
from stream_shield.review.replay.repair import plan_repair
from tests.faults.simulation import SETTINGS, Simulation


@pytest.fixture
def desk():
    simulation = Simulation(seed=1)
    simulation.is_stormy = False
    simulation.run(40)
    return simulation


def test_status_shows_no_position_from_an_executions_topic_that_was_made_again(desk):
    assert None not in [book.position for book in read_projections(desk.client)[0].ledger.books()]
    desk.cluster.logs[SETTINGS.topic("executions"), 0].clear()
    assert {book.position for book in read_projections(desk.client)[0].ledger.books()} == {None}


def test_a_state_is_not_rebuilt_to_book_every_execution_again(desk):
    executions = SETTINGS.topic("executions"), 0
    desk.cluster.logs[SETTINGS.topic("state"), 0].clear()
    assert plan_repair(desk.client, 0).progress.executions == len(desk.cluster.logs[executions])
    del desk.cluster.offsets[executions]
    with pytest.raises(ShieldError, match="how far partition 0 had read"):
        plan_repair(desk.client, 0)
