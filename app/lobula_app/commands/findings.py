"""The commands that record the selected lesion's findings from the keyboard."""

from lobula.lexicon import DESCRIPTORS
from lobula_app.commands.context import CommandContext


def edit_location(context: CommandContext) -> None:
    context.side_panel.show_findings().edit_location()


def focus_form(context: CommandContext) -> None:
    context.side_panel.show_findings().focus_first_field()


def accept_suggestions(context: CommandContext) -> None:
    context.side_panel.show_findings()
    context.session.findings.accept_suggestions()


def cycle_descriptor(context: CommandContext, name: str) -> None:
    context.side_panel.show_findings()
    term = context.session.findings.cycle_term(name)
    context.session.show_status(f"{DESCRIPTORS[name].title}: {term}")


def record_category(context: CommandContext, category: str) -> None:
    context.side_panel.show_findings().category_row.record_from_key(category)
