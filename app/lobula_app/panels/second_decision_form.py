"""The controls for a reader's second decision, made with the model's result on screen."""

from dataclasses import replace

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import (
    QButtonGroup,
    QFrame,
    QHBoxLayout,
    QPushButton,
    QSizePolicy,
    QSpinBox,
    QToolButton,
    QVBoxLayout,
)

from lobula.lexicon import CATEGORIES
from lobula_app.session.second_decision import SecondDecisionEditor
from lobula_app.widgets.messages import create_label
from lobula_app.widgets.theme import set_role


class SecondDecisionForm(QFrame):
    """Offers only the scales that the unaided decision used, since only those can be compared."""

    def __init__(self, editor: SecondDecisionEditor, commit_action: QAction) -> None:
        super().__init__()
        set_role(self, "card")
        self._editor = editor
        self.first_label, self._categories = create_label(role="muted"), QButtonGroup(self)
        self.category_buttons = {category: QToolButton() for category in CATEGORIES}
        categories = QHBoxLayout()
        categories.setSpacing(0)
        for category, button in self.category_buttons.items():
            button.setText(category)
            button.setCheckable(True)
            button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            button.setAccessibleName(f"Second decision: category {category}")
            set_role(button, "chip")
            self._categories.addButton(button)
            button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            categories.addWidget(button, stretch=1 + len(category))
        self.probability = QSpinBox(maximum=100, prefix="Probability of malignancy: ", suffix="%")
        self.commit_button = QPushButton("Commit the second decision")
        set_role(self.commit_button, "primary")
        layout = QVBoxLayout(self)
        layout.addWidget(create_label("Decide again", "heading"))
        layout.addWidget(self.first_label)
        layout.addLayout(categories)
        layout.addWidget(self.probability)
        layout.addWidget(self.commit_button)
        self._categories.buttonClicked.connect(self._set_category)
        self.probability.valueChanged.connect(self._set_probability)
        self.commit_button.clicked.connect(commit_action.trigger)
        editor.changed.connect(self._refresh)
        self.hide()

    def _set_category(self, button: QToolButton) -> None:
        if draft := self._editor.draft:
            self._editor.set_draft(replace(draft, category=button.text()))

    def _set_probability(self, percent: int) -> None:
        if draft := self._editor.draft:
            self._editor.set_draft(replace(draft, probability=percent / 100))

    def _refresh(self) -> None:
        first, draft = self._editor.first, self._editor.draft
        self.setVisible(first is not None)
        if not (first and draft):
            return
        ratings = [f"category {first.category}"] * bool(first.category)
        ratings += [] if first.probability is None else [f"{first.probability:.0%}"]
        self.first_label.setText(f"Without the model you said {' and '.join(ratings)}.")
        for category, button in self.category_buttons.items():
            button.setVisible(first.category is not None)
            button.setChecked(category == draft.category)
        self.probability.setVisible(first.probability is not None)
        if self.probability.value() != (percent := round(100 * (draft.probability or 0))):
            with QSignalBlocker(self.probability):
                self.probability.setValue(percent)
