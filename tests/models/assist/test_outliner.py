import itertools

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import lobula
from lobula.agreement.overlap import dice
from lobula.datasets.examples import generate_synthetic_lesion
from lobula.io.image import Image
from lobula.models.assist.contour import enforce_click_constraints, extract_contour, splice_ring
from lobula.models.assist.outliner import ASSIST_FILE, NoMassFoundError, load_bundled_outliner
from lobula.training.assist.evaluation import embed_in_screen
from tests.models.assist.sweeps import generate_frames, save_nested_masses
from tests.models.synthetic_shapes import make_ellipse, place_ring

EXAMPLE = generate_synthetic_lesion("lobulated", seed=1)
IMAGE, REFERENCE = Image.from_array(EXAMPLE.pixels), EXAMPLE.outline
BOX = np.add(REFERENCE.bounds, (-12, 6, 9, 10))
CENTRE = REFERENCE.points.mean(axis=0)


def contains_points(outline, points):
    return shapely.contains_xy(shapely.Polygon(outline.points), np.reshape(points, (-1, 2)))


def test_approximate_box_segments_lesion_from_either_corner():
    outline = lobula.suggest_outline(IMAGE, BOX)
    assert dice(outline, REFERENCE) > 0.93
    assert lobula.suggest_outline(IMAGE, BOX[[2, 3, 0, 1]]) == outline


@pytest.mark.parametrize("offset", [(0, 0), (-40, 5), (30, -20)])
def test_click_anywhere_inside_segments_lesion(offset):
    assert dice(lobula.suggest_outline(IMAGE, point=CENTRE + offset), REFERENCE) > 0.9


def test_click_segments_lesion_on_scanner_screen():
    screen, reference = embed_in_screen(IMAGE, REFERENCE, np.random.default_rng(0))
    outline = lobula.suggest_outline(screen, point=reference.points.mean(axis=0))
    assert dice(outline, reference) > 0.9


def test_scan_with_declared_rotation_gives_rotated_outline():
    image = Image.from_array(np.rot90(EXAMPLE.pixels, -1)).with_rotation(90)
    x0, y0, x1, y1 = BOX
    y, x = lobula.suggest_outline(image, (440 - y0, x0, 440 - y1, x1)).points.T
    upright = lobula.Outline(np.column_stack([x, 440 - y]))
    assert dice(upright, lobula.suggest_outline(IMAGE, BOX)) > 0.998


def test_click_segments_lesion_with_non_square_pixels():
    image = Image.from_array(EXAMPLE.pixels[::2], "ultrasound", (0.07, 0.14))
    outline = lobula.suggest_outline(image, point=CENTRE / (1, 2))
    assert dice(outline, lobula.Outline(REFERENCE.points / (1, 2))) > 0.9


@pytest.mark.parametrize("mm_per_pixel", [0.07, None])
@pytest.mark.parametrize("radius", [70, 260])
def test_click_segments_mass_on_whole_mammogram(radius, mm_per_pixel):
    rng = np.random.default_rng(0)
    y, x = np.ogrid[:750, :600]
    mass = np.clip((radius / 4 - np.hypot(x - 200, y - 400)) / 4 + 0.5, 0, 1)
    tissue = 110 + 130 * ndimage.gaussian_filter(rng.standard_normal((750, 600)), 4)
    pixels = (tissue + 60 * mass + rng.normal(0, 3, mass.shape)) * (np.hypot(x, y - 375) < 450)
    pixels = pixels.astype(np.uint8).repeat(4, 0).repeat(4, 1)
    image = Image.from_array(pixels, "mammography", mm_per_pixel)
    outline = lobula.suggest_outline(image, point=(800 + radius / 3, 1600))
    expected = shapely.Point(800, 1600).buffer(radius).exterior.coords
    assert dice(outline, lobula.Outline(expected)) > 0.85


@pytest.mark.parametrize("pixels", [generate_frames()[0], np.zeros((240, 300), np.uint8)])
def test_click_without_mass_raises_no_mass_found(pixels):
    with pytest.raises(NoMassFoundError, match="No mass was found"):
        lobula.suggest_outline(Image.from_array(pixels, "ultrasound"), point=(150, 100))


