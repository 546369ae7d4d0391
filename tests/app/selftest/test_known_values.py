import json
import shutil

import pytest

from lobula_app.selftest import known_values
from lobula_app.selftest.context import CheckContext, CheckError
from lobula_app.selftest.known_values import EXPECTED_VALUES_PATH, RECORD_COMMAND, find_mismatches


def test_recorded_values_match_bundled_models():
    mismatches = find_mismatches(
        known_values.compute_current_values(), json.loads(EXPECTED_VALUES_PATH.read_text())
    )
    assert not mismatches, f"If a model or a feature was meant to change, run: {RECORD_COMMAND}"


@pytest.mark.parametrize("actual", [{"a": 0.52}, {"a": float("nan")}, {}, {"a": 0.5, "b": 0.5}])
def test_wrong_missing_or_extra_value_is_mismatch(actual):
    assert len(find_mismatches(actual, {"a": 0.5})) == 1


def test_value_within_tolerance_is_not_mismatch():
    assert find_mismatches({"a": 0.5001}, {"a": 0.5}) == []


def test_model_without_probe_fails_check(tmp_path, monkeypatch):
    shutil.copy(known_values.MODELS / "chen-2003.lobula-model", tmp_path / "new.lobula-model")
    monkeypatch.setattr(known_values, "MODELS", tmp_path)
    with pytest.raises(CheckError, match=r"new\.lobula-model"):
        known_values.check_models(CheckContext(tmp_path))
