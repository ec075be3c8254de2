"""Which groups of an outline are open, and which nodes are hidden because they only compute sizes."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping

from explorer.errors import UnknownNameError, suggestion
from explorer.graph import Loop, Node
from explorer.graph.dtypes import is_float
from explorer.solver import Fact
from explorer.views.picture.outline import SMALL, Group, Item, Kind, Outline

FIRST_VIEW = 110
"""The maximum number of boxes in the first picture."""
MAX_VISIBLE = 300
"""The maximum number of boxes, since Graphviz takes seconds for more. The oldest open groups close first."""
_MAX_OPEN_LOOPS = 2  # more, side by side, hide the architecture
_MAX_SIZE_ELEMENTS = 16


class Folding:
    def __init__(self, outline: Outline, hidden: frozenset[Node] = frozenset()) -> None:
        self.outline = outline
        self.hidden = hidden
        """Nodes that have no box. Like constants, their results are written into the nodes that read them."""
        self._opened: dict[Group, None] = {}  # oldest first
        self._visited: list[Group] = []  # open only while something within them is being followed

    @classmethod
    def overview(cls, outline: Outline, hidden: frozenset[Node] = frozenset()) -> Folding:
        """The first picture: loops and the scopes that hold most of the model are open, up to FIRST_VIEW boxes."""
        folding, total = cls(outline, hidden), len(outline.root.nodes)
        has_scopes = any(group.kind is Kind.SCOPE for group in outline.groups)
        loops = [node for node in outline.network.nodes if isinstance(node.op, Loop)]
        outermost = [loop for loop in loops if not outline.network.enclosing_loops(loop)]
        for group in outline.groups:
            has_loop = any(isinstance(node.op, Loop) or node.back_edges for node in group.nodes)
            wanted = (
                total <= SMALL
                or 2 * len(group.nodes) > total
                or (len(outermost) <= _MAX_OPEN_LOOPS if has_loop else group.kind is Kind.CONTROL)
                or (not has_scopes and group is outline.groups[0])  # with no architecture to show, the beginning
            )
            if wanted and group.kind is not Kind.BRANCH and folding.representative(group) is group:
                folding._opened[group] = None
                if total > SMALL and folding.count() > FIRST_VIEW:
                    del folding._opened[group]
        return folding

    def is_open(self, group: Group) -> bool:
        return group.kind is Kind.BRANCH or group in self._opened or group in self._visited

    @property
    def state(self) -> frozenset[Group]:
        """The open groups. Equal states give equal pictures."""
        return frozenset(group for group in (*self._opened, *self._visited) if group.kind is not Kind.BRANCH)

    def representative(self, item: Item) -> Item:
        """What is drawn for the item: the outermost closed group around it, or else the item itself."""
        item = self.outline.stand_in(item)
        return next((group for group in self.outline.ancestors(item) if not self.is_open(group)), item)

    def shown_in(self, group: Group) -> list[Item]:
        """The group's children, without hidden nodes and without scopes that hold only hidden nodes."""
        return [child for child in group.children if not self.is_hidden(child)]

    def is_hidden(self, item: Item) -> bool:
        if isinstance(item, Group):
            return item.node is None and self.hidden.issuperset(item.nodes) and all(map(self.is_hidden, item.children))
        return item in self.hidden

    def count(self, group: Group | None = None) -> int:
        """How many boxes are drawn."""
        children = self.shown_in(group or self.outline.root)
        return sum(self.count(child) if isinstance(child, Group) and self.is_open(child) else 1 for child in children)

    def open(self, group: Group) -> None:
        """Opens the group and the groups around it."""
        path = [*self.outline.ancestors(group), group]
        for each in path:
            self._opened.pop(each, None)
            self._opened[each] = None
        self._close_oldest(path)

    def open_named(self, names: Iterable[str]) -> None:
        groups = {group.name.strip("/"): group for group in reversed(self.outline.groups)}
        for name in names:
            if (group := groups.get(name.strip("/"))) is None:
                hint = suggestion(name, groups) or " Use a path like 'encoder/layer.0', or a loop's name."
                raise UnknownNameError(f"There is no scope {name!r} to open.{hint}")
            self._opened |= dict.fromkeys([*self.outline.ancestors(group), group])

    def open_to_depth(self, depth: int) -> None:
        for group in self.outline.groups:
            if sum(outer.kind is not Kind.BRANCH for outer in self.outline.ancestors(group)) < depth:
                self._opened[group] = None

    def close(self, group: Group) -> None:
        self._opened.pop(group, None)
        self._visited = [each for each in self._visited if each is not group]

    def visit(self, item: Item | None) -> None:
        """Opens the groups around the item until the next visit, so that stepping leaves no trail of open scopes."""
        self._visited = [] if item is None else self.outline.ancestors(item)
        self._close_oldest(self._visited)

    def keep(self, item: Item) -> None:
        """Keeps the groups around the item open after the next visit."""
        self._opened |= dict.fromkeys(self.outline.ancestors(item))

    def _close_oldest(self, keep: list[Group]) -> None:
        for group in list(self._opened):
            if self.count() <= MAX_VISIBLE:
                return
            if group not in keep:
                del self._opened[group]


def shape_arithmetic(outline: Outline, facts: Mapping[str, Fact], keep: Collection[str] = ()) -> frozenset[Node]:
    """The nodes that read a shape, or compute a few numbers from shapes and constants, except those in `keep`."""
    network = outline.network
    sizes: set[str] = set()
    found = []
    for node in network.nodes:
        if not node.is_pure or node.name in keep:
            continue
        made = [name for name in node.outputs if name]
        if not node.reads or outline.results.intersection(made) or not any(network.consumers[name] for name in made):
            continue
        if node.op.lost_axis == "measured" or (
            all(name in sizes or name in outline.constants for name in node.reads)
            and all(_is_size(facts[name], not sizes.isdisjoint(node.reads)) for name in made)
        ):
            sizes.update(made)
            found.append(node)
    return frozenset(found)


def _is_size(fact: Fact, is_from_sizes: bool) -> bool:
    """Whether a value looks like sizes. A float does only if it is a scalar made from sizes, like attention's scale."""
    if fact.dtype is None or fact.shape is None or not all(isinstance(size, int) for size in fact.shape):
        return False
    elements = math.prod(size for size in fact.shape if isinstance(size, int))
    return is_from_sizes and elements == 1 if is_float(fact.dtype) else elements <= _MAX_SIZE_ELEMENTS
