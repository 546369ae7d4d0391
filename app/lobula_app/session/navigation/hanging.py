"""The images in the viewports. The document edits the active one."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from lobula.annotations.readings import Reading
from lobula.io.image import Image
from lobula_app.session.document import Document
from lobula_app.session.navigation.directory_defaults import DirectoryDefaults
from lobula_app.session.navigation.entries import CaseEntry
from lobula_app.session.opened_case import OpenedCase, apply_overrides

MAX_VIEWPORT_COUNT = 4


@dataclass(eq=False)
class HungImage:
    entry: CaseEntry
    opened_case: OpenedCase
    frame: Image  # the displayed frame, without the reading's overrides
    selected_id: str = ""  # of the delineation that was selected when it was last active
    image_cache: tuple[Hashable, Image] | None = field(default=None, repr=False)

    @property
    def key(self) -> Hashable:
        return self.opened_case.key


class Hanging:
    """`images` has one item for each viewport, which is None if the viewport is empty.

    Every change re-opens the document, so views subscribe to `Document.opened`.
    """

    def __init__(self, document: Document, defaults: DirectoryDefaults) -> None:
        self._document, self._defaults = document, defaults
        self.images: list[HungImage | None] = []
        self.active_index = 0

    @property
    def active(self) -> HungImage | None:
        return self.images[self.active_index] if self.images else None

    @property
    def hung_images(self) -> list[HungImage]:
        return [hung for hung in self.images if hung]

    @property
    def entries(self) -> list[CaseEntry | None]:
        return [hung.entry if hung else None for hung in self.images]

    def get_reading(self, hung: HungImage) -> Reading:
        return self._document.readings.load(hung.opened_case.case)

    def get_image(self, hung: HungImage) -> Image:
        """Return the displayed frame of `hung`, with its reading's overrides."""
        opened_case = self._document.opened_case
        if (
            hung is self.active
            and self._document.image
            and opened_case
            and opened_case.key == hung.key
        ):
            return self._document.image
        reading, modality = self.get_reading(hung), self._defaults.get_modality(hung.frame)
        age = hung.opened_case.get_age()
        key = hung.frame, reading.mm_per_pixel, reading.modality, reading.rotation, modality, age
        if hung.image_cache is None or hung.image_cache[0] != key:
            hung.image_cache = key, apply_overrides(hung.frame, reading, modality, age)
        return hung.image_cache[1]

    def leave_active_image(self) -> None:
        """Finish any edit, and remember the active image's frame, selection and reference."""
        document = self._document
        document.finish_pending_edit()
        if (hung := self.active) and document.opened_case and document.source_frame:
            hung.opened_case, hung.frame = document.opened_case, document.source_frame
            hung.selected_id = document.lesion.id if document.lesion else ""

    def show_images(
        self, images: Sequence[HungImage | None], active_index: int, lesion_id: str = ""
    ) -> None:
        """Open `images[active_index]` in the document. Call `leave_active_image` first."""
        self.images, self.active_index = list(images), active_index
        hung = self.active
        assert hung
        modality = self._defaults.get_modality(hung.frame)
        self._document.open_case(
            hung.opened_case, modality, hung.frame, lesion_id or hung.selected_id
        )

    def clear(self) -> None:
        self._document.finish_pending_edit()
        self.images, self.active_index = [], 0
        self._document.close_case()
