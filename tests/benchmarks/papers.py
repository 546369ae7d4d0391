"""CPU time of the beamlet overlay, the published classifiers, their experiments and training."""

import os
import time
from dataclasses import replace
from pathlib import Path

from lobula.analysis import predict
from lobula.beamlets.outline import COARSENESS_LEVELS, partition_outline
from lobula.datasets.examples import generate_synthetic_lesion
from lobula.datasets.loading import load_dataset
from lobula.geometry.measure import measure
from lobula.io.image import Image
from lobula.models.published import PUBLISHED_FILES, open_model
from lobula.training.evaluation.run import Options, evaluate
from lobula.training.user.training import train_model


def measure_cpu_seconds(function, *arguments, **options):
    start = time.process_time()
    function(*arguments, **options)
    return time.process_time() - start


def measure_median_cpu_ms(function, *arguments, **options):
    return (
        1000 * sorted(measure_cpu_seconds(function, *arguments, **options) for _ in range(21))[10]
    )


def main():
    example = generate_synthetic_lesion("irregular", 5)
    geometry = measure(example.outline)
    print(
        "First partition of an outline: "
        f"{1000 * measure_cpu_seconds(partition_outline, geometry):.0f} ms"
    )
    for level in COARSENESS_LEVELS:
        elapsed_ms = measure_median_cpu_ms(partition_outline, geometry, level)
        print(f"Partition at coarseness {level}: {elapsed_ms:.1f} ms")
    for model in map(open_model, PUBLISHED_FILES):
        image = Image.from_array(example.pixels, model.card.modality, synthetic=True)
        elapsed_ms = measure_median_cpu_ms(predict, image, geometry, model=model)
        print(f"Prediction with {model.card.name}: {elapsed_ms:.0f} ms")
    if data_directory := os.environ.get("LOBULA_DATA"):
        dataset = load_dataset(Path(data_directory, "BUSBRA"))
        sample = replace(dataset, rows=dataset.rows[::15])
        chen_seconds = measure_cpu_seconds(evaluate, [sample], Options("chen", jobs=1))
        print(f"Chen's experiments on {len(sample.rows)} BUS-BRA images: {chen_seconds:.1f} s")
        training_seconds = measure_cpu_seconds(train_model, sample, jobs=1)
        print(f"Training on {len(sample.rows)} BUS-BRA images: {training_seconds:.1f} s")


if __name__ == "__main__":
    main()
