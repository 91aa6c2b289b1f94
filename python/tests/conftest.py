import os

os.environ["SCIPY_ARRAY_API"] = "1"  # before SciPy is imported
os.environ["SPILLWAY_DEVICE"] = os.environ.get("SPILLWAY_TEST_DEVICE", "cpu")

import pytest  # noqa: E402
import spillway  # noqa: E402


@pytest.fixture
def engine():
    with spillway.Engine(budget="1MiB") as e:
        yield e


@pytest.fixture
def requests(engine, monkeypatch):
    """The requests that the engine is sent."""
    sent, child = [], engine._graph.child
    start = child.start
    monkeypatch.setattr(child, "start", lambda request: (sent.append(request), start(request)))
    return sent
