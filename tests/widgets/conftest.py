import pytest


@pytest.fixture(autouse=True)
def no_faults(caplog):
    """The widget outlives a fault of its own, and only logs it."""
    yield
    assert not caplog.get_records("call")
