import csv
import io
from dataclasses import replace
from functools import partial
from xml.etree import ElementTree

import numpy as np
import pytest
from openpyxl import load_workbook
from PIL import Image as Picture
from pypdf import PdfReader

from lobula import InputError
from lobula.agreement.export import export_agreement
from lobula.agreement.figure_options import FigureOptions, FigureStyle
from lobula.agreement.reporting.plot_registry import get_plots
from lobula.agreement.results import compare_outlines
from lobula.study.blanking import Blanking, Margins, save_redaction
from lobula.utils.progress import Cancelled
from tests.agreement.panels import (
    SQUARE,
    STUDENTS,
    compare_panel_cases,
    create_small_study,
    make_panel_case,
)
from tests.agreement.shapes import make_box


def test_export_escapes_reader_names_and_uses_case_codes(tmp_path):
    output_directory = tmp_path / "out"
    export_agreement(compare_outlines(create_small_study(tmp_path / "study")), output_directory)
    names = {student.name for student in STUDENTS}

    with (output_directory / "readings.csv").open(encoding="utf-8-sig") as file:
        assert {row["reader"] for row in csv.DictReader(file)} == names - {"=1+1"} | {"'=1+1"}
    assert "A001" in (output_directory / "readings.csv").read_text(encoding="utf-8-sig")
    readers = load_workbook(output_directory / "agreement.xlsx")["readers"]["A"][1:]
    assert {(cell.value, cell.data_type) for cell in readers} == {(name, "s") for name in names}

    assert Picture.open(output_directory / "agreement-plots/roc_category.png").width > 900
    svg_path = output_directory / "agreement-plots/consensus_dice.svg"
    assert ElementTree.parse(svg_path).getroot().tag.endswith("svg")

    text = " ".join(
        page.extract_text() for page in PdfReader(output_directory / "report.pdf").pages
    )
    for expected in (
        *names,
        "Findings",
        "Illustration only",
        "Wilson",
        "not a medical device",
    ):
        assert expected in text
    assert "Smith" not in text


def test_export_overwrites_only_with_replace_and_removes_stale_files(tmp_path):
    export = partial(export_agreement, output_directory=tmp_path, outlines_only=True)
    export(compare_panel_cases(make_panel_case("a", A=SQUARE, B=SQUARE, A2=SQUARE)))
    (tmp_path / "mine.csv").touch()
    second_agreement = compare_panel_cases(make_panel_case("a", A=SQUARE))
    with pytest.raises(InputError, match="already"):
        export(second_agreement)
    assert (tmp_path / "outlines_within.csv").exists()
    written_paths = export(second_agreement, replace=True)
    assert set(tmp_path.iterdir()) == {*written_paths, tmp_path / "mine.csv"}
    assert (tmp_path / "pairs.csv").read_text().startswith("image,reader_a,reader_b,dice,hd95")


def test_cancelled_export_writes_no_files(tmp_path):
    def cancel(completed, total):
        if completed == 3:
            raise Cancelled

    with pytest.raises(Cancelled):
        export_agreement(
            compare_panel_cases(make_panel_case("a", A=SQUARE, B=SQUARE)),
            tmp_path / "out",
            progress=cancel,
        )
    assert not list(tmp_path.iterdir())


def test_figures_have_requested_size_editable_text_and_separate_captions(tmp_path):
    agreement = compare_outlines(create_small_study(tmp_path / "study"))
    plot = get_plots(agreement, "Cases")["disputed_outlines"]
    style = FigureStyle.for_paper(FigureOptions(width_mm=85))
    tiff, svg, pdf = plot.encode(style, ["tiff", "svg", "pdf"], 600)
    image = Picture.open(io.BytesIO(tiff))
    assert (image.mode, image.width, image.info["dpi"]) == ("RGB", 2007, (600, 600))
    assert image.getpixel((0, 0)) == (255, 255, 255)
    texts = {element.text for element in ElementTree.fromstring(svg).iterfind(".//{*}text")}
    assert {"$x^2$ Zoë", "Reference"} <= texts
    assert any(text.endswith(" mm") for text in texts)
    assert not any("one colour" in text for text in texts)
    (page,) = PdfReader(io.BytesIO(pdf)).pages
    assert (float(page.mediabox.width) * 25.4 / 72, len(page.images)) == (pytest.approx(85), 2)
    assert b"<image" not in plot.encode(replace(style, images=False), ["svg"])[0]


def test_figure_applies_the_handouts_redaction(tmp_path):
    study = create_small_study(tmp_path / "study")

    def read_crops():
        plot = get_plots(compare_outlines(study), "Cases")["disputed_outlines"]
        (page,) = PdfReader(io.BytesIO(plot.encode(FigureStyle(), ["pdf"])[0])).pages
        return [np.asarray(crop.image.convert("RGB")) for crop in page.images]

    originals = read_crops()
    save_redaction(study, Blanking(Margins(top=1.0)))
    assert any(crop.any() for crop in originals)
    assert [crop.any() for crop in read_crops()] == [False] * len(originals)


def test_single_reader_study_has_repeatability_and_plots():
    cases = [
        make_panel_case(str(n), A=make_box(0, 0, 20 * n, 10), A2=make_box(0, 0, 20 * n + n % 3, 10))
        for n in range(1, 7)
    ]
    agreement = compare_panel_cases(*cases)
    differences = np.array([-10 * (n % 3) for n in range(1, 7)])
    limit = agreement["repeatability"]["area"]["limit"]
    assert limit.value == pytest.approx(1.96 * np.sqrt(np.mean(differences**2)))
    percentages = 100 * differences / (200 * np.arange(1, 7) - differences / 2)
    upper = agreement["limits"]["area_within_percent"]["upper"]
    assert upper.value == pytest.approx(percentages.mean() + 1.96 * percentages.std(ddof=1))
    assert {"dice_within", "bland_altman_area_within_percent"} <= get_plots(agreement).keys()
    assert "between readers" not in agreement.methods.replace("Agreement between readers", "")
    assert "STAPLE" not in agreement.methods
