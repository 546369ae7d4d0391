"""Make the self-test's synthetic samples. Needs DCMTK; GDCM writes the JPEG 2000 ones."""

import subprocess
import tempfile
from pathlib import Path

import PIL.Image

from lobula.datasets.examples import generate_synthetic_lesion
from lobula.geometry.outline import Outline
from lobula.io.image import Image
from lobula.io.outline_formats.geojson import encode_geojson
from lobula_app.selftest.encodings import ENCODINGS, generate_test_pattern
from lobula_app.selftest.samples import SAMPLE_SHAPES, SAMPLES, write_dicom

ENCODERS = {
    "implicit-little-endian": "dcmconv +ti",
    "explicit-little-endian": "dcmconv +te",
    "explicit-big-endian": "dcmconv +tb",
    "deflated": "dcmconv +td",
    "rle": "dcmcrle",
    "jpeg-baseline": "dcmcjpeg +eb +q 98 +un",
    "jpeg-extended": "dcmcjpeg +ee +bt +q 98 +un +sp",
    "jpeg-lossless": "dcmcjpeg +el",
    "jpeg-lossless-first-order": "dcmcjpeg +e1",
    "jpeg-ls": "dcmcjpls +el",
    "jpeg-ls-near-lossless": "dcmcjpls +en +md 2 +un",
    "jpeg-2000-lossless": "gdcmconv --j2k",
    "jpeg-2000": "gdcmconv -K -Y -q 50",
}
LEFT, RIGHT, BOTTOM = 90, 470, 380


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        for name, encoding in ENCODINGS.items():
            uncompressed = write_dicom(
                Path(directory, f"{name}.dcm"), generate_test_pattern(encoding), encoding.bits
            )
            subprocess.run(
                [*ENCODERS[name].split(), uncompressed, SAMPLES / uncompressed.name], check=True
            )
    for shape in SAMPLE_SHAPES:
        example = generate_synthetic_lesion(shape, seed=3)
        pixels = example.pixels[:BOTTOM, LEFT:RIGHT]
        outline = Outline((example.outline.points - (LEFT, 0)).round(2))
        PIL.Image.fromarray(pixels).save(SAMPLES / f"synthetic-{shape}.png", optimize=True)
        geojson = encode_geojson([outline], Image.from_array(pixels))
        (SAMPLES / f"synthetic-{shape}.geojson").write_bytes(geojson)


if __name__ == "__main__":
    main()
