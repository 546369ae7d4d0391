import pytest
from pydicom import uid

from lobula import open_image
from tests.io.factories import make_dicom, make_dicom_item, save_dicom


@pytest.fixture
def open_header(tmp_path):
    def open_with_attributes(**header):
        dataset = make_dicom(SpecificCharacterSet="ISO_IR 192", **header)
        return open_image(save_dicom(tmp_path / "scan.dcm", dataset))

    return open_with_attributes


def build_region(value, scheme, meaning):
    return [make_dicom_item(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning)]


DESCRIPTIONS = {
    True: [
        *("US BREAST LT", "US_R_BREAST", "Breast and axilla", "Mammasonographie", "Sono Mamma re."),
        *("Échographie mammaire", "Ecografía mamaria", "Ecografia da mama", "USG piersi"),
        *("УЗИ молочных желез", "乳腺超声", "유방 초음파", "Breast lump in pregnancy"),
    ],
    False: [
        *("Sono Schilddrüse", "US OVARY", "OB 20 WEEKS", "Échographie thyroïde", "USG tarczycy"),
        *("Ecografía de hígado", "УЗИ щитовидной железы", "甲状腺超声", "갑상선 초음파"),
        *("internal mammary artery", "Arteria mammaria interna", "Artère mammaire interne"),
    ],
    None: [
        *("Small parts", "Superficial", "Probe L12-5", "Object", "Axilla", "Breast and thyroid"),
        *("Breastbone", "Brustkorb", "Klatka piersiowa", "Non-breast soft tissue", "乳突"),
    ],
}


@pytest.mark.parametrize(
    ("description", "expected"),
    [(text, is_breast) for is_breast, texts in DESCRIPTIONS.items() for text in texts],
)
def test_description_names_the_organ(open_header, description, expected):
    assert open_header(StudyDescription=description).is_breast is expected


@pytest.mark.parametrize(
    ("value", "scheme", "meaning", "expected"),
    [
        ("76752008", "SCT", "Молочная железа", True),
        ("T-04000", "SRT", "Sein", True),
        ("T-04030", "SNM3", "?", True),
        ("69536005", "SCT", "Breast", False),  # the code for the head
        ("69327007", "SCT", "Internal mammary artery", False),
        ("T-46200", "SNM3", "Mammary", False),
        ("76752008", "99LOCAL", "Breast", None),
        ("91470000", "SCT", "Axilla", None),
    ],
)
def test_code_value_and_scheme_decide(open_header, value, scheme, meaning, expected):
    image = open_header(AnatomicRegionSequence=build_region(value, scheme, meaning))
    assert image.is_breast is expected


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ({"BodyPartExamined": "SUPERFICIAL"}, None),
        ({"BodyPartExamined": "CHEST"}, None),
        ({"BodyPartExamined": "THIGH"}, False),
        ({"BodyPartExamined": "SUPERFICIAL", "SeriesDescription": "Breast"}, True),
        ({"BodyPartExamined": "THYROID", "StudyDescription": "Breast"}, False),
        ({"BodyPartExamined": "BREAST", "StudyDescription": "Sono Schilddrüse"}, None),
    ],
)
def test_body_part_and_descriptions_combine(open_header, header, expected):
    assert open_header(**header).is_breast is expected


@pytest.mark.parametrize("body_part", ["", "BREAST"])
def test_declaration_does_not_turn_mr_into_ultrasound(open_header, body_part):
    image = open_header(SOPClassUID=uid.MRImageStorage, Modality="MR", BodyPartExamined=body_part)
    assert image.with_modality("ultrasound").modality == "other"


@pytest.mark.parametrize(
    ("name", "expected"),
    [("coded-breast", True), ("unknown-term", None), ("unnamed-thyroid", False)],
)
def test_failing_inputs(data, name, expected):
    assert open_image(data / "failing-inputs" / f"organ-{name}.dcm").is_breast is expected
