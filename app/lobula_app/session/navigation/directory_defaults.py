"""The modality and the scale that a reader declares once for a directory of images."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace

from lobula.annotations.readings import Reading
from lobula.errors import USER_ERRORS
from lobula.io.calibration import Spacing
from lobula.io.image import Image
from lobula.lexicon import Modality
from lobula.study.blinding import get_permissions
from lobula_app.session.document import Document
from lobula_app.session.navigation.entries import CaseEntry
from lobula_app.session.navigation.worklist import Worklist
from lobula_app.session.preferences import Preferences


class DirectoryDefaults:
    """Stores the defaults in the preferences. A reading records them when it is first edited."""

    def __init__(self, document: Document, worklist: Worklist, preferences: Preferences) -> None:
        self._document, self._worklist, self._preferences = document, worklist, preferences

    def get_modality(self, image: Image) -> Modality | None:
        assert self._worklist.source
        directory = self._worklist.source.get_directory(image)
        return self._preferences.get_modality(directory, image.is_dicom)

    def declare_modality(self, modality: Modality) -> None:
        source, opened_case = self._worklist.source, self._document.opened_case
        if source is None or opened_case is None:
            return
        case, image = opened_case.case, opened_case.image
        self._preferences.set_modality(source.get_directory(image), image.is_dicom, modality)
        entries = (
            entry
            for entry in source.iter_directory_entries(case, image)
            if entry.case
            and (entry.case.modality, entry.case.is_breast) == (case.modality, case.is_breast)
        )
        self._update_readings(
            entries, lambda reading: replace(reading, modality=reading.modality or modality)
        )
        self._document.declare_modality(modality)

    def can_share_scale(self, image: Image) -> bool:
        """Return whether `image`, as its file describes it, is a picture without a scale."""
        source = self._worklist.source
        is_unblinded = source is not None and not source.settings.blinded
        return is_unblinded and not image.is_dicom and image.mm_per_pixel is None

    def get_scale(self, image: Image) -> Spacing | None:
        if self._worklist.source is None or not self.can_share_scale(image):
            return None
        return self._preferences.get_scale(self._worklist.source.get_directory(image), image.shape)

    def set_scale(self, spacing: Spacing | None) -> None:
        """Apply `spacing` to the directory's other pictures of the open one's size.

        A picture that has a different scale of its own keeps it.
        """
        source, opened_case = self._worklist.source, self._document.opened_case
        assert source and opened_case
        case, image = opened_case.case, opened_case.image
        previous_values = None, self.get_scale(image)
        self._preferences.set_scale(source.get_directory(image), image.shape, spacing)
        entries = (
            entry
            for entry in source.iter_directory_entries(case, image)
            if entry.case
            and entry.case.shape == case.shape
            and entry.case.header_digest == case.header_digest
            and not entry.case.mm_per_pixel
        )

        def update_scale(reading: Reading) -> Reading:
            is_default = reading.mm_per_pixel in previous_values
            return replace(reading, mm_per_pixel=spacing) if is_default else reading

        self._update_readings(entries, update_scale)

    def apply_to_reading(self, image: Image, reading: Reading) -> None:
        """Give an unread `reading` the directory's scale and the data set's rotation."""
        if reading.status == "unread":
            spacing = reading.mm_per_pixel or self.get_scale(image)
            rotation = reading.rotation or image.rotation
            self._document.readings.put(replace(reading, mm_per_pixel=spacing, rotation=rotation))

    def _update_readings(
        self, entries: Iterable[CaseEntry], change: Callable[[Reading], Reading]
    ) -> None:
        """Apply `change` to the readings of `entries` that are stored or in memory."""
        assert self._worklist.source
        study, cache = self._worklist.source.study, self._document.readings
        for entry in entries:
            assert entry.case
            is_stored = self._worklist.has_stored_reading(entry)
            if not is_stored and entry.case.id not in cache.readings:
                continue
            with suppress(*USER_ERRORS):  # The error is reported when that case opens.
                was_cached = entry.case.id in cache.readings
                reading = cache.load(entry.case)
                if get_permissions(study, reading).edit and (changed := change(reading)) != reading:
                    if not is_stored:
                        cache.put(changed)
                    else:
                        self._document.save_other_reading(changed)
                if not was_cached:
                    del cache.readings[entry.case.id]
