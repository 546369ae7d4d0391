"""Times the hull, ellipse, skeleton and seven features against scikit-image on the same lesions."""

import time

import numpy as np
from skimage.measure import regionprops
from skimage.morphology import convex_hull_image, medial_axis

from lobula.beamlets.outline import partition_outline
from lobula.geometry.measure import measure
from lobula.geometry.outline import Outline
from lobula.geometry.raster import rasterize
from lobula.geometry.rings import resample_ring
from tests.geometry.shapes import make_blob


def measure_with_scikit_image(mask):
    region = regionprops(mask.astype(np.uint8))[0]
    measures = region.axis_major_length, region.axis_minor_length, region.perimeter
    return measures, convex_hull_image(mask), medial_axis(mask, rng=0)


def measure_median_cpu_ms(function, inputs):
    function(inputs[0])
    times = []
    for argument in inputs:
        start_time = time.process_time()
        function(argument)
        times.append(time.process_time() - start_time)
    return 1000 * np.median(times)


def main():
    for diameter_px, vertex_count, lesion_count in ((200, 600, 40), (2000, 6000, 5)):
        outlines = [
            Outline(resample_ring(make_blob(seed, diameter_px).points, vertex_count))
            for seed in range(lesion_count)
        ]
        masks = [
            rasterize(outline, (int(outline.bounds[3]) + 5, int(outline.bounds[2]) + 5))
            for outline in outlines
        ]
        lobula_ms, scikit_image_ms = (
            measure_median_cpu_ms(measure, outlines),
            measure_median_cpu_ms(measure_with_scikit_image, masks),
        )
        print(
            f"Geometry, {diameter_px} px: {lobula_ms:.1f} ms; "
            f"scikit-image {scikit_image_ms:.0f} ms; {scikit_image_ms / lobula_ms:.0f}x"
        )
        elapsed_ms = measure_median_cpu_ms(
            partition_outline, [measure(outline) for outline in outlines]
        )
        print(f"BD-RDP, {diameter_px} px: {elapsed_ms:.1f} ms")
    largest_outlines = [Outline(resample_ring(make_blob(0, 2000).points, 200_000))] * 3
    print(f"Geometry, 200,000 vertices: {measure_median_cpu_ms(measure, largest_outlines):.0f} ms")


if __name__ == "__main__":
    main()
