import pytest

import explorer


@pytest.fixture
def limits():
    yield explorer.limits
    explorer.limits.reset()
