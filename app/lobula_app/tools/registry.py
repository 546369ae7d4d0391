"""The registry of tools, with each tool's title, shortcut key and description."""

from dataclasses import dataclass

from lobula_app.tools.assist import AssistTool
from lobula_app.tools.base import Tool
from lobula_app.tools.brush import BrushTool
from lobula_app.tools.caliper import CaliperTool
from lobula_app.tools.ellipse import EllipseTool
from lobula_app.tools.outline import OutlineTool
from lobula_app.tools.points import PointsTool
from lobula_app.tools.redraw import RedrawTool


@dataclass(frozen=True)
class ToolEntry:
    title: str
    key: str
    description: str
    tool_class: type[Tool]


TOOLS = {
    "outline": ToolEntry("Outline", "O", "Trace or click a lesion; pull its border.", OutlineTool),
    "redraw": ToolEntry("Redraw", "R", "Replace a stretch by tracing over it.", RedrawTool),
    "brush": ToolEntry("Brush", "B", "Push the border out or in.", BrushTool),
    "points": ToolEntry("Points", "P", "Move, add and delete points.", PointsTool),
    "ellipse": ToolEntry("Ellipse", "E", "Start an outline from an ellipse.", EllipseTool),
    "assist": ToolEntry("Assist", "A", "Click or box a mass to outline it.", AssistTool),
    "measure": ToolEntry(
        "Caliper", "M", "Measure and save a distance, or set the scale.", CaliperTool
    ),
}
