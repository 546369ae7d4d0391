"""Corrupts valid files at random. For a long run: python -m tests.io.fuzzing ROUNDS [FILE...]"""

import gzip
import json
import random
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from pydicom import uid
from roifile import ImagejRoi

from lobula import InputError, Outline, open_image
from lobula.datasets.loading import load_dataset
from lobula.export.dicom.segmentation import encode_segmentation
from lobula.export.dicom.structured_report import encode_structured_reports
from lobula.io.directories.scanning import scan_files
from lobula.io.image import Image
from lobula.io.outline_formats.collections.coco import encode_coco
from lobula.io.outline_formats.geojson import encode_geojson
from lobula.io.outline_formats.imagej import encode_imagej
from lobula.io.outline_formats.label_volumes import build_label_volumes
from lobula.io.outline_formats.labelme import encode_labelme
from lobula.io.outline_formats.masks import encode_masks
from lobula.io.outlines import import_outlines, is_outline_file
from lobula.io.tables.table_writer import encode_csv, encode_workbook
from lobula.io.volumes.nifti_file import encode_nifti
from lobula.io.volumes.nrrd_file import encode_nrrd
from lobula.lesions.grouping import group_lesions
from lobula.reports.examination import ExaminationReport
from tests.export.factories import make_view
from tests.io.factories import (
    encapsulate_frames,
    encode_pixels,
    make_box_points,
    make_dicom,
    make_speckle,
    make_ultrasound_region,
    save_dicom,
)

IMAGE = Image.from_array(make_speckle((24, 32)))
FUZZ_VALUES = [
    None,
    [],
    {},
    "",
    "x",
    -1,
    0,
    1e300,
    10**400,
    float("nan"),
    True,
    [[]],
    [[1]],
    [None],
]
FUZZ_BYTES = [b"\0", b"\xff" * 4, b"\xff\x7f", b"-", b"9e99", b"nan", b"\\", b'"', b";", b"\n"]


def make_valid_files(directory):
    grey, cine = IMAGE.pixels, make_speckle((3, 24, 32))
    header = {
        "WindowCenter": 100,
        "WindowWidth": 200,
        "RescaleSlope": 1,
        "PixelSpacing": [0.1, 0.2],
    }
    rle, deflated, jpeg_ls = (
        make_dicom(make_speckle((24, 32, 3)), "RGB"),
        make_dicom(grey),
        make_dicom(grey),
    )
    rle.compress(uid.RLELossless, generate_instance_uid=False)
    jpeg_ls.compress(uid.JPEGLSLossless, generate_instance_uid=False)
    deflated.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    datasets = {
        "plain": make_dicom(grey.astype(np.uint16), **header),
        "regions": make_dicom(
            grey, SequenceOfUltrasoundRegions=[make_ultrasound_region((0, 0, 31, 23))]
        ),
        "jpeg": encapsulate_frames(
            make_dicom(cine), uid.JPEGBaseline8Bit, [encode_pixels(f, "JPEG") for f in cine]
        ),
        "j2k": encapsulate_frames(
            make_dicom(grey), uid.JPEG2000Lossless, [encode_pixels(grey, "JPEG2000")]
        ),
        "rle": rle,
        "deflated": deflated,
        "jpeg-ls": jpeg_ls,
    }
    outlines = [Outline(make_box_points(2, 2, 20, 20), "a", 0)]
    rows = [{"image": "a.png", "outline": "b.png", "mm_per_pixel": 0.1, "frame": 0, "fold": 1}]
    return {
        **{
            name: save_dicom(directory / name, dataset).read_bytes()
            for name, dataset in datasets.items()
        },
        **{kind: encode_pixels(grey, kind) for kind in ("PNG", "JPEG", "TIFF", "BMP")},
        "mask": encode_masks(outlines, IMAGE)[0],
        "geojson": encode_geojson(outlines, IMAGE),
        "labelme": encode_labelme(outlines, IMAGE, "a.png"),
        "roi set": encode_imagej(outlines, IMAGE),
        "roi": ImagejRoi.frompoints(outlines[0].points).tobytes(),
        **make_research_files(outlines, open_image(directory / "plain")),
        "csv": encode_csv(rows),
        "xlsx": encode_workbook({"rows": rows}),
    }


