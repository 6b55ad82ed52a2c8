import pytest

from tests.pipelines.publishing.recording import OneImageBuilds


@pytest.fixture(scope="session")
def replay(tmp_path_factory):
    return OneImageBuilds(tmp_path_factory.mktemp("recorded"))
