"""The lesson's window: outline, compare with simulated readers, outline again, and review."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QFileDialog,
    QFrame,
    QHBoxLayout,
    QProgressBar,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from lobula.agreement.lesson.cases import LessonCase, generate_synthetic_cases, load_dataset_cases
from lobula.agreement.lesson.review import (
    Review,
    describe_among_readers,
    review_case,
    summarize_reviews,
)
from lobula.geometry.outline import Outline
from lobula.lexicon import RESEARCH_NOTICE
from lobula.utils.progress import Progress
from lobula_app.dialogs.common import (
    BaseDialog,
    ask_confirmation,
    create_push_button,
    create_row_layout,
    get_documents_directory,
)
from lobula_app.tools.outline_pad import OutlinePad
from lobula_app.widgets import theme
from lobula_app.widgets.label_table import create_table
from lobula_app.widgets.messages import create_label
from lobula_app.widgets.tasks import run_with_progress

_PANEL_WIDTH_PX = 410
_LOCK_REASON = "These outlines are finished. Scroll to zoom."
_INTRODUCTION = (
    "Two readers never draw the same outline, and one reader rarely does twice. In about fifteen "
    "minutes you will see where outlines differ, and what that does to a diagnosis.",
    "1. Outline four masses, and see yourself among five simulated readers.",
    "2. Outline them again, and see which features and diagnoses moved, and why.",
    "The masses are synthetic unless you choose a download of the public BrEaST data set. The "
    "other readers are always simulated: they differ where the image hides the border.",
)
_PATHOLOGY_SENTENCES = {
    True: ["The data set records this mass as malignant."],
    False: ["The data set records this mass as benign."],
    None: [],
}


class LessonDialog(BaseDialog):
    def __init__(self, parent: QWidget | None) -> None:
        super().__init__(parent, "Lesson: why readers differ")
        self.resize(1180, 690)
        self.cases: list[LessonCase] = []
        self.first_outlines: dict[int, Outline] = {}
        self.second_outlines: dict[int, Outline] = {}
        self.reviews: dict[int, Review] = {}
        self._steps: list[Callable[[], None]] = [self._show_introduction]
        self._step_index = 0
        self._drawing_target: tuple[dict[int, Outline], int] | None = None

        self.pad = OutlinePad()
        self.pad.outline_changed.connect(self._store_outline)
        self._simulated_curve = self.pad.canvas.add_curve(theme.SKY_BLUE)
        self._first_curve = self.pad.canvas.add_curve(theme.WHITE, 2, z_level=5)
        self.title_label, self._legend_label = (
            create_label(role="title"),
            create_label(role="muted"),
        )
        self.text_area = QScrollArea(widgetResizable=True)
        self.text_area.setFrameShape(QFrame.Shape.NoFrame)
        self.text_area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._notice_label = create_label(role="small")
        self._progress_bar = QProgressBar(textVisible=False)
        self._progress_bar.setFixedHeight(6)
        self.dataset_button = create_push_button("Use BrEaST…", self._prompt_for_dataset)
        self.back_button = create_push_button("Back", partial(self._go_to_step, -1))
        self.next_button = create_push_button("Start", self._advance)
        self.next_button.setDefault(True)

        panel = QWidget()
        panel.setFixedWidth(_PANEL_WIDTH_PX)
        panel_layout = QVBoxLayout(panel)
        for widget in (self._progress_bar, self.title_label, self.text_area, self._legend_label):
            panel_layout.addWidget(widget)
        panel_layout.addWidget(self._notice_label)
        panel_layout.addLayout(
            create_row_layout(self.dataset_button, self.back_button, None, self.next_button)
        )
        layout = QHBoxLayout(self)
        layout.addWidget(self.pad, stretch=1)
        layout.addWidget(panel)
        self._go_to_step(0)
        self.load_cases(generate_synthetic_cases)

    def load_cases(self, load: Callable[[Progress], list[LessonCase]]) -> None:
        run_with_progress(self, "Preparing the lesson", load, self._set_cases)

    def reject(self) -> None:
        if self.pad.canvas.is_busy:
            self.pad.canvas.cancel_edit()
        elif self.first_outlines and len(self.reviews) < len(self.cases):
            text = "Leave the lesson? Its outlines are not saved."
            ask_confirmation(self, text, "Leave", super().reject)
        else:
            super().reject()

    def _prompt_for_dataset(self) -> None:
        title, start = "Choose the BrEaST folder", str(get_documents_directory())
        if directory := QFileDialog.getExistingDirectory(self, title, start):
            self.load_cases(partial(load_dataset_cases, directory))

    def _set_cases(self, cases: list[LessonCase]) -> None:
        self.cases, self._step_index = cases, 0
        for records in (self.first_outlines, self.second_outlines, self.reviews):
            records.clear()
        self._steps = [
            self._show_introduction,
            *(
                partial(show_step, index)
                for round_steps in (
                    (self._show_first_outlining, self._show_among_readers),
                    (self._show_second_outlining, self._show_review),
                )
                for index in range(len(cases))
                for show_step in round_steps
            ),
            self._show_summary,
        ]
        self._go_to_step(0)

    def _advance(self) -> None:
        if self.has_running_task:
            return
        if self.pad.canvas.is_busy:
            self.pad.canvas.finish_pending_edit()
        elif self._drawing_target and not self.pad.outline:
            self._legend_label.setText("Outline the mass first.")
        elif self._step_index == len(self._steps) - 1:
            self.accept()
        else:
            self._go_to_step(1)

    def _go_to_step(self, offset: int) -> None:
        self.pad.canvas.finish_pending_edit()
        self._step_index += offset
        self._drawing_target = None
        is_first, is_last = self._step_index == 0, self._step_index == len(self._steps) - 1
        self._progress_bar.setRange(0, max(1, len(self._steps) - 1))
        self._progress_bar.setValue(self._step_index)
        self.dataset_button.setVisible(is_first and not self.first_outlines)
        self.back_button.setVisible(not is_first)
        self.next_button.setText("Start" if is_first else "Finish" if is_last else "Next")
        self.next_button.setEnabled(bool(self.cases))
        self._steps[self._step_index]()

    def _store_outline(self) -> None:
        if self._drawing_target:
            outlines, index = self._drawing_target
            outlines.pop(index, None)
            self.reviews.pop(index, None)
            if self.pad.outline:
                outlines[index] = self.pad.outline

    def _show_text(self, title: str, items: Sequence[str | QWidget], legend: str = "") -> None:
        self.title_label.setText(title)
        self._legend_label.setText(legend)
        page = QWidget()
        layout = QVBoxLayout(page)
        layout.setContentsMargins(0, 6, 4, 0)
        layout.setSpacing(10)
        for item in items:
            layout.addWidget(create_label(item) if isinstance(item, str) else item)
        layout.addStretch()
        self.text_area.setWidget(page)

    def _show_case(
        self,
        case: LessonCase,
        outline: Outline | None,
        lock_reason: str = "",
        simulated_outlines: Sequence[Outline] = (),
        first_outline: Outline | None = None,
    ) -> None:
        self.pad.open_image(case.image, outline, lock_reason)
        source = "Synthetic image. " if case.image.synthetic else ""
        self._notice_label.setText(f"{source}{RESEARCH_NOTICE}.")
        self.pad.canvas.zoom_to(case.reference.bounds, margin=0.6)
        self._simulated_curve.set_rings([other.points for other in simulated_outlines])
        self._first_curve.set_rings([first_outline.points] if first_outline else [])

    def _show_introduction(self) -> None:
        paragraphs = list(_INTRODUCTION)
        if self.cases:
            self._show_case(self.cases[0], None, "Press Start to begin.")
            if not self.cases[0].image.synthetic:
                paragraphs.append("Four real masses from your data set are ready.")
        self._show_text("Why readers differ", paragraphs)

    def _show_outlining(
        self, outlines: dict[int, Outline], index: int, title: str, text: str
    ) -> None:
        self._show_case(self.cases[index], outlines.get(index))
        self._drawing_target = outlines, index
        instructions = (
            "Drag along the border, or click points and press Enter. Pull the finished outline to "
            "correct it."
        )
        self._show_text(f"{title} {index + 1} of {len(self.cases)}", [text, instructions])

    def _show_first_outlining(self, index: int) -> None:
        text = "Outline the mass where you think that it ends."
        self._show_outlining(self.first_outlines, index, "Outline mass", text)

    def _show_second_outlining(self, index: int) -> None:
        text = "Your first outline is hidden. Outline the mass anew, using what you have seen."
        self._show_outlining(self.second_outlines, index, "Outline again: mass", text)

    def _show_among_readers(self, index: int) -> None:
        case, outline = self.cases[index], self.first_outlines[index]
        self._show_case(case, outline, _LOCK_REASON, case.simulated_outlines)
        self._show_text(
            case.topic.title,
            [*describe_among_readers(case, outline), case.topic.teaching_point],
            "Yellow: you. Blue: five simulated readers.",
        )

    def _show_review(self, index: int) -> None:
        case = self.cases[index]
        first, second = self.first_outlines[index], self.second_outlines[index]
        self._show_case(case, second, _LOCK_REASON, first_outline=first)
        title, legend = f"What moved: {case.topic.title.lower()}", "White: first. Yellow: second."
        self._show_text(title, [], legend)
        step_index = self._step_index
        self.next_button.setEnabled(False)

        def on_reviewed(review: Review) -> None:
            if self._step_index != step_index:
                return
            self.reviews[index] = review
            self.next_button.setEnabled(True)
            table = create_table(
                ("", "First", "Second", "Simulated readers"),
                [row[:4] for row in review.rows],
                [row_index for row_index, row in enumerate(review.rows) if row.has_moved],
            )
            cautions = [create_label(caution, "warning") for caution in review.cautions]
            pathology = _PATHOLOGY_SENTENCES[case.is_malignant]
            self._show_text(title, [table, *review.sentences, *pathology, *cautions], legend)

        run_with_progress(
            self, "Measuring", lambda _: review_case(case, first, second), on_reviewed
        )

    def _show_summary(self) -> None:
        reviews = [self.reviews[index] for index in range(len(self.cases))]
        rows = [
            (
                case.topic.title,
                f"{review.self_dice:.0%}",
                f"{review.first_dice:.0%}",
                f"{review.second_dice:.0%}",
            )
            for case, review in zip(self.cases, reviews, strict=True)
        ]
        table = create_table(
            ("Overlap (Dice)", "With yourself", "With others, first", "With others, second"), rows
        )
        self._show_text("Summary", [table, *summarize_reviews(self.cases, reviews)])
