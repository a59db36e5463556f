import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("EXAMPLES", 60)),
    suppress_health_check=list(HealthCheck),
    phases=[Phase.generate],  # shrinking a seed takes minutes, and makes it no simpler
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


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def run(here):
    """Runs a config without figures; `run.computed` is how many runs were not reused."""
    import sparsebench

    def run_config(config, **options):
        def progress(finished, reused, total):
            run_config.computed = total - reused

        return sparsebench.run(config, **{"plot": False, **options}, progress=progress)

    return run_config
