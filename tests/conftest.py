import os
from pathlib import Path

import jax
import pytest
from hypothesis import settings

import copulax as cx

cx.enable_x64()
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="module", autouse=True)
def _release_compiled_code():
    """Each compiled program holds memory maps, of which a process has a limited number."""
    yield
    jax.clear_caches()


@pytest.fixture(scope="session")
def data_folder():
    if "COPULAX_DATA" not in os.environ:
        pytest.skip("COPULAX_DATA is not set")
    return Path(os.environ["COPULAX_DATA"])
