"""What the lessons import. Learners keep their notebooks, so do not rename these or the exercises."""

from explorer.course.broadcast_figure import broadcasting
from explorer.course.exercise import check, reveal
from explorer.course.minilm import fetch_minilm, plot_attention

__all__ = ["broadcasting", "check", "fetch_minilm", "plot_attention", "reveal"]
