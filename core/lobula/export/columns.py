"""The columns of the lesion tables. A new column is one row in one of the tables here."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from operator import attrgetter, itemgetter
from typing import Any, Literal

from lobula.features.catalogue import CONTOUR_FEATURES, FEATURES
from lobula.io.manifests.rows import Row
from lobula.io.tables.table_writer import Record, encode_csv, encode_workbook
from lobula.lexicon import DESCRIPTORS, RESEARCH_NOTICE, Descriptor

# The descriptors that a bundled model suggests.
SUGGESTED_DESCRIPTORS = (
    "shape",
    "orientation",
    "margin",
    "margin_indistinct",
    "margin_angular",
    "margin_spiculated",
    "echo_pattern",
    "posterior",
    "echogenic_rind",
    "image_shape",
)

# What a cell is read from: a `Row`, `Findings`, a `View`, a `Result` or an `Explanation`.
Source = Literal["row", "findings", "view", "result", "explanation"]


@dataclass(frozen=True)
class Column:
    """A table column, and how its cell is computed.

    `path` is a `Source`, optionally followed by dotted attributes, such as
    "result.malignancy.probability". The cell is empty if any step is None, and otherwise the value
    passed through `convert`. Without a `path`, the code that writes the table sets the cell.
    """

    description: str
    unit: str = ""
    path: str = ""
    convert: Callable[[Any], object] | None = None

    @property
    def source(self) -> str:
        return self.path.partition(".")[0]

    def get_cell(self, value: Any) -> object:
        """Return the cell for `value`, which is this column's source."""
        for attribute in self.path.split(".")[1:]:
            if (value := getattr(value, attribute)) is None:
                return None
        return self.convert(value) if self.convert else value


Columns = Mapping[str, Column]


def _build_suggestion_columns(name: str) -> Columns:
    def get_term(suggestions: Mapping[str, Any]) -> object:
        return suggestions[name].label if name in suggestions else None

    def get_probability(suggestions: Mapping[str, Any]) -> object:
        suggestion = suggestions.get(name)
        return suggestion and suggestion.class_probabilities.get(suggestion.label)

    title, path = name.replace("_", " "), "result.suggestions"
    return {
        f"suggested_{name}": Column(f"The suggested term for {title}.", "", path, get_term),
        f"suggested_{name}_likelihood": Column(
            f"The likelihood of the suggested {title}.", "0 to 1", path, get_probability
        ),
    }


def _build_descriptor_column(descriptor: Descriptor) -> Column:
    return Column(
        f"The reader's {descriptor.title.lower()}{' terms' if descriptor.is_multiple else ''}.",
        path=_FINDINGS,
        convert=lambda findings: ", ".join(descriptor.get_terms(findings)) or None,
    )


def _build_reasons_column(description: str, raises_probability: bool) -> Column:
    return Column(
        description,
        path="explanation.reasons",
        convert=lambda reasons: tuple(
            reason.text for reason in reasons if reason.raises_probability == raises_probability
        ),
    )


def _build_size_column(description: str, unit: str, attribute: str) -> Column:
    """Return a column of `LesionSize.attribute`, in pixel widths or, if calibrated, millimetres."""
    get_value = attrgetter(attribute)

    def convert(size: Any) -> object:
        if unit == "pixel widths":
            return get_value(size) / (size.mm_per_pixel or (1,))[0]
        return size.mm_per_pixel and get_value(size)

    return Column(description, unit, "view.size", convert)


_FINDINGS = "findings"
_MALIGNANCY = "result.malignancy"
_PERPENDICULAR = "The longest diameter at right angles to that."

