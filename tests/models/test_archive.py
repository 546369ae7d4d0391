import io
import json
import zipfile

import numpy as np
import pytest

from lobula.errors import InputError
from lobula.models import archive
from lobula.models.archive import Model, load_model, save_model
from lobula.models.card import ModelCard
from lobula.models.layers import Dense, Network, Sigmoid, Standardise

CARD = ModelCard(
    "Größe <b>",
    "1",
    "malignancy",
    "ultrasound",
    features={"nspd": 1, "li": 2},
    classes=("benign", "malignant"),
    figures={"auc": [0.9, 0.8, 0.95]},
    training_images=frozenset({"ab", "cd"}),
)
NETWORK = Network(
    (
        Standardise(np.ones(2), np.full(2, 2.0)),
        Dense(np.array([[1.0], [-1.0]]), np.zeros(1)),
        Sigmoid(),
    )
)


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "small.lobula-model"
    save_model(path, Model(CARD, {"main": NETWORK}, {"table": np.arange(6).reshape(2, 3).T}))
    return path


def replace_member(path, name, content):
    with zipfile.ZipFile(path) as source:
        members = {member: source.read(member) for member in source.namelist()}
    with zipfile.ZipFile(path, "w") as target:
        for member, data in {**members, name: content}.items():
            target.writestr(member, data)


def edit_card(path, **changes):
    with zipfile.ZipFile(path) as source:
        card = json.loads(source.read("card.json"))
    replace_member(path, "card.json", json.dumps({**card, **changes}))


def encode_npy(array):
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


def test_round_trip_preserves_model_and_bytes(path, tmp_path):
    model = load_model(path, task="malignancy")
    assert model.card == CARD
    assert list(model.card.features) == ["nspd", "li"]
    assert model.arrays["table"].tolist() == [[0, 3], [1, 4], [2, 5]]
    assert model.networks["main"]([[3.0, 1.0]])[0, 0] == pytest.approx(1 / (1 + np.exp(-1)))
    save_model(tmp_path / "again", model)
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 3}, "newer Lobula"),
        ({"format": "other"}, "not a Lobula model"),
        ({"task": "assist"}, "for assist, not for malignancy"),
        ({"format_version": "one"}, "damaged"),
        ({"classes": "benign"}, "damaged"),
        ({"name": None}, "damaged"),
        ({"networks": {"main": {"kind": "unknown"}}}, "damaged"),
        ({"networks": {"main": 3}}, "damaged"),
        ({"arrays": {"table": "missing.npy"}}, "damaged"),
    ],
)
def test_invalid_card_is_rejected_with_file_name(path, changes, message):
    edit_card(path, **changes)
    with pytest.raises(InputError, match=f"small.lobula-model.*{message}"):
        load_model(path, task="malignancy")


def test_unknown_card_entries_are_ignored(path):
    edit_card(path, colour="blue")
    assert load_model(path).card == CARD


@pytest.mark.parametrize(
    "content",
    [
        encode_npy(np.array([{}, {}], dtype=object)),
        encode_npy(np.array([1.0, np.nan])),
        encode_npy(np.array(["a", "b"])),
        encode_npy(np.ones(3)),
        encode_npy(np.ones(2))[:-1],
        b"",
    ],
    ids=["pickle", "nan", "text", "wrong shape", "cut short", "empty"],
)
def test_invalid_array_is_rejected(path, content):
    replace_member(path, "arrays/0.npy", content)
    with pytest.raises(InputError, match="damaged"):
        load_model(path)


def test_corrupted_byte_is_harmless_or_rejected(path):
    original, rejected_count = path.read_bytes(), 0
    for position in range(0, len(original), 3):
        changed = bytearray(original)
        changed[position] ^= 0x55
        path.write_bytes(changed)
        try:
            model = load_model(path)
        except InputError:
            rejected_count += 1
        else:
            assert model.networks["main"]([[3.0, 1.0]]) == NETWORK([[3.0, 1.0]])
    assert rejected_count > len(original) / 6


@pytest.mark.parametrize("length", [0, 10, -30])
def test_truncated_file_is_rejected(path, length):
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(InputError, match="cut short"):
        load_model(path)


def test_oversized_file_is_rejected(path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(InputError, match="larger"):
        load_model(path)
