from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import explorer
from explorer.views.picture import export
from tests.views.markup_model import marked_up_model


def test_a_png_has_two_pixels_for_each_unit_and_shows_the_words(tmp_path):
    picture = explorer.examples.load("oscillator").draw()
    picture.save(tmp_path / "graph.png")
    root = ElementTree.fromstring(picture.svg)
    with Image.open(tmp_path / "graph.png") as image:
        assert (image.format, image.size) == ("PNG", (2 * int(root.get("width")), 2 * int(root.get("height"))))
        assert (np.asarray(image.convert("L")) < 60).sum() > 1000  # only text is this dark


def test_a_pdf_holds_text_and_no_bitmap(tmp_path):
    explorer.examples.load("oscillator").draw().save(tmp_path / "graph.pdf")
    content = (tmp_path / "graph.pdf").read_bytes()
    assert content.startswith(b"%PDF") and b"/Font" in content and b"/Subtype /Image" not in content


def test_a_picture_too_large_for_a_png_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(export, "_MAX_PIXELS", 1000)
    with pytest.raises(explorer.ExplorerError, match=r"Save it as \.svg or \.pdf"):
        explorer.examples.load("oscillator").draw().save(tmp_path / "graph.png")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".png", ".pdf"])
def test_markup_in_names_does_not_stop_a_conversion(tmp_path, suffix):
    explorer.load(marked_up_model()).draw().save(tmp_path / f"graph{suffix}")
    assert (tmp_path / f"graph{suffix}").stat().st_size > 1000
