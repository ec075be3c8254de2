"""Recognises multi-head attention that is written out as a softmax and matrix products, to give its axes roles."""

from __future__ import annotations

from explorer.graph import Category, Network, Node
from explorer.graph.axis_roles import AxisRole
from explorer.graph.traversal import reachable
from explorer.solver.axes.links import AxisLinks
from explorer.solver.axes.mapping import Axis


def attention_roles(network: Network, links: AxisLinks, weights: str) -> dict[Axis, AxisRole]:
    """The roles of the axes of a softmax's result, if that holds the weights of multi-head attention.

    The weights must be multiplied with values whose features are split into heads, and one of their leading
    axes must be those heads. Without that evidence, the softmax may as well be over classes or channels.
    """
    rank = len(links.shape(weights))
    if rank < 3:
        return {}
    *leading, queries, keys = axes = [(weights, axis) for axis in range(rank)]
    copies = _copies(network, links, weights)
    for product in (node for name in copies for node in network.consumers[name] if _is_product(node)):
        # The axis that the product takes from the values alone holds the features of one head.
        result_axes = [(product.outputs[0], axis) for axis in range(len(links.shape(product.outputs[0])))]
        features = [axis for axis in result_axes if not any(name in copies for name, _ in links.neighbours[axis])]
        outer = {each for axis in links.linked(features) for each in links.outer[axis]}
        head = next((axis for axis in reversed(leading) if outer and outer & links.linked([axis])), None)
        if head is None:
            continue
        heads = links.linked([head])
        inner = links.linked(each for axis in heads for each in links.inner[axis])
        if queries in inner or keys in inner:  # attention between a head's features, not between tokens
            continue
        others = [axis for axis in leading if axis != head]
        roles = {head: AxisRole.HEAD, queries: AxisRole.TIME, keys: AxisRole.TIME}
        # In grouped-query attention, the keys' and values' fewer heads are repeated and merged into these.
        roles |= {links.merged[axis][0]: AxisRole.HEAD for axis in heads if axis in links.merged}
        return roles | ({others[0]: AxisRole.BATCH} if others == axes[:1] else {})
    return {}


def _copies(network: Network, links: AxisLinks, name: str) -> list[str]:
    """A value, and what elementwise ops such as a cast, a mask or dropout make of it."""

    def results(source: str) -> list[str]:
        readers = (node for node in network.consumers[source] if not _is_product(node) and not node.bodies)
        return [made for node in readers for made in node.outputs if links.shape(made) == links.shape(source)]

    return reachable([name], results)


def _is_product(node: Node) -> bool:
    return node.op.category is Category.LAYER and node.op.lost_axis == "contracted"
