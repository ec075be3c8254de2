"""Applies an edit that may change sizes, and declares the types that then hold in place of the stale ones."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from explorer.analysis.edit.declared_types import types_to_save
from explorer.formats.base import WritableFormat
from explorer.graph import Network, ValueType
from explorer.graph.rewriting import Rewrite
from explorer.graph.traversal import descendants
from explorer.solver.engine.solution import Solution
from explorer.solver.explain.conflicts import Conflict
from explorer.solver.inference import Inference


def apply_edit(format: WritableFormat, network: Network, edit: Rewrite) -> Network:
    """The edited network, with solved types. What `edit` declares stays only where the solver finds no shape."""
    edited = format.rewrite(network, replace(edit, resized=True))
    solved = types_to_save(Solution(edited))

    def type_of(name: str) -> ValueType:
        found, declared = solved(name), edited.values[name].declared
        return declared if found.shape is None and declared.shape is not None else found

    return format.rewrite(edited, Rewrite(type_of))


def declarations_after(
    network: Network, changed: Iterable[str], declared: Mapping[str, ValueType]
) -> Callable[[str], ValueType]:
    """The types in `declared` or else in the file, without the sizes of all that depends on the `changed` values."""
    stale = set(changed)
    holders = [node for name in stale for node in network.enclosing(network.values[name])]
    sources = [*stale, *(name for holder in holders for name in holder.outputs)]
    for node in (*holders, *descendants(network, sources)):
        stale.update(node.outputs, *(body.values for inner in node.walk() for body in inner.bodies))

    def type_of(name: str) -> ValueType:
        known = network.values[name].declared
        if name in stale and known.shape:
            known = replace(known, shape=(None,) * len(known.shape))
        return declared.get(name, known)

    return type_of


def new_conflicts(edited: Inference, original: Inference) -> list[Conflict]:
    known = {conflict.node for conflict in original.conflicts}
    return [conflict for conflict in edited.conflicts if conflict.node not in known]
