import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("EXAMPLES", 60)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def public_data():
    folder = os.environ.get("SPARSEBENCH_TEST_DATA")
    if not folder:
        pytest.skip("set SPARSEBENCH_TEST_DATA to the folder of public data")
    return Path(folder).resolve()


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("SPARSEBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.delenv("SPARSEBENCH_DATA", raising=False)
