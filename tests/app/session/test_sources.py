import PIL.Image
import pytest

from lobula.datasets.studies import load_study_dataset
from lobula.lesions.dimensions import measure_lesion
from tests.app.window_driver import make_circle, write_synthetic_image


def test_one_scale_serves_the_directory_but_not_other_sizes_or_own_scales(driver, tmp_path):
    for seed in range(1, 6):
        write_synthetic_image(tmp_path / f"{seed}.png", seed=seed)
    PIL.Image.open(tmp_path / "5.png").crop((0, 0, 500, 400)).save(tmp_path / "5.png")

    def calibrate(length_mm, for_directory):
        driver.press_keys("M")
        driver.drag_mouse([(60, 400), (200, 400), (460, 400)])
        driver.set_scale(length_mm, for_directory)
        driver.press_keys("O")

    def get_scales():
        scales = []
        for entry in driver.session.worklist.entries:
            driver.click_entry(entry)
            spacing = driver.document.image.mm_per_pixel
            scales.append(spacing and round(spacing[0], 2))
        return scales

    driver.open_path(tmp_path).drag_mouse(make_circle(280, 200, 60))
    driver.press_key_and_wait("PgDown")
    calibrate(20, for_directory=False)
    driver.press_key_and_wait("PgDown")
    calibrate(40, for_directory=True)
    assert not driver.document.calipers
    assert get_scales() == [0.1, 0.05, 0.1, 0.1, None]
    driver.click_entry(driver.session.worklist.entries[3])
    driver.drag_mouse(make_circle(280, 200, 60))
    assert driver.load_saved_reading().mm_per_pixel == pytest.approx((0.1, 0.1), rel=0.01)
    driver.press_keys("Shift+K")
    assert get_scales() == [None, 0.05, None, None, None]


def test_dataset_directory_opens_with_its_scales_patients_and_views(driver, tmp_path):
    for seed, name in enumerate("abc"):
        write_synthetic_image(tmp_path / f"{name}.png", seed=seed)
    # It was read once before the manifest existed.
    driver.open_path(tmp_path / "a.png").drag_mouse(make_circle(280, 200, 60))
    (tmp_path / "manifest.csv").write_text(
        "image,outline,modality,mm_per_pixel,patient,view,age\n"
        "a.png,,ultrasound,0.1,7,radial,61\n"
        "b.png,,ultrasound,0.2,8,radial,\n"
        "c.png,,ultrasound,0.05,7,antiradial,61\n"
    )
    driver.open_path(tmp_path)
    assert [entry.name for entry in driver.session.hanging.entries] == ["a.png", "c.png"]
    assert not driver.document.needs_modality
    driver.target_viewport = 1
    driver.drag_mouse(make_circle(280, 200, 80))
    driver.press_keys("L")
    dimensions = measure_lesion(driver.session.lesions.selected)
    assert (dimensions.length_mm, dimensions.width_mm) == pytest.approx((12, 8), abs=0.4)
    driver.load_saved_reading()
    images = [
        row.open_image() for row in load_study_dataset(driver.document.opened_case.study).rows
    ]
    assert [(image.mm_per_pixel[0], image.age) for image in images] == [(0.1, 61), (0.05, 61)]


def test_recent_menu_reopens_a_directory_unless_names_are_hidden(ultrasound_driver, tmp_path):
    driver, first_paths = ultrasound_driver, ultrasound_driver.session.navigator.source.paths
    write_synthetic_image(tmp_path / "x.png")
    menu = driver.open_path(tmp_path).window.case_list.recent_button.menu()
    menu.aboutToShow.emit()
    menu.actions()[1].trigger()
    driver.wait_until_idle()
    assert driver.session.navigator.source.paths == first_paths
    driver.press_keys("N")
    menu.aboutToShow.emit()
    assert [action.isEnabled() for action in menu.actions()] == [False]
