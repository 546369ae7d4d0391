import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from lobula_app.linux_requirements import describe_missing_requirements

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
# Tests run in several processes, whose BLAS threads would otherwise oversubscribe the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")


@pytest.hookimpl(tryfirst=True)
def pytest_configure():
    if sys.platform == "linux" and (missing := describe_missing_requirements()):
        raise pytest.UsageError(missing)


@pytest.fixture(autouse=True)
def lobula_home(tmp_path_factory, monkeypatch):
    """Set `LOBULA_HOME` to a temporary directory, isolating the user's studies and settings."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("LOBULA_HOME", str(home))
    return home


@pytest.fixture(scope="session")
def data():
    """Return the directory of public data sets, or skip the test if `LOBULA_DATA` is not set."""
    if not os.environ.get("LOBULA_DATA"):
        pytest.skip("LOBULA_DATA is not set")
    return Path(os.environ["LOBULA_DATA"])
