"""A comparison as a colouring of the graph, with a table that is linked to it."""

from __future__ import annotations

from explorer.analysis.compare.outcome import Tally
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
    network, tallies, first = result.network, result.outcome.tallies, result.outcome.first
    unmatched = {name: node for name in result.unmatched if (node := network.producer(name))}
    places = {node.name: _UNMATCHED for node in unmatched.values()}
    for tally in tallies.values():
        places[tally.worst.node] = max(places.get(tally.worst.node, _AGREES), _place(tally))
    ranked = sorted(tallies.values(), key=lambda each: (_place(each), _error(each)), reverse=True)
    entries = [tally.worst_own or tally.worst for tally in ranked]
    if first is not None:
        places[first.node] = _FIRST
        entries = [first, *(each for each in entries if each.name != first.name)]
    rows = [Row(each.node, cells(each, network), each.name, each.iterations) for each in entries]
    rows += [Row(node.name, (name, node.op_type, "", "", "", "", "no match"), name) for name, node in unmatched.items()]
    ports = {name: _place(tallies[name]) for name in network.graph.outputs if name in tallies}
    return Overlay(Colouring("Comparison", _LEGEND, places, ports), headline(result), COLUMNS, rows)


def _place(tally: Tally) -> int:
    return _ADDS if tally.worst_own else _DIVERGES if tally.first_diverging else _AGREES


def _error(tally: Tally) -> float:
    return (tally.worst_own.own if tally.worst_own else tally.worst.relative) or 0
