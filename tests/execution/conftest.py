import pytest


@pytest.fixture(params=["fork", "spawn"])
def start_method(request, monkeypatch):
    monkeypatch.setenv("SPARSEBENCH_START_METHOD", request.param)
