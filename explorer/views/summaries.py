"""A model, its facts, its values and its attributes as displays, as text and as plain data for JSON."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from explorer.evaluator.engine import Engine
from explorer.graph import Network, Origin, SourceLocation, describe
from explorer.graph.dtypes import dtype_name
from explorer.inputs.files.writing import to_json
from explorer.notes import Note
from explorer.phrases import count
from explorer.solver import Fact
from explorer.solver.blame.sites import BakedSize
from explorer.solver.explain.conflicts import Conflict
from explorer.solver.explain.requirements import PinnedSize, Requirement
from explorer.views.display import Display, Row, Section
from explorer.views.plain_words import NON_EMPTY, not_empty_line, notable, plain_form, shown_baked_sizes
from explorer.views.tensors.summary import glimpse
from explorer.views.words import element, shorten

ROWS = 40
_MAX_ITEMS = 16
_BAKED_FIELDS = "node", "operand", "attribute", "element", "axis", "constant", "value", "fails_at", "is_certain"
_REQUIREMENT_FIELDS = "node", "reason", "declared", "says_not_empty", "advice"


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
    def baked_sizes(self) -> Sequence[BakedSize]: ...
    @property
    def notes(self) -> Sequence[Note]: ...


def overview(network: Network) -> str:
    from explorer.analysis.cost.parameters import parameter_count  # on first use, to keep `import explorer` quick

    weights = parameter_count(network)
    parts = [network.format, count(len(network.file_nodes), "node"), count(weights, "parameter") if weights else ""]
    return ", ".join(filter(None, parts))


def engine_section(engine: Engine) -> Section:
    """Says whose kernels compute the values. It is empty if they are all the explorer's own."""
    return Section(f"Engine, {engine.name}", [(sentence,) for sentence in engine.notes])


def model_display(network: Network, engine: Engine) -> Display:
    def declared(name: str) -> Row:
        return name, str(network.values[name].declared)

    return Display(
        network.name,
        overview(network),
        [
            Section.of("Inputs", network.required_inputs, declared, ROWS),
            Section.of("Outputs, as declared", [name for name in network.graph.outputs if name], declared, ROWS),
            Section("File", [(key, text) for key, text in network.about.items() if text]),
            engine_section(engine),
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
    exact: list[Row] = []

    def row(name: str) -> Row:
        if plain := plain_form(facts, name):
            exact.append((name, repr(facts[name])))
        text = f"{plain!r} ({NON_EMPTY})" if plain else repr(facts[name])
        return name, text + (" (as declared)" if facts[name].declared else "")

    return Display(
        network.name,
        verdict(facts),
        [
            Section.of("Inputs", network.required_inputs, row, limit),
            Section.of("Outputs", [name for name in network.graph.outputs if name], row, limit),
            *finding_sections(facts),
            Section.of("Other values", inner_values(network), row, limit),
            Section("Exact forms, for empty inputs too", exact, folded=True),
        ],
    )


def verdict(facts: Findings) -> str:
    conflicts = count(len(facts.conflicts), "conflict") if facts.conflicts else "no conflicts"
    others = ((facts.pinned_sizes, "pinned size"), (notable(facts.requirements), "requirement"))
    unchecked = ["some nodes not checked"] if any(note.kind == "no_rule" for note in facts.notes) else []
    return ", ".join([conflicts, *(count(len(found), noun) for found, noun in others if found), *unchecked])


def finding_sections(facts: Findings) -> list[Section]:
    def placed(found: Sequence[Requirement | PinnedSize]) -> list[Row]:
        return [(str(each), f"at '{each.node}': {each.reason}") for each in found]

    def requirement_rows() -> Iterator[Row]:
        for each in notable(facts.requirements):
            yield from placed([each])
            yield from [("", each.advice)] if each.advice else []

    required, quiet = list(requirement_rows()), not_empty_line(facts.requirements)
    return [
        Section("Conflicts", [(str(conflict),) for conflict in facts.conflicts], alarming=True),
        Section("Pinned sizes", placed(facts.pinned_sizes), alarming=True),
        Section("Baked sizes", [(str(site),) for site in shown_baked_sizes(facts)]),
        Section("Requirements", required),
        Section("" if required else "Requirements", [(quiet,)] if quiet else []),
        Section("Notes", [(note,) for note in facts.notes]),
    ]


def values_section(heading: str, values: Mapping[str, Any], limit: int | None = ROWS) -> Section:
    return Section.of(heading, list(values), lambda name: value_row(name, values[name]), limit)


def value_row(label: str, data: Any) -> Row:
    return label, describe(data), shorten(glimpse(data), 120)


def attribute_text(value: Any, redact: Callable[[str], str] = str) -> str:
    """`redact` sees a long string before it is shortened, since a path that is cut in two cannot be recognised."""
    if isinstance(value, np.ndarray):
        return f"{describe(value)} {glimpse(value)}"
    if isinstance(value, list | tuple):
        rest = f", … {len(value):,} in all" if len(value) > _MAX_ITEMS else ""
        return f"[{', '.join(attribute_text(item, redact) for item in value[:_MAX_ITEMS])}{rest}]"
    return shorten(f"{value:.7g}" if isinstance(value, float) else redact(element(value)), 400)


def fact_record(fact: Fact, plain: Fact | None = None) -> dict[str, Any]:
    return {
        "text": str(fact),
        "dtype": None if fact.dtype is None else dtype_name(fact.dtype),
        "shape": to_json(fact.shape),
        "value": None if fact.value is None else to_json(fact.value.tolist()),
        "declared": fact.declared,
        **({} if plain is None else {"plain": str(plain)}),
    }


def location_record(location: SourceLocation | None) -> dict[str, Any] | None:
    """The file is named without its folders."""
    if location is None:
        return None
    file = location.frame and location.frame.file_name
    return {"module": location.module, "file": file, "line": location.line, "text": location.text}


def findings_record(facts: Findings) -> dict[str, Any]:
    return {
        "conflicts": [
            {"node": each.node, "message": each.message, "suspects": list(each.suspects), "text": str(each)}
            | {"location": location_record(each.location)}
            for each in facts.conflicts
        ],
        "pinned_sizes": [
            {"name": each.name, "value": each.value, "node": each.node, "reason": each.reason}
            for each in facts.pinned_sizes
        ],
        "baked_sizes": [
            {**{key: getattr(each, key) for key in _BAKED_FIELDS}, "follows": str(each.follows)}
            | {"location": location_record(each.location)}
            for each in facts.baked_sizes
        ],
        "requirements": [
            {"condition": str(each), **{key: getattr(each, key) for key in _REQUIREMENT_FIELDS}}
            for each in facts.requirements
        ],
        "notes": list(facts.notes),
    }
