"""CPU time of a prediction and of its range and reasons, on synthetic scans of two sizes."""

import time
from functools import partial
from itertools import count, product

import numpy as np

from lobula.analysis import explain, predict
from lobula.datasets.examples import generate_synthetic_lesion
from lobula.geometry.measure import measure
from lobula.geometry.outline import Outline
from lobula.io.image import Image
from lobula.models.malignancy.model import load_malignancy_model


def measure_median_cpu_ms(function, repeat_count):
    times = []
    for _ in range(repeat_count):
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return 1000 * np.median(times)


_OFFSETS = count()


def predict_moved_outline(image, geometry):
    """Move the outline first, so that no encoder pass comes from the cache."""
    return predict(image, measure(Outline(geometry.outline.points + 0.3 * next(_OFFSETS))))


def main():
    print(f"load the malignancy model: {measure_median_cpu_ms(load_malignancy_model, 1):.0f} ms")
    example = generate_synthetic_lesion("irregular", seed=7)
    for modality, zoom in product(("ultrasound", "mammography"), (1, 6)):
        pixels = example.pixels.repeat(zoom, axis=0).repeat(zoom, axis=1)
        pixels = pixels if modality == "ultrasound" else 255 - pixels
        image = Image.from_array(pixels, modality, synthetic=True)
        geometry = measure(Outline(example.outline.points * zoom))
        result = predict(image, geometry)
        for name, function in {
            "probability, shape and descriptors": partial(predict_moved_outline, image, geometry),
            "range and reasons": partial(explain, image, result),
        }.items():
            print(
                f"{modality}, {name}, {pixels.shape[1]} x {len(pixels)}: "
                f"{measure_median_cpu_ms(function, 7):.0f} ms"
            )


if __name__ == "__main__":
    main()
