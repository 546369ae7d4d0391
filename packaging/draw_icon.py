"""Draw the application's icon: a lobulated mass, outlined, inside its convex hull."""

from pathlib import Path

import numpy as np
import shapely
from PIL import Image, ImageDraw

ICON = Path(__file__).parents[1] / "resources" / "lobula_resources" / "icon.png"
SIZE = 512
OVERSAMPLING = 4
# Each lobe's x, y and radius, as fractions of the icon's side.
LOBES = ((0.355, 0.385, 0.15), (0.64, 0.365, 0.125), (0.655, 0.635, 0.145), (0.36, 0.665, 0.11))


def draw_icon() -> Image.Image:
    side = SIZE * OVERSAMPLING
    icon = Image.new("RGBA", (side, side), "#1c1f2300")
    draw = ImageDraw.Draw(icon)

    def fill_polygon(shape: shapely.Polygon, colour: str) -> None:
        draw.polygon((np.array(shape.exterior.coords) * side).ravel().tolist(), colour)

    discs = [shapely.Point(x, y).buffer(r, 64) for x, y, r in (*LOBES, (0.5, 0.51, 0.15))]
    mass = shapely.union_all(discs).buffer(0.04).buffer(-0.04)
    fill_polygon(shapely.box(0.25, 0.25, 0.75, 0.75).buffer(0.19, 64), "#1c1f23")
    fill_polygon(mass.convex_hull.buffer(0.022), "#56b4e9")
    fill_polygon(mass.convex_hull.buffer(0.004), "#27506b")
    fill_polygon(mass.buffer(0.026), "#f0e442")
    fill_polygon(mass.buffer(-0.022), "#08090a")
    return icon.resize((SIZE, SIZE), Image.Resampling.BOX)


if __name__ == "__main__":
    draw_icon().save(ICON, optimize=True)
