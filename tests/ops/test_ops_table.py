import runpy
from pathlib import Path


def test_the_table_of_ops_is_current():
    script = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "make_ops_table.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"](), "run: python docs/make_ops_table.py"
