import os

import pytest
from hypothesis import HealthCheck, settings

from tests.workspace import Workspace

pytest_plugins = ["tests.stores"]

# No client may look for a metadata server or a model hub.
os.environ.update(
    NO_GCE_CHECK="true",
    AWS_EC2_METADATA_DISABLED="true",
    HF_HUB_OFFLINE="1",
    HF_DATASETS_OFFLINE="1",
    TF_CPP_MIN_LOG_LEVEL="3",
)

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path)