IDENTITY_COLUMNS: Columns = {
    "image": Column("The image as the data set names it; in a study, its case.", path="row.name"),
    "outline": Column("The outline file.", path="row.outline_name"),
    "case_code": Column(
        "The case's code, under which it appears in reports.", path="row.stored.code"
    ),
    "reader": Column(
        "Who drew the outline. Empty for a study's reference outline.", path="row.reader"
    ),
    "round": Column("The round of the study.", path="row.stored.round"),
    "lesion_number": Column(
        "The lesion's number within its outline file or reading, from 1.", path="row.stored.number"
    ),
    "outline_label": Column("The outline's own label.", path="view.outline.label"),
    "frame": Column(
        "The frame of a loop, counted from 0.",
        path="view.image",
        convert=lambda image: image.frame if image.frames > 1 else None,
    ),
    "modality": Column("Ultrasound, mammography or other; empty if unknown.", path="row.modality"),
}
MODEL_COLUMNS: Columns = {
    "malignancy_probability": Column(
        "The model's probability of malignancy.", "0 to 1", path=f"{_MALIGNANCY}.probability"
    ),
    "malignancy_wording": Column(
        "That probability as the window shows it.", path=f"{_MALIGNANCY}.probability_text"
    ),
    "malignancy_model": Column("The model's name and version.", path=f"{_MALIGNANCY}.model"),
    "cautions": Column("Why the probability may mislead.", path=f"{_MALIGNANCY}.cautions"),
    "age_used": Column(
        "Whether the probability includes the patient's age.",
        path=_MALIGNANCY,
        convert=lambda malignancy: "no" if malignancy.age is None else "yes",
    ),
    "observed_rate": Column(
        "How often masses with such a probability were malignant in the model's test set.",
        path=f"{_MALIGNANCY}.observed_text",
    ),
    "prevalence_note": Column(
        "The fraction of cancers that the probability assumes.",
        path=f"{_MALIGNANCY}.prevalence_note",
    ),
    "declined": Column("Why there is no probability.", path="result.declined"),
    "suggested_rotation": Column(
        "The anticlockwise rotation that would put the skin at the top of a declined scan.",
        "degrees",
        "result.suggested_rotation",
    ),
    **{
        heading: column
        for name in SUGGESTED_DESCRIPTORS
        for heading, column in _build_suggestion_columns(name).items()
    },
}
EXPLANATION_COLUMNS: Columns = {
    "probability_low": Column(
        "The lowest probability among plausible redrawings.", "0 to 1", path="explanation.low"
    ),
    "probability_high": Column(
        "The highest probability among plausible redrawings.", "0 to 1", path="explanation.high"
    ),
    "range_wording": Column("That range as the window shows it.", path="explanation.range_text"),
    "raised_by": _build_reasons_column(
        "The findings that raised the probability, strongest first.", True
    ),
    "lowered_by": _build_reasons_column("The findings that lowered it.", False),
}
OUTCOME_COLUMNS: Columns = {
    "error": Column("Why this row could not be measured."),
    "warnings": Column("What was filled, skipped or assumed."),
}
SIZE_COLUMNS: Columns = {
    "longest_mm": _build_size_column("The longest diameter.", "mm", "longest"),
    "perpendicular_mm": _build_size_column(_PERPENDICULAR, "mm", "perpendicular"),
    "area_mm2": _build_size_column("The area inside the outline.", "mm²", "area"),
    "longest_px": _build_size_column("The longest diameter.", "pixel widths", "longest"),
    "perpendicular_px": _build_size_column(_PERPENDICULAR, "pixel widths", "perpendicular"),
    "mm_per_pixel_x": Column(
        "A pixel's width at the lesion.",
        "mm",
        path="view.size.mm_per_pixel",
        convert=itemgetter(0),
    ),
    "mm_per_pixel_y": Column(
        "A pixel's height at the lesion.",
        "mm",
        path="view.size.mm_per_pixel",
        convert=itemgetter(1),
    ),
    "scale_source": Column(
        "Where the scale comes from, or why there is none.", path="view.size.source"
    ),
}
FEATURE_COLUMNS: Columns = {
    name: Column(about.meaning, about.unit) for name, about in FEATURES.items()
}
CONTOUR_COLUMNS: Columns = {name: FEATURE_COLUMNS[name] for name in CONTOUR_FEATURES}
LABEL_COLUMNS: Columns = {
    "patient": Column(
        "As the data set gives it; in a study, an arbitrary key.", path="row.patient"
    ),
    "lesion": Column("Equal for views of one lesion.", path="row.lesion"),
    "age": Column("As the data set or a reader gives it; never from a header.", "years", "row.age"),
    "pathology": Column(
        "Benign or malignant, as the data set gives it.",
        path="row.malignant",
        convert={True: "malignant", False: "benign"}.get,
    ),
    "shape": Column("The reader's or the data set's shape.", path="row.shape"),
    "category": Column("The reader's or the data set's BI-RADS category.", path="row.category"),
    "split": Column("As the data set gives it.", path="row.split"),
    "fold": Column("As the data set gives it.", path="row.fold"),
    "scanner": Column("As the data set gives it.", path="row.scanner"),
}
READING_COLUMNS: Columns = {
    "kind": Column("The kind of finding.", path=f"{_FINDINGS}.kind"),
    "side": Column("The breast.", path=f"{_FINDINGS}.side"),
    "clock_hours": Column("The clock position.", "hours", path=f"{_FINDINGS}.clock"),
    "nipple_distance_mm": Column(
        "The distance from the nipple.", "mm", path=f"{_FINDINGS}.nipple_distance_mm"
    ),
    **{
        name: _build_descriptor_column(descriptor)
        for name, descriptor in DESCRIPTORS.items()
        if name not in LABEL_COLUMNS
    },
    "reader_probability": Column(
        "The reader's own probability of malignancy.", "0 to 1", path=f"{_FINDINGS}.probability"
    ),
    "reader_note": Column("The reader's note.", path=f"{_FINDINGS}.note"),
    "accepted": Column(
        "The terms that the reader took from a model's suggestion.",
        path=f"{_FINDINGS}.accepted",
        convert=", ".join,
    ),
    "origin": Column(
        "Whether the outline was drawn, assisted or imported.", path="row.stored.delineation.origin"
    ),
    "read_on": Column("The day of the reading.", path="row.stored.read_on", convert=date.isoformat),
    "unblinded": Column(
        "In a blinded study, whether the reading followed a release or a closure.",
        path="row.stored.unblinded",
        convert={True: "yes", False: "no"}.get,
    ),
    "model_shown": Column(
        "In a blinded study, whether the reader saw the model's results before deciding.",
        path="row.stored.is_aided",
        convert={True: "yes", False: "no"}.get,
    ),
    "shown_probability": Column(
        "The model's probability as the reader last saw it.",
        "0 to 1",
        path="row.stored.delineation.suggestions.probability",
    ),
    "shown_model": Column(
        "The model that gave it.", path="row.stored.delineation.suggestions.model"
    ),
}
FILE_COLUMNS: Columns = {
    "case_code": IDENTITY_COLUMNS["case_code"],
    "file_stem": Column("How the names of this lesion's exported files begin."),
}
ALL_COLUMNS: Columns = {
    **IDENTITY_COLUMNS,
    **MODEL_COLUMNS,
    **EXPLANATION_COLUMNS,
    **SIZE_COLUMNS,
    **LABEL_COLUMNS,
    **READING_COLUMNS,
}
_RESERVED_HEADINGS = {
    *IDENTITY_COLUMNS,
    *MODEL_COLUMNS,
    *EXPLANATION_COLUMNS,
    *OUTCOME_COLUMNS,
    *SIZE_COLUMNS,
    *FEATURE_COLUMNS,
    *LABEL_COLUMNS,
    *FILE_COLUMNS,
} - {"round"}


