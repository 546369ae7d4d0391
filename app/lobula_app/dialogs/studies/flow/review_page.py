"""The Review step: the gradebook, and the way to the agreement statistics."""

from PySide6.QtCore import Signal

from lobula_app.dialogs.common import create_push_button, create_row_layout
from lobula_app.dialogs.grades.gradebook_page import GradebookPage
from lobula_app.dialogs.studies.flow.page import FlowPage
from lobula_app.dialogs.studies.flow.state import FlowState
from lobula_app.widgets.tasks import LatestWorker


class ReviewPage(FlowPage):
    title = "Review"
    hint = "Set the weights and the deadline, comment on the work, and export grades and sheets."
    comparison_requested = Signal()

    def __init__(self, state: FlowState) -> None:
        super().__init__(state)
        self.gradebook = GradebookPage(state.study)
        self.compare_button = create_push_button(
            "Compare the class’s &outlines…", lambda: self.comparison_requested.emit()
        )
        self.column.addWidget(self.gradebook, stretch=1)
        self.column.addLayout(create_row_layout(self.compare_button, None))

    def get_status(self) -> str:
        return "Grades and comments"

    def stop(self) -> None:
        for worker in self.gradebook.findChildren(LatestWorker):
            worker.close()

    def refresh(self) -> None:
        self.gradebook.set_names_hidden(self.state.privacy.are_names_hidden)
        self.gradebook.refresh(self.state.round)
