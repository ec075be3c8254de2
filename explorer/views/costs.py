"""A model's costs as tables and as an overlay on the graph."""

from __future__ import annotations

import bisect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from explorer.analysis.cost.costs import Costs, Share, by_scope
from explorer.dims import Dim, Size, evaluate, symbols_of
from explorer.graph import Network, Node
from explorer.phrases import count
from explorer.settings import in_bytes
from explorer.views import palette
from explorer.views.display import Display, Section
from explorer.views.overlay import Colouring, Overlay, Row, Swatch
from explorer.views.words import shorten

ROWS = 10
_LONGEST_FORMULA = 100
_BOUNDS = 0.001, 0.01, 0.05, 0.2
_LEGEND = (
    Swatch(palette.GREY, "under 0.1%"),
    Swatch(palette.SKY, "to 1%"),
    Swatch(palette.BLUE, "to 5%"),
    Swatch(palette.ORANGE, "to 20%"),
    Swatch(palette.RED, "more"),
    Swatch(palette.PINK, "unknown"),
)
_MEASURES = (  # the label, the field of the known part, and the field of the exact amount
    ("time", "seconds", "seconds"),
    ("multiply-accumulates", "known_macs", "macs"),
    ("activations", "known_activation_bytes", "activation_bytes"),
)
_Key = TypeVar("_Key")


def large(number: int) -> str:
    for unit, size in (("T", 10**12), ("G", 10**9), ("M", 10**6)):
        if number >= size:
            return f"{min(number, 10**300) / size:.4g} {unit}"
    return f"{number:,}"


def duration(seconds: float) -> str:
    if seconds >= 0.9995:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 0.9995e-3 else f"{seconds * 1e6:.3g} µs"


class _Table:
    """Ranks nodes and scopes by the best available measure, with example sizes in place of symbols."""

    def __init__(self, costs: Costs) -> None:
        self._costs, self._whole = costs, costs.whole
        nonzero = (measure for measure in _MEASURES if getattr(self._whole, measure[1]))
        self.measure, self._measure, self._exact_measure = next(nonzero, _MEASURES[1])
        self._in_all = self.number(getattr(self._whole, self._measure))
        self._has_formulas = isinstance(self._whole.known_macs, Dim)
        self.columns = ["share", *(["time"] if costs.is_measured else []), "MACs", "parameters", "activations"]
        if self._has_formulas:
            self.columns.append("MACs for any sizes")
        used = symbols_of(self._whole.known_macs, self._whole.known_activation_bytes)
        self.symbols = [(name, meaning) for name, meaning in costs.symbols.items() if name in used]
        self.sizes = ", ".join(f"{name} = {size}" for name, size in costs.examples.items() if name in used)

    def number(self, amount: Any) -> Any:
        return evaluate(amount, self._costs.examples) if isinstance(amount, Dim) else amount

    def fraction(self, share: Share) -> float | None:
        part = self.number(getattr(share, self._measure))
        if part is None or (not part and getattr(share, self._exact_measure) is None):
            return None
        return part / self._in_all if self._in_all else 0.0

    def ranked(self, shares: Mapping[_Key, Share]) -> list[_Key]:
        def key(item: _Key) -> tuple[float, float]:
            return self.fraction(shares[item]) or 0, self.number(shares[item].known_activation_bytes) or 0

        return sorted(shares, key=key, reverse=True)

    def cells(self, share: Share) -> list[str]:
        fraction, formula = self.fraction(share), str(share.macs) if isinstance(share.macs, Dim) else ""
        return [
            "?" if fraction is None else f"{fraction:.1%}",
            *([] if share.seconds is None else [duration(share.seconds)]),
            self._amount(share.macs, share.known_macs, large),
            large(share.parameters),
            self._amount(share.activation_bytes, share.known_activation_bytes, in_bytes),
            *([formula if len(formula) <= _LONGEST_FORMULA else "…"] if self._has_formulas else []),
        ]

    def _amount(self, exact: Size | None, known: Size, written: Callable[[int], str]) -> str:
        number = self.number(known)
        if number is None or (exact is None and not number):
            return "unknown"
        return f"at least {written(number)}" if exact is None else written(number)

    def totals(self) -> list[tuple[str, str, str]]:
        """The totals of the model: a label, an amount and, if it is short enough to read, a formula."""
        whole, peak = self._whole, self._costs.peak_bytes
        rows = [("parameters", large(whole.parameters), "")]
        for label, exact, known, written in (
            ("multiply-accumulates", whole.macs, whole.known_macs, large),
            ("activations, in all", whole.activation_bytes, whole.known_activation_bytes, in_bytes),
        ):
            formula = str(known) if isinstance(known, Dim) else ""
            is_long = len(formula) > 2 * _LONGEST_FORMULA
            formula = f"a formula of {len(formula):,} characters" if is_long else formula
            rows.append((label, self._amount(exact, known, written), formula))
        rows += [] if peak is None else [("activations, at the peak", in_bytes(peak), "")]
        return rows + ([] if whole.seconds is None else [("time in kernels", duration(whole.seconds), "")])


