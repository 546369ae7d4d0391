"""The names of scan planes and mammographic projections, and which are orthogonal."""

import re

_SPELLINGS = {
    "radial": ("rad",),
    "antiradial": ("arad", "antirad"),
    "transverse": ("trans", "trv", "axial"),
    "sagittal": ("sag", "longitudinal", "long"),
    "CC": ("craniocaudal",),
    "XCCL": (),
    "XCCM": (),
    "MLO": ("mediolateraloblique",),
    "LMO": (),
    "ML": ("mediolateral",),
    "LM": ("lateromedial",),
}
_STANDARD_NAMES = {
    spelling.casefold(): name for name, others in _SPELLINGS.items() for spelling in (name, *others)
}
# An oblique projection counts as orthogonal to a craniocaudal one, as it does in routine sizing.
_ORTHOGONAL_PAIRS = {
    frozenset(pair)
    for pair in (
        ("radial", "antiradial"),
        ("transverse", "sagittal"),
        *((axial, side) for axial in ("CC", "XCCL", "XCCM") for side in ("MLO", "LMO", "ML", "LM")),
    )
}


def get_standard_view_name(name: str) -> str:
    """Return the standard spelling of `name`, or "" if it is not a known plane or projection."""
    return _STANDARD_NAMES.get(re.sub(r"[\W_]", "", name.casefold()), "")


def may_be_orthogonal(first_name: str, second_name: str) -> bool:
    """Return False if the names of two images' views are equal, or are known not to be a pair."""
    first, second = get_standard_view_name(first_name), get_standard_view_name(second_name)
    if first and second:
        return frozenset((first, second)) in _ORTHOGONAL_PAIRS
    return not first_name or first_name.casefold() != second_name.casefold()
