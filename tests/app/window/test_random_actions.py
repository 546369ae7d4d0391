import shutil

import PIL.Image

from lobula.study.study import Study
from tests.app.window_fuzzer import WindowFuzzer


def test_random_actions_keep_display_document_and_disk_consistent(
    driver, synthetic_scans, tmp_path
):
    directory = shutil.copytree(synthetic_scans[0], tmp_path / "scans")
    first_frame, *other_frames = (PIL.Image.open(directory / name) for name in synthetic_scans[1])
    first_frame.save(directory / "loop.tif", save_all=True, append_images=other_frames)
    fuzzer = WindowFuzzer(driver.open_path(directory, modality="ultrasound"), seed=1)
    for _ in range(10):
        for _ in range(25):
            fuzzer.perform_random_action()
        fuzzer.assert_disk_matches_document()
    assert Study(driver.document.opened_case.study.directory).find_conflicts() == []