def _main_scopes(scopes: Mapping[tuple[str, ...], Share], table: _Table) -> dict[str, Share]:
    """The outermost scopes. One that costs over half of the model is replaced by the scopes in it."""

    def split(path: tuple[str, ...]) -> list[tuple[str, ...]]:
        inner = [each for each in scopes if each[:-1] == path]
        if path and (not inner or (table.fraction(scopes[path]) or 0) <= 0.5):
            return [path]
        return [found for each in inner for found in split(each)]

    return {"/".join(path): scopes[path] for path in split(())}


def display(network: Network, costs: Costs, limit: int | None = ROWS) -> Display:
    table = _Table(costs)

    def ranking(
        heading: str, columns: Sequence[str], shares: Mapping[_Key, Share], label: Callable[[_Key], Sequence[str]]
    ) -> Section:
        ranked = table.ranked(shares)
        rows = [(*label(item), *table.cells(shares[item])) for item in ranked[:limit]]
        header = [(*columns, *table.columns)] if rows else []
        return Section(f"{heading}, by {table.measure}", header + rows, omitted=len(ranked) - len(rows))

    def about(node: Node) -> tuple[str, ...]:
        runs = table.number(costs.own[node].runs)
        return node.name, node.op_type, "?" if runs is None else large(runs)

    return Display(
        f"Cost of {network.name}",
        _basis(costs, table),
        [
            Section("", table.totals()),
            Section.of("Symbols", table.symbols, tuple, limit),
            Section.of("Not known", list(costs.unknown.items()), tuple, limit),
            Section("Notes", [(note,) for note in costs.notes]),
            ranking("Scopes", ["scope"], _main_scopes(by_scope(network, costs.own), table), lambda name: [name]),
            ranking("Nodes", ["node", "op", "runs"], costs.own, about),
        ],
    )


def _basis(costs: Costs, table: _Table) -> str:
    if costs.is_measured:
        return "counted in a run"
    return f"inferred, with numbers for {table.sizes}" if table.sizes else "inferred without running"


def overlay(costs: Costs) -> Overlay:
    table = _Table(costs)
    fractions = {node.name: table.fraction(share) for node, share in costs.own.items()}
    places = {
        name: len(_LEGEND) - 1 if fraction is None else bisect.bisect_right(_BOUNDS, fraction)
        for name, fraction in fractions.items()
        if fraction != 0
    }
    rows = [
        Row(node.name, [node.name, node.op_type, *table.cells(costs.own[node])], next(filter(None, node.outputs), None))
        for node in table.ranked(costs.own)
    ]
    totals = "; ".join(f"{label}: {amount}" for label, amount, _ in table.totals())
    unknown = f" The cost of {count(len(costs.unknown), 'node')} is not known." if costs.unknown else ""
    return Overlay(
        Colouring(f"Share of {table.measure}", _LEGEND, places),
        f"Cost, {shorten(_basis(costs, table), 120)} ({totals}).{unknown}",
        ["node", "op", *table.columns],
        rows,
    )
