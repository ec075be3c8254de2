"""Converts a picture's SVG to the formats in which it can be saved."""

from __future__ import annotations

import math
from collections.abc import Callable
from xml.etree import ElementTree

from explorer.errors import InputError

_MAX_PIXELS = 64_000_000
_BEST_SCALE, _LEAST_READABLE_SCALE = 2, 0.75


def _png(svg: str) -> bytes:
    """Two pixels for each unit, or fewer if the picture is large."""
    import vl_convert  # a large library, which only saving needs

    root = ElementTree.fromstring(svg)
    width, height = int(root.attrib["width"]), int(root.attrib["height"])
    scale = min(_BEST_SCALE, math.sqrt(_MAX_PIXELS / (width * height)))
    if scale < _LEAST_READABLE_SCALE:
        raise InputError(
            f"The picture is {width:,} × {height:,}, which is too large for a readable PNG.",
            advice="Save it as .svg or .pdf, or draw it with a smaller `depth`.",
        )
    return vl_convert.svg_to_png(svg, scale)


def _pdf(svg: str) -> bytes:
    import vl_convert

    return vl_convert.svg_to_pdf(svg)


FORMATS: dict[str, Callable[[str], bytes]] = {".svg": str.encode, ".png": _png, ".pdf": _pdf}
"""For each suffix, the function from SVG text to the file's bytes."""