def get_passthrough_heading(heading: str) -> str:
    """Return a manifest's `heading`, prefixed with "given_" if the name is reserved."""
    return f"given_{heading}" if heading in _RESERVED_HEADINGS else heading


def build_table_columns(
    rows: Sequence[Row], results: Columns, measures: Columns
) -> dict[str, Column]:
    """Return the columns for `rows`, with `results` after the identity columns."""
    is_study = any(row.stored for row in rows)
    columns = dict(IDENTITY_COLUMNS)
    for name in ("outline",) if is_study else ("case_code", "round"):
        del columns[name]
    for group in (
        results,
        OUTCOME_COLUMNS,
        SIZE_COLUMNS,
        LABEL_COLUMNS,
        READING_COLUMNS if is_study else {},
        measures,
    ):
        columns |= group
    passthrough_column = Column("As the data set gives it.")
    return columns | {
        get_passthrough_heading(heading): passthrough_column
        for row in rows
        for heading in row.extra
    }


def encode_table(records: Iterable[Record], columns: Columns, suffix: str) -> bytes:
    """Encode `records` as CSV, or as a workbook whose second sheet describes the columns."""
    if suffix == ".csv":
        return encode_csv(records, list(columns))
    legend_rows = [
        {"column": name, "unit": c.unit, "meaning": c.description} for name, c in columns.items()
    ]
    notice = {"meaning": f"{RESEARCH_NOTICE}."}
    return encode_workbook({"Lesions": records, "Columns": [*legend_rows, notice]}, list(columns))
