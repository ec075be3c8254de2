"""How ES modules become one script. tests/browser runs the scripts."""

import re
from pathlib import Path

from explorer import frontend

FOLDER = Path(frontend.__file__).parent
SOURCES = {path.relative_to(FOLDER).as_posix(): path.read_text(encoding="utf-8") for path in FOLDER.rglob("*.js")}
ENTRIES = ["report/page.js", *(path for path, source in SOURCES.items() if "export default" in source)]


def test_a_module_comes_once_and_before_those_that_import_it():
    defined = re.findall(r'^\$modules\["(.*)"\] =', frontend.script("report/page.js"), re.MULTILINE)
    assert defined == [
        "dom.js",
        "graph/camera.js",
        "graph/minimap.js",
        "graph/overlays.js",
        "graph/stage.js",
        "report/search.js",
    ]


def test_every_module_is_used_and_has_only_syntax_that_can_be_linked():
    scripts = "\n".join(map(frontend.script, ENTRIES))
    assert (
        re.findall(r"^\s*(?:import|export (?!default \{ render(?:: hosted\(render\))? \};)).*", scripts, re.MULTILINE)
        == []
    )
    assert {*re.findall(r'\$modules\["(.*?)"\]', scripts), *ENTRIES} == SOURCES.keys()
