import os
import shutil
import subprocess
import sys

import pytest

from lobula_app.main import main
from lobula_app.selftest import encodings
from lobula_app.selftest.command import CHECKS

# As sitecustomize it runs in every Python process, including workers and the JPEG decoder.
NETWORK_MONITOR_SCRIPT = """
import os, sys

def log_event(line):
    with open(os.environ["AUDIT_LOG"], "a") as log:
        print(line, file=log)

def audit_hook(event, arguments):
    # gethostname makes no network request.
    if event.startswith(("socket.", "urllib.", "http.")) and event != "socket.gethostname":
        log_event(event)

log_event("started")
sys.addaudithook(audit_hook)
"""


@pytest.fixture
def run_with_network_monitor(tmp_path):
    def run_script(code):
        (tmp_path / "sitecustomize.py").write_text(NETWORK_MONITOR_SCRIPT)
        log = tmp_path / "audit.log"
        environment = {**os.environ, "PYTHONPATH": str(tmp_path), "AUDIT_LOG": str(log)}
        command = [sys.executable, "-c", code]
        process = subprocess.run(command, env=environment, capture_output=True, text=True)
        return process, log.read_text().split()

    return run_script


def test_selftest_passes_without_network_or_user_directory_access(
    run_with_network_monitor, lobula_home
):
    # test_known_values covers the model check, and explains how to update its values.
    checks = [name for name in CHECKS if name != "models"]
    process, events = run_with_network_monitor(
        "from lobula_app.main import main; from lobula_app.selftest import known_values;"
        f"known_values.compute_current_values();"
        f"raise SystemExit(main(['selftest', '--only', *{checks}]))"
    )
    assert process.returncode == 0, process.stdout + process.stderr
    assert [line.split()[1] for line in process.stdout.splitlines()[1:-1]] == checks
    assert set(events) == {"started"}
    assert len(events) >= 4  # itself, the decoder and two workers
    assert list(lobula_home.iterdir()) == []


def test_network_monitor_records_socket_creation(run_with_network_monitor):
    _, events = run_with_network_monitor("import socket; socket.socket().close()")
    assert events == ["started", "socket.__new__"]


def test_corrupt_pixels_fail_check_and_are_reported(tmp_path, monkeypatch, lobula_home):
    samples = shutil.copytree(encodings.SAMPLES, tmp_path / "samples")
    corrupt_path = samples / "implicit-little-endian.dcm"
    corrupt_path.write_bytes(corrupt_path.read_bytes()[:-1] + b"\0")
    monkeypatch.setattr(encodings, "SAMPLES", samples)
    report = tmp_path / "report.txt"
    assert main(["selftest", "--only", "dicom", "--report", str(report)]) == 1
    assert "FAILED  dicom      implicit-little-endian is wrong" in report.read_text()
    assert os.environ["LOBULA_HOME"] == str(lobula_home)
