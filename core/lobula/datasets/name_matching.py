"""Finding the image that an outline file is named after."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from lobula.io.input_files import remove_file_suffix

Words = tuple[str, ...]

_OUTLINE_WORD = re.compile(
    r"(mask|label(map)?|seg(ment(ation)?)?|annot(ation)?|outline|contour|gt|groundtruth|roi(set)?"
    r"|tumou?r|lesion|other|sr|frame)(e?s)?(tr|ts)?"
)
_IMAGE_WORD = re.compile(r"(image|img|scan|volume|original|png|jpe?g|tiff?|dcm|dicom)s?(tr|ts)?")
_NNUNET_CHANNEL = "0000"


class NameMatcher:
    """Matches outline files to `images`, which lie below `image_directory`."""

    def __init__(self, images: Sequence[Path], image_directory: Path) -> None:
        self._image_directory = image_directory
        self._images_by_key: dict[tuple[str, Words], list[Path]] = defaultdict(list)
        for image in images:
            words = _split_words(remove_file_suffix(image.name))
            core = _remove_generic_words(
                words[:-1] if words[1:][-1:] == (_NNUNET_CHANNEL,) else words
            )
            self._images_by_key["name", words].append(image)
            self._images_by_key["core", core].append(image)
            if core[1:] and core[0].isalpha():
                self._images_by_key["unprefixed", core[1:]].append(image)

    def find_images(self, outline: Path, outline_directory: Path, reader: str = "") -> list[Path]:
        """Return the images that fit `outline` best. More than one means that it is ambiguous.

        Names are compared without letter case, separators, words such as "mask", and `reader`.
        Subdirectories that name a case must agree too.
        """
        outline_parts = _get_case_directories(outline, outline_directory)
        for key in _iter_outline_keys(outline, _split_words(reader)):
            images_by_rank = defaultdict(list)
            for image in self._images_by_key.get(key, []):
                image_parts = _get_case_directories(image, self._image_directory)
                shorter, longer = sorted((image_parts, outline_parts), key=len)
                if set(shorter) <= set(longer):
                    images_by_rank[len(longer) - len(shorter)].append(image)
            if images_by_rank:
                return images_by_rank[min(images_by_rank)]
        return []


def _iter_outline_keys(outline: Path, reader: Words) -> Iterator[tuple[str, Words]]:
    """Yield the keys of the images that `outline` may belong to, the most literal first."""
    words = _split_words(remove_file_suffix(outline.name))
    yield "name", words
    variants = [words]
    if reader and words[: len(reader)] == reader:
        variants.append(words[len(reader) :])
    if reader and words[-len(reader) :] == reader:
        variants.append(words[: -len(reader)])
    for variant in variants:
        yield "core", _remove_generic_words(variant)
    # A number after "mask" counts an image's lesions, as in "case 7_mask_2".
    if len(words) > 2 and words[-1].isdigit() and _OUTLINE_WORD.fullmatch(words[-2]):
        yield "core", _remove_generic_words(words[:-2])
    # "mask" may replace the image's own prefix, as in "bus_0001" and "mask_0001".
    if words and _OUTLINE_WORD.fullmatch(words[0]):
        yield "unprefixed", _remove_generic_words(words)


def _split_words(name: str) -> Words:
    return tuple(re.findall(r"\d+|[^\W\d_]+", unicodedata.normalize("NFC", name).casefold()))


def _remove_generic_words(words: Words) -> Words:
    return tuple(
        word for word in words if not (_OUTLINE_WORD.fullmatch(word) or _IMAGE_WORD.fullmatch(word))
    )


def _get_case_directories(path: Path, root: Path) -> list[Words]:
    names = (
        _remove_generic_words(_split_words(part)) for part in path.relative_to(root).parts[:-1]
    )
    return [words for words in names if words]
