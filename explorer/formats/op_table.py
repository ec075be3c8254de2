"""Maps the nodes of a file to ops. Every format has an OpTable, and writes only its entries."""

from __future__ import annotations

import copy
import dataclasses
import difflib
import functools
import importlib
import math
import pkgutil
from types import ModuleType
from typing import TYPE_CHECKING

from explorer.errors import ExplorerError
from explorer.formats import plugins
from explorer.formats.attributes import SourceNode
from explorer.formats.op_schema import Entries, OpFactory, OpSchema, Unsupported
from explorer.graph import Call, OperandError
from explorer.graph.builder import NodeDraft
from explorer.ops.base.custom import Custom, is_registered
from explorer.ops.base.unsupported import Malformed, Refused, Unimplemented
from explorer.ops.op import Op

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


class OpTable:
    """The op types of one domain, which is the name that `register_op` knows them by.

    `types` restricts type variables for all entries, as their `where` clause would. A node of an opset after
    `newest_opset` is unknown, because its op type may have changed.
    """

    def __init__(self, domain: str, *parts: Entries, types: str = "", newest_opset: float = math.inf) -> None:
        self.domain, self.types, self.newest_opset = domain, types, newest_opset
        self.schemas: dict[str, dict[int, OpSchema]] = {}
        """By op type and version."""
        self._spellings: dict[str, str] = {}
        self._found: dict[tuple[str, int], OpSchema | None] = {}
        for part in parts:
            self._add(part)

    def _add(self, entries: Entries) -> None:
        for keys, entry in entries.items():
            schema = entry if isinstance(entry, OpSchema) else OpSchema(None, entry)
            for op_type, _, version in (key.partition("-") for key in keys.split()):
                own = dataclasses.replace(schema, shared_types=self.types)
                self.schemas[op_type] = {**self.schemas.get(op_type, {}), int(version or 0): own}
                self._spellings[op_type.lower()] = op_type

    def extended(self, entries: Entries) -> OpTable:
        """A copy with further entries, such as those that need the file that is being read."""
        table = copy.copy(self)
        table.schemas, table._spellings, table._found = dict(self.schemas), dict(self._spellings), {}
        table._add(entries)
        return table

    def version(self, op_type: str, opset: int) -> OpSchema | None:
        """The schema that an op type has in an opset."""
        versions = self.schemas.get(op_type, {})
        newest = max((since for since in versions if since <= opset <= self.newest_opset), default=None)
        return None if newest is None else versions[newest]

    def find(self, node: SourceNode) -> OpSchema | None:
        """The node's schema, perhaps from a plug-in; None if it has none, or if a user has registered an op."""
        key = node.op_type, node.opset
        if key not in self._found:
            op_type = self._spellings.get(node.op_type.lower(), "") if node.ignores_case else node.op_type
            self._found[key] = self.version(op_type, node.opset)
        schema = self._found[key] or _plugin_ops(self.domain)[0].version(*key)
        return None if schema and schema.gate is None and is_registered(self.domain, node.op_type) else schema

    def draft(self, name: str, node: SourceNode) -> NodeDraft:
        """A new draft of a node without bodies, with its op chosen."""
        draft = NodeDraft(name, node.op_type, list(node.inputs), list(node.outputs), Call(), node.attributes)
        self.interpret(node, draft)
        return draft

    def interpret(self, node: SourceNode, draft: NodeDraft) -> None:
        """Gives the draft its op and signature. A node that is unknown or invalid gets an op that says so."""
        schema = self.find(node)
        if schema is None:
            draft.op = Custom(self.domain, node.op_type, draft.attributes, len(node.outputs), self._hint(node.op_type))
            if (failure := _plugin_ops(self.domain)[1]) and not is_registered(self.domain, node.op_type):
                draft.op = Refused(f"its op is unknown. {failure}".rstrip("."))
            return
        try:
            draft.signature, draft.op, draft.gate = schema.signature(node), schema.make(node), schema.gate
        except OperandError as error:
            draft.op = stand_in(error)

    def _hint(self, op_type: str) -> str:
        """A " Did you mean...?" sentence with the known op type that is spelt most like this one, if any is close."""
        return "" if op_type in self.schemas else _nearest_op(op_type, tuple(self.schemas))


@functools.lru_cache(maxsize=256)  # a model may have many nodes of one unknown op
def _nearest_op(op_type: str, known: tuple[str, ...]) -> str:
    spellings = {name.lower(): name for name in known}
    written = op_type.lower()
    close = [name for name in spellings if sorted(name) == sorted(written)]  # swapped letters are the likeliest slip
    close = difflib.get_close_matches(written, close or spellings, n=1, cutoff=0 if close else 0.7)
    return f" Did you mean {spellings[close[0]]}?" if close else ""


@functools.cache
def _plugin_ops(domain: str) -> tuple[OpTable, ExplorerError | None]:
    """The ops that packages offer for a domain under the entry point `tgx.ops`, and the error of one that is broken."""
    table, failure = OpTable(domain), None
    for entry in plugins.installed("tgx.ops"):
        if entry.name == (domain or "ai.onnx"):
            try:
                with plugins.blaming(entry):
                    table = table.extended({key: _blamed(entry, each) for key, each in entry.load().items()})
            except ExplorerError as error:
                failure = error
    return table, failure


def _blamed(plugin: EntryPoint, entry: OpSchema | OpFactory) -> OpSchema:
    """A plug-in's entry, checked now and wrapped so that its factory's exceptions name the package."""
    schema = entry if isinstance(entry, OpSchema) else OpSchema(None, entry)
    schema.parameters  # noqa: B018 - parses the notation
    return dataclasses.replace(schema, op=plugins.blaming(plugin, OperandError)(schema.make))


def stand_in(error: OperandError) -> Op:
    """The op for a node that could not be read. It reports the error when the node is solved or run."""
    return Unimplemented(str(error)) if isinstance(error, Unsupported) else Malformed(str(error))


def entries_in(package: str, domain: str = "") -> list[Entries]:
    """The `TABLE` of each module in a package whose `DOMAIN` is `domain`; by default, of those that have none."""
    return [module.TABLE for module in _modules(package) if getattr(module, "DOMAIN", "") == domain]


@functools.cache
def _modules(package: str) -> list[ModuleType]:
    names = (module.name for module in pkgutil.iter_modules(importlib.import_module(package).__path__))
    return [importlib.import_module(f"{package}.{name}") for name in names]
