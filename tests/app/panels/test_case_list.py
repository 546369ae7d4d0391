from lobula_app.session.navigation.worklist import ALL_CASES_FILTER, DEFAULT_ORDER


def get_listed_names(driver):
    return [entry.name for row in driver.window.case_list.tree.rows for entry in row.entries]


def test_done_status_persists_and_reopening_selects_first_unfinished_case(
    launch_window, synthetic_scans
):
    driver = launch_window().open_path(synthetic_scans[0])
    driver.press_key_and_wait("D")
    assert driver.window.case_list.progress.text() == "1 of 3 done"
    driver.close()
    driver = launch_window().open_path(synthetic_scans[0])
    worklist = driver.session.worklist
    assert worklist.get_status(worklist.entries[0]) == "done"
    assert driver.session.navigator.entry.name == "2.png"


def test_search_and_row_click_open_case(ultrasound_driver):
    ultrasound_driver.press_keys("Ctrl+F")
    ultrasound_driver.type_text("3.P")
    assert get_listed_names(ultrasound_driver) == ["3.png"]
    ultrasound_driver.press_key_and_wait("Return")
    assert ultrasound_driver.session.navigator.entry.name == "3.png"
    ultrasound_driver.press_keys("Ctrl+F", "Esc")
    ultrasound_driver.click_entry(ultrasound_driver.session.worklist.entries[1])
    assert ultrasound_driver.session.navigator.entry.name == "2.png"


def test_hide_names_shortcut_hides_file_and_patient_names(driver, data):
    driver.open_path(data / "formats")
    case_list = driver.window.case_list
    names = {
        word
        for entry in driver.session.worklist.all_entries
        for word in (entry.name, entry.file.patient_name)
        if len(word) > 4
    }
    driver.press_keys("N")
    row_texts = [driver.get_list_text(), *driver.canvas.corner_text.identity_lines]
    text = " ".join([*row_texts, driver.window.windowTitle(), case_list.title.text()])
    assert len(names) > 10 and not [name for name in names if name in text]


def test_case_list_filters_and_sorts_by_predictions(ultrasound_driver, synthetic_scans):
    probabilities = {}
    for name, outline in synthetic_scans[1].items():
        ultrasound_driver.drag_mouse(outline.points[::2])
        probabilities[name] = ultrasound_driver.wait_for_result().malignancy.probability
        ultrasound_driver.press_keys("Y")
        if name == "2.png":
            ultrasound_driver.press_keys("F5")  # Override the suggested shape.
        ultrasound_driver.press_key_and_wait("PgDown")
    for filter_name, order, expected in (
        ("Shape: irregular", DEFAULT_ORDER, ["1.png"]),
        ("Reader and model disagree", DEFAULT_ORDER, ["2.png"]),
        (
            ALL_CASES_FILTER,
            "Highest probability first",
            sorted(probabilities, key=probabilities.get)[::-1],
        ),
    ):
        ultrasound_driver.session.worklist.set_filter_and_order(filter_name, order)
        ultrasound_driver.wait_until_idle()
        assert get_listed_names(ultrasound_driver) == expected
