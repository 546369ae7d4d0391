"""The ellipse tool: start an outline from an ellipse."""

from lobula.geometry.editing import inscribe_ellipse
from lobula_app.tools.base import Draft, Tool
from lobula_app.tools.gestures import Pointer


class EllipseTool(Tool):
    hint = "Drag across the lesion, corner to corner, to start from an ellipse"

    def begin_drag(self, pointer: Pointer) -> None:
        self._corner = self.clip_to_image(pointer)

    def drag(self, pointer: Pointer) -> None:
        self.document.preview_draft(self._build_draft(pointer))

    def end_drag(self, pointer: Pointer) -> None:
        self.document.apply_draft(self._build_draft(pointer), "Draw ellipse")

    def _build_draft(self, pointer: Pointer) -> Draft:
        (x0, y0), (x1, y1) = self._corner, self.clip_to_image(pointer)
        return Draft(inscribe_ellipse((x0, y0, x1, y1)), is_new=True)
