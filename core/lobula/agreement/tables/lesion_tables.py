"""Per-reader and per-pair tables for a single lesion."""

from collections.abc import Sequence

from lobula.agreement.lesions import MatchedLesion, Member
from lobula.agreement.panel import REFERENCE_ROUND
from lobula.agreement.scoring import Score
from lobula.agreement.tables.listing_tables import iter_pair_rows
from lobula.agreement.tables.reliability_tables import MAIN_MEASURES, PROBABILITY, get_measures
from lobula.agreement.tables.table import Row, Table
from lobula.models.results import TRAINED_ON_IMAGE, format_probability

_SHORT_TITLES = {"li": "LI", "ls_ratio": "L:S", "dw_ratio": "D:W"}


def format_member_name(member: Member) -> str:
    return f"{member.reader}, round {member.round}" if member.round > 1 else member.reader


def format_lesion_summary(lesion: MatchedLesion) -> str:
    case, reader_count = lesion.case, len(lesion.first_round_members)
    parts = [
        case.name if case.code in ("", case.name) else f"{case.name} ({case.code})",
        f"outlined by {reader_count} of {reader_count + len(lesion.missed_by)}",
    ]
    if reader_count > 1:
        parts += [
            f"mean Dice {lesion.pair_dice.mean():.2f}",
            f"size variation {lesion.size_variation:.0%}",
        ]
    if case.malignant is not None:
        parts.append(f"the case’s pathology: {'malignant' if case.malignant else 'benign'}")
    return "  ·  ".join(parts)


def build_lesion_table(lesion: MatchedLesion, scores: Sequence[Score] = ()) -> Table:
    """Build a table with a row per reader. Without `scores`, features are omitted."""
    scores = scores or [Score()] * len(lesion.members)
    measures_by_name = get_measures(in_mm=lesion.case.unit == "mm")
    features = [measures_by_name[name] for name in MAIN_MEASURES if name != PROBABILITY]
    rows: list[Row] = []
    for index, (member, score) in enumerate(zip(lesion.members, scores, strict=True)):
        probability, is_reference = score.probability, member.round == REFERENCE_ROUND
        rows.append(
            {
                "reader": format_member_name(member),
                "dice": float(lesion.consensus_dice[index]) if member.round == 1 else None,
                "reference_dice": float(lesion.metrics[0, index, -1])
                if lesion.reference and not is_reference
                else None,
                "shape": member.mark.shape,
                "category": member.mark.category,
                "suggested_shape": score.shape,
                PROBABILITY: None if probability is None else format_probability(probability),
                **{feature.name: feature.get_value(lesion, member, score) for feature in features},
            }
        )
        if rows[-1]["nspd"] is not None:
            rows[-1]["nspd"] = round(rows[-1]["nspd"])
    rows += [{"reader": reader, "shape": "missed"} for reader in lesion.missed_by]
    rows += [
        {"reader": response.reader, "shape": response.answer}
        for response in lesion.case.responses
        if response.round == 1 and not response.assessable
    ]
    headings = {
        "reader": "Reader",
        "dice": "Dice, others",
        "reference_dice": "Dice, reference",
        "shape": "Shape",
        "category": "Category",
        "suggested_shape": "Model’s shape",
        PROBABILITY: "Malignancy",
        **{feature.name: _SHORT_TITLES.get(feature.name, feature.title) for feature in features},
    }
    notes = list(dict.fromkeys(filter(None, (score.declined for score in scores))))
    if any(score.trained_on_image for score in scores):
        notes.append(TRAINED_ON_IMAGE)
    if any(row.get(PROBABILITY, "") == format_probability(0) for row in rows):
        notes.append("A low probability does not exclude cancer.")
    explanation = "Each reader’s own calls, and what the model makes of their outline."
    meanings = {name: measure.description for name, measure in measures_by_name.items()} | {
        "dice": "Dice with the majority of the other readers.",
        "reference_dice": "Dice with the reference outline.",
    }
    return Table(
        "lesion",
        "Side by side",
        explanation,
        headings,
        rows,
        "",
        notes,
        column_descriptions=meanings,
    )


def build_pairwise_table(lesion: MatchedLesion) -> Table:
    rows = [*iter_pair_rows(lesion, "between"), *iter_pair_rows(lesion, "reference")]
    rows += [
        row | {"reader_b": f"{row['reader_b']}, round {row['round']}"}
        for row in iter_pair_rows(lesion, "within")
    ]
    unit = lesion.case.unit
    headings = {
        "reader_a": "Reader",
        "reader_b": "Against",
        "dice": "Dice",
        "jaccard": "Jaccard",
        "hausdorff": f"Hausdorff, {unit}",
        "hd95": f"HD95, {unit}",
        "mean_distance": f"Mean distance, {unit}",
    }
    reason = "This lesion has only one outline."
    return Table("lesion_pairs", "Pair by pair", "Each two outlines.", headings, rows, reason)
