"""The values that one name takes, in order."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from explorer.evaluator.readonly import read_only
from explorer.phrases import count
from explorer.views import summaries
from explorer.views.display import Display, Displayed, Row, Section

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class History(Displayed, Sequence[Any]):
    """The values that one name takes, as a read-only sequence. Made by `Debugger.history` and `Session.history`.

    >>> debugger = explorer.examples.load("doubling_onnx").debug({"x": 1, "limit": 8})
    >>> history = debugger.history("next")
    >>> np.array(history).tolist(), history.iterations
    ([2.0, 4.0, 8.0], ((0,), (1,), (2,)))
    """

    def __init__(
        self, name: str, values: Sequence[Any], iterations: Sequence[tuple[int, ...]], *, over_calls: bool = False
    ) -> None:
        self.name = name
        self.iterations = tuple(iterations)
        """For each value, the iterations of the loops around it. In a session, the call's number comes first."""
        self._values, self._over_calls = values, over_calls

    def __len__(self) -> int:
        return len(self.iterations)

    def __iter__(self) -> Iterator[Any]:
        return map(read_only, self._values)

    def __getitem__(self, index: Any) -> Any:
        return read_only(self._values[index])

    def plot(self, kind: str | None = None) -> Figure:
        """Returns a matplotlib Figure of the values over time.

        Args:
            kind: "lines", a min–max "band", a "heatmap" or the "shape". By default, what suits the values.
        """
        from explorer.views.tensors.history import plot_history  # matplotlib is slow to import

        return plot_history(self.name, self, self.iterations, kind=kind, over_calls=self._over_calls)

    def _display(self) -> Display:
        def row(at: int) -> Row:
            return summaries.value_row(", ".join(map(str, self.iterations[at])), self[at])

        section = Section.of("In order", range(len(self)), row, summaries.ROWS // 2)
        return Display(f"History of {self.name!r}", count(len(self), "value"), [section])
