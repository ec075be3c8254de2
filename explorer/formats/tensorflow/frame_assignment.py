"""Assigns each node to its frame, by the Enters and Exits before it, and gathers each frame into a body."""

from __future__ import annotations

from collections import defaultdict
from typing import NoReturn

from explorer.errors import ModelError
from explorer.formats.limits import check_nesting
from explorer.graph import Gate, GatedLoop
from explorer.graph.builder import GraphDraft, NodeDraft

Path = tuple[str, ...]
"""The names of the frames that enclose a node, outermost first."""

_ENTERS = (Gate.START, Gate.INVARIANT)


def gather_frames(nodes: list[NodeDraft]) -> list[NodeDraft]:
    """The nodes that are in no frame, with a new one for each outermost frame."""
    if not any(node.gate in (*_ENTERS, Gate.NEXT, Gate.EXIT) for node in nodes):
        return nodes
    producers = {name: node for node in nodes for name in node.outputs}
    for node in nodes:
        _check_back_edges(node, producers)
    paths = _assign(nodes, producers)
    members: dict[Path, list[NodeDraft]] = defaultdict(list)
    frames: dict[Path, NodeDraft] = {}
    taken = {node.name for node in nodes}
    for node in nodes:
        members[paths[node][:-1] if node.gate is Gate.EXIT else paths[node]].append(node)
        if node.gate in _ENTERS:
            path = _output_frame(node, paths[node])
            if path not in frames:
                frames[path] = _frame(path[-1], taken)
                members[paths[node]].append(frames[path])
            frames[path].after.append(node)
    left: dict[Path, list[str]] = defaultdict(list)
    for node in nodes:
        if node.gate is Gate.EXIT:
            node.after.append(frames[paths[node]])
        if node.gate in (Gate.EXIT, Gate.NEXT):
            left[paths[node]] += node.inputs if node.gate is Gate.EXIT else node.outputs
    for path, frame in frames.items():
        frame.bodies = [GraphDraft("frame", [], list(dict.fromkeys(left[path])), members[path])]
    return members[()]


def _frame(frame_name: str, taken: set[str]) -> NodeDraft:
    name = frame_name
    while name in taken:
        name += " frame"
    taken.add(name)
    return NodeDraft(name, "Frame", [], [], GatedLoop((), ()), scope=tuple(name.split("/")[:-1]), synthetic=True)


def _malformed(node: NodeDraft, cause: str) -> NoReturn:
    raise ModelError(f"A frame is malformed at {node.op_type} '{node.name}': {cause}.")


def _describe(path: Path) -> str:
    return f"the frame '{path[-1]}'" if path else "outside any frame"


def _output_frame(node: NodeDraft, path: Path) -> Path:
    """The frame of a node's outputs, given that of its inputs."""
    if node.gate in (Gate.EXIT, Gate.NEXT) and not path:
        _malformed(node, "it is in no frame. Feed it from a node that follows an Enter")
    if node.gate not in _ENTERS:
        return path[:-1] if node.gate is Gate.EXIT else path
    if not node.attributes.get("frame_name"):
        _malformed(node, "it names no frame. Give it the attribute 'frame_name'")
    check_nesting(len(path) + 1, f"{node.op_type} '{node.name}'")
    return (*path, node.attributes["frame_name"])


def _assign(nodes: list[NodeDraft], producers: dict[str, NodeDraft]) -> dict[NodeDraft, Path]:
    """The frame of each node's inputs. It works in topological order, so that an error names the first wrong node."""
    sources = {node: [*(producers[name] for name in node.inputs if name in producers), *node.after] for node in nodes}
    awaited = {node: {source for source in sources[node] if source.gate is not Gate.NEXT} for node in nodes}
    followers: dict[NodeDraft, list[NodeDraft]] = defaultdict(list)
    for node in nodes:
        for source in awaited[node]:
            followers[source].append(node)
    paths: dict[NodeDraft, Path] = {}
    output_frames: dict[NodeDraft, Path] = {}
    ready = [node for node in nodes if not awaited[node]]
    for node in ready:
        paths[node] = _common_frame(node, sources[node], output_frames)
        output_frames[node] = _output_frame(node, paths[node])
        for follower in followers[node]:
            awaited[follower].remove(node)
            if not awaited[follower]:
                ready.append(follower)
    for node in nodes:
        if node.gate is Gate.MERGE:
            _common_frame(node, sources[node], output_frames)  # now with its back edges
        elif node not in paths and node.gate in (*_ENTERS, Gate.NEXT, Gate.EXIT):
            _malformed(node, "it is on or after a cycle with no NextIteration in it. Put one on the back edge")
    return {node: paths.get(node, ()) for node in nodes}


def _common_frame(node: NodeDraft, sources: list[NodeDraft], output_frames: dict[NodeDraft, Path]) -> Path:
    frames = {output_frames[source]: source.name for source in sources if source in output_frames}
    if len(frames) > 1:
        one, other, *_ = (f"'{name}' from {_describe(path)}" for path, name in frames.items())
        _malformed(node, f"it takes {one} and {other}. Bring values in through an Enter, and out through an Exit")
    return next(iter(frames), ())


def _check_back_edges(node: NodeDraft, producers: dict[str, NodeDraft]) -> None:
    gates = [producers[name].gate if name in producers else None for name in node.inputs]
    if any(earlier.gate is Gate.NEXT for earlier in node.after) or (Gate.NEXT in gates and node.gate is not Gate.MERGE):
        _malformed(node, "it follows a NextIteration, which only a Merge may read. Put a Merge between them")
    if Gate.NEXT in gates and [gate for gate in gates if gate is not Gate.NEXT] != [Gate.START]:
        _malformed(node, "beside its NextIteration it needs one other input: an Enter without 'is_constant'")
