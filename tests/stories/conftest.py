import subprocess

import pytest

from tests.upgrades.make import check_out


@pytest.fixture(scope="module")
def released_source(tmp_path_factory):
    try:
        return check_out("e50a29d", tmp_path_factory.mktemp("source") / "e50a29d")
    except (subprocess.CalledProcessError, FileNotFoundError):
        pytest.skip("this checkout's history does not have the release")
