"""What the lessons import. Learners keep their notebooks, so do not rename these or the exercises."""

from explorer.course.broadcast_figure import broadcasting
from explorer.course.checking import check, load_exercises, reveal
from explorer.course.exports import stored_export
from explorer.course.minilm import fetch_minilm, plot_attention

__all__ = ["broadcasting", "check", "fetch_minilm", "load_exercises", "plot_attention", "reveal", "stored_export"]
