"""Listing the BUS-BRA and BrEaST data sets in their published layouts."""

from pathlib import Path

from lobula.io.input_files import translate_read_errors
from lobula.io.manifests.parser import parse_age
from lobula.io.manifests.rows import Dataset, Row
from lobula.io.tables.table_reader import read_table

BUS_BRA, BREAST = "BUS-BRA", "BrEaST"

_PATHOLOGY_LABELS = {"benign": False, "malignant": True}
_PRESENCE_LABELS = {"no": "absent", "yes": "present"}


def load_public_dataset(directory: Path, every_image: bool = False) -> Dataset | None:
    """Load the data set in `directory` or its only subdirectory; return None if there is none."""
    for depth in ("", "*/"):
        for pattern, load in (
            ("bus_data.csv", _load_bus_bra),
            ("BrEaST*clinical*.xlsx", _load_breast),
        ):
            tables = list(directory.glob(depth + pattern))
            subdirectories = (
                [entry for entry in directory.glob("[!._]*") if entry.is_dir()] if depth else []
            )
            if len(tables) == 1 and len(subdirectories) <= 1:
                with translate_read_errors(tables[0], "table"):
                    dataset = load(tables[0])
                rows = [row for row in dataset.rows if every_image or not row.is_normal]
                return Dataset(dataset.name, rows, table=tables[0])
    return None


def _load_bus_bra(table: Path) -> Dataset:
    directory = table.parent
    folds = {}
    if (directory / "5-fold-cv.csv").exists():
        lines = read_table(directory / "5-fold-cv.csv", ("ID", "kFold"))
        folds = {line.cells["ID"]: int(line.cells["kFold"]) for line in lines}
    rows = []
    for line in read_table(table, ("ID", "Case", "Pathology", "BIRADS", "Device", "Histology")):
        cells = line.cells
        name = f"Images/{cells['ID']}.png"
        mask = f"Masks/{cells['ID'].replace('bus_', 'mask_')}.png"
        rows.append(
            Row(
                name=name,
                image=directory / name,
                outline=directory / mask,
                outline_name=mask,
                modality="ultrasound",
                patient=cells["Case"],
                lesion=cells["Case"],  # A case's two images are two views of one lesion.
                malignant=_PATHOLOGY_LABELS.get(cells["Pathology"]),
                fold=folds.get(cells["ID"]),
                scanner=cells["Device"],
                category=cells["BIRADS"],
                extra={"histology": cells["Histology"]},
                is_one_lesion=True,
            )
        )
    return Dataset(BUS_BRA, rows)


def _load_breast(table: Path) -> Dataset:
    image_directory = next(
        (entry.parent for entry in table.parent.glob("*/case*.png")), table.parent
    )
    required = (
        *("CaseID", "Image_filename", "Mask_tumor_filename", "Pixel_size", "Classification"),
        *("Shape", "Margin", "Echogenicity", "Posterior_features", "BIRADS", "Diagnosis"),
    )
    rows = []
    for line in read_table(table, required):
        cells = line.cells
        mask = (
            image_directory / cells["Mask_tumor_filename"] if cells["Mask_tumor_filename"] else None
        )
        other_mask_names = filter(None, cells.get("Mask_other_filename", "").split("&"))
        image = image_directory / cells["Image_filename"]
        margins = cells["Margin"].removeprefix("not circumscribed - ").split("&")
        posterior = cells["Posterior_features"]
        rows.append(
            Row(
                name=image.relative_to(table.parent).as_posix(),
                image=image,
                outline=mask,
                outline_name=mask.relative_to(table.parent).as_posix() if mask else "",
                other_outlines=tuple(image_directory / name for name in other_mask_names),
                is_normal=mask is None,
                modality="ultrasound",
                mm_per_pixel=round(10 * float(cells["Pixel_size"]), 10),  # Published in cm.
                age=parse_age(cells.get("Age", "")),
                patient=cells["CaseID"],
                lesion=cells["CaseID"],
                malignant=_PATHOLOGY_LABELS.get(cells["Classification"]),
                shape=cells["Shape"] if mask else "",
                category=cells["BIRADS"].upper(),
                extra={
                    "margin": ", ".join(margins),
                    "echo_pattern": cells["Echogenicity"].replace("/", " and "),
                    "posterior": "none" if posterior == "no" else posterior,
                    "echogenic_rind": _PRESENCE_LABELS.get(cells.get("Halo", ""), ""),
                    "histology": cells["Diagnosis"],
                },
                is_one_lesion=True,
            )
        )
    return Dataset(BREAST, rows)
