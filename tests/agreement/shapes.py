import numpy as np

from lobula import Outline


def make_box(x0, y0, x1, y1, frame=None):
    return Outline([(x0, y0), (x1, y0), (x1, y1), (x0, y1)], frame=frame)


def make_ellipse(x, y, a, b=None, point_count=360):
    angles = np.linspace(0, 2 * np.pi, point_count, endpoint=False)
    return Outline(np.c_[x + a * np.cos(angles), y + (b or a) * np.sin(angles)])


def make_blob(rng, x=200, y=200, radius=60, point_count=90):
    angles = np.linspace(0, 2 * np.pi, point_count, endpoint=False)
    harmonics = sum(
        rng.uniform(0, 0.1) * np.cos(k * angles + rng.uniform(0, 7)) for k in (1, 2, 3, 7)
    )
    radii = radius * (1 + harmonics)
    return Outline(np.c_[x + radii * np.cos(angles), y + radii * np.sin(angles)])
