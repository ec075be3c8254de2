"""Marks a run on the graph: its current node, its breakpoints, its loops' iterations and the nodes it skipped."""

from __future__ import annotations

from explorer.graph import Branch, Loop
from explorer.phrases import count
from explorer.views.picture.outline import Group, Item, Kind
from explorer.widgets.graph import GraphPane
from explorer.widgets.reader import RunReader
from explorer.widgets.workspace import Workspace


def mark_run(graph: GraphPane, workspace: Workspace) -> None:
    if (reader := workspace.reader) is None:
        return
    debugger = reader.debugger
    here = [node] if (node := debugger.position.node) else []
    opened = [group for group in graph.drawing.folding.state if group.kind is Kind.CONTROL]
    graph.mark(
        current=here,
        failed=here if debugger.error else [],
        breakpoint=workspace.breakpoint_nodes(),
        dimmed=[*(item for group in opened for item in _untaken(reader, group)), *debugger.dead],
    )
    graph.label({group: text for group in opened if (text := _iteration_label(reader, group))})


def _iteration_label(reader: RunReader, group: Group) -> str | None:
    if group.node is None or not isinstance(group.node.op, Loop):
        return None
    if (iteration := reader.current_iterations().get(group.node.name)) is not None:
        return f"iteration {iteration:,}"
    ending = reader.debugger.ending(group.node)
    return f"ran {count(ending.trips or 0, 'time')}" if ending else None


def _untaken(reader: RunReader, group: Group) -> list[Item]:
    if (node := group.node) is None or not isinstance(node.op, Branch):
        return []
    taken = next((frame.role for frame in reader.debugger.stack if frame.node == node.name), None)
    if taken is None and (ending := reader.debugger.ending(node)):
        taken = node.bodies[ending.body].role
    others = (body for body in group.children if isinstance(body, Group) and taken not in (None, body.label))
    return [item for body in others for item in body.walk()]
