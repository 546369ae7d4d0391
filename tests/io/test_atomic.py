"""Flushing to the drive on macOS, with the system calls replaced."""

import os
import sys
from types import SimpleNamespace

import pytest

from lobula.io import atomic


@pytest.mark.parametrize(
    ("is_supported", "expected"), [(True, ["F_FULLFSYNC"]), (False, ["F_FULLFSYNC", "fsync"])]
)
def test_macos_flushes_the_drive_cache_before_publishing(
    tmp_path, monkeypatch, is_supported, expected
):
    target, calls = tmp_path / "reading.json", []

    def record_call(name):
        if not target.exists():
            calls.append(name)

    def call_fcntl(descriptor, command):
        record_call(command)
        if not is_supported:
            raise OSError

    monkeypatch.setattr(atomic, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setitem(
        sys.modules, "fcntl", SimpleNamespace(fcntl=call_fcntl, F_FULLFSYNC="F_FULLFSYNC")
    )
    monkeypatch.setattr(os, "fsync", lambda descriptor: record_call("fsync"))
    atomic.write_atomically(target, b"{}")
    assert (calls, target.read_bytes()) == (expected, b"{}")
