"""The commands that change the display without modifying the reading."""

from lobula_app.commands.context import CommandContext


def toggle_names(context: CommandContext) -> None:
    hidden = not context.session.privacy.are_names_hidden
    context.session.privacy.set_names_hidden(hidden)
    if hidden:
        context.session.notifications.clear()
        context.session.show_status("Names are hidden, except any that are burned into the image.")


def zoom_to_lesion(context: CommandContext) -> None:
    if outline := context.document.outline:
        context.image_area.canvas.zoom_to(outline.bounds)


def activate_next_viewport(context: CommandContext) -> None:
    hanging = context.session.hanging
    indices = [index for index, hung in enumerate(hanging.images) if hung]
    context.navigator.activate(indices[(indices.index(hanging.active_index) + 1) % len(indices)])


def cycle_window_preset(context: CommandContext) -> None:
    assert context.document.image
    presets = list(context.document.image.windows.items())
    active_indices = (
        index
        for index, (_, preset) in enumerate(presets)
        if preset is context.image_area.canvas.window_level
    )
    preset_index = (next(active_indices, -1) + 1) % len(presets)
    name, preset = presets[preset_index]
    context.image_area.canvas.set_window_level(preset)
    context.session.show_status(f"Window {preset_index + 1} of {len(presets)}: {name}")


def reset_window_level(context: CommandContext) -> None:
    assert context.document.image
    context.image_area.canvas.set_window_level(context.document.image.window)


def show_autosave_message(context: CommandContext) -> None:
    """Handle Save: retry any failed write, and explain that edits are saved automatically."""
    context.session.save_controller.queue.retry()
    if context.session.save_controller.queue.status.state in ("saved", "saving"):
        context.session.show_status(
            "Every edit is saved as you make it. File > Export writes other formats."
        )
