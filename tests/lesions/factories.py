"""Synthetic lesions whose diameters are known: ellipses at 0.1 mm per pixel."""

from dataclasses import replace
from datetime import date

import numpy as np

from lobula.annotations.ids import derive_id
from lobula.annotations.readings import Delineation, Findings, Reader, Reading
from lobula.geometry.outline import Outline
from lobula.io.cases import Case
from lobula.io.views import create_views
from lobula.lesions.editing import apply_edits
from lobula.lesions.grouping import group_lesions

READER = Reader("a" * 16, "AB")
CURRENT_DATE, PRIOR_DATE = date(2026, 9, 14), date(2026, 3, 14)


def make_ellipse_mm(width_mm, height_mm, frame=None, centre=(200, 150), label=""):
    angles = np.linspace(0, 2 * np.pi, 360, endpoint=False)
    radii = np.column_stack([width_mm * np.cos(angles), height_mm * np.sin(angles)]) * 5
    return Outline(radii + centre, label, frame)


class Worklist:
    """One reader's cases and readings in memory, by the case's name."""

    def __init__(self):
        self.cases, self.readings = {}, {}

    def add_image(self, name, *outlines, findings=None, **case_fields):
        defaults = {"patient": "p", "exam_date": CURRENT_DATE, "mm_per_pixel": (0.1, 0.1)}
        case = self.cases[name] = Case(derive_id(name), name=name, **defaults | case_fields)
        delineations = (Delineation(item, findings=findings or Findings()) for item in outlines)
        self.readings[name] = Reading(case.id, READER, lesions=tuple(delineations))

    def replace_delineations(self, name, delineations):
        self.readings[name] = replace(self.readings[name], lesions=tuple(delineations))

    @property
    def lesions(self):
        return group_lesions(
            view
            for name, reading in self.readings.items()
            for view in create_views(self.cases[name], reading.lesions, reading)
        )

    def apply(self, edits):
        changed = {item.case: item for item in apply_edits(edits, self.readings.values())}
        self.readings = {name: changed.get(old.case, old) for name, old in self.readings.items()}
