"""Puts another program in the place of Graphviz."""

from explorer.views.picture import graphviz_child, layout


def replace_graphviz(monkeypatch, program):
    monkeypatch.setattr(graphviz_child.shutil, "which", lambda name: None)
    monkeypatch.setattr(graphviz_child, "_BUNDLED_GRAPHVIZ", program)
    graphviz_child._bundled.stop()
    layout.lay_out.cache_clear()
