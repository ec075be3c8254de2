"""Displays of a model, its facts and its values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from explorer.analysis.cost.parameters import parameter_count
from explorer.graph import Network, Origin, describe
from explorer.phrases import count
from explorer.solver import Fact
from explorer.solver.explain.conflicts import Conflict
from explorer.solver.explain.requirements import PinnedSize, Requirement
from explorer.views.display import Display, Row, Section
from explorer.views.tensors.summary import glimpse
from explorer.views.words import shorten

ROWS = 40


class Findings(Protocol):
    """What views need of `explorer.Facts`."""

    def __getitem__(self, name: str, /) -> Fact: ...
    @property
    def conflicts(self) -> Sequence[Conflict]: ...
    @property
    def requirements(self) -> Sequence[Requirement]: ...
    @property
    def pinned_sizes(self) -> Sequence[PinnedSize]: ...
    @property
    def notes(self) -> Sequence[str]: ...


def overview(network: Network) -> str:
    weights = parameter_count(network)
    parts = [network.format, count(len(network.file_nodes), "node"), count(weights, "parameter") if weights else ""]
    return ", ".join(filter(None, parts))


def model_display(network: Network) -> Display:
    def declared(name: str) -> Row:
        return name, str(network.values[name].declared)

    return Display(
        network.name,
        overview(network),
        [
            Section.of("Inputs", network.required_inputs, declared, ROWS),
            Section.of("Outputs, as declared", [name for name in network.graph.outputs if name], declared, ROWS),
            Section("File", [(key, text) for key, text in network.about.items() if text]),
        ],
    )


def inner_values(network: Network) -> list[str]:
    """What nodes compute and bodies receive, in the order of the nodes, without the model's outputs."""
    names = (
        name
        for node in network.nodes
        for name in (*(name for body in node.bodies for name in body.inputs), *node.outputs)
        if name and network.values[name].origin is not Origin.WEIGHT
    )
    outputs = set(network.graph.outputs)
    return [name for name in names if name not in outputs]


def facts_display(network: Network, facts: Findings, limit: int | None = ROWS) -> Display:
    def row(name: str) -> Row:
        return name, repr(facts[name]) + (" (as declared)" if facts[name].declared else "")

    return Display(
        network.name,
        verdict(facts),
        [
            Section.of("Inputs", network.required_inputs, row, limit),
            Section.of("Outputs", [name for name in network.graph.outputs if name], row, limit),
            *finding_sections(facts),
            Section.of("Other values", inner_values(network), row, limit),
        ],
    )


def verdict(facts: Findings) -> str:
    conflicts = count(len(facts.conflicts), "conflict") if facts.conflicts else "no conflicts"
    others = ((facts.pinned_sizes, "pinned size"), (facts.requirements, "requirement"))
    return ", ".join([conflicts, *(count(len(found), noun) for found, noun in others if found)])


def finding_sections(facts: Findings) -> list[Section]:
    def placed(found: Sequence[Requirement | PinnedSize]) -> list[Row]:
        return [(str(each), f"at '{each.node}': {each.reason}") for each in found]

    return [
        Section("Conflicts", [(str(conflict),) for conflict in facts.conflicts], alarming=True),
        Section("Pinned sizes", placed(facts.pinned_sizes), alarming=True),
        Section("Requirements", placed(facts.requirements)),
        Section("Notes", [(note,) for note in facts.notes]),
    ]


def values_section(heading: str, values: Mapping[str, Any], limit: int | None = ROWS) -> Section:
    return Section.of(heading, list(values), lambda name: value_row(name, values[name]), limit)


def value_row(label: str, data: Any) -> Row:
    return label, describe(data), shorten(glimpse(data), 120)
