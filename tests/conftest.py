import gc
import os
import sys

import pytest
from hypothesis import HealthCheck, settings

from tests.workspace import Workspace

pytest_plugins = ["tests.stores", "tests.seaweed", "tests.unit"]

# No client may look for a metadata server or a model hub.
os.environ.update(
    NO_GCE_CHECK="true",
    AWS_EC2_METADATA_DISABLED="true",
    HF_HUB_OFFLINE="1",
    HF_DATASETS_OFFLINE="1",
    TF_CPP_MIN_LOG_LEVEL="3",
)

# Beam and TensorFlow load a million objects that last, and each full collection would look at them all.
gc.set_threshold(50_000, 20, 100)

# The deadline and `too_slow` measure time, and so would fail on a busy machine.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

LONG_MARKERS = ("flink", "install", "interruptions", "trainers")
FOREIGN_MARKERS = {"linux": set(), "win32": {"linux", "posix"}}.get(sys.platform, {"linux"})


def pytest_collection_modifyitems(config, items):
    """Deselects the tests for other systems, and starts the long ones first so that no core is idle at the end."""
    foreign = {item for item in items if any(map(item.get_closest_marker, FOREIGN_MARKERS))}
    config.hook.pytest_deselected(items=list(foreign))
    long_files = {item.path for item in items if any(map(item.get_closest_marker, LONG_MARKERS))}
    items[:] = sorted((item for item in items if item not in foreign), key=lambda item: item.path not in long_files)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Fails a test that skips itself, so that a passing run has checked all that it selected."""
    report = yield
    if report.skipped and not item.config.getoption("unit"):
        report.outcome, report.longrepr = "failed", f"A test may not be skipped. Give it a marker. {report.longrepr}"
    return report


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path)
