"""Image perturbations from scanners, operators and file formats, which preserve the lesion."""

import io
from collections.abc import Callable
from functools import partial

import numpy as np
from PIL import Image as PILImage
from PIL import ImageDraw
from scipy import ndimage

from lobula.features.patch import GreyImage
from lobula.geometry.outline import Outline

Scan = tuple[GreyImage, Outline]
ImagePerturbation = Callable[[GreyImage, Outline, np.random.Generator], Scan]

_ANNOTATION_TEXTS = (
    "RT BREAST 10:00",
    "LT UOQ 3CM FN",
    "MAMA DIREITA",
    "QSE",
    "RAD",
    "1 L 1.24 cm",
)


def adjust_gain_and_gamma(
    grey: GreyImage, outline: Outline, rng: np.random.Generator, gamma: float = 1, gain: float = 1
) -> Scan:
    levels = np.clip(255 * gain * (np.arange(256) / 255) ** gamma, 0, 255)
    return levels.round().astype(np.uint8)[grey], outline


def resize_scan(grey: GreyImage, outline: Outline, rng: np.random.Generator, factor: float) -> Scan:
    rows, columns = grey.shape
    size = round(columns * factor), round(rows * factor)
    resized = PILImage.fromarray(grey).resize(size, PILImage.Resampling.BILINEAR)
    return np.asarray(resized), Outline(outline.points * size / (columns, rows))


def compress_jpeg(
    grey: GreyImage, outline: Outline, rng: np.random.Generator, quality: int = 60
) -> Scan:
    file = io.BytesIO()
    PILImage.fromarray(grey).save(file, "JPEG", quality=quality)
    return np.asarray(PILImage.open(file)), outline


def mirror_scan(grey: GreyImage, outline: Outline, rng: np.random.Generator) -> Scan:
    return grey[:, ::-1].copy(), Outline(outline.points * (-1, 1) + (grey.shape[1], 0))


def add_calipers(grey: GreyImage, outline: Outline, rng: np.random.Generator) -> Scan:
    """Draw two numbered pairs of crosses on the lesion's border, sometimes joined by dots."""
    canvas = PILImage.fromarray(grey)
    draw = ImageDraw.Draw(canvas)
    arm, width, white = rng.integers(3, 7), int(rng.integers(1, 3)), int(rng.integers(190, 256))
    strokes = [(1, 0), (0, 1)] if rng.random() < 0.6 else [(1, 1), (1, -1)]
    dotted, base_angle = rng.random() < 0.3, rng.uniform(-0.4, 0.4)
    for number, angle in enumerate((base_angle, base_angle + np.pi / 2), start=1):
        projections = outline.points @ (np.cos(angle), np.sin(angle))
        ends = outline.points[[projections.argmin(), projections.argmax()]].round()
        for x, y in ends:
            for dx, dy in arm * np.array(strokes):
                draw.line([x - dx, y - dy, x + dx, y + dy], white, width)
        draw.text(tuple(ends[0] - (arm + 8, arm + 8)), str(number), white)
        if dotted:
            dots = np.linspace(ends[0], ends[1], int(np.ptp(projections) / 6) + 2)
            draw.point(dots.ravel().tolist(), white)
    return np.asarray(canvas), outline


def add_text(grey: GreyImage, outline: Outline, rng: np.random.Generator) -> Scan:
    """Draw an operator's annotation just below the lesion."""
    x0, y0, x1, y1 = outline.bounds
    left = rng.uniform(x0 - 40, x1 - 20)
    top = min(y1 + rng.uniform(0.1, 0.5) * (y1 - y0), len(grey) - 16)
    canvas = PILImage.fromarray(grey)
    ImageDraw.Draw(canvas).text((left, top), str(rng.choice(_ANNOTATION_TEXTS)), 240, font_size=14)
    return np.asarray(canvas), outline


def add_surround(grey: GreyImage, outline: Outline, rng: np.random.Generator) -> Scan:
    """Centre the scan on a black screen with a header, settings text and a grey bar."""
    rows, columns = grey.shape
    left, top = 150, 90
    screen = np.pad(grey, ((top, top), (left, left)))
    screen[: top // 2] = 60
    screen[top : top + 200, left - 45 : left - 30] = np.linspace(255, 0, 200)[:, None]
    canvas = PILImage.fromarray(screen)
    draw = ImageDraw.Draw(canvas)
    draw.text((left, 12), "BREAST  L12-5  MI 0.8  TIS 0.1", 255, font_size=16)
    draw.text((left + columns + 20, top), "FR 32\nGn 48\nD 4.0\nDR 66", 230, font_size=14)
    draw.text((left, top + rows + 15), str(rng.choice(_ANNOTATION_TEXTS)), 230, font_size=16)
    return np.asarray(canvas), Outline(np.add(outline.points, (left, top)))


def erase_marks(grey: GreyImage, outline: Outline, rng: np.random.Generator) -> Scan:
    """Replace thin white strokes, such as burned-in calipers and text, with the background."""
    background = ndimage.grey_opening(grey, size=5)
    marks = ndimage.maximum_filter((grey > 180) & (grey - background > 90), size=3)
    return np.where(marks, background, grey), outline


SETTINGS: dict[str, ImagePerturbation] = {
    "gamma 0.7": partial(adjust_gain_and_gamma, gamma=0.7),
    "gamma 1.4": partial(adjust_gain_and_gamma, gamma=1.4),
    "gain -30%": partial(adjust_gain_and_gamma, gain=0.7),
    "gain +30%": partial(adjust_gain_and_gamma, gain=1.3),
    "half size": partial(resize_scan, factor=0.5),
    "double size": partial(resize_scan, factor=2),
    "JPEG quality 60": compress_jpeg,
    "mirrored": mirror_scan,
}
MARKINGS: dict[str, ImagePerturbation] = {
    "calipers added": add_calipers,
    "text added": add_text,
    "screen surround added": add_surround,
    "burned-in marks erased": erase_marks,
}
