"""The agreement window, with a summary and then a tab for each topic."""

from collections.abc import Collection
from functools import partial

from PySide6.QtCore import QCoreApplication, QMetaMethod, QSize, Qt, Signal
from PySide6.QtGui import QCloseEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QHBoxLayout,
    QMainWindow,
    QMenu,
    QProgressBar,
    QStackedWidget,
    QTabWidget,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from lobula.agreement.consensus import CONSENSUS_TITLES, ConsensusMethod
from lobula.agreement.references import adopt_consensus
from lobula.agreement.tables.table import TOPICS
from lobula.annotations.readings import Reader
from lobula.errors import USER_ERRORS
from lobula.lexicon import RESEARCH_NOTICE
from lobula.study.blinding import is_organiser
from lobula.study.readers import current_reader
from lobula.study.study import Study
from lobula.utils.formatting import format_count
from lobula_app.dialogs.agreement import saving
from lobula_app.dialogs.agreement.exclusions_dialog import ExclusionsDialog
from lobula_app.dialogs.agreement.lesion_page import LesionPage
from lobula_app.dialogs.agreement.loader import AgreementLoader, Stage
from lobula_app.dialogs.agreement.methods_page import MethodsPage
from lobula_app.dialogs.agreement.planning_page import PlanningPage
from lobula_app.dialogs.agreement.summary_page import SummaryPage
from lobula_app.dialogs.agreement.table_view import create_tool_button
from lobula_app.dialogs.agreement.topic_page import TopicPage
from lobula_app.dialogs.common import ask_confirmation
from lobula_app.session.privacy import Privacy
from lobula_app.widgets.messages import create_label, set_text_or_hide, show_error
from lobula_app.widgets.tasks import ProgressTask, run_with_progress

_Page = SummaryPage | LesionPage | TopicPage | PlanningPage | MethodsPage

_DEFAULT_SIZE = QSize(1366, 860)
_TITLE_BAR_HEIGHT_PX = 32


