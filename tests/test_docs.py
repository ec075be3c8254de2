import re
from pathlib import Path

from explorer.ops import custom

DOCS = Path(__file__).parent.parent / "docs"


def test_the_examples_of_the_api_page_run_and_their_assertions_hold(monkeypatch):
    monkeypatch.setattr(custom, "_registry", {})
    examples = re.findall(r"```python\n(.*?)```", (DOCS / "api.md").read_text(encoding="utf-8"), re.DOTALL)
    assert len(examples) == 5
    exec("\n".join(examples), {})


def test_links_between_the_pages_lead_somewhere():
    for page in (*DOCS.glob("*.md"), DOCS.parent / "README.md"):
        for target in re.findall(r"\]\(((?!https?:)[^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
