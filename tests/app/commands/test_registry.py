from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from PySide6.QtWidgets import QApplication, QFileDialog, QToolButton

from lobula.datasets.examples import generate_synthetic_lesion
from lobula.study.exchange.receiving import import_archive
from lobula.study.handing_out import write_handout
from lobula_app.commands.registry import COMMANDS
from tests.app.window_driver import make_circle
from tests.io.factories import make_dicom, save_dicom
from tests.study.factories import ANN, TEACHER, make_study


def test_shortcuts_are_unique_and_listed_in_help(driver):
    actions = driver.window.menus.actions.values()
    shortcut_counts = Counter(keys.toString() for action in actions for keys in action.shortcuts())
    assert [keys for keys, count in shortcut_counts.items() if count > 1 or not keys] == []
    driver.press_keys("F1")
    help_text = QApplication.activeModalWidget().text.toPlainText()
    assert all(action.text().strip("…") in help_text for action in actions if action.shortcuts())


# These leave the open case or lock it, so they run after the others, in this order.
FINAL_COMMANDS = ["delete", "done", "finish", "hand in", "next", "examples"]


@pytest.fixture
def executed_commands(monkeypatch):
    """Cancel every file prompt, and return the set of the commands whose handlers have returned."""
    for method_name in ("getOpenFileName", "getOpenFileNames", "getSaveFileName"):
        monkeypatch.setattr(QFileDialog, method_name, lambda *_: ("", ""))
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: "")
    monkeypatch.setattr(QToolButton, "showMenu", lambda _: None)  # It blocks until a choice.
    names = set()

    def run_and_record(command, context):
        command.run(context)
        names.add(command.name)

    for name, command in COMMANDS.items():
        monkeypatch.setitem(COMMANDS, name, replace(command, run=partial(run_and_record, command)))
    return names


def run_commands(driver, names):
    for name in names:
        driver.session.request_command(name)
        driver.wait_until_idle()
        for widget in QApplication.topLevelWidgets():
            if widget is not driver.window:
                widget.close()
        driver.activate_window()


def run_remaining_commands(driver, executed_commands):
    names = [name for name in COMMANDS if name not in (*FINAL_COMMANDS, "quit")] + FINAL_COMMANDS
    run_commands(driver, [name for name in names if name not in executed_commands])
    assert driver.load_saved_reading() == driver.document.reading


def open_study_as(driver, study, reader):
    driver.open_path(study.directory)
    if dialog := QApplication.activeModalWidget():
        dialog.reader_selected.emit(reader)
        dialog.close()
    else:
        driver.session.navigator.change_reader(reader)
    run_commands(driver, ["cancel"])


def test_commands_without_an_open_case_raise_nothing(driver, executed_commands):
    run_commands(driver, [name for name in COMMANDS if name not in ("quit", "synthetic study")])
    assert {"open", "about", "examples"} <= executed_commands
    assert "finish" not in executed_commands


def test_every_command_runs(outlined_driver, executed_commands, tmp_path):
    driver = outlined_driver
    driver.wait_for_result()
    driver.press_key_and_wait("Alt+2")
    driver.press_key_and_wait("PgDown")
    driver.drag_mouse(make_circle(280, 200, 70))
    run_commands(driver, ["prior", "prior", "link", "other view", "separate", "depth"])
    run_commands(driver, ["label caliper"])
    driver.set_scale(10)
    run_commands(driver, ["clear scale", "outline"])
    driver.wait_for_result()
    run_commands(driver, ["accept"])
    run_remaining_commands(driver, executed_commands)

    run_commands(driver, ["show prior"])  # The last command opened the examples.
    example = generate_synthetic_lesion("oval", seed=1)
    cine = make_dicom(np.stack([example.pixels] * 3), Modality="US", BodyPartExamined="BREAST")
    driver.open_path(save_dicom(tmp_path / "cine.dcm", cine))
    driver.press_keys("A")
    driver.click_point(example.outline.points.mean(axis=0))
    driver.wait_until(lambda: driver.document.lesion)
    run_commands(driver, ["next candidate", "propagate"])
    run_remaining_commands(driver, executed_commands)

    study = make_study(tmp_path, "practice")
    open_study_as(driver, study, TEACHER)
    run_commands(driver, ["manage"])
    write_handout(study, tmp_path / "handout")
    handout = import_archive(tmp_path / "handout")
    open_study_as(driver, handout, ANN)
    run_commands(driver, ["cannot assess", "no lesion", "finish"])
    run_remaining_commands(driver, executed_commands)
    assert "committed" in handout.get_statuses(ANN).values()

    driver.session.request_command("quit")
    assert not driver.window.isVisible()
    assert executed_commands == set(COMMANDS)
