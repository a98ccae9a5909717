import os

import pytest
from hypothesis import settings
from support import make_data

os.environ["MPLBACKEND"] = "Agg"
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def d():
    return make_data()