class AgreementWindow(QMainWindow):
    """Shows nothing of the study to a `reader` who is still blinded.

    `case_ids` restricts it to those cases.
    """

    case_selected = Signal(str)  # the id of a case to open for reading

    def __init__(
        self,
        parent: QWidget | None,
        study: Study,
        reader: Reader | None = None,
        case_ids: Collection[str] | None = None,
        are_names_hidden: bool = False,
    ) -> None:
        super().__init__(parent)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        # Qt takes "[*]" in a title for a placeholder unless it is doubled.
        title = (study.settings.title or "Study").replace("[*]", "[*][*]")
        self.setWindowTitle(f"{title}: agreement")
        self.loader = AgreementLoader(self, study, reader or current_reader(), case_ids)
        self.topics = {topic: TopicPage(self.loader, topic) for topic in TOPICS}
        self.lesion_page, self.methods_page = LesionPage(self.loader), MethodsPage(self.loader)
        self.summary_page, self.planning_page = SummaryPage(self.loader), PlanningPage(self.loader)
        self._pages: dict[str, _Page] = {
            "Summary": self.summary_page,
            "One lesion": self.lesion_page,
            **self.topics,
            "Planning": self.planning_page,
            "Methods": self.methods_page,
        }
        self._case_ids = case_ids
        self.subgroup_selector = QComboBox()
        self.organise_button = create_tool_button("Organise", "Exclusions and references")
        self.tabs, self._stack, self.message = QTabWidget(), QStackedWidget(), create_label()
        self.warning = create_label(role="warning")
        self._progress_label, self._progress_bar = (
            create_label(role="accent", wrap=False),
            QProgressBar(),
        )
        self.reload_button = create_tool_button(
            "Refresh", "Take up readings that have come in since (F5)"
        )
        self.export_button = create_tool_button(
            "Export", "Save the report, or all tables and plots"
        )
        self.include_unblinded = QCheckBox("Include readings made after the answers were shown")
        self.hide_names = QCheckBox("Hide names (N)")
        self.hide_names.setChecked(are_names_hidden)
        self.loader.are_names_hidden = are_names_hidden
        self._build_layout()
        self._connect_signals()
        self.resize(
            _DEFAULT_SIZE.boundedTo(self.screen().availableSize() - QSize(0, _TITLE_BAR_HEIGHT_PX))
        )
        self.loader.load_study()

    def show_case(self, case_id: str, lesion_number: int = 1) -> None:
        self.lesion_page.show_case(case_id, lesion_number)
        self.tabs.setCurrentWidget(self.lesion_page)
        self.lesion_page.cases.setFocus()

    def set_names_hidden(self, are_hidden: bool) -> None:
        """Number the readers. The pages are hidden until they have been computed again."""
        if are_hidden != self.loader.are_names_hidden:
            self.loader.are_names_hidden = are_hidden
            self.hide_names.setChecked(are_hidden)
            self._stack.setCurrentWidget(self.message)
            self.export_button.setEnabled(False)
            for page in self._pages.values():
                page.clear()
            self.loader.load_study()

    def follow_privacy(self, privacy: Privacy) -> None:
        self._privacy = privacy
        privacy.changed.connect(self._on_privacy_changed)
        self.hide_names.clicked.connect(privacy.set_names_hidden)

    def _on_privacy_changed(self) -> None:
        self.set_names_hidden(self._privacy.are_names_hidden)

    def closeEvent(self, event: QCloseEvent) -> None:
        self.hide()
        for task in self.findChildren(ProgressTask):
            task.stop()
        self.loader.close()
        for page in self._pages.values():
            page.stop()
        super().closeEvent(event)

    def _build_layout(self) -> None:
        for title, page in self._pages.items():
            self.tabs.addTab(page, title)
        self.tabs.setDocumentMode(True)
        self.message.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.message.setMargin(80)
        self._stack.addWidget(self.message)
        self._stack.addWidget(self.tabs)
        self.export_button.setMenu(menu := QMenu(self.export_button))
        self.export_button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.export_button.setEnabled(False)
        for text, images in (("Report as PDF…", True), ("Report as PDF, without scans…", False)):
            menu.addAction(text, partial(saving.save_report, self, self.loader, images))
        menu.addAction("Everything: tables, figures, methods and report…", self._export_all_results)
        for method, title in CONSENSUS_TITLES.items():
            export = partial(saving.export_consensus_masks, self, self.loader, method)
            menu.addAction(f"{title} consensus as masks…", export)
        self.organise_button.setMenu(menu := QMenu(self.organise_button))
        self.organise_button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        if not is_organiser(self.loader.study, self.loader.reader):
            self.organise_button.hide()
        menu.addAction("Exclude readers or cases, and record experience…", self._edit_exclusions)
        for method, title in CONSENSUS_TITLES.items():
            text = f"{title} outline as the reference for all cases…"
            menu.addAction(text, partial(self._confirm_consensus, method))
        self.subgroup_selector.setAccessibleName("Subgroup")
        self.subgroup_selector.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        top = QHBoxLayout()
        top.setContentsMargins(9, 4, 9, 0)
        top.setSpacing(10)
        top.addWidget(self.subgroup_selector)
        top.addStretch()
        for widget in (
            self.warning,
            self.include_unblinded,
            self.hide_names,
            self.reload_button,
            self.organise_button,
            self.export_button,
        ):
            top.addWidget(widget)
        self.include_unblinded.hide()
        self.warning.setWordWrap(False)
        self.setCentralWidget(centre := QWidget())
        layout = QVBoxLayout(centre)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(2)
        layout.addLayout(top)
        layout.addWidget(self._stack, stretch=1)
        self._progress_bar.setFixedSize(140, 10)
        self._progress_bar.setTextVisible(False)
        for status in (
            self._progress_label,
            self._progress_bar,
            create_label(RESEARCH_NOTICE, "small", wrap=False),
        ):
            self.statusBar().addPermanentWidget(status)

    def _connect_signals(self) -> None:
        self.loader.progress_changed.connect(self._show_progress)
        self.loader.changed.connect(self._on_loader_changed)
        self.tabs.currentChanged.connect(self._refresh_page)
        self.include_unblinded.toggled.connect(self._set_include_unblinded)
        self.hide_names.toggled.connect(self.set_names_hidden)
        self.reload_button.clicked.connect(self.loader.load_study)
        self.topics["Cases"].case_selected.connect(self.show_case)
        self.summary_page.lesion_selected.connect(self.show_case)
        self.subgroup_selector.activated.connect(self._select_subgroup)
        self.lesion_page.case_selected.connect(self._open_case)
        QShortcut(QKeySequence("N"), self, self.hide_names.click)
        QShortcut(QKeySequence("F5"), self, self.loader.load_study)
        QShortcut(QKeySequence.StandardKey.Close, self, self.close)
        QShortcut(QKeySequence("PgUp"), self.lesion_page, self.lesion_page.select_previous)
        QShortcut(QKeySequence("PgDown"), self.lesion_page, self.lesion_page.select_next)
        if application := QCoreApplication.instance():
            application.aboutToQuit.connect(self.close)

    def _set_include_unblinded(self, is_checked: bool) -> None:
        self.loader.include_unblinded = is_checked
        self.loader.load_study()

    def _show_progress(self, label: str, done: int, total: int) -> None:
        text = f"{label}: {done:,} of {total:,}" if total else f"{label}…"
        self._progress_label.setText(text)
        self.message.setText(text)
        self._progress_bar.setRange(0, total or 1)
        self._progress_bar.setValue(done)
        self._progress_bar.show()

    def _on_loader_changed(self) -> None:
        agreement = self.loader.agreement
        self._stack.setCurrentWidget(self.tabs if agreement else self.message)
        self.message.setText(self.loader.error_message)
        self.export_button.setEnabled(agreement is not None)
        if agreement is None or self.loader.stage == Stage.MODEL:
            self._progress_label.clear()
            self._progress_bar.hide()
        self._show_subgroups()
        for topic, is_relevant in (
            ("Repeats", agreement and len(agreement.panel.rounds) > 1),
            ("Aided reading", agreement and agreement.panel.aided_count),
        ):
            self.tabs.setTabVisible(self.tabs.indexOf(self.topics[topic]), bool(is_relevant))
        self.include_unblinded.setVisible(bool(agreement and agreement.panel.unblinded_count))
        warnings = [agreement.panel.notice] if agreement else []
        if agreement and agreement.panel.problems:
            warnings.append("Some files have problems: see Methods.")
        set_text_or_hide(self.warning, " ".join(warnings).strip())
        self.lesion_page.open_case_button.setVisible(
            self.isSignalConnected(QMetaMethod.fromSignal(self.case_selected))
        )
        self._refresh_page()

    def _show_subgroups(self) -> None:
        subgroups = self.loader.subgroups if self.loader.agreement else []
        titles = ["All readers and cases", *(subgroup.title.capitalize() for subgroup in subgroups)]
        selector = self.subgroup_selector
        if titles != [selector.itemText(index) for index in range(selector.count())]:
            selector.clear()
            selector.addItems(titles)
        keys = [None, *(subgroup[:2] for subgroup in subgroups)]
        selector.setCurrentIndex(keys.index(self.loader.subgroup) if subgroups else 0)
        selector.setEnabled(bool(subgroups))

    def _select_subgroup(self, index: int) -> None:
        self.loader.subgroup = self.loader.subgroups[index - 1][:2] if index else None
        self.loader.load_study()

    def _edit_exclusions(self) -> None:
        try:
            dialog = ExclusionsDialog(self, self.loader.study, self._case_ids)
        except USER_ERRORS as error:
            show_error(self, str(error))
        else:
            dialog.accepted.connect(self.loader.load_study)
            dialog.open()

    def _confirm_consensus(self, method: ConsensusMethod) -> None:
        if not (agreement := self.loader.agreement):
            return
        scope = f" in the subgroup “{agreement.panel.subgroup}”" * bool(agreement.panel.subgroup)
        task = partial(adopt_consensus, self.loader.study, agreement.lesions, method)
        ask_confirmation(
            self,
            f"Every case{scope} that has no reference outline gets the readers’ consensus, for "
            "each lesion that at least half of them outlined. Existing references are kept.",
            "Make the references",
            lambda: run_with_progress(
                self, "Making the references", task, self._on_consensus_saved
            ),
        )

    def _on_consensus_saved(self, count: int) -> None:
        self.statusBar().showMessage(f"Saved {format_count(count, 'reference outline')}.")
        self.loader.load_study()

    def _refresh_page(self) -> None:
        list(self._pages.values())[self.tabs.currentIndex()].refresh()

    def _open_case(self, case_id: str) -> None:
        self.case_selected.emit(case_id)
        self.close()  # It stays above its parent, and would hide the case.

    def _export_all_results(self) -> None:
        saving.export_all_results(self, self.loader)
