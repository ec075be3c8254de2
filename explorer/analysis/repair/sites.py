"""The nodes whose targets may be baked, as ops that let one solve try other targets at all of them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from explorer.analysis.repair.targets import Sizes, broadcast_targets, reshape_targets
from explorer.dims import Dim, Size, product, substitute, symbol, symbols_of
from explorer.dims.algebra import exact_quotient
from explorer.graph import Call, Container, Graph, Network, Node, Provider
from explorer.graph.rewriting import Probe, Target
from explorer.ops.array.broadcasting import Expand
from explorer.ops.array.creation import Fill
from explorer.ops.array.layout import Tile
from explorer.ops.array.reshaping import Reshape
from explorer.ops.base.wrappers import BoundOperands, Wrapper
from explorer.ops.op import Op
from explorer.solver import Rules, Variable
from explorer.solver.blame.sites import BakedSize
from explorer.solver.engine.solution import Solution


@dataclass(frozen=True)
class Change:
    """A node whose target a repair changes.

    Attributes:
        node: Its name.
        old: The target that it has in the original, such as `(1, 64)`.
        new: The target that it is given, in the inputs' symbols, such as `(batch, 64)`.
    """

    node: str
    old: Sizes
    new: Sizes

    def __str__(self) -> str:
        return f"[{', '.join(map(str, self.old))}] becomes [{', '.join(map(str, self.new))}]"

    def __repr__(self) -> str:
        return f"<Change: {self} at {self.node!r}>"


@dataclass(eq=False)
class Site:
    """A Reshape, Expand, Tile or Fill whose last operand, its target, the solver knows."""

    node: Node
    op: Op
    traced: Mapping[str, int]
    batches: frozenset[str]
    hinted: Mapping[int, Size]
    """What the solver says that elements of the target should follow."""
    kind: object = None
    """Equal for sites that look alike, as in the layers of a model."""
    candidate_count: int = field(default=1, init=False)
    """The most candidates that any solve has found."""

    def choose(self, choice: int, dims: Sizes, target: Sizes) -> Sizes | None:
        """A candidate for the target, given the input's dims; None if that is the target that the node has."""
        if isinstance(self.op, Reshape):
            copies = self.op.zero_copies
            target = tuple(
                dims[at] if copies and size == 0 and at < len(dims) else size for at, size in enumerate(target)
            )
            candidates = reshape_targets(dims, target, self.traced, self.batches)
        else:
            repeated = tuple(1 if dim == 1 else 0 for dim in dims) if isinstance(self.op, Tile) else dims
            hint = tuple(self.hinted.get(at, size) for at, size in enumerate(target))
            candidates = broadcast_targets(repeated, target, self.traced)
            candidates = list(dict.fromkeys([candidates[0], *([hint] if self.hinted else []), *candidates]))
        self.candidate_count = max(self.candidate_count, len(candidates))
        chosen = candidates[min(choice, len(candidates) - 1)]
        return None if chosen == target else chosen

    def change(self, choice: int, solution: Solution) -> tuple[Change, Target | None] | None:
        """The change that a choice made in a solve, and how a run can compute the new target, if it can."""
        *data, operand = self.node.inputs
        dims: Any = solution.fact(data[0]).shape if data else ()
        value = solution.fact(operand).value
        if dims is None or None in dims or value is None:
            return None
        old = tuple(value.ravel().tolist())
        new = self.choose(choice, dims, old)
        return None if new is None else (Change(self.node.name, old, new), self._target(dims, old, new, solution))

    def _target(self, dims: Sizes, old: Sizes, new: Sizes, solution: Solution) -> Target | None:
        """Prefers a constant: a Reshape can copy a size with 0 and infer one with -1, and an Expand keeps one at 1."""
        probes: dict[str, Probe] = {}

        def read(probe: Probe) -> Size:
            probes[name := f"#{len(probes)}"] = probe
            return symbol(name)

        measured = dict(reversed(list(self._visible_sizes(solution))))
        sizes: list[Size] = []
        for at, size in enumerate(new):
            if isinstance(size, int):
                sizes.append(size)
            elif isinstance(self.op, Reshape) and self.op.zero_copies and dims[at : at + 1] == (size,):
                sizes.append(0)
            elif isinstance(self.op, Expand) and dims[::-1][len(new) - 1 - at :][:1] == (size,):
                sizes.append(1)
            elif isinstance(self.op, Reshape) and -1 not in (*sizes, *new):
                sizes.append(-1)
            elif size == old[at]:
                sizes.append(read(Probe(self.node.inputs[-1], "element", at)))
            elif dim := next((dim for dim in measured if isinstance(exact_quotient(size, dim), int)), None):
                sizes.append((exact_quotient(size, dim) or 1) * read(measured[dim]))
            elif size.symbols <= (named := {str(dim): probe for dim, probe in measured.items()}).keys():
                sizes.append(substitute(size, {name: read(named[name]) for name in sorted(size.symbols)}))
            else:
                return None
        return Target(sizes, probes)

    def _visible_sizes(self, solution: Solution) -> Iterator[tuple[Dim, Probe]]:
        """The symbolic sizes of the node's input, and of the inputs of its function or else of the model."""
        network = solution.network
        calls = [node for node in network.enclosing(self.node) if isinstance(node.op, Call)]
        for name in (*self.node.inputs[:-1], *(calls[-1].bodies[0].inputs if calls else network.required_inputs)):
            fact = solution.fact(name)
            for axis, size in enumerate(
                fact.shape or () if fact.container is Container.TENSOR and not fact.optional else ()
            ):
                if isinstance(size, Dim):
                    yield size, Probe(name, "size", axis)


