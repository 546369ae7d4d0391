"""Detecting the kind of a DATA argument and loading it."""

from os import PathLike
from pathlib import Path

from lobula import datasets, study
from lobula.io.manifests.loading import load_listed_dataset
from lobula.io.manifests.rows import Dataset
from lobula.study.storage.study_file import is_study

__all__ = ["load_dataset"]


def load_dataset(
    data: str | PathLike[str], every_image: bool = False, masses_only: bool = True
) -> Dataset:
    """List the outlined lesions of a study, a public data set or a manifest.

    No image is opened; each row loads its pixels on demand.

    Parameters
    ----------
    data : str or path-like
        A study directory, a BUS-BRA or BrEaST directory, a CSV or xlsx manifest, or a
        directory that holds manifest.csv or manifest.xlsx.
    every_image : bool
        Also list images without an outline. It is ignored for a study.
    masses_only : bool
        Exclude a study's findings that are not masses.

    Returns
    -------
    Dataset
        The data set's `name` and `rows`.

    Raises
    ------
    InputError
        If `data` is none of these, cannot be read, or is a handout that is still blinded.
    """
    path = Path(data)
    if is_study(path):
        return datasets.studies.load_study_dataset(study.study.Study(path), masses_only)
    return load_listed_dataset(path, every_image)
