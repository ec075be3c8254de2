"""A comparison as a colouring of the graph, with a table that is linked to it."""

from __future__ import annotations

from explorer.analysis.compare.outcome import ValueStats
from explorer.analysis.compare.result import ComparisonResult
from explorer.views import palette
from explorer.views.compare.phrases import COLUMNS, cells, headline
from explorer.views.overlay import Colouring, Overlay, Row, Swatch

_LEGEND = (
    Swatch(palette.GREY, "no match"),
    Swatch(palette.SKY, "agrees"),
    Swatch(palette.YELLOW, "diverges"),
    Swatch(palette.RED, "adds an error of its own"),
    Swatch(palette.VIOLET, "first divergence"),
)
_UNMATCHED, _AGREES, _DIVERGES, _ADDS, _FIRST = range(len(_LEGEND))


def overlay(result: ComparisonResult) -> Overlay:
    network, stats, first = result.network, result.outcome.stats, result.outcome.first
    unmatched = {name: node for name in result.unmatched if (node := network.producer(name))}
    places = {node.name: _UNMATCHED for node in unmatched.values()}
    for entry in stats.values():
        places[entry.worst.node] = max(places.get(entry.worst.node, _AGREES), _place(entry))
    ranked = sorted(stats.values(), key=lambda each: (_place(each), _error(each)), reverse=True)
    entries = [entry.worst_own or entry.worst for entry in ranked]
    if first is not None:
        places[first.node] = _FIRST
        entries = [first, *(each for each in entries if each.name != first.name)]
    rows = [Row(each.node, cells(each, network), each.name, each.iterations) for each in entries]
    rows += [Row(node.name, (name, node.op_type, "", "", "", "", "no match"), name) for name, node in unmatched.items()]
    ports = {name: _place(stats[name]) for name in network.graph.outputs if name in stats}
    return Overlay(Colouring("Comparison", _LEGEND, places, ports), headline(result), COLUMNS, rows)


def _place(entry: ValueStats) -> int:
    return _ADDS if entry.worst_own else _DIVERGES if entry.first_diverging else _AGREES


def _error(entry: ValueStats) -> float:
    return (entry.worst_own.own if entry.worst_own else entry.worst.relative) or 0