def find_sites(
    solution: Solution, traced: Mapping[str, int], batches: frozenset[str], baked: Sequence[BakedSize]
) -> list[Site]:
    """The sites of a model, without the nodes that only compute shapes."""
    sites = []
    for node in solution.network.nodes:
        op = node.op
        while isinstance(op, Wrapper) and (not isinstance(op, BoundOperands) or isinstance(op.op, Fill)):
            op = op.op
        if not isinstance(op, Reshape | Expand | Tile | Fill) or node.name in solution.network.defects:
            continue
        first, target, result = map(solution.fact, (node.inputs[0], node.inputs[-1], node.outputs[0]))
        computes_shape = result.value is not None and (result.value.ndim <= 1 or isinstance(op, Reshape))
        if target.value is not None and not computes_shape:
            kind = type(op), first.shape, repr(target)
            own = (each for each in baked if each.node == node.name and symbols_of(each.follows) <= traced.keys())
            hinted = {each.element: each.follows for each in own if each.element is not None}
            sites.append(Site(node, op, traced, batches, hinted, kind))
    return sites


def with_choices(network: Network, choices: Mapping[Site, int]) -> Network:
    """A network, only for the solver, in which each site has the candidate with this number as its target."""
    ops = {site.node: _Retargeted(site.node.op, site, choice) for site, choice in choices.items()}  # type: ignore[arg-type]

    def changed(graph: Graph) -> Graph:
        nodes = (
            replace(node, op=ops.get(node, node.op), bodies=tuple(map(changed, node.bodies)))
            if node in ops or node.bodies
            else node
            for node in graph.nodes
        )
        return replace(graph, nodes=tuple(nodes))

    return replace(network, graph=changed(network.graph))


class _Retargeted(Wrapper):
    """Chooses its target when the solver has the sizes of its input, which depend on the choices before it."""

    site: Site
    choice: int

    kernel_provider = Provider.NONE  # the kernel knows only the old target, so the solver must not fold it

    async def infer(self, s: Rules, *operands: Variable) -> None:
        *data, operand = operands
        dims = tuple([await dim for dim in await data[0].shape]) if data else ()
        target = self.site.choose(self.choice, dims, tuple((await operand.value).ravel().tolist()))
        if target is None:
            await self.op.infer(s, *operands)
            return
        s.equals(s.output.dtype, data[0].dtype if data else self.op.fixed[0].dtype)  # type: ignore[attr-defined]
        if isinstance(self.site.op, Reshape):
            inferred = product(dims) // product(size for size in target if size != -1)
            s.shaped(s.output, [inferred if size == -1 else size for size in target])
        elif isinstance(self.site.op, Tile):
            s.shaped(s.output, [dim * times for dim, times in zip(dims, target, strict=True)])
        else:
            s.shaped(s.output, s.broadcast(dims, target))
