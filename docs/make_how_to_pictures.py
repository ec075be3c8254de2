"""Saves the `picture` that each how-to page's code makes: `python -m docs.make_how_to_pictures`. It needs torch."""

import contextlib
import tempfile
from pathlib import Path

from matplotlib.figure import Figure

from tests.support.manual import run_examples

if __name__ == "__main__":
    for page in sorted(Path(__file__).with_name("how-to").glob("*.md")):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            picture = run_examples(page)["picture"]
            save = picture.savefig if isinstance(picture, Figure) else picture.save
            save(page.with_suffix(".png"))
