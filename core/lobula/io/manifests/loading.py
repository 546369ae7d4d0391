"""Loading a manifest or a public data set from its path."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from lobula.errors import InputError
from lobula.io.image_loading import detect_image_format
from lobula.io.manifests.parser import load_manifest
from lobula.io.manifests.public_datasets import load_public_dataset
from lobula.io.manifests.rows import Dataset


def load_listed_dataset(path: Path, every_image: bool = False) -> Dataset:
    """Load the manifest or public data set at `path`, or the manifest in that directory."""
    if is_image(path):
        raise InputError.for_file(path, "this is one image, not a study, a data set or a manifest.")
    if not path.is_dir():
        return load_manifest(path, every_image)
    if dataset := load_directory_dataset(path, every_image):
        return dataset
    raise InputError.for_file(
        path,
        "this folder is not a study, BUS-BRA or BrEaST. For other images, give a CSV or xlsx "
        "manifest with the columns 'image' and 'outline'.",
    )


def load_directory_dataset(directory: Path, every_image: bool = False) -> Dataset | None:
    """Load the public data set or the manifest in `directory`; return None if it has neither."""
    if dataset := load_public_dataset(directory, every_image):
        return dataset
    for name in ("manifest.csv", "manifest.xlsx"):
        if (directory / name).exists():
            dataset = load_manifest(directory / name, every_image)
            return replace(dataset, name=directory.resolve().name)
    return None


def is_image(path: Path) -> bool:
    with suppress(InputError):
        # A table whose first heading is "BMI" has the signature of a BMP file.
        return path.suffix.lower() not in (".csv", ".tsv", ".txt") and bool(
            detect_image_format(path)
        )
    return False
