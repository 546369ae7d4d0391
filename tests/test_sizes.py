import math

import pytest

from lobula import Outline
from lobula.io.image import Image
from lobula.sizes import lesion_size
from tests.export.factories import make_ellipse
from tests.io.factories import make_speckle


def test_lesion_size_uses_anisotropic_pixel_spacing():
    image = Image.from_array(make_speckle(), mm_per_pixel=(0.1, 0.4))
    size = lesion_size(image, make_ellipse(40, 30, 30, 15))
    assert (size.longest, size.perpendicular) == pytest.approx((12, 6), rel=1e-3)
    assert size.area == pytest.approx(math.pi * 6 * 3, rel=1e-3)
    assert (size.diameters_text, size.area_text) == ("12.0 × 6.0 mm", "56.5 mm²")


def test_lesion_size_is_in_pixels_without_scale_and_none_if_self_intersecting():
    image = Image.from_array(make_speckle())
    assert lesion_size(image, make_ellipse(40, 30, 30, 15)).diameters_text == "60 × 30 px"
    assert lesion_size(image, Outline([(0, 0), (30, 20), (30, 0), (0, 40)])) is None
