"""The colours that pictures, figures and widgets share. They are safe for colour-blind readers."""

from explorer.graph import Category

BLUE, SKY, GREEN, YELLOW = "#0072b2", "#56b4e9", "#009e73", "#e8dc3a"
ORANGE, RED, PINK, VIOLET, GREY = "#e69f00", "#d55e00", "#a8406f", "#8660e6", "#8a94a0"
SCOPE = "#4f7396"

CATEGORIES = {
    Category.LAYER: BLUE,
    Category.ELEMENTWISE: SKY,
    Category.ACTIVATION: RED,
    Category.NORMALISATION: GREEN,
    Category.POOL: GREEN,
    Category.REDUCTION: GREEN,
    Category.INDEX: ORANGE,
    Category.CONTAINER: ORANGE,
    Category.LOGIC: YELLOW,
    Category.QUANTISATION: PINK,
    Category.RANDOM: PINK,
    Category.STATE: PINK,
    Category.CONTROL: VIOLET,
}
"""The colour of each op category. The other categories only move or relabel data, and are grey."""

SEQUENTIAL = ("#440154", "#46327e", "#365c8d", "#277f8e", "#1fa187", "#4ac16d", "#a0da39", "#fde725")
DIVERGING = ("#053061", "#2f79b5", "#87beda", "#f7f7f7", "#f5a886", "#c94741", "#67001f")
NAN, INFINITY = "#ff00d4", "#00e5ff"
SPECIALS = {"NaN": NAN, "inf": INFINITY}
DIVERGING_ON_DARK = ("#b5dcff", "#55a2e8", "#2a5a8c", "#23262b", "#8c3f2c", "#e57a4d", "#ffd0a8")
SERIES = (BLUE, ORANGE, GREEN, RED, SKY, PINK, YELLOW, VIOLET)
GREYS = ("#000000", "#ffffff")
