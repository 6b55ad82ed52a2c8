import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from boxwright.storage import cores
from boxwright.storage.system import core_count

V1 = "4:memory:/other\n3:cpu,cpuacct:/docker/abc\n0::/\n"


@pytest.mark.parametrize(
    ("groups", "files", "quota"),
    [
        ("0::/\n", {"cpu.max": "200000 100000\n"}, 2),
        ("0::/\n", {"cpu.max": "250000 100000\n"}, 3),
        ("0::/\n", {"cpu.max": "10000 100000\n"}, 1),
        ("0::/\n", {"cpu.max": "max 100000\n"}, None),
        ("0::/pod/job\n", {"pod/cpu.max": "300000 100000\n", "pod/job/cpu.max": "800000 100000\n"}, 3),
        ("0::/mine\n", {"yours/cpu.max": "100000 100000\n"}, None),
        (V1, {"cpu/cpu.cfs_quota_us": "400000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 4),
        (V1, {"cpu/docker/abc/cpu.cfs_quota_us": "100000\n", "cpu/docker/abc/cpu.cfs_period_us": "50000\n"}, 2),
        (V1, {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, None),
        (None, {}, None),
    ],
)
def test_the_quota_is_the_least_of_the_groups_around_the_process(workspace, groups, files, quota):
    if groups:
        workspace.write("proc/self/cgroup", groups)
    for name, text in files.items():
        workspace.write(f"sys/fs/cgroup/{name}", text)
    assert cores.cpu_quota(workspace.root) == quota


def test_a_quota_and_a_threads_share_lower_the_count(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setattr(cores, "cpu_quota", lambda: 4)
    with cores.limited_to(2), ThreadPoolExecutor(1) as other:
        assert (core_count(), other.submit(core_count).result()) == (2, 4)
    with cores.limited_to(8):
        assert core_count() == 4
