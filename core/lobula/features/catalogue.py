"""The title, definition and unit of each feature that is displayed to readers."""

from typing import Literal, NamedTuple

Overlay = Literal["hull", "ellipse", "skeleton", "partition", "lobes", "evidence"]


class Feature(NamedTuple):
    title: str
    meaning: str
    unit: str
    overlay: Overlay | None
    plain_name: str = ""  # for readers, where `title` is an acronym or jargon


def _describe_nspd(title: str, degrees: int) -> Feature:
    meaning = (
        "The number of substantial protuberances and depressions, where a protuberance turns the "
        f"outline by at least {degrees}°: 0 or 1 for an oval, 10 for a five-pointed star."
    )
    return Feature(title, meaning, "", "hull", title.replace("NSPD", "Bulges and notches"))


def _describe_beamlet_feature(plain_name: str, title: str, meaning: str, unit: str = "") -> Feature:
    return Feature(title, meaning, unit, "partition", plain_name)


# Chen et al., Radiology 2003.
CONTOUR_FEATURES = {
    "nspd": _describe_nspd("NSPD", 40),
    **{
        f"nspd_{degrees}": _describe_nspd(f"NSPD at {degrees}°", degrees)
        for degrees in range(20, 61, 10)
    },
    "li": Feature(
        "Lobulation index",
        "How unequal the lobes are: the largest area less the smallest, over their mean.",
        "",
        "lobes",
        "Inequality of lobes",
    ),
    "enc": Feature(
        "ENC",
        "Elliptic-normalised circumference: the outline's length over that of its equivalent "
        "ellipse, so 1 for an oval and more for a winding border.",
        "",
        "ellipse",
        "Winding of the border",
    ),
    "ens": Feature(
        "ENS",
        "Elliptic-normalised skeleton: the skeleton's length over the equivalent ellipse's "
        "circumference, which grows with every branch into a protuberance.",
        "",
        "skeleton",
        "Skeleton branching",
    ),
    "ls_ratio": Feature(
        "Long to short axis",
        "The equivalent ellipse's long axis over its short one: 1 for a round mass.",
        "",
        "ellipse",
    ),
    "dw_ratio": Feature(
        "Depth to width",
        "The lesion's vertical extent over its horizontal one: above 1 it is taller than wide.",
        "",
        "ellipse",
    ),
    "area_px": Feature("Area", "The area inside the outline.", "px²", None, "Area in pixels"),
}

# Sampat, Bovik and Markey, 2005. Distances are on the lesion fitted into a square of 128 px.
_DISTANCES = "the beamlets' distances from the lesion's centre"
FEATURES = {
    **CONTOUR_FEATURES,
    "dist_std": _describe_beamlet_feature(
        "Unevenness of radius",
        "Beamlet distance, SD",
        f"The standard deviation of {_DISTANCES}, with the lesion scaled to 128 px: "
        "near 0 for a circle.",
        "px",
    ),
    "dist_var": _describe_beamlet_feature(
        "Variance of radius",
        "Beamlet distance, variance",
        f"The variance of {_DISTANCES}, with the lesion scaled to 128 px.",
        "px²",
    ),
    "dist_skew": _describe_beamlet_feature(
        "Far-reaching parts",
        "Beamlet distance, skewness",
        f"The skewness of {_DISTANCES}: positive when a few reach far out.",
    ),
    "dist_kurt": _describe_beamlet_feature(
        "Extremes of radius",
        "Beamlet distance, kurtosis",
        f"The kurtosis of {_DISTANCES}: high when a few lie much nearer or farther than the rest.",
    ),
    "ori_std": _describe_beamlet_feature(
        "Favoured direction",
        "Beamlet direction, SD",
        "How unevenly the beamlets fall into six directions: 0 when all are equally common.",
    ),
    **{
        f"ori_{number}": _describe_beamlet_feature(
            f"Border at {start}–{start + 30}°",
            f"Beamlets at {start}–{start + 30}°",
            f"The share of beamlets that lie {start}° to {start + 30}° anticlockwise from level.",
        )
        for number, start in enumerate(range(0, 180, 30), start=1)
    },
}
