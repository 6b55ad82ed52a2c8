"""Our setting for worker processes and Beam's own have the same effects."""

import io

import pytest
from rich.console import Console

from boxwright.builder.cli.terminal.progress import showing_progress
from boxwright.pipelines.context import RunContext
from boxwright.pipelines.transforms.on_threads import OnThreads
from boxwright.schemas.config import Runner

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
