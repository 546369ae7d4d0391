"""Assembly of the reading window: main window, menus and status line."""
