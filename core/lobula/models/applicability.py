"""The reasons for giving a lesion no probability, and the rule for whether the models apply."""

from enum import Enum, unique

from lobula.io.image import Image
from lobula.lexicon import Modality

__all__ = ["SkipReason"]

MIN_DIAMETER_PX = 12


@unique
class SkipReason(Enum):
    """Why a lesion has no malignancy probability. Each value is a message template."""

    ONLY_MASSES = "Only masses are scored."
    UNKNOWN_MODALITY = (
        "The file does not say what kind of image this is. "
        "Say whether it is breast ultrasound or a mammogram."
    )
    UNCONFIRMED_ORGAN = (
        "The file's header does not say that this is a breast. "
        "If it is, say that the image is breast ultrasound."
    )
    NOT_BREAST = "This is not a breast ultrasound or a mammogram, so it gets geometry only."
    HEADER_DISAGREES = "The file's header says that this is {header}, not {declared}."
    INVALID_OUTLINE = "{error}"
    OFF_THE_IMAGE = "The outline lies outside the image. It may belong to another one."
    OTHER_MODALITY = "The model {title} is for {modality} only."
    BLINDED = "The study is blinded."
    TOO_SMALL = (
        f"The lesion is under {MIN_DIAMETER_PX} pixels across, which shows too little of it for a "
        "probability. Open a larger image of it."
    )
    BLANK = "The image is blank at the outline. Draw around a mass on the scan itself."
    CUT_OFF = (
        "Much of the lesion's border lies at or beyond the edge of the scan. "
        "Use a view that shows the whole mass."
    )
    COLOURED = (
        "There is colour in or beside the mass, as from Doppler, elastography or a drawing. "
        "The model knows only plain B-mode scans: use the same view without colour."
    )
    NOT_ULTRASOUND = "This does not look like a breast ultrasound scan, which the model needs."
    LOOKS_LIKE_MAMMOGRAM = (
        "This looks like a mammogram, not an ultrasound scan. If it is one, say so to score it."
    )
    SIDEWAYS = "The scan seems to lie on its side. The model needs the skin at the top."
    UPSIDE_DOWN = "The scan seems to be upside down. The model needs the skin at the top."
    INVERTED = (
        "The grey scale seems to be inverted, with fluid shown white. "
        "Open the scan as it was recorded."
    )
    NO_MASS = (
        "The model finds no mass at the outline, only what looks like ordinary tissue. "
        "That does not exclude cancer: it misses some faint masses."
    )
    NOT_MAMMOGRAM = (
        "This does not look like a mammogram. If it is an ultrasound scan, say so, and the "
        "ultrasound model will be used."
    )
    INVERTED_MAMMOGRAM = (
        "This mammogram looks inverted, or the finding is darker than the tissue around it. "
        "The model knows only masses that are brighter than fat."
    )
    NO_MASS_ON_MAMMOGRAM = (
        "The model sees no distinct mass inside the outline, so it cannot score it. This does not "
        "exclude cancer. Check that the outline encloses the whole mass."
    )

    def format_message(self, **values: object) -> str:
        """Return the sentence for the reader, with `values` in the template's placeholders."""
        return self.value.format(**values)


def get_skip_reason(
    image: Image, modality: Modality | None = None, is_mass: bool = True
) -> SkipReason | None:
    """Return why a lesion gets geometry only, or None if the models apply to it.

    They apply only to a mass in an image that its header or the user says is of the breast.
    `modality` is the user's declaration, which confirms the organ but never overrules a header.
    """
    declared_image = image.with_modality(modality)
    if not is_mass:
        return SkipReason.ONLY_MASSES
    if declared_image.modality == "other" or declared_image.is_breast is False:
        return SkipReason.NOT_BREAST
    if modality not in (None, declared_image.modality):
        return SkipReason.HEADER_DISAGREES
    if declared_image.modality is None:
        return SkipReason.UNKNOWN_MODALITY
    if declared_image.modality == "ultrasound" and not declared_image.is_breast:
        return SkipReason.UNCONFIRMED_ORGAN
    return None
