"""The colours of a legend stay apart for readers who lack one kind of cone."""

import itertools

import numpy as np
import pytest

from explorer.views.picture.colourings import KINDS

# On linear RGB, from Machado, Oliveira and Fernandes (2009), at full severity.
VISIONS = {
    "usual": np.eye(3),
    "protanopia": [[0.1523, 1.0526, -0.2049], [0.1145, 0.7863, 0.0992], [-0.0039, -0.0481, 1.0520]],
    "deuteranopia": [[0.3673, 0.8606, -0.2280], [0.2801, 0.6725, 0.0474], [-0.0118, 0.0429, 0.9689]],
    "tritanopia": [[1.2555, -0.0767, -0.1788], [-0.0784, 0.9308, 0.1476], [0.0047, 0.6914, 0.3039]],
}
TO_XYZ = np.array([[0.4339, 0.3762, 0.1899], [0.2126, 0.7152, 0.0722], [0.0177, 0.1095, 0.8728]])  # white is 1, 1, 1


def cielab(colour, vision):
    rgb = np.array(list(bytes.fromhex(colour[1:]))) / 255
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    x, y, z = np.cbrt(TO_XYZ @ np.clip(np.dot(vision, linear), 0, 1))
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])


@pytest.mark.parametrize("vision", VISIONS.values(), ids=VISIONS)
def test_no_two_kinds_look_alike(vision):
    """A distance of 2.3 is just noticeable. The colourings by dtype and by facts draw on the same colours."""
    for one, other in itertools.combinations(KINDS, 2):
        assert np.linalg.norm(cielab(one.colour, vision) - cielab(other.colour, vision)) > 12, (one, other)
