"""A case as it was loaded, and its image as the reader has described it since."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

from lobula.annotations.readings import Reading
from lobula.io.cases import Case
from lobula.io.image import Image
from lobula.io.reading_overrides import apply_reading_overrides
from lobula.lexicon import Modality
from lobula.study.cases import Reference
from lobula.study.study import Study


@dataclass(frozen=True, eq=False)
class OpenedCase:
    study: Study
    case: Case
    image: Image  # as its file or the study describes it
    reading: Reading
    reference: Reference
    unassigned_case_ids: tuple[str, ...] = ()  # earlier cases of this picture that lack their file

    @property
    def key(self) -> Hashable:
        return self.study.directory, self.reading.key

    def get_age(self) -> float | None:
        """Return the age that the reader or a manifest gave, or else the header's."""
        return self.study.get_age(self.case) or self.image.age


def apply_overrides(
    frame: Image, reading: Reading, directory_modality: Modality | None, age: float | None
) -> Image:
    image = apply_reading_overrides(frame, reading, directory_modality)
    return image if image.age == age else replace(image, age=age)
