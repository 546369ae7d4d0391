import io
import json
import shutil
import zipfile
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import PIL.Image
import pytest
from PIL.PngImagePlugin import PngInfo
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, UltrasoundMultiFrameImageStorage, generate_uid

from lobula.annotations.readings import Delineation, Findings
from lobula.errors import InputError
from lobula.study import blinding, handing_out
from lobula.study.blanking import Blanking, Margins, load_redaction
from lobula.study.cases import Reference, Settings
from lobula.study.creating import create_study
from lobula.study.exchange import archives
from lobula.study.exchange.handout_images import compute_max_projection
from lobula.study.exchange.receiving import import_archive
from lobula.study.handing_out import write_answers, write_handout
from lobula.study.organising import release_answers, set_closed, start_next_round
from lobula.study.roster import rename_reader
from lobula.study.sources import open_source
from tests.study.factories import (
    ANN,
    BEN,
    TEACHER,
    commit_reading,
    make_box,
    make_speckle,
    make_study,
    read_directory_contents,
    save_image,
)


def create_handout(study, blanking=None, name="out"):
    write_handout(study, path := study.directory.parent / name, blanking)
    return path


def read_archive_entries(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def read_raw_and_unpacked_bytes(path):
    return b"".join([path.read_bytes(), *read_archive_entries(path).values()])


def create_directory_study(tmp_path, directory):
    source = open_source(directory)
    return create_study(tmp_path / "study", source, Settings("Trial", "research")).study


def save_dicom(path, frames, photometric="MONOCHROME2", **tags):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    dataset.SOPClassUID, dataset.SOPInstanceUID = UltrasoundMultiFrameImageStorage, generate_uid()
    dataset.update({"Modality": "US", "PatientName": "Kowalska^Anna", "PatientID": "MRN-7731"})
    dataset.update({"InstitutionName": "Szpital", "StudyDate": "20240229", **tags})
    dataset.set_pixel_data(frames, photometric, 8 * frames.itemsize)
    path.parent.mkdir(exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return dataset


@pytest.mark.parametrize("mode", ["practice", "exercise", "research"])
def test_handout_omits_names_paths_and_readings(tmp_path, mode):
    study = make_study(tmp_path, mode, roster=("Zbigniew",))
    commit_reading(study, study.cases[0], BEN)
    rename_reader(study, BEN, "Benedykt")
    annotated_lesion = Delineation(
        make_box(label="Kowalska_0"), findings=Findings(note="Mrs Kowalska")
    )
    study.set_reference(study.cases[0], Reference((annotated_lesion,), False, "Kowalska.csv"))
    archive_bytes = read_raw_and_unpacked_bytes(create_handout(study))
    secrets = ["Kowalska", "MRN-7731", "benign", "Benedykt", tmp_path.name, BEN.id, TEACHER.id]
    secrets += [text for case in study.cases for text in (case.patient, case.files[0].sample)]
    assert [secret for secret in secrets if secret.encode() in archive_bytes] == []


@pytest.mark.parametrize("mode", ["exercise", "research"])
def test_handout_omits_answers_outside_practice_mode(tmp_path, mode):
    study = make_study(tmp_path, mode, count=12)
    if mode == "exercise":
        release_answers(study)
    path = create_handout(study)
    ids = sorted(case.id for case in study.cases)
    assert list(read_archive_entries(path)) == [*(f"images/{id}.png" for id in ids), "handout.json"]
    cases = json.loads(read_archive_entries(path)["handout.json"])["cases"]
    assert [case["id"] for case in cases] == ids
    # Apart from these two, a malignant case's record is the same as a benign one's.
    assert len({json.dumps(case | {"id": 0, "fingerprints": 0}) for case in cases}) == 1
    copy = import_archive(path)
    assert not blinding.get_permissions(copy, commit_reading(copy, copy.cases[0], ANN)).reference


def test_practice_handout_includes_answers(tmp_path):
    study = make_study(tmp_path, "practice")
    copy = import_archive(create_handout(study))
    for case in study.cases:
        assert copy.load_reference(case) == replace(study.load_reference(case), source="")
    assert blinding.get_case_codes(copy) == blinding.get_case_codes(study)
    assert not blinding.is_organiser(copy, TEACHER)


def test_handout_omits_dicom_and_image_metadata(tmp_path):
    scans, text, exif = tmp_path / "scans", PngInfo(), PIL.Image.Exif()
    dicom = save_dicom(scans / "cine", np.stack([make_speckle(1), make_speckle(2)]))
    text.add_text("Author", "Kowalska")
    exif[0x010E] = "Kowalska"
    save_image(scans / "a.png", make_speckle(3), pnginfo=text)
    save_image(scans / "b.jpg", make_speckle(4), exif=exif)
    save_image(scans / "c.tif", make_speckle(5), description="Kowalska")
    path = create_handout(create_directory_study(tmp_path, scans))
    archive_bytes = read_raw_and_unpacked_bytes(path)
    for secret in ("Kowalska", "MRN-7731", "Szpital", "20240229", "DICM", dicom.SOPInstanceUID):
        assert secret.encode() not in archive_bytes
    assert len(read_archive_entries(path)) == 5


def test_redaction_changes_handout_pixels_but_not_source(tmp_path):
    study = make_study(tmp_path)
    before = read_directory_contents(tmp_path / "images")
    blanking = Blanking(Margins(top=0.1, right=0.25)).with_box(
        (10.6, 20.2, 14.1, 30), study.cases[:1]
    )
    received = read_archive_entries(create_handout(study, blanking))
    for seed, case in enumerate(study.cases):
        expected = make_speckle(seed)
        expected[:5], expected[:, 48:] = 0, 0
        if seed == 0:
            expected[20:30, 10:15] = 0
        pixels = np.asarray(PIL.Image.open(io.BytesIO(received[f"images/{case.id}.png"])))
        assert np.array_equal(pixels, expected)
    assert read_directory_contents(tmp_path / "images") == before
    assert load_redaction(study) == blanking
    repeated_entries = read_archive_entries(create_handout(study))
    assert all(
        repeated_entries[name] == data
        for name, data in received.items()
        if name.startswith("images")
    )


def test_handout_includes_original_fingerprint_only_for_training_images(tmp_path, monkeypatch):
    study = make_study(tmp_path)
    originals = [case.fingerprints[0] for case in study.cases]
    model = SimpleNamespace(card=SimpleNamespace(training_images=frozenset(originals[:1])))
    monkeypatch.setitem(handing_out.BUNDLED_MALIGNANCY_MODELS, "mammography", lambda: model)
    archive_bytes = read_raw_and_unpacked_bytes(create_handout(study, Blanking(Margins(top=0.1))))
    assert [item.encode() in archive_bytes for item in originals] == [True, False, False, False]


def test_redaction_is_black_in_every_frame_of_inverted_16_bit_cine(tmp_path):
    frames = np.stack([make_speckle(seed).astype(np.uint16) * 9 for seed in range(3)])
    save_dicom(tmp_path / "scans/cine", frames, "MONOCHROME1", WindowCenter=1200, WindowWidth=1500)
    study = create_directory_study(tmp_path, tmp_path / "scans")
    copy = import_archive(create_handout(study, Blanking(Margins(top=0.25))))
    for frame in range(3):
        received, original = (item.open_case_image(item.cases[0], frame) for item in (copy, study))
        assert not received.pixels[:12].any()
        assert np.array_equal(received.display[12:], original.display[12:])


def test_max_projection_shows_text_from_single_frame(tmp_path):
    frames = np.stack([make_speckle(seed) // 2 for seed in range(5)])
    frames[3, 2:6, 5:30] = 255
    save_dicom(tmp_path / "scans/cine", frames)
    study = create_directory_study(tmp_path, tmp_path / "scans")
    assert (compute_max_projection(study.open_case_image(study.cases[0]))[2:6, 5:30] == 255).all()


def test_handout_preserves_size_scale_modality_and_display_of_real_files(tmp_path, data):
    study = create_directory_study(tmp_path, data / "formats")
    copy = import_archive(create_handout(study))
    assert len(study.cases) > 15
    for case in study.cases:
        original, received = (
            item.open_case_image(item.get_case(case.id), case.frames - 1) for item in (study, copy)
        )
        for attribute in (
            "shape",
            "frames",
            "mm_per_pixel",
            "pixel_aspect",
            "modality",
            "is_breast",
        ):
            assert getattr(received, attribute) == getattr(original, attribute), (
                case.name,
                attribute,
            )
        assert received.calibration.regions == original.calibration.regions
        assert np.array_equal(received.display, original.display), case.name


def test_archives_update_copy_in_any_order_and_keep_readings(tmp_path):
    study = make_study(tmp_path)
    first = create_handout(study, name="first")
    copy = import_archive(first)
    reading = commit_reading(copy, copy.cases[0], ANN)
    with pytest.raises(InputError, match="Release the answers"):
        write_answers(study, tmp_path / "answers")
    release_answers(study)
    write_answers(study, tmp_path / "answers")
    blanked = create_handout(study, Blanking(Margins(top=0.25)), "blanked")

    for path in (blanked, tmp_path / "answers", first, blanked):
        copy = import_archive(path)
        assert not copy.open_case_image(copy.cases[0]).pixels[:12].any()
    assert copy.load_readings() == [reading]
    assert blinding.get_permissions(copy, reading).reference
    assert copy.load_reference(study.cases[1]).malignant

    start_next_round(study)
    for path in (create_handout(study), tmp_path / "answers", first):
        copy = import_archive(path)
        assert copy.settings.round == 2
    assert not blinding.get_permissions(copy, commit_reading(copy, copy.cases[0], ANN)).reference


def test_answers_archive_closes_readers_research_study(tmp_path):
    study = make_study(tmp_path, "research")
    handout = create_handout(study)
    set_closed(study, True)
    write_answers(study, tmp_path / "answers")
    with pytest.raises(InputError, match="Open that study first"):
        import_archive(tmp_path / "answers")
    import_archive(handout)
    copy = import_archive(tmp_path / "answers")
    assert copy.settings.closed
    assert all(label.startswith("A00") for label in blinding.get_case_labels(copy).values())


def test_reimporting_handout_restores_deleted_image(tmp_path):
    path = create_handout(make_study(tmp_path))
    shutil.rmtree(import_archive(path).directory / "images")
    copy = import_archive(path)
    assert copy.open_case_image(copy.cases[0]).shape == (48, 64)


def test_failed_handout_keeps_previous_file(tmp_path, monkeypatch):
    study = make_study(tmp_path)
    before = (path := create_handout(study)).read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(archives, "MAX_UNPACKED_BYTES", 5000)
        with pytest.raises(InputError, match="500 MB"):
            create_handout(study)
    (tmp_path / "images/benign/Kowalska_2.png").unlink()
    with pytest.raises(InputError, match="Kowalska_2"):
        create_handout(study)
    assert path.read_bytes() == before
    assert not list(tmp_path.glob(".*"))
