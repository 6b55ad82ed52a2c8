"""What the sixteen instances of a step do together, which a cluster starts on a machine with sixteen cores."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from boxwright.pipelines.transforms import write
from boxwright.pipelines.transforms.on_threads import OnThreads
from boxwright.schemas.config import Runner
from boxwright.storage import cores
from boxwright.storage.system import core_count


def run_instances(count, runner, expected, **options):
    """Returns the most groups that were worked on at once, and the cores that the work took to be its own."""
    lock, full, working, most, own_cores = threading.Lock(), threading.Event(), set(), [0], set()

    def work(group):
        with lock:
            working.add(group[0])
            most[0] = max(most[0], len(working))
            own_cores.add(core_count())
            if len(working) == expected and not full.is_set():
                threading.Timer(0.2, full.set).start()  # Time for one too many to start.
        assert full.wait(60)
        with lock:
            working.remove(group[0])

    def run_bundle(instance):
        (step := OnThreads(work, runner, **options)).start_bundle()
        results = [result for number in range(20) for result in step.process(((instance, number), []))]
        return len([*results, *step.finish_bundle()])

    with ThreadPoolExecutor(count) as instances:
        assert list(instances.map(run_bundle, range(count))) == [20] * count
    return most[0], own_cores


@pytest.fixture(autouse=True)
def sixteen_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr(cores, "cpu_quota", lambda: None)


@pytest.mark.parametrize("name", ["flink", "DataflowRunner"])
def test_a_cluster_works_on_one_group_for_each_core(name):
    assert run_instances(16, Runner(name), 16) == (16, {1})


def test_an_instance_in_a_process_of_its_own_takes_one_core():
    assert run_instances(1, Runner("dataflow"), 1) == (1, {1})


def test_work_that_waits_has_two_groups_for_each_core():
    assert run_instances(16, Runner("flink"), 32, at_least=6) == (32, {1})


def test_more_slots_than_the_quota_has_cores_take_turns(monkeypatch):
    monkeypatch.setattr(cores, "cpu_quota", lambda: 3)
    assert run_instances(16, Runner("flink"), 3) == (3, {1})


def test_workers_gives_a_slot_more_cores():
    assert run_instances(2, Runner("flink", workers=4), 8) == (8, {4})


def test_the_one_instance_of_the_default_runner_takes_every_core():
    assert run_instances(1, Runner(), 16) == (16, {16})


def run_bundle(work, groups):
    (step := OnThreads(work, Runner(workers=1))).start_bundle()
    return [result for number in range(groups) for result in step.process((number, []))] + [*step.finish_bundle()]


def test_the_next_group_starts_when_one_passes_its_turn():
    events, second_ended = [], threading.Event()

    def work(_):
        if events:
            events.append("second")
            second_ended.set()
            return
        events.append("first")
        assert not second_ended.wait(0.2)
        cores.pass_turn()
        assert second_ended.wait(60)
        events.append("first, ending")

    assert len(run_bundle(work, 2)) == 2
    assert events == ["first", "second", "first, ending"]


def test_a_group_that_waits_for_its_turn_does_not_start_after_a_failure():
    started = []

    def work(group):
        started.append(group)
        time.sleep(0.2)  # For the others to be handed to their threads.
        raise OSError("The disk is full.")

    with pytest.raises(OSError, match="full"):
        run_bundle(work, 3)
    assert len(started) == 1


def test_the_next_shard_is_begun_while_one_is_synced(workspace, monkeypatch):
    for name in "ab":
        workspace.labelled(name)
    begun, both_begun, waited = [], threading.Event(), []
    write_shards, fsync = write.write_shards, os.fsync

    def begin(*arguments):
        begun.append(threading.current_thread())
        if len(begun) == 2:
            both_begun.set()
        return write_shards(*arguments)

    def sync(descriptor):
        if threading.current_thread() in begun and not waited:
            waited.append(both_begun.wait(60))
        fsync(descriptor)

    monkeypatch.setattr(write, "write_shards", begin)
    monkeypatch.setattr(os, "fsync", sync)
    workspace.build(output={"num_shards": 2}, runner={"workers": 1})
    assert waited[0]
