import hashlib
import struct
import subprocess
import sys
import zlib

import numpy as np
import PIL.Image
import pytest

from lobula import InputError, open_image
from tests.io.factories import encode_pixels, make_speckle, save_dicom, save_image


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "BMP"])
def test_format_and_fingerprint_depend_only_on_content(tmp_path, kind):
    path = save_image(
        tmp_path / "乳腺 é.jpg", np.dstack([make_speckle()] * 3), format=kind, dpi=(99, 99)
    )
    path.chmod(0o444)
    image = open_image(path)
    assert np.array_equal(image.display, make_speckle())
    assert image.mm_per_pixel is None
    assert image.fingerprint == open_image(save_dicom(tmp_path / "same")).fingerprint


def test_fingerprint_matches_documented_definition(tmp_path):
    path = save_image(tmp_path / "a.png", np.array([[1, 2, 3], [4, 5, 6]], np.uint8))
    expected = hashlib.sha256(b"1;|u1;2,3;\1\2\3\4\5\6").hexdigest()[:32]
    assert open_image(path).fingerprint == expected


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_16_bit_image_spans_full_display_range(tmp_path, suffix):
    pixels = np.array([[1000, 1200, 2020]], np.uint16)
    image = open_image(save_image(tmp_path / f"deep.{suffix}", pixels))
    assert (image.pixels.tolist(), image.display.tolist()) == (pixels.tolist(), [[0, 50, 255]])


def test_exif_orientation_is_applied(tmp_path):
    pixels, exif = np.zeros((16, 32), np.uint8), PIL.Image.Exif()
    pixels[:8, :8], exif[0x0112] = 255, 6
    display = open_image(save_image(tmp_path / "a.jpg", pixels, exif=exif)).display
    assert np.array_equal(display > 128, np.rot90(pixels, -1) > 128)


def make_png_with_declared_size(width, height):
    png = encode_pixels(make_speckle(), "PNG")
    chunk = b"IHDR" + struct.pack(">II", width, height) + png[24:29]
    return png[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + png[33:]


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"patient,notes\n", "not a DICOM, PNG"),
        (encode_pixels(make_speckle(), "PNG")[:2000], "damaged or incomplete"),
        (encode_pixels(make_speckle(), "JPEG")[:1500], "damaged or incomplete"),
        (encode_pixels(make_speckle(), "JPEG")[:1500] + b"\xff\xd9", "ends before the picture"),
        (encode_pixels(make_speckle(), "TIFF")[:2000], "damaged or incomplete"),
        (make_png_with_declared_size(15000, 15000), "200 megapixels"),
        (make_png_with_declared_size(100000, 100000), "200 megapixels"),
    ],
    ids=range(8),
)
def test_invalid_image_error_names_file_and_reason(tmp_path, content, message):
    (tmp_path / "scan.png").write_bytes(content)
    with pytest.raises(InputError, match=f"scan.png: .*{message}"):
        open_image(tmp_path / "scan.png")


def test_missing_file_and_directory_are_rejected(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        open_image(tmp_path / "gone.png")
    with pytest.raises(InputError, match="a folder"):
        open_image(tmp_path)


def test_opening_png_imports_no_heavy_libraries(tmp_path):
    script = (
        "import sys, lobula, lobula.io.directories.scanning as f; "
        "lobula.open_image(sys.argv[1]).display;"
        "f.scan_files(sys.argv[1:]); print({'pydicom', 'scipy', 'shapely'} & set(sys.modules))"
    )
    path = save_image(tmp_path / "a.png", make_speckle())
    assert subprocess.check_output([sys.executable, "-c", script, path]).strip() == b"set()"


def test_gif_frames_are_the_same_in_any_order(tmp_path):
    frames = [make_speckle(seed=seed) for seed in range(5)]
    first, *others = map(PIL.Image.fromarray, frames)
    first.save(tmp_path / "cine.gif", save_all=True, append_images=others)
    image = open_image(tmp_path / "cine.gif")
    for index in (4, 0, 2, 1, 3):
        assert np.array_equal(image.at_frame(index).display, frames[index])
