import os
import signal

import pytest
from hypothesis import HealthCheck, settings

import explorer

# Seeded and quick by default. HYPOTHESIS_PROFILE=thorough searches further, from a new seed each time.
_COMMON = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=40, derandomize=True, **_COMMON)
settings.register_profile("thorough", max_examples=1500, derandomize=False, **_COMMON)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))

# A shell makes its background jobs ignore interrupts, and the tests that send one would then wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def limits():
    yield explorer.limits
    explorer.limits.reset()
