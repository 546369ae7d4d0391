"""Whether a DICOM header names the breast (True), another organ (False) or neither (None)."""

import re
import unicodedata
from functools import cache

from pydicom import Dataset

from lobula.io.dicom.header import get_text, get_values

# SNOMED CT concept IDs, with the SNOMED RT IDs that older files use (PS3.16, CID 4 and 6022).
_BREAST_CODES = {
    "76752008": "T-04000",  # breast
    "73056007": "T-04020",  # right breast
    "80248007": "T-04030",  # left breast
    "63762007": "T-04080",  # both breasts
    "77831004": "T-04002",  # upper inner quadrant
    "19100000": "T-04003",  # lower inner quadrant
    "76365002": "T-04004",  # upper outer quadrant
    "33564002": "T-04005",  # lower outer quadrant
}
_SNOMED_CT_SCHEME = "SCT"
_SNOMED_RT_SCHEMES = ("SRT", "SNM3", "99SDM")
# Keywords in CID 4 of regions that contain or adjoin the breast, and so decide nothing.
_NONSPECIFIC_REGIONS = re.compile(r"Chest|Thorax|^Axilla$|EntireBody|Parasternal|Phantom")

# The patterns match the output of `_normalize_text`.
_BREAST_PATTERN = re.compile(
    r"breast(?! ?(bone|fe))|nipple|\bmamm(a|ae|as|e|ella|elle|ografi\w*|ograph\w*|ogram\w*|o)\b"
    r"|\bmamma(sono|karz|ca)|\bmammar(y|i[aeo])\b|\bmammaires?\b|\bmamari[ao]s?\b|\bmamas?\b"
    r"|\bseins?\b|\bbrust(\b|druse|ultra|sono)|\bborst(en)?\b|\bpiersi\b|\bprs[uy]\b|\bmeme us"
    r"|молочн\w* (желез|залоз)|乳腺|乳房|유방"
)
_NEGATED_BREAST_PATTERN = re.compile(r"\b(non|not|no|except|excl\w*|without|ohne) ?(breast|mamma)")
_MAMMARY_VESSEL_PATTERN = re.compile(
    r"\b(intern\w*|arter\w*|ven[ae]|veine|a) mamm?ai?r\w*"
    r"|mamm?ai?r\w* (intern|arter|vein|graft|bypass)\w*"
)
_OTHER_ORGAN_PATTERN = re.compile(
    "|".join(
        (
            r"th[yi]re?oi|tiroid|schilddr|schildkl|tarczyc|щитовид|甲状腺|甲狀腺|갑상선",
            r"\bneck\b|\bhals|\bcou\b|\bcuello|\bcollo\b|\bszyi|parotid|salivar|carot[ie]|karoti",
            r"cardi|kardi|\bheart|\bherz|\bcoeur|corazon|\bcuore|\bserca\b|сердц|心脏|心臓|심장",
            r"abdom|\baddom|bauch|\bbuik|brzu[sc]|брюшн|腹部|복부",
            r"\bliver|\bleber|\blever\b|\bfoie\b|higado|f[ie]gado|fegato|watrob|hepat|печен[ьи]|肝",
            r"gall ?bla|gallenbla|pan[ck]reas|spleen|\bmilz|appendi|bowel",
            r"kidney|renal|\bniere|\breins?\b|rinon|\bner(ek|ki)\b|почек|почки|肾|腎",
            r"bladder|harnblase|vessie|vejiga|prostat|простат|前列腺|前立腺",
            r"testi([sc]|kel)|s[ck]rot|\bhoden|мошонк",
            r"pelvi|\bbecken|\bovar|ovair|jajnik|\buter[oiu]|vagin|\bg[yi]n(a?e[ck]ol|ako|\b)",
            r"яичник|матки|матка|малого таза|卵巢|卵巣|子宫|子宮|妇科",
            r"\bob(gyn)?\b|obstet|ostetric|\bf[o]?et(al|us)|nuchal|geburtsh|产科|産科",
            r"aort|\bdvt\b|\bknee|\bknie\b|\bgenou|shoulder|schulter|\bepaule|\bhips?\b|\bankle",
        )
    )
)
# A reason for a breast examination as often as the name of an obstetric one.
_PREGNANCY_PATTERN = re.compile(r"pregnan|schwanger|grossesse|embarazo|gravid|беремен")


def classify_organ(dataset: Dataset, anatomy: Dataset) -> bool | None:
    """Use the most specific attribute that names an organ. An unknown term names none.

    "Breast" that a less specific attribute contradicts is unknown, so the user decides.
    `anatomy` is the item of FrameAnatomySequence, or the dataset itself.
    """
    body_part = get_text(dataset, "BodyPartExamined")
    classifications = [
        *map(_classify_code, get_values(anatomy, "AnatomicRegionSequence")),
        _classify_body_part(body_part),
        _classify_text(get_text(dataset, "SeriesDescription")),
        _classify_text(get_text(dataset, "StudyDescription")),
    ]
    definite_classifications = [is_breast for is_breast in classifications if is_breast is not None]
    if definite_classifications and not definite_classifications[0]:
        return False
    return True if definite_classifications and all(definite_classifications) else None


def _classify_code(item: Dataset) -> bool | None:
    """Decide on the value and scheme: CodeMeaning may be in any language (PS3.3 8.3)."""
    from pydicom.sr.coding import Code

    value, scheme = get_text(item, "CodeValue"), get_text(item, "CodingSchemeDesignator").upper()
    if scheme == _SNOMED_CT_SCHEME and value in _BREAST_CODES:
        return True
    if scheme in _SNOMED_RT_SCHEMES:
        if value in _BREAST_CODES.values():
            return True
        scheme = "SRT"  # Code equality maps this scheme to SNOMED CT.
    return False if Code(value, scheme, "") in _load_other_regions().values() else None


def _classify_body_part(body_part: str) -> bool | None:
    if (is_breast := _classify_text(body_part)) is not None or not body_part:
        return is_breast
    return False if _normalize_text(body_part).replace(" ", "") in _load_other_regions() else None


def _classify_text(description: str) -> bool | None:
    """Text that names both the breast and another organ names neither."""
    normalized = _NEGATED_BREAST_PATTERN.sub(" ", _normalize_text(description))
    normalized, vessel_count = _MAMMARY_VESSEL_PATTERN.subn(" ", normalized)
    names_other = bool(vessel_count or _OTHER_ORGAN_PATTERN.search(normalized))
    if _BREAST_PATTERN.search(normalized):
        return None if names_other else True
    return False if names_other or _PREGNANCY_PATTERN.search(normalized) else None


def _normalize_text(description: str) -> str:
    """Lower case without diacritics, with one space for each run of non-letters."""
    decomposed = unicodedata.normalize("NFKD", description.casefold())
    letters = "".join(char for char in decomposed if not unicodedata.combining(char))
    return re.sub(r"[\W\d_]+", " ", unicodedata.normalize("NFC", letters))


@cache
def _load_other_regions() -> dict[str, object]:
    """The codes of CID 4 (Anatomic Region) that exclude the breast, by lower-case keyword."""
    from pydicom.sr.codedict import Collection

    return {
        keyword.lower(): code
        for keyword, code in Collection("CID4").concepts.items()
        if code.value not in _BREAST_CODES and not _NONSPECIFIC_REGIONS.search(keyword)
    }
