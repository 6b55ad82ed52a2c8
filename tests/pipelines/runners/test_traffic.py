"""What a build moves between its steps, and what it asks of the network."""

import json
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress

import psutil
import pytest

from tests.sample import sample_config
from tests.stores import copy_tree
from tests.workspace import VOC, Workspace

WATCHED_BUILD = """
import sys
seen = set()
sys.addaudithook(lambda event, details: seen.add(event))
import boxwright
boxwright.build(sys.argv[1])
assert not seen & {"socket.connect", "socket.getaddrinfo"}
"""


def lay_out(workspace, count, size):
    for number in range(count):
        workspace.labelled(f"{number:04}", declared_size=size)
        workspace.image(f"images/{number:04}.jpg", size)


@pytest.fixture
def traffic(tmp_path, monkeypatch):
    """Builds `count` images of one size, and gives the bytes in the graph, in shuffles and in side inputs."""
    from apache_beam.runners.portability.fn_api_runner import FnApiRunner, execution

    totals = Counter()
    monkeypatch.setattr("boxwright.pipelines.transforms.shuffle._SPILL_BYTES", 1 << 40)  # On disk they go uncounted.

    def count_calls(owner, method, kind, size):
        original = getattr(owner, method)

        def counted(self, data, *rest):
            totals[kind] += size(data)
            return original(self, data, *rest)

        monkeypatch.setattr(owner, method, counted)

    count_calls(FnApiRunner, "run_via_runner_api", "graph", lambda proto: proto.ByteSize())
    count_calls(execution.GroupingBuffer, "append", "shuffled", len)
    count_calls(execution.ListBuffer, "append", "shuffled", len)
    count_calls(execution.WindowGroupingBuffer, "append", "side inputs", len)

    def measure(count, size):
        totals.clear()
        lay_out(workspace := Workspace(tmp_path / f"{count:05}-{size[0]:05}"), count, size)
        assert workspace.build(output={"num_shards": 2}).images.written == count
        return Counter(totals, pixels=sum(path.stat().st_size for path in workspace.root.glob("images/*")))

    return measure


def test_pixels_cross_no_shuffle(traffic):
    small, large = traffic(20, (200, 150)), traffic(20, (800, 600))
    assert large["pixels"] > 10 * small["pixels"]
    assert 0 < large["shuffled"] < 1.1 * small["shuffled"]


def test_neither_the_graph_nor_side_inputs_grow_with_the_images(traffic):
    few, many = traffic(500, (80, 40)), traffic(2000, (80, 40))
    assert many["shuffled"] > 2 * few["shuffled"]
    assert 0 < many["graph"] < 1.01 * few["graph"]
    assert 0 < many["side inputs"] < 1.1 * few["side inputs"]


def test_a_store_is_listed_once_and_each_image_fetched_once(workspace, s3_bucket, s3_server):
    lay_out(workspace, 100, (80, 40))
    copy_tree(workspace.root, s3_bucket)
    s3_server.reset()
    workspace.build({**VOC, "annotations": f"{s3_bucket}/annotations", "images": f"{s3_bucket}/images"})
    paths = [path for _, path in s3_server.requests]
    fetched = [path.rpartition("/")[2] for path in paths if ".jpg" in path]
    assert sorted(fetched) == [f"{number:04}.jpg" for number in range(100)]
    assert sum("prefix=images" in path and "max-keys=1000" in path for path in paths) == 1


@pytest.mark.parametrize("processes", [False, True])
def test_only_worker_processes_need_ports(workspace, processes):
    runner = {"name": "DirectRunner", "processes": processes, "workers": 1}
    config = workspace.write("build.yaml", json.dumps(sample_config("out", runner=runner)))
    sockets = set()
    with subprocess.Popen([sys.executable, "-c", WATCHED_BUILD, config]) as build:
        while build.poll() is None:  # gRPC opens its sockets in C, where the audit hook does not see them.
            with suppress(psutil.Error):
                sockets.update(c.laddr for c in psutil.Process(build.pid).net_connections() if c.status != "NONE")
            time.sleep(0.02)
    assert build.returncode == 0
    assert bool(sockets) == processes
