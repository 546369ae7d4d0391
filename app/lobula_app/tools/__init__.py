"""Mouse tools for drawing, editing and measuring: one gesture handler per tool."""