def test_point_inside_confirms_a_mass_that_the_model_doubts(monkeypatch):
    monkeypatch.setattr("lobula.models.assist.outliner._MIN_PRESENCE_LOGIT", np.inf)
    with pytest.raises(NoMassFoundError):
        lobula.suggest_outline(IMAGE, point=CENTRE)
    assert dice(lobula.suggest_outline(IMAGE, inside=[CENTRE], point=CENTRE), REFERENCE) > 0.9


def test_candidates_for_nested_masses_differ_and_contain_click(tmp_path):
    image = lobula.open_image(save_nested_masses(tmp_path / "nested.dcm"))
    candidates = list(load_bundled_outliner().iter_candidates(image, (144, 100)))
    assert 2 <= len(candidates) <= 3
    assert candidates[0] == lobula.suggest_outline(image, point=(144, 100))
    assert all(contains_points(candidate, (144, 100)) for candidate in candidates)
    assert all(dice(*pair) < 0.9 for pair in itertools.combinations(candidates, 2))


def test_outline_stays_near_box_that_covers_part_of_lesion():
    x, y = CENTRE
    x0, y0, x1, y1 = lobula.suggest_outline(IMAGE, (x - 40, y - 45, x + 40, y + 45)).bounds
    assert max(x - x0, x1 - x) <= 1.3 * 40 + 0.5
    assert max(y - y0, y1 - y) <= 1.3 * 45 + 0.5


def test_local_correction_repairs_drawn_outline_and_keeps_distant_vertices():
    drawn = lobula.Outline(np.minimum(REFERENCE.points, (CENTRE[0] + 45, np.inf)))
    click = CENTRE + np.array([58, 0])
    corrected = load_bundled_outliner().correct(IMAGE, drawn, inside=[click], near=click)
    assert dice(corrected, REFERENCE) > max(0.97, dice(drawn, REFERENCE))
    distant_vertices = {(x, y) for x, y in drawn.points.tolist() if x < CENTRE[0]}
    assert distant_vertices <= set(map(tuple, corrected.points.tolist()))


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("start_index", [0, 50, 100])
def test_splice_takes_only_the_difference_at_the_click(direction, start_index):
    angles = np.linspace(-np.pi, np.pi, 200, endpoint=False)
    circle = 100 * np.column_stack([np.cos(angles), np.sin(angles)])
    right_bump, top_bump = (0.3 * np.exp(-(((angles - a) / 0.2) ** 2))[:, None] for a in (0, -2))
    ring = np.roll(circle, start_index, axis=0)[::direction]
    spliced = splice_ring(ring, circle * (1 + right_bump + top_bump), np.array([115.0, 0]))
    expected = shapely.LinearRing(circle * (1 + right_bump))
    assert shapely.LinearRing(spliced).hausdorff_distance(expected) < 1


@settings(max_examples=12)
@given(x=st.floats(0, 560), y=st.floats(0, 440))
def test_any_point_gives_outline_around_it_or_no_mass_found(x, y):
    try:
        outline = lobula.suggest_outline(IMAGE, point=(x, y))
    except NoMassFoundError:
        return
    lobula.measure(outline)
    assert shapely.Polygon(outline.points).distance(shapely.Point(x, y)) < 1e-6


def test_model_file_is_under_4_mb():
    assert ASSIST_FILE.stat().st_size < 4_000_000


@pytest.mark.parametrize("modality", ["mammography", None])
def test_bright_mass_on_large_16_bit_image_is_segmented(modality):
    pixels = (255 - EXAMPLE.pixels.astype(np.uint16)).repeat(4, 0).repeat(4, 1) * 16
    outline = lobula.suggest_outline(Image.from_array(pixels, modality), 4 * BOX)
    assert dice(outline, REFERENCE.with_points(4 * REFERENCE.points)) > 0.9


