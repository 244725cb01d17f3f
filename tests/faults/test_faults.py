import pytest

from tests.faults import ledger
from tests.faults.strikes import KINDS


async def test_nothing_is_lost_and_every_alert_is_sent_or_reported_under_every_kind_of_fault(tmp_path):
    counts = await ledger.run(tmp_path, seed=7, messages=480, faults=len(KINDS))
    print(counts)
    assert [row["messages"] for row in counts["channels"].values()] == [120] * 4
    assert all(row["apologies"] + row["unacknowledged"] < 60 for row in counts["channels"].values())
    assert counts["forwards"] and counts["alerts_sent"] and counts["alerts_reported_missed"]
    assert ledger.broken_promises(counts) == {}


@pytest.mark.parametrize(
    ("shown", "found"),
    [("a-c", {"apologies": 1}), ("ac", {"lost": 1}), ("abbc", {"doubles": 1}), ("acb", {"out_of_order": 1})],
)
def test_the_ledger_sees_each_kind_of_wrong(shown, found):
    replies = ["抱歉" if letter == "-" else f"ref-{letter * 10}" for letter in shown]
    assert +ledger._tally([f"ref-{letter * 10}" for letter in "abc"], replies) == found
