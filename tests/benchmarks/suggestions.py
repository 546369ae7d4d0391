"""CPU time of assisted outlining and of the suggested descriptors, on synthetic lesions."""

import time

import numpy as np

from lobula.datasets.examples import generate_synthetic_lesion
from lobula.geometry.measure import measure
from lobula.io.image import Image
from lobula.models.assist.outliner import suggest_outline
from lobula.models.descriptors.suggestions import suggest_descriptors


def print_timing(title, function, repeat_count=30):
    times = []
    for _ in range(repeat_count + 1):
        start = time.process_time()
        function()
        times.append(1000 * (time.process_time() - start))
    median, p95 = np.percentile(times[1:], [50, 95])
    print(f"{title}: median {median:.1f} ms, p95 {p95:.1f} ms, first call {times[0]:.0f} ms")


def time_lesion(name, image, outline):
    box, geometry = outline.bounds, measure(outline)
    clicks = [(box[0], box[1] + 5)], [outline.points[0] - (6, 0), outline.points[120] + (6, 0)]
    point = outline.points.mean(axis=0)
    print_timing(f"Outline from a click, {name}", lambda: suggest_outline(image, point=point))
    print_timing(f"Outline from a box, {name}", lambda: suggest_outline(image, box))
    print_timing(f"With three corrections, {name}", lambda: suggest_outline(image, box, *clicks))
    print_timing(
        f"Suggested descriptors, {name}",
        lambda: suggest_descriptors(image, geometry, image.modality),
    )


if __name__ == "__main__":
    example = generate_synthetic_lesion("irregular", seed=5)
    time_lesion("ultrasound", Image.from_array(example.pixels, "ultrasound"), example.outline)
    mammogram_pixels = (255 - example.pixels.astype(np.uint16)).repeat(7, 0).repeat(7, 1) * 16
    outline = example.outline.with_points(7 * example.outline.points)
    time_lesion(
        "12-megapixel mammogram", Image.from_array(mammogram_pixels, "mammography"), outline
    )
