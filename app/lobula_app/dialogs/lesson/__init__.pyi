from . import lesson_dialog as lesson_dialog
