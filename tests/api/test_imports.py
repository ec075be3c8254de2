import subprocess
import sys

SCRIPT = """
import sys, explorer
model = explorer.examples.load("scorer")
model.infer(), model.run({"x": [[1, 2]]})
print(*sys.modules)
"""
ON_FIRST_USE = {
    "explorer.analysis.compare",
    "explorer.analysis.edit",
    "explorer.analysis.extract",
    "explorer.analysis.precision",
    "explorer.api.debugger",
    "explorer.views.picture",
    "explorer.widgets",
}


def test_loading_solving_and_running_leave_the_other_features_unimported():
    imported = subprocess.run([sys.executable, "-c", SCRIPT], check=True, capture_output=True, text=True).stdout.split()
    assert "explorer.api.model" in imported
    assert not ON_FIRST_USE.intersection(imported)


def test_the_widget_opens_without_the_analyses():
    script = "import sys, explorer; explorer.explore(explorer.examples.load('scorer')).close(); print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout.split()
    assert "explorer.widgets.explorer" in imported
    assert not {"explorer.api.comparison", "explorer.api.cost", "explorer.api.forecast"}.intersection(imported)
