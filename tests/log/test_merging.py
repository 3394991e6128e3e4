import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from streamrec.log import merging
from streamrec.log.merging import MergingReader


class ListReader(MergingReader):
    """Partitions are lists of times, and each fetch delivers a slice of one of them."""

    def __init__(self, partitions, choose):
        super().__init__({"t": [0] * len(partitions)})
        self.partitions, self.choose = partitions, choose
        for (_, number), backlog in self._backlogs.items():
            backlog.end = len(partitions[number])

    def _fetch(self, timeout):
        behind = [number for (_, number), backlog in self._backlogs.items() if backlog.behind]
        number, count = self.choose(behind)
        backlog = self._backlogs["t", number]
        offsets = np.arange(backlog.fetched, min(backlog.fetched + count, backlog.end))
        times = np.array(self.partitions[number], float)[offsets]
        backlog.add([(number, int(offset)) for offset in offsets], times, offsets)

    def close(self):
        pass


def drain(partitions, chance):
    reader = ListReader(partitions, lambda behind: (chance.choice(behind), chance.randint(1, 4)))
    read = []
    while reader.lag():
        records = reader.read(0, chance.randint(1, 6))
        assert records.values == [records.source(at)[1:] for at in range(len(records))]
        read += records.values
        counts = [sum(number == n for n, _ in read) for number in range(len(partitions))]
        assert reader.offsets() == {"t": counts}
    return read


@given(
    st.lists(st.lists(st.sampled_from([np.nan, 1, 2, 3]), max_size=12), min_size=1, max_size=4),
    st.randoms(use_true_random=True),
)
def test_records_with_no_time_keep_their_place_and_disturb_no_other(partitions, chance):
    for times in partitions:
        dated = iter(sorted(time for time in times if time == time))
        times[:] = [next(dated) if time == time else time for time in times]
    read = drain(partitions, chance)
    for number, times in enumerate(partitions):
        assert [offset for n, offset in read if n == number] == list(range(len(times)))
    merged = [time for number, offset in read if (time := partitions[number][offset]) == time]
    assert merged == sorted(merged)


partition_times = st.lists(st.lists(st.integers(0, 20), max_size=12), min_size=1, max_size=4)


@given(partition_times, st.randoms(use_true_random=True))
def test_each_partition_keeps_its_order_whatever_its_times(partitions, chance):
    read = drain(partitions, chance)
    for number, times in enumerate(partitions):
        assert [offset for n, offset in read if n == number] == list(range(len(times)))


@given(partition_times, st.randoms(use_true_random=True))
def test_partitions_in_time_order_merge_in_time_order(partitions, chance):
    partitions = [sorted(times) for times in partitions]
    times = [partitions[number][offset] for number, offset in drain(partitions, chance)]
    assert times == sorted(times)


def test_a_silent_partition_holds_the_others_up_only_for_a_while(monkeypatch):
    reader = ListReader([[5, 6], [1]], lambda behind: (0, 2))
    monkeypatch.setattr(merging, "_PATIENCE", 3600)
    assert not reader.read(0.01)
    monkeypatch.setattr(merging, "_PATIENCE", 0)
    assert reader.read(0).values == [(0, 0), (0, 1)]
