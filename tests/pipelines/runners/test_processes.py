"""Our setting for worker processes and Beam's own have the same effects."""

import io
import json
from ipaddress import ip_address

import psutil
import pytest
from rich.console import Console

from boxwright.builder.cli.terminal.progress import showing_progress
from boxwright.pipelines.context import RunContext
from boxwright.pipelines.transforms.on_threads import OnThreads
from boxwright.schemas.config import Runner
from tests.pipelines.runners.graphs import run_step

ON_PROCESSES = [
    Runner(workers=3, processes=True),
    Runner(workers=3, arguments=("--direct_running_mode=multi_processing",)),
    Runner(workers=3, options={"direct_running_mode": "multi_processing"}),
]


@pytest.mark.parametrize(
    ("runner", "threads"),
    [*((runner, 1) for runner in ON_PROCESSES), (Runner(workers=3), 3), (Runner("flink", workers=3), 3)],
)
def test_a_worker_process_has_one_thread(runner, threads):
    step = OnThreads(print, runner)
    step.start_bundle()
    assert step._threads == threads


@pytest.mark.parametrize("runner", ON_PROCESSES)
def test_progress_claims_no_stage_that_it_cannot_see(runner):
    with showing_progress(Console(file=(shown := io.StringIO()), force_terminal=False), runner, RunContext()):
        pass
    assert shown.getvalue() == "Running on worker processes\n"


@pytest.mark.linux
@pytest.mark.parametrize(
    "runner", [Runner(workers=1, processes=True), Runner(options={"direct_running_mode": "multi_threading"})]
)
def test_beams_servers_listen_only_on_loopback(runner, tmp_path):
    launcher = psutil.Process().pid

    def listening():
        return [each.laddr for each in psutil.Process(launcher).net_connections() if each.status == "LISTEN"]

    before = listening()
    run_step(lambda element: (tmp_path / str(element)).write_text(json.dumps(listening())), runner)
    opened = [(host, port) for host, port in json.loads((tmp_path / "0").read_text()) if (host, port) not in before]
    assert len({port for _, port in opened}) == 4  # For control, data, state and logs.
    assert all(ip_address(host.removeprefix("::ffff:")).is_loopback for host, _ in opened), opened