def test_truncated_lesion_is_outlined_to_image_edge():
    cut = round(REFERENCE.points[:, 0].mean())
    outline = lobula.suggest_outline(Image.from_array(EXAMPLE.pixels[:, :cut]), BOX)
    visible = shapely.Polygon(REFERENCE.points) & shapely.box(0, 0, cut, 1000)
    assert cut - 3 < outline.bounds[2] <= cut
    assert dice(outline, lobula.Outline(visible.exterior.coords)) > 0.88


def test_click_moves_nearby_border_only():
    first = lobula.suggest_outline(IMAGE, BOX)
    tip = first.points[first.points[:, 0].argmax()]
    wider = lobula.suggest_outline(IMAGE, BOX, inside=[tip + np.array([8, 0])])
    narrower = lobula.suggest_outline(IMAGE, BOX, outside=[tip - (8, 0)])
    assert wider.bounds[2] > tip[0] + 8
    assert contains_points(first, tip - (8, 0)) > contains_points(narrower, tip - (8, 0))
    assert [wider.bounds[0], narrower.bounds[0]] == pytest.approx([first.bounds[0]] * 2, abs=3)


@settings(max_examples=15)
@given(
    st.lists(st.tuples(st.integers(6, 22), st.integers(4, 16)), min_size=1, max_size=5, unique=True)
)
def test_all_click_constraints_are_satisfied(cells):
    clicks = 20.0 * np.array(cells)
    outline = lobula.suggest_outline(IMAGE, BOX, inside=clicks[::2], outside=clicks[1::2])
    assert contains_points(outline, clicks[::2]).all()
    assert not contains_points(outline, clicks[1::2]).any()
    lobula.measure(outline)


@settings(max_examples=15)
@given(
    x=st.floats(-60, 560), y=st.floats(-60, 440), width=st.floats(0, 700), height=st.floats(0, 90)
)
def test_any_box_gives_valid_outline_or_input_error(x, y, width, height):
    try:
        outline = lobula.suggest_outline(IMAGE, (x, y, x + width, y + height))
    except lobula.InputError as error:
        assert "box" in str(error)
    else:
        lobula.measure(outline)
        assert ((outline.points >= 0) & (outline.points <= (560, 440))).all()


@pytest.mark.parametrize(
    ("box", "clicks", "message"),
    [
        ((100, 100, 104, 103), {}, "too small"),
        ((600, 10, 700, 90), {}, "outside the image"),
        ((1, 2, 3), {}, "four finite numbers"),
        ((0, 0, np.nan, 90), {}, "four finite numbers"),
        ("box", {}, "four finite numbers"),
        (None, {}, "either box or point"),
        (BOX, {"point": CENTRE}, "either box or point"),
        (None, {"point": (1, np.nan)}, "two finite numbers"),
        (None, {"point": (561, 10)}, "on the 560 × 440 px image"),
        (BOX, {"inside": [(1, 2, 3)]}, "pairs"),
        (BOX, {"inside": [(-5, 200)]}, "on the image"),
        (BOX, {"inside": [(280, 190)], "outside": [(280, 190)]}, "No single outline"),
    ],
)
def test_invalid_request_raises_input_error(box, clicks, message):
    with pytest.raises(lobula.InputError, match=message):
        lobula.suggest_outline(IMAGE, box, **clicks)


def test_blank_box_raises_input_error():
    with pytest.raises(lobula.InputError, match="nothing in this box"):
        lobula.suggest_outline(Image.from_array(np.zeros((99, 99), np.uint8)), (20, 20, 70, 70))


def test_contour_lies_on_zero_level():
    cells = np.arange(40, dtype=np.float32) + 0.5
    logits = 12.3 - np.hypot(cells - 18, cells[:, None] - 21)
    ring = extract_contour(logits, (100, 50, 300, 250))
    assert np.hypot(*(ring - (190, 155)).T) == pytest.approx(5 * 12.3, abs=0.4)
    assert extract_contour(logits - 20, (0, 0, 1, 1)) is None


def test_satisfied_clicks_leave_ring_unchanged():
    ring = place_ring(make_ellipse(2)).points
    assert np.array_equal(
        enforce_click_constraints(ring, np.array([[140.0, 140]]), np.array([[0.0, 0]])), ring
    )
