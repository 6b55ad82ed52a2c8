"""However a job ends, the caller gets one clear error and no process is left."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from boxwright.pipelines.runners.failures import from_report
from boxwright.schemas.config import Runner
from boxwright.schemas.errors import DataError, MissingFileError, RunnerError
from tests.pipelines.runners.graphs import raising, run_step
from tests.waiting import wait_for
from tests.workspace import REPOSITORY

MESSAGE = "Cannot read a: b.\n\n  labels:\n    ignore: [x]"
PROCESSES = Runner(processes=True, workers=1)
# In this process; in others; and through Beam's job interface, as Spark and Prism are reached.
RUNNERS = [Runner(), PROCESSES, Runner("PortableRunner", {"job_endpoint": "embed", "environment_type": "LOOPBACK"})]


@pytest.mark.parametrize("runner", RUNNERS, ids=["in-process", "processes", "portable"])
def test_our_errors_come_back_as_they_were_raised(runner, capfd):
    with pytest.raises(MissingFileError) as caught:
        run_step(raising(MissingFileError(MESSAGE)), runner)
    assert str(caught.value) == MESSAGE
    assert capfd.readouterr() == ("", "")


def test_any_other_error_is_the_runners():
    with pytest.raises(RunnerError, match=r"^The job failed: KeyError: 'k'\nRun again"):
        run_step(raising(KeyError("k")), Runner())


@pytest.mark.parametrize(
    "ending", [" [while running 'Step']\n", "\n\n\tat org.apache.Class.method(Class.java:1)", "\n"]
)
def test_the_last_exception_of_a_report_counts(ending):
    def report(first, last):
        frames = 'Traceback (most recent call last):\n  File "f.py", line 1, in f\n    f()\n'
        return f"java.lang.RuntimeException: {frames}{first}\n\nDuring handling:\n\n{frames}{last}{ending}"

    ours = f"boxwright.schemas.errors.DataError: {MESSAGE}"
    error = from_report(report("KeyError: 1", ours))
    assert (type(error), str(error)) == (DataError, MESSAGE)
    error = from_report(report(ours, "KeyError: 1"))
    assert (type(error), str(error).splitlines()[0]) == (RunnerError, "The job failed: KeyError: 1")


@pytest.mark.posix
def test_a_killed_worker_ends_the_job_while_another_is_busy(capfd):
    def step(element):
        if element == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        signal.pause()

    before = set(psutil.Process().children())
    with pytest.raises(RunnerError, match="A worker process died: Killed"):
        run_step(step, Runner(arguments=("--direct_running_mode=multi_processing", "--direct_num_workers=2")))
    assert set(psutil.Process().children()) <= before
    assert capfd.readouterr() == ("", "")


def test_a_dying_workers_last_output_is_in_the_error(capfd):
    def step(element):
        os.write(2, b"chatter\n" * 1000 + b"libdecode: out of memory\n")
        os._exit(7)

    with pytest.raises(RunnerError) as caught:
        run_step(step, Runner(processes=True, workers=2))
    first, *output, last = str(caught.value).splitlines()
    assert first == "A worker process exited with status 7. Its last output:"
    assert output == ["  chatter"] * 9 + ["  libdecode: out of memory"]
    assert last.endswith(" --set runner.workers=1")
    assert capfd.readouterr() == ("", "")


@pytest.mark.posix
def test_a_worker_that_cannot_start_ends_the_job(monkeypatch):
    monkeypatch.setattr(sys, "executable", "false")
    with pytest.raises(RunnerError, match="exited with status 1"):
        run_step(print, PROCESSES)


def test_an_interruption_inside_a_step_stays_one():
    with pytest.raises(KeyboardInterrupt):
        run_step(raising(KeyboardInterrupt()), Runner())


@pytest.mark.posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])  # By name, as Windows has no SIGKILL.
def test_workers_go_with_their_launcher(tmp_path, name):
    sent = signal.Signals[name]
    script = f"""
import pathlib, signal, sys
from tests.pipelines.runners.test_failures import PROCESSES, run_step
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    run_step(lambda _: (pathlib.Path({str(tmp_path / "busy")!r}).touch(), signal.pause()), PROCESSES)
except KeyboardInterrupt:
    sys.exit(130)
"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=REPOSITORY) as launcher:
        wait_for((tmp_path / "busy").exists)
        [worker] = psutil.Process(launcher.pid).children()
        launcher.send_signal(sent)
        assert launcher.wait(60) == (130 if sent == signal.SIGINT else -sent)
    wait_for(lambda: has_ended(worker))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
