import math
import os
import time

import pytest

from lobula.utils.parallel import map_parallel
from lobula.utils.progress import Cancelled


def test_short_run_stays_in_process_and_reports_progress():
    steps = []
    outputs = map_parallel(lambda n: (n, os.getpid()), range(3), lambda *step: steps.append(step))
    assert list(outputs) == [(n, os.getpid()) for n in range(3)]
    assert steps == [(0, 3), (1, 3), (2, 3), (3, 3)]


@pytest.mark.parametrize("backend", ["loky", "multiprocessing"])
def test_worker_processes_preserve_order(monkeypatch, backend):
    if backend == "multiprocessing":
        monkeypatch.setattr("lobula.utils.parallel.sys", type("Frozen", (), {"frozen": True}))
    assert list(map_parallel(math.isqrt, [n * n for n in range(50)], jobs=2)) == list(range(50))


def test_no_worker_writes_after_a_cancellation(tmp_path):
    def write_slowly(index):
        time.sleep(0.05)
        (tmp_path / str(index)).touch()

    def cancel_at_third(completed_count, _):
        if completed_count == 3:
            raise Cancelled

    with pytest.raises(Cancelled):
        list(map_parallel(write_slowly, range(1000), cancel_at_third, jobs=2))
    written_count = len(list(tmp_path.iterdir()))
    time.sleep(0.2)
    assert 3 <= written_count == len(list(tmp_path.iterdir())) < 50


def test_worker_exception_reaches_the_caller():
    with pytest.raises(ValueError, match="nonnegative"):
        list(map_parallel(math.isqrt, [4, 9, -1, 16], jobs=2))
