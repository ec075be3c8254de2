"""Which groups of an outline are open, and which nodes are hidden because they only compute sizes."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Iterable, Mapping

from explorer.errors import UnknownNameError, suggestion
from explorer.graph import Loop, Node
from explorer.graph.dtypes import is_float
from explorer.solver import Fact
from explorer.views.picture.groups import SMALL, Group, Item, Kind, is_kind
from explorer.views.picture.outline import Outline
from explorer.views.picture.structure.patterns import QUANTISE_DEQUANTISE

FIRST_VIEW = 110
"""The maximum number of boxes in the first picture."""
_FIRST_VIEW_OF_PARTS = 20  # a part has no meaning of its own, so it opens only if the picture stays small
_MAX_LISTED = 40  # the most instances that a repeat draws one by one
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
        self.singled_out: Group | None = None
        """An instance of a repeat that is being visited. It has a box of its own even if it is closed."""
        self._boxes: dict[Group, tuple[frozenset[Group], Mapping[Item, Item]]] = {}

    @classmethod
    def overview(cls, outline: Outline, hidden: frozenset[Node] = frozenset()) -> Folding:
        """The first picture: loops and the scopes that hold most of the model are open, up to FIRST_VIEW boxes."""
        folding, total = cls(outline, hidden), len(outline.root.nodes)
        loops = [node for node in outline.network.nodes if isinstance(node.op, Loop)]
        outermost = [loop for loop in loops if not outline.network.enclosing_loops(loop)]
        for group in outline.groups:
            if group.kind is Kind.BRANCH or not all(map(folding.is_open, outline.ancestors(group))):
                continue
            has_loop = any(isinstance(node.op, Loop) or node.back_edges for node in group.nodes)
            wanted = (
                total <= SMALL
                or 2 * len(group.nodes) > total
                or (len(outermost) <= _MAX_OPEN_LOOPS if has_loop else group.kind is Kind.CONTROL)
            )
            if group.kind is Kind.REPEAT:  # it stays one box, unless it is only a pair
                wanted = wanted and len(group.children) == 2
            elif group.kind is Kind.PATTERN and group.label == QUANTISE_DEQUANTISE:  # pairs would hide the layers
                wanted = 2 * len(group.nodes) > total
            if wanted:
                folding._opened[group] = None
                is_found = group.kind in (Kind.PART, Kind.PATTERN) and not has_loop
                if total > SMALL and folding.count() > (_FIRST_VIEW_OF_PARTS if is_found else FIRST_VIEW):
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
        drawn = next((group for group in self.outline.ancestors(item) if not self.is_open(group)), item)
        parent = self.outline.parents.get(drawn)
        return self._instance_boxes(parent).get(drawn, drawn) if parent and parent.kind is Kind.REPEAT else drawn

    def shown_in(self, group: Group) -> list[Item]:
        """The group's children, without hidden nodes and without scopes that hold only hidden nodes."""
        if group.kind is Kind.REPEAT:
            return list(dict.fromkeys(self._instance_boxes(group).values()))
        return [child for child in group.children if not self.is_hidden(child)]

    def _instance_boxes(self, repeat: Group) -> Mapping[Item, Item]:
        """What is drawn for each instance of an open repeat. Beside an open instance, the closed ones are stacked."""
        groups = filter(None, (*self._opened, *self._visited, self.singled_out))
        opened = frozenset(group for group in groups if self.outline.parents[group] is repeat)
        if repeat not in self._boxes or self._boxes[repeat][0] != opened:
            boxes: dict[Item, Item] = {}
            for is_open, alike in itertools.groupby(repeat.groups, opened.__contains__):
                run = list(alike)
                is_stacked = not is_open and len(run) > (1 if opened else _MAX_LISTED)
                boxes |= dict.fromkeys(run, self.outline.stack(run)) if is_stacked else {each: each for each in run}
            self._boxes[repeat] = opened, boxes
        return self._boxes[repeat][1]

    def is_hidden(self, item: Item) -> bool:
        if isinstance(item, Group):
            return item.node is None and self.hidden.issuperset(item.nodes) and all(map(self.is_hidden, item.children))
        return item in self.hidden

    def count(self, group: Group | None = None) -> int:
        """How many boxes are drawn."""
        children = self.shown_in(group or self.outline.root)
        return sum(self.count(child) if isinstance(child, Group) and self.is_open(child) else 1 for child in children)

    def open(self, group: Group) -> None:
        """Opens the group and the groups around it. A repeat opens on its first instance."""
        if group.kind is Kind.REPEAT:
            group = group.groups[0]
        elif group.kind is Kind.STACK:
            self.choose(self.nearest_instance(group))
            return
        path = [*self.outline.ancestors(group), group]
        for each in path:
            self._opened.pop(each, None)
            self._opened[each] = None
        self._close_oldest(path)

    def choose(self, instance: Group) -> None:
        """Shows this instance of a repeat in place of the others, with the same groups open within it."""
        for other in self.outline.parents[instance].groups:
            if other is not instance and self.is_open(other):
                self._mirror(other, instance)
        self.singled_out = None
        self.open(instance)

    def nearest_instance(self, stack: Group) -> Group:
        """The instance in a stack that is next to an open one."""
        return stack.groups[-1 if stack.children[0] is self.outline.parents[stack].children[0] else 0]

    def _mirror(self, source: Group, target: Group) -> None:
        for inner, twin in zip(source.groups, target.groups, strict=False):
            if self.is_open(inner) and inner.label == twin.label:
                self._mirror(inner, twin)
        self._forget(source)
        self._opened[target] = None

    def open_named(self, names: Iterable[str]) -> None:
        groups = {group.name.strip("/"): group for group in reversed(self.outline.groups)}
        for name in names:
            if (group := groups.get(name.strip("/"))) is None:
                hint = suggestion(name, groups) or " Use a path like 'encoder/layer.0', or a loop's name."
                raise UnknownNameError(f"There is no scope {name!r} to open.{hint}")
            self._opened |= dict.fromkeys([*self.outline.ancestors(group), group])

    def open_to_depth(self, depth: int) -> None:
        """Opens that many levels. Where the file has scopes, the groups that were found around them do not count."""
        levels = {self.outline.root: 0}
        for group in self.outline.groups:
            is_found = group.kind is not Kind.SCOPE and group.node is None
            is_free = group.kind is Kind.BRANCH or (
                is_found and any(is_kind(each, Kind.SCOPE) for each in group.walk())
            )
            levels[group] = levels[self.outline.parents[group]] + (not is_free)
            if levels[group] <= depth:
                self._opened[group] = None

    def close(self, group: Group) -> None:
        """Closes the group. A repeat of more than two closes with its last open instance."""
        for each in (group, *(group.groups if group.kind is Kind.REPEAT else ())):
            self._forget(each)
        parent = self.outline.parents[group]
        if parent.kind is Kind.REPEAT and len(parent.children) > 2 and not any(map(self.is_open, parent.groups)):
            self._forget(parent)

    def _forget(self, group: Group) -> None:
        self._opened.pop(group, None)
        self._visited = [each for each in self._visited if each is not group]

    def visit(self, item: Item | None) -> None:
        """Opens the groups around the item until the next visit, so that stepping leaves no trail of open scopes."""
        self._visited = [] if item is None else self.outline.ancestors(item)
        is_instance = bool(self._visited) and self._visited[-1].kind is Kind.REPEAT
        self.singled_out = item if is_instance and isinstance(item, Group) and item.kind is not Kind.STACK else None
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
