"""Formatting of one lesion's results for a terminal."""

from lobula.export.columns import SUGGESTED_DESCRIPTORS
from lobula.export.records import Cells
from lobula.features.catalogue import FEATURES

_FEATURES = ("nspd", "li", "enc", "ens", "ls_ratio", "dw_ratio")


def format_lesion_text(record: Cells, lesion_count: int) -> str:
    """Format `record` as text. The fixed wording is ASCII, which any console or pipe accepts."""
    header_parts = [
        f"Lesion {record['lesion_number']} of {lesion_count}",
        record["outline_label"] and ascii(record["outline_label"]),
        "" if record["frame"] is None else f"frame {record['frame']}",
        record["modality"],
    ]
    lines = [
        *_format_probability_lines(record),
        *_format_suggestion_lines(record),
        *_format_size_lines(record),
    ]
    lines += [(FEATURES[name].title, f"{record[name]:.3g}") for name in _FEATURES]
    lines += [("Note", warning) for warning in record["warnings"] or ()]
    body = (f"  {title:<19} {text}" for title, text in lines)
    return "\n".join([", ".join(filter(None, header_parts)), *body]).replace("–", "-")


def _format_probability_lines(record: Cells) -> list[tuple[str, str]]:
    if record["malignancy_probability"] is None:
        rotation = record["suggested_rotation"]
        remedy = [] if rotation is None else [("  To score it", f"add --rotate {rotation}")]
        return [("Malignancy", f"not given. {record['declined']}"), *remedy]
    notes = filter(None, (record["observed_rate"], record["prevalence_note"]))
    return [
        ("Malignancy", f"{record['malignancy_wording']} ({record['range_wording']})"),
        *(("  Raised by", reason) for reason in record["raised_by"] or ()),
        *(("  Lowered by", reason) for reason in record["lowered_by"] or ()),
        ("  Age", "used" if record["age_used"] == "yes" else "not used"),
        *(("  In context", note) for note in notes),
        *(("  Caution", caution) for caution in record["cautions"] or ()),
        ("  Model", record["malignancy_model"]),
    ]


def _format_suggestion_lines(record: Cells) -> list[tuple[str, str]]:
    lines = []
    for name in SUGGESTED_DESCRIPTORS:
        if term := record[f"suggested_{name}"]:
            probability = record[f"suggested_{name}_likelihood"]
            percent_text = "" if probability is None else f" ({min(probability, 0.99):.0%})"
            lines.append((name.replace("_", " ").capitalize(), term + percent_text))
    return lines


def _format_size_lines(record: Cells) -> list[tuple[str, str]]:
    if record["longest_mm"] is None:
        template = "{longest_px:.0f} x {perpendicular_px:.0f} px, area {area_px:,.0f} square px"
    else:
        template = "{longest_mm:.1f} x {perpendicular_mm:.1f} mm, area {area_mm2:,.1f} square mm"
    return [("Size", template.format_map(record)), ("Scale", record["scale_source"])]
