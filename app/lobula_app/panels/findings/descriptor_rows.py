"""The controls for the descriptors of the lexicon, on which the models' suggestions appear."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from lobula.lexicon import DESCRIPTORS
from lobula_app.panels.findings.chips import Chip, ChipGroup, MenuChip
from lobula_app.session.findings_editor import FindingsEditor
from lobula_app.widgets.messages import format_tooltip

if TYPE_CHECKING:
    from lobula.models.results import Suggestion

_NOT_OFFERED = "Kept as stored: this edition does not offer it for this kind of image."
_TIPS = {"echogenic_rind": "A rind counts in the lesion's size: include it in the outline."}
_SHORT_TITLES = {"echogenic_rind": "Rind", "pseudocapsule": "Capsule", "calcifications": "Calcs"}
_MENU_WIDTH_PX = 84


class TermRow(ChipGroup):
    """One chip for each term of a descriptor."""

    def __init__(self, editor: FindingsEditor, name: str) -> None:
        super().__init__()
        self._editor, self.fields = editor, (name,)
        self.chips: dict[str, Chip] = {}
        for term in DESCRIPTORS[name].terms:
            self._get_chip(term).hide()

    def refresh(self) -> bool:
        """Show the selected lesion's terms, and return whether the row has any chip."""
        editor, (name,) = self._editor, self.fields
        chips = {term: self._get_chip(term) for term in editor.get_visible_terms(name)}
        self.set_chips({chip: chip.sizeHint().width() for chip in chips.values()})
        recorded_terms = DESCRIPTORS[name].get_terms(editor.findings)
        offered_terms = editor.get_offered_terms(name)
        for term, chip in chips.items():
            suggestion = editor.suggestions.get(name, {}).get(term)
            chip.set_state(
                term in recorded_terms, _format_percent(suggestion) if suggestion else None
            )
            tip = _describe_suggestion(suggestion) if suggestion else ""
            chip.setToolTip(format_tooltip(tip if term in offered_terms else _NOT_OFFERED))
        return bool(chips)

    def _get_chip(self, term: str) -> Chip:
        if term not in self.chips:
            chip = self.chips[term] = Chip(term.capitalize())
            chip.setParent(self)
            chip.setAccessibleName(f"{DESCRIPTORS[self.fields[0]].title}: {term}")
            chip.clicked.connect(partial(self._on_chip_clicked, term))
        return self.chips[term]

    def _on_chip_clicked(self, term: str, _: bool = False) -> None:
        self._editor.toggle_term(self.fields[0], term)


class MenuRow(ChipGroup):
    """One menu for each of several descriptors."""

    def __init__(self, editor: FindingsEditor, names: Sequence[str]) -> None:
        super().__init__()
        self._editor, self.fields = editor, tuple(names)
        self.chips = {name: MenuChip(DESCRIPTORS[name].title) for name in names}
        for name, chip in self.chips.items():
            chip.setParent(self)
            chip.hide()
            chip.value_clicked.connect(partial(editor.toggle_term, name))

    def refresh(self) -> bool:
        """Show the selected lesion's terms, and return whether the row has any menu."""
        names = [name for name in self.fields if self._editor.get_visible_terms(name)]
        self.set_chips({self.chips[name]: _get_menu_width(name) for name in names})
        for name in names:
            self._refresh_chip(name)
        return bool(names)

    def _refresh_chip(self, name: str) -> None:
        editor, descriptor, chip = self._editor, DESCRIPTORS[name], self.chips[name]
        recorded_terms = descriptor.get_terms(editor.findings)
        suggestions, offered_terms = (
            editor.suggestions.get(name, {}),
            editor.get_offered_terms(name),
        )
        labels = {term: term.capitalize() for term in editor.get_visible_terms(name)}
        for term in labels:
            if term in suggestions:
                labels[term] += f"\tsuggested, {_format_percent(suggestions[term])}"
            elif term not in offered_terms:
                labels[term] += "\tas stored"
        chip.set_values(labels, recorded_terms)
        suggestion = next(iter(suggestions.values()), None)
        chip.set_state(bool(recorded_terms), _format_percent(suggestion) if suggestion else None)
        chip.setText(_format_menu_text(name, recorded_terms or tuple(suggestions)))
        tips = [
            ": ".join(filter(None, (descriptor.title, ", ".join(recorded_terms)))),
            _TIPS.get(name),
            _describe_suggestion(suggestion) if suggestion else "",
        ]
        chip.setToolTip(format_tooltip("\n".join(filter(None, tips))))


def _get_menu_width(name: str) -> int:
    return _MENU_WIDTH_PX * (2 if name in ("echo_pattern", "morphology") else 1)


def _format_menu_text(name: str, terms: Sequence[str]) -> str:
    """Return the descriptor's title, or its `terms` in a form that needs no title."""
    title = _SHORT_TITLES.get(name, DESCRIPTORS[name].title)
    if list(terms) in (["absent"], ["none"]):
        return "Avascular" if name == "vascularity" else f"No {title.lower()}"
    if list(terms) == ["present"] or (terms and name == "calcifications"):
        return f"{title} +"
    return ", ".join(terms).capitalize() or title


def _format_percent(suggestion: "Suggestion") -> str:
    probability = suggestion.class_probabilities.get(suggestion.label)
    # Cap at 99%, so that rounding never displays certainty.
    return "" if probability is None else f"{min(probability, 0.99):.0%}"


def _describe_suggestion(suggestion: "Suggestion") -> str:
    ranked = sorted(suggestion.class_probabilities.items(), key=lambda item: -item[1])
    lines = [
        f"Suggested: {suggestion.label}. {suggestion.reason}",
        "A close call." if suggestion.is_close_call else "",
        "By a rule, not by labelled examples." if suggestion.is_rule_based else "",
        ", ".join(f"{term} {min(value, 0.99):.0%}" for term, value in ranked).capitalize(),
        suggestion.model,
    ]
    return "\n".join(filter(None, lines))
