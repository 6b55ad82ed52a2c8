from boxwright.pipelines.transforms import shuffle


def test_small_groups_are_merged_and_none_is_lost(monkeypatch):
    monkeypatch.setattr(shuffle, "_SMALL_GROUP_BYTES", 3)
    step = shuffle.Coalesce()
    step.start_bundle()
    groups = [[b"a"], [b"b", b"c"], [b"d"], [b"large"], [b"e"]]
    released = [[batches for _, batches in step.process((n, iter(group)))] for n, group in enumerate(groups)]
    assert released == [[], [], [[b"a", b"b", b"c", b"d"]], [[b"large"]], []]
    assert [last.value[1] for last in step.finish_bundle()] == [[b"e"]]
    step.start_bundle()
    assert list(step.finish_bundle()) == []
