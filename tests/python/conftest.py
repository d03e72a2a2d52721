import os

import pytest


@pytest.fixture(autouse=True, scope="session")
def offline(tmp_path_factory):
    empty = str(tmp_path_factory.mktemp("cache"))
    os.environ.update(HF_HUB_OFFLINE="1", HF_HOME=empty, SERVEFIT_CACHE=empty)
