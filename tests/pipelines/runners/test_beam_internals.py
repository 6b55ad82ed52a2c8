"""Each patch finds its target in this Beam, and a job still runs on a Beam that lacks it."""

import sys
from contextlib import ExitStack
from importlib import import_module

import pytest

from boxwright.pipelines.runners import beam_internals
from boxwright.pipelines.runners.beam_internals import ANY_RUNNER, CONNECTIONS, DIRECT_RUNNER, LOGGING, patched
from boxwright.schemas.config import Runner
from tests.pipelines.runners.graphs import run_step

TARGETS = [target for patches in (LOGGING, ANY_RUNNER, DIRECT_RUNNER, CONNECTIONS) for target in patches.replacements]
PORTABLE = Runner("PortableRunner", {"job_endpoint": "embed", "environment_type": "LOOPBACK"})


def place_of(target):
    """Returns the module or object that a patch changes, and the name in it."""
    module_name, _, path = target.partition(":")
    module, (first, _, last) = import_module(module_name), path.partition(".")
    holder = getattr(module, first, None)
    return (holder, last) if last and not isinstance(holder, type(sys)) else (module, first)


def remove(monkeypatch, target):
    module_name, _, path = target.partition(":")
    holder, _, name = path.rpartition(".")
    if holder:  # An empty class, as a deleted method might still be inherited.
        monkeypatch.setattr(sys.modules[module_name], holder, type(holder, (), {}))
    elif hasattr(sys.modules[module_name], name):
        monkeypatch.delattr(sys.modules[module_name], name)
    else:  # A built-in function.
        monkeypatch.setitem(sys.modules, module_name, None)


def elements_seen(folder, runner):
    run_step(lambda element: (folder / str(element)).touch(), runner)
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("target", TARGETS)
def test_a_patch_finds_its_target_and_is_taken_back(target):
    owner, name = place_of(target)
    before = vars(owner).get(name)
    with patched(direct=True, in_process=False):
        assert vars(owner).get(name) is not before
    assert vars(owner).get(name) is before


@pytest.mark.parametrize("target", TARGETS)
def test_a_job_runs_without_a_patch_whose_target_is_gone(target, tmp_path):
    for each in TARGETS:
        place_of(each)  # Beam could not be imported with a part missing.
    owner, name = place_of(target)
    before = vars(owner).get(name)
    with ExitStack() as stack:
        # This Beam needs the target, so it is gone only while the patches are put in place. The job reuses those.
        with pytest.MonkeyPatch.context() as removal:
            remove(removal, target)
            stack.enter_context(patched(direct=True, in_process=False))
        assert elements_seen(tmp_path, PORTABLE if target in CONNECTIONS.replacements else Runner()) == ["0", "1"]
    assert vars(owner).get(name) is before


def test_beams_own_processes_run_a_job_if_ours_cannot_be_registered(monkeypatch, tmp_path):
    monkeypatch.delattr("apache_beam.runners.portability.fn_api_runner.worker_handlers.GrpcWorkerHandler")
    beam_internals._register_environment.cache_clear()
    assert elements_seen(tmp_path, Runner(processes=True, workers=1)) == ["0", "1"]


def test_loopback_is_left_to_beam_if_its_worker_pool_is_gone(monkeypatch):
    monkeypatch.delattr("apache_beam.runners.worker.worker_pool_main.BeamFnExternalWorkerPoolServicer")
    with beam_internals.loopback_workers() as address:
        assert address is None
