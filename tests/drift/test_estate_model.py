import pytest

from tests.drift.estate_model import live_through


@pytest.mark.sqlite_only
@pytest.mark.parametrize("seed", range(20))
def test_every_live_hand_edit_has_a_finding_and_nothing_else_is_blamed_on_an_outsider(daemon, stack, seed):
    live_through(daemon, stack, seed)
