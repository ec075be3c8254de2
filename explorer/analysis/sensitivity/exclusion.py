"""Chooses the nodes to leave in float: the measurements propose them, and runs decide."""

from __future__ import annotations

import bisect
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from explorer.analysis.sensitivity.groups import SiteGroup
from explorer.analysis.sensitivity.names import quantiser_names, unnamed_nodes
from explorer.analysis.sensitivity.pipeline import SensitivityResult
from explorer.analysis.sensitivity.ranking import Measurement
from explorer.analysis.sensitivity.simulation import Simulation
from explorer.graph import Node
from explorer.notes import Note
from explorer.phrases import quoted

Step: TypeAlias = frozenset[Node]
"""The nodes that must all be excluded to remove one group of sites."""

_IMPROVED = 0.9
_MOST_PRUNED = 12  # trying to drop each step of a longer list would take more runs than it is worth


class Exclusion(list[str]):
    """Names for a quantiser's list of nodes to leave out, and the outcome of a run without their rounding.

    Attributes:
        nodes: The same nodes, by their names in the float model.
        error, kl: The error and the KL divergence of the outputs in that run.
        confirmed: Whether that run reached the error asked for, or else lowered the error by a tenth. It is False
            if the simulation does not account for the quantised model, or if `unnamed` is not empty.
        unnamed: The nodes that a quantiser cannot find until `exclude` has written a `named_copy`.
        notes: Why the list may fall short.
    """

    nodes: list[str]
    error: float
    kl: float | None
    confirmed: bool
    unnamed: list[str]
    notes: list[Note]


def find_exclusion(result: SensitivityResult, count: int | None, error: float | None, *, is_renamed: bool) -> Exclusion:
    """With `is_renamed`, the names are for a copy of the model in which every node has one."""
    simulation = result.simulation
    nodes = _choose_nodes(simulation, result.measurements, count, error)
    harm = simulation.harm_without(nodes)
    found = Exclusion(quantiser_names(simulation.network, result.quantised, nodes, simulation.groups))
    found.unnamed = [] if is_renamed else [node.name for node in unnamed_nodes(simulation.network, nodes)]
    is_reached = harm.error <= _IMPROVED * result.simulated.error if error is None else harm.error <= error
    found.nodes, found.error, found.kl = [node.name for node in nodes], harm.error, harm.kl
    found.confirmed = is_reached and not result.doubts and not found.unnamed
    found.notes = list(_shortfalls(result, found, error))
    return found


def _shortfalls(result: SensitivityResult, found: Exclusion, wanted: float | None) -> Iterator[Note]:
    if found.unnamed:
        yield Note(
            f"The file gives no name to {quoted(found.unnamed)}, so a quantiser would ignore this list. Write a copy "
            "with names (`named_copy` in Python, --named-copy in tgx), and quantise that copy.",
            "nodes_unnamed",
            found.unnamed,
        )
    yield from result.doubts
    if wanted is not None and found.error > wanted:
        yield Note(f"These nodes leave an error of {found.error:.3g}, not {wanted:g}. Allow more.", "error_not_reached")
    nodes = set(map(result.simulation.network.node, found.nodes))
    exposed = (group for group in result.simulation.groups if group.remedies and group.needed_by <= nodes)
    if names := [group.node.name for group in exposed if not any(each <= nodes for each in group.remedies)]:
        yield Note(
            f"onnxruntime quantises {quoted(names)} again as it loads the model, because the values on both sides stay "
            'quantised. Allow more nodes, or open the session with disabled_optimizers=["WeightBiasQuantization"].',
            "requantised_on_load",
            names,
        )
    worst = result.measurements[0]
    needed = [node.name for node in _nodes([worst.group.needed_by])]
    if not worst.group.needed_by <= nodes and worst.error > max(found.error / 2, wanted or 0) and len(needed) > 1:
        sentence = f"The worst site stays quantised unless {len(needed)} nodes are all excluded: {quoted(needed)}."
        yield Note(sentence, "worst_site_stays", needed)


def _choose_nodes(
    simulation: Simulation, measurements: Sequence[Measurement], count: int | None, error: float | None
) -> list[Node]:
    """At most `count` nodes, and no more than are needed to reach `error`. The most useful come first."""

    def error_without(steps: Sequence[Step]) -> float:
        return simulation.harm_without(_nodes(steps)).error

    limit = len(simulation.network.nodes) if count is None else count
    steps = _greedy(measurements, limit, per_node=True)
    if count is not None:  # a step of many nodes may be worth more than all the small ones that would crowd it out
        steps = min([], steps, _greedy(measurements, limit, per_node=False), key=error_without)
    if error is None or error_without(steps) > error:
        return _nodes(steps)
    length = 1
    while length < len(steps) and error_without(steps[:length]) > error:
        length *= 2
    lengths = range(min(length, len(steps)))
    steps = steps[: bisect.bisect_left(lengths, True, length // 2, key=lambda n: error_without(steps[:n]) <= error)]
    for step in steps[::-1] if len(steps) <= _MOST_PRUNED else ():
        if error_without(others := [each for each in steps if each != step]) <= error:
            steps = others
    return _nodes(steps)


def _greedy(measurements: Sequence[Measurement], limit: int, *, per_node: bool) -> list[Step]:
    """Takes the step that removes the most noise, again and again. It assumes that the noise of sites adds up."""
    removes: dict[Step, set[SiteGroup]] = defaultdict(set)
    noise = {each.group: each.error**2 for each in measurements if each.error}
    for group in noise:
        for step in [step for step in group.remedies if len(step) <= limit] or [group.needed_by]:
            removes[step].add(group)
    touching: dict[Node, list[Step]] = defaultdict(list)
    for step in removes:
        for node in step:
            touching[node].append(step)
    chosen: set[Node] = set()

    def removed_by(step: Step) -> set[SiteGroup]:
        new = step - chosen
        completed = (other for node in new for other in touching[node] if other - chosen <= new)
        return {group for other in completed for group in removes[other] if group in noise}

    def gain(step: Step) -> float:
        return math.fsum(map(noise.__getitem__, removed_by(step))) / (len(step - chosen) if per_node else 1)

    steps: list[Step] = []
    while gains := {step: gain(step) for step in removes if 0 < len(step - chosen) <= limit - len(chosen)}:
        if not gains[best := max(gains, key=gains.__getitem__)]:
            break
        for group in removed_by(best):
            del noise[group]
        steps.append(best)
        chosen |= best
    return steps


def _nodes(steps: Sequence[Step]) -> list[Node]:
    return list(dict.fromkeys(node for step in steps for node in sorted(step, key=lambda node: node.index)))