def make_research_files(outlines, dicom_image):
    (volume,) = build_label_volumes([outlines], IMAGE)
    lesions = [make_view(dicom_image, outline) for outline in outlines]
    coco = json.loads(encode_coco(outlines, IMAGE, "a.png"))
    coco["annotations"] += [
        {"image_id": 1, "segmentation": {"size": IMAGE.shape, "counts": counts}}
        for counts in ("b1:>00000000000000000n>", [50, 10, 14, 10, 684])
    ]
    shapes = [
        {"name": "polygon", "all_points_x": [2, 20, 9], "all_points_y": [2, 2, 20]},
        {"name": "ellipse", "cx": 9, "cy": 9, "rx": 5, "ry": 7, "theta": 1},
    ]
    regions = [{"shape_attributes": shape, "region_attributes": {"a": "b"}} for shape in shapes]
    return {
        "nifti": gzip.decompress(encode_nifti(*volume)),
        "nifti gzip": encode_nifti(*volume),
        "nrrd": encode_nrrd(*volume),
        "seg": encode_segmentation(lesions),
        "sr": encode_structured_reports(ExaminationReport(group_lesions(lesions)))[0],
        "dicom mask": save_dicom(
            dicom_image.path.with_name("mask"), make_dicom(volume.voxels[..., 0].T.copy())
        ).read_bytes(),
        "coco": json.dumps(coco).encode(),
        "cvat": b'<annotations><image name="a.png" width="32" height="24">'
        b'<polygon label="a" points="2,2;20,2;9,20"/><box xtl="1" ytl="1" xbr="9" ybr="9" '
        b'rotation="9"/><mask rle="1, 80" left="2" top="3" width="9" height="9"/></image>'
        b"</annotations>",
        "via": json.dumps({"a": {"filename": "a.png", "size": 1, "regions": regions}}).encode(),
        "via csv": encode_csv(
            {"filename": "a.png", "region_shape_attributes": json.dumps(shape)} for shape in shapes
        ),
    }


def corrupt_content(content, rng):
    if content.startswith(b"{") and rng.random() < 0.7:
        return json.dumps(_mutate_json_node(json.loads(content), rng)).encode()
    changed = bytearray(content)
    for _ in range(rng.choice((1, 1, 2, 6))):
        offset = rng.randrange(min(len(changed), rng.choice((1500, 10**9))) or 1)
        fuzz_bytes = rng.choice([rng.randbytes(1), rng.choice(FUZZ_BYTES)])
        replaced_length = rng.choice((len(fuzz_bytes),) * 8 + (0, 9, len(changed)))
        changed[offset : offset + replaced_length] = fuzz_bytes
    return bytes(changed)


def _mutate_json_node(node, rng):
    if isinstance(node, dict | list) and node and rng.random() < 0.85:
        key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
        node[key] = _mutate_json_node(node[key], rng)
        return node
    return rng.choice(FUZZ_VALUES)


def read_with_all_parsers(path):
    """Check that each parser returns a valid result or raises InputError for `path`."""
    scan_files([path])
    is_outline_file(path)
    with suppress(InputError):
        first = open_image(path)
        for image in (first, first.at_frame(first.frames - 1)):
            assert image.display.dtype == np.uint8 and image.grey.shape == image.shape
            scale = image.get_mm_per_pixel([(2, 2), (9, 9)]) or (1, 1)
            assert all(0 < size < np.inf for size in (*scale, image.pixel_aspect))
            assert image.windows and image.fingerprint
    with suppress(InputError):
        assert all(np.isfinite(outline.area) for outline in import_outlines(path, IMAGE).outlines)
    with suppress(InputError):
        assert all(import_outlines(path).lesions)
    with suppress(InputError):
        for row in load_dataset(path).rows:
            row.load()


def main(rounds, *extra_paths):
    with tempfile.TemporaryDirectory() as directory:
        files = make_valid_files(Path(directory)) | {
            name: Path(name).read_bytes() for name in extra_paths
        }
        path, failures, slowest = Path(directory, "damaged"), 0, (0, "", 0)
        for name, content in files.items():
            for seed in range(int(rounds)):
                path.write_bytes(corrupt_content(content, random.Random(seed)))
                started = time.process_time()
                try:
                    read_with_all_parsers(path)
                except Exception as error:
                    failures += 1
                    print(f"{name}, seed {seed}: {error!r:.200}")
                slowest = max(slowest, (time.process_time() - started, name, seed))
    print(f"{int(rounds) * len(files):,} files, {failures} failures; the slowest: {slowest}")


if __name__ == "__main__":
    main(*sys.argv[1:])
